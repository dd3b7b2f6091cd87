//! Groups log dirs into disks, and accounts for each disk's used bytes.

use ballast_formats::folder::FolderName;
use ballast_formats::units::Bytes;
use serde::Serialize;

use crate::report::{DirReport, Entry, Filesystem, Report};

pub(super) struct Disk<'a> {
    pub(super) filesystem: &'a Filesystem,
    pub(super) dirs: Vec<&'a DirReport>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Partition,
    Future,
    Delete,
    Stray,
    Metadata,
    Other,
}

impl Kind {
    pub(super) fn of(entry: &Entry) -> Self {
        match entry.kind() {
            FolderName::Partition { .. } => Self::Partition,
            FolderName::Future { .. } => Self::Future,
            FolderName::Delete => Self::Delete,
            FolderName::Stray => Self::Stray,
            FolderName::Metadata => Self::Metadata,
            FolderName::Other => Self::Other,
        }
    }
}

/// Fullest first. A log dir whose filesystem is unknown is on none.
pub(super) fn of(report: &Report) -> Vec<Disk<'_>> {
    let mut disks: Vec<Disk> = Vec::new();
    for dir in &report.dirs {
        let Some(filesystem) = &dir.filesystem else { continue };
        match disks.iter_mut().find(|disk| disk.filesystem.id == filesystem.id) {
            Some(disk) => disk.dirs.push(dir),
            None => disks.push(Disk { filesystem, dirs: vec![dir] }),
        }
    }
    let fullness = |disk: &Disk| disk.filesystem.used().percent_of(disk.filesystem.capacity).0;
    disks.sort_by(|a, b| fullness(b).total_cmp(&fullness(a)));
    disks
}

impl Disk<'_> {
    /// `None` unless all of every log dir could be read.
    pub(super) fn log_dir_bytes(&self) -> Option<Bytes> {
        self.dirs.iter().map(|dir| dir.bytes()).sum()
    }

    /// What the filesystem counts but no file in a log dir shows: files elsewhere, deleted files that are still open,
    /// and its own bookkeeping.
    pub(super) fn unseen_bytes(&self) -> Option<Bytes> {
        Some(self.filesystem.used().saturating_sub(self.filesystem.reserved + self.log_dir_bytes()?))
    }
}
