//! A topic that may be cut, with each partition's logs at hand.

use ballast_model::{
    Bytes, Cut, CutMethod, Freed, History, Partition, PartitionCut, PartitionHistory, Place, RetentionLimit, Segment,
    Tiering, Topic,
};
use jiff::Timestamp;

use crate::Unsafe;
use crate::log::{Log, log_bytes};

pub(crate) struct TopicLogs<'a> {
    pub topic: &'a Topic,
    pub history: &'a History,
    pub parts: Vec<PartitionLogs<'a>>,
}

#[derive(Debug, Clone)]
pub(crate) struct PartitionLogs<'a> {
    pub partition: &'a Partition,
    pub history: &'a PartitionHistory,
    /// The leader's comes first.
    pub logs: Vec<Log<'a>>,
    segment_bytes: Bytes,
}

/// No group has committed an offset on it. It may have readers all the same, which keep their place elsewhere.
pub fn has_no_known_reader(topic: &Topic) -> bool {
    topic.history.iter().flat_map(|history| &history.partitions).all(|partition| partition.committed.is_empty())
}

impl<'a> TopicLogs<'a> {
    pub(crate) fn new(topic: &'a Topic) -> Result<Self, Unsafe> {
        if topic.is_internal() {
            return Err(Unsafe::Internal);
        }
        let history = topic.history.as_deref().ok_or(Unsafe::NoOffsets)?;
        if let Some(cause) = &history.unreadable {
            return Err(Unsafe::UnseenReaders(cause.clone()));
        }
        match history.cleanup_policy.trim() {
            "delete" => {}
            policy if policy.contains("compact") => return Err(Unsafe::Compacted),
            _ => return Err(Unsafe::KeepsEverything),
        }
        match history.tiering {
            Tiering::Off | Tiering::On => {}
            Tiering::Frozen => return Err(Unsafe::Frozen),
            Tiering::Confluent => return Err(Unsafe::ConfluentTiered),
        }
        let parts = topic
            .partitions
            .iter()
            .filter_map(|partition| PartitionLogs::new(partition, history.partition(partition.id)?, history));
        Ok(Self { topic, history, parts: parts.collect() })
    }

    pub(crate) fn now_ms(&self) -> i64 {
        self.history.seen_at.as_millisecond()
    }

    pub(crate) fn is_tiered(&self) -> bool {
        self.history.tiering == Tiering::On
    }

    /// The topic's present limit of the same kind.
    pub(crate) fn present(&self, limit: RetentionLimit) -> u64 {
        let present = match limit {
            RetentionLimit::Ms(_) => self.history.retention_ms,
            RetentionLimit::Bytes(_) => self.history.retention_bytes.map(|bytes| bytes.0),
        };
        present.unwrap_or(u64::MAX)
    }

    /// A setting reaches every partition, so each must be in sight.
    pub(crate) fn require_all_partitions(&self) -> Result<(), Unsafe> {
        let unseen = self
            .topic
            .partitions
            .iter()
            .find(|it| self.parts.binary_search_by_key(&it.id, |part| part.partition.id).is_err());
        unseen.map_or(Ok(()), |it| Err(Unsafe::UnseenPartition(it.id)))
    }

    pub(crate) fn cut(&self, method: CutMethod, partitions: Vec<PartitionCut>) -> Cut {
        let is_cut = |part: &&PartitionLogs<'_>| {
            partitions.binary_search_by_key(&part.partition.id, |cut| cut.partition).is_ok()
        };
        let rough = self.is_tiered() || self.parts.iter().filter(is_cut).any(PartitionLogs::is_rough);
        Cut { topic: self.topic.name.clone(), topic_id: self.topic.id.clone(), method, rough, partitions }
    }

    /// Whether some replica has a segment that is past the limit.
    pub(crate) fn has_expired(&self, limit: RetentionLimit) -> bool {
        self.parts.iter().flat_map(|part| &part.logs).any(|log| !log.expired(limit, self.now_ms()).is_empty())
    }

    /// What every partition loses to a setting.
    pub(crate) fn cut_by_setting(&self, limit: RetentionLimit) -> Cut {
        let lost = |part: &PartitionLogs<'_>| {
            // A segment stays until it is in remote storage.
            let pending = part.partition.tier.as_ref().filter(|_| self.is_tiered()).map(|it| it.pending_upload_offset);
            let expired = |log: &Log<'_>| {
                let uploaded = pending.filter(|&offset| offset < part.history.end_offset);
                log.expired(limit, self.now_ms()).len().min(uploaded.map_or(usize::MAX, |it| log.before(it).len()))
            };
            if self.is_tiered() && part.logs.iter().all(|log| expired(log) == 0) {
                return None;
            }
            let leader = &part.logs[0];
            let keep_from = leader.start_after(expired(leader)).unwrap_or(part.history.end_offset);
            if self.is_tiered() {
                // Its start stays where it is, so there is none to follow.
                return part.cut(keep_from, expired);
            }
            // Each replica applies the setting itself, and also follows its leader's start.
            part.cut(keep_from, |log| expired(log).max(log.before(keep_from).len()))
        };
        let method = if self.is_tiered() { CutMethod::LocalConfig(limit) } else { CutMethod::Config(limit) };
        self.cut(method, self.parts.iter().filter_map(lost).collect())
    }
}

impl<'a> PartitionLogs<'a> {
    fn new(partition: &'a Partition, history: &'a PartitionHistory, topic: &History) -> Option<Self> {
        let leader = partition.replica(partition.leader?)?;
        let followers = partition.replicas.iter().filter(|replica| replica.broker != leader.broker);
        let log = |replica| Log::of(replica, partition, history, topic);
        let logs = [log(leader)?].into_iter().chain(followers.filter_map(log));
        Some(Self { partition, history, logs: logs.collect(), segment_bytes: topic.segment_bytes })
    }

    pub(crate) fn is_rough(&self) -> bool {
        self.logs.len() < self.partition.replicas.len() || self.logs.iter().any(|log| log.is_rough)
    }

    /// What DeleteRecords at an offset takes.
    pub(crate) fn cut_before(&self, offset: i64) -> Option<PartitionCut> {
        self.cut(offset, |log| log.before(offset).len())
    }

    /// None if no record goes.
    fn cut(&self, keep_from: i64, going: impl Fn(&Log<'a>) -> usize) -> Option<PartitionCut> {
        let gone = |log: &'_ Log<'a>| -> Vec<Segment> { log.segments[..going(log)].to_vec() };
        let freed = |log: &Log<'a>| {
            let place = Place { broker: log.replica.broker, log_dir: log.replica.log_dir.clone()? };
            let bytes: Bytes = gone(log).iter().map(|segment| segment.disk_bytes).sum();
            // Only whole segments are freed, so a smaller estimate may well come to nothing.
            (!log.is_rough || bytes >= self.segment_bytes).then_some(Freed { place, bytes })
        };
        let (keep_from, of_leader) = (keep_from.min(self.history.end_offset), gone(&self.logs[0]));
        let time = |ms: Option<i64>| Timestamp::from_millisecond(ms?).ok();
        Some(PartitionCut {
            partition: self.partition.id,
            start_offset: self.history.start_offset,
            keep_from: keep_from.try_into().ok().filter(|_| keep_from > self.history.start_offset)?,
            oldest: time(of_leader.iter().filter_map(|segment| segment.first_ms).min()),
            newest: time(of_leader.iter().filter_map(|segment| segment.newest_ms).max()),
            saved_bytes: log_bytes(&of_leader),
            freed: self.logs.iter().filter_map(freed).filter(|freed| freed.bytes > Bytes::ZERO).collect(),
        })
    }
}
