//! The throttles that are set, and which of them no move is using.

use std::collections::{BTreeMap, BTreeSet};

use ballast_model::{Broker, BrokerId, Snapshot, Topic};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Throttle<'a> {
    #[serde(flatten)]
    pub owner: ThrottleOwner<'a>,
    pub settings: BTreeMap<&'static str, &'a str>,
    /// Whether it is certain that nothing of its owner's is moving.
    pub left_over: bool,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ThrottleOwner<'a> {
    Broker(BrokerId),
    Topic(&'a str),
}

/// Brokers first, then topics.
pub fn throttles<'a>(snapshot: &'a Snapshot) -> Vec<Throttle<'a>> {
    let moving = || snapshot.partitions().filter(|(_, partition)| partition.is_moving());
    let mut busy_brokers: BTreeSet<_> = moving().flat_map(|(_, partition)| partition.brokers()).collect();
    let mut busy_topics: BTreeSet<_> = moving().map(|(topic, _)| &topic.name).collect();
    busy_brokers.extend(snapshot.hidden_moves.iter().flat_map(|it| &it.replicas));
    busy_topics.extend(snapshot.hidden_moves.iter().map(|it| &it.name.topic));
    // A move between log dirs shows only in their description.
    busy_brokers.extend(snapshot.brokers.iter().filter(|it| it.disks.is_empty()).map(|it| it.id));
    // A snapshot file may name any key, and only a throttle may be offered for deletion.
    let throttle = |owner, keys: &[&'static str], set: &'a BTreeMap<String, String>, is_busy: bool| {
        let settings: BTreeMap<_, _> = keys.iter().filter_map(|&key| Some((key, set.get(key)?.as_str()))).collect();
        // Without the controller, any partition may be moving.
        (!settings.is_empty()).then_some(Throttle {
            owner,
            settings,
            left_over: !is_busy && !snapshot.controller_silent,
        })
    };
    let brokers = snapshot.brokers.iter().filter_map(|it| {
        throttle(ThrottleOwner::Broker(it.id), &Broker::THROTTLES, &it.throttles, busy_brokers.contains(&it.id))
    });
    let topics = snapshot.topics.iter().filter_map(|it| {
        throttle(ThrottleOwner::Topic(&it.name), &Topic::THROTTLES, &it.throttles, busy_topics.contains(&it.name))
    });
    brokers.chain(topics).collect()
}
