//! The snapshot as the search sees it: disks with a band, and the replicas that may move, in flat tables.
//!
//! Sizes are whole numbers of bytes held in `f64`, which is exact up to 8 PiB and cannot overflow.

use std::collections::BTreeMap;
use std::ops::Range;

use ballast_model::{
    Band, BrokerId, Bytes, DiskIndex, DiskLoad, DiskTable, Options, Partition, Snapshot, Topic, TopicPartition,
};
use ballast_model::{Direction, Traffic};
use rustc_hash::FxHashMap;

use crate::PlanError;
use crate::cost::Prices;
use crate::cuts::Savings;
use crate::error::LARGEST_DISK;
use crate::inbound::Inbound;
use crate::pins::{Pin, Pins, is_bloated, leads};

/// A position in [`Problem::disks`], which is also the disk's [`DiskIndex`].
pub(crate) type DiskId = usize;
/// A position in [`Problem::items`]. One disk's items are numbered from the smallest to the largest.
pub(crate) type ItemId = u32;

/// Kafka cannot name the `-future` folder of a move between log dirs if the topic's name is longer than this.
const LONGEST_LOCAL_TOPIC: usize = 255 - "-2147483647.0123456789abcdef0123456789abcdef-future".len();

/// Tiered replicas differ a little in size, which makes none of them worth looking for.
const CHEAP_SHARE: f64 = 0.9;

pub(crate) struct Problem<'a> {
    pub snapshot: &'a Snapshot,
    pub options: &'a Options,
    pub table: DiskTable<'a>,
    pub pins: Pins<'a>,
    pub band: Band,
    pub floor: Bytes,
    /// In the snapshot's order.
    pub brokers: Vec<BrokerSlot>,
    pub broker_index: FxHashMap<BrokerId, usize>,
    pub disks: Vec<DiskSlot>,
    /// What each pool may still be given.
    pub pool_room: Vec<f64>,
    pub parts: Vec<Part<'a>>,
    /// The broker of every replica of every part.
    pub homes: Vec<u32>,
    pub items: Vec<Item>,
    pub live_capacity: u128,
    pub racks: usize,
    /// Whether some live brokers have a rack and others have none.
    pub some_lack_racks: bool,
    /// The least that any move copies for each byte that it shifts. Only cuts, growth and tiering take it below one.
    pub least_share: f64,
    /// Whether any part is tiered. If none is, the search need not look at the parts for a copy's size.
    has_tiered: bool,
    /// None if no write rate is known.
    pub traffic: Option<Traffic>,
    pub inbound: Option<Inbound>,
}

pub(crate) struct BrokerSlot {
    pub id: BrokerId,
    pub rack: usize,
    /// One bit for its rack, which racks share when there are more than 64.
    pub rack_bit: u64,
    /// Whether its rack has a name. To `--same-rack`, all brokers without one are alike.
    pub has_rack: bool,
    pub capacity: u128,
    pub replicas: usize,
    /// Kafka starts no move between a broker's log dirs while any of them is offline.
    pub moves_locally: bool,
}

#[derive(Default)]
pub(crate) struct DiskSlot {
    pub broker: usize,
    /// Whether the goal applies to it. If not, it is never outside the band.
    pub counts: bool,
    pub receives: bool,
    pub capacity: f64,
    /// With the moves in flight taken as done, and at the horizon if there is one.
    pub used: f64,
    /// What those moves hold on top of that until they end.
    pub in_flight: f64,
    pub low: f64,
    pub high: f64,
    pub limit: f64,
    pub pool: Option<usize>,
    pub items: Range<ItemId>,
    /// The racks that any of its items may go to.
    pub racks: u64,
    /// Whether any of them copies less than it shifts.
    pub has_cheap_copies: bool,
    /// The most room that the log cleaner needs for a copy of one of them.
    pub most_cleaner_room: f64,
    /// The bytes that each kind of [`Pin`] holds on it.
    pub pinned: [f64; Pin::ALL.len()],
}

/// A partition that is free to move.
pub(crate) struct Part<'a> {
    pub topic: u32,
    pub partition: &'a Partition,
    /// Its replicas' positions in [`Problem::homes`].
    pub slots: Range<u32>,
    /// The broker that sends a new replica its data.
    pub sender: u32,
    /// What each replica is written at.
    pub rate: f64,
}

/// A replica that may move. Its sizes are those at the horizon, if there is one.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Item {
    pub freed: f64,
    /// Its size on another broker.
    pub remote: f64,
    /// Its size on another disk of its own broker.
    pub local: f64,
    /// What needs the room but is not copied: what a retention cut takes, since it grows back, and growth to come.
    pub saved: f64,
    /// The racks that it may go to, as a quick first test.
    pub racks: u64,
    pub part: u32,
    pub slot: u32,
    pub disk: u32,
    pub leads: bool,
    pub is_cut: bool,
    pub moves_locally: bool,
    /// It may only move between its broker's disks, where the copy is of its own log and not the leader's.
    pub has_bloated_leader: bool,
}

pub(crate) fn bytes(size: f64) -> Bytes {
    Bytes(size as u64)
}

fn size(bytes: Bytes) -> f64 {
    bytes.0 as f64
}

impl<'a> Problem<'a> {
    pub(crate) fn new(snapshot: &'a Snapshot, options: &'a Options, savings: &Savings) -> Result<Self, PlanError> {
        let mut problem = Self::of_disks(snapshot, options)?;
        problem.add_items(savings);
        problem.inbound = problem.traffic.as_ref().and_then(|traffic| Inbound::new(&problem, traffic));
        let per_move = Prices::new(&problem).per_move;
        if let Some(mut inbound) = problem.inbound.take() {
            inbound.sort_items(&problem, per_move);
            problem.inbound = Some(inbound);
        }
        Ok(problem)
    }

    /// With no items, for jobs that say themselves what moves.
    pub(crate) fn of_disks(snapshot: &'a Snapshot, options: &'a Options) -> Result<Self, PlanError> {
        let problem = Self::of_brokers(snapshot, options)?;
        if problem.disks.iter().any(|disk| disk.counts) { Ok(problem) } else { Err(PlanError::NoDiskCounts) }
    }

    /// For jobs that copy nothing, and so need no disk's size.
    pub(crate) fn of_brokers(snapshot: &'a Snapshot, options: &'a Options) -> Result<Self, PlanError> {
        let pins = Pins::new(snapshot, options)?;
        let table = DiskTable::at_horizon(snapshot, options);
        if let Some((disk, _)) = table.counted(options).find(|(_, load)| load.capacity > LARGEST_DISK) {
            return Err(PlanError::TooLarge(table[disk].place()));
        }
        let band = Band::new(&table, options);
        let brokers = broker_slots(snapshot, &table);
        let mut problem = Self {
            floor: band.floor(&table, options),
            broker_index: brokers.iter().enumerate().map(|(index, broker)| (broker.id, index)).collect(),
            live_capacity: brokers.iter().map(|broker| broker.capacity).sum(),
            racks: brokers.iter().map(|broker| broker.rack + 1).max().unwrap_or_default(),
            some_lack_racks: !snapshot.brokers_without_a_rack().is_empty(),
            least_share: 1.0,
            has_tiered: false,
            traffic: Traffic::of(snapshot, options),
            inbound: None,
            disks: Vec::new(),
            pool_room: Vec::new(),
            parts: Vec::new(),
            homes: Vec::new(),
            items: Vec::new(),
            snapshot,
            options,
            table,
            pins,
            band,
            brokers,
        };
        problem.disks = problem.table.iter().map(|(_, disk)| problem.disk_slot(disk)).collect();
        problem.add_pools();
        Ok(problem)
    }

    pub(crate) fn item(&self, id: ItemId) -> &Item {
        &self.items[id as usize]
    }

    pub(crate) fn part_of(&self, item: &Item) -> &Part<'a> {
        &self.parts[item.part as usize]
    }

    pub(crate) fn rate_of(&self, item: &Item) -> f64 {
        self.part_of(item).rate
    }

    pub(crate) fn topic_of(&self, part: &Part<'_>) -> &'a Topic {
        &self.snapshot.topics[part.topic as usize]
    }

    pub(crate) fn name_of(&self, part: &Part<'_>) -> TopicPartition {
        TopicPartition::new(&self.topic_of(part).name, part.partition.id)
    }

    pub(crate) fn described(&self, disk: DiskId) -> &DiskLoad<'a> {
        &self.table[DiskIndex(disk)]
    }

    /// For each broker, how many partitions list it first.
    pub(crate) fn count_firsts(&self) -> Vec<usize> {
        let mut firsts = vec![0; self.brokers.len()];
        for first in self.snapshot.partitions().filter_map(|(_, partition)| partition.brokers().next()) {
            firsts[self.broker_index[&first]] += 1;
        }
        firsts
    }

    pub(crate) fn is_local(&self, item: &Item, target: DiskId) -> bool {
        self.homes[item.slot as usize] as usize == self.disks[target].broker
    }

    /// What moving `item` to `target` copies.
    pub(crate) fn transfer_size(&self, item: &Item, target: DiskId) -> f64 {
        let unsent = match self.tiered_part(item) {
            None => item.saved,
            Some(part) if self.is_local(item, target) => {
                let replica = &part.partition.replicas[(item.slot - part.slots.start) as usize];
                item.saved + size(part.partition.yet_to_grow(replica))
            }
            Some(part) => self.unsent(item, part, part.partition.skipped_bytes(self.described(target).broker)),
        };
        (self.copy_size(item, target) - unsent).max(0.0)
    }

    /// Whether `item` copies much less than it shifts, if it goes to `target`.
    pub(crate) fn is_cheap(&self, item: &Item, target: DiskId) -> bool {
        item.saved > 0.0 || (self.has_tiered && self.transfer_size(item, target) < CHEAP_SHARE * item.freed)
    }

    fn tiered_part(&self, item: &Item) -> Option<&Part<'a>> {
        self.has_tiered.then(|| self.part_of(item)).filter(|part| part.partition.is_tiered())
    }

    /// The room that a tiered item takes on another broker, beyond what it fetches. A cut and a skip both spare the
    /// oldest records, so only the larger counts.
    fn unsent(&self, item: &Item, part: &Part<'_>, skipped: Bytes) -> f64 {
        let grown = size(part.partition.grown_bytes().unwrap_or_default());
        let (gain, leaders) = (item.remote - grown, size(part.partition.copy_bytes().unwrap_or_default()));
        item.remote - leaders + (item.saved - gain).max(size(skipped))
    }

    /// The room that `item` takes on `target`.
    pub(crate) fn copy_size(&self, item: &Item, target: DiskId) -> f64 {
        if self.disks[item.disk as usize].broker == self.disks[target].broker { item.local } else { item.remote }
    }

    /// What `item` needs on `target` for a while, on top of its copy.
    pub(crate) fn cleaner_room(&self, item: &Item, target: DiskId) -> f64 {
        // This spares the search two look-ups for each move that it tries, unless the disk has compacted replicas.
        if self.disks[item.disk as usize].most_cleaner_room == 0.0 {
            return 0.0;
        }
        size(self.topic_of(self.part_of(item)).cleaner_room(bytes(self.copy_size(item, target))))
    }

    fn disk_slot(&self, disk: &DiskLoad<'_>) -> DiskSlot {
        let broker = self.broker_index[&disk.broker.id];
        let Some(load) = disk.load.filter(|_| !disk.is_set_aside(self.options)) else {
            return DiskSlot { broker, low: f64::MIN, high: f64::MAX, limit: f64::MAX, ..DiskSlot::default() };
        };
        DiskSlot {
            broker,
            counts: true,
            receives: self.options.open_dirs(disk.broker.id, disk.disk).next().is_some(),
            capacity: size(load.capacity),
            used: size(load.settled),
            in_flight: size(load.peak.saturating_sub(load.settled)),
            low: if load.cordoned || self.band.low.0 == 0.0 { f64::MIN } else { size(self.band.low.of(load.capacity)) },
            high: size(self.band.high.of(load.capacity)),
            limit: size(self.options.hard_limit.of(load.capacity)),
            ..DiskSlot::default()
        }
    }

    fn add_pools(&mut self) {
        let mut numbers = BTreeMap::new();
        for (index, disk) in self.table.iter() {
            let Some(pool) = &disk.disk.pool else { continue };
            let room = size(self.options.hard_limit.of(pool.capacity_bytes)) - size(pool.used_bytes);
            let number = *numbers.entry(&pool.id).or_insert_with(|| {
                self.pool_room.push(room);
                self.pool_room.len() - 1
            });
            self.pool_room[number] = self.pool_room[number].min(room);
            self.disks[index.0].pool = Some(number);
        }
        for (index, disk) in self.table.iter() {
            if let (Some(pool), Some(load)) = (self.disks[index.0].pool, disk.load) {
                self.pool_room[pool] -= size(load.peak.saturating_sub(load.used));
            }
        }
    }

    fn add_items(&mut self, savings: &Savings) {
        let mut by_disk: Vec<Vec<Item>> = vec![Vec::new(); self.disks.len()];
        for (number, topic) in self.snapshot.topics.iter().enumerate() {
            let (excluded, singly) =
                (self.pins.excludes_topic(&topic.name), self.pins.excluded_partitions(&topic.name));
            let savings = savings.get(&topic.name);
            for partition in &topic.partitions {
                let saved = savings.and_then(|savings| savings.get(&partition.id)).copied().unwrap_or_default();
                let pin =
                    self.pins.of_partition(topic, partition, excluded || singly.binary_search(&partition.id).is_ok());
                self.add_partition(number, partition, pin, saved, &mut by_disk);
            }
        }
        self.items.reserve_exact(by_disk.iter().map(Vec::len).sum());
        self.has_tiered = self.parts.iter().any(|part| part.partition.is_tiered());
        let skipper = self.snapshot.brokers.iter().find(|broker| broker.skips_uploaded);
        for (number, mut items) in by_disk.into_iter().enumerate() {
            let most_unsent = |item: &Item| {
                let Some(part) = self.tiered_part(item) else { return item.saved };
                let skipped = skipper.map(|broker| part.partition.skipped_bytes(broker)).unwrap_or_default();
                let own = &part.partition.replicas[(item.slot - part.slots.start) as usize];
                self.unsent(item, part, skipped).max(item.saved + size(part.partition.yet_to_grow(own)))
            };
            let most_share = items.iter().map(|item| most_unsent(item) / item.remote.max(1.0)).fold(0.0, f64::max);
            let disk = &mut self.disks[number];
            items.sort_unstable_by_key(|item| (item.freed.to_bits(), item.slot));
            disk.racks = items.iter().fold(0, |racks, item| racks | item.racks);
            disk.has_cheap_copies = most_share > 0.0;
            self.least_share = self.least_share.min((1.0 - most_share).max(0.0));
            let first = self.items.len() as ItemId;
            self.items.append(&mut items);
            disk.items = first..self.items.len() as ItemId;
        }
    }

    fn add_partition(
        &mut self,
        topic: usize,
        partition: &'a Partition,
        pin: Option<Pin>,
        saved: Bytes,
        by_disk: &mut [Vec<Item>],
    ) {
        let gain = self.options.gain_by_horizon(&self.snapshot.topics[topic], partition);
        let remote = size(partition.grown_bytes().unwrap_or_default() + gain);
        let (first, described) = (self.homes.len(), &self.snapshot.topics[topic]);
        self.homes.extend(partition.brokers().map(|id| self.broker_index[&id] as u32));
        let racks = self.homes[first..].iter().fold(0, |racks, &home| racks | self.brokers[home as usize].rack_bit);
        let fully_spread = self.racks <= 64 && racks.count_ones() as usize == partition.replicas.len();
        let leader = partition.leader.filter(|_| self.options.copy_in_rack).and_then(|id| self.broker_index.get(&id));
        let in_reach = leader.map_or(u64::MAX, |&leader| self.brokers[leader].rack_bit);
        for (slot, replica) in (first..).zip(&partition.replicas) {
            let broker = &mut self.brokers[self.homes[slot] as usize];
            broker.replicas += 1;
            let Some(DiskIndex(disk)) = self.table.holding(replica) else { continue };
            let to_grow = gain + partition.yet_to_grow(replica);
            let freed = size(replica.lasting_bytes().unwrap_or_default() + to_grow);
            let has_bloated_leader = is_bloated(remote, freed, self.disks[disk].capacity);
            let has_siblings = self.table.of_broker(replica.broker).len() > 1;
            let is_stuck = has_bloated_leader && !has_siblings;
            let pin = pin.or_else(|| self.pins.of_replica(partition, replica));
            if let Some(pin) = pin.or(is_stuck.then_some(Pin::BloatedLeader)) {
                let leaving = partition.removing.contains(&replica.broker) || replica.future_log_dir.is_some();
                self.disks[disk].pinned[pin as usize] += if leaving { 0.0 } else { freed };
                continue;
            }
            // Such a replica could only go where the leader's rack has one already.
            if fully_spread && in_reach & broker.rack_bit == 0 && !has_siblings {
                self.disks[disk].pinned[Pin::LeaderElsewhere as usize] += freed;
                continue;
            }
            let local = size(replica.copy_bytes().unwrap_or_default() + to_grow);
            if described.is_compacted() {
                let most = &mut self.disks[disk].most_cleaner_room;
                *most = most.max(size(described.cleaner_room(bytes(remote.max(local)))));
            }
            by_disk[disk].push(Item {
                freed,
                saved: size(saved + gain),
                is_cut: saved > Bytes::ZERO,
                remote,
                has_bloated_leader,
                local,
                racks: match (self.options.same_rack || described.constraint.is_some(), fully_spread) {
                    (true, _) if broker.has_rack => broker.rack_bit,
                    (_, true) => !racks | broker.rack_bit,
                    (_, false) => u64::MAX,
                } & if has_siblings { in_reach | broker.rack_bit } else { in_reach },
                part: self.parts.len() as u32,
                slot: slot as u32,
                disk: disk as u32,
                leads: leads(partition, replica.broker),
                moves_locally: broker.moves_locally && described.name.len() <= LONGEST_LOCAL_TOPIC,
            });
        }
        match partition.leader.filter(|_| pin.is_none()) {
            Some(leader) => self.parts.push(Part {
                topic: topic as u32,
                partition,
                slots: first as u32..self.homes.len() as u32,
                sender: self.broker_index[&leader] as u32,
                rate: partition.traffic(Direction::Inbound, 1).0 as f64,
            }),
            None => self.homes.truncate(first),
        }
    }
}

/// Numbers the racks from 0. A broker with no rack is a rack of its own.
fn broker_slots(snapshot: &Snapshot, table: &DiskTable<'_>) -> Vec<BrokerSlot> {
    let mut racks = BTreeMap::new();
    let slot = |broker: &ballast_model::Broker| {
        let next = racks.len();
        let rack = *racks.entry(broker.rack.clone().ok_or(broker.id)).or_insert(next);
        let loads = table.of_broker(broker.id).filter_map(|disk| table[disk].load);
        BrokerSlot {
            id: broker.id,
            rack,
            rack_bit: 1 << (rack % 64),
            has_rack: broker.rack.is_some(),
            capacity: loads.map(|load| u128::from(load.capacity.0)).sum(),
            replicas: 0,
            moves_locally: !broker.has_offline_dir(),
        }
    };
    snapshot.brokers.iter().map(slot).collect()
}
