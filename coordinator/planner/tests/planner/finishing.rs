//! Which moves a plan picks, when nothing is wrong with the cluster but its balance.

use ballast_model::{BrokerId, Bytes, Options, Rate};
use ballast_test_support::Sketch;

use crate::support::{Fill, GB, brokers, max_used, move_leaders, rebalance};

#[test]
fn a_cluster_within_half_a_point_of_the_band_is_left_alone() {
    let snapshot = brokers(&["", ""]).each("t", &[1], &[4, 4]).others(&[546, 446]).build();
    let outcome = rebalance(&snapshot, &move_leaders());
    assert!(outcome.plan.is_empty() && outcome.summary.shortfalls.is_empty());
}

#[test]
fn disks_of_different_sizes_end_equally_full() {
    let sketch = brokers(&[""]).broker("", &[3000 * GB]).each("t", &[1], &[110; 8]).others(&[0, 1120]);
    assert_eq!(rebalance(&sketch.build(), &move_leaders()).after(), [550, 1450]);
}

#[test]
fn an_empty_broker_is_filled_with_followers_for_no_more_than_the_floor() {
    let sketch = brokers(&["", "", ""]).each("a", &[1, 2], &[75; 5]).each("b", &[2, 1], &[75; 5]);
    let outcome = rebalance(&sketch.build(), &Options::default());
    assert_eq!(outcome.after(), [525, 525, 450]);
    assert_eq!(outcome.summary.ratio(), Some(1.0));
}

#[test]
fn a_move_within_a_broker_is_preferred_and_names_its_log_dir() {
    let sketch = brokers(&["", ""]).broker("", &[1000 * GB; 2]).broker("", &[1000 * GB]);
    let snapshot = sketch.each("t", &[1, 3], &[100]).others(&[500, 0, 700]).other(3, 1, 300 * GB).build();
    let outcome = rebalance(&snapshot, &max_used(70.0, Options::default()));
    assert_eq!(outcome.moves(), [(3, 3, 100)]);
    assert_eq!(outcome.plan.waves[0][0].log_dirs, [None, Some("/data/1".into())]);
}

#[test]
fn the_sizes_that_land_on_the_edge_of_the_band_are_picked_over_one_that_overshoots() {
    let snapshot = brokers(&["", ""]).each("t", &[1], &[240, 130, 90, 60, 35]).others(&[145, 300]).build();
    assert_eq!(rebalance(&snapshot, &move_leaders()).moves(), [(1, 2, 60), (1, 2, 90)]);
}

#[test]
fn one_large_move_is_picked_over_several_small_ones_of_the_same_total() {
    let snapshot = brokers(&["", ""]).each("t", &[1], &[150, 50, 50, 50]).others(&[400, 300]).build();
    assert_eq!(rebalance(&snapshot, &move_leaders()).moves(), [(1, 2, 150)]);
}

#[test]
fn replicas_are_swapped_where_any_single_move_overshoots() {
    let snapshot = brokers(&["", ""]).each("a", &[1], &[300, 300]).each("b", &[2], &[200, 200]).build();
    assert_eq!(rebalance(&snapshot, &move_leaders()).moves(), [(1, 2, 300), (2, 1, 200)]);
}

/// Broker 1's follower may go only to broker 2, since broker 3 leads it. Broker 2 has one that may go to broker 3.
fn chain(middle: u64) -> Sketch {
    let sketch = brokers(&["", "", ""]).each("first", &[3, 1], &[100]).each("second", &[1, 2], &[100]);
    sketch.others(&[750, middle - 100, 300])
}

#[test]
fn a_chain_passes_bytes_through_a_disk_that_has_no_room_to_keep_them() {
    let outcome = rebalance(&chain(790).build(), &max_used(85.0, Options::default()));
    assert_eq!(outcome.moves(), [(1, 2, 100), (2, 3, 100)]);
    assert_eq!(outcome.plan.waves.len(), 1);
}

#[test]
fn a_copy_that_would_pass_the_hard_limit_waits_for_the_wave_that_makes_room() {
    let outcome = rebalance(&chain(840).build(), &max_used(85.0, Options::default()));
    let waves: Vec<_> = outcome.verdict.copies.iter().map(|copy| (copy.wave, &*copy.partition.topic)).collect();
    assert_eq!(waves, [(1, "second0"), (2, "first0")]);
}

#[test]
fn a_swap_for_which_neither_disk_has_room_is_not_planned() {
    let snapshot = brokers(&["", ""]).each("a", &[1], &[300]).each("b", &[2], &[200]).others(&[580, 500]).build();
    let outcome = rebalance(&snapshot, &move_leaders());
    assert_eq!(outcome.moves(), []);
    assert_eq!(outcome.summary.shortfalls.len(), 2);
}

#[test]
fn getting_under_the_hard_limit_comes_before_the_band() {
    let snapshot = brokers(&["", ""]).each("t", &[1], &[300]).others(&[650, 590]).build();
    assert_eq!(rebalance(&snapshot, &max_used(60.0, move_leaders())).after(), [650, 890]);
}

#[test]
fn copying_is_spread_over_senders_and_targets() {
    let sketch = brokers(&[""; 5]).each("a", &[2, 1], &[50; 4]).each("b", &[3, 1], &[50; 4]).others(&[400, 400, 400]);
    let outcome = rebalance(&sketch.build(), &max_used(60.0, Options::default()));
    assert_eq!(outcome.summary.copied_bytes, Bytes(200 * GB));
    let through = |broker: BrokerId, end: fn(&ballast_check::ReplicaCopy) -> Option<BrokerId>| -> Bytes {
        outcome.verdict.copies.iter().filter(|copy| end(copy) == Some(broker)).filter_map(|copy| copy.bytes).sum()
    };
    let ends = outcome
        .verdict
        .leaders
        .iter()
        .flat_map(|it| [through(it.broker, |it| it.sender), through(it.broker, |it| Some(it.to.broker))]);
    assert_eq!(ends.max(), Some(Bytes(100 * GB)));
}

#[test]
fn of_two_equal_targets_the_one_with_fewer_replicas_is_picked() {
    for (crowded, sparse) in [(2, 3), (3, 2)] {
        let sketch = brokers(&[""; 3]).each("t", &[1], &[100]).each("small", &[crowded], &[10; 6]);
        let snapshot = sketch.others(&[700]).other(sparse, 0, 60 * GB).build();
        assert_eq!(rebalance(&snapshot, &max_used(70.0, move_leaders())).moves(), [(1, sparse, 100)]);
    }
}

#[test]
fn of_two_equal_targets_the_one_with_less_of_the_topic_is_picked() {
    for (crowded, sparse) in [(2, 3), (3, 2)] {
        let sketch = brokers(&[""; 3]).topic("t", &[1], 4, 100).topic("t", &[crowded], 1, 100);
        let snapshot = sketch.topic("u", &[sparse], 1, 100).others(&[400]).build();
        assert_eq!(rebalance(&snapshot, &max_used(70.0, move_leaders())).moves(), [(1, sparse, 100)]);
    }
}

#[test]
fn a_plan_states_its_bytes_the_floor_their_ratio_and_its_duration() {
    let snapshot = brokers(&["", ""]).each("t", &[1], &[120]).others(&[680]).build();
    let summary = rebalance(&snapshot, &max_used(70.0, Options { throttle: Rate(GB / 2), ..move_leaders() })).summary;
    assert_eq!((summary.copied_bytes, summary.floor_bytes), (Bytes(120 * GB), Bytes(100 * GB)));
    assert_eq!((summary.ratio(), summary.estimated_seconds), (Some(1.2), 242));
}

#[test]
fn a_target_is_not_filled_to_the_hard_limit_where_another_has_room_to_spare() {
    let snapshot = brokers(&[""; 4]).each("t", &[1, 2], &[100]).each("u", &[4], &[1, 1, 1]).others(&[0, 850, 800, 780]);
    assert_eq!(rebalance(&snapshot.build(), &max_used(90.0, Options::default())).moves(), [(2, 4, 100)]);
}
