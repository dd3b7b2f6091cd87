//! Plans that even out leadership.

use super::*;
use crate::kafka::Actor;
use crate::wire::Fate;

/// Broker 1 leads both partitions, and the plan hands one to broker 2. Returns that one's number too.
fn skewed() -> (World, Plan, usize) {
    let world = world_of(Sketch::brokers(&[""; 2], DISK).partition("t", &[1, 2], MIB).partition("t", &[1, 2], MIB));
    let plan = ballast_planner::even_leaders(&world.snapshot(), &options()).expect("it is planned");
    let part = world.kafka.number(&plan.waves[0][0].name);
    (world, plan, part)
}

fn leader(world: &World, part: usize) -> Option<i32> {
    world.kafka.parts[part].meta.leader.map(|broker| broker.0)
}

#[test]
fn the_first_replica_is_elected_though_views_lag_and_requests_get_lost() {
    let (mut world, plan, part) = skewed();
    (world.weather.lag, world.weather.lag_is_steady) = (4 * SECOND, true);
    world.fates = vec![("elect", Fate::Unsent), ("elect", Fate::Unanswered(None))];
    world.accept(&plan);
    world.finish();
    assert!(world.is_all_done() && world.fates.is_empty(), "{:?}", world.outcomes());
    assert_eq!((leader(&world, part), leader(&world, 1 - part)), (Some(2), Some(1)));
}

#[test]
fn a_list_that_is_in_place_still_gets_its_election_and_only_once() {
    let (mut world, plan, part) = skewed();
    world.kafka.reassign(part, &ids(&[2, 1]), Actor::Colleague).expect("it only reorders");
    world.accept(&plan);
    world.finish();
    assert_eq!((world.is_all_done(), leader(&world, part)), (true, Some(2)));
    world.accept(&plan);
    world.finish();
    world.assert_outcome("already in place", "");
}

#[test]
fn a_refused_or_stalled_election_is_unfinished() {
    for (fates, words) in [(vec![Fate::Refused], "AUTHORIZATION"), (vec![Fate::Unsent; 100], "has stalled")] {
        let (mut world, plan, part) = skewed();
        world.fates = fates.into_iter().map(|fate| ("elect", fate)).collect();
        world.accept(&plan);
        world.finish();
        world.assert_outcome("unfinished", words);
        assert_eq!(leader(&world, part), Some(1));
    }
}

#[test]
fn a_first_replica_that_falls_behind_is_not_elected() {
    let (mut world, plan, part) = skewed();
    world.fates = vec![("elect", Fate::Unsent)];
    world.at(3, move |world| world.kafka.stall(part, BrokerId(2)));
    world.accept(&plan);
    world.finish();
    world.assert_outcome("unfinished", "it is not in sync");
}

#[test]
fn an_election_is_held_after_a_crash_but_not_while_backing_out() {
    for (cancels, kind, elected) in [(false, "done", 2), (true, "unfinished", 1)] {
        let (mut world, plan, part) = skewed();
        world.fates = vec![("elect", Fate::Unsent)];
        world.accept(&plan);
        world.crash_at(3);
        world.commands.extend(cancels.then(|| Command::Cancel("interrupted".to_owned().into())));
        world.finish();
        world.assert_outcome(kind, "");
        assert_eq!(leader(&world, part), Some(elected));
    }
}
