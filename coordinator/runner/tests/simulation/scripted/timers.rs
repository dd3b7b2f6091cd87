//! What Kafka and other people do to the disks while a copy runs.

use super::*;
use crate::kafka::{Actor, retention_of};

#[test]
fn a_copy_is_not_stalled_because_its_leader_deletes_segments_first() {
    let mut world = world_of(five_brokers().partition("t", &[1, 2], 3000 * MIB));
    world.kafka.keep_records(100 * SECOND);
    world.at(150, |world| world.set(&retention_of("t", Key::RetentionBytes), &(1900 * MIB).to_string()));
    world.apply(&[&[1, 4]]);
    assert!(world.is_all_done(), "{:?}", world.outcomes());
    assert!(world.kafka.parts[0].size() < 2000 * MIB, "nothing was deleted");
}

#[test]
fn a_compacted_replica_waits_for_room_for_the_cleaner() {
    let sketch = five_brokers().partition("t", &[1, 2], 500 * MIB).partition("t", &[1, 3], 500 * MIB);
    let mut world = world_of(sketch.other(4, 0, 7400 * MIB));
    world.kafka.compacted.insert("t".to_owned());
    for second in 0..400 {
        world.at(second, |world| assert!(world.kafka.used(BrokerId(4), 0) <= 9000 * MIB, "past the hard limit"));
    }
    world.apply(&[&[1, 4], &[1, 4]]);
    assert!(world.is_all_done(), "{:?}", world.outcomes());
    assert!(world.told_at("t-1 starts") > world.told_at("t-0 done") + 60);
}

#[test]
fn someone_elses_copy_is_not_taken_for_growth() {
    let sketch = five_brokers().partition("t", &[1, 2], 300 * MIB).partition("u", &[3, 5], 2500 * MIB);
    let mut world = world_of(sketch.other(4, 0, 4200 * MIB));
    world.at(5, |world| world.kafka.reassign(1, &ids(&[3, 4]), Actor::Colleague).unwrap());
    world.apply(&[&[1, 4]]);
    assert!(world.is_all_done(), "{:?}", world.outcomes());
}

#[test]
fn one_large_file_is_no_trend() {
    let mut world = world_of(five_brokers().partition("t", &[1, 2], 300 * MIB).other(4, 0, 4200 * MIB));
    world.at(5, |world| world.kafka.node_mut(BrokerId(4)).dirs[0].other += 1000 * MIB);
    world.apply(&[&[1, 4]]);
    assert!(world.is_all_done(), "{:?}", world.outcomes());
}

#[test]
fn a_hidden_topic_is_not_taken_for_deleted() {
    let mut world = one_partition();
    world.at(5, |world| world.kafka.hidden.extend(["t".to_owned()]));
    world.at(20, |world| world.kafka.hidden.clear());
    world.apply(&[&[1, 4, 3]]);
    assert!(world.told_at("its topic cannot be read") < 20);
    world.assert_outcome("cancelled", "TOPIC_AUTHORIZATION_FAILED");
}

#[test]
fn a_run_says_when_it_cannot_see_and_when_it_can_again() {
    let mut world = one_partition();
    world.at(5, |world| world.is_blind = true);
    world.at(15, |world| world.is_blind = false);
    world.apply(&[&[1, 4, 3]]);
    assert_eq!((world.told_at("cannot be read, so all waits"), world.told_at("can be read again")), (5, 15));
}
