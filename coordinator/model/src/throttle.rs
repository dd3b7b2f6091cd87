//! How Kafka's replication throttles work: which replicas a list covers, and what a rate leaves for a copy.

use crate::{BrokerId, Bytes, Partition, Rate, Topic};

/// As a list's only entry, it covers every replica of the topic.
pub const EVERY_REPLICA: &str = "*";

/// How a list names one replica.
pub fn entry(partition: i32, broker: BrokerId) -> String {
    format!("{partition}:{broker}")
}

pub fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|entry| !entry.is_empty())
}

/// Whether a list applies to a replica. `has` looks an entry up in it.
pub fn covers(has: impl Fn(&str) -> bool, partition: &Partition, broker: Option<BrokerId>) -> bool {
    has(EVERY_REPLICA) || broker.is_some_and(|broker| has(&entry(partition.id, broker)))
}

impl Topic {
    /// Whether a throttle list covers this follower's fetches. Rates are not looked at, since a snapshot does not
    /// show one that is set for all brokers.
    pub fn may_throttle(&self, partition: &Partition, follower: BrokerId) -> bool {
        let mut sides = Self::THROTTLES.into_iter().zip([partition.leader, Some(follower)]);
        sides.any(|(key, broker)| covers(|entry| self.throttled(key).any(|it| it == entry), partition, broker))
    }

    pub fn throttled(&self, key: &str) -> impl Iterator<Item = &str> {
        entries(self.throttles.get(key).map_or("", String::as_str))
    }
}

/// With no more than this left over by new writes, a copy hardly gains on them.
fn least_useful(throttle: Rate) -> u64 {
    throttle.0 / 10
}

pub fn is_starved(throttle: Rate, writes: Rate) -> bool {
    writes.0 >= throttle.0 - least_useful(throttle)
}

/// A starved copy has no end, so it is reckoned at the rate at which starving begins.
pub fn left_for_copies(throttle: Rate, writes: Rate) -> Rate {
    Rate(throttle.0.saturating_sub(writes.0).max(least_useful(throttle)))
}

/// A throttle to suggest, which leaves the copies as much as the writes take.
pub fn enough_for(writes: Rate) -> Rate {
    Rate(writes.0.saturating_mul(2))
}

/// Rounded up, as a person would type it: `12MiB/s`.
pub fn as_typed(rate: Rate) -> String {
    format!("{}MiB/s", rate.0.div_ceil(Bytes::mib(1).0).max(1))
}
