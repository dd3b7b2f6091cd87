//! The topic's records. A key is JSON that says what the record is, so compaction keeps the last word on each thing.

use std::io::Read;

use ballast_executor::Progress;
use ballast_kafka::LogRecord;
use ballast_model::Rate;
use ballast_store::{Holder, LockId};
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::TopicError;

const VERSION: u64 = 1;
/// Half of the smallest segment, and of what brokers take in one batch by default.
pub(super) const LARGEST_BATCH: usize = 512 << 10;
const LARGEST_PART: usize = LARGEST_BATCH / 2;
/// The journal of a million moves is under this, unpacked.
const LARGEST_MESSAGE: u64 = 1 << 30;

/// The offset of the claim that began a holder's lease.
pub(super) type Term = i64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LeaseKind {
    /// To change the cluster.
    Run,
    /// To make the unattended passes.
    Passes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "record", rename_all = "snake_case")]
pub(super) enum Key {
    /// It counts only if it landed at `offset`, and so its writer had read all before it. That can be told from the
    /// record alone, whatever compaction has removed.
    Claim {
        lease: LeaseKind,
        offset: Term,
        id: u64,
    },
    Beat {
        lease: LeaseKind,
        term: Term,
    },
    Release {
        lease: LeaseKind,
        term: Term,
    },
    /// Each try at a message has its own serial, so one that lands late replaces nothing.
    Part {
        message: MessageKind,
        term: Term,
        serial: u64,
        part: usize,
        parts: usize,
    },
    Request {
        term: Term,
        id: u64,
    },
    Pause,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum MessageKind {
    /// A run's job and its records so far.
    Run,
    /// Further records of it.
    Journal,
    /// What is left of a run that has ended.
    Remainder,
    Memory,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    ballast: u64,
    #[serde(flatten)]
    key: T,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Claimant {
    pub holder: Holder,
    /// The lock in its state dir that it holds meanwhile.
    pub lock: Option<LockId>,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Beat {
    /// None until it drives a run.
    pub progress: Option<Progress>,
    /// Whether it has no work but moves that were left running.
    pub only_guards: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ask {
    Cancel,
    Throttle(Rate),
    Release,
}

impl MessageKind {
    pub(super) fn lease(self) -> LeaseKind {
        if self == Self::Memory { LeaseKind::Passes } else { LeaseKind::Run }
    }
}

impl Key {
    /// None for a record that is not Ballast's.
    pub(super) fn parse(bytes: &[u8]) -> Result<Option<Self>, TopicError> {
        #[derive(Deserialize)]
        struct Any {}

        match serde_json::from_slice::<Versioned<Any>>(bytes) {
            Ok(Versioned { ballast, .. }) if ballast > VERSION => Err(TopicError::Newer(ballast)),
            // Another spelling would be another key to compaction.
            _ => Ok(serde_json::from_slice::<Versioned<Self>>(bytes)
                .ok()
                .map(|it| it.key)
                .filter(|it| it.bytes() == bytes)),
        }
    }

    /// Under whose lease it was written, or to whose holder.
    pub(super) fn lease(self) -> Option<(LeaseKind, Term)> {
        match self {
            Self::Claim { lease, offset: term, .. } | Self::Beat { lease, term } | Self::Release { lease, term } => {
                Some((lease, term))
            }
            Self::Part { message, term, .. } => Some((message.lease(), term)),
            Self::Request { term, .. } => Some((LeaseKind::Run, term)),
            Self::Pause => None,
        }
    }

    pub(super) fn with(self, value: &impl Serialize) -> LogRecord {
        LogRecord { key: self.bytes(), value: Some(json(value)) }
    }

    pub(super) fn tombstone(self) -> LogRecord {
        LogRecord { key: self.bytes(), value: None }
    }

    fn bytes(self) -> Vec<u8> {
        json(&Versioned { ballast: VERSION, key: self })
    }
}

/// Only a map with keys that are not text could fail, and none of these types has one.
pub(super) fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).unwrap_or_default()
}

/// A message of any size, as gzipped JSON in parts.
pub(super) fn pack(message: MessageKind, term: Term, serial: u64, value: &impl Serialize) -> Vec<LogRecord> {
    let mut packed = Vec::new();
    let _ = GzEncoder::new(&json(value)[..], Compression::default()).read_to_end(&mut packed);
    let parts = packed.len().div_ceil(LARGEST_PART);
    let record = |(part, bytes): (usize, &[u8])| LogRecord {
        key: Key::Part { message, term, serial, part, parts }.bytes(),
        value: Some(bytes.to_vec()),
    };
    packed.chunks(LARGEST_PART).enumerate().map(record).collect()
}

pub(super) fn unpack<T: DeserializeOwned>(parts: &[&[u8]]) -> Result<T, TopicError> {
    let (damaged, mut text) = (|| TopicError::Unfit("holds a damaged record".to_owned()), Vec::new());
    GzDecoder::new(&parts.concat()[..]).take(LARGEST_MESSAGE).read_to_end(&mut text).map_err(|_| damaged())?;
    serde_json::from_slice(&text).map_err(|_| damaged())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_read_only_in_its_own_spelling_and_a_newer_one_is_an_error() {
        let key = br#"{"ballast":1,"record":"claim","lease":"run","offset":7,"id":18446744073709551615}"#;
        assert_eq!(Key::parse(key), Ok(Some(Key::Claim { lease: LeaseKind::Run, offset: 7, id: u64::MAX })));
        for foreign in [&b"hello"[..], b"", br#"{"ballast": 1, "record": "pause"}"#, br#"{"ballast":1,"record":"x"}"#] {
            assert_eq!(Key::parse(foreign), Ok(None));
        }
        assert_eq!(Key::parse(br#"{"ballast":2,"other":1}"#), Err(TopicError::Newer(2)));
    }

    #[test]
    fn a_large_message_comes_back_from_its_parts_and_not_from_some_of_them() {
        let mut rng = fastrand::Rng::with_seed(1);
        let numbers: Vec<u64> = (0..50_000).map(|_| rng.u64(..)).collect();
        let records = pack(MessageKind::Run, 0, 0, &numbers);
        let parts: Vec<_> = records.iter().filter_map(|it| it.value.as_deref()).collect();
        assert_eq!((parts.len(), unpack(&parts)), (2, Ok(numbers)));
        assert!(unpack::<Vec<u64>>(&parts[..1]).is_err());
    }
}
