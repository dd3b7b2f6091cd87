//! All of a snapshot's disks in one table, with the moves in flight worked into their figures, and tiered replicas at
//! the size that they grow to.

use std::ops::{Index, Range};

use rustc_hash::FxHashMap;

use crate::{Broker, BrokerId, Bytes, Disk, LogDir, Options, Partition, Place, Replica, Snapshot};

/// A disk's position in a [`DiskTable`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DiskIndex(pub usize);

#[derive(Debug, Clone)]
pub struct DiskLoad<'a> {
    pub broker: &'a Broker,
    pub disk: &'a Disk,
    /// None for a disk that does not count: it is dead, offline or of unknown size.
    pub load: Option<Load>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Load {
    pub capacity: Bytes,
    /// Used now.
    pub used: Bytes,
    /// What its broker is about to free: `-delete` folders and `.deleted` files. `used` and `peak` still hold it.
    pub freeing: Bytes,
    /// Used once the moves in flight have ended and `freeing` has gone. Balance and cuts are judged by this.
    pub settled: Bytes,
    /// Used once their copies have arrived and before their sources are freed. The hard limit is judged by this.
    pub peak: Bytes,
    /// By Kafka, or by [`DiskTable::keeping_empty`]. It is then never too empty.
    pub cordoned: bool,
}

#[derive(Debug, Clone)]
pub struct DiskTable<'a> {
    disks: Vec<DiskLoad<'a>>,
    by_broker: FxHashMap<BrokerId, Range<usize>>,
    has_growing_replicas: bool,
}

impl Load {
    /// `settled` with nothing freed yet. Danger is judged by this, since a deletion may come late.
    pub fn unfreed(&self) -> Bytes {
        self.settled + self.freeing
    }
}

impl DiskLoad<'_> {
    /// Whether the operator has excluded it, or is draining it.
    pub fn is_set_aside(&self, options: &Options) -> bool {
        options.exclude_brokers.contains(&self.broker.id) || options.drains(self.broker.id, &self.disk.log_dirs)
    }

    pub fn is_kept_empty(&self, options: &Options) -> bool {
        options.keeps_disk_empty(self.broker.id, self.disk)
    }

    /// The disk's name: its broker and its first log dir.
    pub fn place(&self) -> Place {
        Place { broker: self.broker.id, log_dir: self.disk.log_dirs[0].clone() }
    }
}

impl<'a> DiskTable<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let mut table = Self { disks: Vec::new(), by_broker: FxHashMap::default(), has_growing_replicas: false };
        for broker in &snapshot.brokers {
            let first = table.disks.len();
            table.disks.extend(broker.disks.iter().map(|disk| DiskLoad {
                broker,
                disk,
                load: at_rest(snapshot, broker, disk),
            }));
            table.by_broker.insert(broker.id, first..table.disks.len());
        }
        for (_, partition) in snapshot.partitions() {
            if partition.is_moving() {
                partition.replicas.iter().for_each(|replica| table.add_move_in_flight(partition, replica));
            }
            for replica in partition.replicas.iter().filter(|it| partition.yet_to_grow(it) > Bytes::ZERO) {
                table.grow(partition, replica, partition.yet_to_grow(replica));
                table.has_growing_replicas = true;
            }
        }
        table
    }

    /// With the disks that `options` keep empty counted as cordoned.
    pub fn keeping_empty(snapshot: &'a Snapshot, options: &Options) -> Self {
        let mut table = Self::new(snapshot);
        for disk in table.disks.iter_mut().filter(|disk| disk.is_kept_empty(options)) {
            disk.load.iter_mut().for_each(|load| load.cordoned = true);
        }
        table
    }

    /// The same, with `settled` and `peak` as they will be at `options.horizon()`, if there is one. `used` stays
    /// today's. Nothing is expected to shrink, so what fits by these figures fits at every earlier time too.
    pub fn at_horizon(snapshot: &'a Snapshot, options: &Options) -> Self {
        let mut table = Self::keeping_empty(snapshot, options);
        let Some(horizon) = options.horizon() else { return table };
        for disk in &mut table.disks {
            if let Some((load, rate)) = disk.load.as_mut().zip(disk.disk.other_growth) {
                load.settled += rate.bytes_in(horizon);
                load.peak += rate.bytes_in(horizon);
            }
        }
        for (topic, partition) in snapshot.partitions() {
            let gain = options.gain_by_horizon(topic, partition);
            if gain > Bytes::ZERO {
                partition.replicas.iter().for_each(|replica| table.grow(partition, replica, gain));
            }
        }
        table
    }

    /// Whether some tiered replica counts for more than it holds.
    pub fn has_growing_replicas(&self) -> bool {
        self.has_growing_replicas
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (DiskIndex, &DiskLoad<'a>)> {
        self.disks.iter().enumerate().map(|(index, disk)| (DiskIndex(index), disk))
    }

    /// The disks that the goal applies to.
    pub fn counted(&self, options: &Options) -> impl Iterator<Item = (DiskIndex, &Load)> {
        let included = self.iter().filter(|(_, disk)| !disk.is_set_aside(options));
        included.filter_map(|(index, disk)| Some((index, disk.load.as_ref()?)))
    }

    pub fn of_broker(&self, broker: BrokerId) -> impl ExactSizeIterator<Item = DiskIndex> + use<> {
        self.by_broker.get(&broker).cloned().unwrap_or_default().map(DiskIndex)
    }

    pub fn find(&self, broker: BrokerId, log_dir: &LogDir) -> Option<DiskIndex> {
        self.of_broker(broker).find(|&index| self[index].disk.log_dirs.contains(log_dir))
    }

    pub fn at(&self, place: &Place) -> Option<DiskIndex> {
        self.find(place.broker, &place.log_dir)
    }

    pub fn holding(&self, replica: &Replica) -> Option<DiskIndex> {
        self.find(replica.broker, replica.log_dir.as_ref()?)
    }

    fn add_move_in_flight(&mut self, partition: &Partition, replica: &Replica) {
        let held = replica.lasting_bytes().unwrap_or_default();
        let home = self.holding(replica);
        let future = replica.future_log_dir.as_ref().and_then(|log_dir| self.find(replica.broker, log_dir));
        let adding = partition.adding.contains(&replica.broker);
        let whole = if adding { partition.copy_bytes().unwrap_or(held) } else { replica.copy_bytes().unwrap_or(held) };
        let to_come = if adding { whole.saturating_sub(replica.copy_bytes().unwrap_or_default()) } else { Bytes::ZERO };
        // Until its broker has created it, a new replica may land on any of that broker's disks.
        let homes: Vec<DiskIndex> = home.map_or_else(|| self.of_broker(replica.broker).collect(), |home| vec![home]);
        for &disk in &homes {
            self.adjust(disk, |load| load.peak += to_come);
        }
        let leaving = partition.removing.contains(&replica.broker);
        if let [home] = homes[..] {
            let gone = leaving || future.is_some();
            self.adjust(home, |load| {
                load.settled = if gone { load.settled.saturating_sub(held) } else { load.settled + to_come };
            });
        }
        if let Some(future) = future {
            let arrived = replica.future_bytes.unwrap_or_default();
            let to_come = whole.saturating_sub(arrived);
            self.adjust(future, |load| {
                load.peak += to_come;
                load.settled = if leaving { load.settled.saturating_sub(arrived) } else { load.settled + to_come };
            });
        }
    }

    /// A move in flight may never end, so both of its copies grow towards the peak.
    fn grow(&mut self, partition: &Partition, replica: &Replica, gain: Bytes) {
        let homes = self.holding(replica).map_or_else(
            || self.by_broker.get(&replica.broker).cloned().unwrap_or_default(),
            |home| home.0..home.0 + 1,
        );
        let future = replica.future_log_dir.as_ref().and_then(|log_dir| self.find(replica.broker, log_dir));
        let end = future.or((homes.len() == 1).then_some(DiskIndex(homes.start)));
        let elsewhere = future.filter(|future| !homes.contains(&future.0));
        for disk in homes.map(DiskIndex).chain(elsewhere) {
            let stays = end == Some(disk) && !partition.removing.contains(&replica.broker);
            self.adjust(disk, |load| {
                load.peak += gain;
                load.settled += if stays { gain } else { Bytes::ZERO };
            });
        }
    }

    fn adjust(&mut self, disk: DiskIndex, change: impl FnOnce(&mut Load)) {
        self.disks[disk.0].load.as_mut().map(change);
    }
}

impl<'a> Index<DiskIndex> for DiskTable<'a> {
    type Output = DiskLoad<'a>;

    fn index(&self, index: DiskIndex) -> &DiskLoad<'a> {
        &self.disks[index.0]
    }
}

fn at_rest(snapshot: &Snapshot, broker: &Broker, disk: &Disk) -> Option<Load> {
    let (capacity, used) = (disk.capacity_bytes?, disk.used_bytes?);
    let (freeing, cordoned) = (freeing(snapshot, disk).min(used), !disk.cordoned_dirs.is_empty());
    let load = Load { capacity, used, freeing, settled: used.saturating_sub(freeing), peak: used, cordoned };
    (broker.alive && !disk.is_offline() && capacity > Bytes::ZERO).then_some(load)
}

/// Brokers on one filesystem have equal shares of its used bytes, and so of what any of them frees, unless a quota
/// makes each count its own.
fn freeing(snapshot: &Snapshot, disk: &Disk) -> Bytes {
    let has_quota = disk.measured.as_ref().is_some_and(|measured| measured.quota_bytes.is_some());
    let sharers = if has_quota { &[] } else { disk.shared_with.as_slice() };
    fn filesystem(disk: &Disk) -> Option<&str> {
        disk.measured.as_ref()?.filesystem.as_deref()
    }
    let live = sharers.iter().filter_map(|&id| snapshot.broker(id)).filter(|broker| broker.alive);
    let others = live.flat_map(|broker| &broker.disks).filter(|other| filesystem(other) == filesystem(disk));
    let together: Bytes = others.chain([disk]).map(Disk::freeing_bytes).sum();
    Bytes(together.0 / (sharers.len() as u64 + 1))
}
