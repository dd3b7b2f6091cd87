//! How a run ended. It is its own JSON, so that `cancel` can show the summary of a run in another process.

mod brief;
mod ending;
mod freeing;
mod text;

use std::collections::BTreeSet;
use std::path::Path;

use ballast_check::{LeftReplica, Remains};
use ballast_executor::{Outcome, RunFailure, Stage, State};
use ballast_model::{BrokerId, Bytes};
use serde::{Deserialize, Serialize};

use self::ending::Ending;
pub use self::freeing::{EndTimes, ToFree, still_to_free};
use crate::CommandFlags;
use crate::cuts::method_name;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunSummary {
    version: u64,
    /// None if there was nothing to do.
    run: Option<u32>,
    success: bool,
    finished: bool,
    failure: Option<String>,
    stopped: Option<String>,
    copied_bytes: Bytes,
    moves: Vec<Move>,
    #[serde(default)]
    cuts: Vec<CutResult>,
    /// The run had ended before, and this command only restored settings.
    #[serde(default)]
    only_restored: bool,
    warnings: Vec<String>,
    owed: Vec<Owed>,
    record: Option<String>,
    rollback: Option<String>,
    /// One for each broker or log dir that the plan drains.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    drained: Vec<Remains>,
    /// Why the cluster could not be read after a drain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    drain_unproved: Option<String>,
    /// As the run ended. None in the history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    to_be_freed: Option<Vec<ToFree>>,
    /// The file to verify, if the drain is not proved.
    #[serde(skip)]
    plan: String,
    #[serde(skip)]
    flags: CommandFlags,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Move {
    topic: String,
    partition: i32,
    from: Vec<BrokerId>,
    to: Vec<BrokerId>,
    bytes: Bytes,
    result: Ending,
    reason: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct CutResult {
    topic: String,
    method: String,
    /// As predicted just before the cut. None unless it is done.
    freed_bytes: Option<Bytes>,
    rough: bool,
    result: Ending,
    reason: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Owed {
    owner: String,
    key: String,
    original: Option<String>,
    restore_command: Option<String>,
}

impl RunSummary {
    pub fn new(number: u32, state: &State, failure: Option<&RunFailure>) -> Self {
        let moves = state.tasks().map(|(task, stage)| {
            let (result, reason) = Ending::of(stage);
            let (topic, partition) = (task.name.topic.clone(), task.name.partition);
            let (from, to) = (task.from.clone(), task.to.clone());
            let reason = reason.cloned().or_else(|| task.replacement().filter(|_| result == Ending::Done));
            let is_freed = matches!(stage, Stage::Ended(Outcome::Freed(_)));
            let (to, bytes) = if is_freed { (from.clone(), Bytes::ZERO) } else { (to, task.bytes()) };
            Move { topic, partition, from, to, bytes, result, reason }
        });
        let moves: Vec<Move> = moves.collect();
        let cuts = state.cuts().map(|(cut, stage)| {
            let (result, reason) = Ending::of_cut(stage);
            let (topic, method) = (cut.topic.clone(), method_name(cut.method).to_owned());
            let freed_bytes = (result == Ending::Done).then(|| cut.freed_bytes());
            CutResult { topic, method, freed_bytes, rough: cut.rough, result, reason: reason.cloned() }
        });
        let owed = state.owed().map(|claim| Owed {
            owner: claim.setting.owner.to_string(),
            key: claim.setting.key.name().to_owned(),
            original: claim.original.clone(),
            restore_command: claim.restore_command(),
        });
        Self {
            run: Some(number),
            success: state.is_success() && failure.is_none(),
            finished: state.is_finished(),
            stopped: state.stopping().map(ToString::to_string),
            copied_bytes: moves.iter().filter(|it| it.result == Ending::Done).map(|it| it.bytes).sum(),
            warnings: state.warnings().iter().map(ToString::to_string).collect(),
            owed: owed.collect(),
            cuts: cuts.collect(),
            failure: failure.map(ToString::to_string),
            moves,
            ..Self::of_no_run()
        }
    }

    pub fn has_run(&self) -> bool {
        self.run.is_some()
    }

    /// For a command that found nothing to do.
    pub fn of_no_run() -> Self {
        Self {
            version: 1,
            run: None,
            success: true,
            finished: true,
            failure: None,
            stopped: None,
            copied_bytes: Bytes::ZERO,
            moves: Vec::new(),
            cuts: Vec::new(),
            only_restored: false,
            warnings: Vec::new(),
            owed: Vec::new(),
            record: None,
            rollback: None,
            drained: Vec::new(),
            drain_unproved: None,
            to_be_freed: None,
            plan: String::new(),
            flags: CommandFlags::default(),
        }
    }

    /// Each is None if it could not be written.
    pub fn with_files(self, record: Option<&Path>, rollback: Option<&Path>) -> Self {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        Self { record: record.map(text), rollback: rollback.map(text), ..self }
    }

    /// Completes every command that it suggests.
    pub fn with_flags(mut self, flags: &CommandFlags) -> Self {
        let texts = (self.moves.iter_mut().map(|it| &mut it.reason))
            .chain(self.cuts.iter_mut().map(|it| &mut it.reason))
            .chain(self.owed.iter_mut().map(|it| &mut it.restore_command))
            .chain([&mut self.failure, &mut self.stopped]);
        texts.flatten().chain(&mut self.warnings).for_each(|text| *text = flags.complete(text));
        Self { flags: flags.clone(), ..self }
    }

    pub fn with_space_to_free(self, space: Vec<ToFree>) -> Self {
        Self { to_be_freed: Some(space), ..self }
    }

    /// For a run that had ended with `old_warnings`, all told at the time: only what it still owes counts now.
    pub fn only_restored(mut self, old_warnings: usize) -> Self {
        self.warnings.drain(..old_warnings.min(self.warnings.len()));
        Self { only_restored: true, success: self.owed.is_empty() && !self.has_failed(), ..self }
    }

    /// A drain that leaves a replica is no success, however its moves went.
    pub fn with_drained(self, drained: Vec<Remains>) -> Self {
        Self { success: self.success && drained.iter().all(Remains::is_empty), drained, ..self }
    }

    pub fn with_drain_unproved(self, why: String, plan: &Path) -> Self {
        Self { success: false, drain_unproved: Some(why), plan: plan.to_string_lossy().into_owned(), ..self }
    }

    /// Whether the run saw the move of one of these done.
    pub fn has_moved_any<'a>(&self, mut replicas: impl Iterator<Item = &'a LeftReplica>) -> bool {
        let done: BTreeSet<_> = self.ended_as(Ending::Done).map(|it| (it.topic.as_str(), it.partition)).collect();
        replicas.any(|replica| done.contains(&(replica.name.topic.as_str(), replica.name.partition)))
    }

    pub fn is_success(&self) -> bool {
        self.success
    }

    pub fn is_finished(&self) -> bool {
        self.finished
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    /// Whether every partition is as it was or as planned, no cut was left half made, and every setting is as it was.
    pub fn is_clean(&self) -> bool {
        let is_loose = |result| matches!(result, Ending::Unfinished | Ending::LeftRunning);
        let mut results = self.moves.iter().map(|it| it.result).chain(self.cuts.iter().map(|it| it.result));
        self.finished && !self.has_failed() && self.owed.is_empty() && !results.any(is_loose)
    }

    pub(crate) fn record(&self) -> Option<&str> {
        self.record.as_deref()
    }

    fn ended_as(&self, ending: Ending) -> impl Iterator<Item = &Move> {
        self.moves.iter().filter(move |it| it.result == ending)
    }
}
