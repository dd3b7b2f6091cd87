//! How far a cut may go before it takes records that a consumer group has yet to read.

use std::collections::BTreeSet;
use std::time::Duration;

use ballast_model::RetentionLimit;

use crate::log::{Log, log_bytes};
use crate::topic_logs::{PartitionLogs, TopicLogs};

/// A time limit deletes more for as long as it is set. It is set only if no group would be overtaken within this,
/// which outlasts Kafka's five minutes between retention checks twice.
const LOOK_AHEAD: Duration = Duration::from_secs(15 * 60);
/// Once set, it is restored when a group would be overtaken within this.
const RESTORE_AHEAD: Duration = Duration::from_secs(2 * 60);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Margin {
    ToSet,
    ToKeep,
}

/// The ages at which to look up offsets for replicas that no agent reports: doubling from a minute to about a year,
/// and those that a time limit will be judged by.
pub fn ages_to_mark(limit: Option<RetentionLimit>) -> Vec<Duration> {
    let doubling = (0..20).map(|power| Duration::from_secs(60 << power));
    let age =
        limit.and_then(|limit| if let RetentionLimit::Ms(ms) = limit { Some(Duration::from_millis(ms)) } else { None });
    let near = age
        .into_iter()
        .flat_map(|age| [Duration::ZERO, RESTORE_AHEAD, LOOK_AHEAD].map(|margin| age.saturating_sub(margin)));
    doubling.chain(near).collect::<BTreeSet<_>>().into_iter().collect()
}

/// The groups that read a topic and that the operator has not waived.
pub(crate) struct Readers<'a>(BTreeSet<&'a str>);

impl<'a> Readers<'a> {
    pub(crate) fn of(topic_logs: &TopicLogs<'a>, ignored: &[String]) -> Self {
        let groups = topic_logs.history.partitions.iter().flat_map(|partition| partition.committed.keys());
        // A tiered topic's records are still there after a cut, in remote storage.
        Self(groups.filter(|group| !topic_logs.is_tiered() && !ignored.contains(group)).map(String::as_str).collect())
    }

    /// The slowest group and its next offset. One that has committed only on other partitions has read none of this.
    pub(crate) fn slowest(&self, part: &PartitionLogs<'_>) -> Option<(i64, &'a str)> {
        let history = part.history;
        let next = |group: &str| {
            history.committed.get(group).map_or(history.start_offset, |&next| next.max(history.start_offset))
        };
        self.0.iter().map(|&group| (next(group), group)).min()
    }

    /// The lowest value of a setting that spares every group, and the group that needs it.
    pub(crate) fn least_setting(
        &self,
        topic_logs: &TopicLogs<'_>,
        kind: RetentionLimit,
        margin: Margin,
    ) -> Option<(u64, &'a str)> {
        let needs = topic_logs.parts.iter().filter_map(|part| {
            let (next, group) = self.slowest(part)?;
            let least = match kind {
                RetentionLimit::Ms(_) if next >= part.history.end_offset => return None,
                RetentionLimit::Ms(_) => least_age(part, next, topic_logs.now_ms(), margin),
                RetentionLimit::Bytes(_) => least_size(part, next, margin),
            };
            Some((least.unwrap_or(u64::MAX), group))
        });
        needs.max()
    }
}

/// Deletion stops at the first segment that is young enough, so any young record at or before `next` shields it.
/// Any replica may come to lead, so each must have such a shield. None if nothing is known to.
fn least_age(part: &PartitionLogs<'_>, next: i64, now_ms: i64, margin: Margin) -> Option<u64> {
    let shields = part.history.marks.iter().filter(|mark| mark.offset.is_some_and(|offset| offset <= next));
    let by_marks = shields.map(|mark| mark.time_ms).max();
    let shield = |log: &Log<'_>| {
        let through_next = log.segments.iter().take(log.before(next).len() + 1).filter(|_| !log.is_rough);
        through_next.filter_map(|segment| segment.newest_ms).max().max(by_marks)
    };
    let unseen = (part.logs.len() < part.partition.replicas.len()).then_some(by_marks);
    let weakest = part.logs.iter().map(shield).chain(unseen).min()??;
    let ahead = if margin == Margin::ToSet { LOOK_AHEAD } else { RESTORE_AHEAD };
    Some(now_ms.saturating_sub(weakest).saturating_add(ahead.as_millis() as i64).max(0) as u64)
}

/// The group's segment goes once the later ones reach the limit. New writes bring that closer, so a whole segment is
/// kept clear at first, and half of one at the least. Records differ in size, so without the segments nothing is known.
fn least_size(part: &PartitionLogs<'_>, next: i64, margin: Margin) -> Option<u64> {
    let needed = |log: &Log<'_>| {
        let later = log.segments.get(log.before(next).len() + 1..).unwrap_or_default();
        let largest = log.segments.iter().map(|segment| segment.log_bytes.0).max().unwrap_or_default();
        log_bytes(later).0.saturating_add(if margin == Margin::ToSet { largest } else { largest / 2 })
    };
    part.logs.iter().map(needed).max().filter(|_| !part.is_rough())
}
