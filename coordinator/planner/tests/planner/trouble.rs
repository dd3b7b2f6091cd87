//! Clusters with something going on: moves in flight, shared space, cordons, failures and unknowns.

use ballast_model::{BrokerId, Bytes, Options, Pool, Snapshot};
use ballast_planner::PlanError;

use crate::support::{Fill, GB, brokers, max_used, partition_mut, rebalance, start_move};

/// Broker 2 must give up its follower of `t0`. Broker 3 is the natural target, and broker 4, with more replicas, the
/// second choice.
fn moves_once(change: impl FnOnce(&mut Snapshot)) -> Vec<(i32, i32, u64)> {
    let mut snapshot = brokers(&[""; 4]).each("t", &[1, 2], &[100]).each("u", &[4], &[9; 3]).others(&[0, 700]).build();
    change(&mut snapshot);
    rebalance(&snapshot, &max_used(70.0, Options::default())).moves()
}

const TO_SECOND_CHOICE: [(i32, i32, u64); 1] = [(2, 4, 100)];

#[test]
fn with_nothing_wrong_the_natural_target_is_picked() {
    assert_eq!(moves_once(|_| {}), [(2, 3, 100)]);
}

#[test]
fn a_dead_cordoned_offline_or_unmeasured_disk_receives_nothing() {
    let log_dir = || vec!["/data/0".into()];
    assert_eq!(moves_once(|snapshot| snapshot.brokers[2].alive = false), TO_SECOND_CHOICE);
    assert_eq!(moves_once(|snapshot| snapshot.brokers[2].disks[0].cordoned_dirs = log_dir()), TO_SECOND_CHOICE);
    assert_eq!(moves_once(|snapshot| snapshot.brokers[2].disks[0].offline_dirs = log_dir()), TO_SECOND_CHOICE);
    assert_eq!(moves_once(|snapshot| snapshot.brokers[2].disks[0].capacity_bytes = None), TO_SECOND_CHOICE);
    assert_eq!(moves_once(|snapshot| snapshot.brokers[2].disks.clear()), TO_SECOND_CHOICE);
}

#[test]
fn an_eligible_leader_replica_is_no_target() {
    assert_eq!(moves_once(|snapshot| partition_mut(snapshot, "t0").elr = vec![BrokerId(3)]), TO_SECOND_CHOICE);
}

#[test]
fn a_disk_whose_pool_is_nearly_full_receives_nothing() {
    let pool = |used| Some(Pool { id: "p".into(), capacity_bytes: Bytes(1000 * GB), used_bytes: Bytes(used * GB) });
    assert_eq!(moves_once(|snapshot| snapshot.brokers[2].disks[0].pool = pool(801)), TO_SECOND_CHOICE);
    assert_eq!(moves_once(|snapshot| snapshot.brokers[2].disks[0].pool = pool(800)), [(2, 3, 100)]);
}

#[test]
fn a_partition_that_is_out_of_sync_leaderless_or_unmeasured_stays() {
    assert_eq!(moves_once(|snapshot| partition_mut(snapshot, "t0").isr.truncate(1)), []);
    assert_eq!(moves_once(|snapshot| partition_mut(snapshot, "t0").leader = None), []);
    assert_eq!(moves_once(|snapshot| partition_mut(snapshot, "t0").replicas[0].bytes = None), []);
    assert_eq!(moves_once(|snapshot| partition_mut(snapshot, "t0").replicas[1].log_dir = None), []);
    assert_eq!(moves_once(|snapshot| snapshot.brokers[0].alive = false), []);
}

#[test]
fn a_cordoned_disk_is_relieved_like_any_other_but_is_never_below_the_band() {
    assert_eq!(
        moves_once(|snapshot| snapshot.brokers[1].disks[0].cordoned_dirs = vec!["/data/0".into()]),
        [(2, 3, 100)]
    );
    let mut snapshot = brokers(&[""; 3]).others(&[200, 200, 80]).build();
    snapshot.brokers[2].disks[0].cordoned_dirs = vec!["/data/0".into()];
    assert_eq!(rebalance(&snapshot, &Options::default()).summary.shortfalls, []);
}

#[test]
fn a_new_replica_is_as_large_as_the_leaders() {
    let grown = |snapshot: &mut Snapshot| partition_mut(snapshot, "t0").replicas[0].log_bytes = Some(Bytes(130 * GB));
    assert_eq!(moves_once(grown), [(2, 3, 130)]);
}

#[test]
fn a_move_in_flight_counts_as_done_for_the_balance() {
    let mut snapshot = brokers(&[""; 3]).each("t", &[1, 2], &[100, 100]).others(&[0, 600]).build();
    start_move(partition_mut(&mut snapshot, "t0"), BrokerId(2), BrokerId(3));
    let outcome = rebalance(&snapshot, &max_used(70.0, Options::default()));
    assert!(outcome.plan.is_empty() && outcome.summary.shortfalls.is_empty());
}

#[test]
fn a_move_in_flight_frees_nothing_for_the_hard_limit() {
    let sketch = brokers(&[""; 3]).each("t", &[1, 2], &[100]).each("leaving", &[1, 3], &[400]);
    let mut snapshot = sketch.broker("", &[1000 * GB]).others(&[0, 700, 450, 250]).build();
    start_move(partition_mut(&mut snapshot, "leaving0"), BrokerId(3), BrokerId(4));
    let outcome = rebalance(&snapshot, &max_used(70.0, Options::default()));
    assert!(outcome.moves().iter().all(|&(_, to, _)| to != 3), "{:?}", outcome.moves());
    assert_eq!(outcome.after()[2], 450);
}

#[test]
fn nothing_moves_between_the_disks_of_a_broker_that_has_an_offline_dir() {
    let mut snapshot = brokers(&[""]).broker("", &[1000 * GB; 3]).each("t", &[1, 2], &[100]).others(&[0, 700]).build();
    assert_eq!(rebalance(&snapshot, &max_used(70.0, Options::default())).moves(), [(2, 2, 100)]);
    snapshot.brokers[1].disks[2].offline_dirs = vec!["/data/2".into()];
    assert_eq!(rebalance(&snapshot, &max_used(70.0, Options::default())).moves(), []);
}

#[test]
fn disks_of_unknown_size_are_named_and_a_cluster_of_nothing_else_is_refused() {
    let mut snapshot = brokers(&["", ""]).build();
    snapshot.brokers[0].disks[0].capacity_bytes = None;
    assert_eq!(
        rebalance(&snapshot, &Options::default()).summary.notes,
        ["The size of broker 1 /data/0 is unknown, so it is left out. Run the agent there, or give --capacity."]
    );
    snapshot.brokers[1].disks[0].used_bytes = None;
    assert_eq!(ballast_planner::rebalance(&snapshot, &Options::default()), Err(PlanError::NoDiskCounts));
}
