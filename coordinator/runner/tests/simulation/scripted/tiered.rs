//! Moves of tiered partitions.

use super::*;

/// Each partition of `t` has 1000 MiB in remote storage alone, and all but 100 MiB of the rest there too.
fn tiered(sketch: Sketch, skips_uploaded: bool) -> World {
    let mut world = world_of(sketch);
    world.kafka.keeping.tiered.insert("t".to_owned());
    world.kafka.nodes.iter_mut().for_each(|node| node.skips_uploaded = skips_uploaded);
    for part in &mut world.kafka.parts {
        part.logs.iter_mut().for_each(|log| log.base = 1000 * MIB);
        part.acknowledged += 1000 * MIB;
        part.pending_upload = Some(part.acknowledged - 100 * MIB);
    }
    world
}

fn building_on_broker_4() -> World {
    let mut world = tiered(five_brokers().partition("t", &[1, 2, 3], 300 * MIB), false);
    world.kafka.stall(0, BrokerId(4));
    world
}

#[test]
fn a_follower_that_builds_its_remote_state_for_longer_than_a_stall_is_waited_for() {
    let mut world = building_on_broker_4();
    world.at(150, |world| world.kafka.parts[0].stuck.clear());
    world.apply(&[&[1, 4, 3]]);
    assert!(world.is_all_done(), "{:?}", world.outcomes());
    assert!((60..70).contains(&world.told_at("t-0 waits for broker 4 to build its state from remote storage")));
}

#[test]
fn one_that_never_has_it_is_given_up_after_the_patience_and_a_stall() {
    let mut world = building_on_broker_4();
    world.apply(&[&[1, 4, 3]]);
    world.assert_outcome("cancelled", "broker 4 has fetched nothing, so check that it can read remote storage");
    assert!((260..270).contains(&world.told_at("being cancelled")));
}

#[test]
fn one_that_stops_after_it_has_begun_stalls_as_any_other() {
    let mut world = tiered(five_brokers().partition("t", &[1, 2, 3], 300 * MIB), false);
    world.at(10, |world| world.kafka.stall(0, BrokerId(4)));
    world.apply(&[&[1, 4, 3]]);
    assert_eq!(world.told_at("being cancelled"), 70);
}

#[test]
fn copies_that_skip_what_is_uploaded_must_fit_at_the_size_that_they_grow_to() {
    for moves in [1, 2] {
        let sketch = five_brokers().partition("t", &[1, 2], 2000 * MIB).partition("t", &[1, 2], 2000 * MIB);
        let mut world = tiered(sketch, true);
        world.approve(&file(&[&[1, 4], &[1, 4]]), &options(), at_most(moves)).expect("both fit as yet");
        assert!(world.state().tasks().all(|(task, _)| task.bytes().0 == 100 * MIB));
        world.kafka.node_mut(BrokerId(4)).dirs[0].other = 6000 * MIB;
        world.finish();
        let outcomes = world.outcomes();
        assert!(outcomes[0] == "done" && outcomes[1].contains("past the hard limit"), "{outcomes:?}");
        assert_eq!(world.kafka.used(BrokerId(4), 0), 6100 * MIB);
    }
}

#[test]
fn a_copy_that_may_need_little_is_not_cancelled_whatever_it_is_thought_to_need() {
    for uploaded in [3900, 500] {
        let mut world = tiered(five_brokers().partition("t", &[1, 3], 4000 * MIB), true);
        world.kafka.parts[0].pending_upload = Some((1000 + uploaded) * MIB);
        world.at(3, |world| {
            world.kafka.stall(0, BrokerId(4));
            world.kafka.kill(BrokerId(3));
        });
        world.cancel_at(15);
        world.accept(&file(&[&[1, 4]]));
        world.run().unwrap();
        world.assert_outcome("left running", "would delete the copy on broker 4");
    }
}
