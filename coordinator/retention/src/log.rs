//! One replica's segments, and Kafka's rules for which of them go.

use std::borrow::Cow;

use ballast_model::{Bytes, History, Partition, PartitionHistory, Replica, RetentionLimit, Segment};

use crate::local::LocalStart;

/// A log that no agent reports is taken to be this many even pieces.
const ROUGH_PIECES: i64 = 64;

#[derive(Debug, Clone)]
pub(crate) struct Log<'a> {
    pub replica: &'a Replica,
    pub segments: Cow<'a, [Segment]>,
    /// The segments are made up from the replica's size and the partition's marks.
    pub is_rough: bool,
}

impl<'a> Log<'a> {
    /// None if not even its size is known.
    pub(crate) fn of(
        replica: &'a Replica,
        partition: &Partition,
        history: &'a PartitionHistory,
        topic: &History,
    ) -> Option<Self> {
        if let Some(log) = history.log(replica.broker) {
            return Some(Self { replica, segments: Cow::Borrowed(&log.segments), is_rough: false });
        }
        let size = replica.copy_bytes()?;
        let segments = rough_segments(history, LocalStart::of(topic, history, partition, size), size);
        Some(Self { replica, segments: segments.into(), is_rough: true })
    }

    /// The segments that lie wholly before an offset. The active one never does.
    pub(crate) fn before(&self, offset: i64) -> &[Segment] {
        let through = self.segments.partition_point(|segment| segment.base_offset <= offset);
        &self.segments[..through.saturating_sub(1)]
    }

    /// The segments that a retention setting deletes: from the oldest, up to the first that it spares.
    /// That may be all of them, since Kafka rolls an active segment that has expired.
    pub(crate) fn expired(&self, limit: RetentionLimit, now_ms: i64) -> &[Segment] {
        let segments = self.segments.iter();
        let count = match limit {
            RetentionLimit::Ms(keep) => {
                let is_old = |newest: i64| i128::from(now_ms) - i128::from(newest) > i128::from(keep);
                segments.take_while(|segment| segment.newest_ms.is_some_and(is_old)).count()
            }
            RetentionLimit::Bytes(keep) => {
                let mut excess = log_bytes(&self.segments).0.checked_sub(keep.0);
                let fits = |segment: &&Segment| {
                    excess = excess.and_then(|excess| excess.checked_sub(segment.log_bytes.0));
                    excess.is_some()
                };
                segments.take_while(fits).count()
            }
        };
        &self.segments[..count]
    }

    /// The first offset that is left once `count` segments have gone. None if nothing is.
    pub(crate) fn start_after(&self, count: usize) -> Option<i64> {
        self.segments.get(count).map(|segment| segment.base_offset)
    }
}

pub(crate) fn log_bytes(segments: &[Segment]) -> Bytes {
    segments.iter().map(|segment| segment.log_bytes).sum()
}

/// Spreads the size evenly over the offsets. A piece is as new as the marks allow it to be, so it never expires early.
fn rough_segments(history: &PartitionHistory, local_start: LocalStart, size: Bytes) -> Vec<Segment> {
    let (start, is_placed) = match local_start {
        LocalStart::At(start) => (start, true),
        LocalStart::Unknown => (history.start_offset, false),
    };
    let end = history.end_offset;
    let even =
        (0..ROUGH_PIECES).map(|piece| start + ((end - start) as i128 * piece as i128 / ROUGH_PIECES as i128) as i64);
    let marked = history.marks.iter().filter_map(|mark| mark.offset).filter(|offset| (start..end).contains(offset));
    let mut bases: Vec<i64> = even.chain(marked).collect();
    bases.sort_unstable();
    bases.dedup();
    // Kafka finds no record for any time if none has a timestamp, and that does not make them old.
    let is_dated = is_placed && history.marks.iter().any(|mark| mark.offset.is_some());
    let ends = bases.iter().copied().skip(1).chain([end]);
    let piece = |(&base_offset, next): (&i64, i64)| {
        let bytes = Bytes((size.0 as f64 * (next - base_offset) as f64 / (end - start).max(1) as f64) as u64);
        let first_after = history.marks.iter().find(|mark| mark.offset.is_none_or(|offset| offset >= next));
        let newest_ms = first_after.filter(|_| is_dated).map(|mark| mark.time_ms.saturating_sub(1));
        Segment { base_offset, log_bytes: bytes, disk_bytes: bytes, first_ms: None, newest_ms }
    };
    bases.iter().zip(ends).map(piece).collect()
}
