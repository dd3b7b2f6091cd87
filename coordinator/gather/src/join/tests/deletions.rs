//! What a broker is about to free.

use std::time::Duration;

use ballast_model::DiskTable;

use super::*;
use crate::report::Deletions;

/// Each folder takes 1000 bytes. It has an age, and `.deleted` files with their sizes and ages, all in seconds.
type Aged<'a> = (&'a str, Option<u64>, &'a [(u64, u64)]);

fn aged(folders: &[Aged<'_>]) -> Vec<ScannedDir> {
    let mut dir = scanned("/d", "x", 9000, &folders.iter().map(|&(name, ..)| (name, 1000)).collect::<Vec<_>>());
    for (folder, (_, age, files)) in dir.folders.iter_mut().zip(folders) {
        let files = files.iter().map(|&(bytes, age)| (Bytes(bytes), Duration::from_secs(age))).collect();
        folder.deletions = Some(Box::new(Deletions { age: age.map(Duration::from_secs), files }));
    }
    vec![dir]
}

fn live(folders: &[Aged<'_>]) -> Observed {
    Observed::of(&[1], &[1]).live(1, "a", vec![described("/d", 9000, &[("t-0", 500)])]).agent(1, aged(folders))
}

fn freeing(snapshot: &Snapshot) -> Option<u64> {
    DiskTable::new(snapshot).iter().find_map(|(_, disk)| Some(disk.load?.freeing.0))
}

#[test]
fn a_folder_is_about_to_go_for_twice_its_brokers_delay_or_if_its_age_is_unknown() {
    let mut observed = live(&[("a.delete", Some(120), &[]), ("b.delete", Some(121), &[]), ("c.delete", None, &[])]);
    assert_eq!(freeing(&observed.joined()), Some(2000));
    observed.file_delete_delays.insert("t".to_owned(), Duration::from_secs(600));
    observed.reading(1).folder_delete_delay = Some(Duration::from_secs(10));
    assert_eq!(freeing(&observed.joined()), Some(1000));
}

#[test]
fn a_file_is_about_to_go_for_twice_its_topics_delay() {
    let mut observed = live(&[("t-0", None, &[(100, 30), (20, 600), (3, 601)])]);
    assert_eq!(freeing(&observed.joined()), Some(100));
    observed.file_delete_delays.insert("t".to_owned(), Duration::from_secs(300));
    let snapshot = observed.joined();
    let replica = &snapshot.topics[0].partitions[0].replicas[0];
    assert_eq!((freeing(&snapshot), replica.bytes, replica.freeing_bytes), (Some(120), Some(Bytes(1000)), Bytes(120)));
    assert_eq!(snapshot.brokers[0].disks[0].deleted_file_bytes(), Bytes(123));
}

#[test]
fn files_go_only_once_with_their_folder_and_never_from_one_that_kafka_has_left() {
    let files = &[(100, 1)][..];
    let snapshot = live(&[("a.delete", Some(1), files), ("b.stray", None, files), ("gone-0", None, files)]).joined();
    assert_eq!((freeing(&snapshot), snapshot.brokers[0].disks[0].deleted_file_bytes()), (Some(1000), Bytes(300)));
}

#[test]
fn a_dead_broker_frees_nothing_but_its_files_are_seen() {
    let snapshot = Observed::of(&[1], &[1]).agent(1, aged(&[("t-0", None, &[(100, 1)])])).joined();
    assert_eq!(snapshot.topics[0].partitions[0].replicas[0].freeing_bytes, Bytes::ZERO);
    assert_eq!((freeing(&snapshot), snapshot.brokers[0].disks[0].deleted_file_bytes()), (None, Bytes(100)));
}

#[test]
fn a_brokers_delay_is_in_the_snapshot_if_it_was_read() {
    let mut observed = live(&[]);
    assert_eq!(observed.joined().brokers[0].deletion_delay_ms, None);
    observed.reading(1).folder_delete_delay = Some(Duration::from_secs(10));
    assert_eq!(observed.joined().brokers[0].deletion_delay_ms, Some(10_000));
}
