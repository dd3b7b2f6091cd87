//! Each disk's load.
#![allow(clippy::unwrap_used)]

use ballast_model::*;
use ballast_model::{DeletedFiles, Measured};
use ballast_test_support::Sketch;

fn figures(snapshot: &Snapshot) -> Vec<(u64, u64, u64)> {
    let table = DiskTable::new(snapshot);
    table.iter().filter_map(|(_, disk)| disk.load).map(|load| (load.used.0, load.settled.0, load.peak.0)).collect()
}

#[test]
fn a_move_in_flight_is_done_for_the_balance_and_both_copies_for_the_limit() {
    let mut snapshot = Sketch::brokers(&["a", "b", "b"], 1000).partition("t", &[1, 3, 2], 100).build();
    let partition = &mut snapshot.topics[0].partitions[0];
    (partition.adding, partition.removing) = (vec![BrokerId(3)], vec![BrokerId(2)]);
    partition.replicas[1].bytes = Some(Bytes(30));
    snapshot.brokers[2].disks[0].used_bytes = Some(Bytes(30));
    assert_eq!(figures(&snapshot), [(100, 100, 100), (100, 0, 100), (30, 100, 100)]);
}

#[test]
fn a_move_between_log_dirs_counts_what_has_yet_to_arrive() {
    let mut snapshot = Sketch::default().broker("a", &[1000, 1000]).partition("t", &[1], 100).other(1, 1, 40).build();
    let replica = &mut snapshot.topics[0].partitions[0].replicas[0];
    (replica.future_log_dir, replica.future_bytes) = (Some("/data/1".into()), Some(Bytes(40)));
    assert_eq!(figures(&snapshot), [(100, 0, 100), (40, 100, 100)]);
}

#[test]
fn a_folder_that_is_about_to_go_is_gone_for_the_balance_alone() {
    let sketch = Sketch::brokers(&["a"; 3], 1000).other(1, 0, 100).deleting(1, 0, 30);
    let mut snapshot = sketch.deleting(2, 0, 40).deleting(3, 0, 50).build();
    snapshot.brokers[1].disks[0].unassigned.as_mut().unwrap().leftovers[0].overdue = true;
    snapshot.brokers[2].disks[0].log_dirs.push("/data/1".into());
    snapshot.brokers[2].disks[0].offline_dirs.push("/data/0".into());
    assert_eq!(figures(&snapshot), [(130, 100, 130), (40, 40, 40), (50, 50, 50)]);
}

#[test]
fn the_deleted_files_of_a_replica_that_is_leaving_go_once() {
    let mut snapshot = Sketch::brokers(&["a", "b"], 1000).partition("t", &[1, 2], 100).other(2, 0, 500).build();
    let partition = &mut snapshot.topics[0].partitions[0];
    (partition.removing, partition.replicas[1].freeing_bytes) = (vec![BrokerId(2)], Bytes(30));
    snapshot.brokers[1].disks[0].deleted_files = Some(DeletedFiles { bytes: Bytes(45), freeing_bytes: Bytes(30) });
    assert_eq!(figures(&snapshot)[1], (600, 500, 600));
}

#[test]
fn deleted_files_that_only_a_history_shows_are_about_to_go() {
    let mut snapshot = Sketch::brokers(&["a"], 1000).partition("t", &[1], 100).segmented("t", 2).build();
    snapshot.topics[0].history.as_mut().unwrap().partitions[0].logs[0].deleted_bytes = Bytes(30);
    let snapshot = snapshot.validated().unwrap().validated().unwrap();
    assert_eq!(figures(&snapshot), [(100, 70, 100)]);
    assert_eq!(snapshot.topics[0].partitions[0].replicas[0].lasting_bytes(), Some(Bytes(70)));
}

#[test]
fn brokers_on_one_filesystem_share_what_one_of_them_frees_unless_they_have_quotas() {
    let mut snapshot = Sketch::brokers(&["a"; 2], 1000).other(1, 0, 40).deleting(1, 0, 60).other(2, 0, 100).build();
    snapshot.brokers[0].disks[0].shared_with = vec![BrokerId(2)];
    snapshot.brokers[1].disks[0].shared_with = vec![BrokerId(1)];
    assert_eq!(figures(&snapshot), [(100, 70, 100); 2]);
    let quota = Measured { quota_bytes: Some(Bytes(1000)), ..Measured::default() };
    snapshot.brokers.iter_mut().for_each(|broker| broker.disks[0].measured = Some(quota.clone()));
    assert_eq!(figures(&snapshot), [(100, 40, 100), (100, 100, 100)]);
}
