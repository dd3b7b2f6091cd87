//! Rule 6: a topic must not pile up on one broker. Only the topics that the plan touches are counted.

use std::collections::BTreeMap;

use ballast_formats::text::printable;
use ballast_model::{BrokerId, DiskTable, Partition, Topic, TopicPartition};
use rustc_hash::FxHashMap;

use crate::Rule;
use crate::change::Change;
use crate::finding::Findings;

/// How many times its share by capacity a broker may hold of one topic.
const SHARE_FACTOR: u128 = 2;

struct Capacities {
    by_broker: FxHashMap<BrokerId, u128>,
    total: u128,
}

#[derive(Default)]
struct Shift<'a> {
    added: Vec<&'a TopicPartition>,
    removed: usize,
}

pub(crate) fn judge(disks: &DiskTable<'_>, changes: &[Change<'_>], findings: &mut Findings) {
    let capacities = Capacities::of(disks);
    let mut by_topic: Vec<&Change<'_>> = changes.iter().collect();
    by_topic.sort_by_key(|change| &change.topic.name);
    for changes in by_topic.chunk_by(|a, b| a.topic.name == b.topic.name) {
        judge_topic(changes[0].topic, &shifts(changes), &capacities, findings);
    }
}

fn shifts<'a>(changes: &[&Change<'a>]) -> BTreeMap<BrokerId, Shift<'a>> {
    let mut shifts = BTreeMap::<BrokerId, Shift<'a>>::new();
    for change in changes {
        for &id in change.after.iter().filter(|id| !change.before.contains(id)) {
            shifts.entry(id).or_default().added.push(change.name);
        }
        for &id in change.before.iter().filter(|id| !change.after.contains(id)) {
            shifts.entry(id).or_default().removed += 1;
        }
    }
    shifts
}

fn judge_topic(
    topic: &Topic,
    shifts: &BTreeMap<BrokerId, Shift<'_>>,
    capacities: &Capacities,
    findings: &mut Findings,
) {
    let mut counts = FxHashMap::<BrokerId, usize>::default();
    for id in topic.partitions.iter().flat_map(Partition::settled_brokers) {
        *counts.entry(id).or_default() += 1;
    }
    let replicas =
        shifts.values().fold(counts.values().sum(), |all: usize, shift| all + shift.added.len() - shift.removed);
    for (id, shift) in shifts {
        // A broker of unknown size has no share, and rule 2 already keeps copies off it.
        let Some(share) = capacities.share(*id, replicas) else { continue };
        let before = counts.get(id).copied().unwrap_or_default();
        let (after, limit) = (before + shift.added.len() - shift.removed, share.max(before));
        if after > limit {
            let cure = if findings.is_yielded(Rule::TopicSpread) {
                format!("once other brokers have room, move {} of them there", after - limit)
            } else {
                format!("send {} of them to other brokers", after - limit)
            };
            let message = format!(
                "broker {id} would hold {after} of the {replicas} replicas of topic {}, and may hold {limit}; {cure}",
                printable(&topic.name),
            );
            findings.add(Rule::TopicSpread, if let [only] = shift.added[..] { Some(only) } else { None }, message);
        }
    }
}

impl Capacities {
    /// Excluded brokers count too: they still hold their part of each topic.
    fn of(disks: &DiskTable<'_>) -> Self {
        let mut by_broker = FxHashMap::<BrokerId, u128>::default();
        for (id, load) in disks.iter().filter_map(|(_, disk)| Some((disk.broker.id, disk.load?))) {
            *by_broker.entry(id).or_default() += u128::from(load.capacity.0);
        }
        Self { total: by_broker.values().sum(), by_broker }
    }

    fn share(&self, broker: BrokerId, replicas: usize) -> Option<usize> {
        let weight = self.by_broker.get(&broker)?.saturating_mul(SHARE_FACTOR * replicas as u128);
        usize::try_from(weight.div_ceil(self.total)).ok()
    }
}
