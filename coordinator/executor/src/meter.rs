//! Measures how fast partitions are written, disks fill and copies arrive.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use ballast_model::{BrokerId, Bytes, Partition, Place, Rate, Snapshot, TopicPartition};

use crate::{Task, Transfer};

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

    /// The rise with its steepest step made only as steep as the next, since one large file or quick copy is no trend.
    fn steady_rise(&self) -> f64 {
        let steps = self.0.iter().zip(self.0.iter().skip(1)).map(|(a, b)| (b.1 - a.1, (b.0 - a.0).as_secs_f64()));
        let (mut rise, mut steepest, mut next) = (0.0, (0.0, 0.0), 0.0_f64);
        for (change, seconds) in steps {
            let rate = change / seconds.max(f64::EPSILON);
            rise += change;
            if rate > steepest.0 {
                (next, steepest) = (steepest.0, (rate, seconds));
            } else {
                next = next.max(rate);
            }
        }
        rise - (steepest.0 - next) * steepest.1.max(f64::EPSILON)
    }
}

/// What a disk gains from anything but copies.
#[derive(Debug)]
struct DiskMeter {
    used: Bytes,
    slope: Slope,
    steady_rise: Bytes,
}

#[derive(Debug, Default)]
pub(crate) struct Meters {
    /// With each partition's leader and size when last seen.
    writes: BTreeMap<TopicPartition, (Option<BrokerId>, Bytes, Slope)>,
    disks: BTreeMap<Place, DiskMeter>,
    /// Other people's copies, when last seen.
    foreign: BTreeMap<(TopicPartition, Place), Arrival>,
    pub copying: Slope,
}

impl Meters {
    /// A partition that is not named is forgotten. Only growth counts, since retention may not keep up with a copy.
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
    }

    /// `brought` is what our copies have added to each log dir since the last call.
    pub(crate) fn measure_disks(
        &mut self,
        now: Duration,
        view: &Snapshot,
        mut brought: BTreeMap<Place, Bytes>,
        is_ours: impl Fn(&TopicPartition) -> bool,
    ) {
        self.copying.add(now, brought.values().map(|bytes| bytes.0 as f64).sum());
        let at_most = self.follow_foreign_copies(foreign_arrivals(view, is_ours), &mut brought);
        let mut earlier = std::mem::take(&mut self.disks);
        for (broker, disk) in view.brokers.iter().flat_map(|broker| broker.disks.iter().map(move |it| (broker.id, it)))
        {
            let Some(used) = disk.used_bytes else { continue };
            let places: Vec<_> = disk.log_dirs.iter().map(|dir| Place { broker, log_dir: dir.clone() }).collect();
            let here = |bytes: &BTreeMap<Place, Bytes>| {
                places.iter().filter_map(|it| bytes.get(it)).map(|it| it.0 as f64).sum::<f64>()
            };
            let (before, mut slope) =
                earlier.remove(&places[0]).map_or((used, Slope::default()), |it| (it.used, it.slope));
            let change = used.0 as f64 - before.0 as f64 - here(&brought);
            slope.add(now, change - here(&at_most).min(change.max(0.0)));
            let steady_rise = Bytes(slope.steady_rise() as u64);
            self.disks.insert(places[0].clone(), DiskMeter { used, slope, steady_rise });
        }
    }

    /// Someone else's copy ends, and has room set aside, so it is no growth. Adds what they have brought, and returns
    /// the most that those can have which have just come into view, or gone from it.
    fn follow_foreign_copies(
        &mut self,
        seen: BTreeMap<(TopicPartition, Place), Arrival>,
        brought: &mut BTreeMap<Place, Bytes>,
    ) -> BTreeMap<Place, Bytes> {
        let (mut gone, mut at_most) = (std::mem::replace(&mut self.foreign, seen), BTreeMap::<Place, Bytes>::new());
        for (key, arrival) in &self.foreign {
            let (sums, bytes) = match gone.remove(key) {
                Some(last) => (&mut *brought, arrival.arrived.saturating_sub(last.arrived)),
                None => (&mut at_most, arrival.arrived),
            };
            *sums.entry(arrival.place.clone()).or_default() += bytes;
        }
        gone.into_values().for_each(|last| *at_most.entry(last.place.clone()).or_default() += last.to_come());
        at_most
    }

    /// None until the partition has been watched for a moment.
    pub(crate) fn write_rate(&self, name: &TopicPartition) -> Option<Rate> {
        let (_, _, slope) = self.writes.get(name)?;
        (slope.span() >= SHORTEST_WATCH).then(|| slope.rate(SHORTEST_WATCH))
    }

    /// A partition's write rate, and for how long it has been watched.
    pub(crate) fn of_partition(&self, name: &TopicPartition) -> (Rate, Duration) {
        let watched = self.writes.get(name).map(|(_, _, slope)| slope.span());
        (self.write_rate(name).unwrap_or_default(), watched.unwrap_or_default())
    }

    /// The same for a disk's [`Meters::growth`].
    pub(crate) fn of_disk(&self, disk: &Place) -> (Rate, Duration) {
        (self.growth(disk), self.disks.get(disk).map(|meter| meter.slope.span()).unwrap_or_default())
    }

    /// None if the disk is not filling, or cannot be seen.
    pub(crate) fn time_until_full(&self, view: &Snapshot, place: &Place) -> Option<Duration> {
        let disk = view.broker(place.broker)?.disk_of(&place.log_dir)?;
        let growth = self.growth(&Place { broker: place.broker, log_dir: disk.log_dirs[0].clone() });
        let free = disk.capacity_bytes?.saturating_sub(disk.used_bytes?);
        (growth.0 > 0).then(|| growth.time_to_copy(free))
    }

    /// How fast a disk fills with anything but copies.
    pub(crate) fn growth(&self, disk: &Place) -> Rate {
        self.growth_beyond(disk, Bytes::ZERO)
    }

    /// The same, if so much of what it has gained will not go on.
    pub(crate) fn growth_beyond(&self, disk: &Place, passing: Bytes) -> Rate {
        let Some(meter) = self.disks.get(disk) else { return Rate(0) };
        let seconds = meter.slope.span().max(SHORTEST_TREND).as_secs_f64();
        Rate((meter.steady_rise.saturating_sub(passing).0 as f64 / seconds) as u64)
    }
}

fn foreign_arrivals(
    view: &Snapshot,
    is_ours: impl Fn(&TopicPartition) -> bool,
) -> BTreeMap<(TopicPartition, Place), Arrival> {
    let mut found = BTreeMap::new();
    for (topic, partition) in view.partitions().filter(|(_, partition)| partition.is_moving()) {
        let name = TopicPartition::new(&topic.name, partition.id);
        for replica in partition.replicas.iter().filter(|_| !is_ours(&name)) {
            let new = replica.log_dir.clone().filter(|_| partition.adding.contains(&replica.broker));
            let copies = [
                new.zip(partition.copy_bytes()).zip(replica.copy_bytes()),
                replica.future_log_dir.clone().zip(replica.copy_bytes()).zip(replica.future_bytes),
            ];
            for ((log_dir, size), arrived) in copies.into_iter().flatten() {
                let place = Place { broker: replica.broker, log_dir };
                found.insert(
                    (name.clone(), place.clone()),
                    Arrival { place, size, arrived, grows_by: Bytes::ZERO, first_offset: None },
                );
            }
        }
    }
    found
}

/// One copy as it stands.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Arrival {
    pub place: Place,
    /// What it must fetch.
    pub size: Bytes,
    pub arrived: Bytes,
    /// What a tiered replica gains after that.
    pub grows_by: Bytes,
    /// Where it began, if it skips what is in remote storage.
    first_offset: Option<i64>,
}

impl Arrival {
    pub(crate) fn begun(transfer: &Transfer) -> Self {
        Self {
            place: transfer.to.clone(),
            size: transfer.bytes,
            arrived: Bytes::ZERO,
            grows_by: transfer.grows_by,
            first_offset: None,
        }
    }

    pub(crate) fn to_come(&self) -> Bytes {
        self.size.saturating_sub(self.arrived)
    }
}

/// What a move's transfers have brought, and where. A figure that cannot be seen stays as it was in `last`.
/// A new replica that landed in the wrong log dir fills two disks until it has been moved over.
pub(crate) fn arrivals(task: &Task, view: &Snapshot, last: &[Arrival]) -> Vec<Arrival> {
    let (partition, mut found) = (task.partition_in(view), Vec::new());
    for transfer in &task.transfers {
        let replica = partition.and_then(|partition| partition.replica(transfer.to.broker));
        let target = view.broker(transfer.to.broker).filter(|_| !transfer.is_local());
        let skips_to = partition.zip(target).and_then(|(partition, target)| partition.skips_to(target));
        let mut add = |place: Place, arrived: Option<Bytes>| {
            let last = last.iter().find(|last| last.place == place);
            // Uploads go on, but a copy that has begun skips nothing more.
            let earlier = last.and_then(|last| last.first_offset);
            let has_begun = last.is_some_and(|last| last.arrived > Bytes::ZERO);
            let first_offset = if has_begun { earlier.or(skips_to) } else { skips_to.or(earlier) };
            let (size, grows_by) = partition
                .and_then(|partition| sizes(transfer, partition, first_offset))
                .or(last.map(|last| (last.size, last.grows_by)))
                .unwrap_or((transfer.bytes, transfer.grows_by));
            let arrived = arrived.or(last.map(|last| last.arrived)).unwrap_or_default();
            found.push(Arrival { place, size, arrived, grows_by, first_offset });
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

/// What a copy fetches in all, and what it gains afterwards. None if the view does not tell.
fn sizes(transfer: &Transfer, partition: &Partition, first_offset: Option<i64>) -> Option<(Bytes, Bytes)> {
    if transfer.is_local() {
        let replica = partition.replica(transfer.to.broker)?;
        return Some((replica.copy_bytes()?, partition.yet_to_grow(replica)));
    }
    let skipped = first_offset.map_or(Some(Bytes::ZERO), |offset| partition.local_bytes_before(offset))?;
    let size = partition.copy_bytes()?.saturating_sub(skipped);
    Some((size, partition.grown_bytes()?.saturating_sub(size)))
}
