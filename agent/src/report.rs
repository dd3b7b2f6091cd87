//! What a scan found. Whatever could not be measured is an error here, never a zero.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ballast_formats::folder::FolderName;
use ballast_formats::units::Bytes;

use crate::identity::{Identity, IdentityError};
use crate::measure::Unreadable;

pub(crate) struct Report {
    pub(crate) identity: Identity,
    /// When the oldest of its figures began to be measured.
    pub(crate) scanned_at: SystemTime,
    pub(crate) dirs: Vec<DirReport>,
}

pub(crate) struct DirReport {
    /// The path that Kafka uses.
    pub(crate) path: String,
    pub(crate) filesystem: Option<Filesystem>,
    /// The error says why `meta.properties` is of no use. The sizes hold all the same.
    pub(crate) identity: Result<Identity, IdentityError>,
    /// `None` if only the disks were asked for.
    pub(crate) contents: Result<Option<Arc<Contents>>, DirError>,
    /// Of the topics that were asked about.
    pub(crate) logs: Vec<Arc<ReplicaLog>>,
}

#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum DirError {
    #[error("{0} is missing or not a folder; check the path, its mount and --path-map")]
    Missing(String),
    #[error("cannot read {path}: {cause}; run the agent as Kafka's user")]
    Denied { path: String, cause: String },
    #[error("cannot read {path}: {cause}; check the disk and the kernel's log")]
    Failing { path: String, cause: String },
    #[error("{path} has not answered for {limit}; check whether its mount is hung, or raise --stall-timeout")]
    Hung { path: String, limit: String },
}

#[derive(Debug, Clone)]
pub(crate) struct Filesystem {
    pub(crate) id: String,
    pub(crate) capacity: Bytes,
    /// What an unprivileged process may still write.
    pub(crate) available: Bytes,
    /// Free, but only for root.
    pub(crate) reserved: Bytes,
}

pub(crate) struct Contents {
    /// Largest first, after those of unknown size.
    pub(crate) entries: Vec<Entry>,
    /// What `du -sB1` prints for the log dir, if all of it could be read.
    pub(crate) bytes: Option<Bytes>,
}

/// A folder or file at the top of a log dir.
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) is_folder: bool,
    pub(crate) bytes: Result<Bytes, Unreadable>,
    /// `None` unless it is a folder with a segment.
    pub(crate) active: Option<ActiveSegment>,
    /// Since it was last renamed, or gained or lost an entry. `None` if it could not be read.
    pub(crate) age: Option<Duration>,
    pub(crate) deleted_files: Vec<DeletedFiles>,
}

/// The fields mean what those of the gRPC message do.
#[derive(Default)]
pub(crate) struct DeletedFiles {
    pub(crate) bytes: Bytes,
    pub(crate) age: Duration,
}

/// The `.log` with the highest base offset in a folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ActiveSegment {
    pub(crate) base_offset: i64,
    /// The file's length, which is more than its data if Kafka preallocates.
    pub(crate) length: u64,
    pub(crate) inode: u64,
}

/// The segments of a live replica.
pub(crate) struct ReplicaLog {
    pub(crate) topic: String,
    pub(crate) partition: i32,
    /// By base offset, and never empty.
    pub(crate) segments: Vec<Segment>,
    pub(crate) deleted_bytes: Bytes,
}

/// The fields mean what those of the gRPC message do.
pub(crate) struct Segment {
    pub(crate) base_offset: i64,
    pub(crate) log_bytes: Bytes,
    pub(crate) disk_bytes: Bytes,
    pub(crate) first_ms: Option<i64>,
    pub(crate) newest_ms: Option<i64>,
}

impl Report {
    /// A sentence for each thing that could not be read. A dir's unreadable folders share one.
    pub(crate) fn problems(&self) -> Vec<String> {
        self.dirs.iter().flat_map(DirReport::problems).collect()
    }
}

impl DirReport {
    pub(crate) fn entries(&self) -> &[Entry] {
        self.walked().map_or(&[], |contents| &contents.entries)
    }

    pub(crate) fn bytes(&self) -> Option<Bytes> {
        self.walked()?.bytes
    }

    pub(crate) fn error(&self) -> Option<String> {
        self.contents.as_ref().err().map(DirError::to_string)
    }

    fn walked(&self) -> Option<&Contents> {
        self.contents.as_ref().ok()?.as_deref()
    }

    fn problems(&self) -> impl Iterator<Item = String> {
        let mut errors = self.entries().iter().filter_map(|entry| entry.bytes.as_ref().err());
        let unreadable = errors.next().map(|first| match errors.count() {
            0 => format!("{}: {first}", self.path),
            more => format!("{}: {first} (and {more} more)", self.path),
        });
        [self.error(), self.identity.as_ref().err().map(ToString::to_string), unreadable].into_iter().flatten()
    }
}

impl Filesystem {
    pub(crate) fn used(&self) -> Bytes {
        self.capacity.saturating_sub(self.available)
    }
}

impl Entry {
    pub(crate) fn kind(&self) -> FolderName<'_> {
        if self.is_folder { FolderName::parse(&self.name) } else { FolderName::Other }
    }

    /// Sorts unknown sizes first, since they may be the largest, and then the largest.
    pub(crate) fn rank(&self) -> (Option<Reverse<Bytes>>, &str) {
        (self.bytes.as_ref().ok().copied().map(Reverse), &self.name)
    }
}
