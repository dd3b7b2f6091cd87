//! Sizes one log dir again and again: in full and in parallel at first and now and then, and in between only what may
//! have changed.

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant, UNIX_EPOCH};
use std::{io, thread};

use walkdir::cursor::Dir;

use super::deleted;
use super::folder::{self, Moment, Remembered, Size};
use super::walk::{self, HardLinks, Unreadable, Usage};
use super::worker::Heartbeat;
use crate::report::{Contents, Entry};

/// The coarsest timestamps in use are whole seconds, from a clock that lags a little.
const TIMESTAMP_TICK: Duration = Duration::from_secs(2);
/// A thread takes this many entries at a time, so a small log dir starts none.
const ENTRIES_PER_TURN: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct Effort {
    /// For a full scan of one log dir. A rescan is too short to share out.
    pub(crate) threads: usize,
    pub(crate) full_scan_interval: Duration,
}

pub(super) struct Sizer {
    path: PathBuf,
    effort: Effort,
    tick: Duration,
    last_full_scan: Option<Instant>,
    folders: HashMap<OsString, Remembered>,
    hard_links: HardLinks,
}

/// A folder or file at the top of the log dir, on its way through a scan.
struct Item {
    name: OsString,
    is_folder: bool,
    remembered: Option<Remembered>,
    /// `None` if it has gone since it was listed.
    size: Option<Result<Size, Unreadable>>,
}

/// What the threads of one scan share.
struct Scan<'a> {
    dir: Dir,
    moment: Moment,
    total: Mutex<Usage>,
    heartbeat: &'a Heartbeat,
}

impl Sizer {
    pub(super) fn new(path: PathBuf, effort: Effort) -> Self {
        let (folders, hard_links) = Default::default();
        Self { path, effort, tick: TIMESTAMP_TICK, last_full_scan: None, folders, hard_links }
    }

    /// Follows the log dir's path if it is a symlink, as Kafka does, and no symlink below it.
    pub(super) fn measure(&mut self, heartbeat: &Heartbeat) -> io::Result<Contents> {
        if self.last_full_scan.is_some_and(|last| last.elapsed() < self.effort.full_scan_interval) {
            let (contents, hard_links) = self.scan(1, heartbeat)?;
            // A file that has gained a name may also be in a remembered folder, and would then count twice.
            if hard_links.keys().all(|file| self.hard_links.contains_key(file)) {
                self.hard_links = hard_links;
                return Ok(contents);
            }
        }
        (self.last_full_scan, self.folders, self.hard_links) = Default::default();
        let (contents, hard_links) = self.scan(self.effort.threads, heartbeat)?;
        (self.last_full_scan, self.hard_links) = (Some(Instant::now()), hard_links);
        Ok(contents)
    }

    fn scan(&mut self, threads: usize, heartbeat: &Heartbeat) -> io::Result<(Contents, HardLinks)> {
        let scan = Scan::begin(&self.path, self.tick, heartbeat)?;
        let recall = |(name, is_folder)| Item { remembered: self.folders.remove(&name), name, is_folder, size: None };
        let mut items: Vec<_> = walk::list(&self.path, heartbeat)?.into_iter().map(recall).collect();
        self.folders.clear();
        in_parallel(&mut items, threads, |item| item.size = scan.size(item));

        let mut entries = Vec::with_capacity(items.len());
        for Item { name, is_folder, remembered, size } in items {
            entries.extend(size.map(|size| entry(&name, is_folder, size, scan.moment.now)));
            self.folders.extend(remembered.map(|remembered| (name, remembered)));
        }
        entries.sort_unstable_by(|a, b| a.rank().cmp(&b.rank()));
        let total = scan.total.into_inner().unwrap_or_else(PoisonError::into_inner);
        let bytes = entries.iter().all(|entry| entry.bytes.is_ok()).then(|| total.bytes());
        Ok((Contents { entries, bytes }, total.hard_linked))
    }
}

impl<'a> Scan<'a> {
    fn begin(path: &Path, tick: Duration, heartbeat: &'a Heartbeat) -> io::Result<Self> {
        let moment = Moment { now: UNIX_EPOCH.elapsed().unwrap_or_default(), tick };
        let dir = Dir::open(path)?;
        let mut total = Usage::default();
        total.count(&dir.self_metadata()?);
        Ok(Self { dir, moment, total: Mutex::new(total), heartbeat })
    }

    /// Also adds it to the total.
    fn size(&self, item: &mut Item) -> Option<Result<Size, Unreadable>> {
        self.heartbeat.beat();
        let usage = match self.flat_size(item) {
            Some(size) => Ok(Usage::from(size)),
            None => walk::entry_usage(&self.dir, &item.name, self.heartbeat).transpose()?,
        };
        Some(usage.map(|usage| {
            let size = usage.size();
            self.total.lock().unwrap_or_else(PoisonError::into_inner).absorb(usage);
            size
        }))
    }

    fn flat_size(&self, item: &mut Item) -> Option<Size> {
        // A symlink to a folder is not followed.
        let log_dir = item.is_folder.then_some(&self.dir)?;
        if let Some(size) = item.remembered.as_ref().and_then(|known| known.refresh(log_dir, &item.name)) {
            return Some(size);
        }
        let (size, remembered) = folder::read(log_dir, &item.name, self.moment, self.heartbeat).unzip();
        item.remembered = remembered.flatten();
        size
    }
}

fn entry(name: &OsStr, is_folder: bool, size: Result<Size, Unreadable>, now: Duration) -> Entry {
    let known = size.as_ref().ok();
    Entry {
        name: name.to_string_lossy().into_owned(),
        is_folder,
        active: known.and_then(|size| size.active),
        age: known.map(|size| now.saturating_sub(size.changed)),
        deleted_files: known.map(|size| deleted::by_age(&size.deleted, now)).unwrap_or_default(),
        bytes: size.map(|size| size.bytes),
    }
}

/// The calling thread is one of the `threads`.
fn in_parallel(items: &mut [Item], threads: usize, job: impl Fn(&mut Item) + Sync) {
    let threads = threads.min(items.len().div_ceil(ENTRIES_PER_TURN));
    let turns = Mutex::new(items.chunks_mut(ENTRIES_PER_TURN));
    let next_turn = || turns.lock().unwrap_or_else(PoisonError::into_inner).next();
    let work = || std::iter::from_fn(next_turn).flatten().for_each(&job);
    thread::scope(|scope| {
        for _ in 1..threads {
            // If no thread is to be had, the others do its share.
            let _ = thread::Builder::new().name("walk".to_owned()).spawn_scoped(scope, work);
        }
        work();
    });
}
