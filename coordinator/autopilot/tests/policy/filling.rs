use std::time::Duration;

use ballast_autopilot::{FillAlarms, Hold, Policy};
use ballast_model::{Bytes, Keeping, PlanKind, Rate, Snapshot, Writes};
use ballast_test_support::Sketch;

use crate::emergencies::cutting;
use crate::support::*;

fn written(mut snapshot: Snapshot, topic: &str, gib_an_hour: u64) -> Snapshot {
    let topic = snapshot.topics.iter_mut().find(|it| it.name == topic).unwrap();
    let writes = Writes { rate: Rate(gib_an_hour * GIB / 3600), ..Writes::default() };
    topic.partitions.iter_mut().for_each(|partition| partition.writes = Some(Box::new(writes.clone())));
    snapshot
}

fn estimated(mut snapshot: Snapshot) -> Snapshot {
    let partitions = snapshot.topics.iter_mut().flat_map(|topic| &mut topic.partitions);
    partitions.flat_map(|it| &mut it.writes).for_each(|writes| writes.estimated = true);
    snapshot
}

/// Even disks at 40%. Broker 1 follows four small partitions, which are led by brokers 2 to 5.
fn hot(gib_an_hour: u64) -> Snapshot {
    let sketch = Sketch::brokers(&[""; 9], 100 * GIB).partition("cold", &[2, 1], 10 * GIB);
    let sketch = (2..=5).fold(sketch, |sketch, leader| sketch.partition("hot", &[leader, 1], GIB));
    let others = (1..).zip([26, 29, 39, 39, 39, 40, 40, 40, 40]);
    written(others.fold(sketch, |sketch, (id, gib)| sketch.other(id, 0, gib * GIB)).build(), "hot", gib_an_hour)
}

#[test]
fn a_disk_that_fills_soon_loses_its_fast_partitions_outside_the_window() {
    let decision = cutting(&[]).pass(0, &hot(3));
    assert!(decision.action.as_ref().unwrap().why.contains("is forecast to be full in 5h 0m"), "{decision:?}");
    let origins = planned(decision, PlanKind::Rebalance).info.unwrap().origins;
    // With one left it lasts 21 hours, and with two 10.
    assert!(origins.iter().filter(|origin| origin.name.topic == "hot").count() >= 2, "{origins:?}");
}

#[test]
fn partitions_too_fast_for_any_disk_in_the_long_run_still_move_to_buy_time() {
    let origins = planned(cutting(&[]).pass(0, &hot(30)), PlanKind::Rebalance).info.unwrap().origins;
    assert!(origins.iter().any(|origin| origin.name.topic == "hot"), "{origins:?}");
}

#[test]
fn a_disk_that_fills_later_or_levels_off_is_no_emergency_and_none_is_with_a_time_of_zero() {
    assert_held(&cutting(&[]).pass(0, &hot(2)), &[]);
    let mut levelling = hot(3);
    levelling.topics[1].keeping = Some(Keeping { bytes: Some(Bytes::gib(5)), ..Keeping::default() });
    assert_held(&cutting(&[]).pass(0, &levelling), &[]);
    let mut pilot = cutting(&[]);
    pilot.policy.emergency_within = Duration::ZERO;
    assert_held(&pilot.pass(0, &hot(3)), &[]);
}

#[test]
fn a_forecast_neither_permits_a_cut_nor_deepens_one() {
    let sketch = |used: u64| {
        let logs = Sketch::brokers(&[""; 3], 100 * GIB).partition("logs", &[1, 2, 3], used * GIB);
        logs.segmented("logs", 40).build()
    };
    let far_sighted = || {
        let mut pilot = cutting(&["logs"]);
        pilot.policy.options.horizon_seconds = Some(86_400);
        pilot
    };
    let decision = far_sighted().pass(0, &written(sketch(80), "logs", 40));
    assert!(decision.action.is_none() && decision.notes[0].hold == Hold::OutOfReach, "{decision:?}");
    let by_level = planned(cutting(&["logs"]).pass(0, &sketch(88)), PlanKind::Trim);
    assert_eq!(
        planned(far_sighted().pass(0, &written(sketch(88), "logs", 40)), PlanKind::Trim).cuts(),
        by_level.cuts()
    );
}

#[test]
fn with_a_horizon_the_trigger_is_judged_by_the_sizes_expected_then() {
    let mut pilot = Pilot::default();
    assert_held(&pilot.pass(0, &hot(1)), &[]);
    pilot.policy.options.horizon_seconds = Some(10 * 3600);
    let decision = pilot.pass(5, &hot(1));
    assert!(decision.action.as_ref().unwrap().why.contains("is forecast to be 80.0% full in 10h 0m"), "{decision:?}");
}

#[test]
fn a_trend_calls_for_one_pass_until_its_time_halves_or_an_hour_has_gone() {
    let (mut alarms, policy) = (FillAlarms::default(), Policy::default());
    let mut look = |minutes, gib_an_hour: i64| {
        let mut snapshot = Snapshot { taken_at: minute(minutes), ..hot(0) };
        snapshot.brokers[0].disks[0].net_growth = Some(gib_an_hour * GIB as i64 / 3600);
        alarms.call_for_a_pass(&snapshot, &policy)
    };
    assert!(!look(0, -50) && !look(0, 0) && !look(0, 9));
    assert!(look(1, 12));
    assert!(!look(1, 100), "it is too soon after the last");
    assert!(!look(2, 12) && !look(3, 0) && !look(4, 20));
    assert!(look(5, 30) && !look(64, 30) && look(65, 30));
}

#[test]
fn a_partition_too_fast_for_the_throttle_stays_with_a_note_of_one_that_would_do() {
    let mut pilot = cutting(&[]);
    pilot.policy.options.throttle = Rate(1 << 20);
    let decision = pilot.pass(0, &hot(3));
    let origins = decision.action.iter().flat_map(|action| &action.plan.info.as_ref().unwrap().origins);
    assert!(origins.into_iter().all(|origin| origin.name.topic != "hot"), "{decision:?}");
    assert!(decision.notes[0].text.ends_with("give --throttle 4MiB/s."), "{:?}", decision.notes);
}

#[test]
fn a_forecast_takes_no_resting_disk_to_the_emergency_level() {
    let with_a_resting_disk_at = |percent: u64| {
        let sketch = Sketch::brokers(&[""; 3], 100 * GIB).partition("cold", &[1, 2], 9 * GIB);
        let sketch = sketch.partition("hot", &[1, 2], GIB).partition("hot", &[1, 2], GIB);
        let sketch = sketch.other(1, 0, 60 * GIB).other(2, 0, 60 * GIB).other(3, 0, percent * GIB);
        let mut pilot = cutting(&[]);
        pilot.policy.options.exclude_topics = vec!["hot".to_owned()];
        pilot.pass(0, &written(sketch.build(), "hot", 3))
    };
    let plan = planned(with_a_resting_disk_at(70), PlanKind::Rebalance);
    assert_eq!(plan.info.unwrap().options.hard_limit, Policy::default().options.hard_limit);
    assert_held(&with_a_resting_disk_at(79), &[Hold::OutOfReach]);
}

#[test]
fn estimated_rates_make_an_emergency_only_when_a_later_pass_bears_them_out() {
    let estimated = estimated(hot(3));
    let mut pilot = cutting(&[]);
    let first = pilot.pass(0, &estimated);
    assert_held(&first, &[Hold::StaleFigures]);
    assert_eq!(first.recheck_at, Some(minute(1)));
    assert_held(&pilot.pass(0, &estimated), &[Hold::StaleFigures]);
    assert_held(&pilot.pass(1, &hot(0)), &[]);
    assert_held(&pilot.pass(2, &estimated), &[Hold::StaleFigures]);
    planned(pilot.pass(3, &estimated), PlanKind::Rebalance);
}

#[test]
fn an_estimate_is_borne_out_by_one_an_hour_old_but_not_across_a_long_gap_or_a_clock_that_went_back() {
    let second_pass_at = |minutes| {
        let mut pilot = cutting(&[]);
        pilot.pass(600, &estimated(hot(3)));
        pilot.pass(minutes, &estimated(hot(3)))
    };
    planned(second_pass_at(665), PlanKind::Rebalance);
    assert_held(&second_pass_at(840), &[Hold::StaleFigures]);
    assert_held(&second_pass_at(590), &[Hold::StaleFigures]);
}

#[test]
fn an_estimate_for_one_disk_bears_out_none_for_another_of_its_broker() {
    let burst_on = |disk| {
        let sketch = Sketch::default().broker("", &[100 * GIB; 2]).partition_on("hot", &[(1, disk)], GIB);
        estimated(written(sketch.build(), "hot", 20))
    };
    let mut pilot = cutting(&[]);
    assert_held(&pilot.pass(0, &burst_on(0)), &[Hold::StaleFigures]);
    assert_held(&pilot.pass(5, &burst_on(1)), &[Hold::StaleFigures]);
    assert!(pilot.pass(10, &burst_on(1)).notes.iter().all(|note| note.hold != Hold::StaleFigures));
}

#[test]
fn a_plan_for_a_filling_disk_is_shrunk_to_four_hours() {
    let sketch = (0..12).fold(Sketch::brokers(&[""; 5], 100 * GIB), |it, _| it.partition("cold", &[2, 1], 5 * GIB));
    let mut pilot = cutting(&[]);
    pilot.policy.options.throttle = Rate(1 << 20);
    let snapshot = written(sketch.partition("hot", &[1], GIB).build(), "hot", 7);
    let seconds = planned(pilot.pass(0, &snapshot), PlanKind::Rebalance).summary().unwrap().estimated_seconds;
    assert!(seconds <= 4 * 3600, "{seconds}");
}
