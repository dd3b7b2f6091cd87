//! Settles each partition's replicas from the metadata and the controller's lists of moves.

use std::collections::BTreeMap;

use ballast_kafka::{PartitionInfo, RunningMove, TopicInfo};
use ballast_model::{BrokerId, Partition, Replica, Topic, TopicPartition};
use rayon::prelude::*;

use super::dirs::BrokerDirs;
use super::rates;
use crate::observed::Observed;

/// Sorted, as a snapshot's look-ups need them.
pub(super) fn topics<'a>(observed: &'a Observed, dirs: &BTreeMap<BrokerId, BrokerDirs<'a>>) -> Vec<Topic> {
    let mut topics: Vec<_> = observed.metadata.topics.par_iter().map(|info| topic(observed, info, dirs)).collect();
    topics.sort_by(|a, b| a.name.cmp(&b.name));
    // A topic that is being created or deleted may be listed with none.
    topics.retain(|topic| !topic.partitions.is_empty());
    topics
}

fn topic<'a>(observed: &Observed, topic: &'a TopicInfo, dirs: &BTreeMap<BrokerId, BrokerDirs<'a>>) -> Topic {
    let mut name = TopicPartition::new(&topic.name, 0);
    let mut partitions = Vec::with_capacity(topic.partitions.len());
    for info in &topic.partitions {
        name.partition = info.id;
        let replica =
            |id| dirs.get(&id).map_or_else(|| Replica::on(id), |dirs| dirs.replica(&topic.name, info.id, observed));
        let Some(mut partition) = partition(observed, &name, info, replica) else { continue };
        partition.writes = rates::writes(&partition, |id| dirs.get(&id)?.writes(&topic.name, info.id)).map(Box::new);
        partitions.push(partition);
    }
    partitions.sort_by_key(|partition| partition.id);
    Topic {
        keeping: observed.keeping.get(&topic.name).cloned(),
        name: name.topic,
        id: topic.id.clone(),
        min_isr: observed.min_isr.get(&topic.name).copied(),
        constraint: observed.constraints.get(&topic.name).cloned().map(Box::new),
        internal: topic.internal,
        throttles: observed.throttles.get(&topic.name).cloned().unwrap_or_default(),
        partitions,
        history: None,
    }
}

fn partition(
    observed: &Observed,
    name: &TopicPartition,
    info: &PartitionInfo,
    replica: impl Fn(BrokerId) -> Replica,
) -> Option<Partition> {
    let running = running_move(observed, name, info);
    let brokers = running.map_or(&info.replicas, |running| &running.replicas);
    // Under ZooKeeper, a negative id may hold the place of a replica that has no broker yet.
    let is_replica = |id: &BrokerId| id.0 >= 0 && brokers.contains(id);
    let among_replicas = |ids: &[BrokerId]| ids.iter().copied().filter(is_replica).collect::<Vec<_>>();
    let partition = Partition {
        writes: None,
        reads: None,
        tier: observed.tiers.get(name).copied().map(Box::new),
        tier_unread: observed.tiered.contains(&name.topic) && !observed.tiers.contains_key(name),
        id: info.id,
        leader: info.leader.filter(is_replica),
        isr: among_replicas(&info.isr),
        replicas: brokers.iter().copied().filter(is_replica).map(replica).collect(),
        adding: running.map(|running| among_replicas(&running.adding)).unwrap_or_default(),
        removing: running.map(|running| among_replicas(&running.removing)).unwrap_or_default(),
        elr: observed.elr.get(name).cloned().unwrap_or_default(),
        observers: Vec::new(),
    };
    (!partition.replicas.is_empty()).then_some(partition)
}

/// The controller's last word wins. A move that it no longer lists still counts while the metadata shows it
/// unfinished, since the swollen replica list would otherwise pass for the real one.
fn running_move<'a>(observed: &'a Observed, name: &TopicPartition, info: &PartitionInfo) -> Option<&'a RunningMove> {
    let is_unfinished = |earlier: &&RunningMove| {
        let shows_all = earlier.replicas.iter().all(|id| info.replicas.contains(id));
        shows_all && (!earlier.removing.is_empty() || earlier.adding.iter().any(|id| !info.isr.contains(id)))
    };
    observed.moves.get(name).or_else(|| observed.earlier_moves.get(name).filter(is_unfinished))
}
