//! Why no plan can be made.

use ballast_formats::text::printable;
use ballast_model::{BrokerId, Bytes, Place, Site, TopicPartition};

/// Beyond this an `f64` skips whole numbers, and the hard limit could be missed by a rounding error.
pub(crate) const LARGEST_DISK: Bytes = Bytes(1 << f64::MANTISSA_DIGITS);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PlanError {
    #[error("{pattern:?} is not a topic pattern ({}); write a glob over the whole name, such as 'logs-*'", printable(.fault))]
    BadPattern { pattern: String, fault: String },
    #[error("no topic matches {0:?}; a pattern is a glob over the whole name, such as 'logs-*'")]
    PatternMatchesNothing(String),
    #[error("there is no broker {0} in this cluster; `ballast status` lists them")]
    UnknownBroker(BrokerId),
    #[error("there is no partition {0} in this cluster; check its topic's name and its number")]
    UnknownPartition(TopicPartition),
    #[error("{name} has no replica on broker {broker}; give --from one of {replicas}")]
    NotOnBroker { name: TopicPartition, broker: BrokerId, replicas: String },
    #[error("{name} cannot leave broker {broker}: {why}")]
    Pinned { name: TopicPartition, broker: BrokerId, why: &'static str },
    #[error("no live disk has a known size, so there is nothing to plan with; run the agents, or give --capacity")]
    NoDiskCounts,
    #[error("{0} claims more than {LARGEST_DISK}, which is too large to plan with; give its real size with --capacity")]
    TooLarge(Place),
    #[error("there is no topic {0:?} in this cluster; check its name")]
    UnknownTopic(String),
    #[error("there is no {site}; that broker's log dirs are: {known}")]
    UnknownLogDir { site: Site, known: String },
    #[error("{0}. They may well come back, and a repair would fill the others; wait for them, or give --force")]
    Brake(String),
    #[error("a replication factor of {factor} is not possible with {live} live brokers; give one from 1 to {live}")]
    ImpossibleFactor { factor: usize, live: usize },
    #[error(
        "{factor} replicas are fewer than the topic's min.insync.replicas of {least}, so acks=all writes would fail; lower that first"
    )]
    FactorBelowMinimum { factor: usize, least: usize },
    #[error(
        "the min.insync.replicas of {0:?} is unknown, so no replica may be dropped; see the warnings of `ballast status`"
    )]
    UnknownMinimum(String),
    #[error("the snapshot does not say which followers are stuck; take one with `ballast snapshot --stuck`")]
    FollowersUnwatched,
    #[error("--copy-in-rack needs racks, and no broker names one; set broker.rack, or leave the flag out")]
    NoRacks,
    #[error(
        "--traffic needs {0} rates, and no partition has one; take the snapshot with `ballast snapshot --traffic`, and see \
         its warnings"
    )]
    NoRates(&'static str),
}
