use ballast_autopilot::{Hold, Policy, emergencies, has_worsened};
use ballast_model::{BrokerId, Bytes, PlanKind, Rate, Retention, RetentionLimit, Snapshot};
use ballast_test_support::Sketch;

use crate::support::*;

/// Its window is closed at minute 0.
pub(crate) fn cutting(topics: &[&str]) -> Pilot {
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

#[test]
fn records_go_only_for_a_disk_that_is_in_an_emergency() {
    let sketch = Sketch::brokers(&["", ""], 100 * GIB).other(1, 0, 88 * GIB).partition("logs", &[2], 83 * GIB);
    assert_held(&cutting(&["logs"]).pass(0, &sketch.segmented("logs", 8).build()), &[Hold::OutOfReach]);
}

#[test]
fn a_move_for_one_disk_does_not_put_off_the_cut_for_another_that_is_about_to_fill() {
    let sketch = filled([88, 50, 10]).broker("", &[100 * GIB]).partition("alone", &[4], 97 * GIB);
    let plan = planned(cutting(&["alone"]).pass(0, &sketch.segmented("alone", 8).build()), PlanKind::Trim);
    assert!(plan.cuts()[0].freed().all(|freed| freed.place.broker == BrokerId(4)));
}

#[test]
fn a_disk_of_unknown_size_may_have_room_so_records_wait_for_the_hard_limit() {
    let unseen = |percent| {
        let mut snapshot = cluster(percent);
        snapshot.brokers[2].disks[0].capacity_bytes = None;
        snapshot
    };
    assert_eq!(cutting(&["logs"]).pass(0, &unseen([88, 88, 10])).action, None);
    planned(cutting(&["logs"]).pass(0, &unseen([93, 93, 10])), PlanKind::Trim);
}

#[test]
fn interrupted_cuts_are_allowed_only_while_the_policy_still_names_them() {
    let planned = cutting(&["logs"]).policy.cuts.unwrap();
    let allowed = [&["logs", "more"][..], &["more"], &[]].map(|topics| cutting(topics).policy.allows(&planned));
    assert_eq!(allowed, [true, false, false]);
    assert!(!cutting(&["logs"]).policy.allows(&Retention { limit: RetentionLimit::Ms(1), ..planned }));
}

#[test]
fn a_long_rebalance_leaves_time_for_the_next_emergency_unless_one_move_takes_longer() {
    let at_hours_a_move = |hours: u64| {
        let mut pilot = Pilot::default();
        pilot.policy.options.throttle = Rate(5 * GIB / (hours * 3600));
        rebalanced_gib(pilot.pass(0, &uneven()))
    };
    assert_eq!([at_hours_a_move(1), at_hours_a_move(3), at_hours_a_move(5)], [15, 5, 15]);
}

#[test]
fn space_that_is_about_to_be_freed_is_an_emergency_but_costs_no_records() {
    let freeing = |lasting, gib| {
        let sketch = (1..=3).fold(filled([lasting; 3]), |sketch, broker| sketch.deleting(broker, 0, gib * GIB));
        sketch.segmented("logs", 8).build()
    };
    assert_eq!(emergencies(&freeing(84, 12), &Policy::default())[0].used.0, 96.0);
    assert_eq!(cutting(&["logs"]).pass(0, &freeing(84, 12)).action, None);
    let cuts = |snapshot| planned(cutting(&["logs"]).pass(0, &snapshot), PlanKind::Trim).cuts().to_vec();
    assert_eq!(cuts(freeing(88, 8)), cuts(cluster([88; 3])));
}
