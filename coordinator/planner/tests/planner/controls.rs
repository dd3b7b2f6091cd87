//! The operator's flags.

use ballast_model::{BrokerId, Bytes, Options, Snapshot};
use ballast_planner::PlanError;

use crate::support::{Fill, GB, after, brokers, max_used, move_leaders, rebalance};

#[test]
fn a_single_replica_moves_only_with_move_leaders() {
    let snapshot = brokers(&["", ""]).each("t", &[1], &[300, 300]).build();
    assert_eq!(rebalance(&snapshot, &Options::default()).moves(), []);
    assert_eq!(rebalance(&snapshot, &move_leaders()).moves(), [(1, 2, 300)]);
}

#[test]
fn the_leader_and_the_preferred_leader_both_stay() {
    let mut snapshot = brokers(&[""; 4]).each("t", &[1, 2, 3], &[100]).others(&[700, 700, 700]).build();
    snapshot.topics[0].partitions[0].leader = Some(BrokerId(2));
    assert_eq!(rebalance(&snapshot, &max_used(70.0, Options::default())).moves(), [(3, 4, 100)]);
}

#[test]
fn a_follower_is_moved_rather_than_a_leader_of_the_same_size() {
    let snapshot = brokers(&[""; 3]).each("led", &[1, 2], &[100]).each("followed", &[2, 1], &[100]).others(&[600]);
    assert_eq!(rebalance(&snapshot.build(), &max_used(70.0, move_leaders())).topics(), ["followed0"]);
}

#[test]
fn moving_leaders_keeps_their_counts_even() {
    let sketch = brokers(&[""; 3]).each("big", &[1], &[100, 100]).each("a", &[2, 1], &[1, 1]);
    let snapshot = sketch.each("b", &[3, 1], &[1, 1]).others(&[696, 550, 550]).build();
    let outcome = rebalance(&snapshot, &max_used(70.0, move_leaders()));
    assert_eq!(outcome.moves(), [(1, 2, 100), (1, 3, 100)]);
    let next = after(&snapshot, &outcome.plan);
    let leads = |id| next.partitions().filter(|(_, partition)| partition.leader == Some(BrokerId(id))).count();
    assert_eq!([1, 2, 3].map(leads), [2, 2, 2]);
}

/// At 80%, 88% and 0%.
fn two_full_disks() -> Snapshot {
    brokers(&[""; 3]).each("a", &[1], &[50; 2]).each("b", &[2], &[60; 3]).others(&[700, 700]).build()
}

#[test]
fn a_budget_of_moves_is_spent_on_the_fullest_disk() {
    let options = max_used(70.0, Options { max_moves: Some(2), ..move_leaders() });
    assert_eq!(rebalance(&two_full_disks(), &options).moves(), [(2, 3, 60), (2, 3, 60)]);
}

#[test]
fn a_budget_of_bytes_is_spent_on_whichever_disk_is_fullest_by_then() {
    let options = max_used(70.0, Options { max_bytes: Some(Bytes(175 * GB)), ..move_leaders() });
    assert_eq!(rebalance(&two_full_disks(), &options).after(), [750, 760, 170]);
}

#[test]
fn a_budget_that_suffices_changes_nothing_and_one_of_zero_moves_nothing() {
    let plan = |max_bytes, max_moves| {
        rebalance(&two_full_disks(), &max_used(70.0, Options { max_bytes, max_moves, ..move_leaders() }))
    };
    assert_eq!(plan(Some(Bytes(280 * GB)), Some(5)).after(), [700, 700, 280]);
    assert_eq!(plan(None, Some(0)).moves(), []);
    assert_eq!(plan(Some(Bytes::ZERO), None).moves(), []);
}

fn patterns(include: &[&str], exclude: &[&str]) -> Options {
    let owned = |patterns: &[&str]| patterns.iter().map(|&pattern| pattern.to_owned()).collect();
    max_used(70.0, Options { include_topics: owned(include), exclude_topics: owned(exclude), ..move_leaders() })
}

#[test]
fn patterns_match_whole_names_and_exclusion_wins() {
    let sketch = brokers(&["", ""]).each("logs", &[1], &[110, 120]).each("app-logs", &[1], &[100]);
    let snapshot = sketch.others(&[470]).build();
    assert_eq!(rebalance(&snapshot, &patterns(&[], &["logs*"])).topics(), ["app-logs0"]);
    assert_eq!(rebalance(&snapshot, &patterns(&["logs*"], &[])).topics(), ["logs0"]);
    assert_eq!(rebalance(&snapshot, &patterns(&["logs*"], &["*0"])).topics(), ["logs1"]);
}

#[test]
fn a_mistyped_pattern_or_broker_is_refused() {
    let refusal = |options| ballast_planner::rebalance(&two_full_disks(), &options).unwrap_err();
    assert_eq!(refusal(patterns(&["x*"], &[])), PlanError::PatternMatchesNothing("x*".to_owned()));
    assert!(matches!(refusal(patterns(&[], &["["])), PlanError::BadPattern { .. }));
    let options = Options { exclude_brokers: vec![BrokerId(9)], ..Options::default() };
    assert_eq!(refusal(options), PlanError::UnknownBroker(BrokerId(9)));
}

#[test]
fn an_excluded_broker_neither_gives_nor_receives_nor_counts() {
    let sketch = brokers(&[""; 4]).each("a", &[1], &[300, 300]).each("b", &[3], &[300; 3]);
    let options = Options { exclude_brokers: vec![BrokerId(3), BrokerId(4)], ..move_leaders() };
    let outcome = rebalance(&sketch.build(), &options);
    assert_eq!(outcome.after(), [300, 300, 900, 0]);
    assert_eq!(outcome.summary.shortfalls, []);
}

/// Broker 2 must give up a follower. Broker 4 is the emptier target, with no replica, and broker 3 the fuller.
fn targets_in_racks(racks: [&str; 4], same_rack: bool) -> Vec<(i32, i32, u64)> {
    let snapshot = brokers(&racks).each("t", &[1, 2], &[100]).each("u", &[3], &[9; 3]).others(&[0, 700, 500]).build();
    rebalance(&snapshot, &max_used(70.0, Options { same_rack, ..Options::default() })).moves()
}

#[test]
fn a_replica_may_change_racks_but_never_join_another_of_its_partition() {
    assert_eq!(targets_in_racks(["a", "b", "b", "c"], false), [(2, 4, 100)]);
    assert_eq!(targets_in_racks(["a", "b", "c", "a"], false), [(2, 3, 100)]);
}

#[test]
fn same_rack_keeps_a_replica_in_its_rack() {
    assert_eq!(targets_in_racks(["a", "b", "b", "c"], true), [(2, 3, 100)]);
    assert_eq!(targets_in_racks(["a", "b", "", ""], true), []);
}

#[test]
fn same_rack_takes_brokers_with_no_rack_for_one_rack() {
    assert_eq!(targets_in_racks(["", "", "", "c"], true), [(2, 3, 100)]);
}
