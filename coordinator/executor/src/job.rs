//! What a run was asked to do. It is fixed when the operator approves it, and heads the journal.

use std::collections::BTreeMap;
use std::time::Duration;

use ballast_check::ReplicaCopy;
use ballast_model::wording::broker_list;
use ballast_model::{
    Band, BrokerId, Bytes, Cut, DELETION_DELAY, Lane, LogDir, Move, MoveLimits, Options, Partition, Place, PlanKind,
    Rate, Reason, Reassignment, Site, Snapshot, StuckFollower, TopicPartition,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Claim, Outlook};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub cluster_id: Option<String>,
    pub started_at: Timestamp,
    /// None for a file from elsewhere.
    pub kind: Option<PlanKind>,
    /// Its `throttle` is the rate for brokers that have none, unless `limits` overrides it.
    pub options: Options,
    /// The band that the plan aimed at.
    pub band: Option<Band>,
    pub limits: Limits,
    pub health: Health,
    /// The log dirs that may share their space with others. A narrow look at the cluster suspects too many.
    pub pooled: Vec<Place>,
    #[serde(default)]
    pub outlook: Outlook,
    /// Settings that an earlier run could not restore.
    pub inherited: Vec<Claim>,
    /// Moves that an earlier run left running.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_running: Vec<Task>,
    /// The brokers and log dirs that earlier runs have drained, and that none has used since.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drained: Vec<Site>,
    /// Each ends before the moves of its partitions start.
    pub cuts: Vec<Cut>,
    /// The topics whose cuts were shown as unsafe when the run was approved, and why.
    #[serde(default)]
    pub withheld_cuts: BTreeMap<String, String>,
    /// In the plan's order.
    pub tasks: Vec<Task>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// Replaces even the rates that brokers already have.
    pub throttle: Option<Rate>,
    #[serde(flatten)]
    pub moves: MoveLimits,
    /// A move that gets no closer to its end for this long is cancelled.
    pub stall_timeout: Duration,
    /// How long to wait when nothing can start, or when the cluster does not answer.
    pub patience: Duration,
    /// How long to wait for a cut's segments to go.
    pub cut_timeout: Duration,
    /// The brokers' `log.segment.delete.delay.ms`, after which a removed replica frees its space.
    pub deletion_delay: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            throttle: None,
            moves: MoveLimits::default(),
            stall_timeout: Duration::from_secs(5 * 60),
            patience: Duration::from_secs(10 * 60),
            cut_timeout: Duration::from_secs(12 * 60),
            deletion_delay: DELETION_DELAY,
        }
    }
}

/// What a new run takes over from the one before.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Inheritance {
    pub owed: Vec<Claim>,
    pub left_running: Vec<Task>,
    pub drained: Vec<Site>,
}

/// One partition's change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub name: TopicPartition,
    /// Counted from 0.
    pub wave: usize,
    pub topic_id: Option<String>,
    pub from: Vec<BrokerId>,
    pub to: Vec<BrokerId>,
    /// The same brokers in the order that they have while the copy runs, if that is another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub while_copying: Option<Vec<BrokerId>>,
    /// One for each of `to`.
    pub log_dirs: Vec<Option<LogDir>>,
    /// The plan's moves, for their reasons.
    pub moves: Vec<Move>,
    /// Whether it may disturb the leader: its plan allows that, or it did so when it was approved.
    pub moves_leader: bool,
    /// The brokers that it replaces because they were down. It is skipped if one is back.
    pub replaces_dead: Vec<BrokerId>,
    /// Whether its first replica is to be elected once the list is in place.
    #[serde(default)]
    pub elect: bool,
    /// The move is made only if no cheaper remedy frees these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stuck: Vec<StuckFollower>,
    /// As they looked when the run was approved.
    pub transfers: Vec<Transfer>,
}

/// One copy of a partition onto one disk.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transfer {
    /// The replica that it replaces, if there is one and its log dir is known.
    pub from: Option<Place>,
    pub to: Place,
    /// The leader. None between a broker's own log dirs.
    pub sender: Option<BrokerId>,
    pub bytes: Bytes,
    /// What a tiered replica gains after its copy, until it is as large as the others.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub grows_by: Bytes,
    /// Whether the broker has other log dirs, so that this one must be asked for.
    pub pinned: bool,
}

/// How well the cluster is, not counting replicas that moves are still adding.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Health {
    pub live_brokers: Vec<BrokerId>,
    pub offline_partitions: usize,
    pub under_replicated_partitions: usize,
}

impl Task {
    pub fn reassignment(&self) -> Reassignment {
        Reassignment { name: self.name.clone(), replicas: self.to.clone(), log_dirs: self.log_dirs.clone() }
    }

    /// The list that starts the move.
    pub fn first_list(&self) -> &[BrokerId] {
        self.while_copying.as_deref().unwrap_or(&self.to)
    }

    pub fn bytes(&self) -> Bytes {
        self.transfers.iter().map(|transfer| transfer.bytes).sum()
    }

    /// What its move does for stuck followers, if that is what it is for.
    pub fn replacement(&self) -> Option<String> {
        let (old, new) = (broker_list(self.removed()), broker_list(self.added()));
        (!self.stuck.is_empty()).then(|| format!("a new copy on {new} is in sync, in place of {old}"))
    }

    /// None if its topic has gone, or was deleted and created again.
    pub(crate) fn partition_in<'a>(&self, view: &'a Snapshot) -> Option<&'a Partition> {
        let (topic, partition) = view.topic_and_partition(&self.name)?;
        (!topic.is_recreated_since(self.topic_id.as_deref())).then_some(partition)
    }

    /// Whether it neither copies nor drops a replica.
    pub fn only_reorders(&self) -> bool {
        self.transfers.is_empty() && self.added().chain(self.removed()).next().is_none()
    }

    /// The first replica, while it is to lead and does not.
    pub(crate) fn candidate(&self, partition: &Partition) -> Option<BrokerId> {
        self.to.first().copied().filter(|&first| self.elect && partition.leader != Some(first))
    }

    pub(crate) fn added(&self) -> impl Iterator<Item = BrokerId> {
        self.to.iter().copied().filter(|broker| !self.from.contains(broker))
    }

    pub(crate) fn removed(&self) -> impl Iterator<Item = BrokerId> {
        self.from.iter().copied().filter(|broker| !self.to.contains(broker))
    }
}

/// The brokers whose replicas these moves replace for that loss, and would not otherwise. A drain has none, since its
/// move is needed whatever comes back.
pub(crate) fn replaced_for(loss: Reason, moves: &[Move]) -> impl Iterator<Item = BrokerId> {
    let drains = moves.iter().any(|planned| planned.reason == Reason::Drained);
    let mending = moves.iter().filter(move |planned| planned.reason == loss && !drains);
    mending.filter_map(|planned| Some(planned.from.as_ref()?.broker))
}

fn is_zero(bytes: &Bytes) -> bool {
    *bytes == Bytes::ZERO
}

impl Transfer {
    pub(crate) fn lanes(&self) -> impl Iterator<Item = Lane> + use<> {
        Lane::of_copy(self.sender, self.to.broker)
    }

    /// None if its target's log dir or its size is unknown.
    pub(crate) fn of(copy: &ReplicaCopy, snapshot: &Snapshot) -> Option<Self> {
        Some(Self {
            from: copy.from.as_ref().and_then(Site::place),
            to: copy.to.place()?,
            sender: copy.sender,
            bytes: copy.bytes?,
            grows_by: copy.grows_by,
            pinned: snapshot.broker(copy.to.broker)?.log_dirs().count() > 1,
        })
    }

    pub fn is_local(&self) -> bool {
        self.sender.is_none()
    }
}

impl Health {
    /// From a snapshot of all topics.
    pub(crate) fn of(snapshot: &Snapshot) -> Self {
        let partitions = || snapshot.partitions().map(|(_, partition)| partition);
        Self {
            live_brokers: snapshot.brokers.iter().filter(|broker| broker.alive).map(|broker| broker.id).collect(),
            offline_partitions: partitions().filter(|partition| partition.leader.is_none()).count(),
            under_replicated_partitions: partitions().filter(|partition| partition.is_under_replicated()).count(),
        }
    }

    /// In what way it is worse than `start`. `view` is a newer word on the brokers.
    pub(crate) fn decline_since(&self, start: &Self, view: &Snapshot) -> Option<String> {
        let more = |now: usize, then: usize, what: &str| {
            (now > then).then(|| format!("the count of {what} partitions is {now}, up from {then} at the start"))
        };
        let down = start.live_brokers.iter().find(|&&broker| !view.is_alive(broker));
        down.map(|broker| format!("broker {broker} has gone down"))
            .or_else(|| more(self.offline_partitions, start.offline_partitions, "offline"))
            .or_else(|| more(self.under_replicated_partitions, start.under_replicated_partitions, "under-replicated"))
    }
}
