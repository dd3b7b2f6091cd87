//! The partitions that are short of replicas, and those that are moving.

use ballast_model::{BrokerId, Bytes, LogDir, Partition, Snapshot, Topic};
use serde::Serialize;

use crate::partitions::{Diagnosis, PartitionCause, Problem};

#[derive(Debug, Serialize)]
pub struct Unhealthy<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub problem: Problem,
    pub leader: Option<BrokerId>,
    pub replicas: Vec<BrokerId>,
    /// Without the dead brokers that Kafka's ISR can still list.
    pub in_sync: Vec<BrokerId>,
    pub min_isr: Option<usize>,
    pub cause: PartitionCause,
    pub cause_brokers: Vec<BrokerId>,
}

#[derive(Debug, Serialize)]
pub struct MoveUnderWay<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub adding: &'a [BrokerId],
    pub removing: &'a [BrokerId],
    pub log_dir_moves: Vec<LogDirMove<'a>>,
    /// The size of one copy.
    pub bytes: Option<Bytes>,
}

#[derive(Debug, Serialize)]
pub struct LogDirMove<'a> {
    pub broker: BrokerId,
    pub to: &'a LogDir,
}

/// Worst first, and then by name.
pub(crate) fn unhealthy<'a>(snapshot: &Snapshot, diagnoses: &[Diagnosis<'a>]) -> Vec<Unhealthy<'a>> {
    let found = diagnoses.iter().filter_map(|Diagnosis { topic, partition, problem, cause, brokers }| {
        Some(Unhealthy {
            problem: (*problem)?,
            topic: &topic.name,
            partition: partition.id,
            leader: partition.leader,
            replicas: partition.brokers().collect(),
            in_sync: snapshot.in_sync(partition).collect(),
            min_isr: topic.min_isr,
            cause: *cause,
            cause_brokers: brokers.clone(),
        })
    });
    let mut found: Vec<_> = found.collect();
    found.sort_by_key(|unhealthy| unhealthy.problem);
    found
}

pub(crate) fn moves(snapshot: &Snapshot) -> Vec<MoveUnderWay<'_>> {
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
