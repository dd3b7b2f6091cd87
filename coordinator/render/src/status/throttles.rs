//! The throttles that are set, and how to clear those that no move is using.

use std::collections::{BTreeMap, BTreeSet};

use ballast_formats::text::shell_word;
use ballast_model::{Broker, BrokerId, Snapshot, Topic};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub(crate) struct ThrottleStatus<'a> {
    #[serde(flatten)]
    pub owner: Owner<'a>,
    pub settings: BTreeMap<&'static str, &'a str>,
    /// Whether nothing of its owner's is moving.
    pub left_over: bool,
    /// Clears exactly these settings. Only for those that are left over.
    pub command: Option<String>,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Owner<'a> {
    Broker(BrokerId),
    Topic(&'a str),
}

/// Brokers first, then topics. `connection` is quoted already.
pub(super) fn survey<'a>(snapshot: &'a Snapshot, connection: &str) -> Vec<ThrottleStatus<'a>> {
    let moving = || snapshot.partitions().filter(|(_, partition)| partition.is_moving());
    let busy_brokers: BTreeSet<_> = moving().flat_map(|(_, partition)| partition.brokers()).collect();
    let busy_topics: BTreeSet<_> = moving().map(|(topic, _)| &topic.name).collect();
    // Without the controller, any partition may be moving.
    let is_known = !snapshot.controller_silent;
    let brokers = snapshot.brokers.iter().filter_map(|broker| {
        ThrottleStatus::of(Owner::Broker(broker.id), &broker.throttles, is_known && !busy_brokers.contains(&broker.id))
    });
    let topics = snapshot.topics.iter().filter_map(|topic| {
        ThrottleStatus::of(Owner::Topic(&topic.name), &topic.throttles, is_known && !busy_topics.contains(&topic.name))
    });
    brokers.chain(topics).map(|throttle| throttle.with_command(connection)).collect()
}

impl<'a> ThrottleStatus<'a> {
    /// A snapshot file may name any key, and only a throttle may be offered for deletion.
    fn of(owner: Owner<'a>, set: &'a BTreeMap<String, String>, left_over: bool) -> Option<Self> {
        let keys = if matches!(owner, Owner::Broker(_)) { &Broker::THROTTLES[..] } else { &Topic::THROTTLES };
        let settings: BTreeMap<_, _> = keys.iter().filter_map(|&key| Some((key, set.get(key)?.as_str()))).collect();
        (!settings.is_empty()).then_some(Self { owner, settings, left_over, command: None })
    }

    fn with_command(mut self, connection: &str) -> Self {
        let (kind, name) = match self.owner {
            Owner::Broker(id) => ("brokers", id.to_string()),
            Owner::Topic(name) => ("topics", shell_word(name)),
        };
        let keys = self.settings.keys().copied().collect::<Vec<_>>().join(",");
        self.command = self.left_over.then(|| {
            format!(
                "kafka-configs.sh {connection} --alter --entity-type {kind} --entity-name {name} --delete-config {keys}"
            )
        });
        self
    }
}
