//! Measures how fast partitions are written, disks fill and copies arrive.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use ballast_model::{BrokerId, Bytes, Partition, Place, Rate, Snapshot, TopicPartition};

use crate::Transfer;

const WINDOW: Duration = Duration::from_secs(60);
/// A partition's write rate counts as known once it has been watched this long.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);
/// A disk's growth is spread over at least this, so that one segment's worth in the first second is no trend.
const SHORTEST_TREND: Duration = Duration::from_secs(10);

/// A running total over the last [`WINDOW`].
#[derive(Debug, Default, Clone)]
pub(crate) struct Slope(VecDeque<(Duration, f64)>);

impl Slope {
    pub(crate) fn add(&mut self, now: Duration, change: f64) {
        let total = self.0.back().map_or(0.0, |&(_, total)| total + change);
        self.0.push_back((now, total));
        while self.0.get(1).is_some_and(|&(then, _)| now - then >= WINDOW) {
            self.0.pop_front();
        }
    }

    pub(crate) fn span(&self) -> Duration {
        self.0.back().zip(self.0.front()).map_or(Duration::ZERO, |(last, first)| last.0 - first.0)
    }

    /// Bytes a second, over at least `shortest`. A fall counts as none.
    pub(crate) fn rate(&self, shortest: Duration) -> Rate {
        let rise = self.0.back().zip(self.0.front()).map_or(0.0, |(last, first)| last.1 - first.1);
        Rate((rise / self.span().max(shortest).as_secs_f64()) as u64)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Meters {
    /// With each partition's leader and size when last seen.
    writes: BTreeMap<TopicPartition, (Option<BrokerId>, Bytes, Slope)>,
    /// The last rate of each partition that is no longer watched.
    past_writes: BTreeMap<TopicPartition, Rate>,
    /// With each disk's used bytes when last seen, plus what our copies have brought since.
    disks: BTreeMap<Place, (Bytes, Slope)>,
    pub copying: Slope,
}

impl Meters {
    /// Of a partition that is not named, only the last rate is kept. Only growth counts, since retention may not keep
    /// up with a copy.
    pub(crate) fn measure_writes<'a>(
        &mut self,
        now: Duration,
        seen: impl Iterator<Item = (&'a TopicPartition, &'a Partition)>,
    ) {
        let mut earlier = std::mem::take(&mut self.writes);
        for (name, partition) in seen {
            let known = earlier.remove_entry(name);
            let Some(size) = partition.copy_bytes() else {
                self.writes.extend(known);
                continue;
            };
            let (name, (leader, before, mut slope)) =
                known.unwrap_or_else(|| (name.clone(), (None, size, Slope::default())));
            slope.add(now, if leader == partition.leader { size.saturating_sub(before).0 as f64 } else { 0.0 });
            self.writes.insert(name, (partition.leader, size, slope));
        }
        let watched = earlier.into_iter().filter(|(_, (.., slope))| slope.span() >= SHORTEST_WATCH);
        self.past_writes.extend(watched.map(|(name, (.., slope))| (name, slope.rate(SHORTEST_WATCH))));
    }

    /// `brought` is what our copies have added to each log dir since the last call.
    pub(crate) fn measure_disks(&mut self, now: Duration, view: &Snapshot, brought: &[(Place, Bytes)]) {
        self.copying.add(now, brought.iter().map(|(_, bytes)| bytes.0 as f64).sum());
        let mut earlier = std::mem::take(&mut self.disks);
        for broker in &view.brokers {
            for disk in &broker.disks {
                let Some(used) = disk.used_bytes else { continue };
                let is_here = |place: &Place| place.broker == broker.id && disk.log_dirs.contains(&place.log_dir);
                let ours: Bytes = brought.iter().filter(|(place, _)| is_here(place)).map(|&(_, bytes)| bytes).sum();
                let place = Place { broker: broker.id, log_dir: disk.log_dirs[0].clone() };
                let (before, mut slope) = earlier.remove(&place).unwrap_or((used, Slope::default()));
                slope.add(now, used.0 as f64 - (before + ours).0 as f64);
                self.disks.insert(place, (used, slope));
            }
        }
    }

    /// None until the partition has been watched for a moment.
    pub(crate) fn write_rate(&self, name: &TopicPartition) -> Option<Rate> {
        let (_, _, slope) = self.writes.get(name)?;
        (slope.span() >= SHORTEST_WATCH).then(|| slope.rate(SHORTEST_WATCH))
    }

    /// The same, even if it is watched no longer.
    pub(crate) fn last_write_rate(&self, name: &TopicPartition) -> Option<Rate> {
        self.write_rate(name).or_else(|| self.past_writes.get(name).copied())
    }

    /// A partition's write rate, and for how long it has been watched.
    pub(crate) fn of_partition(&self, name: &TopicPartition) -> (Rate, Duration) {
        let watched = self.writes.get(name).map(|(_, _, slope)| slope.span());
        (self.write_rate(name).unwrap_or_default(), watched.unwrap_or_default())
    }

    /// The same for a disk's [`Meters::growth`].
    pub(crate) fn of_disk(&self, disk: &Place) -> (Rate, Duration) {
        (self.growth(disk), self.disks.get(disk).map(|(_, slope)| slope.span()).unwrap_or_default())
    }

    /// None if the disk is not filling, or cannot be seen.
    pub(crate) fn time_until_full(&self, view: &Snapshot, place: &Place) -> Option<Duration> {
        let disk = view.broker(place.broker)?.disk_of(&place.log_dir)?;
        let growth = self.growth(&Place { broker: place.broker, log_dir: disk.log_dirs[0].clone() });
        let free = disk.capacity_bytes?.saturating_sub(disk.used_bytes?);
        (growth.0 > 0).then(|| growth.time_to_copy(free))
    }

    /// How fast a disk fills with anything but our copies.
    pub(crate) fn growth(&self, disk: &Place) -> Rate {
        self.disks.get(disk).map_or(Rate(0), |(_, slope)| slope.rate(SHORTEST_TREND))
    }
}

/// One copy as it stands.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Arrival {
    pub place: Place,
    pub size: Bytes,
    pub arrived: Bytes,
}

impl Arrival {
    pub(crate) fn begun(transfer: &Transfer) -> Self {
        Self { place: transfer.to.clone(), size: transfer.bytes, arrived: Bytes::ZERO }
    }

    pub(crate) fn to_come(&self) -> Bytes {
        self.size.saturating_sub(self.arrived)
    }
}

/// What a move's transfers have brought, and where. A figure that cannot be seen stays as it was in `last`.
/// A new replica that landed in the wrong log dir fills two disks until it has been moved over.
pub(crate) fn arrivals(transfers: &[Transfer], partition: Option<&Partition>, last: &[Arrival]) -> Vec<Arrival> {
    let mut found = Vec::new();
    for transfer in transfers {
        let replica = partition.and_then(|partition| partition.replica(transfer.to.broker));
        let size = if transfer.is_local() {
            replica.and_then(|it| it.copy_bytes())
        } else {
            partition.and_then(Partition::copy_bytes)
        };
        let mut add = |place: Place, arrived: Option<Bytes>| {
            let last = last.iter().find(|last| last.place == place);
            let size = size.or(last.map(|last| last.size)).unwrap_or(transfer.bytes);
            found.push(Arrival { size, arrived: arrived.or(last.map(|last| last.arrived)).unwrap_or_default(), place });
        };
        match replica.and_then(|replica| Some((replica, replica.log_dir.as_ref()?))) {
            None => add(transfer.to.clone(), None),
            Some((replica, log_dir)) if *log_dir == transfer.to.log_dir => {
                add(transfer.to.clone(), replica.copy_bytes())
            }
            Some((replica, log_dir)) => {
                let is_coming = replica.future_log_dir.as_ref() == Some(&transfer.to.log_dir);
                add(transfer.to.clone(), replica.future_bytes.filter(|_| is_coming).or(Some(Bytes::ZERO)));
                if !transfer.is_local() {
                    add(Place { broker: replica.broker, log_dir: log_dir.clone() }, replica.copy_bytes());
                }
            }
        }
    }
    found
}
