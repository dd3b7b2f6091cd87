//! Sizes a flat folder, and remembers enough to size it again with a few calls.
//!
//! Kafka writes in place only to the active segment and to files that belong to no segment. Whatever else it does
//! adds, removes or renames a file, which shows in the folder's own timestamps.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use ballast_formats::units::Bytes;
use rustix::fs::{AtFlags, FileType, Stat, fstat, statat};
use rustix::io::Errno;
use walkdir::cursor::{Dir, ReadDirBuffer};

use super::deleted::{DeletedFile, is_deleted};
use super::segments::segment_file;
use super::worker::Heartbeat;
use crate::report::ActiveSegment;

/// A filesystem may change a file's blocks long after the last write, and leave its timestamps alone: ext4 adds an
/// extent block at writeback, and XFS frees what it preallocated in a sweep every five minutes.
const BLOCKS_SETTLE_WITHIN: Duration = Duration::from_secs(10 * 60);
/// Neither happens to a file this small: an ext4 inode holds four extents, and XFS preallocates from 64 KiB on.
const LARGEST_STEADY_FILE: Bytes = Bytes(16 << 10);
/// Enough for hundreds of files. A folder that needs more is not worth remembering.
const MOST_WATCHED_NAME_BYTES: usize = 16 << 10;
/// The unit of `st_blocks`, whatever the filesystem's own block size.
pub(super) const BLOCK_BYTES: u64 = 512;

#[derive(Default)]
pub(super) struct Size {
    pub(super) bytes: Bytes,
    pub(super) active: Option<ActiveSegment>,
    /// Its own ctime, as time since the Unix epoch.
    pub(super) changed: Duration,
    pub(super) deleted: Vec<DeletedFile>,
}

/// When a walk began, as time since the Unix epoch.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub(super) now: Duration,
    /// Two changes less than this apart may get the same timestamp.
    pub(super) tick: Duration,
}

/// Tells a folder from another of the same name, and from itself with other entries or another mode. Unlike an mtime,
/// a ctime cannot be set back.
#[derive(PartialEq)]
struct Stamp {
    device: u64,
    inode: u64,
    changed: Duration,
}

pub(super) struct Remembered {
    stamp: Stamp,
    /// Of the files that are not watched.
    steady_bytes: Bytes,
    /// The files that may change while the folder does not. Each name ends in a NUL; the active log's comes first.
    watched: Box<[u8]>,
    active_offset: Option<i64>,
}

struct Listed {
    name: OsString,
    /// Its base offset, and whether it is the log, if it belongs to a segment.
    segment: Option<(i64, bool)>,
}

/// `None` for what takes the general walk: an error, a folder within, or a hard link.
pub(super) fn read(
    log_dir: &Dir,
    name: &OsStr,
    moment: Moment,
    heartbeat: &Heartbeat,
) -> Option<(Size, Option<Remembered>)> {
    let folder = log_dir.open_dir(name).ok()?;
    // Before the listing, so that a change during it is noticed next time.
    let own = fstat(&folder).ok()?;
    let (mut listing, mut files) = (folder.read_dir(ReadDirBuffer::new()).ok()?, Vec::new());
    while let Some(entry) = listing.next().transpose().ok()? {
        // One call lists hundreds of files, and reading the clock for each would show in the scan's CPU time.
        if files.len() % 64 == 0 {
            heartbeat.beat();
        }
        let name = entry.file_name();
        let segment = name.to_str().and_then(segment_file).map(|(offset, kind)| (offset, kind == "log"));
        files.push(Listed { name: name.to_owned(), segment });
    }
    let active_offset = files.iter().filter_map(Listed::log_offset).max();
    let mut size = Size::of_folder(&own);
    let (mut steady_bytes, mut watched) = (Bytes::ZERO, Vec::new());
    for listed in &files {
        heartbeat.beat();
        let is_active = active_offset.is_some() && listed.log_offset() == active_offset;
        let file = match lstat(listing.dir(), &listed.name) {
            Err(Errno::NOENT) if !is_active => continue,
            file => file.ok().filter(is_plain)?,
        };
        size.add(listed.name.as_bytes(), &file);
        if is_active {
            size.active = active_offset.map(|base_offset| active_segment(base_offset, &file));
            watched.splice(..0, listed.name_with_nul());
        } else if listed.is_finished(active_offset) && has_settled(&file, moment) {
            steady_bytes += allocated(&file);
        } else {
            watched.extend(listed.name_with_nul());
        }
    }
    let stamp = Stamp::of(&own);
    let will_show_a_change = moment.now.saturating_sub(stamp.changed) > moment.tick;
    let is_kept = will_show_a_change && watched.len() <= MOST_WATCHED_NAME_BYTES;
    Some((size, is_kept.then(|| Remembered { stamp, steady_bytes, watched: watched.into(), active_offset })))
}

impl Size {
    fn of_folder(own: &Stat) -> Self {
        Self { bytes: allocated(own), changed: changed(own), ..Self::default() }
    }

    /// A `.deleted` file belongs to no segment, so a rescan sees each of them too.
    fn add(&mut self, name: &[u8], file: &Stat) {
        self.bytes += allocated(file);
        if is_deleted(name) {
            self.deleted.push(DeletedFile { bytes: allocated(file), changed: changed(file) });
        }
    }
}

impl Remembered {
    /// `None` if the folder must be read anew.
    pub(super) fn refresh(&self, log_dir: &Dir, name: &OsStr) -> Option<Size> {
        let own = lstat(log_dir, name).ok().filter(|own| Stamp::of(own) == self.stamp)?;
        let mut size = Size::of_folder(&own);
        size.bytes += self.steady_bytes;
        // For so few files, a path of two parts costs less than opening the folder.
        let mut path = [name.as_bytes(), b"/"].concat();
        for file_name in self.watched.split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
            path.truncate(name.len() + 1);
            path.extend(file_name);
            let file = lstat(log_dir, OsStr::from_bytes(&path)).ok().filter(is_plain)?;
            size.add(file_name, &file);
            size.active = size.active.or(self.active_offset.map(|base_offset| active_segment(base_offset, &file)));
        }
        Some(size)
    }
}

impl Listed {
    fn name_with_nul(&self) -> impl Iterator<Item = u8> {
        self.name.as_bytes().iter().copied().chain([0])
    }

    fn log_offset(&self) -> Option<i64> {
        self.segment.and_then(|(offset, is_log)| is_log.then_some(offset))
    }

    /// Kafka is done with a sealed segment, and writes a snapshot or a topic's id only as it creates the file.
    fn is_finished(&self, active_offset: Option<i64>) -> bool {
        match self.segment {
            Some((offset, _)) => Some(offset) < active_offset || self.name.as_bytes().ends_with(b".snapshot"),
            None => self.name == "partition.metadata",
        }
    }
}

impl Stamp {
    fn of(folder: &Stat) -> Self {
        Self { device: folder.st_dev, inode: folder.st_ino, changed: changed(folder) }
    }
}

fn has_settled(file: &Stat, moment: Moment) -> bool {
    allocated(file) <= LARGEST_STEADY_FILE || moment.now.saturating_sub(changed(file)) > BLOCKS_SETTLE_WITHIN
}

/// walkdir's own call is `statx`, with which a scan takes about a tenth more CPU.
fn lstat(folder: &Dir, name: &OsStr) -> Result<Stat, Errno> {
    statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)
}

fn is_plain(file: &Stat) -> bool {
    file.st_nlink <= 1 && FileType::from_raw_mode(file.st_mode) != FileType::Directory
}

fn changed(file: &Stat) -> Duration {
    Duration::new(file.st_ctime.try_into().unwrap_or(0), file.st_ctime_nsec.try_into().unwrap_or(0))
}

fn allocated(file: &Stat) -> Bytes {
    Bytes(u64::try_from(file.st_blocks).unwrap_or(0).saturating_mul(BLOCK_BYTES))
}

fn active_segment(base_offset: i64, log: &Stat) -> ActiveSegment {
    ActiveSegment { base_offset, length: log.st_size.try_into().unwrap_or(0), inode: log.st_ino }
}
