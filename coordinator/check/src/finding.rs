//! What can be wrong with a plan, and how much each fault weighs for each kind of plan.

use ballast_model::{PlanKind, TopicPartition};
use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub rule: Rule,
    /// None where no single partition is at fault.
    pub partition: Option<TopicPartition>,
    /// The fault and its cure. It needs no context, and is safe for a terminal.
    pub message: String,
    /// The same, to read on from the partition's name, where the message starts with that.
    #[serde(skip)]
    pub fault: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

/// Finer than the seven placement rules, since their parts have different cures. Scripts rely on the names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    OtherCluster,
    UnknownPartition,
    UnknownBroker,
    UnknownLogDir,
    RepeatedPartition,
    NoLeader,
    /// The partition's replicas or topic id are not those that the plan was made from.
    Drift,
    FollowersOnly,
    RepeatedBroker,
    /// The target is down, cordoned, offline or of unknown size.
    UnfitTarget,
    EligibleLeaderTarget,
    ReplicationFactor,
    RackSpread,
    /// Confluent Server's placement constraint would be broken, or cannot be shown to hold.
    PlacementConstraint,
    UnderReplicated,
    AlreadyMoving,
    /// The replica that moves has no known size or log dir.
    UnmeasuredReplica,
    HardLimit,
    /// A copy has no known size, so it cannot be shown to fit.
    UnmeasuredCopy,
    TopicSpread,
    UnnamedLogDir,
    SameRack,
    /// A copy would leave its leader's rack, which `--copy-in-rack` forbids.
    CopyInRack,
    Budget,
    Excluded,
    BadPattern,
    /// A retention cut would take what it must not.
    UnsafeCut,
    /// A cut is not one that the plan's flags allow, as after editing it by hand.
    UnaskedCut,
    /// The snapshot lacks what it takes to judge a cut.
    UncheckedCut,
    /// No rule is broken, but Kafka may refuse the move or never finish it.
    KafkaMayRefuse,
    /// A disk will be full before its moves can finish.
    FillsFirst,
    /// A partition is written too fast for the throttle.
    OutrunsThrottle,
    /// Some partitions have no rate to forecast by.
    UnknownRate,
    /// A broker would receive more than any does now, and more than is even.
    BusierBroker,
}

impl Rule {
    /// Which of the seven placement rules this is part of.
    pub fn number(self) -> Option<u8> {
        match self {
            Self::FollowersOnly => Some(1),
            Self::RepeatedBroker | Self::UnfitTarget | Self::EligibleLeaderTarget => Some(2),
            Self::ReplicationFactor | Self::RackSpread => Some(3),
            Self::UnderReplicated | Self::AlreadyMoving | Self::UnmeasuredReplica => Some(4),
            Self::HardLimit | Self::UnmeasuredCopy => Some(5),
            Self::TopicSpread => Some(6),
            Self::UnnamedLogDir => Some(7),
            _ => None,
        }
    }

    /// Whether breaking it is the very job of a kind of plan, and so not worth a word.
    fn is_job_of(self, kind: PlanKind) -> bool {
        let mends = matches!(self, Self::FollowersOnly | Self::UnderReplicated | Self::UnmeasuredReplica);
        match kind {
            PlanKind::Rebalance | PlanKind::Move | PlanKind::Trim => false,
            PlanKind::Repair | PlanKind::Demote => mends,
            PlanKind::Drain => mends || self == Self::Excluded,
            PlanKind::Replication => mends || self == Self::ReplicationFactor,
            PlanKind::Leaders => self == Self::FollowersOnly,
        }
    }

    /// `kind` is None for a file from elsewhere.
    fn severity(self, kind: Option<PlanKind>) -> Severity {
        let yielded: &[Self] = match kind {
            Some(PlanKind::Rebalance | PlanKind::Move | PlanKind::Trim) => &[],
            Some(PlanKind::Repair | PlanKind::Drain | PlanKind::Replication) => &[Self::RackSpread, Self::TopicSpread],
            Some(PlanKind::Leaders | PlanKind::Demote) => &[],
            None => &[
                Self::FollowersOnly,
                Self::ReplicationFactor,
                Self::RackSpread,
                Self::UnderReplicated,
                Self::AlreadyMoving,
                Self::UnmeasuredReplica,
                Self::TopicSpread,
                Self::UnnamedLogDir,
                Self::SameRack,
                Self::Budget,
                Self::Excluded,
            ],
        };
        let is_foresight = matches!(self, Self::FillsFirst | Self::OutrunsThrottle | Self::UnknownRate);
        if is_foresight
            || matches!(self, Self::KafkaMayRefuse | Self::UncheckedCut | Self::BusierBroker)
            || yielded.contains(&self)
        {
            Severity::Warning
        } else {
            Severity::Error
        }
    }
}

pub(crate) struct Findings {
    kind: Option<PlanKind>,
    found: Vec<Finding>,
}

impl Findings {
    pub(crate) fn for_kind(kind: Option<PlanKind>) -> Self {
        Self { kind, found: Vec::new() }
    }

    pub(crate) fn add(&mut self, rule: Rule, partition: Option<&TopicPartition>, message: String) {
        self.push(rule, partition, message, None);
    }

    fn push(&mut self, rule: Rule, partition: Option<&TopicPartition>, message: String, fault: Option<String>) {
        if !self.kind.is_some_and(|kind| rule.is_job_of(kind)) {
            let (severity, partition) = (rule.severity(self.kind), partition.cloned());
            self.found.push(Finding { severity, rule, partition, message, fault });
        }
    }

    /// Whether the planner breaks this rule on purpose, where no better place is left. "Choose another" is no cure then.
    pub(crate) fn is_yielded(&self, rule: Rule) -> bool {
        self.kind.is_some() && rule.severity(self.kind) == Severity::Warning
    }

    /// `fault` reads on from the partition's name.
    pub(crate) fn about(&mut self, name: &TopicPartition, rule: Rule, fault: impl AsRef<str>) {
        self.push(rule, Some(name), format!("{name} {}", fault.as_ref()), Some(fault.as_ref().to_owned()));
    }

    pub(crate) fn errors_first(mut self) -> Vec<Finding> {
        self.found.sort_by_key(|finding| (finding.severity, finding.rule));
        self.found
    }
}
