//! What holds for every plan, tried on random clusters. `support::checked` adds that the checker finds nothing and
//! that the summary agrees with it.

use ballast_check::check;
use ballast_model::{BrokerId, Options, Plan, Snapshot, TopicPartition};
use ballast_planner::move_replicas;
use fastrand::Rng;

use crate::random;
use crate::support::{after, checked, for_each_seed, harm, rebalance};

/// A plan's work grows with the cluster, so most are small.
fn case(rng: &mut Rng) -> (Snapshot, Options) {
    let (brokers, partitions) = if rng.u8(..8) == 0 { (rng.usize(6..12), 60) } else { (rng.usize(3..6), 8) };
    let snapshot = random::troubled(rng, brokers, partitions);
    let options = random::options(rng, &snapshot);
    (snapshot, options)
}

#[test]
fn a_plan_keeps_the_rules_improves_the_cluster_and_if_complete_leaves_nothing_to_do() {
    for_each_seed(100, |seed| {
        let (snapshot, options) = case(&mut Rng::with_seed(seed));
        let outcome = rebalance(&snapshot, &options);
        let before = harm(&snapshot, &check(&snapshot, &Plan::default(), &options), &options);
        let left = harm(&snapshot, &outcome.verdict, &options);
        assert!(outcome.plan.is_empty() || left < before, "seed {seed}: from {before:?} to {left:?}");
        if outcome.summary.shortfalls.is_empty() {
            assert_eq!(rebalance(&after(&snapshot, &outcome.plan), &options).moves(), [], "seed {seed}");
        }
    });
}

#[test]
fn the_order_of_the_input_does_not_matter() {
    for_each_seed(10, |seed| {
        let mut rng = Rng::with_seed(!seed);
        let (snapshot, options) = case(&mut rng);
        let shuffled = random::shuffled(&mut rng, &snapshot);
        assert_eq!(rebalance(&snapshot, &options).plan, rebalance(&shuffled, &options).plan, "seed {seed}");
    });
}

#[test]
fn each_hand_picked_replica_moves_or_has_a_note_whatever_order_they_are_named_in() {
    for_each_seed(300, |seed| {
        let mut rng = Rng::with_seed(seed);
        let (snapshot, options) = case(&mut rng);
        let from = BrokerId(rng.i32(1..=3));
        let plan = |names: &[TopicPartition]| move_replicas(&snapshot, &options, names, from);
        let all = snapshot.partitions().map(|(topic, partition)| TopicPartition::new(&topic.name, partition.id));
        let mut names: Vec<_> = all.filter(|name| plan(std::slice::from_ref(name)).is_ok()).collect();
        let outcome = checked(&snapshot, &options, plan(&names).unwrap());
        assert_eq!(outcome.summary.moves + outcome.summary.unplanned.len(), names.len(), "seed {seed}");
        assert!(outcome.moves().iter().all(|&(source, target, _)| source == from.0 && target != from.0));
        rng.shuffle(&mut names);
        assert_eq!(plan(&names), Ok(outcome.plan), "seed {seed}");
    });
}
