//! The cluster changes between the plan and its moves.

use super::*;
use crate::kafka::Actor;

/// The planner's plan to take `t-0` off broker 3.
fn planned(world: &World) -> Plan {
    ballast_planner::move_replicas(&world.snapshot(), &options(), &[TopicPartition::new("t", 0)], BrokerId(3))
        .expect("it can move")
}

fn after_drift(drift: impl FnOnce(&mut World)) -> World {
    let mut world = one_partition();
    let plan = planned(&world);
    drift(&mut world);
    world.pass(10 * SECOND);
    world.accept(&plan);
    world.finish();
    world
}

#[test]
fn a_move_is_skipped_if_its_replicas_changed() {
    let world = after_drift(|world| world.kafka.reassign(0, &ids(&[1, 3]), Actor::Colleague).unwrap());
    world.assert_outcome("skipped", "its replicas have changed from 1,2,3 to 1,3");
}

#[test]
fn a_move_is_skipped_if_its_topic_was_created_again() {
    let world = after_drift(|world| {
        world.delete_topic("t");
        world.kafka.create_topic_again("t");
    });
    world.assert_outcome("skipped", "created again");
}

#[test]
fn a_move_is_skipped_if_its_replica_now_leads() {
    after_drift(|world| world.kafka.elect(0, BrokerId(3))).assert_outcome("skipped", "lead");
}

#[test]
fn a_leader_change_that_breaks_no_rule_is_no_reason_to_skip() {
    assert!(after_drift(|world| world.kafka.elect(0, BrokerId(2))).is_all_done());
}

#[test]
fn a_move_is_skipped_if_the_dead_broker_that_it_replaces_is_back() {
    let mut world = one_partition();
    world.kafka.kill(BrokerId(3));
    world.pass(10 * SECOND);
    world.accept(&file(&[&[1, 2, 4]]));
    world.kafka.restart(BrokerId(3));
    world.finish();
    world.assert_outcome("skipped", "broker 3, which it replaces, is back");
}

#[test]
fn a_dead_broker_is_replaced_and_the_copy_left_on_it_is_listed() {
    let mut world = one_partition();
    world.kafka.kill(BrokerId(3));
    world.pass(10 * SECOND);
    world.apply(&[&[1, 2, 4]]);
    assert!(world.is_all_done());
    assert!(world.state().warnings()[0].to_string().contains("broker 3 was down and keeps a copy of t-0"));
    assert_eq!(world.kafka.node(BrokerId(3)).dirs[0].strays, 300 * MIB);
}

#[test]
fn a_dead_broker_is_warned_of_once_however_many_copies_it_keeps() {
    let mut world = world_of(five_brokers().partition("t", &[1, 2, 3], MIB).partition("t", &[2, 1, 3], MIB));
    world.kafka.kill(BrokerId(3));
    world.pass(10 * SECOND);
    world.apply(&[&[1, 2, 4], &[2, 1, 5]]);
    assert!(world.is_all_done());
    assert_eq!(
        world.state().warnings().iter().filter(|warning| warning.to_string().contains("keeps a copy")).count(),
        1
    );
}

#[test]
fn a_move_is_skipped_if_its_reason_has_gone() {
    let sketch = Sketch::brokers(&[""; 3], DISK).partition("t", &[1, 2], 1000 * MIB);
    let mut world = world_of(sketch.other(1, 0, 4000 * MIB).other(2, 0, 5000 * MIB).other(3, 0, 4000 * MIB));
    let plan = ballast_planner::rebalance(&world.snapshot(), &options()).unwrap();
    world.kafka.node_mut(BrokerId(2)).dirs[0].other -= 1000 * MIB;
    world.kafka.node_mut(BrokerId(3)).dirs[0].other += 1000 * MIB;
    world.accept(&plan);
    world.finish();
    world.assert_outcome("skipped", "no longer needed");
}

#[test]
fn a_topic_deleted_during_its_move_is_skipped() {
    let mut world = one_partition();
    world.at(10, |world| world.delete_topic("t"));
    world.apply(&[&[1, 2, 4]]);
    world.assert_outcome("skipped", "deleted");
}

#[test]
fn a_plan_for_another_cluster_is_refused() {
    let mut world = one_partition();
    let mut plan = planned(&world);
    plan.info.as_mut().unwrap().cluster_id = Some("another".to_owned());
    assert!(world.approve(&plan, &options(), limits()).is_none());
}

#[test]
fn the_rollback_plan_puts_back_what_was_done() {
    let mut world = world_of(five_brokers().partition("t", &[1, 2, 3], 50 * MIB).partition("t", &[2, 3], 900 * MIB));
    world.cancel_at(30);
    world.apply(&[&[1, 4, 3], &[2, 5]]);
    assert_eq!(world.outcomes(), ["done", "cancelled: interrupted"]);
    let rollback = world.state().rollback();
    assert_eq!(rollback.reassignments().count(), 1);
    world.accept(&rollback);
    world.finish();
    assert_eq!([world.replicas(0), world.replicas(1)], [vec![1, 2, 3], vec![2, 3]]);
}

#[test]
fn one_entry_that_moves_a_leader_does_not_allow_it_for_the_others() {
    let mut world = world_of(five_brokers().partition("t", &[1, 2], 50 * MIB).partition("t", &[1, 2], 50 * MIB));
    world.accept(&file(&[&[1, 4], &[4, 2]]));
    world.kafka.parts[0].meta.leader = Some(BrokerId(2));
    world.finish();
    world.assert_outcome("skipped", "leader");
    assert_eq!(world.outcomes()[1], "done");
}

#[test]
fn a_move_that_keeps_a_dead_replica_is_not_started() {
    let mut world = one_partition();
    world.kafka.kill(BrokerId(3));
    world.pass(40 * SECOND);
    world.apply(&[&[1, 4, 3]]);
    world.assert_outcome("skipped", "keeps broker 3, which is down");
}

#[test]
fn an_order_that_a_colleague_chose_is_not_taken_for_a_cancel() {
    let mut world = one_partition();
    world.at(10, |world| {
        world.kafka.cancel(0).unwrap();
        world.kafka.reassign(0, &ids(&[3, 2, 1]), crate::kafka::Actor::Colleague).unwrap();
        world.referee.note_meddling(world.kafka.now, 0);
    });
    world.apply(&[&[1, 4, 3]]);
    assert_eq!(world.replicas(0), [3, 2, 1]);
}
