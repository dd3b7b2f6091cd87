//! The partitions that are written fastest, and those that hold more than they should.

use std::cmp::Reverse;

use ballast_model::{BrokerId, Bytes, DiskTable, Growth, Keeping, Partition, Percent, Rate, Replica, Snapshot, Topic};
use serde::Serialize;

/// Enough to name the culprit. A snapshot has every rate.
const BUSIEST: usize = 5;
/// However small the segments, less than this is not worth anyone's time.
const LEAST_EXCESS: Bytes = Bytes::mib(64);
/// The cleaner's default is to wait until a log has doubled, so only one that has tripled is overdue.
const OVERDUE_FACTOR: u64 = 3;
/// If this much of what is written outlives the cleaner, nearly every key is new.
const KEPT_SHARE: f64 = 0.9;
/// Keys are never quite even, but a partition this many times its topic's median has a cause worth finding.
const GIANT_FACTOR: u64 = 5;
/// Below this share of its disk, it harms nothing.
const GIANT_SHARE: Percent = Percent(1.0);

#[derive(Debug, Serialize)]
pub struct BusyPartition<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub bytes_per_second: Rate,
    /// From record timestamps alone.
    pub estimated: bool,
    pub bytes: Option<Bytes>,
    /// None if nothing is known to stop it.
    pub levels_off_at_bytes: Option<Bytes>,
}

/// A partition far larger than the rest of its topic.
#[derive(Debug, Serialize)]
pub struct GiantPartition<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub bytes: Bytes,
    /// Of its topic's partitions.
    pub median_bytes: Bytes,
    /// Or internal. If so, the log cleaner is the likely cause. Otherwise it is the producers' keys.
    pub compacted: bool,
}

#[derive(Debug, Serialize)]
pub struct OversizedReplica<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub broker: BrokerId,
    pub bytes: Bytes,
    /// Of the largest other replica that is in sync.
    pub sibling_bytes: Bytes,
}

#[derive(Debug, Serialize)]
pub struct GrowingCompacted<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub bytes: Bytes,
    pub bytes_per_second: Rate,
}

/// Fastest first.
pub(crate) fn busiest(snapshot: &Snapshot) -> Vec<BusyPartition<'_>> {
    let mut found: Vec<BusyPartition<'_>> = Vec::new();
    for (topic, partition) in snapshot.partitions() {
        let Some(writes) = partition.writes.as_ref().filter(|writes| writes.rate.0 > 0) else { continue };
        let place = found.partition_point(|it| it.bytes_per_second >= writes.rate);
        if place < BUSIEST {
            let (bytes, most) = (partition.copy_bytes(), Growth::of(topic, partition).and_then(|growth| growth.most));
            let busy = BusyPartition {
                topic: &topic.name,
                partition: partition.id,
                bytes_per_second: writes.rate,
                estimated: writes.estimated,
                bytes,
                levels_off_at_bytes: most.map(|most| most + bytes.unwrap_or_default()),
            };
            found.insert(place, busy);
            found.truncate(BUSIEST);
        }
    }
    found
}

/// Largest first.
pub(crate) fn giants<'a>(snapshot: &'a Snapshot, disks: &DiskTable<'_>) -> Vec<GiantPartition<'a>> {
    let (mut found, mut sizes) = (Vec::new(), Vec::new());
    for topic in &snapshot.topics {
        sizes.clear();
        sizes.extend(topic.partitions.iter().filter_map(Partition::copy_bytes));
        let Some(middle) = sizes.len().checked_sub(1).map(|last| last / 2) else { continue };
        let median_bytes = *sizes.select_nth_unstable(middle).1;
        let least = Bytes(median_bytes.0.saturating_mul(GIANT_FACTOR)).max(median_bytes + slack(topic));
        for partition in &topic.partitions {
            let Some(bytes) = partition.copy_bytes().filter(|&bytes| bytes > least) else { continue };
            let loads = partition.replicas.iter().filter_map(|replica| disks[disks.holding(replica)?].load);
            if loads.map(|load| load.capacity).min().is_none_or(|capacity| bytes >= GIANT_SHARE.of(capacity)) {
                let (name, compacted) = (&topic.name, topic.holds_state());
                found.push(GiantPartition { topic: name, partition: partition.id, bytes, median_bytes, compacted });
            }
        }
    }
    found.sort_by_key(|it| Reverse(it.bytes));
    found
}

/// The largest excess first.
pub(crate) fn oversized(snapshot: &Snapshot) -> Vec<OversizedReplica<'_>> {
    let mut found: Vec<_> = snapshot.partitions().filter_map(|(topic, it)| oversized_replica(topic, it)).collect();
    found.sort_by_key(|it| Reverse(it.bytes.saturating_sub(it.sibling_bytes)));
    found
}

/// Largest first.
pub(crate) fn growing_compacted(snapshot: &Snapshot) -> Vec<GrowingCompacted<'_>> {
    let mut found: Vec<_> = snapshot.partitions().filter_map(|(topic, it)| only_growing(topic, it)).collect();
    found.sort_by_key(|it| Reverse(it.bytes));
    found
}

/// A replica that is being copied, or lags, is no measure of the others, and they are none of it.
fn oversized_replica<'a>(topic: &'a Topic, partition: &Partition) -> Option<OversizedReplica<'a>> {
    let is_whole = |it: &&Replica| {
        partition.isr.contains(&it.broker) && !partition.adding.contains(&it.broker) && it.future_log_dir.is_none()
    };
    let sizes = || partition.replicas.iter().filter(is_whole).filter_map(|it| Some((it.copy_bytes()?, it.broker)));
    let (bytes, broker) = sizes().max()?;
    let (sibling_bytes, _) = sizes().filter(|&(_, other)| other != broker).max()?;
    let is_far_larger = bytes.saturating_sub(sibling_bytes) > sibling_bytes.max(slack(topic));
    is_far_larger.then_some(OversizedReplica {
        topic: &topic.name,
        partition: partition.id,
        broker,
        bytes,
        sibling_bytes,
    })
}

fn only_growing<'a>(topic: &'a Topic, partition: &Partition) -> Option<GrowingCompacted<'a>> {
    topic.keeping.as_ref().filter(|it| it.compacted && it.ms.is_none() && it.bytes.is_none())?;
    let (writes, bytes) = (partition.writes.as_ref().filter(|it| it.rate.0 > 0)?, partition.copy_bytes()?);
    let cleaned = bytes.saturating_sub(writes.unshrunk_bytes);
    let is_overdue = bytes > Bytes(cleaned.0.saturating_mul(OVERDUE_FACTOR)) + slack(topic);
    let keeps_all = writes.net_rate.is_some_and(|net| net.0 as f64 >= KEPT_SHARE * writes.rate.0 as f64);
    (is_overdue || keeps_all && bytes > slack(topic)).then_some(GrowingCompacted {
        topic: &topic.name,
        partition: partition.id,
        bytes,
        bytes_per_second: writes.rate,
    })
}

/// Each broker rolls, cleans and deletes whole segments in its own time, so two of them prove nothing.
fn slack(topic: &Topic) -> Bytes {
    let segment = topic.keeping.as_ref().map_or(Keeping::DEFAULT_SEGMENT, |keeping| keeping.segment_bytes);
    (segment + segment).max(LEAST_EXCESS)
}
