//! A cluster as it will be once a plan has run, so that the next step can be tried on it.

use std::collections::BTreeSet;

use crate::{
    Broker, BrokerId, Bytes, Cut, LogDir, Partition, Plan, PlanKind, Reassignment, Replica, Snapshot, TopicPartition,
};

impl Snapshot {
    /// Every copy has arrived and every source is freed, with no new writes. Moves in flight that the plan does not
    /// name go on, and an entry that Kafka could not run changes nothing.
    pub fn after(&self, plan: &Plan) -> Self {
        let (mut next, elected) = (self.clone(), plan.elections());
        for entry in plan.reassignments() {
            next.reassign(entry, elected.contains(&entry.name));
        }
        // A cut beside moves grows back, so only a trim's counts.
        for cut in plan.cuts().iter().filter(|_| plan.kind() == Some(PlanKind::Trim)) {
            next.trim(cut);
        }
        next
    }

    fn reassign(&mut self, entry: &Reassignment, elect: bool) -> Option<()> {
        let (topic, position) = self.position(&entry.name.topic, entry.name.partition)?;
        let old = &self.topics[topic].partitions[position];
        let new = self.reassigned(old, entry, elect)?;
        for (broker, log_dir, bytes) in footprints(&new) {
            change_use(&mut self.brokers, broker, log_dir, |used| used + bytes);
        }
        let old = std::mem::replace(&mut self.topics[topic].partitions[position], new);
        for (broker, log_dir, bytes) in footprints(&old) {
            change_use(&mut self.brokers, broker, log_dir, |used| used.saturating_sub(bytes));
        }
        Some(())
    }

    fn reassigned(&self, old: &Partition, entry: &Reassignment, elect: bool) -> Option<Partition> {
        let replica = |(id, named)| Some(ended(old, self.broker(id)?, named));
        let replicas = entry.targets().map(replica).collect::<Option<_>>()?;
        let isr = entry.replicas.iter().copied().filter(|&id| old.ends_in_sync(id)).collect();
        let elr = old.elr.iter().copied().filter(|id| entry.replicas.contains(id)).collect();
        let leader = Some(old.leader_after(&entry.replicas, elect)?);
        let observers = old.observers.iter().copied().filter(|id| entry.replicas.contains(id)).collect();
        let (writes, reads, tier) = (old.writes.clone(), old.reads.clone(), old.tier.clone());
        Some(Partition {
            id: old.id,
            leader,
            isr,
            replicas,
            elr,
            observers,
            writes,
            reads,
            tier,
            ..Partition::default()
        })
    }

    fn trim(&mut self, cut: &Cut) {
        for lost in &cut.partitions {
            let Some((topic, position)) = self.position(&cut.topic, lost.partition) else { continue };
            // Its segments and offsets no longer hold.
            self.topics[topic].history = None;
            for freed in &lost.freed {
                let (place, less) = (&freed.place, |bytes: Bytes| bytes.saturating_sub(freed.bytes));
                change_use(&mut self.brokers, place.broker, &place.log_dir, less);
                let mut replicas = self.topics[topic].partitions[position].replicas.iter_mut();
                if let Some(replica) = replicas.find(|replica| replica.broker == place.broker) {
                    (replica.bytes, replica.log_bytes) = (replica.bytes.map(less), replica.log_bytes.map(less));
                }
            }
        }
    }

    fn position(&self, topic: &str, partition: i32) -> Option<(usize, usize)> {
        let topic = self.topic_position(topic)?;
        Some((topic, self.topics[topic].partitions.binary_search_by_key(&partition, |it| it.id).ok()?))
    }
}

impl Plan {
    /// The partitions whose first replica is to be elected.
    pub fn elections(&self) -> BTreeSet<&TopicPartition> {
        self.origins().iter().filter(|origin| origin.elect).map(|origin| &origin.name).collect()
    }
}

impl Partition {
    /// Who leads it once it is on `replicas`. Kafka keeps a leader that stays, and otherwise, as in an election, takes
    /// the first that is in sync. None if nobody leads it now, or nobody could then.
    pub fn leader_after(&self, replicas: &[BrokerId], elect: bool) -> Option<BrokerId> {
        let leader = self.leader?;
        let first_in_sync = replicas.iter().copied().find(|&id| self.ends_in_sync(id));
        let is_elected = elect && first_in_sync == replicas.first().copied();
        if replicas.contains(&leader) && !is_elected { Some(leader) } else { first_in_sync }
    }

    /// A move ends only once its new replicas have caught up.
    fn ends_in_sync(&self, id: BrokerId) -> bool {
        self.isr.contains(&id) || self.adding.contains(&id) || self.replica(id).is_none()
    }
}

/// The partition's replica on that broker, once any copy has arrived.
fn ended(partition: &Partition, broker: &Broker, named: Option<&LogDir>) -> Replica {
    let old = partition.replica(broker.id);
    let arrived = old.filter(|_| !partition.adding.contains(&broker.id));
    let log_dir = match named.or(old.and_then(Replica::settled_dir)) {
        // Which one Kafka would pick is not known.
        None if arrived.is_none() => broker.disks.iter().flat_map(|disk| disk.open_dirs()).next(),
        known => known,
    };
    let bytes = match arrived {
        Some(old) if old.log_dir.as_ref() == log_dir || broker.log_dirs().nth(1).is_none() => {
            return Replica { future_log_dir: None, future_bytes: None, ..old.clone() };
        }
        Some(old) => old.copy_bytes(),
        None => partition.copy_bytes(),
    };
    Replica { log_dir: log_dir.cloned(), bytes, ..Replica::on(broker.id) }
}

/// What the partition takes up, and where, without the `.deleted` files that its disks count as freeing.
fn footprints(partition: &Partition) -> impl Iterator<Item = (BrokerId, &LogDir, Bytes)> {
    partition.replicas.iter().flat_map(|it| {
        let folders = [(&it.log_dir, it.lasting_bytes().or(it.log_bytes)), (&it.future_log_dir, it.future_bytes)];
        folders.into_iter().filter_map(|(log_dir, bytes)| Some((it.broker, log_dir.as_ref()?, bytes?)))
    })
}

/// Changes the used bytes of a disk, and of the pool that it draws on.
fn change_use(brokers: &mut [Broker], id: BrokerId, log_dir: &LogDir, change: impl Fn(Bytes) -> Bytes) -> Option<()> {
    let position = brokers.binary_search_by_key(&id, |broker| broker.id).ok()?;
    let disk = brokers[position].disks.iter_mut().find(|disk| disk.log_dirs.contains(log_dir))?;
    disk.used_bytes = disk.used_bytes.map(&change);
    let id = disk.pool.as_ref()?.id.clone();
    let pools = brokers.iter_mut().flat_map(|broker| &mut broker.disks).filter_map(|disk| disk.pool.as_mut());
    pools.filter(|pool| pool.id == id).for_each(|pool| pool.used_bytes = change(pool.used_bytes));
    Some(())
}
