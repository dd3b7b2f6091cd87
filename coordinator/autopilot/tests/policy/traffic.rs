//! What balancing traffic must not get in the way of.

use std::time::Duration;

use ballast_autopilot::{Hold, PastRun, Policy, is_pressing};
use ballast_model::{BrokerId, Options, PlanKind, Rate, Snapshot, TopicPartition};
use ballast_test_support::Sketch;

use crate::support::{GIB, Pilot, assert_held, filled, run, uneven, without};

const MIB: u64 = 1 << 20;

/// It has seen this cluster for four periods of a minute.
fn watchful(snapshot: &Snapshot, options: Options) -> Pilot {
    let options = Options { traffic: true, ..options };
    let mut pilot = Pilot::with(Policy { options, traffic_period: Duration::from_secs(60), ..Policy::default() });
    (0..5).for_each(|minutes| _ = pilot.pass(minutes, snapshot));
    pilot
}

/// Each partition is on both brokers, and these lead them.
fn led_by(leaders: [i32; 4]) -> Snapshot {
    let add = |sketch: Sketch, first: i32| sketch.partition("hot", &[first, 3 - first], GIB).busy("hot", MIB, MIB);
    leaders.into_iter().fold(Sketch::brokers(&["", ""], 10_000 * GIB), add).build()
}

#[test]
fn a_change_of_leader_rests_a_partition_from_routine_work_but_not_from_an_emergency() {
    let reordered = (0..4).map(|id| TopicPartition::new("logs", id)).collect();
    let mut pilot = Pilot { runs: vec![PastRun { reordered, ..run(PlanKind::Leaders, 0, 0) }], ..Pilot::default() };
    assert_held(&pilot.pass(0, &uneven()), &[Hold::CoolDown]);
    assert!(pilot.pass(0, &filled([88, 50, 30]).build()).action.is_some_and(|it| it.is_emergency));
}

#[test]
fn a_note_counts_the_reordered_partitions_as_resting_only_where_they_do() {
    let [moved, reordered] = [0..1, 1..3].map(|ids| ids.map(|id| TopicPartition::new("logs", id)).collect());
    let mut pilot =
        Pilot { runs: vec![PastRun { moved, reordered, ..run(PlanKind::Rebalance, 0, 0) }], ..Pilot::default() };
    pilot.policy.options.exclude_topics = vec!["logs".to_owned()];
    for (snapshot, resting) in [(uneven(), 3), (filled([88, 50, 30]).build(), 1)] {
        let text = &pilot.pass(5, &snapshot).notes[0].text;
        assert!(text.contains(&format!("which stay where they are: {resting}.")), "{text}");
    }
}

#[test]
fn a_demoted_broker_gets_no_leadership_back_until_someone_gives_it_some() {
    let lopsided = led_by([1; 4]);
    let mut pilot = watchful(&lopsided, Options::default());
    assert!(pilot.pass(5, &lopsided).action.is_some());

    pilot.runs.push(PastRun { demoted: vec![BrokerId(2)], ..run(PlanKind::Demote, 5, 0) });
    assert_held(&pilot.pass(6, &lopsided), &[Hold::Traffic]);
    pilot.runs.clear();
    assert!(pilot.pass(7, &lopsided).notes[0].text.contains("while broker 2 is demoted"));

    assert_held(&pilot.pass(8, &led_by([1, 2, 1, 2])), &[]);
    assert!(pilot.pass(9, &lopsided).action.is_some());
}

#[test]
fn a_horizon_goes_by_todays_rates_and_not_by_those_that_have_lasted() {
    let with_rate = |rate| {
        let mut snapshot = filled([50, 50, 50]).partition("new", &[2, 1], GIB).busy("new", rate, 0).build();
        let logs = snapshot.topics.iter_mut().flat_map(|it| &mut it.partitions).filter(|it| it.writes.is_none());
        logs.for_each(|it| it.writes.get_or_insert_default().rate = Rate(0));
        snapshot
    };
    let options = Options { horizon_seconds: Some(86_400), ..Options::default() };
    let (quiet, growing) = (with_rate(2048), with_rate(MIB / 3));
    let alone = Pilot::with(Policy { options: options.clone(), ..Policy::default() }).pass(5, &growing).action;
    let with_traffic = watchful(&quiet, options).pass(5, &growing).action;
    assert_eq!(with_traffic.map(|it| it.plan.waves), Some(alone.expect("a plan").plan.waves));
}

#[test]
fn no_traffic_is_read_while_a_repair_or_an_emergency_may_be_waiting() {
    let cases = [uneven(), filled([88, 50, 30]).build(), without(&uneven(), &[1])];
    assert_eq!(cases.map(|it| is_pressing(&it, &Policy::default())), [false, true, true]);
}

#[test]
fn rates_do_not_come_to_last_while_none_are_read() {
    let mut pilot = watchful(&led_by([1, 2, 1, 2]), Options::default());
    let mut burst = led_by([1, 2, 1, 2]);
    burst.topics[0].partitions[0].reads.get_or_insert_default().rate = Rate(20 * MIB);
    burst.topics[0].partitions[2].reads.get_or_insert_default().rate = Rate(20 * MIB);
    pilot.pass(5, &burst);
    let mut sick = led_by([1, 2, 1, 2]);
    sick.topics[0].partitions.iter_mut().for_each(|it| (it.writes, it.reads) = (None, None));
    sick.topics[0].partitions[3].isr.pop();
    (6..30).for_each(|minutes| assert_eq!(pilot.pass(minutes, &sick).action, None));
    assert_held(&pilot.pass(30, &led_by([1, 2, 1, 2])), &[]);
}
