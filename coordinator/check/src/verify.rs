//! Compares a plan's entries with where the replicas are now.

use std::collections::BTreeSet;

use ballast_model::{BrokerId, LogDir, Origin, Partition, Plan, Reassignment, Snapshot, TopicPartition};

use crate::change::other_cluster;
use crate::drain::{Remains, remains};

#[derive(Debug, Clone, PartialEq)]
pub struct Verification {
    /// Why the plan is not for this cluster, if it is not. There are then no entries.
    pub other_cluster: Option<String>,
    /// In the plan's order.
    pub entries: Vec<(TopicPartition, Placement)>,
    /// They are not judged: a partition grows back, so the cluster cannot show whether it was cut.
    pub has_cuts: bool,
    /// One for each broker or log dir that the plan drains.
    pub drained: Vec<Remains>,
}

/// Each text reads on from the partition's name, and is safe for a terminal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Placement {
    /// Exactly the target, in sync, in the named log dirs, and led by the replica that the plan elects.
    Done,
    /// On its way to the target, or there and catching up.
    Running(String),
    Different(String),
}

impl Verification {
    pub fn is_done(&self) -> bool {
        self.other_cluster.is_none()
            && self.is_drained()
            && self.entries.iter().all(|(_, placement)| *placement == Placement::Done)
    }

    pub fn is_drained(&self) -> bool {
        self.drained.iter().all(Remains::is_empty)
    }

    pub fn is_running(&self) -> bool {
        self.entries.iter().any(|(_, placement)| matches!(placement, Placement::Running(_)))
    }
}

pub fn verify(snapshot: &Snapshot, plan: &Plan) -> Verification {
    let other_cluster = other_cluster(snapshot, plan);
    let info = plan.info.as_ref().filter(|_| other_cluster.is_none());
    let origins = info.iter().flat_map(|info| &info.origins);
    let elected: BTreeSet<&TopicPartition> = origins.filter(|origin| origin.elect).map(|origin| &origin.name).collect();
    // A stuck follower that is back in sync needs no replacement.
    let is_freed = |origin: &&Origin| {
        let is_whole = |it: &Partition| it.brokers().eq(origin.replicas.iter().copied()) && !it.is_under_replicated();
        !origin.stuck.is_empty() && snapshot.partition(&origin.name).is_some_and(is_whole)
    };
    let freed: BTreeSet<_> = info.iter().flat_map(|info| &info.origins).filter(is_freed).map(|it| &it.name).collect();
    let judge = |entry: &Reassignment| match snapshot.partition(&entry.name) {
        Some(_) if freed.contains(&entry.name) => Placement::Done,
        Some(partition) => {
            match placement(snapshot, partition, entry, info.is_some_and(|it| it.options.copy_in_rack)) {
                Placement::Done if elected.contains(&entry.name) => leadership(partition, entry),
                placement => placement,
            }
        }
        None => Placement::Different("does not exist".to_owned()),
    };
    let entries = plan.reassignments().filter(|_| other_cluster.is_none());
    let entries = entries.map(|entry| (entry.name.clone(), judge(entry))).collect();
    let drained = info.map(|info| remains(snapshot, &info.options.drain)).unwrap_or_default();
    Verification { entries, other_cluster, has_cuts: !plan.cuts().is_empty(), drained }
}

fn leadership(partition: &Partition, entry: &Reassignment) -> Placement {
    match (entry.replicas.first(), partition.leader) {
        (Some(&first), leader) if leader != Some(first) => {
            let now = leader.map_or("has no leader".to_owned(), |leader| format!("is led by broker {leader}"));
            Placement::Different(format!("{now}, where the plan elects broker {first}"))
        }
        _ => Placement::Done,
    }
}

fn placement(snapshot: &Snapshot, partition: &Partition, entry: &Reassignment, reorders_last: bool) -> Placement {
    let heading: Vec<BrokerId> = partition.settled_brokers().collect();
    let (now, target) = (BrokerId::list(&heading), BrokerId::list(&entry.replicas));
    match (heading == entry.replicas, partition.is_reassigning()) {
        (true, true) => return Placement::Running(format!("is moving to {target}")),
        // `apply` may set the order only once the copy has ended.
        (false, true)
            if reorders_last && heading.iter().collect::<BTreeSet<_>>() == entry.replicas.iter().collect() =>
        {
            return Placement::Running(format!("is moving to {target}"));
        }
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
    let is_in_sync = partition.isr.contains(&id) || partition.observers.contains(&id);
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

#[cfg(test)]
mod tests {
    use ballast_test_support::Sketch;

    use super::*;

    /// Of a plan that puts t-0 on broker 1 and the first disk of broker 2, where it is until `change`.
    fn verified(change: impl FnOnce(&mut Partition, &mut bool)) -> String {
        let sketch = Sketch::brokers(&["a"], 1000).broker("b", &[1000, 1000]).broker("c", &[1000]);
        let mut snapshot = sketch.partition("t", &[1, 2], 100).build();
        change(&mut snapshot.topics[0].partitions[0], &mut snapshot.brokers[1].alive);
        let mut entry = Reassignment::to_brokers(TopicPartition::new("t", 0), vec![BrokerId(1), BrokerId(2)]);
        entry.log_dirs[1] = Some("/data/0".into());
        format!("{:?}", verify(&snapshot, &Plan { waves: vec![vec![entry]], info: None }).entries[0].1)
    }

    #[test]
    fn only_the_exact_target_in_sync_is_done() {
        assert_eq!(verified(|_, _| {}), "Done");
        assert!(verified(|it, _| it.replicas.reverse()).starts_with("Different(\"is on"));
        assert!(verified(|it, _| it.replicas[1].log_dir = Some("/data/1".into())).starts_with("Different(\"is in"));
        assert!(verified(|it, _| it.replicas[1].log_dir = None).starts_with("Different(\"is not seen"));
        assert!(verified(|it, _| it.id = 9).contains("does not exist"));
    }

    #[test]
    fn a_replica_out_of_sync_is_running_only_while_its_broker_lives() {
        assert!(verified(|it, _| it.isr.truncate(1)).starts_with("Running(\"is catching up"));
        assert!(verified(|_, alive| *alive = false).starts_with("Different"));
    }

    #[test]
    fn a_move_is_running_only_if_it_heads_for_the_target() {
        let leaving = |broker| {
            verified(|it, _| {
                it.replicas.push(ballast_model::Replica::on(BrokerId(3)));
                it.removing = vec![BrokerId(broker)];
            })
        };
        assert!(leaving(3).starts_with("Running") && leaving(2).starts_with("Different"));
        let between = |from: &str, to: &str| {
            verified(|it, _| {
                (it.replicas[1].log_dir, it.replicas[1].future_log_dir) = (Some(from.into()), Some(to.into()))
            })
        };
        assert!(between("/data/1", "/data/0").starts_with("Running"));
        assert!(between("/data/0", "/data/1").starts_with("Different"));
    }
}
