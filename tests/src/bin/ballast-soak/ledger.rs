//! Compares what Kafka acknowledged with what was read, allowing for what retention and compaction may remove.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use ballast_formats::units::Bytes;

use crate::topics::{Kind, Partition};

/// One record in so many has a key that is never written again, so compaction must keep it however old it is.
const LASTING_EVERY: u64 = 32;
/// The keys that are overwritten fill this part of a segment.
const KEYS_PER_SEGMENT_DIVISOR: u64 = 4;

/// The number that each message carries, by its offset.
pub(crate) type Log = BTreeMap<i64, u64>;
pub(crate) type Logs = BTreeMap<Partition, Log>;

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) found: usize,
    pub(crate) expired: usize,
    pub(crate) compacted: usize,
}

pub(crate) fn key_of(number: u64, segment: Bytes) -> u64 {
    let keys = segment.0 / Kind::Compacted.record_size().0 / KEYS_PER_SEGMENT_DIVISOR;
    if number.is_multiple_of(LASTING_EVERY) { keys + number } else { number % keys }
}

/// `starts` has the first offset of each log that retention may have shortened before it was read.
pub(crate) fn compare(
    acknowledged: &Logs,
    read: &Logs,
    starts: &BTreeMap<Partition, i64>,
    segment: Bytes,
) -> Result<Tally> {
    let (mut tally, mut lost, nothing) = (Tally::default(), Vec::new(), Log::new());
    for (partition @ (topic, id), written) in acknowledged {
        let (read, kind) = (read.get(partition).unwrap_or(&nothing), Kind::of(topic));
        let start = starts.get(partition).copied().unwrap_or(0);
        // Retention keeps a segment's worth, of which the headers are under a hundredth.
        let kept = Bytes(read.range(start..).count() as u64 * kind.record_size().0);
        ensure!(start == 0 || kept.0 >= segment.0 / 100 * 99, "{topic}-{id} keeps {kept}, less than its retention");
        let newest: BTreeMap<_, _> = read.iter().map(|(offset, number)| (key_of(*number, segment), offset)).collect();
        for (offset, number) in written {
            let is_overwritten = newest.get(&key_of(*number, segment)).is_some_and(|newest| *newest > offset);
            match read.get(offset) {
                Some(found) if found == number => tally.found += 1,
                None if *offset < start => tally.expired += 1,
                None if kind == Kind::Compacted && is_overwritten => tally.compacted += 1,
                _ => lost.push(format!("offset {offset} of {topic}-{id}")),
            }
        }
    }
    if let Some(first) = lost.first() {
        bail!("{} acknowledged messages are lost, first {first}", lost.len());
    }
    Ok(tally)
}
