use ballast_autopilot::{Hold, PastRun};
use ballast_model::{BrokerId, Bytes, PlanKind, Replica, TopicPartition};

use crate::support::*;

const DAY: i64 = 24 * 60;

fn after_moving(partitions: &[i32], ended_minute: i64) -> Pilot {
    let moved = partitions.iter().map(|&id| TopicPartition::new("logs", id)).collect();
    Pilot { runs: vec![PastRun { moved, ..run(PlanKind::Rebalance, ended_minute, 0) }], ..Pilot::default() }
}

#[test]
fn a_rebalance_starts_at_the_trigger_and_aims_at_the_band() {
    assert_held(&Pilot::default().pass(0, &filled([59, 50, 41]).build()), &[]);
    let plan = planned(Pilot::default().pass(0, &filled([61, 50, 39]).build()), PlanKind::Rebalance);
    assert_eq!(plan.summary().unwrap().copied_bytes, Bytes::gib(10));
    assert!(plan.summary().unwrap().reaches_goal());
}

#[test]
fn a_disk_that_cannot_be_helped_does_not_pull_the_trigger_for_the_others() {
    let cluster = filled([58, 42, 42]).broker("", &[100 * GIB]).other(4, 0, 62 * GIB).build();
    assert_held(&Pilot::default().pass(0, &cluster), &[Hold::OutOfReach]);
}

#[test]
fn a_run_copies_no_more_than_its_budget() {
    let mut pilot = Pilot::default();
    pilot.policy.options.max_bytes = Some(Bytes::gib(12));
    assert_eq!(rebalanced_gib(pilot.pass(0, &uneven())), 10);
}

#[test]
fn the_daily_budget_counts_the_rebalances_of_24_hours_and_no_repairs() {
    let runs = vec![run(PlanKind::Rebalance, 0, 10), run(PlanKind::Repair, 10, 500)];
    let mut pilot = Pilot { runs, ..Pilot::default() };
    pilot.policy.bytes_per_day = Some(Bytes::gib(16));
    assert_eq!(rebalanced_gib(pilot.pass(60, &uneven())), 5);
    pilot.runs.push(run(PlanKind::Rebalance, 70, 5));
    assert_held(&pilot.pass(DAY - 1, &uneven()), &[Hold::Budget]);
    assert_eq!(rebalanced_gib(pilot.pass(DAY, &uneven())), 10);
}

#[test]
fn a_partition_that_moved_stays_until_its_cool_down_ends() {
    let plan = planned(after_moving(&[0, 1, 3], 0).pass(60, &uneven()), PlanKind::Rebalance);
    assert_eq!(plan.reassignments().map(|it| it.name.partition).collect::<Vec<_>>(), [2]);
    let mut pilot = after_moving(&[0, 1, 2, 3], 0);
    assert_held(&pilot.pass(DAY - 1, &uneven()), &[Hold::CoolDown]);
    assert_eq!(rebalanced_gib(pilot.pass(DAY, &uneven())), 15);
}

#[test]
fn figures_count_only_once_the_last_runs_old_replicas_are_deleted() {
    let mut pilot = after_moving(&[0], 0);
    assert_held(&pilot.pass(1, &uneven()), &[Hold::StaleFigures]);
    assert_eq!(rebalanced_gib(pilot.pass(2, &uneven())), 15);
    pilot.runs.push(PastRun { made_cuts: true, ..run(PlanKind::Trim, 3, 0) });
    assert_held(&pilot.pass(4, &uneven()), &[Hold::StaleFigures]);
}

#[test]
fn nothing_starts_for_an_hour_after_a_person_cancels() {
    let cancelled = PastRun { was_cancelled_by_a_person: true, ..run(PlanKind::Rebalance, 0, 0) };
    let mut pilot = Pilot { runs: vec![cancelled], ..Pilot::default() };
    let held = pilot.pass(59, &uneven());
    assert_held(&held, &[Hold::Cancelled]);
    assert_eq!(held.recheck_at, Some(minute(60)));
    assert_eq!(rebalanced_gib(pilot.pass(60, &uneven())), 15);
}

#[test]
fn a_run_under_a_wrong_date_does_not_stop_passes_until_that_date() {
    let mut pilot = after_moving(&[0, 1, 2, 3], 365 * DAY);
    pilot.pass(365 * DAY, &uneven());
    assert_held(&pilot.pass(0, &uneven()), &[Hold::StaleFigures]);
    assert_held(&pilot.pass(5, &uneven()), &[Hold::CoolDown]);
    assert_eq!(rebalanced_gib(pilot.pass(DAY, &uneven())), 15);
}

#[test]
fn someone_elses_move_holds_a_rebalance_and_not_a_repair() {
    let mut cluster = filled([70, 50, 30]).partition("theirs", &[2], GIB).build();
    let theirs = &mut cluster.topics[1].partitions[0];
    theirs.replicas.push(Replica::on(BrokerId(3)));
    theirs.adding.push(BrokerId(3));
    let mut pilot = Pilot::default();
    assert_held(&pilot.pass(0, &cluster), &[Hold::ForeignMoves]);
    let left =
        PastRun { left_running: vec![ballast_model::TopicPartition::new("theirs", 0)], ..run(PlanKind::Move, 0, 0) };
    let mut guarding = Pilot { runs: vec![left], ..Pilot::default() };
    assert!(guarding.pass(0, &cluster).action.is_some(), "a move that Ballast left running holds nothing up");
    pilot.pass(1, &without(&cluster, &[1]));
    assert_eq!(planned(pilot.pass(31, &without(&cluster, &[1])), PlanKind::Repair).reassignments().count(), 4);
}

#[test]
fn a_standing_throttle_stops_neither() {
    let mut cluster = uneven();
    cluster.brokers[1].throttles.insert("leader.replication.throttled.rate".into(), "1000000".into());
    cluster.topics[0].throttles.insert("leader.replication.throttled.replicas".into(), "*".into());
    let mut pilot = Pilot::default();
    assert_eq!(rebalanced_gib(pilot.pass(0, &cluster)), 15);
    pilot.pass(1, &without(&cluster, &[1]));
    planned(pilot.pass(31, &without(&cluster, &[1])), PlanKind::Repair);
}

#[test]
fn followers_that_are_catching_up_hold_a_rebalance_for_a_while() {
    let (mut pilot, mut cluster) = (Pilot::default(), uneven());
    cluster.topics[0].partitions[0].isr.truncate(1);
    assert_held(&pilot.pass(0, &cluster), &[Hold::Restarting]);
    assert_eq!(rebalanced_gib(pilot.pass(10, &cluster)), 15);
}

#[test]
fn exclusions_hold_and_may_name_what_is_gone() {
    let mut pilot = Pilot::default();
    pilot.policy.options.exclude_brokers = vec![BrokerId(99)];
    pilot.policy.options.include_topics = vec!["gone".into(), "logs".into()];
    assert_eq!(rebalanced_gib(pilot.pass(0, &uneven())), 15);
    pilot.policy.options.exclude_topics = vec!["logs".into()];
    assert_held(&pilot.pass(1, &uneven()), &[Hold::OutOfReach]);
}

#[test]
fn a_holds_name_is_its_json() {
    for hold in Hold::ALL {
        assert_eq!(serde_json::to_value(hold).unwrap(), hold.name());
    }
}
