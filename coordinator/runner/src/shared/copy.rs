//! The newest run as the topic has it: its whole journal while it lasts, and then only what it leaves to the next.

use std::collections::BTreeSet;
use std::time::Duration;

use ballast_autopilot::PastRun;
use ballast_executor::{Job, Limits, Outlook, Record, Stage, Task};
use ballast_model::Options;
use ballast_store::{Entry, Gathering, Run, RunFolder};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::TopicError;
use super::format::{MessageKind, json, unpack};
use super::view::Message;
use crate::passes::past_run;

/// These two keep the topic small, however many runs there have been.
const MOST_PAST_RUNS: usize = 500;
const MOST_PAST_PARTITIONS: usize = 50_000;
/// No flag of a real run comes near it, and sums of such times cannot overflow.
const LONGEST_LIMIT: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    number: u32,
    job: Job,
    /// The one flag about the disks that names no address or file.
    capacity: Vec<String>,
    pub(super) entries: Vec<Entry>,
    /// For a remainder, the journal that it was made from.
    made_from: Option<Fingerprint>,
    /// Oldest first.
    past: Vec<PastRun>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct JournalPart {
    /// How many entries come before these.
    pub from: usize,
    pub entries: Vec<Entry>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Fingerprint {
    entries: usize,
    digest: String,
}

#[derive(Debug, Clone)]
pub(crate) struct RunCopy {
    /// Its folder has only a number.
    pub run: Run,
    fingerprint: Fingerprint,
    pub is_remainder: bool,
    pub past: Vec<PastRun>,
}

impl Checkpoint {
    /// `before` is what it replaces. If that is another run, it joins the past ones.
    pub(crate) fn of(run: &Run, before: Option<RunCopy>) -> Self {
        let mut past = Vec::new();
        if let Some(before) = before {
            let is_other = !is_same(&before.run, run) && !before.past.iter().any(|it| is_of(it, &before.run));
            past = before.past;
            past.extend(is_other.then(|| past_run(&before.run)));
        }
        let (number, capacity) = (run.folder.number(), run.gathering.capacity.clone());
        Self { number, job: run.state.job().clone(), capacity, entries: run.entries.clone(), made_from: None, past }
    }

    pub(super) fn kind(&self) -> MessageKind {
        if self.made_from.is_some() { MessageKind::Remainder } else { MessageKind::Run }
    }

    pub(super) fn is_finished(&self) -> bool {
        self.entries.iter().any(|entry| entry.record == Record::Finished)
    }

    /// For a run that has ended.
    pub(crate) fn into_remainder(self) -> Self {
        let RunCopy { run, fingerprint, mut past, .. } = self.replay();
        let ended = past_run(&run);
        match past.iter_mut().find(|it| is_of(it, &run)) {
            Some(known) => known.left_running = ended.left_running,
            None => past.push(ended),
        }
        trim(&mut past);
        let stopping = run.state.stopping().cloned().map(|reason| Record::Stopping { reason });
        let entries = stopping.into_iter().chain([Record::Finished]).map(|record| Entry { at: run.written_at, record });
        let inheritance = run.state.inheritance();
        let job = Job {
            options: Options { drain: Vec::new(), ..run.state.job().options.clone() },
            drained: inheritance.drained,
            inherited: inheritance.owed,
            left_running: inheritance.left_running,
            outlook: Outlook::default(),
            cuts: Vec::new(),
            withheld_cuts: Default::default(),
            tasks: Vec::new(),
            ..run.state.job().clone()
        };
        let (number, capacity) = (run.folder.number(), run.gathering.capacity.clone());
        Self { number, job, capacity, entries: entries.collect(), made_from: Some(fingerprint), past }
    }

    pub(crate) fn replay(self) -> RunCopy {
        let gathering = Gathering { capacity: self.capacity, ..Gathering::default() };
        let mut run = Run { is_from_topic: true, ..Run::new(RunFolder::unstored(self.number), self.job, gathering) };
        self.entries.into_iter().for_each(|entry| run.apply(entry));
        let is_remainder = self.made_from.is_some();
        let fingerprint = self.made_from.unwrap_or_else(|| Fingerprint::of(run.state.job(), &run.entries));
        RunCopy { run, fingerprint, is_remainder, past: self.past }
    }

    /// Nobody is asked about a run that has ended, so it must have no work hidden in it.
    fn vetted(self) -> Option<RunCopy> {
        let copy = self.is_sound().then(|| self.replay())?;
        let (state, left) = (&copy.run.state, BTreeSet::from_iter(copy.run.state.left_running().map(|it| &it.name)));
        let is_over = |(task, stage): (&Task, &Stage)| matches!(stage, Stage::Ended(_)) || left.contains(&task.name);
        let has_work = state.open_cuts().next().is_some() || !state.tasks().all(is_over);
        (!(state.is_finished() && has_work)).then_some(copy)
    }

    /// The executor trusts a journal to have the shape that it gave it.
    fn is_sound(&self) -> bool {
        let Limits { stall_timeout, patience, cut_timeout, deletion_delay, .. } = self.job.limits;
        let delays = self.past.iter().map(|it| it.deletion_delay);
        let names: BTreeSet<_> = self.job.tasks.iter().map(|task| &task.name).collect();
        let mut tasks = self.job.tasks.iter().chain(&self.job.left_running);
        delays.chain([stall_timeout, patience, cut_timeout, deletion_delay]).all(|it| it <= LONGEST_LIMIT)
            && names.len() == self.job.tasks.len()
            && tasks.all(|task| !task.to.is_empty() && task.log_dirs.len() == task.to.len())
            && self.entries.iter().all(|entry| entry.record != Record::HandedOver)
    }
}

impl RunCopy {
    /// `messages` are oldest first.
    pub(super) fn newest(messages: &[Message<'_>]) -> Result<Option<Self>, TopicError> {
        let Some(start) = messages.iter().rposition(|it| it.kind != MessageKind::Journal) else { return Ok(None) };
        let mut checkpoint: Checkpoint = unpack(&messages[start].parts)?;
        for message in messages[start + 1..].iter().filter(|it| it.term == messages[start].term) {
            // A part that was sent again repeats some entries.
            let JournalPart { from, entries } = unpack(&message.parts)?;
            let known = checkpoint.entries.len().checked_sub(from).unwrap_or(entries.len());
            checkpoint.entries.extend(entries.into_iter().skip(known));
        }
        checkpoint
            .vetted()
            .map(Some)
            .ok_or_else(|| TopicError::Unfit("holds a run that Ballast did not write".to_owned()))
    }

    /// Whether nothing has happened between two readings.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        is_same(&self.run, &other.run) && self.fingerprint == other.fingerprint
    }

    /// Whether a run has ever been in the topic. One that is too old to tell counts.
    pub(crate) fn knows(&self, started_at: Timestamp) -> bool {
        let is_forgotten = self.past.len() >= MOST_PAST_RUNS && self.past.iter().all(|it| it.started_at > started_at);
        started_at == self.run.state.job().started_at
            || is_forgotten
            || self.past.iter().any(|it| it.started_at == started_at)
    }

    /// Whether a local journal is of this run, and has all that the copy has.
    pub(crate) fn is_continued_by(&self, local: &Run) -> bool {
        let start = local.entries.get(..self.fingerprint.entries).filter(|_| !local.state.is_handed_over());
        is_same(&self.run, local) && start.is_some_and(|it| Fingerprint::of(local.state.job(), it) == self.fingerprint)
    }

    /// Whether the topic has yet to hear of some of a local journal.
    pub(crate) fn trails(&self, local: &Run) -> bool {
        !is_same(&self.run, local) || local.entries.len() > self.fingerprint.entries
    }
}

impl Fingerprint {
    fn of(job: &Job, entries: &[Entry]) -> Self {
        let mut digest = Sha256::new_with_prefix(json(&(job.tasks.len(), &job.inherited)));
        entries.iter().for_each(|entry| digest.update(json(&entry.record)));
        Self { entries: entries.len(), digest: format!("{:x}", digest.finalize()) }
    }
}

fn is_same(one: &Run, other: &Run) -> bool {
    one.state.job().started_at == other.state.job().started_at
}

fn is_of(past: &PastRun, run: &Run) -> bool {
    past.started_at == run.state.job().started_at
}

/// The oldest runs lose their partitions' names first, which only a cool-down needs.
fn trim(past: &mut Vec<PastRun>) {
    past.drain(..past.len().saturating_sub(MOST_PAST_RUNS));
    let mut room = MOST_PAST_PARTITIONS;
    for names in past.iter_mut().rev().flat_map(|run| [&mut run.moved, &mut run.reordered]) {
        names.truncate(room);
        room -= names.len();
    }
}

#[cfg(test)]
mod tests {
    use ballast_executor::{Inheritance, Outcome, prepare};
    use ballast_model::{BrokerId, Cut, CutMethod, Plan, Reassignment, TopicPartition};
    use ballast_test_support::Sketch;

    use super::super::format::pack;
    use super::*;

    fn finished(second: i64, moves: i32) -> Run {
        let entry =
            |id| Reassignment { name: TopicPartition::new("t", id), replicas: vec![BrokerId(1)], log_dirs: vec![None] };
        let (snapshot, plan) =
            (Sketch::brokers(&["a"], 100).build(), Plan { waves: vec![(0..moves).map(entry).collect()], info: None });
        let job = prepare(&snapshot, &plan, &Options::default(), Limits::default(), Inheritance::default()).job;
        let at = Timestamp::from_second(second).unwrap();
        let mut run = Run::new(RunFolder::unstored(1), Job { started_at: at, ..job }, Gathering::default());
        let ended = (0..moves).map(|id| Record::Ended { name: TopicPartition::new("t", id), outcome: Outcome::Done });
        ended.chain([Record::Finished]).for_each(|record| run.apply(Entry { at, record }));
        run
    }

    #[test]
    fn what_stays_of_a_huge_run_and_of_hundreds_is_one_record_that_knows_them_all() {
        let mut before = None;
        for second in 0..=MOST_PAST_RUNS as i64 {
            before = Some(Checkpoint::of(&finished(second, 1), before).into_remainder().replay());
        }
        let remainder = Checkpoint::of(&finished(9000, 60_000), before).into_remainder();
        assert_eq!(pack(MessageKind::Remainder, 0, 0, &remainder).len(), 1);
        let (copy, at) = (remainder.replay(), |second| Timestamp::from_second(second).unwrap());
        assert_eq!(
            (copy.past.len(), [0, 77, 8000].map(|it| copy.knows(at(it)))),
            (MOST_PAST_RUNS, [true, true, false])
        );
    }

    #[test]
    fn a_run_that_would_trip_the_executor_or_hides_work_after_its_end_is_refused() {
        let forgeries: [fn(&mut Job); 5] = [
            |job| job.tasks[0].name.partition = 7,
            |job| {
                let (method, partitions) = (CutMethod::DeleteRecords, Vec::new());
                job.cuts.push(Cut { topic: "t".to_owned(), topic_id: None, method, rough: false, partitions });
            },
            |job| job.limits.patience = Duration::MAX,
            |job| job.tasks[0].to.clear(),
            |job| job.tasks.push(job.tasks[0].clone()),
        ];
        for forge in forgeries {
            let mut checkpoint = Checkpoint::of(&finished(0, 1), None);
            assert!(checkpoint.clone().vetted().is_some());
            forge(&mut checkpoint.job);
            assert!(checkpoint.vetted().is_none());
        }
    }
}
