//! Writes a plan, and with `--split-waves` a plain Kafka file for each of its later waves.

use std::fs;
use std::path::{Path, PathBuf};

use ballast_model::Plan;

use crate::exit::{Failure, Result};
use crate::files::{Destination, folder_of};
use crate::output;

pub(crate) struct PlanWriter<'a> {
    destination: Destination,
    split_waves: bool,
    inputs: Vec<&'a Path>,
}

impl<'a> PlanWriter<'a> {
    /// It never overwrites or removes one of the command's `inputs`.
    pub(crate) fn new(path: &Path, split_waves: bool, inputs: Vec<&'a Path>) -> Result<Self> {
        let destination = Destination::new(path, &inputs)?;
        if split_waves {
            if !destination.is_file() {
                let path = path.display();
                return Err(Failure::bad_input(format!(
                    "--split-waves cannot write beside {path}; give -o an ordinary file"
                )));
            }
            for stale in wave_files(path) {
                Destination::new(&stale, &inputs)?;
            }
        }
        Ok(Self { destination, split_waves, inputs })
    }

    pub(crate) fn is_stdout(&self) -> bool {
        self.destination.is_stdout()
    }

    /// Returns the files written, in the order of their waves.
    pub(crate) fn write(&self, plan: &Plan) -> Result<Vec<PathBuf>> {
        let path = self.destination.path();
        // These go first, so that no crash leaves one plan's waves beside another plan.
        if self.destination.is_file() {
            wave_files(path).iter().try_for_each(|stale| self.retire(stale))?;
        }
        self.destination.write(|out| output::write_json(out, plan))?;
        let mut written = vec![path.to_owned()];
        for (number, wave) in (1..).zip(&plan.waves).skip(1).filter(|_| self.split_waves) {
            let (path, plain) = (wave_file(path, number), Plan { waves: vec![wave.clone()], info: None });
            Destination::new(&path, &self.inputs)?.write(|out| output::write_json(out, &plain))?;
            written.push(path);
        }
        Ok(written)
    }

    /// Only `--split-waves` allows touching any file but the one named.
    fn retire(&self, stale: &Path) -> Result<()> {
        let name = stale.display();
        if !self.split_waves {
            output::warning(&format!(
                "{name} belongs to an earlier plan; do not run it, or use --split-waves to replace it"
            ));
            return Ok(());
        }
        fs::remove_file(stale).map_err(|error| {
            Failure::failed(format!("cannot remove {name}, a wave of an earlier plan: {error}; give -o another name"))
        })
    }
}

/// `plan.json` has `plan.wave-2.json`. Only `.json` is dropped, so that `plan.a` and `plan.b` share no waves.
fn wave_file(plan: &Path, number: usize) -> PathBuf {
    let is_json = plan.extension().is_some_and(|extension| extension == "json");
    let mut name = if is_json { plan.file_stem() } else { plan.file_name() }.unwrap_or_default().to_owned();
    name.push(format!(".wave-{number}.json"));
    plan.with_file_name(name)
}

/// The wave files that lie beside a plan now.
fn wave_files(plan: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder_of(plan)).into_iter().flatten().flatten();
    let waves = entries.filter_map(|entry| {
        let name = entry.file_name();
        let number = name.to_string_lossy().strip_suffix(".json")?.rsplit_once(".wave-")?.1.parse().ok()?;
        let path = wave_file(plan, number);
        (number >= 2 && path.file_name() == Some(&name)).then_some(path)
    });
    let mut waves: Vec<_> = waves.collect();
    waves.sort();
    waves
}

#[cfg(test)]
mod tests {
    use ballast_model::{BrokerId, Reassignment, TopicPartition};

    use super::*;

    fn plan_of(waves: i32) -> Plan {
        let wave = |id| vec![Reassignment::to_brokers(TopicPartition::new("t", id), vec![BrokerId(1)])];
        Plan { waves: (0..waves).map(wave).collect(), info: None }
    }

    fn names(folder: &Path) -> Vec<String> {
        let mut names: Vec<_> =
            fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    #[test]
    fn each_later_wave_is_a_plain_kafka_file() {
        let folder = tempfile::tempdir().unwrap();
        let written = PlanWriter::new(&folder.path().join("p.json"), true, vec![]).unwrap().write(&plan_of(3)).unwrap();
        assert_eq!(written, ["p.json", "p.wave-2.json", "p.wave-3.json"].map(|name| folder.path().join(name)));
        let last: serde_json::Value = serde_json::from_slice(&fs::read(&written[2]).unwrap()).unwrap();
        let entry = serde_json::json!({"topic": "t", "partition": 2, "replicas": [1], "log_dirs": ["any"]});
        assert_eq!(last, serde_json::json!({"version": 1, "partitions": [entry]}));
    }

    #[test]
    fn the_waves_of_an_earlier_plan_go_and_nothing_else_does() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["p.wave-2.json", "p.wave-17.json", "p.wave-x.json", "pp.wave-3.json"] {
            fs::write(folder.path().join(name), "old").unwrap();
        }
        let path = folder.path().join("p.json");
        PlanWriter::new(&path, false, vec![]).unwrap().write(&plan_of(2)).unwrap();
        assert_eq!(names(folder.path()).len(), 5);
        PlanWriter::new(&path, true, vec![]).unwrap().write(&plan_of(1)).unwrap();
        assert_eq!(names(folder.path()), ["p.json", "p.wave-x.json", "pp.wave-3.json"]);
    }

    #[test]
    fn an_input_that_is_named_like_a_wave_is_never_removed() {
        let folder = tempfile::tempdir().unwrap();
        let input = folder.path().join("p.wave-2.json");
        fs::write(&input, "snapshot").unwrap();
        assert!(PlanWriter::new(&folder.path().join("p.json"), true, vec![&input]).is_err());
    }
}
