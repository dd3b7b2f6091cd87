//! Decides which log dirs to measure, and where to read each. It touches none of them, since any may be hung.

use std::path::{self, Path, PathBuf};
use std::str::FromStr;

use ballast_formats::properties::Properties;

use crate::args::Source;
use crate::outcome::{Failure, warn};

const KAFKA_DEFAULT_LOG_DIR: &str = "/tmp/kafka-logs";

/// A broker's configuration has at least one of these. Any other file says nothing about where the log dirs are.
const BROKER_KEYS: [&str; 4] = ["process.roles", "zookeeper.connect", "listeners", "broker.id"];

/// Each log dir takes two threads. The largest brokers have a few dozen.
const MOST_LOG_DIRS: usize = 256;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct LogDir {
    /// As Kafka spells it: absolute, with symlinks unresolved.
    pub(crate) kafka_path: String,
    pub(crate) local_path: PathBuf,
}

#[derive(Debug, Clone)]
pub(crate) struct PathMap {
    kafka: PathBuf,
    local: PathBuf,
}

impl FromStr for PathMap {
    type Err = &'static str;

    fn from_str(input: &str) -> Result<Self, Self::Err> {
        let sides = input.split_once('=').filter(|(kafka, _)| kafka.starts_with('/'));
        let map =
            sides.and_then(|(kafka, local)| Some(Self { kafka: kafka.into(), local: path::absolute(local).ok()? }));
        map.ok_or("write Kafka's absolute path, then the agent's, such as /var/lib/kafka=/host/kafka")
    }
}

pub(crate) fn resolve(source: &Source) -> Result<Vec<LogDir>, Failure> {
    let maps = &source.path_map;
    let paths = match &source.server_properties {
        Some(file) => configured_paths(&Properties::read(file).map_err(Failure::bad_input)?, file)?,
        None => source.log_dir.iter().map(|dir| flag_path(dir, maps)).collect::<Result<_, _>>()?,
    };
    if paths.len() > MOST_LOG_DIRS {
        let count = paths.len();
        return Err(Failure::BadInput(format!(
            "{count} log dirs are more than the limit of {MOST_LOG_DIRS}; name the log dirs, not the folders in them"
        )));
    }
    locate(&paths, maps)
}

/// `--log-dir` may be relative, and may name either side of a path map.
fn flag_path(dir: &str, maps: &[PathMap]) -> Result<String, Failure> {
    let absolute = if dir.starts_with('/') { Ok(dir.into()) } else { path::absolute(dir) };
    let path = absolute.map_err(|cause| Failure::BadInput(format!("--log-dir {dir:?}: {cause}; give a full path")))?;
    let is_kafkas = maps.iter().any(|map| path.starts_with(&map.kafka));
    let unmapped = rebase(&path, maps.iter().map(|map| (&map.local, &map.kafka))).filter(|_| !is_kafkas);
    Ok(unmapped.unwrap_or(path).to_string_lossy().into_owned())
}

fn configured_paths(properties: &Properties, file: &Path) -> Result<Vec<String>, Failure> {
    let file = file.display();
    let Some((key, setting)) = ["log.dirs", "log.dir"].into_iter().find_map(|key| Some((key, properties.get(key)?)))
    else {
        if BROKER_KEYS.iter().all(|key| properties.get(key).is_none()) {
            return Err(Failure::BadInput(format!(
                "{file} sets no log.dirs and is not a broker's configuration; give the file that Kafka was started with"
            )));
        }
        warn(format_args!("{file} sets neither log.dirs nor log.dir; using Kafka's default, {KAFKA_DEFAULT_LOG_DIR}"));
        return Ok(vec![KAFKA_DEFAULT_LOG_DIR.to_owned()]);
    };
    let place = format!("{file}, line {}: {key}", setting.line);
    let refuse = |fault: &str| Failure::BadInput(format!("{place} {fault}, or name the dirs with --log-dir"));
    let paths: Vec<_> = setting.value.split(',').map(str::trim_ascii).filter(|path| !path.is_empty()).collect();
    if paths.is_empty() {
        return Err(refuse("is empty; fill it in"));
    }
    if setting.value.contains(" #") || setting.value.contains("\t#") {
        return Err(refuse("ends in a # comment, which Kafka takes as part of the path; give it a line of its own"));
    }
    if setting.value.starts_with(['"', '\'']) {
        return Err(refuse("is in quotes, which Kafka takes as part of the path; remove them"));
    }
    if let Some(path) = paths.iter().find(|path| !path.starts_with('/') || path.contains("${")) {
        return Err(refuse(&format!("holds {path:?}, which only Kafka's process can resolve; write an absolute path")));
    }
    if !setting.value.is_ascii() {
        warn(format_args!("{place} is not ASCII, and Kafka reads this file as Latin-1; check the paths that it uses"));
    }
    Ok(paths.into_iter().map(str::to_owned).collect())
}

fn locate(paths: &[String], maps: &[PathMap]) -> Result<Vec<LogDir>, Failure> {
    if let Some(map) = maps.iter().find(|map| !paths.iter().any(|path| Path::new(path).starts_with(&map.kafka))) {
        return Err(Failure::BadInput(format!(
            "--path-map {}={} matches no log dir; its left side must be one of {}, or a folder above one",
            map.kafka.display(),
            map.local.display(),
            paths.join(", ")
        )));
    }
    let mut dirs: Vec<LogDir> = Vec::new();
    for kafka_path in paths.iter().map(|path| as_java_spells(path)) {
        let mapped = rebase(Path::new(&kafka_path), maps.iter().map(|map| (&map.kafka, &map.local)));
        let local_path = mapped.unwrap_or_else(|| kafka_path.clone().into());
        match dirs.iter().find(|dir| dir.local_path == local_path) {
            None => dirs.push(LogDir { kafka_path, local_path }),
            Some(twin) if Path::new(&twin.kafka_path) == Path::new(&kafka_path) => {}
            Some(twin) => {
                return Err(Failure::BadInput(format!(
                    "{} and {kafka_path} would both be read from {}; correct --path-map",
                    twin.kafka_path,
                    local_path.display()
                )));
            }
        }
    }
    Ok(dirs)
}

/// Java drops doubled and trailing slashes, but keeps `.` and `..`. The result must equal the path that Kafka reports.
fn as_java_spells(absolute: &str) -> String {
    format!("/{}", absolute.split('/').filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/"))
}

/// Swaps the longest `from` that `path` lies under for its `to`.
fn rebase<'a>(path: &Path, from_to: impl Iterator<Item = (&'a PathBuf, &'a PathBuf)>) -> Option<PathBuf> {
    let matches = from_to.filter_map(|(from, to)| Some((path.strip_prefix(from).ok()?, to)));
    let (rest, to) = matches.min_by_key(|(rest, _)| rest.components().count())?;
    Some(to.components().chain(rest.components()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn configured(text: &str) -> Result<Vec<String>, Failure> {
        let file = Path::new("server.properties");
        configured_paths(&Properties::parse(text.as_bytes(), file).unwrap(), file)
    }

    fn located(paths: &[&str], maps: &[&str]) -> Result<Vec<String>, Failure> {
        let maps: Vec<PathMap> = maps.iter().map(|map| map.parse().unwrap()).collect();
        let paths: Vec<_> = paths.iter().map(|path| flag_path(path, &maps).unwrap()).collect();
        Ok(locate(&paths, &maps)?
            .iter()
            .map(|dir| format!("{}={}", dir.kafka_path, dir.local_path.display()))
            .collect())
    }

    #[test]
    fn log_dirs_wins_over_log_dir_which_wins_over_the_default() {
        assert_eq!(configured("log.dirs = /a , /b,\nlog.dir=/c").unwrap(), ["/a", "/b"]);
        assert_eq!(configured("log.dir=/c,/d").unwrap(), ["/c", "/d"]);
        assert_eq!(configured("process.roles=broker").unwrap(), ["/tmp/kafka-logs"]);
    }

    #[test]
    fn a_setting_that_would_need_a_guess_is_refused_by_line() {
        for value in ["", "/a   # disk, old", "data", "/a,${env:DIR}", "/${env:DIR}", "\"/a\""] {
            let failure = configured(&format!("\nlog.dirs={value}"));
            assert!(matches!(failure, Err(Failure::BadInput(message)) if message.contains("line 2")), "{value}");
        }
    }

    #[test]
    fn an_empty_or_foreign_file_does_not_mean_the_default_dir() {
        assert!(configured("").is_err() && configured("bootstrap.servers=kafka:9092").is_err());
    }

    #[test]
    fn paths_are_spelled_as_kafka_reports_them_and_measured_once() {
        assert_eq!(located(&["/a//b/", "/a/b", "/c/./d"], &[]).unwrap(), ["/a/b=/a/b", "/c/./d=/c/./d"]);
    }

    #[test]
    fn the_longest_map_wins_and_only_whole_names_match() {
        let dirs = located(&["/data/0", "/data/1", "/database"], &["/data/1/=/ssd", "/data=/host"]).unwrap();
        assert_eq!(dirs, ["/data/0=/host/0", "/data/1=/ssd", "/database=/database"]);
    }

    #[test]
    fn a_log_dir_may_be_named_by_its_local_path() {
        assert_eq!(located(&["/host/0"], &["/data=/host"]).unwrap(), ["/data/0=/host/0"]);
    }

    #[test]
    fn a_map_that_matches_nothing_or_merges_two_dirs_is_refused() {
        assert!(located(&["/data"], &["/dta=/host"]).is_err());
        assert!(located(&["/a", "/b"], &["/a=/host", "/b=/host"]).is_err());
    }
}
