//! Which of a partition's offsets lie on a replica's disk. Of a tiered topic that may be very few.

use ballast_model::{Bytes, History, Partition, PartitionHistory, Tiering};

/// Where a log of which only the size is known begins.
#[derive(Debug, Clone, Copy)]
pub(crate) enum LocalStart {
    At(i64),
    /// Nothing tells, so none of it can be shown to be old.
    Unknown,
}

impl LocalStart {
    pub(crate) fn of(topic: &History, history: &PartitionHistory, partition: &Partition, size: Bytes) -> Self {
        let (start, end) = (history.start_offset, history.end_offset);
        if topic.tiering != Tiering::On {
            return Self::At(start);
        }
        let Some(tier) = &partition.tier else { return latest_possible(topic, history, size) };
        // Only the leader tells its start. A replica of another size holds more or fewer of the newest records.
        let leaders = (end - tier.local_start_offset.clamp(start, end)) as u128;
        match partition.copy_bytes().filter(|bytes| bytes.0 > 0 && leaders > 0) {
            Some(bytes) => {
                let records = (leaders * u128::from(size.0) / u128::from(bytes.0)).min((end - start) as u128);
                Self::At(end - records as i64)
            }
            None => Self::Unknown,
        }
    }
}

/// Local retention by time keeps at least the records that are within it, unless the limit on size comes first.
fn latest_possible(topic: &History, history: &PartitionHistory, size: Bytes) -> LocalStart {
    if topic.retention_bytes.is_some_and(|limit| size >= limit) {
        return LocalStart::Unknown;
    }
    let Some(keep) = topic.retention_ms else { return LocalStart::At(history.start_offset) };
    let oldest_kept = topic.seen_at.as_millisecond().saturating_sub_unsigned(keep);
    let offset = history.marks.iter().find(|mark| mark.time_ms >= oldest_kept).and_then(|mark| mark.offset);
    let offset = offset.filter(|&offset| offset < history.end_offset);
    offset.map_or(LocalStart::Unknown, |offset| LocalStart::At(offset.max(history.start_offset)))
}
