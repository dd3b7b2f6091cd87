//! The order of a pass: the reasons to leave the cluster alone, then a repair, then a rebalance.

use std::collections::BTreeSet;
use std::time::Duration;

use ballast_formats::units::rough_duration;
use ballast_model::wording::broker_list;
use ballast_model::{BrokerId, Options, Snapshot, TopicPartition};
use globset::Glob;
use jiff::Timestamp;

use crate::memory::{Known, after, since};
use crate::repair::Repairing;
use crate::{Decision, Hold, Memory, PastRun, Policy, rebalance, repair};

/// Long enough for whoever cancelled a run to finish what they are doing, or to pause.
const HOLD_AFTER_CANCEL: Duration = Duration::from_secs(60 * 60);
/// Kafka looks for folders to delete only now and then, and deleting takes a moment.
const DELETION_SLACK: Duration = Duration::from_secs(5);
/// A run that ended further in the future than this is not waited for, or one wrong date would stop passes for good.
const LONGEST_CLOCK_STEP: Duration = Duration::from_secs(10 * 60);

/// All that a decision rests on. The time is the snapshot's.
#[derive(Debug, Clone, Copy)]
pub struct Situation<'a> {
    /// Of all topics, and already shown to `memory`.
    pub snapshot: &'a Snapshot,
    pub memory: &'a Memory,
    /// At least those of the policy's look back, oldest first.
    pub runs: &'a [PastRun],
    pub policy: &'a Policy,
}

pub fn decide(situation: Situation<'_>) -> Decision {
    let mut decision = Decision::default();
    hold_for_runs(situation, &mut decision);
    hold_for_restarts(situation, &mut decision);
    let is_held = !decision.notes.is_empty();
    // Waiting will not bring such a broker back, so it is told of at once.
    let filled = repair::hold_for_full_disks(situation, &mut decision);
    if !is_held && repair::decide(situation, &filled, &mut decision) == Repairing::Nothing {
        rebalance::decide(situation, &mut decision);
    }
    decision
}

impl Situation<'_> {
    pub(crate) fn now(&self) -> Timestamp {
        self.snapshot.taken_at
    }

    fn end_of(&self, run: &PastRun) -> Timestamp {
        let is_far_ahead = since(self.now(), run.ended_at) > LONGEST_CLOCK_STEP;
        self.memory.set_back_at.filter(|_| is_far_ahead).unwrap_or(run.ended_at)
    }

    pub(crate) fn runs_within(&self, time: Duration) -> impl Iterator<Item = &PastRun> {
        self.runs.iter().filter(move |run| since(self.end_of(run), self.now()) < time)
    }

    pub(crate) fn cooling_down(&self) -> BTreeSet<TopicPartition> {
        self.runs_within(self.policy.cool_down).flat_map(|run| run.moved.iter().cloned()).collect()
    }

    /// A configuration outlives the brokers that it names, which on a command line would be a typing error.
    pub(crate) fn options(&self) -> Options {
        let mut options = Options { retention: None, ..self.policy.options.clone() };
        options.exclude_brokers.retain(|&broker| self.snapshot.broker(broker).is_some());
        if options.include_topics.iter().any(|pattern| self.has_topic(pattern)) {
            options.include_topics.retain(|pattern| self.has_topic(pattern));
        }
        options
    }

    /// A broker that was emptied and stopped stays registered, and is no part of the cluster.
    pub(crate) fn holds_any(&self, broker: BrokerId) -> bool {
        self.snapshot.partitions().any(|(_, partition)| partition.replica(broker).is_some())
    }

    pub(crate) fn has_topic(&self, pattern: &str) -> bool {
        let glob = Glob::new(pattern).map(|glob| glob.compile_matcher());
        glob.is_ok_and(|glob| self.snapshot.topics.iter().any(|topic| glob.is_match(&topic.name)))
    }

    /// The brokers for which `began` is less than `wait` ago, and when that ends for the last of them.
    pub(crate) fn recent(
        &self,
        wait: Duration,
        began: impl Fn(BrokerId, &Known) -> Option<Timestamp>,
    ) -> Option<(String, Timestamp)> {
        let ends = self.memory.brokers().filter_map(|(id, known)| Some((id, after(began(id, known)?, wait))));
        let (brokers, ends): (Vec<_>, Vec<_>) = ends.filter(|&(_, end)| end > self.now()).unzip();
        Some((broker_list(brokers), ends.into_iter().max()?))
    }

    pub(crate) fn time_until(&self, end: Timestamp) -> String {
        rough_duration(since(self.now(), end).max(Duration::from_secs(1)))
    }
}

fn hold_for_runs(situation: Situation<'_>, decision: &mut Decision) {
    let yet_to_come = |end: &Timestamp| *end > situation.now();
    let cancelled = situation.runs.last().filter(|run| run.was_cancelled_by_a_person);
    if let Some(end) = cancelled.map(|run| after(situation.end_of(run), HOLD_AFTER_CANCEL)).filter(yet_to_come) {
        let text = format!(
            "Someone cancelled the last run, so nothing starts for {} more. `ballast pause` holds passes for longer.",
            situation.time_until(end)
        );
        decision.note_until(end, Hold::Cancelled, text);
    }
    let changes = situation.runs.iter().filter(|run| !run.moved.is_empty() || run.made_cuts);
    let settled =
        changes.map(|run| after(situation.end_of(run), run.deletion_delay.saturating_add(DELETION_SLACK))).max();
    if let Some(end) = settled.filter(yet_to_come) {
        let text = format!("The disks may not show the last run's moves for {} more.", situation.time_until(end));
        decision.note_until(end, Hold::StaleFigures, text);
    }
}

fn hold_for_restarts(situation: Situation<'_>, decision: &mut Decision) {
    let policy = situation.policy;

    let failed_at = |id, known: &Known| known.down_since.or(known.dir_failed_at).filter(|_| situation.holds_any(id));
    if let Some((brokers, end)) = situation.recent(policy.dead_after, failed_at) {
        let text = format!(
            "Waiting for {brokers}: down, or with a log dir offline, and perhaps only restarting. Nothing moves \
             meanwhile, and a repair is due in {}.",
            situation.time_until(end)
        );
        decision.note_until(end, Hold::Waiting, text);
    }
    if let Some((brokers, end)) = situation.recent(policy.calm_after_restart, |_, known| known.came_up_at) {
        let text = format!(
            "A rolling restart may be under way, since {brokers} just came up. Nothing moves for {} more.",
            situation.time_until(end)
        );
        decision.note_until(end, Hold::Restarting, text);
    }
}
