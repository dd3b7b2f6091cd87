//! Finds where a sorted snapshot contradicts itself, so that later stages need not wonder.

use rustc_hash::FxHashMap;

use crate::{Broker, BrokerId, LogDir, Partition, Snapshot, TopicPartition};

/// Far above any real replication factor. It bounds the work that one partition can cause.
pub(crate) const MOST_REPLICAS: usize = 1000;

pub(crate) fn verify(snapshot: &Snapshot) -> Result<(), String> {
    if snapshot.brokers.is_empty() {
        return Err("it has no brokers".to_owned());
    }
    if let Some(id) = repeated(snapshot.brokers.iter().map(|broker| broker.id)) {
        return Err(format!("broker {id} is listed twice"));
    }
    for broker in &snapshot.brokers {
        verify_broker(broker).map_err(|fault| format!("broker {} {fault}", broker.id))?;
    }
    if let Some(name) = repeated(snapshot.topics.iter().map(|topic| &topic.name)) {
        return Err(format!("topic {name:?} is listed twice"));
    }
    let brokers = snapshot.brokers.iter().map(|broker| (broker.id, broker)).collect();
    for topic in &snapshot.topics {
        let name = |id| TopicPartition::new(&topic.name, id);
        if let Some(id) = repeated(topic.partitions.iter().map(|partition| partition.id)) {
            return Err(format!("partition {} is listed twice", name(id)));
        }
        for partition in &topic.partitions {
            verify_partition(partition, &brokers).map_err(|fault| format!("{} {fault}", name(partition.id)))?;
        }
    }
    Ok(())
}

/// The first value that a sorted sequence holds twice.
pub(crate) fn repeated<T: PartialEq + Copy>(sorted: impl IntoIterator<Item = T>) -> Option<T> {
    let mut previous = None;
    sorted.into_iter().find(|&value| previous.replace(value) == Some(value))
}

fn verify_broker(broker: &Broker) -> Result<(), String> {
    if broker.id.0 < 0 {
        return Err("has a negative id".to_owned());
    }
    let mut log_dirs: Vec<&LogDir> = broker.log_dirs().collect();
    log_dirs.sort();
    if let Some(log_dir) = repeated(log_dirs) {
        return Err(format!("lists the log dir {log_dir} twice"));
    }
    for disk in &broker.disks {
        if disk.log_dirs.is_empty() {
            return Err("has a disk with no log dirs".to_owned());
        }
        let mut marked = disk.cordoned_dirs.iter().chain(&disk.offline_dirs);
        if let Some(log_dir) = marked.find(|log_dir| !disk.log_dirs.contains(log_dir)) {
            return Err(format!("marks {log_dir} as cordoned or offline on a disk that does not hold it"));
        }
    }
    Ok(())
}

fn verify_partition(partition: &Partition, brokers: &FxHashMap<BrokerId, &Broker>) -> Result<(), String> {
    if partition.id < 0 {
        return Err("has a negative number".to_owned());
    }
    if !(1..=MOST_REPLICAS).contains(&partition.replicas.len()) {
        return Err(format!("has {} replicas, not 1 to {MOST_REPLICAS}", partition.replicas.len()));
    }
    for (position, replica) in partition.replicas.iter().enumerate() {
        let id = replica.broker;
        if partition.brokers().take(position).any(|earlier| earlier == id) {
            return Err(format!("has two replicas on broker {id}"));
        }
        let broker = brokers.get(&id).ok_or_else(|| format!("has a replica on broker {id}, which is not listed"))?;
        let mut named = replica.log_dir.iter().chain(&replica.future_log_dir);
        if let Some(log_dir) = named.find(|log_dir| !broker.disks.is_empty() && broker.disk_of(log_dir).is_none()) {
            return Err(format!("has a replica in {log_dir}, which is not a log dir of broker {id}"));
        }
    }
    let roles = [
        ("its leader", partition.leader.as_slice()),
        ("in sync", &partition.isr),
        ("being added", &partition.adding),
        ("being removed", &partition.removing),
    ];
    for (role, ids) in roles {
        if let Some(id) = ids.iter().find(|&&id| partition.replica(id).is_none()) {
            return Err(format!("names broker {id} as {role}, but has no replica there"));
        }
    }
    Ok(())
}
