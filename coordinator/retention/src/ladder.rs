//! The cuts that a topic allows, from the shallowest to the deepest.

use std::rc::Rc;

use ballast_model::{Bytes, Cut, CutMethod, PartitionCut, Retention, RetentionLimit, Topic};

use crate::Unsafe;
use crate::readers::{Margin, Readers};
use crate::subject::Subject;

/// Ever deeper cuts of what can be cut on its own: one partition by DeleteRecords, or a whole topic by its setting.
pub struct Ladder<'a> {
    subject: Rc<Subject<'a>>,
    rungs: Rungs,
    /// The cut that the operator asked for, if a consumer group stands in its way.
    pub held_back: Option<HeldBack>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct HeldBack {
    pub group: String,
    pub unhindered: Cut,
}

enum Rungs {
    /// A position in the subject's parts, and offsets to keep from.
    Offsets(usize, Vec<i64>),
    Settings(Vec<RetentionLimit>),
}

pub fn ladders<'a>(topic: &'a Topic, retention: &Retention) -> Result<Vec<Ladder<'a>>, Unsafe> {
    let subject = Rc::new(Subject::new(topic)?);
    let readers = Readers::of(&subject, &retention.ignore_groups);
    if retention.by_config || subject.is_tiered() {
        return Ok(vec![by_setting(subject, &readers, retention.limit)?]);
    }
    Ok((0..subject.parts.len()).map(|part| by_offset(Rc::clone(&subject), part, &readers, retention.limit)).collect())
}

/// Each rung is a boundary between two of the leader's segments, since only whole ones are freed.
fn by_offset<'a>(
    subject: Rc<Subject<'a>>,
    position: usize,
    readers: &Readers<'_>,
    limit: RetentionLimit,
) -> Ladder<'a> {
    let part = &subject.parts[position];
    let leader = &part.logs[0];
    let limit = match limit {
        // Up to a segment of its size may be records that are deleted already.
        RetentionLimit::Bytes(keep) if leader.is_rough => RetentionLimit::Bytes(keep + subject.history.segment_bytes),
        _ => limit,
    };
    let boundaries = (1..=leader.expired(limit, subject.now_ms()).len()).filter_map(|count| leader.start_after(count));
    let mut offsets: Vec<i64> =
        boundaries.filter(|&offset| offset > part.history.start_offset && offset <= part.history.end_offset).collect();
    let held_back = readers.slowest(part).and_then(|(next, group)| {
        let deepest = *offsets.last().filter(|&&deepest| deepest > next)?;
        offsets.retain(|&offset| offset <= next);
        let unhindered = subject.cut(CutMethod::DeleteRecords, part.cut_before(deepest).into_iter().collect());
        Some(HeldBack { group: group.to_owned(), unhindered })
    });
    Ladder { subject, rungs: Rungs::Offsets(position, offsets), held_back }
}

/// Each rung is a value at which one more of some leader's segments goes. The last is the lowest allowed.
fn by_setting<'a>(
    subject: Rc<Subject<'a>>,
    readers: &Readers<'_>,
    limit: RetentionLimit,
) -> Result<Ladder<'a>, Unsafe> {
    subject.require_all_partitions()?;
    let present = subject.present(limit);
    if limit.value() >= present {
        return Err(Unsafe::AlreadyLower(limit.with_value(present)));
    }
    let hindrance = readers.least_setting(&subject, limit, Margin::ToSet).filter(|&(least, _)| least > limit.value());
    let lowest = hindrance.map_or(limit.value(), |(least, _)| least);
    let mut values = vec![lowest];
    for leader in subject.parts.iter().map(|part| &part.logs[0]) {
        let mut left: Bytes = leader.segments.iter().map(|segment| segment.log_bytes).sum();
        for segment in leader.segments.iter() {
            left = left.saturating_sub(segment.log_bytes);
            let age = segment
                .newest_ms
                .and_then(|newest| u64::try_from(subject.now_ms().saturating_sub(newest).saturating_sub(1)).ok());
            values.extend(if matches!(limit, RetentionLimit::Ms(_)) { age } else { Some(left.0) });
        }
    }
    values.retain(|value| (lowest..present).contains(value));
    values.sort_unstable_by(|a, b| b.cmp(a));
    values.dedup();
    let held_back =
        hindrance.map(|(_, group)| HeldBack { group: group.to_owned(), unhindered: subject.cut_by_setting(limit) });
    let rungs = Rungs::Settings(values.into_iter().map(|value| limit.with_value(value)).collect());
    Ok(Ladder { subject, rungs, held_back })
}

impl<'a> Ladder<'a> {
    pub fn topic(&self) -> &'a Topic {
        self.subject.topic
    }

    /// The number of its deepest rung.
    pub fn depth(&self) -> usize {
        match &self.rungs {
            Rungs::Offsets(_, offsets) => offsets.len(),
            Rungs::Settings(limits) => limits.len(),
        }
    }

    /// Rungs count from 1. None if nothing goes at that rung.
    pub fn cut(&self, rung: usize) -> Option<Cut> {
        let (subject, index) = (&self.subject, rung.checked_sub(1)?);
        let cut = match &self.rungs {
            Rungs::Offsets(part, offsets) => {
                let lost: PartitionCut = subject.parts[*part].cut_before(*offsets.get(index)?)?;
                subject.cut(CutMethod::DeleteRecords, vec![lost])
            }
            Rungs::Settings(limits) => subject.cut_by_setting(*limits.get(index)?),
        };
        (!cut.partitions.is_empty()).then_some(cut)
    }

    pub fn deepest(&self) -> Option<Cut> {
        self.cut(self.depth())
    }
}
