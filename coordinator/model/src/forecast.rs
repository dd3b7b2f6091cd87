//! What the replicas and disks will hold, if writes go on at the rates that the agents report.
//!
//! A replica grows at its partition's write rate until retention levels it off. The level is the top of retention's
//! saw-tooth, so neither one rise nor one fall is taken for a trend.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Bytes, DiskIndex, DiskTable, Partition, Rate, Replica, Shift, Snapshot, Topic};

/// Today's rates say little about a time further off.
pub const LONGEST_FORECAST: Duration = Duration::from_secs(365 * 24 * 60 * 60);
/// By default Kafka looks for expired segments every five minutes, and unlinks them a minute later.
const DELETION_LAG: Duration = Duration::from_secs(6 * 60);
/// A partition that gains its own size in this time is soon copied, so it holds no other move up for long.
const DOUBLING_TIME: Duration = Duration::from_secs(60 * 60);

/// How much of each partition a topic keeps on the brokers' own disks.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Keeping {
    /// None is for ever.
    pub ms: Option<u64>,
    pub bytes: Option<Bytes>,
    /// Retention removes whole segments, so up to one more stays.
    pub segment_bytes: Bytes,
    pub segment_ms: Option<u64>,
    pub compacted: bool,
}

/// What a partition's leader's agent saw of it, or else what its offsets suggest.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Writes {
    /// What producers append, whatever is deleted meanwhile.
    pub rate: Rate,
    /// From record timestamps, since no agent has watched it for long.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
    /// No agent saw it. That is enough to compare brokers by, but not for a forecast.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub from_offsets: bool,
    /// What it has gained since it last shrank, or since the agent began to watch it.
    pub unshrunk_bytes: Bytes,
    /// Its size's trend, where it has been seen to shrink: for a compacted topic, what outlives the cleaner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub net_rate: Option<Rate>,
}

impl Partition {
    /// Those that a forecast may rest on.
    pub fn watched_writes(&self) -> Option<&Writes> {
        self.writes.as_deref().filter(|writes| !writes.from_offsets)
    }
}

/// How one replica grows from now on.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Growth {
    pub rate: Rate,
    /// What it gains before it levels off. None if it never does, as far as is known.
    pub most: Option<Bytes>,
}

/// How each disk grows, with the moves in flight taken as done.
#[derive(Debug, Clone)]
pub struct Forecast {
    /// By [`DiskIndex`]. None for a disk with no rate at all.
    disks: Vec<Option<Vec<Growth>>>,
}

impl Growth {
    /// None if the partition's rate is unknown.
    pub fn of(topic: &Topic, partition: &Partition) -> Option<Self> {
        let (writes, keeping) = (partition.watched_writes()?, topic.keeping.as_ref());
        let size = partition.grown_bytes().unwrap_or_default();
        let is_compacted = keeping.is_some_and(|keeping| keeping.compacted);
        let rate = writes.net_rate.filter(|_| is_compacted).unwrap_or(writes.rate);
        Some(Self { rate, most: keeping.and_then(|keeping| keeping.room(size, writes)) })
    }

    /// It never counts on shrinking, which retention may do late.
    pub fn within(self, time: Duration) -> Bytes {
        self.rate.bytes_in(time).min(self.most.unwrap_or(Bytes(u64::MAX)))
    }

    /// When these together have gained this much. None if they level off first, or take over [`LONGEST_FORECAST`].
    pub fn time_to_gain(growths: &[Self], bytes: Bytes) -> Option<Duration> {
        let gain = |time| growths.iter().map(|growth| growth.within(time)).sum::<Bytes>();
        let has_gained = |seconds| gain(Duration::from_secs(seconds)) >= bytes.max(Bytes(1));
        let (mut early, mut late) = (0, LONGEST_FORECAST.as_secs());
        if !has_gained(late) {
            return None;
        }
        while late - early > 1 {
            let middle = early.midpoint(late);
            (early, late) = if has_gained(middle) { (early, middle) } else { (middle, late) };
        }
        Some(Duration::from_secs(late))
    }

    /// How many times over a replica soon gains its size. With a horizon, the moves with most of this start first,
    /// since they relieve most growth for each byte copied.
    pub fn growth_urgency(self, size: Bytes, horizon: Option<Duration>) -> u64 {
        horizon.map_or(0, |horizon| self.within(horizon.min(DOUBLING_TIME)).0 / size.0.max(1))
    }
}

impl Keeping {
    /// Kafka's default for `segment.bytes`.
    pub const DEFAULT_SEGMENT: Bytes = Bytes::gib(1);

    /// What a partition of this size gains before it levels off. None if retention does not hold it.
    fn room(&self, size: Bytes, writes: &Writes) -> Option<Bytes> {
        let written_in = |ms| writes.rate.bytes_in(Duration::from_millis(ms));
        let segment = self.segment_ms.map_or(self.segment_bytes, |ms| self.segment_bytes.min(written_in(ms)));
        let tooth = segment + writes.rate.bytes_in(DELETION_LAG);
        let level = self.ms.map(written_in).into_iter().chain(self.bytes).min()? + tooth;
        // After a backfill, for one, nothing expires for a long time. A rate that wavers explains a small excess.
        let has_outgrown = size.saturating_sub(level).min(writes.unshrunk_bytes) > tooth + segment;
        (!has_outgrown).then(|| level.saturating_sub(size))
    }
}

impl Forecast {
    pub fn new(snapshot: &Snapshot, disks: &DiskTable<'_>) -> Self {
        Self::counting(snapshot, disks, |_| true)
    }

    /// Without the rates that are only estimated.
    pub fn measured(snapshot: &Snapshot, disks: &DiskTable<'_>) -> Self {
        Self::counting(snapshot, disks, |writes| !writes.estimated)
    }

    fn counting(snapshot: &Snapshot, disks: &DiskTable<'_>, counts: impl Fn(&Writes) -> bool) -> Self {
        let others = disks.iter().map(|(_, disk)| disk.disk.other_growth.map(|rate| vec![Growth { rate, most: None }]));
        let mut forecast = Self { disks: others.collect() };
        for (topic, partition) in snapshot.partitions().filter(|(_, it)| it.watched_writes().is_some_and(&counts)) {
            let Some(growth) = Growth::of(topic, partition) else { continue };
            let staying = partition.replicas.iter().filter(|replica| !partition.removing.contains(&replica.broker));
            for disk in staying.filter_map(|replica| home(disks, replica)) {
                let growths = forecast.disks[disk.0].get_or_insert_default();
                growths.extend((growth.rate.0 > 0).then_some(growth));
            }
        }
        forecast
    }

    /// With each replica that moves growing on its new disk.
    pub fn after(&self, shifts: &[Shift]) -> Self {
        let mut disks = self.disks.clone();
        // Counted first, since a search of its disk for each of thousands of moves would take minutes.
        let mut leaving = BTreeMap::<_, usize>::new();
        for &Shift { from, to, growth, .. } in shifts.iter().filter(|shift| shift.growth.rate.0 > 0) {
            if let Some(from) = from {
                *leaving.entry((from.0, growth.rate, growth.most)).or_default() += 1;
            }
            if let Some(to) = to {
                disks[to.0].get_or_insert_default().push(growth);
            }
        }
        for (disk, growths) in disks.iter_mut().enumerate().filter_map(|(disk, it)| Some((disk, it.as_mut()?))) {
            growths.retain(|growth| {
                let left = leaving.get_mut(&(disk, growth.rate, growth.most)).filter(|left| **left > 0);
                left.map(|left| *left -= 1).is_none()
            });
        }
        Self { disks }
    }

    pub fn knows(&self, disk: DiskIndex) -> bool {
        self.disks[disk.0].is_some()
    }

    /// What a disk gains within this time.
    pub fn gain(&self, disk: DiskIndex, time: Duration) -> Bytes {
        self.disks[disk.0].iter().flatten().map(|growth| growth.within(time)).sum()
    }

    /// None if it levels off first, takes longer than [`LONGEST_FORECAST`], or has no rates.
    pub fn time_to_gain(&self, disk: DiskIndex, bytes: Bytes) -> Option<Duration> {
        Growth::time_to_gain(self.disks[disk.0].as_deref()?, bytes)
    }

    pub fn time_until_full(&self, disks: &DiskTable<'_>, disk: DiskIndex) -> Option<Duration> {
        self.time_until_pool_is_full(disks, disk).or_else(|| self.time_until_full_alone(disks, disk))
    }

    /// None unless that is before the disk fills by itself.
    pub fn time_until_pool_is_full(&self, disks: &DiskTable<'_>, disk: DiskIndex) -> Option<Duration> {
        let pool = disks[disk].disk.pool.as_ref().filter(|_| self.knows(disk) && disks[disk].load.is_some())?;
        let members = disks.iter().filter(|(_, it)| it.disk.pool.as_ref().is_some_and(|other| other.id == pool.id));
        let growths: Vec<_> = members.flat_map(|(member, _)| self.disks[member.0].iter().flatten()).copied().collect();
        let time = Growth::time_to_gain(&growths, pool.capacity_bytes.saturating_sub(pool.used_bytes))?;
        self.time_until_full_alone(disks, disk).is_none_or(|alone| time < alone).then_some(time)
    }

    fn time_until_full_alone(&self, disks: &DiskTable<'_>, disk: DiskIndex) -> Option<Duration> {
        let load = disks[disk].load?;
        self.time_to_gain(disk, load.capacity.saturating_sub(load.unfreed()))
    }
}

fn home(disks: &DiskTable<'_>, replica: &Replica) -> Option<DiskIndex> {
    disks.find(replica.broker, replica.settled_dir()?)
}
