//! Deleting a topic's oldest records, to have less to copy or to free space.

use std::fmt;
use std::time::Duration;

use ballast_formats::units::rough_duration;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Bytes, Place, configs};

/// What the operator allows a plan to delete.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Retention {
    pub limit: RetentionLimit,
    /// Globs, each of which must match a topic.
    pub topics: Vec<String>,
    /// Consumer groups that a cut may overtake.
    #[serde(default)]
    pub ignore_groups: Vec<String>,
    #[serde(default)]
    pub by_config: bool,
}

/// How much of each partition to keep.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RetentionLimit {
    Ms(u64),
    Bytes(Bytes),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cut {
    pub topic: String,
    pub topic_id: Option<String>,
    pub method: CutMethod,
    /// Some replica's segments were not seen, or the topic is tiered, so the sizes are estimates.
    pub rough: bool,
    /// Those that lose anything.
    pub partitions: Vec<PartitionCut>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "by", content = "limit", rename_all = "snake_case")]
pub enum CutMethod {
    /// Raises each partition's start offset, once.
    DeleteRecords,
    /// Sets the topic's own retention for a while.
    Config(RetentionLimit),
    /// Sets a tiered topic's local retention for a while, which loses nothing.
    LocalConfig(RetentionLimit),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PartitionCut {
    pub partition: i32,
    /// The records from this offset up to, but not including, `keep_from` go.
    pub start_offset: i64,
    pub keep_from: CutOffset,
    /// The time span of those records, where it is known.
    pub oldest: Option<Timestamp>,
    pub newest: Option<Timestamp>,
    /// By how much a copy of the partition shrinks.
    pub saved_bytes: Bytes,
    pub freed: Vec<Freed>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Freed {
    #[serde(flatten)]
    pub place: Place,
    pub bytes: Bytes,
}

/// An offset to delete records before. It is never negative: to Kafka, -1 means every record.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "i64")]
pub struct CutOffset(i64);

impl CutOffset {
    pub fn get(self) -> i64 {
        self.0
    }
}

#[derive(Debug, thiserror::Error)]
#[error("a cut's offset is {0}, and may not be negative")]
pub struct NegativeOffset(i64);

impl TryFrom<i64> for CutOffset {
    type Error = NegativeOffset;

    fn try_from(offset: i64) -> Result<Self, NegativeOffset> {
        if offset < 0 { Err(NegativeOffset(offset)) } else { Ok(Self(offset)) }
    }
}

impl RetentionLimit {
    /// In the unit of Kafka's setting.
    pub fn value(self) -> u64 {
        match self {
            Self::Ms(value) | Self::Bytes(Bytes(value)) => value,
        }
    }

    /// A limit of the same kind.
    pub fn with_value(self, value: u64) -> Self {
        match self {
            Self::Ms(_) => Self::Ms(value),
            Self::Bytes(_) => Self::Bytes(Bytes(value)),
        }
    }
}

impl fmt::Display for RetentionLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Ms(ms) => f.pad(&rough_duration(Duration::from_millis(ms))),
            Self::Bytes(bytes) => bytes.fmt(f),
        }
    }
}

impl CutMethod {
    /// The topic setting that it lowers, by Kafka's name, and the value.
    pub fn setting(self) -> Option<(&'static str, u64)> {
        match self {
            Self::DeleteRecords => None,
            Self::Config(RetentionLimit::Ms(ms)) => Some((configs::RETENTION_MS, ms)),
            Self::Config(RetentionLimit::Bytes(size)) => Some((configs::RETENTION_BYTES, size.0)),
            Self::LocalConfig(RetentionLimit::Ms(ms)) => Some((configs::LOCAL_RETENTION_MS, ms)),
            Self::LocalConfig(RetentionLimit::Bytes(size)) => Some((configs::LOCAL_RETENTION_BYTES, size.0)),
        }
    }

    /// The limit that it sets. None for DeleteRecords.
    pub fn limit(self) -> Option<RetentionLimit> {
        if let Self::Config(limit) | Self::LocalConfig(limit) = self { Some(limit) } else { None }
    }

    pub fn loses_records(self) -> bool {
        !matches!(self, Self::LocalConfig(_))
    }
}

impl Cut {
    pub fn partition(&self, id: i32) -> Option<&PartitionCut> {
        self.partitions.iter().find(|partition| partition.partition == id)
    }

    pub fn freed(&self) -> impl Iterator<Item = &Freed> {
        self.partitions.iter().flat_map(|partition| &partition.freed)
    }

    /// Over all replicas.
    pub fn freed_bytes(&self) -> Bytes {
        self.freed().map(|freed| freed.bytes).sum()
    }
}
