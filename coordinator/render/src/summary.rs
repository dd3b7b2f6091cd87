//! How a run ended. It is its own JSON, so that `cancel` can show the summary of a run in another process.

use std::collections::BTreeSet;
use std::path::Path;

use ballast_check::{LeftReplica, Remains};
use ballast_executor::{CutStage, Outcome, Stage, State};
use ballast_formats::text::{printable, shell_word};
use ballast_model::{BrokerId, Bytes};
use serde::{Deserialize, Serialize};

use crate::cuts::method_name;
use crate::drained;
use crate::layout::{Style, Tone, count};
use crate::progress::connected;
use crate::verdict::{headline, paragraphs, section};

/// For each list, so that many of one kind cannot hide one of another.
const MOST_LINES: usize = 8;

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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Ending {
    Done,
    InPlace,
    Skipped,
    Cancelled,
    Unfinished,
    LeftRunning,
    Running,
    Waiting,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Owed {
    owner: String,
    key: String,
    original: Option<String>,
    restore_command: Option<String>,
}

impl Ending {
    /// The good ones, and then the others from the gravest down.
    const NAMES: [(Self, &str, &str); 8] = [
        (Self::Done, "done", "Stuck followers repaired"),
        (Self::InPlace, "already in place", ""),
        (Self::LeftRunning, "left running", "Left running"),
        (Self::Running, "still running", "Still running, with no guard"),
        (Self::Unfinished, "unfinished", "Unfinished"),
        (Self::Cancelled, "cancelled", "Cancelled"),
        (Self::Skipped, "skipped", "Skipped"),
        (Self::Waiting, "not started", ""),
    ];

    fn name(self) -> &'static str {
        Self::NAMES.iter().find(|it| it.0 == self).map_or("", |it| it.1)
    }

    fn of(stage: &Stage) -> (Self, Option<&String>) {
        match stage {
            Stage::Waiting => (Self::Waiting, None),
            Stage::Trying { .. } => (Self::Running, None),
            Stage::Started { backing_out, .. } => (Self::Running, backing_out.as_ref()),
            Stage::Ended(outcome) => Self::of_outcome(outcome),
        }
    }

    fn of_cut(stage: &CutStage) -> (Self, Option<&String>) {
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

impl RunSummary {
    pub fn new(number: u32, state: &State, failure: Option<String>) -> Self {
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
            stopped: state.stopping().map(str::to_owned),
            copied_bytes: moves.iter().filter(|it| it.result == Ending::Done).map(|it| it.bytes).sum(),
            warnings: state.warnings().to_vec(),
            owed: owed.collect(),
            cuts: cuts.collect(),
            failure,
            moves,
            ..Self::of_no_run()
        }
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
        }
    }

    /// Each is None if it could not be written.
    pub fn with_files(self, record: Option<&Path>, rollback: Option<&Path>) -> Self {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        Self { record: record.map(text), rollback: rollback.map(text), ..self }
    }

    /// `connection` is the flags by which Kafka's own tools reach the cluster, quoted for a shell.
    pub fn with_connection(mut self, connection: &str) -> Self {
        for command in self.owed.iter_mut().filter_map(|owed| owed.restore_command.as_mut()) {
            *command = connected(command, connection);
        }
        self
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

    pub fn with_drain_unproved(self, why: String) -> Self {
        Self { success: false, drain_unproved: Some(why), ..self }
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

    pub fn text(&self, style: Style) -> String {
        let Some(number) = self.run else {
            return headline(style, Tone::Good, "Nothing to do: no run is unfinished, and no setting is owed.");
        };
        let (tone, ruling) = self.ruling(number);
        let field = |lead, text: Option<&str>| text.map(|text| style.wrap(lead, &printable(text))).unwrap_or_default();
        // Never wrapped, so that it can be copied.
        let file = |lead, path: &Option<String>| path.iter().map(|it| format!("{lead}{}\n", shell_word(it))).collect();
        let tells_of_moves = !self.only_restored && !self.moves.is_empty();
        let rollback = self.rollback.clone().filter(|_| tells_of_moves);
        let files: [String; 2] = [file("  Record    ", &self.record), file("  Rollback  ", &rollback)];
        let top = headline(style, tone, &ruling)
            + &field("  Failure   ", self.failure.as_deref())
            + &field("  Stopped   ", self.stopped.as_deref().filter(|_| !self.only_restored))
            + &field("  Moves     ", tells_of_moves.then_some(&self.tally()))
            + &field("  Copied    ", tells_of_moves.then_some(&self.copied_bytes.to_string()))
            + &field("  Settings  ", self.owed.is_empty().then_some("none of this run's is left"))
            + &files.concat();
        let warnings: Vec<_> = self.warnings.iter().map(|warning| printable(warning).into_owned()).collect();
        let warnings = section(style, "Warnings", &style.bullets(&warnings, MOST_LINES, "warnings"));
        let lists = Ending::NAMES.iter().filter(|(_, _, title)| tells_of_moves && !title.is_empty());
        let lists = lists.map(|&(ending, _, title)| section(style, title, &self.list(ending, style)));
        let end = [warnings, self.debts(style), self.drain_text(style)];
        paragraphs([top, self.cut_list(style)].into_iter().chain(lists).chain(end))
    }

    /// What is left on the drained brokers, and whether they can be stopped. Empty for any other plan.
    pub fn drain_text(&self, style: Style) -> String {
        let Some(why) = &self.drain_unproved else { return drained::text(&self.drained, style) };
        let text = format!(
            "Stop no broker until `ballast verify` shows it empty. The cluster could not be read after the run: {}",
            printable(why)
        );
        headline(style, Tone::Bad, &text)
    }

    /// What the run did, in a few sentences.
    pub(crate) fn facts(&self) -> Vec<String> {
        let moves = (!self.moves.is_empty()).then(|| format!("Moves: {}; {} copied.", self.tally(), self.copied_bytes));
        let cuts = self.cuts.iter().map(|cut| match cut.freed_bytes {
            Some(bytes) => format!("Cut {}, freeing about {bytes}.", cut.topic),
            None => format!("The cut of {}: {}.", cut.topic, cut.result.name()),
        });
        let stopped = self.stopped.iter().map(|why| format!("Stopped: {why}."));
        moves.into_iter().chain(cuts).chain(stopped).collect()
    }

    pub(crate) fn record(&self) -> Option<&str> {
        self.record.as_deref()
    }

    pub(crate) fn ruling(&self, number: u32) -> (Tone, String) {
        let (tone, ruling) = match () {
            () if self.has_failed() && self.finished => (Tone::Bad, "has ended, but could not record that."),
            () if self.has_failed() => (Tone::Bad, "could not go on."),
            () if self.only_restored && self.success => (Tone::Good, "owes nothing more: its settings are restored."),
            () if self.only_restored => (Tone::Bad, "still has settings to restore."),
            () if self.success && self.moves.is_empty() && !self.cuts.is_empty() => {
                (Tone::Good, "is done: every cut is made.")
            }
            () if self.success => (Tone::Good, "is done: every partition is in place and in sync."),
            () if !self.is_clean() => (Tone::Bad, "has ended, but left something that needs a look."),
            () if self.stopped.is_some() && self.cuts.iter().any(|cut| cut.result == Ending::Done) => {
                (Tone::Warning, "has backed out cleanly. Cuts and moves that were done stay done.")
            }
            () if self.stopped.is_some() => (Tone::Warning, "has backed out cleanly. Moves that were done stay done."),
            () if self.drain_unproved.is_some() => (Tone::Warning, "has ended, but the drain is not proved."),
            () => (Tone::Warning, "is done in part. A new plan takes up what is left."),
        };
        (tone, format!("Run {number} {ruling}"))
    }

    fn ended_as(&self, ending: Ending) -> impl Iterator<Item = &Move> {
        self.moves.iter().filter(move |it| it.result == ending)
    }

    fn tally(&self) -> String {
        let counts = Ending::NAMES.iter().map(|&(ending, name, _)| (self.ended_as(ending).count(), name));
        counts.filter(|(count, _)| *count > 0).map(|(n, name)| format!("{n} {name}")).collect::<Vec<_>>().join(", ")
    }

    fn list(&self, ending: Ending, style: Style) -> String {
        let line = |it: &Move| {
            let reason = it.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            printable(&format!("{}-{}{reason}", it.topic, it.partition)).into_owned()
        };
        // Of those that are done, only a stuck follower has more to say: which remedy worked.
        let listed = self.ended_as(ending).filter(|it| ending != Ending::Done || it.reason.is_some());
        style.bullets(&listed.map(line).collect::<Vec<_>>(), MOST_LINES, "moves")
    }

    /// In full, since each is a topic that may have lost records.
    fn cut_list(&self, style: Style) -> String {
        let line = |cut: &CutResult| {
            let result = match cut.result {
                Ending::InPlace => "nothing was left to delete",
                ending => ending.name(),
            };
            let about = if cut.rough { "roughly" } else { "about" };
            let freed = cut.freed_bytes.map(|bytes| format!(", {about} {bytes} freed"));
            let detail = freed.or(cut.reason.as_ref().map(|reason| format!(": {reason}"))).unwrap_or_default();
            style.wrap("  - ", &printable(&format!("{}: {result}{detail}", cut.topic)))
        };
        section(style, "Cuts", &self.cuts.iter().filter(|_| !self.only_restored).map(line).collect::<String>())
    }

    fn debts(&self, style: Style) -> String {
        if self.owed.is_empty() {
            return String::new();
        }
        let line = |Owed { owner, key, original, .. }: &Owed| {
            printable(&format!("{key} of {owner}, which was {}", original.as_deref().unwrap_or("unset"))).into_owned()
        };
        let mut body = style.bullets(&self.owed.iter().map(line).collect::<Vec<_>>(), MOST_LINES, "settings")
            + &style.wrap("  ", "Once the brokers answer, `ballast resume` restores what is owed.");
        let commands = self.owed.iter().filter_map(|owed| owed.restore_command.as_deref());
        let commands: String = commands.map(|command| format!("    {}\n", printable(command))).collect();
        if !commands.is_empty() {
            let alarm = "RETENTION IS STILL CUT, and Kafka goes on deleting. To restore it by hand:";
            body += &(style.wrap("  ", &style.paint(Tone::Bad, alarm)) + &commands);
        }
        section(style, &format!("Still to restore: {}", count(self.owed.len(), "setting")), &body)
    }
}
