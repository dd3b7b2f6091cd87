//! How full each disk is, and what fills it.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::time::Duration;

use ballast_model::{
    Band, BrokerId, Bytes, Disk, DiskLoad, DiskSource, DiskTable, Forecast, LogDir, Options, Partition, Percent, Rate,
    Snapshot, Unassigned,
};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct DiskStatus<'a> {
    pub broker: BrokerId,
    pub rack: Option<&'a str>,
    pub log_dirs: &'a [LogDir],
    pub state: DiskState,
    pub source: Option<DiskSource>,
    pub capacity_bytes: Option<Bytes>,
    pub used_bytes: Option<Bytes>,
    pub used_percent: Option<Percent>,
    /// None unless the disk counts.
    pub used_bytes_after_moves: Option<Bytes>,
    /// What its broker is about to free. None unless the disk counts.
    pub freeing_bytes: Option<Bytes>,
    /// What it gains now from the replicas that have yet to level off, and from other files. None without rates.
    pub growth_bytes_per_second: Option<Rate>,
    /// None also if it levels off first, or takes over a year.
    pub seconds_until_full: Option<u64>,
    /// Why that time is not the free space over the growth. None if it is, to within a tenth.
    pub until_full_differs_by: Option<ForecastBasis>,
    pub cordoned_dirs: &'a [LogDir],
    pub offline_dirs: &'a [LogDir],
    pub shared_with: &'a [BrokerId],
    pub replica_count: usize,
    pub leader_count: usize,
    /// Of the replicas whose size is known.
    pub replica_bytes: Bytes,
    pub largest: Vec<LargeReplica<'a>>,
    /// None without an agent.
    pub unassigned: Option<OtherContent>,
    /// Whether it may hold replicas that `replica_bytes` leaves out.
    #[serde(skip)]
    pub has_uncounted_replicas: bool,
    /// It was drained, or `--keep-empty` names it. It is then settled however empty it is.
    #[serde(skip)]
    pub is_kept_empty: bool,
    /// Whether `used_bytes_after_moves` may hold what new tiered replicas have yet to gain.
    #[serde(skip)]
    pub counts_growing_replicas: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DiskState {
    AboveHardLimit,
    AboveBand,
    Settled,
    BelowBand,
    Dead,
    Offline,
    UnknownSize,
}

/// What a time until full rests on, besides a disk's free space and its growth now.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ForecastBasis {
    /// Retention levels some of its replicas off first.
    Retention,
    MovesUnderWay,
    RetentionAndMoves,
    /// Other disks take from the same free space.
    Pool,
}

#[derive(Debug, Serialize)]
pub struct LargeReplica<'a> {
    pub bytes: Bytes,
    pub topic: &'a str,
    pub partition: i32,
    pub role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Leader,
    /// A follower for now, but first in the replica list, so a plan spares it as it does the leader.
    PreferredLeader,
    Follower,
}

#[derive(Debug, Serialize)]
pub struct OtherContent {
    pub leftover_bytes: Bytes,
    pub unlisted_bytes: Bytes,
    pub metadata_log_bytes: Bytes,
    pub other_files_bytes: Bytes,
    pub unseen_bytes: Option<Bytes>,
}

impl DiskState {
    pub fn counts(self) -> bool {
        !matches!(self, Self::Dead | Self::Offline | Self::UnknownSize)
    }

    /// The hard limit is about now, and the band about where the moves under way lead.
    fn of(disk: &DiskLoad<'_>, band: Band, hard_limit: Percent) -> Self {
        match &disk.load {
            None if !disk.broker.alive => Self::Dead,
            None if disk.disk.is_offline() => Self::Offline,
            None => Self::UnknownSize,
            Some(load) if load.used > hard_limit.of(load.capacity) => Self::AboveHardLimit,
            Some(load) if band.is_settled(load, load.settled) => Self::Settled,
            Some(load) if band.above(load, load.settled) > Bytes::ZERO => Self::AboveBand,
            Some(_) => Self::BelowBand,
        }
    }
}

impl ForecastBasis {
    fn of(disk: &DiskLoad<'_>, rate: Rate, time: Duration) -> Option<Self> {
        let load = disk.load?;
        let seconds = |used: Bytes| load.capacity.saturating_sub(used).0 as f64 / rate.0.max(1) as f64;
        let differ = |a: f64, b: f64| (a - b).abs() > (a.max(b) / 10.0).max(1.0);
        let (time, now, after_moves) = (time.as_secs_f64(), seconds(load.used), seconds(load.unfreed()));
        differ(time, now).then(|| match (differ(now, after_moves), differ(time, after_moves)) {
            (true, true) => Self::RetentionAndMoves,
            (true, false) => Self::MovesUnderWay,
            (false, _) => Self::Retention,
        })
    }
}

/// The disks that count, fullest first, and then the others.
pub(crate) fn survey<'a>(
    snapshot: &'a Snapshot,
    table: &DiskTable<'a>,
    band: Band,
    options: &Options,
    top: usize,
) -> Vec<DiskStatus<'a>> {
    let forecast = Forecast::new(snapshot, table);
    let describe = |(index, disk): (_, &DiskLoad<'a>)| {
        let rate = forecast.knows(index).then(|| Rate(forecast.gain(index, Duration::from_secs(1)).0));
        let time = forecast.time_until_full(table, index);
        let pool = forecast.time_until_pool_is_full(table, index).map(|_| ForecastBasis::Pool);
        DiskStatus {
            growth_bytes_per_second: rate,
            seconds_until_full: time.map(|time| time.as_secs()),
            until_full_differs_by: pool.or_else(|| ForecastBasis::of(disk, rate?, time?)),
            is_kept_empty: disk.is_kept_empty(options),
            counts_growing_replicas: table.has_growing_replicas(),
            ..DiskStatus::empty(disk, DiskState::of(disk, band, options.hard_limit))
        }
    };
    let mut disks: Vec<_> = table.iter().map(describe).collect();
    // Each keeps only its disk's `top` largest, so that millions of replicas are never sorted.
    let mut largest: Vec<BinaryHeap<_>> = disks.iter().map(|_| BinaryHeap::new()).collect();
    let mut unlocated = BTreeSet::new();
    for (topic, partition) in snapshot.partitions() {
        for replica in &partition.replicas {
            let Some(index) = table.holding(replica) else {
                unlocated.insert(replica.broker);
                continue;
            };
            let (disk, largest, role) = (&mut disks[index.0], &mut largest[index.0], role(partition, replica.broker));
            disk.replica_count += 1;
            disk.leader_count += usize::from(role == Role::Leader);
            disk.has_uncounted_replicas |= replica.bytes.is_none();
            let Some(bytes) = replica.bytes else { continue };
            disk.replica_bytes += bytes;
            largest.push((Reverse(bytes), topic.name.as_str(), partition.id, role));
            if largest.len() > top {
                largest.pop();
            }
        }
    }
    for (disk, largest) in disks.iter_mut().zip(largest) {
        let named = |(Reverse(bytes), topic, partition, role)| LargeReplica { bytes, topic, partition, role };
        disk.largest = largest.into_sorted_vec().into_iter().map(named).collect();
        disk.has_uncounted_replicas |= unlocated.contains(&disk.broker);
    }
    let used = |disk: &DiskStatus<'_>| disk.used_percent.map_or(-1.0, |used| used.0);
    disks.sort_by(|a, b| b.state.counts().cmp(&a.state.counts()).then(used(b).total_cmp(&used(a))));
    disks
}

fn role(partition: &Partition, broker: BrokerId) -> Role {
    if partition.leader == Some(broker) {
        Role::Leader
    } else if partition.brokers().next() == Some(broker) {
        Role::PreferredLeader
    } else {
        Role::Follower
    }
}

impl<'a> DiskStatus<'a> {
    fn empty(&DiskLoad { broker, disk, load }: &DiskLoad<'a>, state: DiskState) -> Self {
        let capacity = disk.capacity_bytes.filter(|&capacity| capacity > Bytes::ZERO);
        Self {
            broker: broker.id,
            rack: broker.rack.as_deref(),
            log_dirs: &disk.log_dirs,
            state,
            source: disk.source,
            capacity_bytes: capacity,
            used_bytes: disk.used_bytes,
            used_percent: disk.used_bytes.zip(capacity).map(|(used, capacity)| used.percent_of(capacity)),
            used_bytes_after_moves: load.map(|load| load.settled),
            counts_growing_replicas: false,
            freeing_bytes: load.map(|load| load.freeing),
            growth_bytes_per_second: None,
            seconds_until_full: None,
            until_full_differs_by: None,
            cordoned_dirs: &disk.cordoned_dirs,
            offline_dirs: &disk.offline_dirs,
            shared_with: &disk.shared_with,
            replica_count: 0,
            leader_count: 0,
            replica_bytes: Bytes::ZERO,
            largest: Vec::new(),
            unassigned: disk.unassigned.as_ref().map(|unassigned| OtherContent::of(disk, unassigned)),
            has_uncounted_replicas: !disk.unlisted.is_empty(),
            is_kept_empty: false,
        }
    }
}

impl OtherContent {
    fn of(disk: &Disk, unassigned: &Unassigned) -> Self {
        Self {
            leftover_bytes: unassigned.leftovers.iter().filter_map(|leftover| leftover.bytes).sum(),
            unlisted_bytes: disk.unlisted.iter().filter_map(|replica| replica.bytes).sum(),
            metadata_log_bytes: unassigned.metadata_log_bytes,
            other_files_bytes: unassigned.other_files_bytes,
            unseen_bytes: unassigned.unseen_bytes,
        }
    }
}
