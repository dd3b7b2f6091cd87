//! Which move starts when.

use super::*;
use crate::kafka::Actor;

#[test]
fn the_window_slides_past_a_slow_move() {
    let sketch = five_brokers().partition("t", &[1], 900 * MIB).partition("t", &[2], 100 * MIB);
    let mut world = world_of(sketch.partition("t", &[2], 90 * MIB));
    world.approve(&file(&[&[4], &[5], &[5]]), &options(), at_most(2)).unwrap();
    world.finish();
    assert!(world.told_at("t-1 done") <= world.told_at("t-2 starts"));
    assert!(world.told_at("t-2 done") < 30 && world.told_at("t-0 done") > 85);
}

#[test]
fn a_disk_above_the_hard_limit_has_the_throttle_to_itself() {
    let sketch = five_brokers().partition("t", &[1, 2], 300 * MIB).partition("t", &[1, 3], 100 * MIB);
    let mut world = world_of(sketch.other(3, 0, 9400 * MIB));
    world.apply(&[&[1, 4], &[1, 4]]);
    assert!(world.is_all_done() && world.told_at("t-1 done") <= 13);
}

#[test]
fn space_on_a_source_counts_only_once_it_is_freed() {
    let sketch = five_brokers().partition("t", &[1, 2], 300 * MIB).partition("t", &[1, 3], 300 * MIB);
    let mut world = world_of(sketch.other(2, 0, 8600 * MIB));
    let mut plan = file(&[&[1, 4], &[1, 2]]);
    let later = plan.waves[0].split_off(1);
    plan.waves.push(later);
    world.accept(&plan);
    world.finish();
    assert!(world.is_all_done() && world.told_at("t-1 starts") >= world.told_at("t-0 done") + 59);
}

#[test]
fn room_is_kept_for_what_a_partition_gains_while_it_is_copied() {
    for (writes, kind) in [(0, "done"), (2 * MIB, "skipped")] {
        let mut world = world_of(five_brokers().partition("t", &[1, 2], 300 * MIB).other(4, 0, 8670 * MIB));
        world.kafka.parts[0].writes = writes;
        world.apply(&[&[1, 4]]);
        world.assert_outcome(kind, "");
        assert_eq!(world.has_started_a_move(), writes == 0);
    }
}

#[test]
fn room_is_kept_for_a_colleagues_copy() {
    let sketch = five_brokers().partition("t", &[1, 2], 300 * MIB).partition("t", &[3, 5], 300 * MIB);
    let mut world = world_of(sketch.other(4, 0, 8500 * MIB));
    world.accept(&file(&[&[1, 4]]));
    world.kafka.stall(1, BrokerId(4));
    world.kafka.reassign(1, &ids(&[3, 4]), Actor::Colleague).unwrap();
    world.finish();
    world.assert_outcome("skipped", "hard limit");
}

#[test]
fn nothing_starts_onto_a_disk_that_cannot_be_seen() {
    let mut world = one_partition();
    world.accept(&file(&[&[1, 2, 4]]));
    world.kafka.node_mut(BrokerId(4)).unseen = true;
    world.at(50, |world| world.kafka.node_mut(BrokerId(4)).unseen = false);
    world.finish();
    assert!(world.is_all_done() && world.told_at("t-0 starts") >= 50);
}

#[test]
fn new_moves_wait_while_the_cluster_is_less_healthy() {
    let mut world = one_partition();
    world.accept(&file(&[&[1, 2, 4]]));
    world.kafka.session = 0;
    world.kafka.kill(BrokerId(5));
    world.at(50, |world| world.kafka.restart(BrokerId(5)));
    world.finish();
    assert_eq!(world.told_at("new moves wait: broker 5 has gone down"), 0);
    assert!(world.is_all_done() && world.told_at("t-0 starts") >= 50);
}

#[test]
fn a_move_takes_as_long_as_its_throttle_says_even_in_bursts() {
    for burst in [0, 11] {
        let mut world = world_of(five_brokers().partition("t", &[1, 2], 1000 * MIB));
        world.kafka.burst = burst * SECOND;
        world.apply(&[&[1, 4]]);
        assert!((98..=103).contains(&world.told_at("t-0 done")));
    }
}

#[test]
fn growth_is_reckoned_at_the_rate_that_new_writes_leave_to_the_copy() {
    // At the whole throttle it would gain 90 MiB. Its in-sync follower leaves it 4 MiB/s, so it gains 225.
    let mut world = world_of(five_brokers().partition("t", &[1, 2], 300 * MIB).other(4, 0, 8550 * MIB));
    world.kafka.parts[0].writes = 3 * MIB;
    world.apply(&[&[1, 4]]);
    assert!(!world.has_started_a_move());
}

#[test]
fn a_move_with_no_room_does_not_hide_behind_hundreds_that_wait_for_it() {
    let sketch = five_brokers().partition("t", &[1, 2], 500 * MIB).other(4, 0, 8600 * MIB);
    let mut world = world_of((0..210).fold(sketch, |sketch, n| sketch.partition(&format!("u{n}"), &[1, 2], MIB / 2)));
    let later = (0..210).map(|n| Reassignment::to_brokers(TopicPartition::new(format!("u{n}"), 0), ids(&[1, 4])));
    let mut plan = file(&[&[1, 4]]);
    plan.waves.push(later.collect());
    plan.info = Some(ballast_model::PlanInfo {
        cuts: Vec::new(),
        kind: ballast_model::PlanKind::Move,
        options: options(),
        cluster_id: None,
        planned_at: None,
        summary: None,
        origins: Vec::new(),
    });
    world.accept(&plan);
    world.finish();
    world.assert_outcome("skipped", "hard limit");
    assert!(world.outcomes()[1..].iter().all(|outcome| outcome == "done"));
}
