//! What passes and runs did, and why. [`History`] is its own JSON.

pub(crate) mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ballast_autopilot::{Note, Pass, Step};
use ballast_executor::State;
use ballast_model::PlanKind;
use jiff::Timestamp;
use serde::Serialize;

pub use self::text::pause_notice;
use crate::{CommandFlags, RunSummary};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct History {
    version: u64,
    /// The cluster's folder in the state dir.
    pub folder: String,
    pub paused: Option<Paused>,
    /// How many older entries are left out.
    #[serde(rename = "earlier_count")]
    pub earlier: usize,
    /// Newest last.
    pub entries: Vec<HistoryEntry>,
    /// What could not be read.
    pub problems: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Paused {
    /// None if the pause cannot be read.
    pub since: Option<Timestamp>,
    pub reason: Option<String>,
}

/// A pass, several in a row that came to the same, or a run that no pass began.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct HistoryEntry {
    pub by: Author,
    pub first_at: Timestamp,
    pub at: Timestamp,
    pub count: u64,
    pub steps: Vec<Step>,
    /// Those that the entry began or took up, as they stand now.
    pub runs: Vec<RunRecord>,
    pub notes: Vec<Note>,
    pub failure: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    Pass,
    Person,
    /// The run is older than every pass on record, so the one that began it may have been pruned.
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct RunRecord {
    #[serde(rename = "run")]
    pub number: u32,
    /// None for a file from elsewhere.
    pub kind: Option<PlanKind>,
    pub started_at: Timestamp,
    /// When its journal last grew.
    pub written_at: Timestamp,
    pub under_way: bool,
    pub summary: RunSummary,
}

impl RunRecord {
    /// `is_held` is whether a process has the cluster's lock.
    pub fn new(number: u32, state: &State, written_at: Timestamp, is_held: bool, record: Option<&Path>) -> Self {
        Self {
            number,
            kind: state.job().kind,
            started_at: state.job().started_at,
            written_at,
            under_way: is_held && !state.is_finished(),
            summary: RunSummary::new(number, state, None).with_files(record, None),
        }
    }
}

impl History {
    /// Keeps the `last` newest entries. `has_passes` is whether a pass was ever made, on record or not.
    pub fn new(folder: &Path, passes: Vec<Pass>, has_passes: bool, runs: &[RunRecord], last: usize) -> Self {
        let steps = passes.iter().flat_map(|pass| &pass.steps);
        let begun: BTreeSet<u32> = steps.filter(|step| !step.resumes).filter_map(|step| step.run).collect();
        let on_record = |run: &RunRecord| passes.first().is_some_and(|oldest| oldest.first_at <= run.started_at);
        let author = |run| if !has_passes || on_record(run) { Author::Person } else { Author::Unknown };
        let others = runs.iter().filter(|run| !begun.contains(&run.number));
        let mut entries: Vec<_> = others.map(|run| HistoryEntry::of_run(run, author(run))).collect();
        let runs = runs.iter().map(|run| (run.number, run)).collect();
        entries.extend(passes.into_iter().map(|pass| HistoryEntry::of_pass(pass, &runs)));
        entries.sort_by_key(|entry| entry.at);
        let earlier = entries.len().saturating_sub(last);
        entries.drain(..earlier);
        let folder = folder.to_string_lossy().into_owned();
        Self { version: 1, folder, paused: None, earlier, entries, problems: Vec::new() }
    }

    /// Completes every command that it suggests.
    pub fn with_flags(mut self, flags: &CommandFlags) -> Self {
        let complete = |text: &mut String| *text = flags.complete(text);
        for entry in &mut self.entries {
            entry.notes.iter_mut().map(|note| &mut note.text).chain(&mut entry.failure).for_each(complete);
            let runs = std::mem::take(&mut entry.runs).into_iter();
            entry.runs = runs.map(|run| RunRecord { summary: run.summary.with_flags(flags), ..run }).collect();
        }
        self.problems.iter_mut().for_each(complete);
        self
    }
}

impl HistoryEntry {
    pub(crate) fn of_pass(pass: Pass, runs: &BTreeMap<u32, &RunRecord>) -> Self {
        let Pass { at, count, first_at, steps, notes, failure, .. } = pass;
        let runs = steps.iter().filter_map(|step| runs.get(&step.run?)).map(|&run| run.clone()).collect();
        Self { by: Author::Pass, first_at, at, count, steps, runs, notes, failure }
    }

    fn of_run(run: &RunRecord, by: Author) -> Self {
        Self { by, runs: vec![run.clone()], ..Self::of_pass(Pass::new(run.started_at), &BTreeMap::new()) }
    }
}
