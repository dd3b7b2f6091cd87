//! Compares a plan's entries with where the replicas are now.

use ballast_model::{BrokerId, LogDir, Partition, Plan, Reassignment, Snapshot, TopicPartition};

use crate::change::other_cluster;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verification {
    /// Why the plan is not for this cluster, if it is not. There are then no entries.
    pub other_cluster: Option<String>,
    /// In the plan's order.
    pub entries: Vec<(TopicPartition, Placement)>,
}

/// Each text reads on from the partition's name, and is safe for a terminal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Placement {
    /// Exactly the target, in sync and in the named log dirs.
    Done,
    /// On its way to the target, or there and catching up.
    Running(String),
    Different(String),
}

impl Verification {
    pub fn is_done(&self) -> bool {
        self.other_cluster.is_none() && self.entries.iter().all(|(_, placement)| *placement == Placement::Done)
    }

    pub fn is_running(&self) -> bool {
        self.entries.iter().any(|(_, placement)| matches!(placement, Placement::Running(_)))
    }
}

pub fn verify(snapshot: &Snapshot, plan: &Plan) -> Verification {
    let other_cluster = other_cluster(snapshot, plan);
    let judge = |entry: &Reassignment| match snapshot.partition(&entry.name) {
        Some(partition) => placement(snapshot, partition, entry),
        None => Placement::Different("does not exist".to_owned()),
    };
    let entries = plan.reassignments().filter(|_| other_cluster.is_none());
    Verification { entries: entries.map(|entry| (entry.name.clone(), judge(entry))).collect(), other_cluster }
}

fn placement(snapshot: &Snapshot, partition: &Partition, entry: &Reassignment) -> Placement {
    let heading: Vec<BrokerId> = partition.brokers().filter(|broker| !partition.removing.contains(broker)).collect();
    let (now, target) = (BrokerId::list(&heading), BrokerId::list(&entry.replicas));
    match (heading == entry.replicas, partition.is_reassigning()) {
        (true, true) => return Placement::Running(format!("is moving to {target}")),
        (false, true) => return Placement::Different(format!("is moving to {now}, not to {target}")),
        (false, false) => return Placement::Different(format!("is on {now}, not on {target}")),
        (true, false) => {}
    }
    let replicas = entry.targets().map(|(broker, log_dir)| replica_placement(snapshot, partition, broker, log_dir));
    let gravity = |placement: &Placement| match placement {
        Placement::Different(_) => 0,
        Placement::Running(_) => 1,
        Placement::Done => 2,
    };
    replicas.min_by_key(gravity).unwrap_or(Placement::Done)
}

fn replica_placement(snapshot: &Snapshot, partition: &Partition, id: BrokerId, named: Option<&LogDir>) -> Placement {
    // Nothing is catching up here, and a script that waited for it might wait for ever.
    if !snapshot.is_alive(id) {
        return Placement::Different(format!("has a replica on broker {id}, which is down"));
    }
    let replica = partition.replica(id);
    let (now, future) = (replica.and_then(|it| it.log_dir.as_ref()), replica.and_then(|it| it.future_log_dir.as_ref()));
    let is_in_sync = partition.isr.contains(&id);
    match (named, future.or(now)) {
        (Some(named), Some(heading)) if named != heading => {
            let verb = if future.is_some() { "is moving to" } else { "is in" };
            Placement::Different(format!("{verb} {heading} on broker {id}, where the plan names {named}"))
        }
        (_, Some(heading)) if future.is_some() => Placement::Running(format!("is moving to {heading} on broker {id}")),
        _ if !is_in_sync => Placement::Running(format!("is catching up on broker {id}")),
        (Some(named), None) => Placement::Different(format!("is not seen in {named} or any log dir of broker {id}")),
        _ => Placement::Done,
    }
}
