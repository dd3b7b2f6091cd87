//! Rescans of a log dir that changes as Kafka's do, against the real `du`. `TMPDIR` chooses the filesystem.

use std::collections::BTreeMap;
use std::fs::File;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::process::Command;

use fastrand::Rng;
use rustix::fs::FallocateFlags;

use super::*;
use crate::report::ActiveSegment;

/// Above the kernel's own tick, and short enough to wait out.
const TICK: Duration = Duration::from_millis(25);
const NEVER: Duration = Duration::MAX;
const PARTITIONS: usize = 3;

/// Each entry's size and active segment, and under "." the log dir's size.
type Sizes = BTreeMap<String, (u64, Option<ActiveSegment>)>;

fn sizer(dir: &Path, tick: Duration, full_scan_interval: Duration) -> Sizer {
    Sizer { tick, ..Sizer::new(dir.to_owned(), Effort { threads: 3, full_scan_interval }) }
}

fn measured(sizer: &mut Sizer) -> Sizes {
    let contents = sizer.measure(&Heartbeat::new()).expect("a scan");
    let total = (".".to_owned(), (contents.bytes.expect("a total").0, None));
    let entries =
        contents.entries.into_iter().map(|entry| (entry.name, (entry.bytes.expect("a size").0, entry.active)));
    entries.chain([total]).collect()
}

fn actual(dir: &Path) -> Sizes {
    let size = |name: String| {
        let folder = dir.join(&name);
        let du = Command::new("du").arg("-sB1").arg(&folder).output().expect("du");
        let bytes = String::from_utf8_lossy(&du.stdout).split('\t').next().and_then(|bytes| bytes.parse().ok());
        let active = offsets(&folder).last().map(|&base_offset| {
            let log = fs::metadata(file(&folder, base_offset, "log")).expect("a log");
            ActiveSegment { base_offset, length: log.len(), inode: log.ino() }
        });
        (name, (bytes.expect("a size from du"), active))
    };
    names(dir).into_iter().chain([".".to_owned()]).map(size).collect()
}

/// The filesystem may move blocks at any time, so a difference counts only if `du` says the same before and after.
fn assert_equals_du(sizer: &mut Sizer, context: &str) {
    loop {
        let (before, found) = (actual(&sizer.path), measured(sizer));
        if found == before || before == actual(&sizer.path) {
            return assert_eq!(found, before, "{context}");
        }
    }
}

fn names(folder: &Path) -> Vec<String> {
    let name = |entry: io::Result<fs::DirEntry>| entry.expect("an entry").file_name().to_string_lossy().into_owned();
    let mut names: Vec<_> = fs::read_dir(folder).expect("a folder").map(name).collect();
    names.sort();
    names
}

fn offsets(folder: &Path) -> Vec<i64> {
    names(folder).iter().filter_map(|name| name.strip_suffix(".log")?.parse().ok()).collect()
}

fn file(folder: &Path, offset: i64, extension: &str) -> PathBuf {
    folder.join(format!("{offset:020}.{extension}"))
}

fn open(path: PathBuf) -> io::Result<File> {
    OpenOptions::new().write(true).create(true).truncate(false).open(path)
}

fn append(path: PathBuf, bytes: usize) -> io::Result<()> {
    OpenOptions::new().append(true).create(true).open(path)?.write_all(&vec![7; bytes])
}

fn start_segment(folder: &Path, offset: i64) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    append(file(folder, offset, "log"), 1)?;
    open(file(folder, offset, "index"))?.set_len(10 << 20)
}

fn rename_segment(folder: &Path, offset: i64, from: &str, to: &str) -> io::Result<()> {
    ["log", "index"].iter().try_for_each(|kind| {
        fs::rename(file(folder, offset, &format!("{kind}{from}")), file(folder, offset, &format!("{kind}{to}")))
    })
}

/// Leaves the folder's entries as they are, once the files exist.
fn change_in_place(folder: &Path, rng: &mut Rng) -> io::Result<()> {
    let logs = offsets(folder);
    let (active, any) = (logs[logs.len() - 1], logs[rng.usize(..logs.len())]);
    let bytes = if rng.bool() { rng.usize(..9_000) } else { rng.usize(..300_000) };
    let log = open(file(folder, active, "log"))?;
    match rng.u8(..9) {
        0 | 1 => append(file(folder, active, "log"), bytes),
        2 => open(file(folder, active, "index"))?.write_all_at(&[7], rng.u64(..10 << 20)),
        3 => append(file(folder, active, ["txnindex", "timeindex"][rng.usize(..2)]), bytes),
        4 => append(folder.join("leader-epoch-checkpoint"), bytes),
        5 => append(file(folder, logs[0], ["log.cleaned", "log.swap"][rng.usize(..2)]), bytes),
        6 => log.set_len(rng.u64(..=log.metadata()?.len())),
        7 => Ok(rustix::fs::fallocate(&log, FallocateFlags::KEEP_SIZE, log.metadata()?.len(), 1 << 17)?),
        // What a filesystem does by itself, even to a sealed segment: write it out, and free the space past its end.
        _ => {
            let (log, index) = (open(file(folder, any, "log"))?, open(file(folder, any, "index"))?);
            log.sync_all().and(index.sync_all())?;
            log.set_len(log.metadata()?.len())
        }
    }
}

fn change_entries(folder: &Path, other: &Path, rng: &mut Rng) -> io::Result<()> {
    let logs = offsets(folder);
    let (oldest, active) = (logs[0], logs[logs.len() - 1]);
    let aside = folder.with_extension("0-delete");
    match rng.u8(..12) {
        0 if oldest < active => rename_segment(folder, oldest, "", ".deleted"),
        1 if oldest < active => {
            append(file(folder, oldest, "log.cleaned"), rng.usize(..9_000))?;
            append(file(folder, oldest, "index.cleaned"), 8)?;
            rename_segment(folder, oldest, ".cleaned", ".swap")?;
            rename_segment(folder, oldest, "", ".deleted")?;
            rename_segment(folder, oldest, ".swap", "")
        }
        2 if oldest < active => {
            rename_segment(folder, active, "", ".deleted")?;
            open(file(folder, logs[logs.len() - 2], "log"))?.set_len(1)
        }
        3 | 4 => {
            let mut doomed = names(folder).into_iter().filter(|name| name.ends_with(".deleted"));
            doomed.try_for_each(|name| fs::remove_file(folder.join(name)))
        }
        5 if aside.exists() => fs::remove_dir_all(aside),
        5 => fs::rename(folder, aside).and_then(|()| start_segment(folder, oldest)),
        6 if folder != other => {
            let spare = folder.with_extension("0-future");
            fs::rename(folder, &spare).and(fs::rename(other, folder)).and(fs::rename(spare, other))
        }
        7 => fs::hard_link(file(folder, oldest, "log"), other.join(format!("{}.deleted", rng.u64(..)))),
        _ => {
            open(file(folder, active, "index"))?.set_len(8)?;
            append(file(folder, active + 100, "snapshot"), 0)?;
            start_segment(folder, active + 100)
        }
    }
}

#[test]
fn a_rescan_equals_du_whatever_kafka_does() {
    let seeds = std::env::var("RESCAN_SEEDS").map_or(4, |seeds| seeds.parse().unwrap());
    let mut remembered = 0;
    for seed in 0..seeds {
        let (dir, rng) = (tempfile::tempdir().unwrap(), &mut Rng::with_seed(seed));
        let folders: Vec<_> = (0..PARTITIONS).map(|number| dir.path().join(format!("a-{number}"))).collect();
        folders.iter().for_each(|folder| start_segment(folder, 0).unwrap());
        let sizer = &mut sizer(dir.path(), TICK, NEVER);
        for step in 0..40 {
            for _ in 0..rng.u8(1..5) {
                let [folder, other] = [(); 2].map(|()| &folders[rng.usize(..PARTITIONS)]);
                if rng.u8(..3) == 0 { change_entries(folder, other, rng) } else { change_in_place(folder, rng) }
                    .unwrap();
            }
            if rng.u8(..4) > 0 {
                thread::sleep(TICK);
            }
            remembered += sizer.folders.len();
            assert_equals_du(sizer, &format!("seed {seed}, step {step}"));
        }
    }
    assert!(remembered > 0, "no rescan relied on what it remembered");
}

/// Whether a second scan sees a change that Kafka never makes: one to a small sealed segment, in place.
fn sees_a_sealed_segment_grow(tick: Duration, full_scan_interval: Duration) -> io::Result<bool> {
    let dir = tempfile::tempdir()?;
    let folder = dir.path().join("a-0");
    start_segment(&folder, 0).and(start_segment(&folder, 100))?;
    thread::sleep(TICK * 2);
    let sizer = &mut sizer(dir.path(), tick, full_scan_interval);
    let before = measured(sizer);
    append(file(&folder, 0, "log"), 9_000)?;
    Ok(measured(sizer) != before)
}

#[test]
fn a_rescan_skips_sealed_segments_and_a_full_scan_does_not() {
    assert!(!sees_a_sealed_segment_grow(TICK, NEVER).unwrap());
    assert!(sees_a_sealed_segment_grow(TICK, Duration::ZERO).unwrap());
}

#[test]
fn a_folder_that_changed_within_a_tick_of_the_last_look_is_read_again() {
    assert!(sees_a_sealed_segment_grow(NEVER, NEVER).unwrap());
}

#[test]
fn threads_share_a_scan_and_count_a_hard_link_once() {
    let dir = tempfile::tempdir().unwrap();
    let folders: Vec<_> = (0..4 * ENTRIES_PER_TURN).map(|number| dir.path().join(format!("a-{number}"))).collect();
    folders.iter().for_each(|folder| start_segment(folder, 0).unwrap());
    for folder in folders.iter().step_by(3) {
        fs::hard_link(file(&folders[1], 0, "log"), folder.join("link")).unwrap();
    }
    assert_equals_du(&mut sizer(dir.path(), TICK, NEVER), "the first scan");
}

#[test]
fn a_rescan_still_sees_deleted_files_and_they_have_aged() {
    let dir = tempfile::tempdir().unwrap();
    let folder = dir.path().join("a-0");
    start_segment(&folder, 0).and(start_segment(&folder, 100)).unwrap();
    rename_segment(&folder, 0, "", ".deleted").unwrap();
    thread::sleep(TICK * 2);
    let sizer = &mut sizer(dir.path(), TICK, NEVER);
    sizer.measure(&Heartbeat::new()).unwrap();
    assert_eq!(sizer.folders.len(), 1);
    thread::sleep(TICK);
    let entry = sizer.measure(&Heartbeat::new()).unwrap().entries.remove(0);
    let blocks = ["log.deleted", "index.deleted"].map(|kind| fs::metadata(file(&folder, 0, kind)).unwrap().blocks());
    assert_eq!(entry.deleted_files.iter().map(|it| it.bytes.0).sum::<u64>(), blocks.iter().sum::<u64>() * 512);
    assert!(entry.deleted_files.iter().all(|it| it.age >= TICK * 3) && entry.age >= Some(TICK * 3));
}
