//! Judges a planned cut against the topic as it is now: before it is made, and while it takes effect.

use ballast_model::{Bytes, Cut, CutMethod, PartitionCut, Topic};

use crate::Unsafe;
use crate::log::log_bytes;
use crate::readers::{Margin, Readers};
use crate::topic_logs::{PartitionLogs, TopicLogs};

/// How far a cut that was made has got.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Pending,
    /// Every leader has dropped its segments, and followers go by that, so a setting may be restored.
    Taken,
    /// The files are gone from every replica that can be seen.
    Gone,
}

/// Why none of a cut can be made. It reads on from the topic's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Objection {
    #[error(transparent)]
    Unsafe(#[from] Unsafe),
    #[error("has nothing left that the cut would delete")]
    NothingLeft,
}

/// The part of a planned cut that is still safe, with fresh figures. It never passes the planned offsets, nor sets a
/// lower value.
pub fn review(planned: &Cut, topic: &Topic, ignored_groups: &[String]) -> Result<Cut, Objection> {
    let topic_logs = same_subject(planned, topic)?;
    if planned.partitions.iter().any(|lost| names_other_records(lost, planned, &topic_logs)) {
        return Err(Objection::Unsafe(Unsafe::OtherRecords));
    }
    let readers = Readers::of(&topic_logs, ignored_groups);
    let mut hindrance = None;
    let cut = match planned.method {
        CutMethod::DeleteRecords => {
            let still_safe = |part: &PartitionLogs<'_>| {
                // An end before the planned offset means that the log was truncated, and the offsets name other records.
                let offset = planned.partition(part.partition.id)?.keep_from.get();
                let offset = Some(offset).filter(|&offset| offset <= part.history.end_offset)?;
                let slowest = readers.slowest(part).filter(|&(next, _)| next < offset);
                hindrance = slowest.map(|(_, group)| group).or(hindrance);
                part.cut_before(slowest.map_or(offset, |(next, _)| next))
            };
            topic_logs.cut(planned.method, topic_logs.parts.iter().filter_map(still_safe).collect())
        }
        CutMethod::Config(limit) | CutMethod::LocalConfig(limit) => {
            topic_logs.require_all_partitions()?;
            let least =
                readers.least_setting(&topic_logs, limit, Margin::ToSet).filter(|&(least, _)| least > limit.value());
            hindrance = least.map(|(_, group)| group);
            let value = least.map_or(limit.value(), |(least, _)| least);
            let cut = topic_logs.cut_by_setting(limit.with_value(value));
            if value < topic_logs.present(limit) { cut } else { Cut { partitions: Vec::new(), ..cut } }
        }
    };
    match hindrance {
        _ if !cut.partitions.is_empty() => Ok(cut),
        Some(group) => Err(Objection::Unsafe(Unsafe::Unread(group.to_owned()))),
        None if awaits_upload(planned, &topic_logs) => Err(Objection::Unsafe(Unsafe::NotUploaded)),
        None => Err(Objection::NothingLeft),
    }
}

/// For a cut that would delete nothing. A new leader does not know at once what is uploaded.
fn awaits_upload(planned: &Cut, topic_logs: &TopicLogs<'_>) -> bool {
    matches!(planned.method, CutMethod::LocalConfig(limit) if limit.value() < topic_logs.present(limit) && topic_logs.has_expired(limit))
}

/// Before Kafka 2.8 a topic has no id, and only its records tell that it was created again.
fn names_other_records(lost: &PartitionCut, planned: &Cut, topic_logs: &TopicLogs<'_>) -> bool {
    let Some(part) = topic_logs.parts.iter().find(|part| part.partition.id == lost.partition) else { return false };
    let newest = part.cut_before(lost.keep_from.get()).and_then(|fresh| fresh.newest);
    let is_newer =
        planned.topic_id.is_none() && !part.logs[0].is_rough && lost.newest.is_some() && newest > lost.newest;
    part.history.start_offset < lost.start_offset || is_newer
}

/// Why a setting that is in force must be restored now.
pub fn endangered_group(made: &Cut, topic: &Topic, ignored_groups: &[String]) -> Option<Unsafe> {
    let limit = made.method.limit()?;
    let topic_logs = match same_subject(made, topic)
        .and_then(|topic_logs| topic_logs.require_all_partitions().map(|()| topic_logs))
    {
        Ok(topic_logs) => topic_logs,
        Err(reason) => return Some(reason),
    };
    if topic_logs.present(limit) < limit.value() {
        return Some(Unsafe::LoweredByOthers);
    }
    let (least, group) = Readers::of(&topic_logs, ignored_groups).least_setting(&topic_logs, limit, Margin::ToKeep)?;
    (least > limit.value()).then(|| Unsafe::Overtaking(group.to_owned()))
}

/// `before` is the topic as `review` saw it, or an empty one if that is no longer known.
pub fn effect(made: &Cut, before: &Topic, topic: &Topic) -> Effect {
    let Ok(topic_logs) = same_subject(made, topic) else { return Effect::Pending };
    let of_partition = |cut: &PartitionCut| {
        let Some(part) = topic_logs.parts.iter().find(|part| part.partition.id == cut.partition) else {
            return Effect::Pending;
        };
        let keep_from = cut.keep_from.get();
        let is_clear = |position: usize| {
            let (log, broker) = (&part.logs[position], part.logs[position].replica.broker);
            if !log.is_rough {
                // A tiered follower keeps what the limit spares, wherever its leader's disk starts.
                let is_spared = matches!(made.method, CutMethod::LocalConfig(limit) if log.expired(limit, topic_logs.now_ms()).is_empty());
                return is_spared || log.before(keep_from).is_empty();
            }
            // Kafka shows only the size, and a cut that frees less than one real segment never changes it.
            let earlier = before.partition(cut.partition).and_then(|it| it.replica(broker)?.copy_bytes());
            let frees_any = cut.freed.iter().any(|freed| freed.place.broker == broker);
            let has_shrunk = match (earlier, made.method) {
                (Some(earlier), _) => log_bytes(&log.segments).0 < earlier.0 - earlier.0 / 100,
                // No new start vouches for it, as one does for any other cut.
                (None, CutMethod::LocalConfig(limit)) => {
                    log_bytes(log.expired(limit, topic_logs.now_ms())) < topic_logs.history.segment_bytes.max(Bytes(1))
                }
                (None, _) => true,
            };
            !frees_any || has_shrunk
        };
        let is_unlinked = part.history.logs.iter().all(|log| log.deleted_bytes == Bytes::ZERO);
        let in_sync = (0..part.logs.len()).filter(|&it| part.partition.isr.contains(&part.logs[it].replica.broker));
        // A setting deletes whole segments, so without them the new start is known only to be a later one.
        let is_estimate = part.logs[0].is_rough && made.method != CutMethod::DeleteRecords;
        let has_new_start = part.history.start_offset >= if is_estimate { cut.start_offset + 1 } else { keep_from };
        // A new record can keep alive an active segment that was expected to expire.
        let has_nothing_expired = matches!(made.method, CutMethod::Config(limit) if part.logs[0].expired(limit, topic_logs.now_ms()).is_empty());
        let has_new_start = has_new_start || (has_nothing_expired && !is_estimate);
        // A tiered topic's start stays where it is, so each replica must apply the setting itself.
        let is_taken = if topic_logs.is_tiered() { in_sync.clone().all(is_clear) } else { has_new_start };
        match (is_taken, is_unlinked && in_sync.clone().all(is_clear)) {
            (false, _) => Effect::Pending,
            (true, false) => Effect::Taken,
            (true, true) => Effect::Gone,
        }
    };
    made.partitions.iter().map(of_partition).min().unwrap_or(Effect::Gone)
}

fn same_subject<'a>(cut: &Cut, topic: &'a Topic) -> Result<TopicLogs<'a>, Unsafe> {
    if cut.topic_id.is_some() && cut.topic_id != topic.id {
        return Err(Unsafe::Recreated);
    }
    let topic_logs = TopicLogs::new(topic)?;
    if topic_logs.is_tiered() == cut.method.loses_records() {
        return Err(Unsafe::TieringChanged);
    }
    Ok(topic_logs)
}
