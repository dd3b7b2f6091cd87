//! Followers that are alive but out of sync, and what watching them for a while showed.

use serde::{Deserialize, Serialize};

use crate::{BrokerId, Bytes, TopicPartition};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FollowerWatch {
    /// How long a follower had to stand still to count as stuck.
    pub seconds: u64,
    /// Every live follower that is out of sync, of a partition that has a leader and is not moving.
    pub followers: Vec<LaggingFollower>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaggingFollower {
    #[serde(flatten)]
    pub name: TopicPartition,
    pub broker: BrokerId,
    pub pace: Pace,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pace {
    /// Its log grew, or it waits its turn behind others that its broker fetches from the same leader.
    Fetching,
    /// Its log did not grow, but a throttle may be the cause.
    Throttled,
    Stuck,
    /// It was not measured throughout, its leader changed, or its log shrank, which can hide a fetch.
    Unknown,
}

/// A follower that a plan is to free.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct StuckFollower {
    pub broker: BrokerId,
    /// The size that its log stood at.
    pub log_bytes: Bytes,
}
