//! Where a run stands: its job, with its journal's records played over it.

use std::collections::{BTreeMap, BTreeSet};

use ballast_model::{Bytes, Cut, Plan, Rate, Reassignment, Site, TopicPartition};

use crate::tally::Tally;
use crate::{Claim, CutStage, Inheritance, Job, Outcome, Record, Setting, Stage, StopReason, Task, Transfer, Warning};

/// A move gets one further try after a cancel for its target's restart.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Retry {
    Offered,
    Taken,
}

#[derive(Debug, Clone)]
pub struct State {
    /// Its tasks' transfers, its cuts and its throttle follow the records.
    job: Job,
    /// By number: the job's own tasks, and then those that an earlier run left running.
    stages: Vec<Stage>,
    /// The numbers in each open stage, and of those that are left running.
    waiting: BTreeSet<usize>,
    trying: BTreeSet<usize>,
    started: BTreeSet<usize>,
    unguarded: BTreeSet<usize>,
    /// The started ones that had been left running, and why.
    adopted: BTreeMap<usize, String>,
    retries: BTreeMap<usize, Retry>,
    tally: Tally,
    cut_stages: Vec<CutStage>,
    /// How often each task has been started.
    attempts: Vec<u32>,
    /// Why each remedy that is behind a task did not free its followers.
    failures: BTreeMap<TopicPartition, Vec<String>>,
    numbers: BTreeMap<TopicPartition, usize>,
    claims: BTreeMap<Setting, Claim>,
    /// Those whose claims are held.
    owed: BTreeSet<Setting>,
    stopping: Option<StopReason>,
    warnings: Vec<Warning>,
    finished: bool,
    handed_over: bool,
    unshared: bool,
}

impl State {
    pub fn new(job: Job) -> Self {
        let (own, all) = (job.tasks.len(), job.tasks.len() + job.left_running.len());
        let mut tally = Tally::default();
        job.tasks.iter().for_each(|task| tally.add(task, &Stage::Waiting));
        let mut state = Self {
            stages: vec![Stage::Waiting; all],
            waiting: (0..own).collect(),
            trying: BTreeSet::new(),
            started: BTreeSet::new(),
            unguarded: BTreeSet::new(),
            adopted: BTreeMap::new(),
            retries: BTreeMap::new(),
            tally,
            cut_stages: vec![CutStage::Waiting; job.cuts.len()],
            attempts: vec![0; all],
            failures: BTreeMap::new(),
            numbers: job.tasks.iter().enumerate().map(|(number, task)| (task.name.clone(), number)).collect(),
            claims: BTreeMap::new(),
            owed: BTreeSet::new(),
            stopping: None,
            warnings: Vec::new(),
            finished: false,
            handed_over: false,
            unshared: false,
            job,
        };
        state.job.inherited.clone().iter().for_each(|claim| state.set_claim(claim));
        for number in own..all {
            let name = state.task(number).name.clone();
            state.set_stage(&name, Stage::Ended(Outcome::Skipped("an earlier run is still moving it".to_owned())));
            state.numbers.insert(name.clone(), number);
            state.set_stage(&name, Stage::Ended(Outcome::LeftRunning("an earlier run could not cancel it".to_owned())));
        }
        state
    }

    /// A record about a partition that is not in the job is passed over.
    pub fn apply(&mut self, record: &Record) {
        match record {
            Record::Claimed { claim } => self.set_claim(claim),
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
            Record::BackingOut { name, reason, may_retry } => {
                if let Some(Stage::Started { backing_out, .. }) = self.stage_mut(name) {
                    *backing_out = Some(reason.clone());
                }
                if let Some(&number) = self.numbers.get(name).filter(|_| *may_retry) {
                    self.retries.entry(number).or_insert(Retry::Offered);
                }
            }
            Record::Retrying { name } => {
                if let Some((number, Stage::Started { backing_out: Some(_), .. })) = self.find(name) {
                    self.retries.insert(number, Retry::Taken);
                    self.set_stage(name, Stage::Waiting);
                }
            }
            Record::Adopted { name } => {
                if let Some((number, Stage::Ended(Outcome::LeftRunning(reason)))) = self.find(name) {
                    let reason = reason.clone();
                    self.set_stage(name, Stage::Started { accepted: true, backing_out: None });
                    self.adopted.insert(number, reason);
                }
            }
            Record::Requeued { name } => self.set_stage(name, Stage::Waiting),
            Record::Ended { name, outcome } => self.set_stage(name, Stage::Ended(outcome.clone())),
            Record::Throttle { rate } => self.job.limits.throttle = Some(*rate),
            Record::Stopping { reason } => self.stopping = Some(reason.clone()),
            Record::Notice { .. } => {}
            Record::Warning(warning) => self.warnings.push(warning.clone()),
            Record::Finished => self.finished = true,
            Record::Sharing { shared } => self.unshared = !shared,
            Record::HandedOver => self.hand_over(),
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

    pub fn open_cuts(&self) -> impl Iterator<Item = (&Cut, &CutStage)> {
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

    pub fn inherit_drained(&mut self, sites: &[Site]) {
        let new: Vec<Site> = sites.iter().filter(|site| !self.job.drained.contains(site)).cloned().collect();
        self.job.drained.extend(new);
    }

    /// Whether it may have changed settings that the topic has not heard of.
    pub fn is_unshared(&self) -> bool {
        self.unshared
    }

    pub fn is_handed_over(&self) -> bool {
        self.handed_over
    }

    /// The settings that may still hold a value of this run's.
    pub fn owed(&self) -> impl Iterator<Item = &Claim> {
        self.owed.iter().filter_map(|setting| self.claims.get(setting))
    }

    /// The moves that Kafka may still be making though they could not be cancelled, an earlier run's too.
    pub fn left_running(&self) -> impl Iterator<Item = &Task> {
        self.unguarded.iter().chain(self.adopted.keys()).map(|&number| self.task(number))
    }

    /// A move of the job's, or one that it took over.
    pub fn move_of(&self, name: &TopicPartition) -> Option<(&Task, &Stage)> {
        self.find(name).map(|(number, stage)| (self.task(number), stage))
    }

    pub fn inheritance(&self) -> Inheritance {
        Inheritance {
            owed: self.owed().cloned().collect(),
            left_running: self.left_running().cloned().collect(),
            drained: self.drained(),
        }
    }

    /// Whether all of the plan is in place and nothing is owed.
    pub fn is_success(&self) -> bool {
        let succeeded = |stage: &Stage| matches!(stage, Stage::Ended(outcome) if outcome.is_success());
        let was_made = |stage: &CutStage| matches!(stage, CutStage::Ended(outcome) if outcome.is_success());
        self.tasks().all(|(_, stage)| succeeded(stage))
            && self.cut_stages.iter().all(was_made)
            && self.owed().next().is_none()
    }

    /// Why the run was told, or decided, to back out.
    pub fn stopping(&self) -> Option<&StopReason> {
        self.stopping.as_ref()
    }

    pub fn warnings(&self) -> &[Warning] {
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
        self.job.tasks.get(number).unwrap_or_else(|| &self.job.left_running[number - self.job.tasks.len()])
    }

    pub(crate) fn stage(&self, number: usize) -> &Stage {
        &self.stages[number]
    }

    pub(crate) fn attempts(&self, number: usize) -> u32 {
        self.attempts[number]
    }

    pub(crate) fn waiting(&self) -> &BTreeSet<usize> {
        &self.waiting
    }

    pub(crate) fn started(&self) -> &BTreeSet<usize> {
        &self.started
    }

    pub(crate) fn trying(&self) -> &BTreeSet<usize> {
        &self.trying
    }

    pub(crate) fn unguarded(&self) -> &BTreeSet<usize> {
        &self.unguarded
    }

    pub(crate) fn adopted(&self) -> &BTreeMap<usize, String> {
        &self.adopted
    }

    pub(crate) fn retry(&self, number: usize) -> Option<&Retry> {
        self.retries.get(&number)
    }

    pub(crate) fn tally(&self) -> &Tally {
        &self.tally
    }

    /// Whether it waits, and for no earlier wave.
    pub(crate) fn is_due(&self, number: usize) -> bool {
        self.stages[number] == Stage::Waiting && self.tally.is_due(self.task(number))
    }

    pub(crate) fn find(&self, name: &TopicPartition) -> Option<(usize, &Stage)> {
        self.numbers.get(name).map(|&number| (number, &self.stages[number]))
    }

    pub(crate) fn failures(&self, name: &TopicPartition) -> &[String] {
        self.failures.get(name).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn claim(&self, setting: &Setting) -> Option<&Claim> {
        self.claims.get(setting)
    }

    fn hand_over(&mut self) {
        let outcome = Outcome::Unfinished(Record::HandedOver.to_string());
        let open = [&self.waiting, &self.trying, &self.started, &self.unguarded].into_iter().flatten();
        for name in open.map(|&number| self.task(number).name.clone()).collect::<Vec<_>>() {
            self.set_stage(&name, Stage::Ended(outcome.clone()));
        }
        for stage in self.cut_stages.iter_mut().filter(|stage| !matches!(stage, CutStage::Ended(_))) {
            *stage = CutStage::Ended(outcome.clone());
        }
        self.owed.clear();
        (self.finished, self.handed_over) = (true, true);
    }

    fn set_claim(&mut self, claim: &Claim) {
        self.claims.insert(claim.setting.clone(), claim.clone());
        if claim.held {
            self.owed.insert(claim.setting.clone());
        } else {
            self.owed.remove(&claim.setting);
        }
    }

    fn start(&mut self, name: &TopicPartition, transfers: &[Transfer]) {
        self.set_stage(name, Stage::Started { accepted: false, backing_out: None });
        if let Some(&number) = self.numbers.get(name)
            && let Some(task) = self.job.tasks.get_mut(number)
        {
            task.transfers = transfers.to_vec();
            self.attempts[number] += 1;
        }
    }

    fn stage_mut(&mut self, name: &TopicPartition) -> Option<&mut Stage> {
        self.stages.get_mut(*self.numbers.get(name)?)
    }

    fn set_stage(&mut self, name: &TopicPartition, new: Stage) {
        let Some(&number) = self.numbers.get(name) else { return };
        if let Some(task) = self.job.tasks.get(number) {
            self.tally.remove(task, &self.stages[number]);
            self.tally.add(task, &new);
        }
        for numbers in [&mut self.waiting, &mut self.trying, &mut self.started, &mut self.unguarded] {
            numbers.remove(&number);
        }
        self.adopted.remove(&number);
        match new {
            Stage::Waiting => self.waiting.insert(number),
            Stage::Trying { .. } => self.trying.insert(number),
            Stage::Started { .. } => self.started.insert(number),
            Stage::Ended(Outcome::LeftRunning(_)) => self.unguarded.insert(number),
            Stage::Ended(_) => false,
        };
        self.stages[number] = new;
    }
}
