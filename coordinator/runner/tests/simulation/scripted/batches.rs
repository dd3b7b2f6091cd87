//! Many small moves.

use super::*;

/// How many start at once.
fn first_batch(size: u64, limits: Limits) -> usize {
    let mut world = world_of((0..60).fold(five_brokers(), |it, _| it.partition("t", &[1, 2], size)));
    world.approve(&file(&[&[1, 4][..]; 60]), &options(), limits).expect("it is not refused");
    world.finish();
    assert!(world.is_all_done());
    let first_second = world.told_at("starts");
    let is_first =
        |(at, record): &&(Millis, Record)| at / SECOND == first_second && matches!(record, Record::Starting { .. });
    world.told.iter().take_while(|(_, record)| !matches!(record, Record::Ended { .. })).filter(is_first).count()
}

#[test]
fn small_moves_are_bounded_by_their_bytes_and_large_ones_by_their_number() {
    assert_eq!(first_batch(MIB / 100, limits()), 60);
    assert_eq!(first_batch(10 * MIB, limits()), 8);
    assert_eq!(first_batch(17 * MIB, limits()), 5);
}

#[test]
fn a_limit_that_is_given_counts_every_move() {
    assert_eq!(first_batch(MIB / 100, at_most(7)), 7);
    let moves = MoveLimits { moves_per_broker: Some(5), ..MoveLimits::default() };
    assert_eq!(first_batch(MIB / 100, Limits { moves, ..limits() }), 5);
}

#[test]
fn one_refusal_in_a_batch_costs_only_its_own_move() {
    let mut world = world_of((0..3).fold(five_brokers(), |it, _| it.partition("t", &[1, 2], MIB)));
    world.fates.extend([
        ("reassign", crate::wire::Fate::Refused),
        ("reassign", crate::wire::Fate::Unanswered(Some(59 * SECOND))),
    ]);
    world.apply(&[&[1, 4][..]; 3]);
    assert_eq!(world.outcomes(), ["skipped: CLUSTER_AUTHORIZATION_FAILED", "done", "done"]);
}

#[test]
fn a_controller_that_is_away_for_ten_seconds_costs_no_move() {
    let mut world = world_of((0..3).fold(five_brokers(), |it, _| it.partition("t", &[1, 2], MIB / 100)));
    world.fates = vec![("reassign", crate::wire::Fate::Unsent); 100];
    world.at(10, |world| world.fates.clear());
    world.apply(&[&[1, 4][..]; 3]);
    assert_eq!(world.outcomes(), ["done"; 3]);
}
