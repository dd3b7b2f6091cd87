//! Where a cluster's state lives, and which run is its newest.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;

use crate::{Error, Run, RunFolder};

/// Kafka's ids have 22 characters, but `kafka-storage` takes any text, and a file name has at most 255 bytes.
const LONGEST_NAME: usize = 200;

/// One cluster's folder, which may not exist yet.
#[derive(Debug, Clone)]
pub struct Store {
    pub(crate) folder: PathBuf,
}

/// The state dir when none is given. `variable` reads the environment.
pub fn default_root(variable: impl Fn(&str) -> Option<OsString>) -> Option<PathBuf> {
    // A relative path would name another state dir from each working directory.
    let absolute = |name| variable(name).map(PathBuf::from).filter(|path| path.is_absolute());
    // systemd joins a unit's state directories with colons.
    let of_unit = absolute("STATE_DIRECTORY").and_then(|list| std::env::split_paths(&list).next());
    of_unit
        .or_else(|| Some(absolute("XDG_STATE_HOME")?.join("ballast")))
        .or_else(|| Some(absolute("HOME")?.join(".local/state/ballast")))
}

impl Store {
    /// Creates nothing.
    pub fn new(root: &Path, cluster_id: Option<&str>) -> Self {
        Self { folder: root.join(folder_name(cluster_id)) }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The only run that matters, since each inherits what the one before it owed.
    pub fn newest(&self) -> Result<Option<Run>, Error> {
        self.run_numbers()?.pop().map(|number| self.run(number)).transpose()
    }

    pub fn run(&self, number: u32) -> Result<Run, Error> {
        RunFolder::new(&self.runs(), number).read()
    }

    /// The runs that were still going at that time or began later, oldest first.
    pub fn runs_since(&self, time: Timestamp) -> Result<Vec<Run>, Error> {
        let newest_first = self.run_numbers()?.into_iter().rev().map(|number| self.run(number));
        let recent = newest_first.take_while(|run| run.as_ref().map_or(true, |run| run.written_at >= time));
        let mut runs = recent.collect::<Result<Vec<_>, _>>()?;
        runs.reverse();
        Ok(runs)
    }

    pub(crate) fn runs(&self) -> PathBuf {
        self.folder.join("runs")
    }

    /// Ascending.
    pub fn run_numbers(&self) -> Result<Vec<u32>, Error> {
        let runs = self.runs();
        let entries = match fs::read_dir(&runs).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(Error::io("read", &runs))?,
        };
        let number = |entry: &fs::DirEntry| {
            let number = entry.file_name().to_str()?.parse().ok()?;
            (RunFolder::new(&runs, number).path() == entry.path()).then_some(number)
        };
        let mut numbers: Vec<u32> = entries.iter().filter_map(number).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// Root may write anywhere, but what it wrote in a service's state dir would lock the service out.
    pub(crate) fn require_owner(&self) -> Result<(), Error> {
        // systemd makes a unit's state dir before the service has made the cluster's folder in it.
        let nearest = self.folder.ancestors().take(2).find_map(|path| Some((path, fs::metadata(path).ok()?.uid())));
        match nearest {
            Some((path, uid)) if uid != 0 && rustix::process::geteuid().is_root() => {
                Err(Error::OtherOwner { path: path.to_owned(), uid })
            }
            _ => Ok(()),
        }
    }
}

/// Percent-encoded, so that no id can leave the state dir or share another's folder.
fn folder_name(cluster_id: Option<&str>) -> String {
    let Some(id) = cluster_id.filter(|id| !id.is_empty()) else { return "no.id".to_owned() };
    let escape = |byte: u8| match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'_' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let name: String = id.bytes().map(escape).collect();
    if name.len() <= LONGEST_NAME {
        return name;
    }
    // FNV-1a, since the standard library's hashes may change between releases.
    let hash =
        id.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    format!("{}.{hash:016x}", &name[..LONGEST_NAME])
}

/// Each folder that is missing is made private, and survives a power cut.
pub(crate) fn create_folder(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if !parent.exists() && parent != path {
        create_folder(parent)?;
    }
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    sync_folder(parent)
}

pub(crate) fn sync_folder(path: &Path) -> io::Result<()> {
    match File::open(path)?.sync_all() {
        // Some filesystems cannot sync a folder.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        synced => synced,
    }
}

pub(crate) fn pretty(value: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok((serde_json::to_string_pretty(value)? + "\n").into_bytes())
}

/// If it fails, the file stays as it was.
pub(crate) fn replace_file(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(&pretty(value)?)?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    sync_folder(folder)
}
