//! What a plan would do to a cluster.

use ballast_model::{Band, BrokerId, Bytes, Partition, Place, ScheduledCopy, Site, Snapshot, TopicPartition, Traffic};
use serde::Serialize;

use crate::{Finding, Gaps, Rule, Severity};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Verdict {
    /// Errors first, then by rule, then in the plan's order.
    pub findings: Vec<Finding>,
    pub band: Band,
    /// What must at least be shifted to bring every disk into the band.
    pub floor_bytes: Bytes,
    /// Leaves out copies of unknown size.
    pub copied_bytes: Bytes,
    /// The part of it that goes to another rack than the leader's, which sends it. None if racks are unknown.
    pub cross_rack_bytes: Option<Bytes>,
    /// None if no write rate is known.
    #[serde(skip)]
    pub traffic: Option<TrafficChange>,
    /// Zero only if no entry has anything left to do.
    pub estimated_seconds: u64,
    /// By broker.
    pub leaders: Vec<Leadership>,
    pub gaps: Gaps,
    /// Every live disk of known size, by broker and log dir.
    pub disks: Vec<DiskOutcome>,
    /// In the plan's order. An entry that cannot run at all has none.
    pub copies: Vec<ReplicaCopy>,
    /// Entries that ask for what is already so.
    pub in_place: Vec<TopicPartition>,
    /// Entries that ask for what Kafka is already doing.
    pub under_way: Vec<TopicPartition>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct DiskOutcome {
    pub disk: Place,
    pub capacity_bytes: Bytes,
    /// Used now.
    pub before_bytes: Bytes,
    /// The most that it holds on the way, with the room that the log cleaner may need.
    pub peak_bytes: Bytes,
    /// Used once the plan and the moves in flight have ended, or at the horizon if there is one.
    pub after_bytes: Bytes,
    /// Used at the horizon if the plan is not run. None without a horizon.
    pub unmoved_bytes: Option<Bytes>,
    /// Whether the figures count copies that Kafka may put on another of the broker's disks.
    pub worst_case: bool,
    /// Where it ends.
    pub standing: Standing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Settled,
    #[serde(rename = "above_band")]
    Above,
    #[serde(rename = "below_band")]
    Below,
    /// It is excluded or being drained, so the band does not apply.
    Excluded,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ReplicaCopy {
    pub partition: TopicPartition,
    /// Counted from 1.
    pub wave: usize,
    /// The replica that it replaces. None where the replication factor grows.
    pub from: Option<Site>,
    pub to: Site,
    /// The leader, which the bytes come from. None for a copy between a broker's own log dirs.
    pub sender: Option<BrokerId>,
    pub bytes: Option<Bytes>,
    /// What a tiered replica gains after its copy, until it is as large as the others.
    #[serde(skip)]
    pub grows_by: Bytes,
    /// None if it disturbs only a follower, or nothing.
    pub takes: Option<Role>,
}

/// What a replica is to its partition, where that makes it more than a follower. The weightiest comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    OnlyReplica,
    Leader,
    PreferredLeader,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Leadership {
    pub broker: BrokerId,
    /// The partitions that it leads.
    pub leads: Count,
    /// Those that list it first. By default Kafka hands it the lead of these within five minutes.
    pub preferred: Count,
    /// It is up, stays, and ends with replicas, but leads none of them.
    pub only_follows: bool,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Count {
    pub before: usize,
    pub after: usize,
}

/// Each broker's traffic before and after a plan.
#[derive(Debug, Clone, PartialEq)]
pub struct TrafficChange {
    pub before: Traffic,
    pub after: Traffic,
}

impl Verdict {
    pub fn has_errors(&self) -> bool {
        self.errors().next().is_some()
    }

    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity == Severity::Error)
    }

    pub fn warnings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity == Severity::Warning)
    }

    /// The warnings that new writes may defeat the plan.
    pub fn warnings_of_writes(&self) -> impl Iterator<Item = &Finding> {
        self.warnings().filter(|finding| matches!(finding.rule, Rule::FillsFirst | Rule::OutrunsThrottle))
    }

    /// Those of `sites` that the plan may put a replica on.
    pub fn receiving(&self, sites: &[Site]) -> Vec<Site> {
        let gains = |site: &&Site| self.copies.iter().any(|copy| site.gains_by(&copy.to, copy.is_local()));
        sites.iter().filter(gains).cloned().collect()
    }

    pub fn changes_leaders(&self) -> bool {
        self.leaders.iter().flat_map(|it| [it.leads, it.preferred]).any(|count| count.before != count.after)
    }

    /// The brokers that end with replicas, but lead none.
    pub fn only_following(&self) -> Vec<BrokerId> {
        self.leaders.iter().filter(|it| it.only_follows).map(|it| it.broker).collect()
    }

    /// Whether every disk that counts ends settled.
    pub fn is_settled(&self) -> bool {
        self.unsettled().next().is_none()
    }

    pub fn unsettled(&self) -> impl Iterator<Item = &DiskOutcome> {
        self.disks.iter().filter(|disk| matches!(disk.standing, Standing::Above | Standing::Below))
    }
}

impl Role {
    pub fn of(partition: &Partition, broker: BrokerId) -> Option<Self> {
        if partition.settled_brokers().eq([broker]) {
            Some(Self::OnlyReplica)
        } else if partition.leader == Some(broker) {
            Some(Self::Leader)
        } else {
            (partition.settled_brokers().next() == Some(broker)).then_some(Self::PreferredLeader)
        }
    }
}

impl ReplicaCopy {
    pub fn is_local(&self) -> bool {
        self.sender.is_none()
    }

    pub(crate) fn scheduled(&self, partition: Option<&Partition>) -> ScheduledCopy {
        ScheduledCopy::of(partition, self.sender, self.to.broker, self.bytes.unwrap_or_default())
    }
}

pub(crate) fn total_bytes(copies: &[ReplicaCopy]) -> Bytes {
    copies.iter().filter_map(|copy| copy.bytes).sum()
}

/// One broker without a rack at either end of a copy makes the sum unknown.
pub(crate) fn cross_rack_bytes(snapshot: &Snapshot, copies: &[ReplicaCopy]) -> Option<Bytes> {
    snapshot.brokers.iter().find(|broker| broker.rack.is_some())?;
    let rack = |id| snapshot.broker(id)?.rack.as_deref();
    let crossing = |copy: &ReplicaCopy| match copy.sender {
        Some(sender) if rack(sender)? != rack(copy.to.broker)? => Some(copy.bytes.unwrap_or_default()),
        _ => Some(Bytes::ZERO),
    };
    copies.iter().map(crossing).sum()
}
