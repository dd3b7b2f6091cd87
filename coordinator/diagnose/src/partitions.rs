//! Why a partition is short of replicas. One snapshot shows no history, so every cause is the likely one.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use ballast_model::{Broker, BrokerId, Disk, Pace, Partition, Replica, Snapshot, Topic, throttle};
use serde::Serialize;

use crate::full_disks::{is_down_with_full_disk, is_full};

/// Worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Problem {
    Offline,
    UnderMinIsr,
    UnderReplicated,
}

/// Why a replica is not in sync. Gravest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PartitionCause {
    /// It has stopped the broker, or taken the log dir offline.
    FullDisk,
    DeadBroker,
    OfflineLogDir,
    /// The partition is not moving, yet a rate and a list together apply to the replica.
    LeftoverThrottle,
    /// A replica that should be able to lead is up, and the controller has not elected it.
    NoElection,
    /// Only a snapshot whose followers were watched can tell it from one that lags.
    StuckFollower,
    LaggingFollower,
    /// Nothing is wrong, though monitoring may count the partition as under-replicated.
    MoveUnderWay,
}

/// A partition that has no leader, or a replica that is not in sync.
#[derive(Debug, Clone, PartialEq)]
pub struct Diagnosis<'a> {
    pub topic: &'a Topic,
    pub partition: &'a Partition,
    /// None if the cause is only a move under way.
    pub problem: Option<Problem>,
    /// The gravest of its replicas' ailments.
    pub cause: PartitionCause,
    /// Those whose replicas have that cause. With no leader, those of them that hold every acknowledged message.
    pub brokers: Vec<BrokerId>,
}

/// In the snapshot's order.
pub fn diagnose(snapshot: &Snapshot) -> Vec<Diagnosis<'_>> {
    let watched = snapshot.follower_watch.iter().flat_map(|watch| &watch.followers);
    let stuck = watched.filter(|it| it.pace == Pace::Stuck);
    let stuck: BTreeSet<_> = stuck.map(|it| (it.name.topic.as_str(), it.name.partition, it.broker)).collect();
    let mut found = Vec::new();
    for topic in &snapshot.topics {
        let examiner = Examiner { snapshot, topic, stuck: &stuck, throttled: OnceCell::new() };
        found.extend(topic.partitions.iter().filter_map(|partition| examiner.diagnose(partition)));
    }
    found
}

struct Examiner<'a, 's> {
    snapshot: &'a Snapshot,
    topic: &'a Topic,
    stuck: &'s BTreeSet<(&'a str, i32, BrokerId)>,
    /// The entries of the topic's leader list and follower list, parsed only if some follower lags.
    throttled: OnceCell<[BTreeSet<&'a str>; 2]>,
}

impl<'a> Examiner<'a, '_> {
    fn diagnose(&self, partition: &'a Partition) -> Option<Diagnosis<'a>> {
        let leader = partition.leader.filter(|&leader| self.snapshot.is_alive(leader));
        let in_sync = self.snapshot.in_sync(partition).count();
        if leader.is_some() && in_sync == partition.replicas.len() {
            return None;
        }
        let ailing: Vec<_> = match leader {
            Some(leader) => self.followers_behind(partition, leader),
            None => self.would_be_leaders(partition),
        };
        let cause = ailing.iter().map(|&(ailment, _)| ailment).min()?;
        let problem = match leader {
            None => Some(Problem::Offline),
            Some(_) if cause == PartitionCause::MoveUnderWay => None,
            Some(_) if self.topic.min_isr.is_some_and(|least| in_sync < least) => Some(Problem::UnderMinIsr),
            Some(_) => Some(Problem::UnderReplicated),
        };
        let brokers = ailing.iter().filter(|&&(ailment, _)| ailment == cause).map(|&(_, broker)| broker).collect();
        Some(Diagnosis { topic: self.topic, partition, problem, cause, brokers })
    }

    fn followers_behind(&self, partition: &Partition, leader: BrokerId) -> Vec<(PartitionCause, BrokerId)> {
        let is_behind = |it: &&Replica| !partition.isr.contains(&it.broker) || !self.snapshot.is_alive(it.broker);
        let slowness = |follower| {
            if partition.adding.contains(&follower) {
                PartitionCause::MoveUnderWay
            } else if !partition.is_reassigning()
                && !self.snapshot.controller_silent
                && self.is_throttled(partition, leader, follower)
            {
                PartitionCause::LeftoverThrottle
            } else if self.stuck.contains(&(self.topic.name.as_str(), partition.id, follower)) {
                PartitionCause::StuckFollower
            } else {
                PartitionCause::LaggingFollower
            }
        };
        let behind = partition.replicas.iter().filter(is_behind).filter(|it| !partition.observers.contains(&it.broker));
        behind.map(|it| (self.outage(it).unwrap_or_else(|| slowness(it.broker)), it.broker)).collect()
    }

    /// Bringing back a replica that had fallen behind gives the partition no leader.
    fn would_be_leaders(&self, partition: &Partition) -> Vec<(PartitionCause, BrokerId)> {
        let is_whole = |it: &Replica| partition.isr.contains(&it.broker) || partition.elr.contains(&it.broker);
        let none_is_known = !partition.replicas.iter().any(is_whole);
        let candidates = partition.replicas.iter().filter(|it| none_is_known || is_whole(it));
        candidates.map(|it| (self.outage(it).unwrap_or(PartitionCause::NoElection), it.broker)).collect()
    }

    fn outage(&self, replica: &Replica) -> Option<PartitionCause> {
        let Some(broker) = self.snapshot.broker(replica.broker) else { return Some(PartitionCause::DeadBroker) };
        if !broker.alive {
            return Some(if is_down_with_full_disk(broker) {
                PartitionCause::FullDisk
            } else {
                PartitionCause::DeadBroker
            });
        }
        // Kafka lists nothing of an offline dir, so a replica that is nowhere to be seen is taken to be in one.
        let holds_it = |disk: &&Disk| match &replica.log_dir {
            Some(dir) => disk.offline_dirs.contains(dir),
            None => !disk.offline_dirs.is_empty(),
        };
        let disk = broker.disks.iter().find(holds_it)?;
        Some(if is_full(disk) { PartitionCause::FullDisk } else { PartitionCause::OfflineLogDir })
    }

    /// A rate does nothing without a list, nor a list without a rate.
    fn is_throttled(&self, partition: &Partition, leader: BrokerId, follower: BrokerId) -> bool {
        let lists = self.throttled.get_or_init(|| Topic::THROTTLES.map(|key| self.topic.throttled(key).collect()));
        [leader, follower].into_iter().zip(Broker::THROTTLES).zip(lists).any(|((id, rate), list)| {
            self.snapshot.broker(id).is_some_and(|broker| broker.throttles.contains_key(rate))
                && throttle::covers(|entry| list.contains(entry), partition, Some(id))
        })
    }
}

#[cfg(test)]
mod tests;
