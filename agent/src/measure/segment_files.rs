//! Reads timestamps from a segment's log and indexes. Of the log it reads only batch headers, never a record.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;

use super::worker::Pulse;

/// The walk starts at the last indexed batch, so it is short unless the index is missing or very sparse.
const MOST_WALKED_BATCHES: usize = 100_000;

const HEADER_BYTES: usize = 61;
/// A batch's length leaves out the base offset and the length itself.
const UNCOUNTED_BYTES: u64 = 12;
const MAGIC: u8 = 2;
/// With either attribute, log append time or a delete horizon, the base timestamp is not the first record's.
const BASE_TIMESTAMP_IS_OTHER: u8 = 0x08 | 0x40;

struct Batch {
    base_offset: i64,
    bytes: u64,
    first_ms: i64,
    newest_ms: i64,
}

enum Found {
    Batch(Batch),
    /// The end of the file, or the zeros of a preallocated one.
    End,
    /// Damage, or a format older than Kafka 0.11's.
    Unknown,
}

/// What a walk to the end of a log found.
pub(super) struct Tail {
    pub(super) log_bytes: u64,
    /// The largest timestamp among the batches walked. Negative if none has one.
    pub(super) newest_ms: i64,
}

pub(super) fn first_ms(log: &File) -> io::Result<Option<i64>> {
    Ok(match batch_at(log, 0)? {
        Found::Batch(batch) => Some(batch.first_ms).filter(|ms| *ms >= 0),
        Found::End | Found::Unknown => None,
    })
}

pub(super) fn last_indexed_ms(time_index: &File) -> io::Result<Option<i64>> {
    Ok(last_entry::<12>(time_index)?.map(|entry| i64::from_be_bytes(field(&entry, 0))))
}

/// Where the last indexed batch starts. The time index covers all that comes before it. An entry left over from a
/// truncation points at no such batch, and gives 0.
pub(super) fn last_indexed_position(index: &File, log: &File, base_offset: i64) -> io::Result<u64> {
    let Some(entry) = last_entry::<8>(index)? else { return Ok(0) };
    let offset = base_offset.saturating_add(u32::from_be_bytes(field(&entry, 0)).into());
    let position = u32::from_be_bytes(field(&entry, 4)).into();
    let is_there = |batch: &Batch| (base_offset..=offset).contains(&batch.base_offset);
    Ok(if matches!(batch_at(log, position)?, Found::Batch(batch) if is_there(&batch)) { position } else { 0 })
}

/// `None` if the end is out of reach. A last batch that is still being written does not count.
pub(super) fn walk(log: &File, from: u64, pulse: &Pulse) -> io::Result<Option<Tail>> {
    let length = log.metadata()?.len();
    let mut tail = Tail { log_bytes: from, newest_ms: -1 };
    for _ in 0..MOST_WALKED_BATCHES {
        pulse.beat();
        match batch_at(log, tail.log_bytes)? {
            Found::Batch(batch) if tail.log_bytes + batch.bytes <= length => {
                tail = Tail { log_bytes: tail.log_bytes + batch.bytes, newest_ms: tail.newest_ms.max(batch.newest_ms) };
            }
            Found::Batch(_) | Found::End => return Ok(Some(tail)),
            Found::Unknown => break,
        }
    }
    Ok(None)
}

fn batch_at(log: &File, position: u64) -> io::Result<Found> {
    let Some(header) = nonzero_at::<HEADER_BYTES>(log, position)? else { return Ok(Found::End) };
    let bytes = UNCOUNTED_BYTES + u64::try_from(i32::from_be_bytes(field(&header, 8))).unwrap_or(0);
    if header[16] != MAGIC || bytes < HEADER_BYTES as u64 {
        return Ok(Found::Unknown);
    }
    let [base_offset, base_ms, newest_ms] = [0, 27, 35].map(|at| i64::from_be_bytes(field(&header, at)));
    let first_ms = if header[22] & BASE_TIMESTAMP_IS_OTHER == 0 { base_ms } else { newest_ms };
    Ok(Found::Batch(Batch { base_offset, bytes, first_ms, newest_ms }))
}

/// Searches by halves, since an index in use is padded with megabytes of zeros.
fn last_entry<const N: usize>(index: &File) -> io::Result<Option<[u8; N]>> {
    let (mut low, mut high) = (0, index.metadata()?.len() / N as u64);
    let mut last = None;
    // Most indexes are trimmed, so the end is the best first guess.
    let mut guess = high.saturating_sub(1);
    while low < high {
        match nonzero_at(index, guess * N as u64)? {
            Some(entry) => (last, low) = (Some(entry), guess + 1),
            None => high = guess,
        }
        guess = low + (high - low) / 2;
    }
    Ok(last)
}

fn nonzero_at<const N: usize>(file: &File, position: u64) -> io::Result<Option<[u8; N]>> {
    let mut bytes = [0; N];
    match file.read_exact_at(&mut bytes, position) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(None),
        result => result.map(|()| (bytes != [0; N]).then_some(bytes)),
    }
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|index| bytes[at + index])
}
