//! Traffic, copies that stay in a rack, and demotion.

use ballast_check::{Rule, check};
use ballast_model::{
    BrokerId, Bytes, Cause, Direction, Options, Percent, Plan, Rate, Reads, Reason, Snapshot, Traffic, Writes,
};
use ballast_planner::PlanError;
use ballast_test_support::Sketch;
use fastrand::Rng;

use crate::random;
use crate::support::{Fill, GB, after, brokers, checked, for_each_seed, harm, rebalance};

/// Slow enough that no plan warns of its throttle.
const UNIT: u64 = 64 << 10;

fn with_traffic() -> Options {
    Options { traffic: true, ..Options::default() }
}

fn rates(snapshot: &Snapshot, direction: Direction) -> Vec<u64> {
    let traffic = Traffic::of(snapshot, &Options::default()).expect("rates");
    traffic.brokers.iter().map(|it| it.rate(direction).0 / UNIT).collect()
}

fn busy(sketch: Sketch, topic: &str, lists: &[[i32; 2]], count: usize, size: u64, rate: u64) -> Sketch {
    let add = |sketch: Sketch, list: &[i32; 2]| {
        sketch.partition(topic, list, size * GB).busy(topic, rate * UNIT, 2 * rate * UNIT)
    };
    lists.iter().cycle().take(count).fold(sketch, add)
}

/// Broker 4 is new.
fn scaled_out() -> Snapshot {
    let lists = [[1, 2], [2, 3], [3, 1]];
    busy(busy(brokers(&[""; 4]), "hot", &lists, 12, 5, 10), "cold", &lists, 24, 30, 0).build()
}

#[test]
fn one_plan_gives_a_new_broker_its_share_of_everything_and_copies_only_followers() {
    let snapshot = scaled_out();
    let outcome = rebalance(&snapshot, &with_traffic());
    let next = after(&snapshot, &outcome.plan);
    assert_eq!((rates(&next, Direction::Inbound), rates(&next, Direction::Outbound)), (vec![60; 4], vec![90; 4]));
    assert!(outcome.summary.reaches_goal(), "{:?}", outcome.summary);
    assert_eq!(outcome.verdict.copies.iter().find(|it| it.from.as_ref().map(|site| site.broker) == it.sender), None);
    assert_eq!(outcome.plan.origins().iter().filter(|it| it.elect).count(), 3);
    assert_eq!(rebalance(&next, &with_traffic()).plan.reassignments().count(), 0);
}

#[test]
fn a_plain_plan_spares_the_busiest_broker_or_says_why_not() {
    let sketch = || {
        let solo = brokers(&[""; 3]).partition("solo", &[3], GB).busy("solo", 50 * UNIT, 0);
        busy(solo, "hot", &[[2, 1]], 2, 100, 10)
    };
    let others = [300, 150, 250];
    let with_a_choice = busy(sketch(), "cold", &[[2, 1]], 2, 101, 0).others(&[98, 48, 250]).build();
    assert_eq!(rebalance(&with_a_choice, &Options::default()).topics(), ["cold"]);

    let sketch = busy(busy(brokers(&[""; 3]), "hot", &[[2, 1]], 2, 100, 10), "own", &[[3, 1]], 1, 1, 0);
    let forced = sketch.partition("solo", &[3], GB).busy("solo", 50 * UNIT, 0).others(&others).build();
    let plan = ballast_planner::rebalance(&forced, &Options::default()).expect("a plan");
    let verdict = check(&forced, &plan, &Options::default());
    assert!(verdict.is_settled() && verdict.findings[0].message.contains("since the disks need it"), "{verdict:?}");
}

#[test]
fn a_broker_with_nothing_worth_leading_gets_a_follower_to_lead() {
    // The disks and the writes are even already, but brokers 3 and 4 hold nothing that is read.
    let add = |sketch: Sketch, (topic, list, reads): (&str, [i32; 2], u64)| {
        (0..4).fold(sketch, |sketch, _| sketch.partition(topic, &list, GB).busy(topic, UNIT, reads * UNIT))
    };
    let topics = [("a", [1, 2], 40), ("b", [2, 1], 40), ("c", [3, 4], 0), ("d", [4, 3], 0)];
    let snapshot = topics.into_iter().fold(brokers(&[""; 4]), add).build();
    let options = Options { traffic_tolerance: Percent(30.0), ..with_traffic() };
    let outcome = rebalance(&snapshot, &options);
    assert!(outcome.summary.reaches_goal(), "{:?}", outcome.summary);
    assert_eq!(outcome.verdict.copies.iter().find(|it| it.from.as_ref().map(|site| site.broker) == it.sender), None);
    let mut moves = outcome.plan.origins().iter().flat_map(|it| &it.moves);
    assert!(moves.all(|it| it.reason == Reason::Traffic) && outcome.summary.moves > 0);
}

#[test]
fn a_partition_that_outweighs_a_brokers_share_is_named() {
    let sketch = busy(busy(brokers(&[""; 4]), "hot", &[[1, 2]], 1, 10, 100), "cold", &[[3, 4]], 1, 10, 1);
    let summary = rebalance(&sketch.build(), &with_traffic()).summary;
    let first = &summary.traffic_shortfalls[0];
    assert!(!summary.reaches_goal() && first.cause == Cause::PartitionTooLarge && first.blocked_by.contains("hot-0"));
}

#[test]
fn light_traffic_is_even_and_no_rates_are_refused() {
    let light = brokers(&[""; 2]).partition("t", &[1], GB).busy("t", 1000, 1000).build();
    assert!(rebalance(&light, &with_traffic()).summary.reaches_goal());
    let unrated = brokers(&[""; 2]).partition("t", &[1], GB).build();
    assert_eq!(ballast_planner::rebalance(&unrated, &with_traffic()), Err(PlanError::NoRates("write")));
}

#[test]
fn leaders_are_evened_for_each_topic_and_by_traffic_if_asked() {
    let snapshot = busy(busy(brokers(&[""; 2]), "hot", &[[1, 2]], 4, 1, 10), "cold", &[[2, 1]], 4, 1, 0).build();
    for options in [Options::default(), with_traffic()] {
        let plan = ballast_planner::even_leaders(&snapshot, &options).expect("a plan");
        let next = after(&snapshot, &checked(&snapshot, &options, plan).plan);
        assert_eq!(rates(&next, Direction::Outbound), [60, 60], "{options:?}");
    }
}

#[test]
fn a_broker_that_holds_one_topic_is_not_given_all_of_its_leaders() {
    let sketch =
        brokers(&[""; 3]).topic("idle", &[1, 2], 40, 1).topic("live", &[1, 3], 3, 1).topic("live", &[2, 3], 3, 1);
    let snapshot = sketch.build();
    let next = after(&snapshot, &ballast_planner::even_leaders(&snapshot, &Options::default()).expect("a plan"));
    let leads = |topic: usize| {
        let firsts = || next.topics[topic].partitions.iter().map(|it| it.replicas[0].broker.0);
        [1, 2, 3].map(|id| firsts().filter(|&first| first == id).count())
    };
    assert_eq!([leads(0), leads(1)], [[20, 20, 0], [2, 2, 2]]);
}

#[test]
fn a_change_of_leader_that_only_passes_the_trouble_on_is_not_made() {
    let sketch = [([1, 2], 100), ([1, 2], 101), ([2, 1], 99)].into_iter().enumerate();
    let sketch =
        sketch.fold(brokers(&[""; 2]), |it, (topic, (list, rate))| busy(it, &format!("t{topic}"), &[list], 1, 1, rate));
    let plan = ballast_planner::even_leaders(&sketch.build(), &with_traffic()).expect("a plan");
    assert!(plan.is_empty() && !plan.summary().expect("a summary").reaches_goal(), "{plan:?}");
}

#[test]
fn a_demoted_broker_leads_nothing_that_another_can() {
    let mut snapshot = brokers(&[""; 3]).topic("t", &[1, 2, 3], 4, 1).topic("alone", &[1], 1, 1).build();
    snapshot.topics[1].partitions[0].isr = vec![BrokerId(1), BrokerId(3)];
    let options = Options { demote: vec![BrokerId(1)], ..Options::default() };
    let plan = ballast_planner::demote(&snapshot, &options).expect("a plan");
    let firsts: Vec<_> = plan.reassignments().map(|entry| entry.replicas[0].0).collect();
    assert_eq!((firsts[0], firsts.iter().filter(|&&id| id == 2).count(), firsts.len()), (3, 2, 4));
    assert!(plan.reassignments().all(|entry| entry.replicas[2] == BrokerId(1)));
    let summary = plan.summary().expect("a summary");
    assert_eq!((summary.copied_bytes, summary.unplanned[0].name.topic.as_str()), (Bytes::ZERO, "alone"));
    assert!(!check(&snapshot, &plan, &options).has_errors());
}

#[test]
fn a_demotion_names_excluded_topics_and_keeps_a_leader_that_stands_in() {
    let mut snapshot = brokers(&[""; 3]).topic("kept", &[1, 2, 3], 1, 1).topic("t", &[1, 2, 3], 1, 1).build();
    snapshot.topics[1].partitions[0].leader = Some(BrokerId(3));
    let options = Options { demote: vec![BrokerId(1)], exclude_topics: vec!["kept".into()], ..Options::default() };
    let plan = ballast_planner::demote(&snapshot, &options).expect("a plan");
    assert_eq!(plan.reassignments().map(|it| it.replicas[0].0).collect::<Vec<_>>(), [3]);
    assert_eq!(plan.summary().expect("a summary").unplanned[0].name.topic, "kept");
}

#[test]
fn copies_in_a_rack_cross_none_and_leave_the_leaders_even() {
    let sketch = brokers(&["a", "b", "a", "b"]).topic("t", &[1, 2], 8, 40).topic("t", &[2, 1], 8, 40);
    let (snapshot, options) = (sketch.build(), Options { copy_in_rack: true, ..Options::default() });
    let outcome = rebalance(&snapshot, &options);
    assert_eq!((outcome.verdict.cross_rack_bytes, outcome.verdict.is_settled()), (Some(Bytes::ZERO), true));
    assert_eq!(outcome.verdict.leaders.iter().map(|it| it.leads.after).collect::<Vec<_>>(), [4; 4]);
    let crossing = rebalance(&snapshot, &Options::default()).plan;
    assert!(check(&snapshot, &crossing, &options).errors().any(|it| it.rule == Rule::CopyInRack));
}

#[test]
fn no_random_plan_breaks_a_rule_or_gives_up_the_disks_for_traffic() {
    for_each_seed(6, |seed| {
        let mut rng = Rng::with_seed(seed);
        let (brokers, partitions) = (rng.usize(3..8), rng.usize(6..40));
        let mut snapshot = random::troubled(&mut rng, brokers, partitions);
        for partition in snapshot.topics.iter_mut().flat_map(|topic| &mut topic.partitions) {
            let rate = Rate(rng.u64(..4).pow(3) * 4 * UNIT);
            partition.writes = (rng.u8(..9) > 0).then(|| Box::new(Writes { rate, ..Writes::default() }));
            partition.reads = Some(Box::new(Reads { rate: Rate(rate.0 * rng.u64(..4)), estimated: true }));
        }
        let has_racks = snapshot.brokers.iter().all(|broker| broker.rack.is_some());
        let plain = Options { copy_in_rack: has_racks && rng.bool(), ..random::options(&mut rng, &snapshot) };
        let judged = |options: &Options| {
            let plan: Plan = ballast_planner::rebalance(&snapshot, options).expect("a plan");
            let verdict = check(&snapshot, &plan, options);
            assert_eq!(verdict.errors().next(), None, "seed {seed}");
            (verdict.is_settled(), harm(&snapshot, &verdict, options).0 == Bytes::ZERO)
        };
        let (alone, both) = (judged(&plain), judged(&Options { traffic: true, ..plain.clone() }));
        assert!(both.0 >= alone.0 && both.1 >= alone.1, "seed {seed}: {alone:?}, but with traffic {both:?}");
    });
}
