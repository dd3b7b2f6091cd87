//! Follows one log dir from look to look. It reads only the logs that have changed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ballast_formats::folder::FolderName;
use ballast_formats::units::Bytes;

use super::disk::{DiskTrend, Growth, Sizes};
use super::replica::{Moment, Pace, Writes};
use super::window::Window;
use crate::measure::{Appended, LogEnd, LogReader};
use crate::report::{ActiveSegment, Entry};

/// What was known of a log dir after one look.
#[derive(Default)]
pub(crate) struct DirRates {
    pub(crate) growth: Option<Growth>,
    /// By folder name.
    writes: Vec<(Arc<str>, Writes)>,
}

impl DirRates {
    pub(crate) fn writes(&self, entry: &Entry) -> Option<Writes> {
        let position = self.writes.binary_search_by(|(name, _)| (**name).cmp(&entry.name)).ok()?;
        Some(self.writes[position].1)
    }
}

pub(super) struct DirWatch {
    path: PathBuf,
    window: Window,
    disk: DiskTrend,
    replicas: HashMap<Arc<str>, Box<Replica>>,
    looks: u64,
}

struct Replica {
    /// The number of the last look that found it.
    seen: u64,
    /// A write to a preallocated segment changes only the size.
    outside: (ActiveSegment, Bytes),
    end: Option<LogEnd>,
    pace: Pace,
}

impl DirWatch {
    pub(super) fn new(path: PathBuf, window: Window) -> Self {
        Self { path, window, disk: DiskTrend::default(), replicas: HashMap::new(), looks: 0 }
    }

    /// `walked` is when the entries were measured. The logs are read later, each at its own time by `clock`.
    pub(super) fn look(
        &mut self,
        entries: &[Entry],
        sizes: Option<Sizes>,
        walked: Moment,
        clock: impl Fn() -> Moment,
    ) -> DirRates {
        self.looks += 1;
        if let Some(sizes) = sizes {
            self.disk.note(sizes, walked.seconds, self.window);
        }
        for entry in entries.iter().filter(|entry| matches!(entry.kind(), FolderName::Partition { .. })) {
            let (Some(active), Ok(size)) = (entry.active, &entry.bytes) else { continue };
            let (folder, outside) = (self.path.join(&*entry.name), (active, *size));
            match self.replicas.get_mut(&*entry.name) {
                Some(replica) => {
                    let now = if replica.outside == outside { walked } else { clock() };
                    replica.follow(&folder, outside, now, self.window);
                    replica.seen = self.looks;
                }
                None => {
                    let replica = Replica::meet(&folder, outside, clock(), self.window, self.looks);
                    self.replicas.insert(Arc::from(&*entry.name), Box::new(replica));
                }
            }
        }
        self.replicas.retain(|_, replica| replica.seen == self.looks);
        let writes = self.replicas.iter().map(|(name, replica)| (Arc::clone(name), replica.pace.writes(self.window)));
        let mut writes: Vec<_> = writes.collect();
        writes.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        DirRates { growth: self.disk.growth(), writes }
    }
}

impl Replica {
    fn meet(folder: &Path, outside: (ActiveSegment, Bytes), now: Moment, window: Window, seen: u64) -> Self {
        let log = LogReader::new(folder);
        let mut replica = Self { seen, outside, end: log.end(outside.0.base_offset), pace: Pace::new(outside.1, now) };
        replica.estimate(&log, window);
        replica
    }

    fn follow(&mut self, folder: &Path, outside: (ActiveSegment, Bytes), now: Moment, window: Window) {
        let log = LogReader::new(folder);
        let appended = if std::mem::replace(&mut self.outside, outside) == outside && self.end.is_some() {
            Some(Appended::default())
        } else {
            let appended;
            (self.end, appended) = log.advance(self.end, outside.0.base_offset);
            appended
        };
        self.pace.note(appended, outside.1, now, window);
        self.estimate(&log, window);
    }

    fn estimate(&mut self, log: &LogReader, window: Window) {
        if let Some(since_ms) = self.pace.estimate_since(window) {
            self.pace.note_recent(self.end.and_then(|end| log.since(since_ms, end)), window);
        }
    }
}
