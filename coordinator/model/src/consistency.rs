//! Finds where a sorted snapshot contradicts itself, so that later stages need not wonder.

use rustc_hash::FxHashMap;

use crate::{Broker, BrokerId, LogDir, Partition, Snapshot, TopicPartition};

/// Far above any real replication factor. It bounds the work that one partition can cause.
pub(crate) const MOST_REPLICAS: usize = 1000;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Contradiction {
    #[error("it has no brokers")]
    NoBrokers,
    #[error("broker {0} is listed twice")]
    RepeatedBroker(BrokerId),
    #[error("topic {0:?} is listed twice")]
    RepeatedTopic(String),
    #[error("partition {0} is listed twice")]
    RepeatedPartition(TopicPartition),
    #[error("broker {0} {1}")]
    Broker(BrokerId, Flaw),
    #[error("{0} {1}")]
    Partition(TopicPartition, Flaw),
    #[error("topic {0:?} {1}")]
    Topic(String, Flaw),
}

/// What is wrong with one broker, topic or partition.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("has a negative id")]
    NegativeId,
    #[error("lists the log dir {0} twice")]
    RepeatedLogDir(LogDir),
    #[error("has a disk with no log dirs")]
    EmptyDisk,
    #[error("marks {0} as cordoned or offline on a disk that does not hold it")]
    MarksOtherLogDir(LogDir),
    #[error("has a negative number")]
    NegativeNumber,
    #[error("has {0} replicas, not 1 to {MOST_REPLICAS}")]
    ReplicaCount(usize),
    #[error("has two replicas on broker {0}")]
    RepeatedReplica(BrokerId),
    #[error("has a replica on broker {0}, which is not listed")]
    UnlistedBroker(BrokerId),
    #[error("has a replica in {log_dir}, which is not a log dir of broker {id}")]
    UnlistedLogDir { id: BrokerId, log_dir: LogDir },
    #[error("names broker {id} as {role}, but has no replica there")]
    NoReplica { id: BrokerId, role: &'static str },
    #[error("has impossible offsets in the history of partition {0}")]
    Offsets(i32),
    #[error("has {0} replicas but {1} log dirs")]
    LogDirCount(usize, usize),
    #[error("names the log dir {0:?}, which is neither \"any\" nor an absolute path")]
    RelativeLogDir(String),
}

pub(crate) fn verify(snapshot: &Snapshot) -> Result<(), Contradiction> {
    if snapshot.brokers.is_empty() {
        return Err(Contradiction::NoBrokers);
    }
    if let Some(id) = repeated(snapshot.brokers.iter().map(|broker| broker.id)) {
        return Err(Contradiction::RepeatedBroker(id));
    }
    for broker in &snapshot.brokers {
        verify_broker(broker).map_err(|fault| Contradiction::Broker(broker.id, fault))?;
    }
    if let Some(name) = repeated(snapshot.topics.iter().map(|topic| &topic.name)) {
        return Err(Contradiction::RepeatedTopic(name.clone()));
    }
    let brokers = snapshot.brokers.iter().map(|broker| (broker.id, broker)).collect();
    for topic in &snapshot.topics {
        let name = |id| TopicPartition::new(&topic.name, id);
        if let Some(id) = repeated(topic.partitions.iter().map(|partition| partition.id)) {
            return Err(Contradiction::RepeatedPartition(name(id)));
        }
        for partition in &topic.partitions {
            verify_partition(partition, &brokers)
                .map_err(|fault| Contradiction::Partition(name(partition.id), fault))?;
        }
    }
    Ok(())
}

/// The first value that a sorted sequence holds twice.
pub(crate) fn repeated<T: PartialEq + Copy>(sorted: impl IntoIterator<Item = T>) -> Option<T> {
    let mut previous = None;
    sorted.into_iter().find(|&value| previous.replace(value) == Some(value))
}

fn verify_broker(broker: &Broker) -> Result<(), Flaw> {
    if broker.id.0 < 0 {
        return Err(Flaw::NegativeId);
    }
    let mut log_dirs: Vec<&LogDir> = broker.log_dirs().collect();
    log_dirs.sort();
    if let Some(log_dir) = repeated(log_dirs) {
        return Err(Flaw::RepeatedLogDir(log_dir.clone()));
    }
    for disk in &broker.disks {
        if disk.log_dirs.is_empty() {
            return Err(Flaw::EmptyDisk);
        }
        let mut marked = disk.cordoned_dirs.iter().chain(&disk.offline_dirs);
        if let Some(log_dir) = marked.find(|log_dir| !disk.log_dirs.contains(log_dir)) {
            return Err(Flaw::MarksOtherLogDir(log_dir.clone()));
        }
    }
    Ok(())
}

fn verify_partition(partition: &Partition, brokers: &FxHashMap<BrokerId, &Broker>) -> Result<(), Flaw> {
    if partition.id < 0 {
        return Err(Flaw::NegativeNumber);
    }
    if !(1..=MOST_REPLICAS).contains(&partition.replicas.len()) {
        return Err(Flaw::ReplicaCount(partition.replicas.len()));
    }
    for (position, replica) in partition.replicas.iter().enumerate() {
        let id = replica.broker;
        if partition.brokers().take(position).any(|earlier| earlier == id) {
            return Err(Flaw::RepeatedReplica(id));
        }
        let broker = brokers.get(&id).ok_or(Flaw::UnlistedBroker(id))?;
        let mut named = replica.log_dir.iter().chain(&replica.future_log_dir);
        if let Some(log_dir) = named.find(|log_dir| !broker.disks.is_empty() && broker.disk_of(log_dir).is_none()) {
            return Err(Flaw::UnlistedLogDir { id, log_dir: log_dir.clone() });
        }
    }
    let roles = [
        ("its leader", partition.leader.as_slice()),
        ("in sync", &partition.isr),
        ("an observer", &partition.observers),
        ("being added", &partition.adding),
        ("being removed", &partition.removing),
    ];
    for (role, ids) in roles {
        if let Some(id) = ids.iter().find(|&&id| partition.replica(id).is_none()) {
            return Err(Flaw::NoReplica { id: *id, role });
        }
    }
    Ok(())
}
