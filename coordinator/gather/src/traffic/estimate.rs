//! Turns offsets and groups into rates, and says what could not be seen. No I/O, no clock.

use std::collections::{BTreeMap, BTreeSet};

use ballast_kafka::{Found, Group};
use ballast_model::{BrokerId, Bytes, Rate, Reads, Snapshot, TopicPartition, Writes};

use crate::warnings::{brokers, count, first_names};

/// A log that is younger than this is judged as if it were this old, so that one batch is not taken for a torrent.
const SHORTEST_SPAN_MS: i64 = 10_000;

#[derive(Default)]
pub(super) struct Answers {
    pub(super) offsets: BTreeMap<TopicPartition, Offsets>,
    pub(super) groups: Vec<Group>,
    /// Each with its error.
    pub(super) silent_leaders: Vec<(BrokerId, String)>,
    pub(super) silent_coordinators: Vec<(BrokerId, String)>,
}

#[derive(Clone, Copy)]
pub(super) struct Offsets {
    pub(super) start: i64,
    pub(super) end: i64,
    /// The first record of the window.
    pub(super) first: Found,
    pub(super) since_ms: i64,
    pub(super) until_ms: i64,
}

impl Offsets {
    /// The records of the window, at the log's mean size of a record. Compaction hides that size.
    fn write_rate(&self, log_bytes: Option<Bytes>, is_compacted: bool) -> Option<Rate> {
        let Some(first) = self.first.offset.filter(|&first| first < self.end) else { return Some(Rate(0)) };
        let held = Some(self.end - self.start).filter(|&held| held > 0 && !is_compacted)?;
        // The log may be younger than the window, or retention may have eaten into it.
        let began_ms = self.first.time_ms.filter(|_| first <= self.start).unwrap_or(self.since_ms);
        let window_ms = (self.until_ms - self.since_ms).max(1);
        let span_ms = (self.until_ms - began_ms).clamp(SHORTEST_SPAN_MS.min(window_ms), window_ms);
        let bytes = log_bytes?.0 as f64 * (self.end - first) as f64 / held as f64;
        Some(Rate((bytes * 1000.0 / span_ms as f64) as u64))
    }

    fn is_in_window(&self, committed: i64) -> bool {
        committed > self.first.offset.unwrap_or(self.end - 1)
    }
}

/// An agent's rate is kept. Each group that reads a partition is taken to keep up with it.
pub(super) fn fill(answers: &Answers, snapshot: &mut Snapshot) {
    let readers = Readers::of(answers);
    let sees_groups = answers.silent_coordinators.len() < snapshot.brokers.iter().filter(|it| it.alive).count();
    let mut unknown: Vec<&str> = Vec::new();
    for topic in &mut snapshot.topics {
        let is_compacted = topic.keeping.as_ref().is_some_and(|it| it.compacted);
        let mut name = TopicPartition::new(&topic.name, 0);
        for partition in &mut topic.partitions {
            name.partition = partition.id;
            if partition.writes.is_none() {
                let log_bytes = partition.leader.and_then(|id| partition.replica(id)?.log_bytes);
                let rate = answers.offsets.get(&name).and_then(|it| it.write_rate(log_bytes, is_compacted));
                partition.writes = rate
                    .map(|rate| Box::new(Writes { rate, estimated: true, from_offsets: true, ..Writes::default() }));
            }
            let reads = |writes: &Writes| Rate(writes.rate.0.saturating_mul(readers.count(&name)));
            let rate = partition.writes.as_deref().filter(|_| sees_groups).map(reads);
            partition.reads = rate.map(|rate| Box::new(Reads { rate, estimated: true }));
            unknown.extend(partition.writes.is_none().then_some(topic.name.as_str()));
        }
    }
    let warnings = warnings(answers, &unknown);
    snapshot.warnings.extend(warnings);
}

/// How many groups read each topic as members, and each partition by their offsets alone.
#[derive(Default)]
struct Readers<'a> {
    of_topics: BTreeMap<&'a str, u64>,
    of_partitions: BTreeMap<&'a TopicPartition, u64>,
}

impl<'a> Readers<'a> {
    fn of(answers: &'a Answers) -> Self {
        let mut readers = Self::default();
        for group in &answers.groups {
            for topic in group.subscribed.iter().flatten() {
                *readers.of_topics.entry(topic).or_default() += 1;
            }
            // Consumers that assign themselves partitions commit without being members.
            for (name, &committed) in &group.committed {
                let is_member = group.subscribed.as_ref().is_some_and(|it| it.contains(&name.topic));
                if !is_member && answers.offsets.get(name).is_some_and(|it| it.is_in_window(committed)) {
                    *readers.of_partitions.entry(name).or_default() += 1;
                }
            }
        }
        readers
    }

    fn count(&self, name: &TopicPartition) -> u64 {
        self.of_topics.get(name.topic.as_str()).unwrap_or(&0) + self.of_partitions.get(name).unwrap_or(&0)
    }
}

/// `unknown` has the topic of each partition without a write rate.
fn warnings(answers: &Answers, unknown: &[&str]) -> Vec<String> {
    let silent = |failures: &[(BrokerId, String)], what: &str| {
        let ids: Vec<_> = failures.iter().map(|(id, _)| *id).collect();
        failures.first().map(|(_, cause)| format!("{what} of {} are unknown ({cause})", brokers(&ids)))
    };
    let groups = |is_so: &dyn Fn(&Group) -> bool, words: &str| {
        let names: BTreeSet<_> = answers.groups.iter().filter(|it| is_so(it)).map(|it| it.name.as_str()).collect();
        (!names.is_empty()).then(|| format!("{} ({}) {words}", count(names.len(), "group"), first_names(&names)))
    };
    let is_hidden = |it: &Group| it.refusal.is_some() || (it.is_shared && it.subscribed.is_none());
    let commits_nothing =
        |it: &Group| !it.is_shared && it.committed.is_empty() && it.subscribed.iter().flatten().next().is_some();
    let unknown = (!unknown.is_empty()).then(|| {
        format!(
            "the traffic of {} is unknown and left out ({}); without an agent, Kafka cannot tell that of a compacted \
             topic or a partition with no leader",
            count(unknown.len(), "partition"),
            first_names(&unknown.iter().copied().collect())
        )
    });
    [
        silent(&answers.silent_leaders, "the offsets"),
        silent(&answers.silent_coordinators, "the consumer groups, and so the reads,"),
        groups(&is_hidden, "could not be read, so some reads are left out; grant Describe on every group"),
        groups(&commits_nothing, "committed nothing, and so can only be assumed to read all that is written"),
        unknown,
    ]
    .into_iter()
    .flatten()
    .collect()
}

#[cfg(test)]
mod tests {
    use ballast_kafka::Code;
    use ballast_test_support::Sketch;

    use super::*;

    const KIB: u64 = 1024;

    /// A window of 100 seconds on a log that holds offsets 1000 to 2000.
    fn offsets(first: Option<i64>, time_ms: i64) -> Offsets {
        let first = Found { offset: first, time_ms: first.map(|_| time_ms) };
        Offsets { start: 1000, end: 2000, first, since_ms: 100_000, until_ms: 200_000 }
    }

    #[test]
    fn a_write_rate_is_the_windows_records_over_the_time_that_they_took() {
        let rate = |offsets: Offsets| offsets.write_rate(Some(Bytes(1000 * KIB)), false).unwrap().0;
        assert_eq!(rate(offsets(Some(1800), 190_000)), 2 * KIB);
        assert_eq!(rate(offsets(None, 0)), 0);
        assert_eq!(rate(offsets(Some(1000), 150_000)), 20 * KIB, "a log that is younger than the window");
        assert_eq!(rate(offsets(Some(1000), 199_999)), 100 * KIB, "one batch");
        assert_eq!(rate(offsets(Some(1000), 900_000)), 100 * KIB, "a producer's clock is ahead");
    }

    #[test]
    fn unknown_is_never_zero() {
        assert_eq!(offsets(Some(1800), 0).write_rate(Some(Bytes(KIB)), true), None);
        assert_eq!(offsets(Some(1800), 0).write_rate(None, false), None);
        assert_eq!(offsets(None, 0).write_rate(None, true), Some(Rate(0)));
    }

    fn filled(groups: Vec<Group>, silent_coordinators: &[i32]) -> Snapshot {
        let mut snapshot = Sketch::brokers(&["a"], 100).partition("t", &[1], 1).partition("u", &[1], 1).build();
        snapshot.topics[0].partitions[0].writes = Some(Box::new(Writes { rate: Rate(10), ..Writes::default() }));
        let offsets = [(TopicPartition::new("t", 0), offsets(Some(1800), 100_000))].into();
        let silent_coordinators = silent_coordinators.iter().map(|&id| (BrokerId(id), "no".to_owned())).collect();
        fill(&Answers { offsets, groups, silent_coordinators, ..Answers::default() }, &mut snapshot);
        snapshot
    }

    fn group(name: &str, topics: &[&str], committed: Option<i64>) -> Group {
        let committed = committed.map(|at| (TopicPartition::new("t", 0), at)).into_iter().collect();
        let subscribed = Some(topics.iter().map(ToString::to_string).collect());
        Group { name: name.to_owned(), subscribed, committed, ..Group::default() }
    }

    #[test]
    fn each_group_that_reads_counts_once_and_what_is_unseen_is_named() {
        let groups = vec![
            group("lagging", &["t"], Some(1001)),
            group("member", &["t"], Some(1999)),
            group("assigned", &[], Some(1900)),
            group("retired", &[], Some(1500)),
            group("mute", &["t"], None),
            Group { refusal: Code::new(30), ..group("hidden", &[], None) },
        ];
        let snapshot = filled(groups, &[]);
        let reads: Vec<_> = snapshot.partitions().map(|(_, it)| it.reads.as_ref().map(|it| it.rate.0)).collect();
        assert_eq!(reads, [Some(40), None]);
        let said =
            ["(hidden) could not be read", "(mute) committed nothing", "1 partition is unknown and left out (u)"];
        assert_eq!(said.map(|it| snapshot.warnings.iter().filter(|line| line.contains(it)).count()), [1; 3]);
    }

    #[test]
    fn with_no_list_of_groups_reads_are_unknown() {
        assert_eq!(filled(Vec::new(), &[1]).topics[0].partitions[0].reads, None);
    }
}
