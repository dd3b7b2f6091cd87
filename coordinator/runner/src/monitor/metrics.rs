//! The latest of everything that is shown. None always means unknown.

use std::collections::BTreeMap;
use std::time::Duration;

use ballast_autopilot::Pass;
use ballast_diagnose::{Problem, TrafficSurvey, diagnose};
use ballast_executor::Progress;
use ballast_model::{Broker, DiskTable, Forecast, Place, PlanKind, Snapshot};
use ballast_render::RunSummary;
use jiff::Timestamp;

#[derive(Debug, Default, Clone)]
pub struct Metrics {
    /// Whether plans are carried out.
    pub applies: bool,
    pub expects_agents: bool,
    /// Whether the cluster answered the latest look.
    pub is_reachable: bool,
    /// They stay while the cluster is unreachable, so that an alert on a full disk does not end with its broker.
    pub disks: Option<Disks>,
    pub health: Option<Health>,
    pub until_full: UntilFull,
    /// At the last pass.
    pub traffic: Option<TrafficSurvey>,
    pub last_pass: Option<LastPass>,
    /// Since the process began. None in one that makes a single pass.
    pub pass_counts: Option<BTreeMap<PassResult, u64>>,
    /// The run that this process is driving.
    pub active_run: Option<ActiveRun>,
    /// The newest in the state dir, whoever began it. None if there is none, too.
    pub last_run: Option<LastRun>,
    pub is_state_readable: Option<bool>,
}

#[derive(Debug, Clone)]
pub struct Disks {
    pub seen_at: Timestamp,
    pub brokers: Vec<Broker>,
}

/// How many partitions have each problem, as their worst.
#[derive(Debug, Clone)]
pub struct Health(pub BTreeMap<Problem, usize>);

/// The disks that will be full. Only a pass sees the topics, which the forecast needs.
#[derive(Debug, Default, Clone)]
pub struct UntilFull(pub Vec<(Place, Duration)>);

#[derive(Debug, Clone)]
pub struct LastPass {
    pub pass: Pass,
    pub ended_at: Timestamp,
    pub result: PassResult,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PassResult {
    Done,
    Partial,
    Failed,
}

#[derive(Debug, Clone)]
pub struct ActiveRun {
    pub progress: Progress,
    /// When it began, copied something or ended a move.
    pub advanced_at: Timestamp,
}

/// What its journal says.
#[derive(Debug, Clone)]
pub struct LastRun {
    pub kind: Option<PlanKind>,
    pub result: RunResult,
    pub written_at: Timestamp,
    /// The settings that it has changed and not yet restored.
    pub owed_settings: usize,
    /// Those of them that lower a topic's retention.
    pub cuts_in_force: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RunResult {
    Unfinished,
    Done,
    /// By a person.
    Cancelled,
    /// It ended with something left undone.
    Failed,
}

impl Metrics {
    /// Takes the disks of a snapshot that may lack topics. A look that was slow does not replace a newer one.
    pub fn see_disks(&mut self, snapshot: &Snapshot) {
        self.is_reachable = true;
        if self.disks.as_ref().is_none_or(|disks| disks.seen_at <= snapshot.taken_at) {
            self.disks = Some(Disks { seen_at: snapshot.taken_at, brokers: snapshot.brokers.clone() });
        }
    }

    pub fn end_pass(&mut self, pass: LastPass) {
        if let Some(counts) = &mut self.pass_counts {
            *counts.entry(pass.result).or_default() += 1;
        }
        self.last_pass = Some(pass);
    }
}

impl Health {
    pub fn of(snapshot: &Snapshot) -> Self {
        let mut counts = BTreeMap::new();
        for problem in diagnose(snapshot).iter().filter_map(|diagnosis| diagnosis.problem) {
            *counts.entry(problem).or_default() += 1;
        }
        Self(counts)
    }
}

impl UntilFull {
    pub fn of(snapshot: &Snapshot) -> Self {
        let disks = DiskTable::new(snapshot);
        let forecast = Forecast::new(snapshot, &disks);
        let timed = disks.iter().filter_map(|(index, it)| Some((it.place(), forecast.time_until_full(&disks, index)?)));
        Self(timed.collect())
    }
}

impl PassResult {
    /// `runs` are those that the pass drove.
    pub(crate) fn of(pass: &Pass, runs: &[RunSummary]) -> Self {
        let needs_a_person = pass.notes.iter().any(|note| note.hold.needs_a_person());
        match pass.failure {
            Some(_) => Self::Failed,
            None if needs_a_person || !runs.iter().all(RunSummary::is_success) => Self::Partial,
            None => Self::Done,
        }
    }
}

impl LastPass {
    /// One from the history, which tells neither when it ended nor how its runs did.
    pub fn recalled(pass: Pass) -> Self {
        Self { ended_at: pass.at, result: PassResult::of(&pass, &[]), pass }
    }
}

impl ActiveRun {
    pub fn new(now: Timestamp) -> Self {
        Self { progress: Progress::default(), advanced_at: now }
    }

    pub fn update(&mut self, progress: &Progress, now: Timestamp) {
        if progress.copied > self.progress.copied || progress.ended_moves > self.progress.ended_moves {
            self.advanced_at = now;
        }
        self.progress = progress.clone();
    }
}
