//! Everything that was heard from the cluster. The answers come from different moments and may disagree.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ballast_kafka::{LogDirInfo, Metadata, RunningMove};
use ballast_model::{BrokerId, Keeping, TopicPartition};
use jiff::Timestamp;

use crate::Capacity;
use crate::agent::AgentAnswer;
use crate::tiers::Tiers;

/// Values by Kafka's names.
pub(crate) type Throttles = BTreeMap<String, String>;
pub(crate) type Moves = BTreeMap<TopicPartition, RunningMove>;

#[derive(Debug, Default)]
pub(crate) struct Observed {
    pub(crate) taken_at: Timestamp,
    /// Read after the disks, so that the folder of a new replica is never taken for an orphan.
    pub(crate) metadata: Metadata,
    pub(crate) brokers: BTreeMap<BrokerId, Reading>,
    /// The moves that were running at some point before the metadata was read.
    pub(crate) earlier_moves: Moves,
    /// The moves that were running after everything else was read.
    pub(crate) moves: Moves,
    /// The warning, if the controller did not answer. The lists of moves then prove nothing.
    pub(crate) silent_controller: Option<String>,
    pub(crate) elr: BTreeMap<TopicPartition, Vec<BrokerId>>,
    pub(crate) elr_unknown: bool,
    pub(crate) min_isr: BTreeMap<String, usize>,
    pub(crate) constraints: BTreeMap<String, ballast_model::Constraint>,
    pub(crate) keeping: BTreeMap<String, Keeping>,
    /// The topics with remote storage, and the offsets of those of their partitions whose leaders answered.
    pub(crate) tiered: BTreeSet<String>,
    pub(crate) tiers: Tiers,
    /// How long each topic's `.deleted` files wait.
    pub(crate) file_delete_delays: BTreeMap<String, Duration>,
    /// `--capacity`, which decides whose growth is a disk's: the filesystem's or the log dirs'.
    pub(crate) capacities: Vec<Capacity>,
    /// By topic.
    pub(crate) throttles: BTreeMap<String, Throttles>,
    /// The metadata covers chosen topics only, so nothing can be called unassigned.
    pub(crate) some_topics_only: bool,
    /// The log dirs list those topics only, and no folder was walked.
    pub(crate) disks_skimmed: bool,
    pub(crate) warnings: Vec<String>,
}

/// What one broker and its agent said. Kafka's parts are None for a broker that was down.
#[derive(Debug, Default)]
pub(crate) struct Reading {
    pub(crate) host: Option<String>,
    pub(crate) rack: Option<String>,
    pub(crate) agent: AgentAnswer,
    /// Read after the agent's report, and so the newer of the two.
    pub(crate) log_dirs: Option<Result<Vec<LogDirInfo>, String>>,
    /// The value of `cordoned.log.dirs`.
    pub(crate) cordoned: Option<Result<String, String>>,
    pub(crate) throttles: Throttles,
    /// How long its `-delete` folders wait.
    pub(crate) folder_delete_delay: Option<Duration>,
    pub(crate) skips_uploaded: bool,
}
