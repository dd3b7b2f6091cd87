//! Throttles. `finish` checks that every setting ends as it was, or as someone else last set it.

use super::*;
use crate::wire::Fate;

fn expect_at(world: &mut World, seconds: Millis, setting: Setting, value: &'static str) {
    world.at(seconds, move |world| assert_eq!(world.kafka.setting(&setting), Some(value)));
}

#[test]
fn only_the_moving_replicas_are_listed_beside_the_operators_own_entries() {
    let mut world = one_partition();
    world.set(&list(Key::LeaderReplicas), "7:1,0:2");
    expect_at(&mut world, 15, list(Key::LeaderReplicas), "7:1,0:2,0:1,0:3");
    expect_at(&mut world, 15, list(Key::FollowerReplicas), "0:4");
    world.apply(&[&[1, 2, 4]]);
    assert!(world.is_all_done());
}

#[test]
fn a_list_of_all_replicas_is_left_alone() {
    let mut world = one_partition();
    world.set(&list(Key::FollowerReplicas), "*");
    expect_at(&mut world, 15, list(Key::FollowerReplicas), "*");
    world.apply(&[&[1, 2, 4]]);
    assert!(world.is_all_done());
}

#[test]
fn an_existing_rate_is_kept_unless_a_throttle_is_given_and_is_then_restored() {
    for (throttle, during) in [(None, "5000000"), (Some(Rate(7_000_000)), "7000000")] {
        let mut world = one_partition();
        world.set(&rate_of(4, Key::FollowerRate), "5000000");
        expect_at(&mut world, 15, rate_of(4, Key::FollowerRate), during);
        world.approve(&file(&[&[1, 2, 4]]), &options(), Limits { throttle, ..limits() }).unwrap();
        world.finish();
        assert!(world.is_all_done());
    }
}

#[test]
fn a_default_rate_is_repeated_on_the_broker_since_older_ones_ignore_it() {
    let mut world = one_partition();
    (world.kafka.controller, world.kafka.default_rate) = (crate::kafka::Controller::ZooKeeper, Some(6_000_000));
    expect_at(&mut world, 15, rate_of(4, Key::FollowerRate), "6000000");
    world.apply(&[&[1, 2, 4]]);
}

#[test]
fn a_hidden_rate_is_never_replaced_since_it_could_not_be_put_back() {
    let mut world = one_partition();
    world.kafka.hides_rates = true;
    world.set(&rate_of(4, Key::FollowerRate), "5000000");
    expect_at(&mut world, 15, rate_of(4, Key::FollowerRate), "5000000");
    world.approve(&file(&[&[1, 2, 4]]), &options(), Limits { throttle: Some(Rate(MIB * 20)), ..limits() }).unwrap();
    world.finish();
    assert!(world.is_all_done());
}

#[test]
fn a_throttle_that_something_removes_is_put_back_and_reported() {
    let mut world = one_partition();
    world.at(10, |world| world.set_by_hand(&list(Key::FollowerReplicas), None, None));
    expect_at(&mut world, 11, list(Key::FollowerReplicas), "0:4");
    world.apply(&[&[1, 2, 4]]);
    assert!(world.is_all_done() && world.state().warnings()[0].to_string().contains("something else removed"));
}

#[test]
fn a_throttle_that_keeps_being_removed_stops_the_run() {
    let mut world = one_partition();
    for time in [8, 12, 16] {
        world.at(time, |world| world.set_by_hand(&rate_of(4, Key::FollowerRate), None, None));
    }
    world.apply(&[&[1, 2, 4]]);
    world.assert_outcome("cancelled", "keeps removing");
}

#[test]
fn a_rate_that_someone_else_changes_is_left_and_reported() {
    let mut world = one_partition();
    world.at(10, |world| world.set(&rate_of(4, Key::FollowerRate), "9000000"));
    world.apply(&[&[1, 2, 4]]);
    assert!(world.state().warnings()[0].to_string().contains("to 9000000, and that is left as it is"));
}

#[test]
fn nothing_starts_if_its_throttle_is_refused() {
    let mut world = one_partition();
    world.fates = vec![("write", Fate::Refused)];
    world.apply(&[&[1, 2, 4]]);
    world.assert_outcome("skipped", "cannot be set");
}

#[test]
fn a_debt_to_a_dead_broker_is_paid_once_it_is_back() {
    let mut world = one_partition();
    world.at(10, |world| world.kafka.kill(BrokerId(4)));
    world.accept(&file(&[&[1, 2, 4]]));
    world.run().unwrap();
    let owed: Vec<&Setting> = world.state().owed().map(|claim| &claim.setting).collect();
    assert_eq!(owed, [&rate_of(4, Key::FollowerRate)]);
    world.kafka.restart(BrokerId(4));
    world.finish();
}

#[test]
fn a_rate_that_the_last_run_has_just_removed_is_not_taken_for_an_operators() {
    let mut world = one_partition();
    world.cancel_at(10);
    world.accept(&file(&[&[1, 2, 4]]));
    world.run().unwrap();
    (world.weather.lag, world.weather.lag_is_steady) = (5 * SECOND, true);
    world.apply(&[&[1, 2, 4]]);
    assert!(world.is_all_done());
}

#[test]
fn a_reading_is_no_newer_for_the_time_that_other_writes_take() {
    for cancel_at in 4..10 {
        let mut world = one_partition();
        (world.weather.lag, world.weather.lag_is_steady) = (5 * SECOND, true);
        world.fates =
            [[Fate::Answered; 6], [Fate::Slow(3 * SECOND); 6]].concat().into_iter().map(|it| ("write", it)).collect();
        world.fates[0].1 = Fate::Slow(3 * SECOND);
        world.cancel_at(cancel_at);
        world.apply(&[&[1, 2, 4]]);
        assert_eq!(world.kafka.settings().count(), 0);
    }
}

#[test]
fn an_entry_that_was_ours_is_left_when_someone_else_lists_it_later() {
    let mut world = world_of(five_brokers().partition("t", &[1, 2], 50 * MIB).partition("t", &[3, 2], 900 * MIB));
    world.at(40, |world| world.set_by_hand(&list(Key::FollowerReplicas), Some("1:5,0:4"), Some("0:4")));
    world.apply(&[&[1, 4], &[3, 5]]);
    assert!(world.is_all_done() && world.told_at("t-0 done") < 30);
}

#[test]
fn a_list_entry_that_a_late_write_brings_back_is_still_ours_to_take_out() {
    let mut world = one_partition();
    // The first list is written again and removed before its first write lands, and shows, as late as can be.
    (world.weather.lag, world.weather.lag_is_steady) = (5 * SECOND, true);
    let late = Fate::Unanswered(Some(30 * SECOND - 1));
    let fates = [vec![Fate::Answered; 4], vec![late]].concat();
    world.fates = fates.into_iter().map(|fate| ("write", fate)).collect();
    world.cancel_at(10);
    world.apply(&[&[1, 2, 4]]);
    assert!(world.fates.is_empty() && world.kafka.settings().count() == 0);
}
