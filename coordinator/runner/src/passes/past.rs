//! Reads from a run's journal what the policy needs to know of it.

use ballast_autopilot::PastRun;
use ballast_executor::{CutStage, Outcome, Stage, StopReason, Task};
use ballast_store::Run;

/// A cancelled move counts in full, so that one that keeps failing neither repeats at once nor escapes the budget.
/// One that a restart of the service backed out has not failed, and may be needed at once.
pub(crate) fn past_run(run: &Run) -> PastRun {
    let was_restarted = run.state.stopping() == Some(&StopReason::Shutdown);
    let was_made = |stage: &CutStage| match stage {
        CutStage::Waiting => false,
        CutStage::Made => true,
        CutStage::Ended(outcome) => !is_untouched(outcome),
    };
    let started = run.state.tasks().filter(|(_, stage)| counts(stage, was_restarted)).map(|(task, _)| task);
    let (reordered, moved): (Vec<&Task>, Vec<&Task>) = started.partition(|task| task.only_reorders());
    let names = |tasks: &[&Task]| tasks.iter().map(|task| task.name.clone()).collect();
    PastRun {
        started_at: run.state.job().started_at,
        kind: run.state.job().kind,
        ended_at: run.written_at,
        moved: names(&moved),
        reordered: names(&reordered),
        demoted: run.state.job().options.demote.clone(),
        copied: moved.iter().map(|task| task.bytes()).sum(),
        left_running: run.state.left_running().map(|task| task.name.clone()).collect(),
        made_cuts: run.state.cuts().any(|(_, stage)| was_made(stage)),
        deletion_delay: run.state.job().limits.deletion_delay,
        was_cancelled_by_a_person: matches!(run.state.stopping(), Some(StopReason::Cancel | StopReason::Interrupt)),
    }
}

fn counts(stage: &Stage, was_restarted: bool) -> bool {
    match stage {
        Stage::Waiting => false,
        Stage::Ended(Outcome::Cancelled(_)) => !was_restarted,
        Stage::Ended(outcome) => !is_untouched(outcome),
        _ => true,
    }
}

fn is_untouched(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::InPlace | Outcome::Skipped(_))
}

#[cfg(test)]
mod tests {
    use ballast_executor::{Job, Journal, Limits, Record, prepare};
    use ballast_model::{Options, Plan};
    use ballast_store::{Gathering, Store};
    use ballast_test_support::Sketch;

    use jiff::Timestamp;

    use super::*;
    use crate::{ClusterState, SharedState};

    /// One run for each reason.
    fn store_of(folder: &tempfile::TempDir, reasons: &[StopReason]) -> Store {
        let (store, plan) = (Store::new(folder.path(), None), Plan { waves: Vec::new(), info: None });
        let snapshot = Sketch::brokers(&["a"], 100).build();
        let job = prepare(&snapshot, &plan, &Options::default(), Limits::default(), Default::default()).job;
        let lock = store.lock().unwrap();
        for (second, reason) in (0..).zip(reasons) {
            let job = Job { started_at: Timestamp::from_second(second).unwrap(), ..job.clone() };
            let run = lock.begin(ballast_store::NewRun::of(&job, &Gathering::default(), &plan)).unwrap();
            lock.journal(&run).append(&[Record::Stopping { reason: reason.clone() }]).unwrap();
        }
        store
    }

    fn by_a_person(store: &Store) -> Vec<bool> {
        let state = ClusterState::new(store.clone(), SharedState::off());
        state.past_runs(Timestamp::MIN).unwrap().iter().map(|run| run.was_cancelled_by_a_person).collect()
    }

    #[test]
    fn ctrl_c_on_a_command_is_a_persons_cancel_and_a_signal_to_the_service_is_not() {
        let folder = tempfile::tempdir().unwrap();
        let store = store_of(&folder, &[StopReason::Interrupt, StopReason::Cancel, StopReason::Shutdown]);
        assert_eq!(by_a_person(&store), [true, true, false]);
    }

    #[test]
    fn a_damaged_journal_hides_no_run_on_either_side_of_it() {
        let folder = tempfile::tempdir().unwrap();
        let store = store_of(&folder, &[StopReason::Cancel, StopReason::Cancel, StopReason::Shutdown]);
        std::fs::write(store.run_folder(2).journal(), "rubbish\nrubbish\n").unwrap();
        assert_eq!(by_a_person(&store), [true, false]);
    }

    #[test]
    fn a_move_that_a_restart_backed_out_gets_no_cool_down() {
        let (cancelled, done) = (Stage::Ended(Outcome::Cancelled(String::new())), Stage::Ended(Outcome::Done));
        assert_eq!([counts(&cancelled, false), counts(&cancelled, true), counts(&done, true)], [true, false, true]);
    }
}
