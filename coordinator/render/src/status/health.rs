//! The partitions that are short of replicas, and those that are moving.

use ballast_model::{BrokerId, Bytes, LogDir, Partition, Snapshot, Topic};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub(super) struct Unhealthy<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub problem: Problem,
    pub leader: Option<BrokerId>,
    pub replicas: Vec<BrokerId>,
    /// Without the dead brokers that Kafka's ISR can still list.
    pub in_sync: Vec<BrokerId>,
    pub min_isr: Option<usize>,
}

/// Worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Problem {
    Offline,
    UnderMinIsr,
    UnderReplicated,
}

#[derive(Debug, Serialize)]
pub(super) struct MoveUnderWay<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub adding: &'a [BrokerId],
    pub removing: &'a [BrokerId],
    pub log_dir_moves: Vec<LogDirMove<'a>>,
    /// The size of one copy.
    pub bytes: Option<Bytes>,
}

#[derive(Debug, Serialize)]
pub(super) struct LogDirMove<'a> {
    pub broker: BrokerId,
    pub to: &'a LogDir,
}

/// Worst first, and then by name.
pub(super) fn unhealthy(snapshot: &Snapshot) -> Vec<Unhealthy<'_>> {
    let found = snapshot.partitions().filter_map(|(topic, partition)| {
        Some(Unhealthy {
            problem: problem(snapshot, topic, partition)?,
            topic: &topic.name,
            partition: partition.id,
            leader: partition.leader,
            replicas: partition.brokers().collect(),
            in_sync: in_sync(snapshot, partition).collect(),
            min_isr: topic.min_isr,
        })
    });
    let mut found: Vec<_> = found.collect();
    found.sort_by_key(|unhealthy| unhealthy.problem);
    found
}

fn in_sync(snapshot: &Snapshot, partition: &Partition) -> impl Iterator<Item = BrokerId> {
    partition.isr.iter().copied().filter(|&broker| snapshot.is_alive(broker))
}

fn problem(snapshot: &Snapshot, topic: &Topic, partition: &Partition) -> Option<Problem> {
    let in_sync = in_sync(snapshot, partition).count();
    if !partition.leader.is_some_and(|leader| snapshot.is_alive(leader)) {
        Some(Problem::Offline)
    } else if !partition.is_under_replicated() && in_sync == partition.isr.len() {
        None
    } else if topic.min_isr.is_some_and(|least| in_sync < least) {
        Some(Problem::UnderMinIsr)
    } else {
        Some(Problem::UnderReplicated)
    }
}

pub(super) fn moves(snapshot: &Snapshot) -> Vec<MoveUnderWay<'_>> {
    let moving = snapshot.partitions().filter(|(_, partition)| partition.is_moving());
    moving.map(|(topic, partition)| move_under_way(topic, partition)).collect()
}

fn move_under_way<'a>(topic: &'a Topic, partition: &'a Partition) -> MoveUnderWay<'a> {
    let replicas = partition.replicas.iter();
    let log_dir_moves = replicas
        .filter_map(|replica| Some(LogDirMove { broker: replica.broker, to: replica.future_log_dir.as_ref()? }));
    MoveUnderWay {
        topic: &topic.name,
        partition: partition.id,
        adding: &partition.adding,
        removing: &partition.removing,
        log_dir_moves: log_dir_moves.collect(),
        bytes: partition.copy_bytes(),
    }
}
