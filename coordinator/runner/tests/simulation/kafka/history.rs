//! What a client and the agents are told of a topic's records: offsets as they are, and settings as at `shown`.

use ballast_model::{Bytes, History, Mark, PartitionHistory, ReplicaLog, RetentionLimit, Segment, Tiering, Topic};
use ballast_retention::ages_to_mark;
use jiff::Timestamp;

use super::{Kafka, Log, Millis, Part};

impl Kafka {
    pub(crate) fn add_history(&self, topic: &mut Topic, limit: Option<RetentionLimit>, shown: Millis) {
        let (name, keeping) = (topic.name.as_str(), &self.keeping);
        let [bytes, ms] = self.local_keys(name).map(|key| self.limit(name, key, shown));
        let is_compacted = keeping.compacted.get(name).is_some_and(|&since| since <= shown);
        topic.internal = keeping.internal.contains(name);
        topic.history = Some(Box::new(History {
            segment_bytes: ballast_model::Bytes::ZERO,
            seen_at: Timestamp::from_millisecond(self.wall_clock() as i64).expect("it is in this century"),
            unreadable: keeping.hides_groups.then(|| "COORDINATOR_NOT_AVAILABLE".to_owned()),
            cleanup_policy: if is_compacted { "compact,delete" } else { "delete" }.to_owned(),
            tiering: if keeping.tiered.contains(name) { Tiering::On } else { Tiering::Off },
            retention_ms: ms,
            retention_bytes: bytes.map(Bytes),
            partitions: self.parts_of(name).into_iter().filter_map(|part| self.history_of(part, limit)).collect(),
        }));
    }

    /// Only its leader knows a partition's offsets.
    fn history_of(&self, number: usize, limit: Option<RetentionLimit>) -> Option<PartitionHistory> {
        let part = &self.parts[number];
        self.serving(number, part.meta.leader?)?;
        let is_reported = |log: &&Log| self.keeping.has_agents && self.serving(number, log.broker).is_some();
        let logs: Vec<_> = part.logs.iter().filter(is_reported).map(|log| self.report(part, log)).collect();
        let ages = if logs.len() < part.meta.replicas.len() { ages_to_mark(limit) } else { Vec::new() };
        let groups = part.records.groups.iter().filter(|_| !self.keeping.hides_groups);
        Some(PartitionHistory {
            id: part.name.partition,
            start_offset: part.records.start.min(part.acknowledged) as i64,
            end_offset: part.acknowledged as i64,
            committed: groups.map(|(&name, group)| (name.to_owned(), group.next as i64)).collect(),
            marks: ages.iter().rev().map(|age| mark(part, self.wall_clock() - age.as_millis() as Millis)).collect(),
            logs,
        })
    }

    fn report(&self, part: &Part, log: &Log) -> ReplicaLog {
        let segment = |offsets: std::ops::Range<u64>| {
            let stamp = |offset: Option<u64>| Some(part.stamp(offset?)? as i64);
            Segment {
                base_offset: offsets.start as i64,
                log_bytes: Bytes(offsets.end - offsets.start),
                disk_bytes: Bytes(offsets.end - offsets.start),
                first_ms: stamp(offsets.clone().min()),
                newest_ms: stamp(offsets.max()),
            }
        };
        let unlinking = part.records.unlinking.iter().filter(|(broker, ..)| *broker == log.broker);
        ReplicaLog {
            broker: log.broker,
            segments: self.segments(log).into_iter().map(segment).collect(),
            deleted_bytes: unlinking.map(|&(.., bytes)| Bytes(bytes)).sum(),
        }
    }
}

/// ListOffsets by time.
fn mark(part: &Part, time: Millis) -> Mark {
    let batches = &part.records.batches;
    let older = &batches[..batches.partition_point(|&(_, stamp)| stamp < time)];
    let offset = older.last().map_or(0, |&(end, _)| end).max(part.records.start);
    Mark { time_ms: time as i64, offset: (offset < part.acknowledged).then_some(offset as i64) }
}
