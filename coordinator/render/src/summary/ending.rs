//! How one move or one cut stands in a run's summary.

use ballast_executor::{CutStage, Outcome, Stage};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Ending {
    Done,
    InPlace,
    Skipped,
    Cancelled,
    Unfinished,
    LeftRunning,
    Running,
    Waiting,
}

impl Ending {
    /// The good ones, and then the others from the gravest down.
    pub(super) const NAMES: [(Self, &str, &str); 8] = [
        (Self::Done, "done", "Stuck followers repaired"),
        (Self::InPlace, "already in place", ""),
        (Self::LeftRunning, "left running", "Left running"),
        (Self::Running, "still running", "Still running, with no guard"),
        (Self::Unfinished, "unfinished", "Unfinished"),
        (Self::Cancelled, "cancelled", "Cancelled"),
        (Self::Skipped, "skipped", "Skipped"),
        (Self::Waiting, "not started", ""),
    ];

    pub(super) fn name(self) -> &'static str {
        Self::NAMES.iter().find(|it| it.0 == self).map_or("", |it| it.1)
    }

    pub(super) fn of(stage: &Stage) -> (Self, Option<&String>) {
        match stage {
            Stage::Waiting => (Self::Waiting, None),
            Stage::Trying { .. } => (Self::Running, None),
            Stage::Started { backing_out, .. } => (Self::Running, backing_out.as_ref()),
            Stage::Ended(outcome) => Self::of_outcome(outcome),
        }
    }

    pub(super) fn of_cut(stage: &CutStage) -> (Self, Option<&String>) {
        match stage {
            CutStage::Waiting => (Self::Waiting, None),
            CutStage::Made => (Self::Running, None),
            CutStage::Ended(outcome) => Self::of_outcome(outcome),
        }
    }

    fn of_outcome(outcome: &Outcome) -> (Self, Option<&String>) {
        match outcome {
            Outcome::Done => (Self::Done, None),
            Outcome::Freed(remedy) => (Self::Done, Some(remedy)),
            Outcome::InPlace => (Self::InPlace, None),
            Outcome::Skipped(reason) => (Self::Skipped, Some(reason)),
            Outcome::Cancelled(reason) => (Self::Cancelled, Some(reason)),
            Outcome::Unfinished(reason) => (Self::Unfinished, Some(reason)),
            Outcome::LeftRunning(reason) => (Self::LeftRunning, Some(reason)),
        }
    }
}
