//! Reads timestamps from a segment's log and indexes. Of the log it reads only batch headers, never a record.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};

use super::folder::BLOCK_BYTES;
use super::worker::Heartbeat;

/// The walk starts at the last indexed batch, so it is short unless the index is missing or very sparse.
const MOST_WALKED_BATCHES: usize = 100_000;
/// About as many reads as a search of the indexes takes.
const FEW_BATCHES: usize = 12;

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

/// The largest timestamp of the batch that starts here.
pub(super) fn batch_ms(log: &File, position: u64) -> io::Result<Option<i64>> {
    Ok(match batch_at(log, position)? {
        Found::Batch(batch) => Some(batch.newest_ms).filter(|ms| *ms >= 0),
        Found::End | Found::Unknown => None,
    })
}

/// The largest timestamp of the first batch in this range, if a few whole batches fill it exactly.
pub(super) fn first_of_few_batches(log: &File, mut range: Range<u64>) -> io::Result<Option<i64>> {
    let mut first_ms = None;
    for _ in 0..FEW_BATCHES {
        let Found::Batch(batch) = batch_at(log, range.start)? else { break };
        first_ms = first_ms.or(Some(batch.newest_ms));
        range.start += batch.bytes;
        if range.start >= range.end {
            return Ok(first_ms.filter(|_| range.start == range.end));
        }
    }
    Ok(None)
}

/// Where the indexes last show only records from before this time.
pub(super) fn indexed_position_before(index: &File, time_index: &File, ms: i64) -> io::Result<u64> {
    let is_earlier = |entry: &[u8; 12]| i64::from_be_bytes(field(entry, 0)) < ms;
    let Some(timed) = last_entry_that(time_index, is_earlier)? else { return Ok(0) };
    let offset = u32::from_be_bytes(field(&timed, 8));
    let entry = last_entry_that::<8>(index, |entry| u32::from_be_bytes(field(entry, 0)) <= offset)?;
    Ok(entry.map_or(0, |entry| u32::from_be_bytes(field(&entry, 4)).into()))
}

/// Where the first batch from this time on starts, or else the log ends. `None` if that is out of reach.
pub(super) fn walk_to_time(log: &File, mut position: u64, ms: i64) -> io::Result<Option<u64>> {
    for _ in 0..MOST_WALKED_BATCHES {
        match batch_at(log, position)? {
            Found::Batch(batch) if batch.newest_ms < ms => position += batch.bytes,
            Found::Batch(_) | Found::End => return Ok(Some(position)),
            Found::Unknown => break,
        }
    }
    Ok(None)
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
pub(super) fn walk(log: &File, from: u64, heartbeat: &Heartbeat) -> io::Result<Option<Tail>> {
    let length = log.metadata()?.len();
    let mut tail = Tail { log_bytes: from, newest_ms: -1 };
    for _ in 0..MOST_WALKED_BATCHES {
        heartbeat.beat();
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

fn last_entry<const N: usize>(index: &File) -> io::Result<Option<[u8; N]>> {
    last_entry_that(index, |_| true)
}

/// Searches by halves, since an index in use is padded with megabytes of zeros.
fn last_entry_that<const N: usize>(index: &File, fits: impl Fn(&[u8; N]) -> bool) -> io::Result<Option<[u8; N]>> {
    let file = index.metadata()?;
    let (mut low, mut high) = (0, file.len() / N as u64);
    let mut last = None;
    // Most indexes are trimmed, so the end is the best first guess. Reading a sparse one's hole would fill the page cache.
    let mut guess = high.saturating_sub(1).min(file.blocks().saturating_mul(BLOCK_BYTES) / N as u64);
    while low < high {
        match nonzero_at(index, guess * N as u64)?.filter(&fits) {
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

#[cfg(test)]
mod tests {
    use std::io::Write;

    use fastrand::Rng;

    use super::*;

    fn file_of(bytes: &[u8]) -> File {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes).unwrap();
        file
    }

    fn batch(rng: &mut Rng, offset: i64, time_ms: i64) -> Vec<u8> {
        let mut bytes = vec![0; HEADER_BYTES + rng.usize(..100)];
        let length = bytes.len() as u32 - UNCOUNTED_BYTES as u32;
        bytes[8..12].copy_from_slice(&length.to_be_bytes());
        bytes[16] = MAGIC;
        for (at, number) in [(0, offset), (27, time_ms), (35, time_ms)] {
            bytes[at..at + 8].copy_from_slice(&number.to_be_bytes());
        }
        bytes
    }

    #[test]
    fn any_log_gives_its_whole_batches_and_a_damaged_one_never_more_than_its_length() {
        for seed in 0..200 {
            let rng = &mut Rng::with_seed(seed);
            let times: Vec<i64> = (0..rng.u8(1..20)).map(|_| rng.i64(1..)).collect();
            let mut bytes: Vec<u8> = (0..).zip(&times).flat_map(|(offset, &ms)| batch(rng, offset, ms)).collect();
            let expected = (bytes.len() as u64, *times.iter().max().unwrap());
            let unfinished = if rng.bool() { batch(rng, 99, i64::MAX) } else { vec![0; 500] };
            bytes.extend(&unfinished[..rng.usize(..unfinished.len())]);
            let log = file_of(&bytes);
            let tail = walk(&log, 0, &Heartbeat::new()).unwrap().unwrap();
            assert_eq!((tail.log_bytes, tail.newest_ms), expected, "seed {seed}");
            assert_eq!(first_ms(&log).unwrap(), Some(times[0]), "seed {seed}");

            bytes.iter_mut().for_each(|byte| *byte = if rng.u8(..30) == 0 { rng.u8(..) } else { *byte });
            let (log, index) =
                (file_of(&bytes), file_of(&[rng.u32(..), rng.u32(..300)].map(u32::to_be_bytes).concat()));
            let from = last_indexed_position(&index, &log, rng.i64(-1..2)).unwrap();
            let tail = walk(&log, from, &Heartbeat::new()).unwrap();
            assert!(tail.is_none_or(|tail| tail.log_bytes <= bytes.len() as u64), "seed {seed}");
        }
    }

    #[test]
    fn a_time_index_gives_its_last_entry_however_it_is_padded() {
        for seed in 0..200 {
            let mut rng = Rng::with_seed(seed);
            let times: Vec<i64> = (0..rng.u8(..40)).map(|_| rng.i64(1..)).collect();
            let mut bytes: Vec<u8> = times.iter().flat_map(|ms| [&ms.to_be_bytes()[..], &[0; 4]].concat()).collect();
            bytes.resize(bytes.len() + rng.usize(..2) * rng.usize(..5000), 0);
            assert_eq!(last_indexed_ms(&file_of(&bytes)).unwrap(), times.last().copied(), "seed {seed}");
        }
    }
}
