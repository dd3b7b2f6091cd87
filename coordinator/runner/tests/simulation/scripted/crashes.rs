//! Crashes, a failing journal, and requests that get no answer.

use super::*;
use crate::wire::Fate;

#[test]
fn after_a_crash_at_any_call_resume_finishes_and_cancel_backs_out() {
    let start = || {
        let mut world = world_of(five_brokers().partition("t", &[1, 2, 3], 30 * MIB));
        world.is_traced = false;
        world.accept(&file(&[&[1, 4, 3]]));
        world
    };
    let mut whole = start();
    whole.finish();
    assert!(whole.calls > 40);
    for (call, cancels) in (1..=whole.calls).flat_map(|call| [(call, false), (call, true)]) {
        let world = start().crashed_and_finished(call, cancels);
        assert!(cancels || world.is_all_done(), "call {call}");
    }
}

#[test]
fn a_request_with_no_answer_is_settled_by_looking() {
    for delay in [Some(0), Some(59 * SECOND), None] {
        let mut world = one_partition();
        world.fates = vec![("reassign", Fate::Unanswered(delay))];
        world.apply(&[&[1, 4, 3]]);
        assert!(world.is_all_done());
    }
}

#[test]
fn a_write_that_lands_late_after_a_crash_is_still_taken_out() {
    let mut world = one_partition();
    world.fates = vec![("write", Fate::Unanswered(Some(25 * SECOND)))];
    world.accept(&file(&[&[1, 4, 3]]));
    world.crash_at(3);
    world.cancel_at(0);
    world.finish();
    assert_eq!(world.kafka.settings().count(), 0);
}

#[test]
fn with_no_journal_nothing_new_starts_but_cancels_and_restores_go_ahead() {
    let mut world = world_of(five_brokers().partition("t", &[1, 2, 3], 300 * MIB).partition("t", &[2, 3], 50 * MIB));
    world.approve(&file(&[&[1, 4, 3], &[2, 5]]), &options(), at_most(1)).unwrap();
    world.at(5, |world| world.journal_is_full = true);
    world.at(10, |world| world.kafka.stall(0, BrokerId(4)));
    assert!(matches!(world.run().unwrap().failure, Some(ballast_executor::RunFailure::Journal(_))));
    assert_eq!([world.replicas(0), world.replicas(1)], [vec![1, 2, 3], vec![2, 3]]);
    assert_eq!(world.kafka.settings().count(), 0);
    world.journal_is_full = false;
    world.finish();
    assert_eq!(world.outcomes()[1], "done");
}

#[test]
fn the_rate_of_an_interrupted_run_can_be_changed() {
    let mut world = one_partition();
    world.accept(&file(&[&[1, 4, 3]]));
    world.crash_at(5);
    assert_eq!(world.retune(Rate(2_000_000)).unwrap().failure, None);
    assert_eq!(world.kafka.setting(&rate_of(4, Key::FollowerRate)), Some("2000000"));
    world.finish();
}
