//! A target that goes down, and may come back.

use super::*;

fn restart_target(world: &mut World, second: Millis) {
    world.at(second, |world| world.kafka.kill(BrokerId(4)));
    world.at(second + 10, |world| world.kafka.restart(BrokerId(4)));
}

#[test]
fn a_restart_costs_neither_the_running_move_nor_those_that_wait() {
    let mut world = world_of((0..3).fold(five_brokers(), |it, _| it.partition("t", &[1, 2, 3], 300 * MIB)));
    restart_target(&mut world, 10);
    world.approve(&file(&[&[1, 4, 3][..]; 3]), &options(), at_most(1)).unwrap();
    world.finish();
    assert!(world.is_all_done(), "{:?}", world.outcomes());
    assert!(world.told_at("is being cancelled") < world.told_at("is tried again"));
}

#[test]
fn a_move_is_tried_again_only_once() {
    let mut world = one_partition();
    [10, 35].into_iter().for_each(|second| restart_target(&mut world, second));
    world.accept(&file(&[&[1, 4, 3]]));
    world.run().unwrap();
    assert_eq!(world.outcomes(), ["cancelled: its target, broker 4, is down"]);
    assert_eq!(world.told.iter().filter(|(_, it)| matches!(it, Record::Starting { .. })).count(), 2);
}

#[test]
fn a_target_that_stays_down_is_given_up_after_the_patience() {
    let mut world = one_partition();
    world.at(10, |world| world.kafka.kill(BrokerId(4)));
    world.accept(&file(&[&[1, 4, 3]]));
    world.run().unwrap();
    assert_eq!(
        world.outcomes(),
        ["cancelled: its target went down, and it was not tried again: its target, broker 4, is down"]
    );
    assert!((215..225).contains(&world.told_at("t-0 cancelled")));
}

#[test]
fn no_further_try_is_made_while_an_original_replica_lags() {
    let mut world = one_partition();
    restart_target(&mut world, 10);
    world.at(16, |world| world.kafka.stall(0, BrokerId(3)));
    world.apply(&[&[1, 4, 3]]);
    world.assert_outcome("cancelled", "not tried again: its replica on broker 3 is not in sync");
}

#[test]
fn no_further_try_is_made_while_the_cancel_is_in_doubt() {
    let mut world = one_partition();
    restart_target(&mut world, 10);
    world.fates.push(("cancel", crate::wire::Fate::Unanswered(Some(55 * SECOND))));
    world.apply(&[&[1, 4, 3]]);
    assert!(world.is_all_done() && world.told_at("is tried again") >= 12 + 65, "{:?}", world.outcomes());
}
