//! Segment reports, from hand-made files in Kafka's formats.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use ballast_proto::{Segment, SegmentBatch, WatchUsageRequest};

use crate::grpc::only_report;
use crate::support::{LogDir, Server, UNIQUE_ID, du, restrict};

const BATCH_BYTES: usize = 100;

pub(crate) fn batch(base_offset: i64, first_ms: i64, newest_ms: i64) -> Vec<u8> {
    let mut bytes = vec![0; BATCH_BYTES];
    bytes[..8].copy_from_slice(&base_offset.to_be_bytes());
    bytes[8..12].copy_from_slice(&(BATCH_BYTES as i32 - 12).to_be_bytes());
    bytes[16] = 2;
    bytes[27..35].copy_from_slice(&first_ms.to_be_bytes());
    bytes[35..43].copy_from_slice(&newest_ms.to_be_bytes());
    bytes
}

fn time_entry(ms: i64) -> Vec<u8> {
    [&ms.to_be_bytes()[..], &[0; 4]].concat()
}

fn offset_entry(offset: u32, position: u32) -> Vec<u8> {
    [offset.to_be_bytes(), position.to_be_bytes()].concat()
}

fn write(folder: &Path, base_offset: i64, extension: &str, parts: &[Vec<u8>]) -> PathBuf {
    let path = folder.join(format!("{base_offset:020}.{extension}"));
    fs::create_dir_all(folder).unwrap();
    fs::write(&path, parts.concat()).unwrap();
    path
}

async fn ask(dirs: &[&LogDir], topics: &[&str]) -> Vec<SegmentBatch> {
    let flags = ["--stall-timeout=2s", "--log-dir"].into_iter().chain(dirs.iter().map(|dir| dir.path()));
    let segment_topics = topics.iter().map(ToString::to_string).collect();
    let request = WatchUsageRequest { interval_ms: 0, disks_only: true, segment_topics };
    only_report(&Server::start(&flags.collect::<Vec<_>>()), request).await.segments
}

#[tokio::test]
async fn a_rolled_segment_has_its_indexed_time_or_else_its_mtime_and_all_its_files() {
    let dir = LogDir::of_broker(1);
    let folder = dir.join("a-3");
    let files = [
        write(&folder, 0, "log", &[batch(0, 10, 20), batch(1, 30, 40)]),
        write(&folder, 0, "timeindex", &[time_entry(20), time_entry(40)]),
        write(&folder, 0, "index", &[offset_entry(1, 100)]),
        write(&folder, 0, "txnindex", &[vec![1]]),
        write(&folder, 0, "snapshot", &[vec![1]]),
    ];
    let unstamped = write(&folder, 2, "log", &[batch(2, -1, -1)]);
    File::open(&unstamped).unwrap().set_modified(UNIX_EPOCH + Duration::from_millis(5_250)).unwrap();
    write(&folder, 2, "timeindex", &[]);
    write(&folder, 3, "log", &[]);
    write(&folder, 9, "snapshot", &[vec![1]]);
    write(&folder, 0, "log.cleaned", &[vec![1]]);
    let deleted = ["log.deleted", "index.deleted"].map(|extension| du(write(&folder, 0, extension, &[vec![1; 9000]])));

    let disk_bytes = files.iter().map(du).sum();
    let segments = vec![
        Segment { base_offset: 0, log_bytes: 200, disk_bytes, first_ms: Some(10), newest_ms: Some(40) },
        Segment { base_offset: 2, log_bytes: 100, disk_bytes: du(unstamped), first_ms: None, newest_ms: Some(5_250) },
        Segment { base_offset: 3, ..Segment::default() },
    ];
    let (topic, deleted_bytes) = ("a".to_owned(), deleted.iter().sum());
    let expected = SegmentBatch { log_dir: 0, topic, partition: 3, segments, deleted_bytes, more: false };
    assert_eq!(ask(&[&dir], &["a"]).await, [expected]);
}

#[tokio::test]
async fn the_active_segment_is_read_past_its_indexes_up_to_its_last_whole_batch() {
    let log = [batch(0, 5, 90), batch(1, 20, 20), batch(2, 30, 30)].concat();
    let (zeros, indexed) = (vec![0; 24_000], offset_entry(1, 100));
    // What follows those batches, the index's entry, and the size and time to report.
    let cases = [
        (Vec::new(), &indexed, 300, Some(90)),
        (batch(3, 95, 99), &indexed, 400, Some(99)),
        (zeros.clone(), &indexed, 300, Some(90)),
        (batch(3, 95, 99)[..70].to_vec(), &indexed, 300, Some(90)),
        (batch(3, 95, 99), &offset_entry(8, 950), 400, Some(99)),
        (vec![7; 100], &indexed, 400, None),
    ];
    let dir = LogDir::of_broker(1);
    for (partition, (rest, entry, ..)) in cases.iter().enumerate() {
        let folder = dir.join(&format!("a-{partition}"));
        write(&folder, 0, "log", &[log.clone(), rest.clone()]);
        write(&folder, 0, "index", &[entry.to_vec(), zeros.clone()]);
        write(&folder, 0, "timeindex", &[time_entry(90), zeros.clone()]);
    }
    let found = ask(&[&dir], &["a"]).await.into_iter().map(|replica| replica.segments[0]);
    let found: Vec<_> = found.map(|active| (active.log_bytes, active.newest_ms)).collect();
    assert_eq!(found, cases.map(|(_, _, bytes, newest_ms)| (bytes, newest_ms)));
}

#[tokio::test]
async fn only_readable_live_replicas_of_the_named_topics_are_reported_even_beside_a_hung_dir() {
    let (hung, dir) = (LogDir::hung(), LogDir::of_broker(1));
    for name in ["a-0", "a-1", "a-b-0", "b-0", "b-0/c-0", &format!("a-2.{UNIQUE_ID}-future")] {
        write(&dir.join(name), 0, "log", &[batch(0, 1, 1)]);
    }
    symlink(dir.join("a-0"), dir.join("a-3")).unwrap();
    let _closed = restrict(dir.join("a-1"), 0o000);
    let found = ask(&[&hung, &dir], &["a", "b-0/c", "*", ""]).await;
    let found: Vec<_> = found.iter().map(|replica| (replica.log_dir, &*replica.topic, replica.partition)).collect();
    assert_eq!(found, [(1, "a", 0)]);
}

#[tokio::test]
async fn a_long_log_is_continued_in_further_batches() {
    let dir = LogDir::of_broker(1);
    (0..2_001).for_each(|base_offset| drop(write(&dir.join("a-0"), base_offset, "log", &[])));
    let found = ask(&[&dir], &["a"]).await;
    assert_eq!(found.iter().map(|batch| batch.more).collect::<Vec<_>>(), [true, false]);
    assert!(found.iter().flat_map(|batch| &batch.segments).map(|segment| segment.base_offset).eq(0..2_001));
}
