//! What a plan aims for, and the limits that the operator put on it.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    Broker, BrokerId, Bytes, Disk, DiskTable, Growth, LONGEST_FORECAST, Load, LogDir, Partition, Percent, Rate,
    Retention, Site, Snapshot, Topic, TopicPartition,
};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    /// Every disk within this many points of the mean.
    Tolerance(Percent),
    /// Every disk at or below this.
    MaxUsed(Percent),
}

/// The flags that a plan was made with. They are stored in it, so that it can be judged by them later.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub goal: Goal,
    pub hard_limit: Percent,
    /// The rate that the plan's duration is estimated at.
    pub throttle: Rate,
    /// The band is judged by the sizes expected this far ahead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub horizon_seconds: Option<u64>,
    pub move_leaders: bool,
    pub same_rack: bool,
    pub max_bytes: Option<Bytes>,
    pub max_moves: Option<usize>,
    /// Globs. If there are none, every topic is included.
    pub include_topics: Vec<String>,
    pub exclude_topics: Vec<String>,
    /// Left where they are, as `run` leaves those in their cool-down. A lost replica of theirs is still replaced.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub exclude_partitions: BTreeSet<TopicPartition>,
    /// These neither give nor receive replicas, and their disks do not count.
    pub exclude_brokers: Vec<BrokerId>,
    /// Whole brokers, or single log dirs, that receive no replicas and do not count toward the mean. Unlike excluded
    /// brokers, they are still relieved and repaired.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keep_empty: Vec<Site>,
    /// Whole brokers, or single log dirs, that are to end empty. Their disks do not count.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drain: Vec<Site>,
    /// A repair was asked to restore rack spread too.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub spread_racks: bool,
    /// Traffic is to end even too, for which lists may be reordered.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub traffic: bool,
    /// Of the mean.
    #[serde(skip_serializing_if = "is_usual_tolerance")]
    pub traffic_tolerance: Percent,
    /// How far back rates are estimated over, where no agent gives them. None is [`Options::TRAFFIC_WINDOW`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traffic_window_seconds: Option<u64>,
    /// Every copy goes to the rack of its leader.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub copy_in_rack: bool,
    /// The brokers that are to lead nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub demote: Vec<BrokerId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retention: Option<Retention>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            goal: Goal::Tolerance(Percent(5.0)),
            hard_limit: Percent(90.0),
            throttle: Rate(Bytes::mib(50).0),
            horizon_seconds: None,
            move_leaders: false,
            same_rack: false,
            max_bytes: None,
            max_moves: None,
            include_topics: Vec::new(),
            exclude_topics: Vec::new(),
            exclude_partitions: BTreeSet::new(),
            exclude_brokers: Vec::new(),
            keep_empty: Vec::new(),
            drain: Vec::new(),
            spread_racks: false,
            traffic: false,
            traffic_tolerance: Percent(10.0),
            traffic_window_seconds: None,
            copy_in_rack: false,
            demote: Vec::new(),
            retention: None,
        }
    }
}

fn is_usual_tolerance(tolerance: &Percent) -> bool {
    *tolerance == Options::default().traffic_tolerance
}

impl Options {
    /// Long enough to see producers that write in batches, and short enough to show a change within minutes.
    pub const TRAFFIC_WINDOW: Duration = Duration::from_secs(5 * 60);

    /// None unless Kafka is to be asked for rates.
    pub fn traffic_window(&self) -> Option<Duration> {
        self.traffic.then(|| self.traffic_window_seconds.map_or(Self::TRAFFIC_WINDOW, Duration::from_secs))
    }

    /// For work on the disks that nothing else may hold up or limit.
    #[must_use]
    pub fn for_disks_alone(self) -> Self {
        Self { traffic: false, copy_in_rack: false, ..self }
    }

    /// With one replica in each rack, the only copy that stays in the leader's rack replaces the leader's own.
    pub fn moves_leaders(&self) -> bool {
        self.move_leaders || self.copy_in_rack
    }

    pub fn horizon(&self) -> Option<Duration> {
        self.horizon_seconds.map(|seconds| Duration::from_secs(seconds).min(LONGEST_FORECAST))
    }

    /// What each replica of a partition gains by the horizon. Nothing without one, or without a rate.
    pub fn gain_by_horizon(&self, topic: &Topic, partition: &Partition) -> Bytes {
        self.horizon().and_then(|horizon| Some(Growth::of(topic, partition)?.within(horizon))).unwrap_or_default()
    }

    /// Whether the broker's disk with these log dirs is to end empty.
    pub fn drains(&self, broker: BrokerId, log_dirs: &[LogDir]) -> bool {
        let mut sites = self.drain.iter().filter(|site| site.broker == broker);
        sites.any(|site| site.log_dir.as_ref().is_none_or(|log_dir| log_dirs.contains(log_dir)))
    }

    /// Also keeps these empty. A site that is down or gone needs no keeping, and would pass for a typing error.
    #[must_use]
    pub fn keeping_empty(mut self, sites: &[Site], snapshot: &Snapshot) -> Self {
        self.keep_empty.retain(|site| !sites.contains(site));
        self.keep_empty.extend_from_slice(sites);
        self.keep_empty = snapshot.live_sites(&self.keep_empty);
        self
    }

    /// The disk's log dirs that may be given replicas.
    pub fn open_dirs<'a>(&self, broker: BrokerId, disk: &'a Disk) -> impl Iterator<Item = &'a LogDir> {
        disk.open_dirs().filter(move |log_dir| !self.keeps_empty(broker, log_dir))
    }

    pub fn keeps_empty(&self, broker: BrokerId, log_dir: &LogDir) -> bool {
        self.keep_empty.iter().any(|site| site.covers(broker, log_dir))
    }

    pub fn keeps_disk_empty(&self, broker: BrokerId, disk: &Disk) -> bool {
        disk.log_dirs.iter().all(|log_dir| self.keeps_empty(broker, log_dir))
    }

    pub(crate) fn keeps_all_empty(&self, broker: &Broker) -> bool {
        self.keep_empty.iter().any(|site| site.broker == broker.id)
            && broker.log_dirs().all(|log_dir| self.keeps_empty(broker.id, log_dir))
    }

    /// The consumer groups that a retention cut may overtake.
    pub fn ignored_groups(&self) -> &[String] {
        self.retention.as_ref().map_or(&[], |retention| &retention.ignore_groups)
    }
}

/// How full every disk should end.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Band {
    pub low: Percent,
    pub high: Percent,
    /// Used over capacity, of all disks that count and are not kept empty.
    pub mean: Percent,
}

impl Band {
    /// A disk this close to the band is settled. Without the slack, ordinary growth would call for a new plan at once.
    pub const SETTLED_WITHIN: Percent = Percent(0.5);

    pub fn new(disks: &DiskTable<'_>, options: &Options) -> Self {
        let all_are_kept_empty = disks.counted(options).all(|(disk, _)| disks[disk].is_kept_empty(options));
        let shares_load = |disk| all_are_kept_empty || !disks[disk].is_kept_empty(options);
        let loads = || disks.counted(options).filter(|&(disk, _)| shares_load(disk)).map(|(_, load)| load);
        let capacity: Bytes = loads().map(|load| load.capacity).sum();
        let used: Bytes = loads().map(|load| load.settled).sum();
        let mean = if capacity == Bytes::ZERO { Percent(0.0) } else { used.percent_of(capacity) };
        let (low, high) = match options.goal {
            Goal::Tolerance(points) => (mean.0 - points.0, mean.0 + points.0),
            Goal::MaxUsed(most) => (0.0, most.0),
        };
        let high = high.min(options.hard_limit.0);
        Self { low: Percent(low.clamp(0.0, high)), high: Percent(high), mean }
    }

    /// The bytes by which a disk that holds `used` is above the band.
    pub fn above(&self, load: &Load, used: Bytes) -> Bytes {
        used.saturating_sub(self.high.of(load.capacity))
    }

    /// The bytes by which a disk that holds `used` is below the band. A cordoned disk never is.
    pub fn below(&self, load: &Load, used: Bytes) -> Bytes {
        if load.cordoned { Bytes::ZERO } else { self.low.of(load.capacity).saturating_sub(used) }
    }

    pub fn is_settled(&self, load: &Load, used: Bytes) -> bool {
        self.above(load, used) + self.below(load, used) <= Self::SETTLED_WITHIN.of(load.capacity)
    }

    /// What must at least be shifted: the larger of the bytes above the band and the bytes below it.
    pub fn floor(&self, disks: &DiskTable<'_>, options: &Options) -> Bytes {
        let loads = || disks.counted(options).map(|(_, load)| load);
        let above: Bytes = loads().map(|load| self.above(load, load.settled)).sum();
        above.max(loads().map(|load| self.below(load, load.settled)).sum())
    }
}
