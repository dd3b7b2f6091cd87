//! Where a cluster's state lives, and which run is its newest.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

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
        self.newest_number()?.map(|number| RunFolder::new(&self.runs(), number).read()).transpose()
    }

    pub(crate) fn runs(&self) -> PathBuf {
        self.folder.join("runs")
    }

    pub(crate) fn newest_number(&self) -> Result<Option<u32>, Error> {
        let runs = self.runs();
        let entries = match fs::read_dir(&runs).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            entries => entries.map_err(Error::io("read", &runs))?,
        };
        let number = |entry: &fs::DirEntry| {
            let number = entry.file_name().to_str()?.parse().ok()?;
            (RunFolder::new(&runs, number).path() == entry.path()).then_some(number)
        };
        Ok(entries.iter().filter_map(number).max())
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
