use ballast_autopilot::{Decision, Hold};
use ballast_model::{BrokerId, Bytes, FollowerWatch, LaggingFollower, Pace, PlanKind, Snapshot, TopicPartition};
use ballast_test_support::Sketch;

use crate::support::*;

/// A pass over `before`, and then two over `after` that are the whole wait apart.
fn after_the_wait(before: &Snapshot, after: &Snapshot) -> Decision {
    let mut pilot = Pilot::default();
    pilot.pass(0, before);
    pilot.pass(1, after);
    pilot.pass(31, after)
}

#[test]
fn a_broker_is_dead_after_the_wait_whatever_the_window_and_the_budget() {
    let (mut pilot, down) = (Pilot::default(), without(&uneven(), &[1]));
    (pilot.policy.windows, pilot.policy.bytes_per_day) = (windows(&["Sun"], "UTC"), Some(Bytes::ZERO));
    pilot.policy.options.max_bytes = Some(Bytes(1));
    assert_eq!(pilot.pass(0, &down).recheck_at, Some(minute(30)));
    pilot.memory = serde_json::from_str(&serde_json::to_string(&pilot.memory).unwrap()).unwrap();
    assert_held(&pilot.pass(29, &down), &[Hold::Waiting]);
    let decision = pilot.pass(30, &down);
    assert!(decision.action.as_ref().unwrap().why.starts_with("broker 1 has been down for 30"));
    assert_eq!(planned(decision, PlanKind::Repair).reassignments().count(), 4);
}

#[test]
fn a_log_dir_is_dead_after_the_wait() {
    let sketch = Sketch::brokers(&["", ""], 100 * GIB).broker("", &[100 * GIB; 2]);
    let (mut pilot, mut cluster) = (Pilot::default(), sketch.partition("logs", &[1, 3], GIB).build());
    let disk = &mut cluster.brokers[2].disks[0];
    disk.offline_dirs = disk.log_dirs.clone();
    lose_replicas(&mut cluster, 3);
    pilot.pass(0, &cluster);
    assert_held(&pilot.pass(29, &cluster), &[Hold::Waiting]);
    planned(pilot.pass(30, &cluster), PlanKind::Repair);
}

#[test]
fn a_quick_restart_is_not_repaired_and_the_next_failure_waits_in_full() {
    let (mut pilot, up) = (Pilot::default(), filled([50, 50, 50]).build());
    assert_held(&pilot.pass(0, &without(&up, &[1])), &[Hold::Waiting]);
    assert_held(&pilot.pass(5, &up), &[Hold::Restarting]);
    assert_held(&pilot.pass(15, &up), &[]);
    pilot.pass(20, &without(&up, &[1]));
    assert_held(&pilot.pass(49, &without(&up, &[1])), &[Hold::Waiting]);
}

#[test]
fn nothing_moves_during_a_rolling_restart_even_in_an_emergency() {
    let (mut pilot, up) = (Pilot::default(), filled([88, 50, 10]).build());
    for (start, broker) in [(0, 1), (14, 2), (28, 3)] {
        assert_eq!(pilot.pass(start, &without(&up, &[broker])).action, None);
        assert_held(&pilot.pass(start + 5, &up), &[Hold::Restarting]);
        assert_held(&pilot.pass(start + 13, &up), &[Hold::Restarting]);
    }
    planned(pilot.pass(43, &up), PlanKind::Rebalance);
}

#[test]
fn the_wait_begins_again_after_a_clock_goes_back_or_a_long_gap() {
    for restart in [-1000, 3 * 24 * 60] {
        let (mut pilot, down) = (Pilot::default(), without(&uneven(), &[1]));
        pilot.pass(0, &down);
        assert_held(&pilot.pass(restart, &down), &[Hold::Waiting]);
        planned(pilot.pass(restart + 30, &down), PlanKind::Repair);
    }
}

#[test]
fn a_clock_that_goes_back_does_not_hide_a_restart() {
    let mut pilot = Pilot::default();
    pilot.pass(60, &without(&uneven(), &[1]));
    assert_held(&pilot.pass(0, &uneven()), &[Hold::Restarting]);
}

#[test]
fn the_brake_knows_the_racks_that_dead_brokers_had() {
    let sketch = Sketch::brokers(&["a", "a", "b", "b", "c", "c"], 100 * GIB);
    let up = sketch.partition("logs", &[3, 1, 5], GIB).partition("logs", &[4, 2, 6], GIB).build();
    assert_held(&after_the_wait(&up, &without(&up, &[1, 2])), &[Hold::Brake]);
    planned(after_the_wait(&up, &without(&up, &[1, 4])), PlanKind::Repair);
}

#[test]
fn a_broker_seen_to_have_filled_is_told_of_at_once_and_never_repaired() {
    let (mut pilot, full) = (Pilot::default(), filled([100, 40, 40]).build());
    let unseen = without(&full, &[1]);
    let mut seen = unseen.clone();
    seen.brokers[0].disks = full.brokers[0].disks.clone();
    assert_held(&pilot.pass(0, &seen), &[Hold::Waiting, Hold::FullDisk]);
    assert_held(&pilot.pass(30, &seen), &[Hold::FullDisk]);
    assert_held(&pilot.pass(60, &unseen), &[Hold::FullDisk]);
}

#[test]
fn a_broker_that_was_nearly_full_when_last_seen_is_not_repaired() {
    let dying_at = |used| {
        let up = filled([used, 40, 40]).build();
        after_the_wait(&up, &without(&up, &[1]))
    };
    assert_held(&dying_at(96), &[Hold::FullDisk]);
    planned(dying_at(94), PlanKind::Repair);
}

#[test]
fn a_stuck_follower_is_repaired_only_if_configured() {
    let (mut pilot, mut cluster) = (Pilot::default(), filled([50, 50, 50]).build());
    cluster.topics[0].partitions[0].isr.truncate(1);
    let stuck = LaggingFollower { name: TopicPartition::new("logs", 0), broker: BrokerId(1), pace: Pace::Stuck };
    cluster.follower_watch = Some(FollowerWatch { seconds: 30, followers: vec![stuck] });
    assert_held(&pilot.pass(0, &cluster), &[]);
    pilot.policy.repairs_stuck = true;
    planned(pilot.pass(1, &cluster), PlanKind::Repair);
}

#[test]
fn a_repair_returns_a_partition_to_where_it_just_was_only_for_want_of_another_place() {
    let target = |last_rack: &str| {
        let brokers = || Sketch::brokers(&["a", "b", "b", last_rack], 100 * GIB).other(4, 0, 5 * GIB);
        let on = |broker| brokers().partition("logs", &[1, broker], GIB).build();
        let mut pilot = Pilot::default();
        pilot.pass(0, &on(2));
        let name = [TopicPartition::new("logs", 0)];
        let moved = ballast_planner::move_replicas(&on(2), &pilot.policy.options, &name, BrokerId(2)).unwrap();
        pilot.memory.note_departures(&moved, &pilot.policy);
        pilot.pass(10, &without(&on(3), &[3]));
        planned(pilot.pass(40, &without(&on(3), &[3])), PlanKind::Repair).waves[0][0].replicas[1]
    };
    assert_eq!(target("b"), BrokerId(4));
    assert_eq!(target("a"), BrokerId(2));
}
