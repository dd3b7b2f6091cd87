//! No pass puts a replica on what a person has drained.

use std::time::Duration;

use ballast_autopilot::{Decision, Hold, still_serves};
use ballast_model::{PlanKind, Snapshot, parse_site};
use ballast_test_support::Sketch;

use crate::support::*;

fn after_draining(site: &str) -> Pilot {
    Pilot { drained: vec![parse_site(site).unwrap()], ..Pilot::default() }
}

fn targets(decision: Decision, kind: PlanKind) -> Vec<String> {
    let plan = planned(decision, kind);
    let moves = plan.origins().iter().flat_map(|origin| &origin.moves);
    let mut targets: Vec<_> = moves.map(|it| format!("{}:{}", it.to.broker, it.to.log_dir)).collect();
    targets.sort();
    targets.dedup();
    targets
}

fn with_an_empty_fourth(percent: [u64; 3]) -> Snapshot {
    filled(percent).broker("", &[100 * GIB]).build()
}

fn repair(mut pilot: Pilot, snapshot: &Snapshot) -> Decision {
    pilot.pass(0, snapshot);
    pilot.pass(30, snapshot)
}

#[test]
fn an_empty_drained_broker_is_not_chased_and_one_that_is_gone_is_no_error() {
    let even = with_an_empty_fourth([60, 60, 60]);
    assert_eq!(targets(Pilot::default().pass(0, &even), PlanKind::Rebalance), ["4:/data/0"]);
    assert_held(&after_draining("4").pass(0, &even), &[]);
    assert_eq!(rebalanced_gib(after_draining("9").pass(0, &uneven())), 15);
}

#[test]
fn a_rebalance_an_emergency_and_a_repair_go_elsewhere() {
    assert_eq!(rebalanced_gib(after_draining("4").pass(0, &with_an_empty_fourth([70, 50, 30]))), 15);
    for percent in [[70, 50, 30], [88, 50, 30]] {
        let decision = after_draining("4").pass(0, &with_an_empty_fourth(percent));
        assert_eq!(targets(decision, PlanKind::Rebalance), ["3:/data/0"]);
    }
    let down = without(&with_an_empty_fourth([50, 50, 50]), &[1]);
    assert_eq!(targets(repair(after_draining("4"), &down), PlanKind::Repair), ["3:/data/0"]);
}

#[test]
fn a_half_drained_broker_is_still_relieved_and_repaired() {
    for percent in [[70, 50, 30], [88, 50, 30]] {
        let decision = after_draining("1").pass(0, &filled(percent).build());
        assert_eq!(targets(decision, PlanKind::Rebalance), ["3:/data/0"]);
    }
    assert_eq!(targets(repair(after_draining("1"), &without(&uneven(), &[1])), PlanKind::Repair), ["3:/data/0"]);
}

#[test]
fn a_drained_log_dir_closes_no_other_even_on_its_own_disk() {
    let mut snapshot = filled([60, 60, 60]).broker("", &[100 * GIB; 2]).build();
    assert_eq!(targets(after_draining("4:/data/0").pass(0, &snapshot), PlanKind::Rebalance), ["4:/data/1"]);
    let second = snapshot.brokers[3].disks.pop().unwrap();
    snapshot.brokers[3].disks[0].log_dirs.extend(second.log_dirs);
    assert_eq!(targets(after_draining("4:/data/0").pass(0, &snapshot), PlanKind::Rebalance), ["4:/data/1"]);
}

#[test]
fn work_that_has_nowhere_else_to_go_says_so_and_what_to_run() {
    let cases = [
        (repair(after_draining("3"), &without(&uneven(), &[1])), "`ballast plan repair` repairs 4 of them there"),
        (after_draining("3").pass(0, &filled([88, 60, 0]).build()), "`ballast plan"),
    ];
    for (decision, cure) in cases {
        assert_held(&decision, &[Hold::OutOfReach]);
        let text = &decision.notes[0].text;
        assert!(text.contains(&format!("put nothing on broker 3, which was drained. {cure}")), "{text}");
    }
}

#[test]
fn a_drained_broker_is_not_short_of_traffic() {
    let add =
        |sketch: Sketch, first: i32| sketch.partition("hot", &[first, 3 - first], GIB).busy("hot", 1 << 20, 1 << 20);
    let snapshot = [1, 2].repeat(3).into_iter().fold(Sketch::brokers(&[""; 3], 10_000 * GIB), add).build();
    let [usual, drained] = [Pilot::default(), after_draining("3")].map(|mut pilot| {
        (pilot.policy.options.traffic, pilot.policy.traffic_period) = (true, Duration::from_secs(60));
        (0..5).for_each(|minutes| _ = pilot.pass(minutes, &snapshot));
        pilot.pass(5, &snapshot)
    });
    assert_eq!(targets(usual, PlanKind::Rebalance), ["3:/data/0"]);
    assert_held(&drained, &[]);
}

#[test]
fn a_proposal_from_before_the_drain_is_replaced() {
    let down = without(&with_an_empty_fourth([50, 50, 50]), &[1]);
    let [earlier, fresh] =
        [Pilot::default(), after_draining("4")].map(|it| planned(repair(it, &down), PlanKind::Repair));
    assert_eq!([&earlier, &fresh].map(|fresh| still_serves(&earlier, fresh, &down)), [true, false]);
}
