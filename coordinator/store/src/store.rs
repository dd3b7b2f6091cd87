//! Where a cluster's state lives, and which run is its newest.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use jiff::Timestamp;
use serde::Serialize;

use crate::lock::LOCK;
use crate::passes::{PASS_LOCK, PAUSE};
use crate::{Error, Run, RunFolder};

/// Kafka's ids have 22 characters, but `kafka-storage` takes any text, and a file name has at most 255 bytes.
const LONGEST_NAME: usize = 200;
/// A cluster's folder has at least one of these.
const MARKS: [&str; 3] = [LOCK, PASS_LOCK, PAUSE];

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

    /// The clusters that a pass, a run or a pause has left a folder for, by name.
    pub fn all_in(root: &Path) -> Result<Vec<Self>, Error> {
        let mut stores = Vec::new();
        for entry in entries(root)? {
            let folder = entry.path();
            // A state dir may be a filesystem of its own. A folder that cannot be read may be a cluster's.
            let is_marked = |name| folder.join(name).try_exists().unwrap_or(true);
            if folder.is_dir() && entry.file_name() != "lost+found" && MARKS.iter().any(is_marked) {
                stores.push(Self { folder });
            }
        }
        stores.sort_by(|a, b| a.folder.cmp(&b.folder));
        Ok(stores)
    }

    /// The one cluster in a state dir, for when none answers to say which is meant. None if there are several.
    pub fn sole(root: &Path) -> Option<Self> {
        let stores = fs::read_dir(root).ok()?.flatten().map(|entry| Self { folder: entry.path() });
        let mut stores = stores.filter(|store| store.runs().is_dir() || store.has_passes());
        stores.next().filter(|_| stores.next().is_none())
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The only run that matters, since each inherits what the one before it owed.
    pub fn newest(&self) -> Result<Option<Run>, Error> {
        self.run_numbers()?.pop().map(|number| self.run(number)).transpose()
    }

    pub fn run(&self, number: u32) -> Result<Run, Error> {
        self.run_folder(number).read()
    }

    /// It may not exist.
    pub fn run_folder(&self, number: u32) -> RunFolder {
        RunFolder::new(&self.runs(), number)
    }

    /// The runs that were still going at that time or began later, or that left moves running, oldest first. One that cannot be read hides no
    /// other, and goes by the age of its file.
    pub fn runs_since(&self, time: Timestamp) -> Result<Vec<Result<Run, Error>>, Error> {
        let mut runs = Vec::new();
        for number in self.run_numbers()?.into_iter().rev() {
            match self.run(number) {
                Ok(run) if run.written_at < time && run.state.left_running().next().is_none() => break,
                Err(_) if self.journal_changed_at(number).is_some_and(|changed| changed < time) => {}
                run => runs.push(run),
            }
        }
        runs.reverse();
        Ok(runs)
    }

    fn journal_changed_at(&self, number: u32) -> Option<Timestamp> {
        fs::metadata(self.run_folder(number).journal()).ok()?.modified().ok()?.try_into().ok()
    }

    pub(crate) fn runs(&self) -> PathBuf {
        self.folder.join("runs")
    }

    /// Ascending.
    pub fn run_numbers(&self) -> Result<Vec<u32>, Error> {
        let runs = self.runs();
        let number = |entry: &fs::DirEntry| {
            let number = entry.file_name().to_str()?.parse().ok()?;
            (RunFolder::new(&runs, number).path() == entry.path()).then_some(number)
        };
        let mut numbers: Vec<u32> = entries(&runs)?.iter().filter_map(number).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// Root may write anywhere, but what it wrote in a service's state dir would lock the service out.
    pub(crate) fn require_owner(&self) -> Result<(), Error> {
        self.admit(rustix::process::geteuid().as_raw(), |path| Some(fs::metadata(path).ok()?.uid()))
    }

    fn admit(&self, user: u32, owner_of: impl Fn(&Path) -> Option<u32>) -> Result<(), Error> {
        // systemd makes a unit's state dir before the service has made the cluster's folder in it.
        let nearest = self.folder.ancestors().take(2).find_map(|path| Some((path, owner_of(path)?)));
        match nearest {
            Some((path, uid)) if uid != 0 && user == 0 => Err(Error::OtherOwner { path: path.to_owned(), uid }),
            _ => Ok(()),
        }
    }
}

fn entries(folder: &Path) -> Result<Vec<fs::DirEntry>, Error> {
    match fs::read_dir(folder).and_then(Iterator::collect) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries.map_err(Error::io("read", folder)),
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
    let mut file = AtomicWriteFile::options().mode(0o600).open(path)?;
    file.write_all(&pretty(value)?)?;
    file.commit()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The folder that keeps `user` out, given who owns those that exist.
    fn refusal(user: u32, owners: &[(&str, u32)]) -> Option<String> {
        let owner_of = |path: &Path| owners.iter().find(|(name, _)| path == Path::new(name)).map(|(_, uid)| *uid);
        Store::new(Path::new("/home/state"), Some("c1")).admit(user, owner_of).err().map(|error| error.to_string())
    }

    #[test]
    fn root_is_refused_in_another_users_state_dir_and_told_whom_to_run_as() {
        for path in ["/home/state/c1", "/home/state"] {
            let message = refusal(0, &[(path, 990)]).unwrap();
            assert!(message.starts_with(&format!("{path} belongs")) && message.contains("sudo -u '#990'"), "{message}");
        }
    }

    #[test]
    fn only_root_is_refused_and_only_by_the_nearest_folder_of_the_state_dir() {
        assert_eq!(refusal(990, &[("/home/state", 990)]), None);
        assert_eq!(refusal(991, &[("/home/state", 990)]), None);
        assert_eq!(refusal(0, &[("/home/state/c1", 0), ("/home/state", 990)]), None);
        assert_eq!(refusal(0, &[("/home", 990)]), None);
    }
}
