//! Joins what the three files say into one snapshot.

use std::collections::BTreeSet;

use ballast_model::{
    Broker, BrokerId, Bytes, Disk, DiskSource, Measured, Partition, Replica, Snapshot, Topic, TopicPartition,
    UnlistedReplica,
};
use jiff::Timestamp;

use crate::gaps::Gaps;
use crate::log_dirs::{Dir, Log};
use crate::{BrokerSheet, LogDirListing, ParseError, TopicListing, capacities};

#[derive(Debug, Clone)]
pub struct Inputs {
    pub topics: TopicListing,
    pub log_dirs: LogDirListing,
    pub sheet: BrokerSheet,
    /// `--capacity`, for one broker or for all. A later one beats an earlier.
    pub capacities: Vec<(Option<BrokerId>, Bytes)>,
    pub taken_at: Timestamp,
}

/// The inputs are each well-formed, but do not fit together.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Conflict {
    #[error("{0}")]
    InSheet(ParseError),
    #[error("--capacity names broker {0}, which is in none of the files; check its id")]
    UnknownBroker(BrokerId),
    #[error("the files make no valid snapshot: {0}; save both outputs again")]
    Invalid(ballast_model::Contradiction),
}

/// What the files leave unknown stays unknown, and is named in the snapshot's warnings.
pub fn assemble(mut inputs: Inputs) -> Result<Snapshot, Conflict> {
    capacities::require_known_dirs(&inputs.sheet, &inputs.log_dirs).map_err(Conflict::InSheet)?;
    let mut topics = std::mem::take(&mut inputs.topics.topics);
    let mut ids: BTreeSet<BrokerId> = inputs.log_dirs.brokers.keys().copied().collect();
    let mut alive = ids.clone();
    for partition in topics.iter().flat_map(|topic| &topic.partitions) {
        ids.extend(partition.brokers());
        // Without a leader, the ISR may go on naming the last broker that died.
        alive.extend(partition.leader.iter().flat_map(|leader| partition.isr.iter().chain([leader])));
    }
    ids.extend(inputs.sheet.brokers.keys());
    if let Some(id) = inputs.capacities.iter().filter_map(|flag| flag.0).find(|id| !ids.contains(id)) {
        return Err(Conflict::UnknownBroker(id));
    }
    let mut brokers: Vec<_> = ids.iter().map(|&id| broker(id, alive.contains(&id), &inputs, &mut topics)).collect();
    let gaps = Gaps::find(&topics, &inputs.log_dirs);
    for broker in brokers.iter_mut().filter(|broker| gaps.brokers.contains(&broker.id)) {
        // A sum that lacks some replicas would pass their space off as free.
        broker.disks.iter_mut().for_each(Disk::withhold_use);
    }
    let snapshot = Snapshot {
        version: Snapshot::VERSION,
        cluster_id: None,
        taken_at: inputs.taken_at,
        brokers,
        topics,
        elr_unknown: inputs.topics.elr_unknown,
        controller_silent: false,
        hidden_topics: Vec::new(),
        hidden_moves: Vec::new(),
        follower_watch: None,
        warnings: Vec::new(),
    };
    let mut snapshot = snapshot.validated().map_err(Conflict::Invalid)?;
    if !inputs.topics.names_observers {
        snapshot.infer_observers();
    }
    snapshot.warnings = gaps.warnings(&snapshot, &inputs);
    Ok(snapshot)
}

/// Also gives the broker's replicas in `topics` their log dirs and sizes.
fn broker(id: BrokerId, alive: bool, inputs: &Inputs, topics: &mut [Topic]) -> Broker {
    let dirs = inputs.log_dirs.brokers.get(&id).into_iter().flatten();
    let disks = dirs.map(|dir| disk(id, dir, capacities::of(id, &dir.path, &inputs.sheet, &inputs.capacities), topics));
    let rack = inputs.sheet.brokers.get(&id).and_then(|entry| Some(entry.rack.as_ref()?.value.clone()));
    Broker {
        id,
        rack,
        alive,
        disks: disks.collect(),
        throttles: Default::default(),
        deletion_delay_ms: None,
        skips_uploaded: false,
    }
}

fn disk(broker: BrokerId, dir: &Dir, capacity: Option<Bytes>, topics: &mut [Topic]) -> Disk {
    let mut unlisted = Vec::new();
    for Log { partition, is_future, size } in &dir.logs {
        let (log_dir, bytes) = (dir.path.clone(), Some(*size));
        match replica_mut(topics, partition, broker) {
            Some(replica) if *is_future => (replica.future_log_dir, replica.future_bytes) = (Some(log_dir), bytes),
            Some(replica) => (replica.log_dir, replica.bytes) = (Some(log_dir), bytes),
            None => unlisted.push(UnlistedReplica { log_dir, name: partition.clone(), bytes }),
        }
    }
    let used = dir.error.is_none().then(|| dir.logs.iter().map(|log| log.size).sum());
    Disk {
        log_dirs: vec![dir.path.clone()],
        capacity_bytes: capacity,
        used_bytes: used,
        source: Some(DiskSource::Import),
        offline_dirs: Vec::from_iter(dir.is_offline().then(|| dir.path.clone())),
        unlisted,
        measured: Some(Measured { own_bytes: used, quota_bytes: capacity, ..Measured::default() }),
        ..Disk::default()
    }
}

fn replica_mut<'a>(topics: &'a mut [Topic], name: &TopicPartition, broker: BrokerId) -> Option<&'a mut Replica> {
    let topic = topics.binary_search_by(|topic| topic.name.cmp(&name.topic)).ok()?;
    let partitions: &mut [Partition] = &mut topics[topic].partitions;
    let partition = partitions.binary_search_by_key(&name.partition, |partition| partition.id).ok()?;
    partitions[partition].replicas.iter_mut().find(|replica| replica.broker == broker)
}
