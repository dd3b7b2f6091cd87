//! Made-up histories, in real segment files and on a made-up clock.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};

use ballast_formats::units::{Bytes, Rate};
use tempfile::TempDir;

use super::disk::DiskTrend;
use super::*;
use crate::report::{ActiveSegment, Entry};

const WINDOW: Window = Window::DEFAULT;
const LOOK: i64 = 30;
const DAY: i64 = 24 * 60 * 60;
/// A steady producer sends one a second.
const BATCH: u64 = 1000;
const STEADY: Option<Rate> = Some(Rate(BATCH));
const IDLE: Option<Rate> = Some(Rate(0));

/// One replica, written as Kafka writes it, and an agent that watches it.
struct Broker {
    dir: TempDir,
    watch: DirWatch,
    now: i64,
    /// The base offset and the number of batches of each.
    segments: Vec<(i64, u64)>,
    segment_batches: u64,
    preallocates: bool,
}

impl Broker {
    fn new(segment_batches: u64) -> Self {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join("t-0")).unwrap();
        let watch = DirWatch::new(dir.path().to_owned(), WINDOW);
        Self { dir, watch, now: 20_000 * DAY, segments: vec![(0, 0)], segment_batches, preallocates: false }
    }

    fn path(&self, base: i64, extension: &str) -> PathBuf {
        self.dir.path().join(format!("t-0/{base:020}.{extension}"))
    }

    fn file(&self, base: i64, extension: &str) -> File {
        File::options().create(true).truncate(false).write(true).open(self.path(base, extension)).unwrap()
    }

    fn append(&mut self, stamp: i64) {
        let (mut base, mut count) = self.segments.pop().unwrap();
        if count == self.segment_batches {
            self.file(base, "log").set_len(count * BATCH).unwrap();
            self.segments.push((base, count));
            (base, count) = (base + count as i64, 0);
        }
        let (log, ms) = (self.file(base, "log"), stamp * 1000);
        if self.preallocates {
            log.set_len(1 << 30).unwrap();
        }
        let mut batch = [0; BATCH as usize];
        batch[8..12].copy_from_slice(&(BATCH as u32 - 12).to_be_bytes());
        batch[16] = 2;
        for (at, number) in [(0, base + count as i64), (27, ms), (35, ms)] {
            batch[at..at + 8].copy_from_slice(&number.to_be_bytes());
        }
        log.write_all_at(&batch, count * BATCH).unwrap();
        if count > 0 && count % 5 == 0 {
            let (offset, position) = ((count as u32).to_be_bytes(), ((count * BATCH) as u32).to_be_bytes());
            self.file(base, "index").write_all_at(&[offset, position].concat(), (count / 5 - 1) * 8).unwrap();
            let entry = [&ms.to_be_bytes()[..], &offset].concat();
            self.file(base, "timeindex").write_all_at(&entry, (count / 5 - 1) * 12).unwrap();
        }
        self.segments.push((base, count + 1));
    }

    /// A batch a second, each stamped this long before it is sent.
    fn produce(&mut self, seconds: i64, age: i64) {
        for _ in 0..seconds {
            self.now += 1;
            self.append(self.now - age);
        }
    }

    fn keep_segments(&mut self, count: usize) {
        while self.segments.len() > count {
            let (base, _) = self.segments.remove(0);
            fs::remove_file(self.path(base, "log")).unwrap();
        }
    }

    fn look(&mut self) -> Writes {
        let base_offset = self.segments.last().unwrap().0;
        let log = self.file(base_offset, "log").metadata().unwrap();
        let active = Some(ActiveSegment { base_offset, length: log.len(), inode: log.ino() });
        let bytes = Ok(Bytes(self.segments.iter().map(|(_, count)| count * BATCH).sum()));
        let entries =
            [Entry { name: "t-0".into(), is_folder: true, bytes, active, age: None, deleted_files: Vec::new() }];
        let now = Moment { seconds: self.now as f64, unix_ms: self.now * 1000 };
        self.watch.look(&entries, None, now, || now).writes(&entries[0]).unwrap()
    }

    fn steady(&mut self, looks: usize, age: i64) -> Vec<Writes> {
        let step = |_| {
            self.produce(LOOK, age);
            self.look()
        };
        (0..looks).map(step).collect()
    }

    fn idle(&mut self, looks: usize) -> Writes {
        let step = |_| {
            self.now += LOOK;
            self.look()
        };
        (0..looks).map(step).collect::<Vec<_>>().pop().unwrap()
    }

    /// Takes in records with these stamps, between two looks.
    fn fetch(&mut self, stamps: impl Iterator<Item = i64>) -> Writes {
        stamps.for_each(|stamp| self.append(stamp));
        self.now += LOOK;
        self.look()
    }
}

#[track_caller]
fn assert_steady(writes: &Writes) {
    assert!(writes.rate.is_some_and(|rate| rate.0.abs_diff(BATCH) <= BATCH / 50), "{writes:?}");
}

#[test]
fn a_restarted_agent_estimates_the_rate_at_once_and_then_measures_it() {
    for (segment_batches, age_of_topic) in [(10_000, 2000), (70, 2000), (7, 2000), (10_000, 200)] {
        let mut broker = Broker::new(segment_batches);
        broker.produce(age_of_topic, 0);
        let first = broker.look();
        assert!(first.estimated);
        assert_steady(&first);
        let later = broker.steady(7, 0);
        later.iter().for_each(assert_steady);
        assert_eq!((later[6].rate, later[6].estimated), (STEADY, false));
    }
}

#[test]
fn an_idle_partition_is_estimated_at_zero_though_its_files_are_new() {
    let mut broker = Broker::new(100);
    assert_eq!(broker.look().rate, IDLE);
    let mut broker = Broker::new(100);
    broker.produce(200, DAY);
    broker.segments.push((200, 0));
    assert_eq!(broker.look().rate, IDLE);
}

#[test]
fn one_new_record_after_a_bulk_load_is_estimated_as_one() {
    let mut broker = Broker::new(10_000);
    broker.produce(2000, DAY);
    broker.produce(1, 0);
    assert_eq!(broker.look().rate, Some(Rate(1)));
}

#[test]
fn records_from_the_future_or_without_a_time_give_no_estimate() {
    for stamp in [30_000 * DAY, -1] {
        let mut broker = Broker::new(100);
        assert_eq!(broker.fetch(std::iter::repeat_n(stamp, 50)).rate, None);
        assert_eq!(broker.idle(1).rate, IDLE);
    }
}

#[test]
fn rolls_and_preallocation_do_not_change_the_rate() {
    for (segment_batches, preallocates) in [(7, false), (30, false), (100, true), (7, true)] {
        let mut broker = Broker { preallocates, ..Broker::new(segment_batches) };
        broker.look();
        let last = broker.steady(10, 0)[9];
        assert_eq!((last.rate, last.unshrunk_bytes), (STEADY, Bytes(300 * BATCH)));
    }
}

#[test]
fn retentions_saw_tooth_is_no_change_of_rate_and_no_trend_until_it_stops() {
    let mut broker = Broker::new(300);
    broker.produce(1000, 0);
    broker.keep_segments(3);
    for _ in 0..70 {
        broker.produce(LOOK, 0);
        broker.keep_segments(3);
        let writes = broker.look();
        assert_steady(&writes);
        assert!(writes.unshrunk_bytes.0 <= 300 * BATCH && writes.net_rate <= IDLE, "{writes:?}");
    }
    assert_eq!(broker.steady(1, 0)[0].net_rate, IDLE);
    assert_eq!(broker.steady(20, 0)[19].net_rate, None);
}

#[test]
fn what_outlives_the_cleaner_is_the_trend() {
    let mut broker = Broker::new(150);
    for kept in 2..9 {
        broker.steady(9, 0);
        broker.produce(LOOK, 0);
        broker.keep_segments(kept - 1);
        broker.look();
    }
    assert_eq!(broker.look().net_rate, Some(Rate(BATCH / 2)));
}

#[test]
fn truncation_and_a_segment_deleted_unseen_do_not_change_the_rate() {
    let mut broker = Broker::new(1000);
    broker.steady(10, 0);
    broker.file(0, "log").set_len(200 * BATCH).unwrap();
    broker.segments[0].1 = 200;
    assert_eq!(broker.idle(1).rate, STEADY);
    broker.produce(900, 0);
    broker.keep_segments(1);
    assert_eq!(broker.look().rate, STEADY);
    assert_eq!(broker.steady(1, 0)[0].rate, STEADY);
}

#[test]
fn a_log_that_could_not_be_read_once_does_not_keep_its_last_rate_for_ever() {
    let mut broker = Broker::new(1000);
    broker.steady(10, 0);
    broker.produce(1, 0);
    let magic = 300 * BATCH + 16;
    broker.file(0, "log").write_all_at(&[9], magic).unwrap();
    assert_eq!(broker.idle(1).rate, STEADY);
    broker.file(0, "log").write_all_at(&[2], magic).unwrap();
    assert_eq!(broker.idle(32).rate, IDLE);
}

#[test]
fn a_copy_is_never_a_rate_and_has_its_partitions_as_soon_as_it_has_caught_up() {
    let mut broker = Broker::new(500);
    let start = broker.now;
    broker.look();
    for from in [-2910, -1910, -910] {
        let writes = broker.fetch(start + from + 1..=start + from + 1000);
        assert_eq!((writes.rate, writes.unshrunk_bytes), (None, Bytes::ZERO));
        assert!(writes.old_records_rate.0 > 30 * BATCH);
    }
    broker.steady(8, 0).iter().for_each(assert_steady);
}

#[test]
fn a_copy_of_a_bulk_load_ends_at_zero() {
    let mut broker = Broker::new(500);
    let loaded = broker.now - DAY;
    broker.look();
    for _ in 0..3 {
        assert_eq!(broker.fetch(std::iter::repeat_n(loaded, 300)).rate, None);
    }
    let writes = broker.idle(1);
    assert_eq!((writes.rate, writes.old_records_rate), (IDLE, Rate(0)));
}

#[test]
fn a_restarted_broker_that_catches_up_shows_neither_the_pause_nor_the_rush() {
    let mut broker = Broker::new(500);
    broker.steady(30, 0);
    let stopped = broker.now;
    broker.idle(20);
    assert_eq!(broker.fetch(stopped + 1..=broker.now + LOOK).rate, None);
    broker.steady(3, 0).iter().for_each(assert_steady);
}

#[test]
fn a_producer_whose_clock_is_off_is_measured_all_the_same() {
    for age in [DAY, -DAY] {
        let mut broker = Broker::new(500);
        broker.look();
        assert_eq!(broker.steady(8, age)[7].rate, STEADY);
    }
}

#[test]
fn a_late_record_among_timely_ones_changes_nothing() {
    let mut broker = Broker::new(500);
    broker.steady(10, 0);
    broker.produce(1, DAY);
    let writes = broker.steady(2, 0);
    assert!(writes.iter().all(|writes| writes.rate == STEADY && !writes.estimated), "{writes:?}");
}

#[test]
fn a_partition_that_falls_silent_is_at_zero_a_window_later() {
    let mut broker = Broker::new(500);
    broker.steady(31, 0);
    assert!(broker.idle(15).rate.is_some_and(|rate| (400..=500).contains(&rate.0)));
    assert_eq!(broker.idle(15).rate, IDLE);
}

/// After a window in which every size was this, at each look.
fn growth_of(size: impl Fn(i64) -> i64) -> (i64, u64) {
    let mut trend = DiskTrend::default();
    for look in 0..=40 {
        assert_eq!(trend.growth().is_some(), look > 3);
        trend.note(Sizes([size(look) as f64; 4]), (look * LOOK) as f64, WINDOW);
    }
    trend.growth().map(|growth| (growth.disk_net, growth.disk_outside.0)).unwrap()
}

#[test]
fn other_files_grow_only_if_they_do_so_steadily() {
    assert_eq!(growth_of(|look| look * 3000), (100, 100));
    assert_eq!(growth_of(|look| -look * 3000), (-100, 0));
    assert_eq!(growth_of(|look| if look > 35 { 90_000 } else { 0 }), (100, 0));
    assert_eq!(growth_of(|look| look % 10 * 3000), (0, 0));
}

#[test]
fn a_window_is_a_duration_within_its_limits_or_off() {
    assert_eq!("15m".parse::<WindowFlag>().unwrap().0, Some(Window::DEFAULT));
    assert_eq!("off".parse::<WindowFlag>().unwrap().0, None);
    assert!(["9s", "25h", "15", ""].iter().all(|input| input.parse::<WindowFlag>().is_err()));
}

#[test]
fn a_few_batches_between_looks_count_as_many_do_in_any_kind_of_segment() {
    for (batches, preallocates) in [(3, false), (3, true), (12, false), (13, false)] {
        let mut broker = Broker { preallocates, ..Broker::new(50) };
        broker.produce(1, 0);
        broker.look();
        let look = |_| {
            broker.produce(batches, 0);
            broker.now += LOOK - batches;
            broker.look()
        };
        let last = (0..40).map(look).last().unwrap();
        assert_eq!(last.rate, Some(Rate((batches as f64 * BATCH as f64 / LOOK as f64).round() as u64)), "{batches}");
    }
}
