//! Sizes any entry of a log dir as `du -sB1` does, however deep or linked it is, or says why it cannot.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use ballast_formats::units::Bytes;
use walkdir::Metadata;
use walkdir::cursor::{Cursor, Dir, ReadDirBuffer};
use walkdir::os::unix::MetadataExt;

use super::deleted::{DeletedFile, is_deleted};
use super::folder::{BLOCK_BYTES, Size};
use super::segments::segment_file;
use super::worker::Heartbeat;
use crate::report::ActiveSegment;

/// Kafka's folders are flat. A deep tree left by someone else must not use up the agent's descriptors.
const MOST_OPEN_FOLDERS: usize = 16;

/// How much of a path an error quotes, so that a batch of errors still fits a gRPC message.
const LONGEST_QUOTED_PATH: usize = 300;

/// Files with several names, by device and inode, so that each counts once.
pub(super) type HardLinks = HashMap<(u64, u64), Bytes>;

#[derive(Default)]
pub(super) struct Usage {
    singly_linked: Bytes,
    pub(super) hard_linked: HardLinks,
    active: Option<ActiveSegment>,
    changed: Duration,
    deleted: Vec<DeletedFile>,
}

impl From<Size> for Usage {
    fn from(size: Size) -> Self {
        let Size { bytes, active, changed, deleted } = size;
        Self { singly_linked: bytes, hard_linked: HardLinks::new(), active, changed, deleted }
    }
}

impl Usage {
    pub(super) fn count(&mut self, file: &Metadata) {
        let bytes = allocated(file);
        if file.nlink() > 1 && !file.is_dir() {
            self.hard_linked.insert((file.dev(), file.ino()), bytes);
        } else {
            self.singly_linked += bytes;
        }
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.singly_linked += other.singly_linked;
        self.hard_linked.extend(other.hard_linked);
    }

    pub(super) fn bytes(&self) -> Bytes {
        self.singly_linked + self.hard_linked.values().copied().sum()
    }

    pub(super) fn size(&self) -> Size {
        Size { bytes: self.bytes(), active: self.active, changed: self.changed, deleted: self.deleted.clone() }
    }

    fn note_if_deleted(&mut self, name: &OsStr, file: &Metadata) {
        if is_deleted(name.as_encoded_bytes()) && file.nlink() <= 1 && !file.is_dir() {
            self.deleted.push(DeletedFile { bytes: allocated(file), changed: changed(file) });
        }
    }

    fn note_if_active(&mut self, name: &OsStr, file: &Metadata) {
        if let Some((base_offset, "log")) = name.to_str().and_then(segment_file)
            && self.active.is_none_or(|active| active.base_offset < base_offset)
        {
            self.active = Some(ActiveSegment { base_offset, length: file.len(), inode: file.ino() });
        }
    }
}

/// The names in a dir, each with whether it is a folder.
pub(super) fn list(path: &Path, heartbeat: &Heartbeat) -> io::Result<Vec<(OsString, bool)>> {
    let mut listing = Dir::open(path)?.read_dir(ReadDirBuffer::new())?;
    let mut names = Vec::new();
    while let Some(entry) = listing.next() {
        heartbeat.beat();
        if let Some(entry) = unless_vanished(entry)? {
            names.push((entry.file_name().to_owned(), entry.file_type().is_dir()));
        }
    }
    Ok(names)
}

/// `None` if the entry has gone since it was listed.
pub(super) fn entry_usage(log_dir: &Dir, name: &OsStr, heartbeat: &Heartbeat) -> Result<Option<Usage>, Unreadable> {
    let parent = log_dir.try_clone().map_err(|cause| unreadable(name.as_ref(), &cause))?;
    let mut cursor = Cursor::builder().follow_root_links(false).max_open(MOST_OPEN_FOLDERS).build_at(parent, name);
    let mut usage = Usage::default();
    while let Some(step) = cursor.next() {
        heartbeat.beat();
        let step = match step {
            Ok(step) => step,
            Err(error) => match error.io_error() {
                Some(cause) if cause.kind() != ErrorKind::NotFound => {
                    return Err(unreadable(error.path().unwrap_or(name.as_ref()), cause));
                }
                Some(_) if error.path() == Some(name.as_ref()) => return Ok(None),
                Some(_) => continue,
                None => return Err(unreadable(name.as_ref(), &io::Error::other(error.to_string()))),
            },
        };
        let entry = step.dir_entry();
        let file = match step.parent() {
            Some(parent) => parent.symlink_metadata(entry.file_name()),
            None => log_dir.symlink_metadata(entry.path()),
        };
        match unless_vanished(file).map_err(|cause| unreadable(entry.path(), &cause))? {
            Some(file) => {
                usage.count(&file);
                if entry.depth() == 0 {
                    usage.changed = changed(&file);
                } else if entry.depth() == 1 {
                    usage.note_if_active(entry.file_name(), &file);
                    usage.note_if_deleted(entry.file_name(), &file);
                }
            }
            None if entry.depth() == 0 => return Ok(None),
            None => {}
        }
    }
    Ok(Some(usage))
}

fn changed(file: &Metadata) -> Duration {
    Duration::new(file.ctime().try_into().unwrap_or(0), file.ctime_nsec().try_into().unwrap_or(0))
}

fn allocated(file: &Metadata) -> Bytes {
    Bytes(file.blocks().saturating_mul(BLOCK_BYTES))
}

/// Retention and compaction delete and rename files all the time.
pub(super) fn unless_vanished<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error("cannot read {path:.LONGEST_QUOTED_PATH$}: {cause}; let the agent's user read it")]
    Denied { path: String, cause: String },
    #[error("cannot read {path:.LONGEST_QUOTED_PATH$}: {cause}; check the disk and the kernel's log")]
    Failing { path: String, cause: String },
}

fn unreadable(path: &Path, error: &io::Error) -> Unreadable {
    let (path, cause) = (path.to_string_lossy().into_owned(), error.to_string());
    match error.kind() {
        ErrorKind::PermissionDenied => Unreadable::Denied { path, cause },
        _ => Unreadable::Failing { path, cause },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_has_gone_since_the_listing_is_left_out() {
        let dir = tempfile::tempdir().unwrap();
        let usage = entry_usage(&Dir::open(dir.path()).unwrap(), "gone-0".as_ref(), &Heartbeat::new());
        assert!(matches!(usage, Ok(None)));
    }
}
