//! Lists the segments of some topics' replicas, with the sizes and times that Kafka's retention goes by.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use ballast_formats::folder::FolderName;
use ballast_formats::units::Bytes;
use rustix::fs::{Mode, OFlags};

use super::deleted::is_deleted;
use super::folder::BLOCK_BYTES;
use super::segment_files::{self, Tail};
use super::walk::{list, unless_vanished};
use super::worker::Heartbeat;
use crate::report::{ReplicaLog, Segment};

/// Kafka deletes these along with the log of the same base offset.
const SEGMENT_FILES: [&str; 5] = ["log", "index", "timeindex", "txnindex", "snapshot"];
const OFFSET_DIGITS: usize = 20;

pub(crate) type Topics = BTreeSet<String>;

/// The topics that callers are waiting for. One reading serves them all.
#[derive(Default)]
pub(super) struct Wanted(Mutex<Vec<Weak<Topics>>>);

impl Wanted {
    /// They are wanted until the result is dropped.
    pub(super) fn add(&self, topics: &Topics) -> Arc<Topics> {
        let topics = Arc::new(topics.clone());
        let mut wishes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        wishes.retain(|wish| wish.strong_count() > 0);
        wishes.push(Arc::downgrade(&topics));
        topics
    }

    pub(super) fn all(&self) -> Topics {
        let wishes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        wishes.iter().filter_map(Weak::upgrade).flat_map(Arc::unwrap_or_clone).collect()
    }
}

/// Leaves out a replica that cannot be read. Paths come from the listing alone, never from `topics`.
pub(super) fn log_dir(path: &Path, topics: &Topics, heartbeat: &Heartbeat) -> Vec<Arc<ReplicaLog>> {
    let mut names = list(path, heartbeat).unwrap_or_default();
    names.sort_unstable();
    let replicas = names.iter().filter_map(|(name, is_folder)| match FolderName::parse(name.to_str()?) {
        FolderName::Partition { topic, partition } if *is_folder && topics.contains(topic) => {
            let (segments, deleted_bytes) = replica(&path.join(name), heartbeat).ok()?;
            (!segments.is_empty()).then(|| ReplicaLog { topic: topic.to_owned(), partition, segments, deleted_bytes })
        }
        _ => None,
    });
    replicas.map(Arc::new).collect()
}

/// Its segments, and the size of its `.deleted` files.
fn replica(folder: &Path, heartbeat: &Heartbeat) -> io::Result<(Vec<Segment>, Bytes)> {
    let (mut logs, mut sizes, mut deleted) = (BTreeSet::new(), BTreeMap::<i64, Bytes>::new(), Bytes::ZERO);
    for (name, _) in list(folder, heartbeat)? {
        heartbeat.beat();
        let Some(file) = unless_vanished(fs::symlink_metadata(folder.join(&name)))? else { continue };
        let Some(name) = name.to_str().filter(|_| file.is_file()) else { continue };
        let bytes = Bytes(file.blocks().saturating_mul(BLOCK_BYTES));
        if is_deleted(name.as_bytes()) {
            deleted += bytes;
        } else if let Some((base_offset, extension)) = segment_file(name) {
            *sizes.entry(base_offset).or_default() += bytes;
            logs.extend((extension == "log").then_some(base_offset));
        }
    }
    let mut segments = Vec::new();
    for (base_offset, disk_bytes) in sizes.into_iter().filter(|(base_offset, _)| logs.contains(base_offset)) {
        heartbeat.beat();
        let files = Files { folder, base_offset };
        segments.extend(files.segment(disk_bytes, logs.last() == Some(&base_offset), heartbeat)?);
    }
    Ok((segments, deleted))
}

pub(super) fn segment_file(name: &str) -> Option<(i64, &str)> {
    let (digits, extension) = name.split_once('.')?;
    let is_offset = digits.len() == OFFSET_DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit());
    (is_offset && SEGMENT_FILES.contains(&extension)).then_some((digits.parse().ok()?, extension))
}

pub(super) struct Files<'a> {
    pub(super) folder: &'a Path,
    pub(super) base_offset: i64,
}

impl Files<'_> {
    /// `None` if the segment has gone since it was listed.
    fn segment(&self, disk_bytes: Bytes, is_active: bool, heartbeat: &Heartbeat) -> io::Result<Option<Segment>> {
        let Some(log) = self.open("log")? else { return Ok(None) };
        let file = log.metadata()?;
        let tail = if is_active { self.active(&log, heartbeat)? } else { self.rolled(&log, heartbeat)? };
        let log_bytes = Bytes(tail.as_ref().map_or(file.len(), |tail| tail.log_bytes));
        let modified_ms = file.mtime().saturating_mul(1000).saturating_add(file.mtime_nsec() / 1_000_000);
        let newest_ms = tail.filter(|tail| tail.log_bytes > 0).map(|tail| tail.newest_ms);
        let newest_ms = newest_ms.map(|ms| if ms < 0 { modified_ms } else { ms });
        let first_ms = segment_files::first_ms(&log)?;
        Ok(Some(Segment { base_offset: self.base_offset, log_bytes, disk_bytes, first_ms, newest_ms }))
    }

    fn rolled(&self, log: &File, heartbeat: &Heartbeat) -> io::Result<Option<Tail>> {
        let Some(time_index) = self.open("timeindex")? else { return segment_files::walk(log, 0, heartbeat) };
        let newest_ms = segment_files::last_indexed_ms(&time_index)?.unwrap_or(-1);
        Ok(Some(Tail { log_bytes: log.metadata()?.len(), newest_ms }))
    }

    /// Its indexes trail its log, so the batches after their last entries are walked.
    pub(super) fn active(&self, log: &File, heartbeat: &Heartbeat) -> io::Result<Option<Tail>> {
        let (Some(index), Some(time_index)) = (self.open("index")?, self.open("timeindex")?) else {
            return segment_files::walk(log, 0, heartbeat);
        };
        let position = segment_files::last_indexed_position(&index, log, self.base_offset)?;
        let (from, indexed_ms) = match segment_files::last_indexed_ms(&time_index)? {
            Some(ms) if position > 0 => (position, ms),
            _ => (0, -1),
        };
        let tail = segment_files::walk(log, from, heartbeat)?;
        Ok(tail.map(|tail| Tail { newest_ms: tail.newest_ms.max(indexed_ms), ..tail }))
    }

    /// Follows no symlink, and waits for no pipe.
    pub(super) fn open(&self, extension: &str) -> io::Result<Option<File>> {
        let path = self.folder.join(format!("{:0OFFSET_DIGITS$}.{extension}", self.base_offset));
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        unless_vanished(rustix::fs::open(path, flags, Mode::empty()).map(File::from).map_err(io::Error::from))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_segment_that_has_gone_since_the_listing_is_left_out() {
        let folder = tempfile::tempdir().unwrap();
        let files = Files { folder: folder.path(), base_offset: 7 };
        assert!(matches!(files.segment(Bytes::ZERO, false, &Heartbeat::new()), Ok(None)));
    }
}
