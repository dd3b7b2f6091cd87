//! The model springs Kafka's traps on a naive client, and the executor steps round them.

use super::*;
use crate::kafka::{Actor, Controller};

/// 1,3 is moving to 1,4,2 with 2 dead. 4 joins the ISR, and then 3 dies.
fn on_the_brink() -> World {
    let mut world = world_of(five_brokers().partition("t", &[1, 3], 300 * MIB));
    world.kafka.kill(BrokerId(2));
    world.kafka.reassign(0, &ids(&[1, 4, 2]), Actor::Colleague).expect("KRaft takes it");
    world.pass(10 * SECOND);
    world.kafka.kill(BrokerId(3));
    world.pass(10 * SECOND);
    world
}

#[test]
fn a_naive_cancel_and_retry_loses_acknowledged_messages() {
    let mut world = on_the_brink();
    world.kafka.cancel(0).unwrap();
    assert_eq!(world.kafka.parts[0].meta.elr, ids(&[4]));
    world.kafka.kill(BrokerId(1));
    world.kafka.reassign(0, &ids(&[1, 4]), Actor::Colleague).unwrap();
    world.pass(10 * SECOND);
    assert_eq!(world.kafka.parts[0].meta.leader, Some(BrokerId(4)));
    assert_eq!(world.kafka.parts[0].lost_messages, 300 * 1024);
}

#[test]
fn an_eligible_leader_replica_is_never_added() {
    let mut world = one_partition();
    world.accept(&file(&[&[1, 2, 4]]));
    world.kafka.parts[0].min_isr = 4;
    world.kafka.parts[0].meta.elr = ids(&[4]);
    world.pass(SECOND);
    world.finish();
    world.assert_outcome("skipped", "eligible");
    let mut world = on_the_brink();
    world.kafka.cancel(0).unwrap();
    assert!(world.approve(&file(&[&[1, 4]]), &options(), limits()).is_none());
}

#[test]
fn a_cancel_that_would_drop_a_needed_replica_is_held_back() {
    let mut world = world_of(five_brokers().partition("t", &[1, 3], 300 * MIB));
    world.at(3, |world| world.kafka.stall(0, BrokerId(2)));
    world.at(80, |world| world.kafka.kill(BrokerId(3)));
    world.cancel_at(81);
    world.accept(&file(&[&[1, 4, 2]]));
    world.run().unwrap();
    world.assert_outcome("left running", "would delete the copy on broker 4");
    assert!(world.kafka.parts[0].meta.isr.contains(&BrokerId(4)));
}

#[test]
fn only_zookeeper_lets_a_cancel_delete_the_last_copy_in_sync() {
    for (controller, is_lost) in [(Controller::ZooKeeper, true), (Controller::KraftTo37, false)] {
        let mut world = world_of(five_brokers().partition("t", &[1], 300 * MIB));
        (world.kafka.controller, world.kafka.parts[0].writes) = (controller, MIB);
        world.kafka.stall(0, BrokerId(2));
        world.kafka.reassign(0, &ids(&[4, 2]), Actor::Colleague).unwrap();
        world.pass(5 * SECOND);
        world.kafka.kill(BrokerId(1));
        world.pass(10 * SECOND);
        assert_eq!(world.kafka.cancel(0).is_ok(), is_lost);
        assert_eq!(world.kafka.parts[0].lost_messages > 0, is_lost);
    }
}

#[test]
fn a_lagging_replica_that_stays_blocks_some_controllers_and_no_such_move_is_called_done() {
    use Controller::{KraftFrom43, KraftTo37, KraftTo42, ZooKeeper};
    let cases =
        [(ZooKeeper, "cancelled"), (KraftTo42, "cancelled"), (KraftTo37, "unfinished"), (KraftFrom43, "unfinished")];
    for (controller, kind) in cases {
        let mut world = one_partition();
        world.kafka.controller = controller;
        world.at(10, |world| world.kafka.stall(0, BrokerId(2)));
        world.apply(&[&[1, 2, 4]]);
        world.assert_outcome(kind, "broker 2");
    }
}

#[test]
fn a_cancel_scrambles_the_order_and_the_executor_restores_it() {
    let mut world = one_partition();
    world.kafka.reassign(0, &ids(&[4, 2, 3]), Actor::Colleague).unwrap();
    world.kafka.cancel(0).unwrap();
    assert_eq!(world.replicas(0), [2, 3, 1]);
    let mut world = one_partition();
    world.cancel_at(10);
    world.apply(&[&[4, 2, 3]]);
    world.assert_outcome("cancelled", "interrupted");
    assert_eq!(world.replicas(0), [1, 2, 3]);
}

#[test]
fn retargeting_leaves_an_extra_replica_or_never_ends() {
    let mut world = one_partition();
    world.kafka.reassign(0, &ids(&[1, 4, 3]), Actor::Colleague).unwrap();
    world.kafka.reassign(0, &ids(&[1, 5, 3]), Actor::Colleague).unwrap();
    world.kafka.cancel(0).unwrap();
    assert_eq!(world.replicas(0), [1, 3, 2, 4]);
    let mut world = one_partition();
    world.kafka.reassign(0, &ids(&[1, 4, 3]), Actor::Colleague).unwrap();
    world.kafka.reassign(0, &ids(&[1, 2, 3]), Actor::Colleague).unwrap();
    world.pass(100 * SECOND);
    assert!(world.kafka.parts[0].meta.is_moving());
}

#[test]
fn a_move_that_a_colleague_retargets_is_left_to_them() {
    let mut world = one_partition();
    world.at(10, |world| {
        world.kafka.stall(0, BrokerId(5));
        world.kafka.reassign(0, &ids(&[1, 5, 3]), Actor::Colleague).unwrap();
        world.referee.note_meddling(world.kafka.now, 0);
    });
    world.cancel_at(11);
    world.apply(&[&[1, 4, 3]]);
    world.assert_outcome("skipped", "someone else");
    assert!(world.kafka.parts[0].is_moved_by(Actor::Colleague));
}

#[test]
fn a_move_that_ends_just_before_its_cancel_lands_is_done_and_not_copied_back() {
    let mut world = one_partition();
    world.fates = vec![("cancel", crate::wire::Fate::Unanswered(Some(20 * SECOND))); 20];
    world.cancel_at(28);
    world.apply(&[&[1, 4, 3]]);
    assert!(world.is_all_done() && world.fates.len() < 20);
}

#[test]
fn a_copy_that_one_burst_would_bring_into_sync_is_not_cancelled_below_the_minimum() {
    let mut world = world_of(five_brokers().partition("t", &[1, 3], 200 * MIB));
    world.at(2, |world| world.kafka.kill(BrokerId(3)));
    world.cancel_at(12);
    world.accept(&file(&[&[1, 4]]));
    world.run().unwrap();
    assert!(world.told_at("not cancelled for now") <= 13 && world.is_all_done());
}
