//! Reads from a run's journal what the policy needs to know of it.

use ballast_autopilot::PastRun;
use ballast_executor::{CutStage, Outcome, Stage, Task};
use ballast_render::CANCEL_REASON;
use ballast_store::Run;

use crate::running::SIGNAL_REASON;

/// A cancelled move counts in full, so that one that keeps failing neither repeats at once nor escapes the budget.
/// One that a restart of the service backed out has not failed, and may be needed at once.
pub(super) fn of(run: &Run) -> PastRun {
    let was_signalled = run.state.stopping() == Some(SIGNAL_REASON);
    let was_made = |stage: &CutStage| match stage {
        CutStage::Waiting => false,
        CutStage::Made => true,
        CutStage::Ended(outcome) => !is_untouched(outcome),
    };
    let started: Vec<&Task> =
        run.state.tasks().filter(|(_, stage)| counts(stage, was_signalled)).map(|(task, _)| task).collect();
    PastRun {
        kind: run.state.job().kind,
        ended_at: run.written_at,
        moved: started.iter().map(|task| task.name.clone()).collect(),
        copied: started.iter().map(|task| task.bytes()).sum(),
        made_cuts: run.state.cuts().any(|(_, stage)| was_made(stage)),
        deletion_delay: run.state.job().limits.deletion_delay,
        was_cancelled_by_a_person: run.state.stopping() == Some(CANCEL_REASON),
    }
}

fn counts(stage: &Stage, was_signalled: bool) -> bool {
    match stage {
        Stage::Waiting => false,
        Stage::Ended(Outcome::Cancelled(_)) => !was_signalled,
        Stage::Ended(outcome) => !is_untouched(outcome),
        _ => true,
    }
}

fn is_untouched(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::InPlace | Outcome::Skipped(_))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_move_that_a_signal_backed_out_gets_no_cool_down() {
        let (cancelled, done) = (Stage::Ended(Outcome::Cancelled(String::new())), Stage::Ended(Outcome::Done));
        assert_eq!([counts(&cancelled, false), counts(&cancelled, true), counts(&done, true)], [true, false, true]);
    }
}
