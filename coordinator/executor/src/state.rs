//! Where a run stands: its job, with its journal's records played over it.

use std::collections::BTreeMap;

use ballast_model::{Bytes, Cut, Plan, Rate, Reassignment, TopicPartition};

use crate::{Claim, Effect, Job, Outcome, Record, Remedy, Setting, Task, Transfer};

#[derive(Debug, Clone, PartialEq)]
pub enum Stage {
    Waiting,
    /// A remedy for a stuck follower. Once it has an effect, it is being undone.
    Trying {
        remedy: Remedy,
        effect: Option<Effect>,
    },
    Started {
        accepted: bool,
        backing_out: Option<String>,
    },
    Ended(Outcome),
}

#[derive(Debug, Clone, PartialEq)]
pub enum CutStage {
    Waiting,
    Made,
    Ended(Outcome),
}

#[derive(Debug, Clone)]
pub struct State {
    /// Its tasks' transfers, its cuts and its throttle follow the records.
    job: Job,
    stages: Vec<Stage>,
    cut_stages: Vec<CutStage>,
    /// How often each task has been started.
    attempts: Vec<u32>,
    /// Why each remedy that is behind a task did not free its followers.
    failures: BTreeMap<TopicPartition, Vec<String>>,
    numbers: BTreeMap<TopicPartition, usize>,
    claims: BTreeMap<Setting, Claim>,
    stopping: Option<String>,
    warnings: Vec<String>,
    finished: bool,
}

impl State {
    pub fn new(job: Job) -> Self {
        Self {
            stages: vec![Stage::Waiting; job.tasks.len()],
            cut_stages: vec![CutStage::Waiting; job.cuts.len()],
            attempts: vec![0; job.tasks.len()],
            failures: BTreeMap::new(),
            numbers: job.tasks.iter().enumerate().map(|(number, task)| (task.name.clone(), number)).collect(),
            claims: job.inherited.iter().map(|claim| (claim.setting.clone(), claim.clone())).collect(),
            stopping: None,
            warnings: Vec::new(),
            finished: false,
            job,
        }
    }

    /// A record about a partition that is not in the job is passed over.
    pub fn apply(&mut self, record: &Record) {
        match record {
            Record::Claimed { claim } => drop(self.claims.insert(claim.setting.clone(), claim.clone())),
            Record::Cutting { cut } => {
                if let Some(number) = self.job.cuts.iter().position(|planned| planned.topic == cut.topic) {
                    (self.job.cuts[number], self.cut_stages[number]) = (cut.clone(), CutStage::Made);
                }
            }
            Record::CutEnded { topic, outcome } => {
                if let Some(number) = self.job.cuts.iter().position(|planned| planned.topic == *topic) {
                    self.cut_stages[number] = CutStage::Ended(outcome.clone());
                }
            }
            Record::Trying { name, remedy } => self.set_stage(name, Stage::Trying { remedy: *remedy, effect: None }),
            Record::Undoing { name, effect: found } => {
                if let Some(Stage::Trying { effect, .. }) = self.stage_mut(name) {
                    *effect = Some(found.clone());
                }
            }
            Record::RemedyFailed { name, reason } => {
                self.failures.entry(name.clone()).or_default().push(reason.clone());
                self.set_stage(name, Stage::Waiting);
            }
            Record::Starting { name, transfers } => self.start(name, transfers),
            Record::Accepted { name } => {
                if let Some(Stage::Started { accepted, .. }) = self.stage_mut(name) {
                    *accepted = true;
                }
            }
            Record::BackingOut { name, reason } => {
                if let Some(Stage::Started { backing_out, .. }) = self.stage_mut(name) {
                    *backing_out = Some(reason.clone());
                }
            }
            Record::Requeued { name } => self.set_stage(name, Stage::Waiting),
            Record::Ended { name, outcome } => self.set_stage(name, Stage::Ended(outcome.clone())),
            Record::Throttle { rate } => self.job.limits.throttle = Some(*rate),
            Record::Stopping { reason } => self.stopping = Some(reason.clone()),
            Record::Notice { .. } => {}
            Record::Warning { text } => self.warnings.push(text.clone()),
            Record::Finished => self.finished = true,
        }
    }

    pub fn job(&self) -> &Job {
        &self.job
    }

    pub fn tasks(&self) -> impl Iterator<Item = (&Task, &Stage)> {
        self.job.tasks.iter().zip(&self.stages)
    }

    pub fn cuts(&self) -> impl Iterator<Item = (&Cut, &CutStage)> {
        self.job.cuts.iter().zip(&self.cut_stages)
    }

    pub(crate) fn open_cuts(&self) -> impl Iterator<Item = (&Cut, &CutStage)> {
        self.cuts().filter(|(_, stage)| !matches!(stage, CutStage::Ended(_)))
    }

    /// What a partition that was cut will grow back by.
    pub(crate) fn regrowth(&self, name: &TopicPartition) -> Bytes {
        let mut made =
            self.cuts().filter(|(cut, stage)| cut.topic == name.topic && **stage == CutStage::Ended(Outcome::Done));
        made.find_map(|(cut, _)| cut.partition(name.partition)).map(|lost| lost.saved_bytes).unwrap_or_default()
    }

    /// Whether every move has ended. See [`State::owed`] too.
    pub fn is_finished(&self) -> bool {
        self.finished
    }

    /// The settings that may still hold a value of this run's.
    pub fn owed(&self) -> impl Iterator<Item = &Claim> {
        self.claims.values().filter(|claim| claim.held)
    }

    /// Whether all of the plan is in place and nothing is owed.
    pub fn is_success(&self) -> bool {
        let succeeded = |stage: &Stage| matches!(stage, Stage::Ended(outcome) if outcome.is_success());
        let was_made = |stage: &CutStage| matches!(stage, CutStage::Ended(outcome) if outcome.is_success());
        self.stages.iter().all(succeeded) && self.cut_stages.iter().all(was_made) && self.owed().next().is_none()
    }

    /// Why the run was told, or decided, to back out.
    pub fn stopping(&self) -> Option<&str> {
        self.stopping.as_deref()
    }

    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub fn rate(&self) -> Rate {
        self.job.limits.throttle.unwrap_or(self.job.options.throttle)
    }

    /// A plan that puts back what the run has changed or, while it is unfinished, may yet change.
    pub fn rollback(&self) -> Plan {
        let changes = |stage: &Stage| match stage {
            Stage::Ended(outcome) => {
                matches!(outcome, Outcome::Done | Outcome::Unfinished(_) | Outcome::LeftRunning(_))
            }
            _ => true,
        };
        let mut waves: BTreeMap<usize, Vec<Reassignment>> = BTreeMap::new();
        for (task, _) in self.tasks().filter(|(task, stage)| changes(stage) && !task.from.is_empty()) {
            let left = || task.transfers.iter().filter_map(|transfer| transfer.from.as_ref());
            let old_dir = |&broker| left().find(|place| place.broker == broker).map(|place| place.log_dir.clone());
            let log_dirs = task.from.iter().map(old_dir).collect();
            waves.entry(task.wave).or_default().push(Reassignment {
                name: task.name.clone(),
                replicas: task.from.clone(),
                log_dirs,
            });
        }
        Plan { waves: waves.into_values().rev().collect(), info: None }
    }

    pub(crate) fn task(&self, number: usize) -> &Task {
        &self.job.tasks[number]
    }

    pub(crate) fn stage(&self, number: usize) -> &Stage {
        &self.stages[number]
    }

    pub(crate) fn attempts(&self, number: usize) -> u32 {
        self.attempts[number]
    }

    pub(crate) fn waiting(&self) -> Vec<usize> {
        self.numbers_where(|stage| *stage == Stage::Waiting)
    }

    pub(crate) fn started(&self) -> Vec<usize> {
        self.numbers_where(|stage| matches!(stage, Stage::Started { .. }))
    }

    pub(crate) fn trying(&self) -> Vec<usize> {
        self.numbers_where(|stage| matches!(stage, Stage::Trying { .. }))
    }

    pub(crate) fn failures(&self, name: &TopicPartition) -> &[String] {
        self.failures.get(name).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn claim(&self, setting: &Setting) -> Option<&Claim> {
        self.claims.get(setting)
    }

    fn numbers_where(&self, test: impl Fn(&Stage) -> bool) -> Vec<usize> {
        (0..self.stages.len()).filter(|&number| test(&self.stages[number])).collect()
    }

    fn start(&mut self, name: &TopicPartition, transfers: &[Transfer]) {
        if let Some(&number) = self.numbers.get(name) {
            self.job.tasks[number].transfers = transfers.to_vec();
            self.attempts[number] += 1;
            self.stages[number] = Stage::Started { accepted: false, backing_out: None };
        }
    }

    fn stage_mut(&mut self, name: &TopicPartition) -> Option<&mut Stage> {
        self.stages.get_mut(*self.numbers.get(name)?)
    }

    fn set_stage(&mut self, name: &TopicPartition, new: Stage) {
        if let Some(stage) = self.stage_mut(name) {
            *stage = new;
        }
    }
}
