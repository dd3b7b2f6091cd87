//! What a topic holds over time and who still reads it. It is gathered only for topics that may be cut.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Flaw;
use crate::{BrokerId, Bytes};

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct History {
    pub seen_at: Timestamp,
    /// Why its settings, its offsets or its groups' offsets could not all be read. It is then never cut.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unreadable: Option<String>,
    /// As Kafka spells it, such as `delete` or `compact,delete`.
    pub cleanup_policy: String,
    #[serde(default)]
    pub tiering: Tiering,
    /// The limits that rule its local disks, inherited or not. None is no limit.
    pub retention_ms: Option<u64>,
    pub retention_bytes: Option<Bytes>,
    /// The most that one segment holds. It bounds the error of an estimate.
    #[serde(default)]
    pub segment_bytes: Bytes,
    pub partitions: Vec<PartitionHistory>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tiering {
    #[default]
    Off,
    On,
    /// It has remote data, but `remote.log.copy.disable` is set.
    Frozen,
    /// Confluent Server's own kind, which does not tell what is on the disks.
    Confluent,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct PartitionHistory {
    pub id: i32,
    pub start_offset: i64,
    /// The high watermark.
    pub end_offset: i64,
    /// The next offset that each consumer group will read. For a live one that has not committed, it is the start.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub committed: BTreeMap<String, i64>,
    /// They stand in for the segments of replicas that no agent reports.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<Mark>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub logs: Vec<ReplicaLog>,
}

/// The first record stamped at or after a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub time_ms: i64,
    /// None if every record is older.
    pub offset: Option<i64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReplicaLog {
    pub broker: BrokerId,
    /// By base offset. The last is the active one.
    pub segments: Vec<Segment>,
    /// Files that Kafka has dropped from the log, and has yet to unlink.
    #[serde(default)]
    pub deleted_bytes: Bytes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Segment {
    pub base_offset: i64,
    /// Its records.
    pub log_bytes: Bytes,
    /// What deleting it frees, indexes included.
    pub disk_bytes: Bytes,
    /// The timestamp of its first record, and the largest of all. None if unknown, or if it is empty.
    pub first_ms: Option<i64>,
    pub newest_ms: Option<i64>,
}

impl History {
    pub fn partition(&self, id: i32) -> Option<&PartitionHistory> {
        self.partitions.binary_search_by_key(&id, |partition| partition.id).ok().map(|index| &self.partitions[index])
    }

    /// Sorts it, or names what is wrong with it.
    pub(crate) fn validate(&mut self) -> Result<(), Flaw> {
        self.partitions.sort_by_key(|partition| partition.id);
        for partition in &mut self.partitions {
            partition.marks.sort_by_key(|mark| mark.time_ms);
            partition.logs.sort_by_key(|log| log.broker);
            partition.logs.iter_mut().for_each(|log| log.segments.sort_by_key(|segment| segment.base_offset));
            let bases = partition.logs.iter().flat_map(|log| &log.segments).map(|segment| segment.base_offset);
            let mut offsets = bases.chain(partition.marks.iter().filter_map(|mark| mark.offset));
            if !(0..=partition.end_offset).contains(&partition.start_offset) || offsets.any(|offset| offset < 0) {
                return Err(Flaw::Offsets(partition.id));
            }
        }
        Ok(())
    }
}

impl PartitionHistory {
    pub fn log(&self, broker: BrokerId) -> Option<&ReplicaLog> {
        self.logs.iter().find(|log| log.broker == broker && !log.segments.is_empty())
    }
}
