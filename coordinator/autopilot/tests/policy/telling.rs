//! What lasts over many passes is told once.

use ballast_autopilot::{Findings, Hold, Memory, Note, Pass, Policy, Step, Untold};
use ballast_model::{BrokerId, Bytes, Plan, Reassignment, TopicPartition};
use ballast_test_support::Sketch;
use jiff::{SignedDuration, Timestamp};

fn held(holds: &[Hold]) -> Pass {
    let notes = holds.iter().map(|&hold| Note { hold, text: String::new() }).collect();
    Pass { notes, ..Pass::new(Timestamp::UNIX_EPOCH) }
}

fn ended(pass: &Pass) -> Findings<'_> {
    Findings { pass, has_ended: true, has_emergency: false, proposal: None, failed_run: None, interrupted_run: None }
}

/// The passes that told something. Each reads what the last one stored.
fn telling(passes: &[&[Hold]]) -> Vec<usize> {
    let mut stored = "{}".to_owned();
    let mut tells = |holds| {
        let mut memory: Memory = serde_json::from_str(&stored).expect("it was stored whole");
        let untold = memory.take_untold(ended(&held(holds)));
        stored = serde_json::to_string(&memory).expect("it can be stored");
        !untold.is_empty()
    };
    (0..passes.len()).filter(|&index| tells(passes[index])).collect()
}

#[test]
fn a_hold_is_told_again_only_after_a_pass_has_found_it_over() {
    use Hold::{Brake, OutOfReach, Paused, Waiting, Window};
    assert_eq!(telling(&[&[Waiting], &[Brake], &[Brake], &[Paused], &[Brake], &[Window], &[Brake]]), [1, 6]);
    assert_eq!(telling(&[&[OutOfReach], &[Window], &[OutOfReach], &[], &[OutOfReach]]), [0, 4]);
}

#[test]
fn a_hold_is_told_again_when_another_broker_is_dead_or_a_disk_becomes_an_emergency() {
    let mut memory = Memory::default();
    let mut tells = |down: usize, holds: &[Hold], has_emergency| {
        let mut snapshot = Sketch::brokers(&[""; 3], 100).build();
        snapshot.brokers.iter_mut().take(down).for_each(|broker| broker.alive = false);
        memory.observe(&mut snapshot, &Policy::default());
        !memory.take_untold(Findings { has_emergency, ..ended(&held(holds)) }).is_empty()
    };
    let (full, waiting) = (&[Hold::FullDisk], &[Hold::Waiting, Hold::FullDisk]);
    assert_eq!([tells(1, waiting, false), tells(1, full, false)], [true, false]);
    assert_eq!([tells(2, waiting, false), tells(2, full, false), tells(1, full, false)], [false, true, false]);
    assert_eq!([tells(1, full, true), tells(1, full, false), tells(1, full, true)], [true, false, false]);
}

#[test]
fn a_proposal_is_told_again_when_it_changes_or_becomes_urgent() {
    let mut memory = Memory::default();
    let mut tells = |broker, is_emergency| {
        let entry = Reassignment::to_brokers(TopicPartition::new("t", 0), vec![BrokerId(broker)]);
        let plan = Plan { waves: vec![vec![entry]], info: None };
        let pass = Pass { steps: vec![Step { is_emergency, ..Step::resumed(None, "", 1, Bytes(1)) }], ..held(&[]) };
        let untold = memory.take_untold(Findings { proposal: Some(&plan), ..ended(&pass) });
        memory.take_untold(ended(&held(&[Hold::Window])));
        untold == [Untold::Proposal]
    };
    let told = [tells(1, false), tells(1, false), tells(2, false), tells(2, true), tells(2, false), tells(2, true)];
    assert_eq!(told, [true, false, true, true, false, false]);
}

#[test]
fn failing_passes_are_told_once_they_have_lasted_and_a_failing_run_at_once() {
    let (mut memory, minute) = (Memory::default(), |n| Timestamp::UNIX_EPOCH + SignedDuration::from_mins(n));
    let mut pass = |at, fails: bool, failed_run| {
        let pass = Pass { failure: fails.then(String::new), ..Pass::new(minute(at)) };
        memory.take_untold(Findings { failed_run, interrupted_run: failed_run, ..ended(&pass) })
    };
    assert_eq!([pass(0, true, None), pass(5, false, None), pass(10, true, None), pass(20, true, None)].concat(), []);
    assert_eq!([pass(25, true, None), pass(60, true, None)], [vec![Untold::FailingSince(minute(10))], vec![]]);
    assert_eq!(pass(65, false, None), []);
    assert_eq!([pass(70, true, Some(4)), pass(99, true, Some(4))], [vec![Untold::FailedRun(4)], vec![]]);
}
