use ballast_model::{Bytes, FollowerWatch, LaggingFollower, Measured, TopicPartition, Unassigned};
use ballast_test_support::Sketch;

use super::PartitionCause::*;
use super::*;

const GIB: u64 = 1 << 30;

/// One partition, led by broker 1, whose replica on the second disk of broker 3 is out of sync.
fn lagging() -> Snapshot {
    let sketch = Sketch::brokers(&["a", "b"], 100 * GIB).broker("c", &[100 * GIB; 2]);
    let mut snapshot = sketch.partition_on("t", &[(1, 0), (2, 0), (3, 1)], GIB).build();
    partition(&mut snapshot).isr.pop();
    snapshot
}

fn partition(snapshot: &mut Snapshot) -> &mut Partition {
    &mut snapshot.topics[0].partitions[0]
}

fn fill(disk: &mut Disk) {
    disk.used_bytes = disk.capacity_bytes;
}

fn cause(snapshot: &Snapshot) -> (PartitionCause, Vec<i32>) {
    let found = diagnose(snapshot).remove(0);
    (found.cause, found.brokers.iter().map(|id| id.0).collect())
}

#[test]
fn the_gravest_ailment_of_a_replica_is_the_cause() {
    let mut snapshot = lagging();
    assert_eq!(cause(&snapshot), (LaggingFollower, vec![3]));
    snapshot.brokers[2].disks[0].offline_dirs = vec!["/data/0".into()];
    assert_eq!(cause(&snapshot), (LaggingFollower, vec![3]));
    partition(&mut snapshot).replicas[2].log_dir = None;
    assert_eq!(cause(&snapshot), (OfflineLogDir, vec![3]));
    snapshot.brokers[1].alive = false;
    assert_eq!(cause(&snapshot), (DeadBroker, vec![2]));
    fill(&mut snapshot.brokers[2].disks[0]);
    assert_eq!(cause(&snapshot), (FullDisk, vec![3]));
}

#[test]
fn a_throttle_is_the_cause_only_where_a_rate_and_a_list_meet() {
    let (leader, follower) = (0, 1);
    let cases = [
        (3, follower, follower, "1:3, 0:3", LeftoverThrottle),
        (3, follower, follower, "*", LeftoverThrottle),
        (1, leader, leader, "0:1", LeftoverThrottle),
        (3, follower, follower, "10:3,0:33,0:2", LaggingFollower),
        (3, follower, leader, "*", LaggingFollower),
        (2, follower, follower, "*", LaggingFollower),
        (3, leader, leader, "*", LaggingFollower),
    ];
    for (broker, rate, side, list, expected) in cases {
        let mut snapshot = lagging();
        snapshot.brokers[broker - 1].throttles.insert(Broker::THROTTLES[rate].to_owned(), "1".to_owned());
        snapshot.topics[0].throttles.insert(Topic::THROTTLES[side].to_owned(), list.to_owned());
        assert_eq!(cause(&snapshot).0, expected, "{broker} {rate} {side} {list}");
    }
}

#[test]
fn only_a_follower_that_was_seen_to_stand_still_is_stuck() {
    for (pace, expected) in [(Pace::Stuck, StuckFollower), (Pace::Fetching, LaggingFollower)] {
        let followers = vec![LaggingFollower { name: TopicPartition::new("t", 0), broker: BrokerId(3), pace }];
        let snapshot = Snapshot { follower_watch: Some(FollowerWatch { seconds: 10, followers }), ..lagging() };
        assert_eq!(cause(&snapshot), (expected, vec![3]));
    }
}

#[test]
fn a_move_is_no_problem_until_its_target_dies() {
    let mut snapshot = lagging();
    partition(&mut snapshot).adding = vec![BrokerId(3)];
    assert_eq!((cause(&snapshot).0, diagnose(&snapshot)[0].problem), (MoveUnderWay, None));
    snapshot.brokers[2].alive = false;
    assert_eq!((cause(&snapshot).0, diagnose(&snapshot)[0].problem), (DeadBroker, Some(Problem::UnderReplicated)));
}

#[test]
fn an_offline_partition_names_the_broker_that_has_all_its_messages() {
    let mut snapshot = lagging();
    snapshot.brokers.iter_mut().for_each(|broker| broker.alive = false);
    let offline = partition(&mut snapshot);
    (offline.leader, offline.isr, offline.elr) = (None, Vec::new(), vec![BrokerId(2)]);
    assert_eq!(cause(&snapshot), (DeadBroker, vec![2]));
    snapshot.brokers[1].alive = true;
    assert_eq!(cause(&snapshot), (NoElection, vec![2]));
}

#[test]
fn a_full_disk_brings_a_broker_down_if_it_holds_the_metadata_log_or_is_the_last() {
    let mut broker = lagging().brokers.remove(2);
    broker.disks.iter_mut().for_each(|disk| disk.unassigned = Some(Unassigned::default()));
    broker.alive = false;
    fill(&mut broker.disks[0]);
    assert!(!is_down_with_full_disk(&broker));
    let mut all_full = broker.clone();
    fill(&mut all_full.disks[1]);
    assert!(is_down_with_full_disk(&all_full));
    broker.disks[0].unassigned.as_mut().unwrap().metadata_log_bytes = Bytes(1);
    assert!(is_down_with_full_disk(&broker));
    assert!(!is_down_with_full_disk(&Broker { alive: true, ..broker.clone() }));
    assert!(!is_down_with_full_disk(&Broker { disks: Vec::new(), ..broker }));
}

#[test]
fn a_large_disk_at_99_percent_is_not_full_and_nor_is_one_past_its_quota() {
    let disk = |capacity, used| Disk { capacity_bytes: Some(capacity), used_bytes: Some(used), ..Disk::default() };
    assert!(!is_full(&disk(Bytes::gib(10_000), Bytes::gib(9_950))));
    assert!(is_full(&disk(Bytes::gib(10_000), Bytes::gib(9_999))));
    let measured = Some(Measured { free_bytes: Some(Bytes::gib(50)), ..Measured::default() });
    assert!(!is_full(&Disk { measured, ..disk(Bytes::gib(10), Bytes::gib(11)) }));
}
