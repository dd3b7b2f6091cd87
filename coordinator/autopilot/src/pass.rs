//! The past: what earlier passes decided, and what earlier runs moved.

use std::fmt;
use std::time::Duration;

use ballast_model::wording::count;
use ballast_model::{BrokerId, Bytes, PlanKind, TopicPartition};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Action, Note};

/// A run that has ended, whether a pass or a person began it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PastRun {
    /// To the nanosecond, so it tells one run from another.
    pub started_at: Timestamp,
    /// None for a file from elsewhere.
    pub kind: Option<PlanKind>,
    pub ended_at: Timestamp,
    /// Those whose moves were started, whatever came of them.
    pub moved: Vec<TopicPartition>,
    /// The same for those that only changed their order or their leader.
    pub reordered: Vec<TopicPartition>,
    pub demoted: Vec<BrokerId>,
    /// Those whose moves could not be cancelled, and that later runs guard.
    pub left_running: Vec<TopicPartition>,
    pub copied: Bytes,
    pub made_cuts: bool,
    /// How long after its end the replicas that it removed still take up space.
    pub deletion_delay: Duration,
    pub was_cancelled_by_a_person: bool,
}

/// One pass, or several in a row that came to the same.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pass {
    pub at: Timestamp,
    /// How many passes this stands for. The last was at `at`, and the first at `first_at`.
    pub count: u64,
    pub first_at: Timestamp,
    pub steps: Vec<Step>,
    pub notes: Vec<Note>,
    pub failure: Option<String>,
}

/// A plan that a pass made, or a run that it took up again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub kind: Option<PlanKind>,
    pub resumes: bool,
    pub why: String,
    #[serde(default, rename = "emergency")]
    pub is_emergency: bool,
    pub partitions: usize,
    pub planned_bytes: Bytes,
    /// The run that carried it out. None if it was only reported.
    pub run: Option<u32>,
}

impl Pass {
    pub fn new(at: Timestamp) -> Self {
        Self { at, count: 1, first_at: at, steps: Vec::new(), notes: Vec::new(), failure: None }
    }

    /// Whether waiting will not end one of its holds, or it only reported a plan that must not wait.
    pub fn needs_a_person(&self) -> bool {
        self.notes.iter().any(|note| note.hold.needs_a_person())
            || self.steps.iter().any(|step| step.run.is_none() && step.is_urgent())
    }

    /// Whether it only reported a plan, which waits for a person.
    pub fn has_proposal(&self) -> bool {
        self.steps.iter().any(|step| step.run.is_none())
    }

    /// Whether `next` would tell a reader nothing new, so that one entry can stand for both.
    pub fn is_repeated_by(&self, next: &Self) -> bool {
        let gist = |pass: &Self| {
            let steps: Vec<_> = pass.steps.iter().map(|step| (step.kind, step.is_emergency, step.run)).collect();
            (steps, pass.notes.iter().map(|note| note.hold).collect::<Vec<_>>(), pass.failure.is_some())
        };
        gist(self) == gist(next)
    }
}

impl Step {
    /// Taking up an earlier run.
    pub fn resumed(kind: Option<PlanKind>, why: &str, partitions: usize, planned_bytes: Bytes) -> Self {
        Self { kind, resumes: true, why: why.to_owned(), is_emergency: false, partitions, planned_bytes, run: None }
    }

    pub fn is_urgent(&self) -> bool {
        self.is_emergency || self.kind == Some(PlanKind::Repair)
    }

    pub fn planned(action: &Action) -> Self {
        Self {
            kind: action.plan.kind(),
            resumes: false,
            why: action.why.clone(),
            is_emergency: action.is_emergency,
            partitions: action.plan.reassignments().count(),
            planned_bytes: action.plan.summary().map(|summary| summary.copied_bytes).unwrap_or_default(),
            run: None,
        }
    }
}

/// Reads on from "going to" or "would".
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { why, partitions, planned_bytes, .. } = self;
        let what = count(*partitions, "partition");
        match self.kind {
            _ if self.resumes => write!(f, "take up an earlier run, since {why}"),
            Some(PlanKind::Trim) => write!(f, "delete old records, since {why}"),
            Some(PlanKind::Repair) => write!(f, "repair {what}, copying up to {planned_bytes}, since {why}"),
            _ => write!(f, "move {what}, copying {planned_bytes}, since {why}"),
        }
    }
}
