//! The cluster as a plan leaves it.
#![allow(clippy::unwrap_used)]

use ballast_model::*;
use ballast_model::{CutMethod, Freed, Options, Origin, PartitionCut, Place, PlanInfo, Pool};
use ballast_test_support::Sketch;

fn ids(brokers: &[i32]) -> Vec<BrokerId> {
    brokers.iter().copied().map(BrokerId).collect()
}

fn moving_to(brokers: &[i32]) -> Plan {
    Plan { waves: vec![vec![Reassignment::to_brokers(TopicPartition::new("t", 0), ids(brokers))]], info: None }
}

fn on(brokers: &[i32]) -> Snapshot {
    Sketch::brokers(&[""; 3], 1000).partition("t", brokers, 100).build()
}

#[test]
fn a_moved_leader_takes_its_bytes_along_and_the_first_replica_leads() {
    assert_eq!(on(&[1, 2]).after(&moving_to(&[3, 2])), on(&[3, 2]));
}

#[test]
fn a_leader_that_stays_leads_on_until_an_election() {
    let (snapshot, mut plan) = (on(&[1, 2]), moving_to(&[2, 1]));
    assert_eq!(snapshot.after(&plan).topics[0].partitions[0].leader, Some(BrokerId(1)));
    let (name, replicas) = (TopicPartition::new("t", 0), ids(&[1, 2]));
    let origin = Origin { name, topic_id: None, replicas, leader: None, moves: vec![], elect: true, stuck: vec![] };
    let info = PlanInfo::new(PlanKind::Leaders, Options::default(), &snapshot);
    plan.info = Some(PlanInfo { origins: vec![origin], ..info });
    assert_eq!(snapshot.after(&plan), on(&[2, 1]));
}

#[test]
fn a_move_between_log_dirs_changes_both_disks() {
    let on = |disk| Sketch::default().broker("", &[1000, 1000]).partition_on("t", &[(1, disk)], 100).build();
    let mut plan = moving_to(&[1]);
    plan.waves[0][0].log_dirs[0] = Some("/data/1".into());
    assert_eq!(on(0).after(&plan), on(1));
}

#[test]
fn a_move_in_flight_that_the_plan_names_ends() {
    let mut snapshot = on(&[1, 3, 2]);
    let partition = &mut snapshot.topics[0].partitions[0];
    (partition.adding, partition.removing, partition.isr) = (ids(&[3]), ids(&[2]), ids(&[1, 2]));
    partition.replicas[1].bytes = Some(Bytes(30));
    snapshot.brokers[2].disks[0].used_bytes = Some(Bytes(30));
    assert_eq!(snapshot.after(&moving_to(&[1, 3])), on(&[1, 3]));
}

#[test]
fn every_member_of_a_pool_sees_what_one_of_them_gains() {
    let mut snapshot = on(&[1]);
    let pool = Pool { id: "p".to_owned(), capacity_bytes: Bytes(1000), used_bytes: Bytes(5) };
    snapshot.brokers[1..].iter_mut().for_each(|broker| broker.disks[0].pool = Some(pool.clone()));
    let after = snapshot.after(&moving_to(&[2]));
    assert_eq!(after.brokers[2].disks[0].pool, Some(Pool { used_bytes: Bytes(105), ..pool }));
}

#[test]
fn a_trim_shrinks_its_replicas_and_their_disks() {
    let (snapshot, place) = (on(&[1]), Place { broker: BrokerId(1), log_dir: "/data/0".into() });
    let lost = PartitionCut {
        partition: 0,
        start_offset: 0,
        keep_from: 10.try_into().unwrap(),
        oldest: None,
        newest: None,
        saved_bytes: Bytes(60),
        freed: vec![Freed { place, bytes: Bytes(60) }],
    };
    let method = CutMethod::DeleteRecords;
    let cuts = vec![Cut { topic: "t".to_owned(), topic_id: None, method, rough: false, partitions: vec![lost] }];
    let info = Some(PlanInfo { cuts, ..PlanInfo::new(PlanKind::Trim, Options::default(), &snapshot) });
    let trimmed = Sketch::brokers(&[""; 3], 1000).partition("t", &[1], 40).build();
    assert_eq!(snapshot.after(&Plan { waves: vec![], info }), trimmed);
}

#[test]
fn an_entry_that_cannot_run_changes_nothing() {
    let mut snapshot = on(&[1, 2]);
    assert_eq!(snapshot.after(&moving_to(&[1, 9])), snapshot);
    snapshot.topics[0].partitions[0].leader = None;
    assert_eq!(snapshot.after(&moving_to(&[1, 3])), snapshot);
}
