//! Sizes what is in a log dir, as `du -sB1` does. Each entry is sized on its own, and the results are then summed.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::Path;

use ballast_formats::units::Bytes;
use walkdir::Metadata;
use walkdir::cursor::{Cursor, Dir, ReadDirBuffer};
use walkdir::os::unix::MetadataExt;

use super::worker::Pulse;
use crate::report::{Contents, Entry};

/// The unit of `st_blocks`, whatever the filesystem's own block size.
pub(super) const BLOCK_BYTES: u64 = 512;

/// Kafka's folders are flat. A deep tree left by someone else must not use up the agent's descriptors.
const MOST_OPEN_FOLDERS: usize = 16;

/// How much of a path an error quotes, so that a batch of errors still fits a gRPC message.
const LONGEST_QUOTED_PATH: usize = 300;

#[derive(Default)]
struct Usage {
    singly_linked: Bytes,
    /// Files with several names, by device and inode, so that each counts once.
    hard_linked: HashMap<(u64, u64), Bytes>,
}

impl Usage {
    fn count(&mut self, file: &Metadata) {
        let bytes = Bytes(file.blocks().saturating_mul(BLOCK_BYTES));
        if file.nlink() > 1 && !file.is_dir() {
            self.hard_linked.insert((file.dev(), file.ino()), bytes);
        } else {
            self.singly_linked += bytes;
        }
    }

    fn absorb(&mut self, other: Self) {
        self.singly_linked += other.singly_linked;
        self.hard_linked.extend(other.hard_linked);
    }

    fn bytes(&self) -> Bytes {
        self.singly_linked + self.hard_linked.values().copied().sum()
    }
}

/// Follows `path` if it is a symlink, as Kafka does, and no symlink below it.
pub(super) fn log_dir(path: &Path, pulse: &Pulse) -> io::Result<Contents> {
    let dir = Dir::open(path)?;
    let mut total = Usage::default();
    total.count(&dir.self_metadata()?);
    let mut entries = Vec::new();
    for (name, is_folder) in list(path, pulse)? {
        let Some(usage) = entry_usage(&dir, &name, pulse).transpose() else { continue };
        let bytes = usage.map(|usage| {
            let bytes = usage.bytes();
            total.absorb(usage);
            bytes
        });
        entries.push(Entry { name: name.to_string_lossy().into_owned(), is_folder, bytes });
    }
    entries.sort_unstable_by(|a, b| a.rank().cmp(&b.rank()));
    let bytes = entries.iter().all(|entry| entry.bytes.is_ok()).then(|| total.bytes());
    Ok(Contents { entries, bytes })
}

/// The names in a dir, each with whether it is a folder.
pub(super) fn list(path: &Path, pulse: &Pulse) -> io::Result<Vec<(OsString, bool)>> {
    let mut listing = Dir::open(path)?.read_dir(ReadDirBuffer::new())?;
    let mut names = Vec::new();
    while let Some(entry) = listing.next() {
        pulse.beat();
        if let Some(entry) = unless_vanished(entry)? {
            names.push((entry.file_name().to_owned(), entry.file_type().is_dir()));
        }
    }
    Ok(names)
}

/// `None` if the entry has gone since it was listed.
fn entry_usage(log_dir: &Dir, name: &OsStr, pulse: &Pulse) -> Result<Option<Usage>, String> {
    let parent = log_dir.try_clone().map_err(|cause| unreadable(name.as_ref(), &cause))?;
    let mut cursor = Cursor::builder().follow_root_links(false).max_open(MOST_OPEN_FOLDERS).build_at(parent, name);
    let mut usage = Usage::default();
    while let Some(step) = cursor.next() {
        pulse.beat();
        let step = match step {
            Ok(step) => step,
            Err(error) => match error.io_error() {
                Some(cause) if cause.kind() != ErrorKind::NotFound => {
                    return Err(unreadable(error.path().unwrap_or(name.as_ref()), cause));
                }
                Some(_) if error.path() == Some(name.as_ref()) => return Ok(None),
                Some(_) => continue,
                None => return Err(error.to_string()),
            },
        };
        let entry = step.dir_entry();
        let file = match step.parent() {
            Some(parent) => parent.symlink_metadata(entry.file_name()),
            None => log_dir.symlink_metadata(entry.path()),
        };
        match unless_vanished(file).map_err(|cause| unreadable(entry.path(), &cause))? {
            Some(file) => usage.count(&file),
            None if entry.depth() == 0 => return Ok(None),
            None => {}
        }
    }
    Ok(Some(usage))
}

/// Retention and compaction delete and rename files all the time.
pub(super) fn unless_vanished<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn unreadable(path: &Path, cause: &io::Error) -> String {
    let cure = match cause.kind() {
        ErrorKind::PermissionDenied => "let the agent's user read it",
        _ => "check the disk and the kernel's log",
    };
    format!("cannot read {:.LONGEST_QUOTED_PATH$}: {cause}; {cure}", path.to_string_lossy())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_has_gone_since_the_listing_is_left_out() {
        let dir = tempfile::tempdir().unwrap();
        let usage = entry_usage(&Dir::open(dir.path()).unwrap(), "gone-0".as_ref(), &Pulse::new());
        assert!(matches!(usage, Ok(None)));
    }
}
