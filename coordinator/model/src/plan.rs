//! A plan: the replica lists to ask Kafka for, in waves, and what Ballast knew when it chose them.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Band, BrokerId, Bytes, Cut, Fix, LogDir, Options, Percent, Place, Site, Snapshot, StuckFollower, TopicPartition,
};
use crate::{Direction, Rate};

#[derive(Debug, Default, Clone, PartialEq)]
pub struct Plan {
    /// The first wave is safe to submit at once; each later one needs the room that the earlier ones make.
    /// A partition appears once in all. The first is empty if every move waits for a cut.
    pub waves: Vec<Vec<Reassignment>>,
    /// None for a file from elsewhere.
    pub info: Option<PlanInfo>,
}

/// Where one partition's replicas should end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reassignment {
    pub name: TopicPartition,
    pub replicas: Vec<BrokerId>,
    /// One for each replica. None is Kafka's `any`.
    pub log_dirs: Vec<Option<LogDir>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PlanInfo {
    pub kind: PlanKind,
    #[serde(default)]
    pub options: Options,
    #[serde(default)]
    pub cluster_id: Option<String>,
    /// When its snapshot was taken.
    #[serde(default)]
    pub planned_at: Option<Timestamp>,
    #[serde(default)]
    pub summary: Option<Summary>,
    /// One for each reassignment, in the order of the waves.
    #[serde(default)]
    pub origins: Vec<Origin>,
    /// At most one for each topic. They are made before any move.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cuts: Vec<Cut>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanKind {
    Rebalance,
    Move,
    Trim,
    Repair,
    Drain,
    Replication,
    Leaders,
    Demote,
}

/// A partition as it was planned from, and why it moves.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    #[serde(flatten)]
    pub name: TopicPartition,
    pub topic_id: Option<String>,
    pub replicas: Vec<BrokerId>,
    pub leader: Option<BrokerId>,
    pub moves: Vec<Move>,
    /// Its first replica is to be elected once the list is in place.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub elect: bool,
    /// Remedies that copy nothing are tried on these first. The moves, if any, are made only if those fail.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stuck: Vec<StuckFollower>,
}

/// One replica going from one disk to another.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Move {
    /// None where the replication factor grows.
    pub from: Option<Site>,
    pub to: Place,
    pub copied_bytes: Bytes,
    pub freed_bytes: Bytes,
    pub reason: Reason,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    SourceAboveHardLimit,
    SourceAboveBand,
    TargetBelowBand,
    /// Its source receives another move, as in a swap or a chain.
    MakesRoom,
    /// Its target gives up another replica, and would end below the band without this one.
    Refills,
    /// Its source is too busy, or its target too idle.
    Traffic,
    Requested,
    BrokerDown,
    DiskFailed,
    FollowerStuck,
    RackSpread,
    Drained,
    MoreReplicas,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub band: Band,
    pub moves: usize,
    pub copied_bytes: Bytes,
    /// What must at least be shifted.
    pub floor_bytes: Bytes,
    /// By the [`Schedule`](crate::Schedule), at the plan's throttle and a run's default limits.
    pub estimated_seconds: u64,
    /// The disks that end unsettled, fullest first. With any, the plan does not reach its goal.
    pub shortfalls: Vec<Shortfall>,
    /// The partitions that the job should have changed and could not. With any, it does not reach its goal either.
    #[serde(default)]
    pub unplanned: Vec<Unplanned>,
    /// The brokers whose traffic should have ended even, and does not. With any, it does not reach its goal either.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub traffic_shortfalls: Vec<TrafficShortfall>,
    /// Set if the horizon asked for could not be met. The plan's options hold the shorter one that it is for, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asked_horizon_seconds: Option<u64>,
    /// What the operator should know about the cluster as a whole.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Unplanned {
    #[serde(flatten)]
    pub name: TopicPartition,
    /// Why, and what would help, as sentences.
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TrafficShortfall {
    pub broker: BrokerId,
    pub direction: Direction,
    pub side: Side,
    #[serde(rename = "bytes_per_second")]
    pub rate: Rate,
    pub cause: Cause,
    /// These two are sentences.
    pub blocked_by: String,
    pub remedy: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shortfall {
    pub disk: Place,
    pub side: Side,
    pub used_percent: Percent,
    pub outside_bytes: Bytes,
    pub cause: Cause,
    /// What blocks it, as a sentence.
    pub blocked_by: String,
    /// What would help, as a sentence.
    pub remedy: String,
    /// None if no flag helps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<Fix>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Above,
    Below,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Budget,
    OtherFiles,
    EveryBrokerHoldsEverything,
    ClusterTooFull,
    OnlyLeaders,
    Excluded,
    Unhealthy,
    RackTooSmall,
    RackTooLarge,
    MissingRack,
    PartitionTooLarge,
    TopicSpread,
    NoRoom,
    NothingToSpare,
    NothingLeftToCut,
}

impl Plan {
    pub fn reassignments(&self) -> impl Iterator<Item = &Reassignment> {
        self.waves.iter().flatten()
    }

    pub fn is_empty(&self) -> bool {
        self.reassignments().next().is_none() && self.cuts().is_empty()
    }

    /// None for a file from elsewhere.
    pub fn kind(&self) -> Option<PlanKind> {
        self.info.as_ref().map(|info| info.kind)
    }

    pub fn origins(&self) -> &[Origin] {
        self.info.as_ref().map_or(&[], |info| &info.origins)
    }

    pub fn cuts(&self) -> &[Cut] {
        self.info.as_ref().map_or(&[], |info| &info.cuts)
    }

    pub fn summary(&self) -> Option<&Summary> {
        self.info.as_ref()?.summary.as_ref()
    }
}

impl PlanInfo {
    /// For a plan that has yet to be filled in.
    pub fn new(kind: PlanKind, options: Options, snapshot: &Snapshot) -> Self {
        let (cluster_id, planned_at) = (snapshot.cluster_id.clone(), Some(snapshot.taken_at));
        Self { kind, options, cluster_id, planned_at, summary: None, origins: Vec::new(), cuts: Vec::new() }
    }
}

impl Reassignment {
    /// A replica list that names no log dirs.
    pub fn to_brokers(name: TopicPartition, replicas: Vec<BrokerId>) -> Self {
        Self { name, log_dirs: vec![None; replicas.len()], replicas }
    }

    pub fn targets(&self) -> impl Iterator<Item = (BrokerId, Option<&LogDir>)> {
        self.replicas.iter().copied().zip(self.log_dirs.iter().map(Option::as_ref))
    }
}

impl PlanKind {
    /// Whether it only changes leaders, and so leaves the disks as they are.
    pub fn only_reorders(self) -> bool {
        matches!(self, Self::Leaders | Self::Demote)
    }
}

impl Summary {
    pub fn reaches_goal(&self) -> bool {
        self.shortfalls.is_empty()
            && self.traffic_shortfalls.is_empty()
            && self.unplanned.is_empty()
            && self.asked_horizon_seconds.is_none()
    }

    /// Bytes copied over the floor. None if the floor is zero.
    pub fn ratio(&self) -> Option<f64> {
        (self.floor_bytes > Bytes::ZERO).then(|| self.copied_bytes.0 as f64 / self.floor_bytes.0 as f64)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::SourceAboveHardLimit => "source above hard limit",
            Self::SourceAboveBand => "source above band",
            Self::TargetBelowBand => "target below band",
            Self::MakesRoom => "makes room",
            Self::Refills => "refills target",
            Self::Traffic => "traffic",
            Self::Requested => "requested",
            Self::BrokerDown => "broker is down",
            Self::DiskFailed => "disk has failed",
            Self::FollowerStuck => "follower is stuck",
            Self::RackSpread => "spreads racks",
            Self::Drained => "drained",
            Self::MoreReplicas => "adds a replica",
        })
    }
}
