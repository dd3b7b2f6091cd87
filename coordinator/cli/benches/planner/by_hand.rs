//! What an operator does without a planner: move the largest follower of the fullest disk to the emptiest disk that
//! may take it, until all are in the band.
//!
//! This one is more careful than most. It keeps every rule, and passes over a replica that would take either disk
//! out of the far side of the band.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ballast_model::{
    Band, BrokerId, Bytes, DiskIndex, DiskTable, Load, Options, Partition, Percent, Plan, Reassignment, Snapshot,
    Topic, TopicPartition,
};

#[derive(Clone, Copy)]
struct Follower<'a> {
    topic: &'a Topic,
    partition: &'a Partition,
    position: usize,
    freed: Bytes,
    copied: Bytes,
}

struct Operator<'a> {
    table: DiskTable<'a>,
    band: Band,
    hard_limit: Percent,
    /// `settled` follows the moves, and `peak` counts their copies alone, as all start at once.
    loads: Vec<Load>,
    entries: BTreeMap<(&'a str, i32), Reassignment>,
}

pub(crate) fn plan(snapshot: &Snapshot, options: &Options) -> Plan {
    let table = DiskTable::new(snapshot);
    let mut followers = followers(snapshot, &table);
    let mut operator = Operator {
        band: Band::new(&table, options),
        loads: table.iter().map(|(_, disk)| disk.load.expect("a generated disk has a size")).collect(),
        hard_limit: options.hard_limit,
        entries: BTreeMap::new(),
        table,
    };
    let mut disks: Vec<usize> = (0..operator.loads.len()).collect();
    let mut given_up = vec![false; disks.len()];
    loop {
        disks.sort_by(|&a, &b| operator.fullness(a).total_cmp(&operator.fullness(b)));
        let Some(&source) = disks.iter().rev().find(|&&disk| !given_up[disk]) else {
            return Plan { waves: vec![operator.entries.into_values().collect()], info: None };
        };
        given_up[source] = !operator.relieve(source, &mut followers[source], &disks);
    }
}

/// Each disk's followers, largest first.
fn followers<'a>(snapshot: &'a Snapshot, table: &DiskTable<'_>) -> Vec<Vec<Follower<'a>>> {
    let mut by_disk = vec![Vec::new(); table.iter().len()];
    for (topic, partition) in snapshot.partitions() {
        for (position, replica) in partition.replicas.iter().enumerate().skip(1) {
            if let (Some(disk), Some(freed), Some(copied)) =
                (table.holding(replica), replica.bytes, partition.copy_bytes())
            {
                by_disk[disk.0].push(Follower { topic, partition, position, freed, copied });
            }
        }
    }
    by_disk.iter_mut().for_each(|followers| followers.sort_by_key(|follower| Reverse(follower.freed)));
    by_disk
}

impl<'a> Operator<'a> {
    fn fullness(&self, disk: usize) -> f64 {
        self.loads[disk].settled.percent_of(self.loads[disk].capacity).0
    }

    /// Makes one move off `source`, if it is above the band or another disk is below it.
    fn relieve(&mut self, source: usize, followers: &mut Vec<Follower<'a>>, emptiest_first: &[usize]) -> bool {
        let giver = self.loads[source];
        let is_above = self.band.above(&giver, giver.settled) > Bytes::ZERO;
        let is_below = |load: &Load| self.band.below(load, load.settled) > Bytes::ZERO;
        let broker = |disk: usize| self.table[DiskIndex(disk)].broker;
        // Each rack holds one replica of every partition, so only the follower's own rack keeps the spread.
        let useful = |&target: &usize| {
            target != source
                && broker(target).rack == broker(source).rack
                && (is_above || is_below(&self.loads[target]))
        };
        let targets: Vec<usize> = emptiest_first.iter().copied().filter(useful).collect();
        let most_room = targets.iter().map(|&target| self.room(target)).max().unwrap_or_default();
        let largest = most_room.min(giver.settled.saturating_sub(self.band.low.of(giver.capacity)));
        let too_large = followers.partition_point(|follower| follower.freed > largest);
        let found = followers.iter().enumerate().skip(too_large).find_map(|(index, follower)| {
            let may_take = |&&target: &&usize| {
                let id = broker(target).id;
                follower.copied <= self.room(target)
                    && (id == broker(source).id || self.has_room_for_topic(id, follower.topic))
            };
            Some((index, *targets.iter().find(may_take)?))
        });
        found.inspect(|&(index, target)| self.make(followers.remove(index), source, target)).is_some()
    }

    fn room(&self, disk: usize) -> Bytes {
        let Load { capacity, settled, peak, .. } = self.loads[disk];
        self.band.high.of(capacity).saturating_sub(settled).min(self.hard_limit.of(capacity).saturating_sub(peak))
    }

    fn has_room_for_topic(&self, broker: BrokerId, topic: &Topic) -> bool {
        let holds = |partition: &&Partition| match self.entries.get(&(&*topic.name, partition.id)) {
            Some(entry) => entry.replicas.contains(&broker),
            None => partition.replica(broker).is_some(),
        };
        let replicas: u64 = topic.partitions.iter().map(|partition| partition.replicas.len() as u64).sum();
        let own: u64 = self.table.of_broker(broker).map(|disk| self.loads[disk.0].capacity.0).sum();
        let all: u64 = self.loads.iter().map(|load| load.capacity.0).sum();
        (topic.partitions.iter().filter(holds).count() as u64) < (2 * replicas * own).div_ceil(all)
    }

    fn make(&mut self, follower: Follower<'a>, source: usize, target: usize) {
        let Follower { topic, partition, position, freed, copied } = follower;
        self.loads[source].settled = self.loads[source].settled.saturating_sub(freed);
        self.loads[target].settled += copied;
        self.loads[target].peak += copied;
        let place = self.table[DiskIndex(target)].place();
        let entry = self.entries.entry((&topic.name, partition.id)).or_insert_with(|| {
            Reassignment::to_brokers(TopicPartition::new(&topic.name, partition.id), partition.brokers().collect())
        });
        (entry.replicas[position], entry.log_dirs[position]) = (place.broker, Some(place.log_dir));
    }
}
