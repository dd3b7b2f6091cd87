//! Confluent Server's placement constraints, and its observers: replicas that stay out of the ISR by design.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::consistency::MOST_REPLICAS;
use crate::{BrokerId, Partition, Snapshot, Topic};

/// The rack that each replica must be in. None stands for one that is placed by something other than its rack.
/// The default, with no replicas, is a constraint that could not be read.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Constraint {
    pub replicas: Vec<Option<String>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub observers: Vec<Option<String>>,
}

/// Why Ballast cannot be sure that a new replica list would keep a partition's placement.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ConstraintDoubt {
    /// Apache Kafka's request for a reassignment has no way to name them.
    Observers,
    Unreadable,
    /// The partition breaks its constraint already, or a live broker's rack is unknown.
    Unmet,
}

#[derive(Deserialize)]
struct Setting {
    version: u64,
    replicas: Vec<Group>,
    #[serde(default)]
    observers: Vec<Group>,
}

#[derive(Deserialize)]
struct Group {
    count: u16,
    #[serde(default)]
    constraints: BTreeMap<String, Value>,
}

impl Constraint {
    /// The topic's setting.
    pub const KEY: &str = "confluent.placement.constraints";

    /// Whether only Confluent Server has a topic of this name. ksqlDB makes its own on any Kafka.
    pub fn is_confluents_topic(name: &str) -> bool {
        name.starts_with("_confluent-") && !name.starts_with("_confluent-ksql-")
    }

    /// None if the value sets no constraint.
    pub fn parse(value: &str) -> Option<Self> {
        if matches!(value.trim(), "" | "{}" | "null") {
            return None;
        }
        let setting = serde_json::from_str(value).ok().filter(|it: &Setting| matches!(it.version, 1 | 2));
        let read = |it: Setting| Some(Self { replicas: racks_of(&it.replicas)?, observers: racks_of(&it.observers)? });
        Some(setting.and_then(read).unwrap_or_default())
    }

    /// How many replicas belong in a rack.
    pub fn count_in(&self, rack: &str) -> usize {
        self.replicas.iter().filter(|it| it.as_deref() == Some(rack)).count()
    }
}

fn racks_of(groups: &[Group]) -> Option<Vec<Option<String>>> {
    let racks = groups.iter().flat_map(|Group { count, constraints }| {
        let rack = constraints.get("rack").and_then(Value::as_str).filter(|_| constraints.len() == 1);
        std::iter::repeat_n(rack.map(str::to_owned), usize::from(*count))
    });
    Some(racks.take(MOST_REPLICAS + 1).collect::<Vec<_>>()).filter(|racks| racks.len() <= MOST_REPLICAS)
}

impl ConstraintDoubt {
    /// Reads on from "it", a partition.
    pub fn why(self) -> &'static str {
        match self {
            Self::Observers => "has observers, which a reassignment by Ballast would not keep; use Confluent's tools",
            Self::Unreadable => {
                "may have a placement constraint that Ballast cannot read or does not understand; check its topic's \
                 confluent.placement.constraints, or use Confluent's tools"
            }
            Self::Unmet => {
                "is not seen to meet its placement constraint; check its brokers' racks, or use Confluent's tools"
            }
        }
    }
}

impl Snapshot {
    /// None if the partition has no constraint, or may move within its racks.
    pub fn constraint_doubt(&self, topic: &Topic, partition: &Partition) -> Option<ConstraintDoubt> {
        if !partition.observers.is_empty() {
            return Some(ConstraintDoubt::Observers);
        }
        let constraint = topic.constraint.as_ref()?;
        if !constraint.observers.is_empty() {
            return Some(ConstraintDoubt::Observers);
        }
        if constraint.replicas.is_empty() || constraint.replicas.contains(&None) {
            return Some(ConstraintDoubt::Unreadable);
        }
        // A dead broker's rack may be unknown, and its replacement then takes the place that is left.
        let brokers: Vec<BrokerId> = partition.settled_brokers().collect();
        let are_known = brokers.iter().all(|&id| self.rack(id).is_some() || !self.is_alive(id));
        (!are_known || !self.may_fill(&constraint.replicas, &brokers)).then_some(ConstraintDoubt::Unmet)
    }

    /// For a source that does not name them: Apache Kafka's protocol and tools. They come last in a replica list.
    /// A list that does not fit its constraint gets none, so that a replica which lags is not taken for one.
    pub fn infer_observers(&mut self) {
        let mut topics = std::mem::take(&mut self.topics);
        for Topic { constraint, partitions, .. } in &mut topics {
            let Some(constraint) = constraint.as_ref().filter(|it| !it.observers.is_empty()) else { continue };
            for partition in partitions {
                let brokers: Vec<BrokerId> = partition.settled_brokers().collect();
                if let Some((replicas, observers)) = brokers.split_at_checked(constraint.replicas.len())
                    && self.may_fill(&constraint.replicas, replicas)
                    && self.may_fill(&constraint.observers, observers)
                {
                    partition.observers = observers.to_vec();
                }
            }
        }
        self.topics = topics;
    }

    pub fn rack(&self, id: BrokerId) -> Option<&str> {
        self.broker(id)?.rack.as_deref()
    }

    /// Whether there is one broker for each of `racks`, taking what is unknown to fit.
    fn may_fill(&self, racks: &[Option<String>], brokers: &[BrokerId]) -> bool {
        let mut open: Vec<Option<&str>> = racks.iter().map(Option::as_deref).collect();
        let take = |rack| {
            let named = open.iter().position(|&it| it == Some(rack));
            named.or_else(|| open.iter().position(Option::is_none)).map(|at| open.swap_remove(at)).is_some()
        };
        racks.len() == brokers.len() && brokers.iter().filter_map(|&id| self.rack(id)).all(take)
    }
}
