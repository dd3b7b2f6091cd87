//! The model, a clock, a journal and an operator: all that is around a run.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use ballast_executor::{Command, Job, Limits, Record, Report, Setting, State, prepare, retune, run};
use ballast_model::{Options, Plan, Rate, Snapshot};
use fastrand::Rng;

use crate::kafka::{Kafka, Millis, SECOND};
use crate::rules::Referee;
use crate::wire::{Crash, Fate, Wire};

const LONGEST_STEP: Millis = SECOND;
/// Far longer than any run here needs once faults have stopped.
const DOOMSDAY: Millis = 7200 * SECOND;

type Event = Box<dyn FnOnce(&mut World) + Send>;

/// The chances, in a thousand calls, of what goes wrong on the way to Kafka.
#[derive(Default, Clone, Copy)]
pub(crate) struct Weather {
    pub crash: u32,
    pub journal_failure: u32,
    pub failed_read: u32,
    pub failed_request: u32,
    pub slow_call: u32,
    pub lag: Millis,
    /// Whether metadata and settings always lag by all of `lag`.
    pub lag_is_steady: bool,
}

pub(crate) struct World {
    pub kafka: Kafka,
    pub rng: Rng,
    pub weather: Weather,
    pub referee: Referee,
    /// What the journal on disk amounts to.
    pub journal: Option<State>,
    pub journal_is_full: bool,
    pub commands: VecDeque<Command>,
    pub told: Vec<(Millis, Record)>,
    /// What becomes of the next requests of these kinds.
    pub fates: Vec<(&'static str, Fate)>,
    pub calls: u32,
    pub crash_at_call: Option<u32>,
    pub look_time: Millis,
    /// A process reads settings from one broker, so it never sees them go back.
    pub settings_shown: Millis,
    pub reached: BTreeSet<&'static str>,
    pub is_traced: bool,
    /// Every look at the cluster fails, though other calls work.
    pub is_blind: bool,
    /// Adds the rates that the agents report to the snapshot that a plan is approved by.
    pub agents: fn(&mut Snapshot),
    agenda: BTreeMap<(Millis, usize), Event>,
    events: usize,
}

impl World {
    pub(crate) fn new(sketch: &Snapshot, rng: Rng) -> Self {
        let kafka = Kafka::new(sketch);
        Self {
            referee: Referee::new(&kafka),
            kafka,
            rng,
            weather: Weather::default(),
            journal: None,
            journal_is_full: false,
            commands: VecDeque::new(),
            told: Vec::new(),
            fates: Vec::new(),
            calls: 0,
            crash_at_call: None,
            look_time: 0,
            settings_shown: 0,
            reached: BTreeSet::new(),
            is_blind: false,
            is_traced: false,
            agents: |_| {},
            agenda: BTreeMap::new(),
            events: 0,
        }
    }

    pub(crate) fn trace(&self, line: std::fmt::Arguments<'_>) {
        if self.is_traced {
            println!("{:9.3} {line}", self.kafka.now as f64 / 1000.0);
        }
    }

    pub(crate) fn chance(&mut self, in_a_thousand: u32) -> bool {
        in_a_thousand > 0 && self.rng.u32(..1000) < in_a_thousand
    }

    pub(crate) fn after(&mut self, time: Millis, event: impl FnOnce(&mut Self) + Send + 'static) {
        self.events += 1;
        self.agenda.insert((self.kafka.now + time, self.events), Box::new(event));
    }

    pub(crate) fn pass(&mut self, time: Millis) {
        let end = self.kafka.now + time;
        assert!(end < DOOMSDAY, "the run never ends");
        loop {
            while let Some(due) = self.agenda.first_entry().filter(|entry| entry.key().0 <= self.kafka.now) {
                due.remove()(self);
            }
            let next = self.agenda.keys().next().map_or(end, |&(due, _)| due.min(end));
            if next == self.kafka.now {
                return;
            }
            let landings = self.kafka.step((next - self.kafka.now).min(LONGEST_STEP));
            for expiry in std::mem::take(&mut self.kafka.keeping.expiries) {
                self.referee.judge_expiry(&self.kafka, expiry);
            }
            if let Some(journal) = &self.journal {
                self.referee.judge_step(&self.kafka, journal, &landings);
            }
        }
    }

    /// Someone else changes a setting. `meant` is the value without Ballast's entries.
    pub(crate) fn set_by_hand(&mut self, setting: &Setting, value: Option<&str>, meant: Option<&str>) {
        self.trace(format_args!("a colleague sets {setting} to {value:?}"));
        self.kafka.set(setting, value);
        self.referee.note_setting(self.kafka.now, setting, meant);
    }

    pub(crate) fn delete_topic(&mut self, topic: &str) {
        self.kafka.delete_topic(topic);
        self.referee.note_deletion(&self.kafka, topic);
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        self.kafka.view(None, self.kafka.now).validated().expect("the model is consistent")
    }

    /// With every topic's history, if the flags allow cuts.
    pub(crate) fn snapshot_for(&self, options: &Options) -> Snapshot {
        let mut snapshot = self.snapshot();
        (self.agents)(&mut snapshot);
        if let Some(retention) = &options.retention {
            snapshot.topics.iter_mut().for_each(|it| self.kafka.add_history(it, Some(retention.limit), self.kafka.now));
        }
        snapshot
    }

    /// Starts a journal for the plan, unless it is refused.
    pub(crate) fn approve(&mut self, plan: &Plan, options: &Options, limits: Limits) -> Option<Job> {
        let owed = self.journal.as_ref().map(State::inheritance).unwrap_or_default();
        let preparation = prepare(&self.snapshot_for(options), plan, options, limits, owed);
        let job = preparation.refusals.is_empty().then_some(preparation.job)?;
        for task in &job.tasks {
            self.trace(format_args!("task {}: {:?} to {:?} in {:?}", task.name, task.from, task.to, task.log_dirs));
        }
        self.begin(&job);
        Some(job)
    }

    pub(crate) fn begin(&mut self, job: &Job) {
        self.referee.begin(&self.kafka);
        self.referee.cuts.begin(job);
        self.journal = Some(State::new(job.clone()));
    }

    /// One process, from the journal. None if it crashed.
    pub(crate) fn run(&mut self) -> Option<Report> {
        self.process(|state, wire| run(state, &mut { wire }, &mut { wire }, &mut { wire }))
    }

    pub(crate) fn retune(&mut self, rate: Rate) -> Option<Report> {
        self.process(|state, wire| retune(state, rate, &mut { wire }, &mut { wire }, &mut { wire }))
    }

    pub(crate) fn state(&self) -> &State {
        self.journal.as_ref().expect("a plan was approved")
    }

    fn process(&mut self, body: impl FnOnce(State, Wire<'_, '_>) -> Report) -> Option<Report> {
        self.trace(format_args!("a process starts"));
        let state = self.state().clone();
        self.settings_shown = 0;
        self.referee.guard_since = Some(self.kafka.now);
        let shared = RefCell::new(&mut *self);
        let ending = catch_unwind(AssertUnwindSafe(|| body(state, Wire(&shared))));
        self.referee.guard_since = None;
        self.trace(format_args!("the process {}", if ending.is_ok() { "ends" } else { "crashes" }));
        match ending {
            Ok(report) => Some(report),
            Err(cause) if cause.is::<Crash>() => None,
            Err(cause) => resume_unwind(cause),
        }
    }
}
