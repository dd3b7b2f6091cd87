//! Reads how much a replica's log has taken in, and when. It reads indexes and batch headers, never a record.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::segment_files;
use super::segments::{Files, segment_file};
use super::walk::list;
use super::worker::Heartbeat;

/// Bounds the reading for one estimate, which then covers less time.
const MOST_RECENT_SEGMENTS: usize = 64;

/// Where a log's last whole batch ends. In a preallocated segment, that is not where the file does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct LogEnd {
    pub(crate) base_offset: i64,
    pub(crate) inode: u64,
    pub(crate) position: u64,
}

#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Appended {
    pub(crate) bytes: u64,
    /// The timestamp of the first batch among them.
    pub(crate) first_ms: Option<i64>,
}

/// The end of a log, from some time on.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Recent {
    pub(crate) bytes: u64,
    /// The time asked for, or a later one if the log does not reach back to it.
    pub(crate) since_ms: i64,
    /// Of the active segment. Negative if it has none.
    pub(crate) newest_ms: i64,
}

/// Every answer is `None` if a file has gone, or cannot be read or understood: the next look may do better.
pub(crate) struct LogReader<'a> {
    folder: &'a Path,
    heartbeat: Heartbeat,
}

impl<'a> LogReader<'a> {
    pub(crate) fn new(folder: &'a Path) -> Self {
        Self { folder, heartbeat: Heartbeat::new() }
    }

    pub(crate) fn end(&self, base_offset: i64) -> Option<LogEnd> {
        let log = self.open(base_offset, "log")?;
        let tail = found(self.files(base_offset).active(&log, &self.heartbeat))?;
        Some(LogEnd { base_offset, inode: inode(&log)?, position: tail.log_bytes })
    }

    /// Where the log now ends, and what came after an earlier end.
    pub(crate) fn advance(&self, from: Option<LogEnd>, base_offset: i64) -> (Option<LogEnd>, Option<Appended>) {
        if let Some((end, appended)) = from.filter(|it| it.base_offset == base_offset).and_then(|it| self.step(it)) {
            return (Some(end), Some(appended));
        }
        let end = self.end(base_offset);
        (end, from.zip(end).and_then(|(from, end)| self.between(from, end)))
    }

    /// Most partitions gain only a few batches between two looks, which are cheaper to walk than the indexes to search.
    fn step(&self, from: LogEnd) -> Option<(LogEnd, Appended)> {
        let log = self.open(from.base_offset, "log")?;
        let length = log.metadata().ok().filter(|file| file.ino() == from.inode)?.len();
        let first_ms = found(segment_files::first_of_few_batches(&log, from.position..length))?;
        let appended = Appended { bytes: length - from.position, first_ms: Some(first_ms).filter(|ms| *ms >= 0) };
        Some((LogEnd { position: length, ..from }, appended))
    }

    /// `None` too if the log was truncated, or the earlier end's segment was deleted or compacted.
    fn between(&self, from: LogEnd, to: LogEnd) -> Option<Appended> {
        let mut bases = vec![from.base_offset];
        if to.base_offset != from.base_offset {
            bases.extend(self.base_offsets()?.into_iter().filter(|it| *it > from.base_offset && *it <= to.base_offset));
        }
        let mut appended = Appended::default();
        for &base in &bases {
            let log = self.open(base, "log")?;
            if base == from.base_offset && inode(&log)? != from.inode {
                return None;
            }
            let start = if base == from.base_offset { from.position } else { 0 };
            let end = if base == to.base_offset { to.position } else { log.metadata().ok()?.len() };
            if appended.bytes == 0 && end > start {
                appended.first_ms = found(segment_files::batch_ms(&log, start));
            }
            appended.bytes = appended.bytes.saturating_add(end.checked_sub(start)?);
        }
        (bases.last() == Some(&to.base_offset)).then_some(appended)
    }

    /// Goes by record timestamps alone, since a copy's files are all new.
    pub(crate) fn since(&self, cutoff_ms: i64, end: LogEnd) -> Option<Recent> {
        let active = self.open(end.base_offset, "log")?;
        let newest_ms = found(self.files(end.base_offset).active(&active, &self.heartbeat))?.newest_ms;
        let mut recent = Recent { bytes: 0, since_ms: cutoff_ms, newest_ms };
        if (0..cutoff_ms).contains(&newest_ms) {
            return Some(recent);
        }
        let bases = self.base_offsets()?.into_iter().rev().filter(|base| *base <= end.base_offset);
        for base in bases.take(MOST_RECENT_SEGMENTS) {
            let log = self.open(base, "log")?;
            let length = if base == end.base_offset { end.position } else { log.metadata().ok()?.len() };
            if length == 0 {
                continue;
            }
            let first_ms = found(segment_files::batch_ms(&log, 0))?;
            if first_ms < cutoff_ms {
                let newer = length.saturating_sub(self.position_of(cutoff_ms, base, &log)?);
                return Some(Recent { bytes: recent.bytes.saturating_add(newer), since_ms: cutoff_ms, newest_ms });
            }
            recent = Recent { bytes: recent.bytes.saturating_add(length), since_ms: first_ms, newest_ms };
        }
        Some(recent)
    }

    fn position_of(&self, ms: i64, base: i64, log: &File) -> Option<u64> {
        let from = match self.open(base, "index").zip(self.open(base, "timeindex")) {
            Some((index, times)) => segment_files::indexed_position_before(&index, &times, ms).ok()?,
            None => 0,
        };
        found(segment_files::walk_to_time(log, from, ms))
    }

    /// Ascending.
    fn base_offsets(&self) -> Option<Vec<i64>> {
        let names = list(self.folder, &self.heartbeat).ok()?;
        let files = names.iter().filter_map(|(name, _)| segment_file(name.to_str()?));
        let mut bases: Vec<_> = files.filter(|(_, extension)| *extension == "log").map(|(base, _)| base).collect();
        bases.sort_unstable();
        Some(bases)
    }

    fn files(&self, base_offset: i64) -> Files<'a> {
        Files { folder: self.folder, base_offset }
    }

    fn open(&self, base_offset: i64, extension: &str) -> Option<File> {
        found(self.files(base_offset).open(extension))
    }
}

fn found<T>(result: io::Result<Option<T>>) -> Option<T> {
    result.ok().flatten()
}

fn inode(file: &File) -> Option<u64> {
    file.metadata().ok().as_ref().map(MetadataExt::ino)
}
