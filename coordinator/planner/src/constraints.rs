//! What a plan says about Confluent Server's placement constraints and observers.

use std::collections::{BTreeMap, BTreeSet};

use ballast_formats::text::printable;
use ballast_model::wording::count;
use ballast_model::{ConstraintDoubt, Snapshot, TopicPartition};

/// One for the topics that are kept in their racks, and one for each reason to leave a partition alone.
pub(crate) fn notes(snapshot: &Snapshot) -> Vec<String> {
    let mut in_racks = BTreeSet::new();
    let mut left: BTreeMap<ConstraintDoubt, (usize, TopicPartition)> = BTreeMap::new();
    for (topic, partition) in snapshot.partitions() {
        if let Some(doubt) = snapshot.constraint_doubt(topic, partition) {
            left.entry(doubt).or_insert_with(|| (0, TopicPartition::new(&topic.name, partition.id))).0 += 1;
        } else if topic.constraint.is_some() {
            in_racks.insert(&topic.name);
        }
    }
    let kept = in_racks.first().map(|first| {
        let (topics, first) = (count(in_racks.len(), "topic"), printable(first));
        format!("A placement constraint keeps the replicas of {topics} (first: {first}) in their racks.")
    });
    let left = left.into_iter().map(|(doubt, (partitions, first))| {
        format!("Left alone: {} (first: {first}). Each {}.", count(partitions, "partition"), doubt.why())
    });
    kept.into_iter().chain(left).collect()
}
