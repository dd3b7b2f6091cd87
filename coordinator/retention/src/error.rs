//! Why a topic may not be cut.

use ballast_formats::text::printable;
use ballast_model::RetentionLimit;

/// Each reads on from the topic's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unsafe {
    #[error("does not exist")]
    Missing,
    #[error("is excluded")]
    Excluded,
    #[error("is internal")]
    Internal,
    #[error("has no offsets in the snapshot; take one with --retention-topic")]
    NoOffsets,
    #[error("is compacted, and would lose its old keys")]
    Compacted,
    #[error("has a cleanup policy that keeps everything")]
    KeepsEverything,
    #[error("is tiered, but no longer copied to remote storage")]
    Frozen,
    #[error("is in Confluent's tiered storage, where a cut would delete its history; lower its hotset instead")]
    ConfluentTiered,
    #[error("has old segments, but none that is known to be in remote storage yet; try again once they are")]
    NotUploaded,
    #[error("may have readers that cannot be seen: {}", printable(.0))]
    UnseenReaders(String),
    #[error("has a partition, {0}, that is offline or cannot be measured")]
    UnseenPartition(i32),
    #[error("already keeps no more than {0}, and retention is never raised")]
    AlreadyLower(RetentionLimit),
    #[error("no longer holds the records that the plan showed at those offsets")]
    OtherRecords,
    #[error("has been given a lower retention by someone else")]
    LoweredByOthers,
    #[error("was deleted and created again")]
    Recreated,
    #[error("has had tiered storage turned on or off")]
    TieringChanged,
    #[error("has records that group {} has yet to read", printable(.0))]
    Unread(String),
    #[error("is about to lose records that group {} has yet to read", printable(.0))]
    Overtaking(String),
}
