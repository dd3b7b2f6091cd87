//! Figures that no real cluster has.

use ballast_model::{BrokerId, Bytes, Goal, Options, Percent, Rate};
use ballast_planner::{PlanError, move_replicas};
use ballast_test_support::Sketch;
use fastrand::Rng;

use crate::support::{Fill, brokers, for_each_seed, move_leaders, names, rebalance};

const FIGURES: [u64; 8] = [0, 1, 1000, 1 << 40, (1 << 53) + 1, u64::MAX / 3, u64::MAX - 1, u64::MAX];

#[test]
fn absurd_figures_give_a_plan_that_keeps_the_rules_or_a_refusal() {
    for_each_seed(60, |seed| {
        let mut rng = Rng::with_seed(seed);
        let mut figure = || FIGURES[rng.usize(..FIGURES.len())];
        let sketch = (0..3).fold(Sketch::default(), |sketch, _| sketch.broker("", &[figure()]));
        let mut snapshot = sketch.partition("t", &[1, 2], figure()).partition("u", &[3], figure()).build();
        snapshot.topics[0].partitions[0].replicas[1].bytes = Some(Bytes(figure()));
        snapshot.brokers[seed as usize % 3].disks[0].used_bytes = Some(Bytes(figure()));
        let options = Options { throttle: Rate(figure().max(1)), max_bytes: Some(Bytes(figure())), ..move_leaders() };
        let moved = move_replicas(&snapshot, &options, &names(&["t-0"]), BrokerId(2));
        for plan in [ballast_planner::rebalance(&snapshot, &options), moved] {
            match plan {
                Ok(plan) => assert_eq!(ballast_check::check(&snapshot, &plan, &options).findings, []),
                Err(error) => assert!(matches!(error, PlanError::NoDiskCounts | PlanError::TooLarge(_)), "{error}"),
            }
        }
    });
}

#[test]
fn a_size_that_cannot_be_real_is_refused_by_name() {
    let snapshot = brokers(&[""]).broker("", &[u64::MAX]).build();
    let refusal = ballast_planner::rebalance(&snapshot, &Options::default()).unwrap_err().to_string();
    assert!(refusal.starts_with("broker 2 /data/0 claims more than 8.0 PiB"), "{refusal}");
}

#[test]
fn a_disk_of_no_capacity_does_not_count() {
    let snapshot = brokers(&["", ""]).broker("", &[0]).each("t", &[1], &[300, 300]).build();
    assert_eq!(rebalance(&snapshot, &move_leaders()).after(), [300, 300]);
}

#[test]
fn empty_partitions_are_never_moved() {
    let snapshot = brokers(&["", ""]).each("t", &[1], &[0; 3]).others(&[800]).build();
    assert_eq!(rebalance(&snapshot, &move_leaders()).moves(), []);
}

#[test]
fn goals_at_their_extremes_are_planned_for() {
    let snapshot = brokers(&["", ""]).each("t", &[1], &[300, 300]).build();
    let moves =
        |goal, limit| rebalance(&snapshot, &Options { goal, hard_limit: Percent(limit), ..move_leaders() }).moves();
    assert_eq!(moves(Goal::Tolerance(Percent(0.0)), 100.0), [(1, 2, 300)]);
    assert_eq!(moves(Goal::Tolerance(Percent(100.0)), 100.0), []);
    assert_eq!(moves(Goal::MaxUsed(Percent(0.0)), 0.0), []);
}
