//! Reads from a run's journal what the policy needs to know of it.

use ballast_autopilot::PastRun;
use ballast_executor::{CutStage, Outcome, Stage, Task};
use ballast_store::Run;

use crate::commands::CANCEL_REASON;

/// A cancelled move counts in full, so that one that keeps failing neither repeats at once nor escapes the budget.
pub(super) fn of(run: &Run) -> PastRun {
    let is_untouched = |outcome: &Outcome| matches!(outcome, Outcome::InPlace | Outcome::Skipped(_));
    let was_started = |stage: &Stage| match stage {
        Stage::Waiting => false,
        Stage::Ended(outcome) => !is_untouched(outcome),
        _ => true,
    };
    let was_made = |stage: &CutStage| match stage {
        CutStage::Waiting => false,
        CutStage::Made => true,
        CutStage::Ended(outcome) => !is_untouched(outcome),
    };
    let started: Vec<&Task> = run.state.tasks().filter(|(_, stage)| was_started(stage)).map(|(task, _)| task).collect();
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
