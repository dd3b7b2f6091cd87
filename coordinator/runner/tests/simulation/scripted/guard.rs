//! Moves that must be stopped.

use super::*;

#[test]
fn a_move_is_cancelled_well_before_outside_writes_take_its_target_past_the_hard_limit() {
    let mut world = world_of(five_brokers().partition("t", &[1, 2, 3], 2000 * MIB).other(4, 0, 6000 * MIB));
    world.at(10, |world| world.kafka.node_mut(BrokerId(4)).dirs[0].filling = 10 * MIB);
    world.accept(&file(&[&[1, 4, 3]]));
    world.at(150, |world| assert_eq!(world.kafka.used(BrokerId(4), 0), 7400 * MIB, "the copy is gone again"));
    world.finish();
    world.pass(150 * SECOND);
    world.assert_outcome("cancelled", "past the hard limit");
}

#[test]
fn a_stalled_move_is_cancelled() {
    let mut world = one_partition();
    world.at(10, |world| world.kafka.stall(0, BrokerId(4)));
    world.apply(&[&[1, 4, 3]]);
    world.assert_outcome("cancelled", "stalled");
    assert_eq!(world.told_at("being cancelled"), 70);
}

#[test]
fn a_starved_move_is_told_the_rate_that_it_needs_and_ends_at_that_rate() {
    let mut world = one_partition();
    world.kafka.parts[0].writes = 4 * MIB;
    world.at(40, |world| world.commands.push_back(Command::Throttle(Rate(24 * MIB))));
    world.apply(&[&[1, 4, 3]]);
    assert!(world.told_at("t-0 is starved") < 40 && world.told_at("`ballast throttle 24MiB/s`") < 40);
    assert!(world.is_all_done());
}

#[test]
fn a_move_that_something_else_cancels_gets_its_order_back() {
    let mut world = one_partition();
    world.at(10, |world| world.kafka.cancel(0).unwrap());
    world.apply(&[&[1, 4, 3]]);
    world.assert_outcome("cancelled", "something else");
}

#[test]
fn a_target_that_drops_out_of_sight_is_reported_and_in_the_end_given_up() {
    let mut world = world_of(five_brokers().partition("t", &[1, 2], 4000 * MIB));
    world.at(10, |world| world.kafka.node_mut(BrokerId(4)).unseen = true);
    world
        .approve(&file(&[&[1, 4]]), &options(), Limits { stall_timeout: Duration::from_secs(900), ..limits() })
        .unwrap();
    world.finish();
    assert!(world.told_at("broker 4 /data/0 cannot be seen") <= 11);
    world.assert_outcome("cancelled", "has not been seen for 3m 20s");
}

#[test]
fn a_source_that_will_fill_before_its_move_ends_is_reported() {
    let mut world = world_of(five_brokers().partition("t", &[1, 2], 300 * MIB).other(2, 0, 9000 * MIB));
    world.kafka.node_mut(BrokerId(2)).dirs[0].filling = 10 * MIB;
    world.at(20, |world| world.kafka.node_mut(BrokerId(2)).dirs[0].filling = 0);
    world.apply(&[&[1, 4]]);
    assert!(world.told_at("broker 2 /data/0 will be full in about") < 20);
}
