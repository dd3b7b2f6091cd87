//! What a decision is made from.

use std::collections::BTreeSet;
use std::time::Duration;

use ballast_formats::units::rough_duration;
use ballast_model::wording::broker_list;
use ballast_model::{BrokerId, Options, Site, Snapshot, TopicPartition};
use globset::Glob;
use jiff::Timestamp;

use crate::memory::{Known, after, since};
use crate::{Memory, PastRun, Policy};

/// All that a decision rests on. The time is the snapshot's.
#[derive(Debug, Clone, Copy)]
pub struct Situation<'a> {
    /// Of all topics, and already shown to `memory`.
    pub snapshot: &'a Snapshot,
    pub memory: &'a Memory,
    /// At least those of the policy's look back, oldest first.
    pub runs: &'a [PastRun],
    /// What a person has drained, however long ago. No pass puts a replica there.
    pub drained: &'a [Site],
    pub policy: &'a Policy,
}

/// A run that ended further in the future than this is not waited for, or one wrong date would stop passes for good.
const LONGEST_CLOCK_STEP: Duration = Duration::from_secs(10 * 60);

impl Situation<'_> {
    pub(crate) fn now(&self) -> Timestamp {
        self.snapshot.taken_at
    }

    pub(crate) fn end_of(&self, run: &PastRun) -> Timestamp {
        let is_far_ahead = since(self.now(), run.ended_at) > LONGEST_CLOCK_STEP;
        self.memory.set_back_at.filter(|_| is_far_ahead).unwrap_or(run.ended_at)
    }

    pub(crate) fn runs_within(&self, time: Duration) -> impl Iterator<Item = &PastRun> {
        self.runs.iter().filter(move |run| since(self.end_of(run), self.now()) < time)
    }

    pub(crate) fn cooling_down(&self) -> BTreeSet<TopicPartition> {
        self.runs_within(self.policy.cool_down).flat_map(|run| run.moved.iter().cloned()).collect()
    }

    /// Those of a repair or an emergency, which traffic and fees never limit.
    ///
    /// A configuration outlives the brokers that it names, which on a command line would be a typing error.
    pub(crate) fn options(&self) -> Options {
        let options = Options { retention: None, ..self.policy.options.clone().for_disks_alone() };
        let mut options = options.keeping_empty(self.drained, self.snapshot);
        options.exclude_brokers.retain(|&broker| self.snapshot.broker(broker).is_some());
        if options.include_topics.iter().any(|pattern| self.has_topic(pattern)) {
            options.include_topics.retain(|pattern| self.has_topic(pattern));
        }
        options
    }

    /// The same for a person's plan, which may use what was drained.
    pub(crate) fn options_by_hand(&self) -> Options {
        Self { drained: &[], ..*self }.options()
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
