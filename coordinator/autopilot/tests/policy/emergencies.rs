use ballast_autopilot::{Hold, Policy, emergencies, has_worsened};
use ballast_model::{Bytes, PlanKind, Retention, RetentionLimit, Snapshot};

use crate::support::*;

/// Its window is closed at minute 0.
fn cutting(topics: &[&str]) -> Pilot {
    let topics: Vec<String> = topics.iter().map(|&topic| topic.to_owned()).collect();
    let cuts = Retention { limit: RetentionLimit::Ms(3_600_000), topics, ignore_groups: vec![], by_config: false };
    let cuts = Some(cuts).filter(|cuts| !cuts.topics.is_empty());
    Pilot::with(Policy { windows: windows(&["Sun"], "UTC"), cuts, ..Policy::default() })
}

fn cluster(percent: [u64; 3]) -> Snapshot {
    filled(percent).segmented("logs", 8).build()
}

#[test]
fn an_emergency_overrides_the_window_but_only_to_leave_danger() {
    assert_held(&cutting(&[]).pass(0, &cluster([84, 50, 10])), &[Hold::Window]);
    assert_eq!(rebalanced_gib(cutting(&[]).pass(0, &cluster([88, 50, 10]))), 10);
}

#[test]
fn the_budget_holds_in_an_emergency() {
    let mut pilot = cutting(&[]);
    pilot.policy.bytes_per_day = Some(Bytes::gib(6));
    assert_eq!(rebalanced_gib(pilot.pass(0, &cluster([95, 50, 10]))), 5);
    pilot.runs.push(run(PlanKind::Rebalance, 0, 5));
    assert_held(&pilot.pass(5, &cluster([95, 50, 10])), &[Hold::Budget, Hold::Window]);
}

#[test]
fn records_go_only_from_the_topics_named() {
    let full = cluster([88, 88, 88]);
    assert_held(&cutting(&[]).pass(0, &full), &[Hold::OutOfReach]);
    assert_held(&cutting(&["gone"]).pass(0, &full), &[Hold::OutOfReach]);
    let plan = planned(cutting(&["gone", "logs"]).pass(0, &full), PlanKind::Trim);
    assert_eq!(plan.cuts().iter().map(|cut| cut.topic.as_str()).collect::<Vec<_>>(), ["logs"]);
}

#[test]
fn no_records_go_while_a_move_helps() {
    for percent in [[88, 50, 10], [86, 83, 77]] {
        assert_eq!(planned(cutting(&["logs"]).pass(0, &cluster(percent)), PlanKind::Rebalance).cuts(), []);
    }
}

#[test]
fn a_spent_budget_costs_records_only_past_the_hard_limit() {
    let mut pilot = cutting(&["logs"]);
    pilot.policy.bytes_per_day = Some(Bytes::ZERO);
    assert_held(&pilot.pass(0, &cluster([88, 50, 10])), &[Hold::Budget, Hold::Window]);
    planned(pilot.pass(0, &cluster([92, 50, 10])), PlanKind::Trim);
}

#[test]
fn an_emergency_that_no_move_helps_opens_no_window_for_other_disks() {
    let cluster = filled([83, 50, 30]).broker("", &[100 * GIB]).other(4, 0, 88 * GIB).build();
    assert_held(&cutting(&[]).pass(0, &cluster), &[Hold::OutOfReach, Hold::Window]);
}

#[test]
fn a_known_emergency_is_news_only_when_it_grows() {
    let at = |used| emergencies(&cluster([used, 50, 10]), &Policy::default());
    assert!(has_worsened(&at(84), &at(86)) && has_worsened(&at(86), &at(88)));
    assert!(!has_worsened(&at(86), &at(86)) && !has_worsened(&at(86), &at(84)));
}
