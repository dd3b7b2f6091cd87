//! Moves that could not be cancelled.

use super::*;

/// `t-0` is on its way from 1,2 to 1,2,4, with 2 out of sync and the copy nearly whole, when the run is told to stop.
fn left_running(min_isr: usize) -> World {
    let sketch = five_brokers().partition("t", &[1, 2], 3000 * MIB).partition("t", &[1, 3], 100 * MIB);
    let mut world = world_of(sketch);
    world.kafka.parts[0].min_isr = min_isr;
    world.at(3, |world| world.kafka.stall(0, BrokerId(5)));
    world.at(305, |world| world.kafka.stall(0, BrokerId(2)));
    world.cancel_at(320);
    world
        .approve(&file(&[&[1, 4, 5]]), &options(), Limits { stall_timeout: Duration::from_secs(900), ..limits() })
        .expect("it is not refused");
    world.run().expect("it does not crash");
    world.assert_outcome("left running", "`ballast resume` guards it");
    world
}

#[test]
fn resume_guards_it_and_cancels_it_once_that_is_safe() {
    let mut world = left_running(2);
    world.at(30, |world| assert!(world.kafka.is_throttled(0, BrokerId(1), BrokerId(5)), "1 and 4 are in sync"));
    world.at(60, |world| world.kafka.parts[0].stuck.retain(|&broker| broker != BrokerId(2)));
    world.commands.push_back(Command::Guard);
    world.finish();
    world.assert_outcome("cancelled", "interrupted");
    assert_eq!((world.replicas(0), world.state().left_running().count()), (vec![1, 2], 0));
}

#[test]
fn it_is_not_throttled_while_producers_wait_for_it_and_is_let_go_once_it_stands_still() {
    let mut world = left_running(3);
    let began = world.kafka.now;
    world.at(30, |world| assert!(!world.kafka.is_throttled(0, BrokerId(1), BrokerId(5))));
    world.commands.push_back(Command::Guard);
    world.run().unwrap();
    assert_eq!(((world.kafka.now - began) / SECOND / 10, world.state().left_running().count()), (20, 1));
}

#[test]
fn a_later_run_guards_it_and_does_not_wait_for_it() {
    let mut world = left_running(2);
    let other = Reassignment::to_brokers(TopicPartition::new("t", 1), ids(&[1, 4]));
    let job = world.approve(&Plan { waves: vec![vec![other]], info: None }, &options(), at_most(1)).unwrap();
    assert_eq!(job.left_running.len(), 1);
    let began = world.kafka.now;
    world.at(5, |world| assert!(world.kafka.is_throttled(0, BrokerId(1), BrokerId(5))));
    world.run().unwrap();
    assert!(world.state().is_success() && world.kafka.now < began + 20 * SECOND);
    assert_eq!((world.state().left_running().count(), world.kafka.settings().count()), (1, 0));
}

#[test]
fn a_resumed_run_is_finished_while_it_still_guards_so_that_another_may_take_over() {
    let sketch = five_brokers().partition("t", &[1, 2], 3000 * MIB);
    let mut world = world_of(sketch);
    world.kafka.parts[0].min_isr = 2;
    world.at(3, |world| world.kafka.stall(0, BrokerId(5)));
    world.at(305, |world| world.kafka.stall(0, BrokerId(2)));
    world.cancel_at(320);
    world.commands.push_back(Command::Guard);
    world.at(330, |world| world.commands.push_back(Command::Guard));
    world.at(400, |world| assert!(world.state().is_finished() && world.state().left_running().count() == 1));
    let limits = Limits { stall_timeout: Duration::from_secs(900), ..limits() };
    world.approve(&file(&[&[1, 4, 5]]), &options(), limits).unwrap();
    world.run().unwrap();
    assert!(world.kafka.now > 400 * SECOND);
}

#[test]
fn it_is_not_cancelled_while_it_has_no_throttle_however_far_behind_it_seems() {
    let mut world = world_of(five_brokers().partition("t", &[1, 2], 3000 * MIB));
    world.kafka.parts[0].min_isr = 2;
    world.at(3, |world| world.kafka.stall(0, BrokerId(4)));
    world.at(5, |world| world.kafka.stall(0, BrokerId(2)));
    world.fates = vec![("cancel", crate::wire::Fate::Refused); 100];
    world.cancel_at(20);
    world.apply(&[&[1, 4]]);
    world.assert_outcome("left running", "CLUSTER_AUTHORIZATION_FAILED");
    world.fates.clear();
    world.commands.push_back(Command::Guard);
    world.run().unwrap();
    world.assert_outcome("left running", "");
    world.told_at("it would delete the copy on broker 4");
}
