//! The cuts that a topic allows, from the shallowest to the deepest.

use std::rc::Rc;

use ballast_model::{Bytes, Cut, CutMethod, PartitionCut, Retention, RetentionLimit, Topic};

use crate::Unsafe;
use crate::readers::{Margin, Readers};
use crate::topic_logs::TopicLogs;

/// Ever deeper cuts of what can be cut on its own: one partition by DeleteRecords, or a whole topic by its setting.
pub struct CutLevels<'a> {
    topic_logs: Rc<TopicLogs<'a>>,
    levels: Levels,
    /// The cut that the operator asked for, if a consumer group stands in its way.
    pub held_back: Option<HeldBack>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct HeldBack {
    pub group: String,
    pub unhindered: Cut,
}

enum Levels {
    /// A position among the topic's partitions, and offsets to keep from.
    Offsets(usize, Vec<i64>),
    Settings(Vec<RetentionLimit>),
}

pub fn cut_levels<'a>(topic: &'a Topic, retention: &Retention) -> Result<Vec<CutLevels<'a>>, Unsafe> {
    let topic_logs = Rc::new(TopicLogs::new(topic)?);
    let readers = Readers::of(&topic_logs, &retention.ignore_groups);
    if retention.by_config || topic_logs.is_tiered() {
        return Ok(vec![by_setting(topic_logs, &readers, retention.limit)?]);
    }
    Ok((0..topic_logs.parts.len())
        .map(|part| by_offset(Rc::clone(&topic_logs), part, &readers, retention.limit))
        .collect())
}

/// Each level is a boundary between two of the leader's segments, since only whole ones are freed.
fn by_offset<'a>(
    topic_logs: Rc<TopicLogs<'a>>,
    position: usize,
    readers: &Readers<'_>,
    limit: RetentionLimit,
) -> CutLevels<'a> {
    let part = &topic_logs.parts[position];
    let leader = &part.logs[0];
    let limit = match limit {
        // Up to a segment of its size may be records that are deleted already.
        RetentionLimit::Bytes(keep) if leader.is_rough => {
            RetentionLimit::Bytes(keep + topic_logs.history.segment_bytes)
        }
        _ => limit,
    };
    let boundaries =
        (1..=leader.expired(limit, topic_logs.now_ms()).len()).filter_map(|count| leader.start_after(count));
    let mut offsets: Vec<i64> =
        boundaries.filter(|&offset| offset > part.history.start_offset && offset <= part.history.end_offset).collect();
    let held_back = readers.slowest(part).and_then(|(next, group)| {
        let deepest = *offsets.last().filter(|&&deepest| deepest > next)?;
        offsets.retain(|&offset| offset <= next);
        let unhindered = topic_logs.cut(CutMethod::DeleteRecords, part.cut_before(deepest).into_iter().collect());
        Some(HeldBack { group: group.to_owned(), unhindered })
    });
    CutLevels { topic_logs, levels: Levels::Offsets(position, offsets), held_back }
}

/// Each level is a value at which one more of some leader's segments goes. The last is the lowest allowed.
fn by_setting<'a>(
    topic_logs: Rc<TopicLogs<'a>>,
    readers: &Readers<'_>,
    limit: RetentionLimit,
) -> Result<CutLevels<'a>, Unsafe> {
    topic_logs.require_all_partitions()?;
    let present = topic_logs.present(limit);
    if limit.value() >= present {
        return Err(Unsafe::AlreadyLower(limit.with_value(present)));
    }
    let hindrance =
        readers.least_setting(&topic_logs, limit, Margin::ToSet).filter(|&(least, _)| least > limit.value());
    let lowest = hindrance.map_or(limit.value(), |(least, _)| least);
    let mut values = vec![lowest];
    for leader in topic_logs.parts.iter().map(|part| &part.logs[0]) {
        let mut left: Bytes = leader.segments.iter().map(|segment| segment.log_bytes).sum();
        for segment in leader.segments.iter() {
            left = left.saturating_sub(segment.log_bytes);
            let age = segment
                .newest_ms
                .and_then(|newest| u64::try_from(topic_logs.now_ms().saturating_sub(newest).saturating_sub(1)).ok());
            values.extend(if matches!(limit, RetentionLimit::Ms(_)) { age } else { Some(left.0) });
        }
    }
    values.retain(|value| (lowest..present).contains(value));
    values.sort_unstable_by(|a, b| b.cmp(a));
    values.dedup();
    let held_back =
        hindrance.map(|(_, group)| HeldBack { group: group.to_owned(), unhindered: topic_logs.cut_by_setting(limit) });
    let levels = Levels::Settings(values.into_iter().map(|value| limit.with_value(value)).collect());
    Ok(CutLevels { topic_logs, levels, held_back })
}

impl<'a> CutLevels<'a> {
    pub fn topic(&self) -> &'a Topic {
        self.topic_logs.topic
    }

    /// The number of its deepest level.
    pub fn depth(&self) -> usize {
        match &self.levels {
            Levels::Offsets(_, offsets) => offsets.len(),
            Levels::Settings(limits) => limits.len(),
        }
    }

    /// Levels count from 1. None if nothing goes at that level.
    pub fn cut(&self, level: usize) -> Option<Cut> {
        let (topic_logs, index) = (&self.topic_logs, level.checked_sub(1)?);
        let cut = match &self.levels {
            Levels::Offsets(part, offsets) => {
                let lost: PartitionCut = topic_logs.parts[*part].cut_before(*offsets.get(index)?)?;
                topic_logs.cut(CutMethod::DeleteRecords, vec![lost])
            }
            Levels::Settings(limits) => topic_logs.cut_by_setting(*limits.get(index)?),
        };
        (!cut.partitions.is_empty()).then_some(cut)
    }

    pub fn deepest(&self) -> Option<Cut> {
        self.cut(self.depth())
    }
}
