//! All that a run needs from outside. Kafka and the simulation each implement it.

use std::collections::BTreeMap;
use std::time::Duration;

use ballast_model::{BrokerId, CutOffset, Place, Rate, RetentionLimit, Snapshot, Topic, TopicPartition};

use crate::RequestError;
use crate::{Key, Owner, Progress, Record, Setting, StopReason, Value};

/// One owner's throttle and retention settings.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reading {
    /// A key that is absent is unset.
    Values(BTreeMap<Key, Value>),
    /// The topic does not exist.
    Gone,
    Failed(RequestError),
}

/// A partition's new list of replicas.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Assignment {
    pub name: TopicPartition,
    pub replicas: Vec<BrokerId>,
    pub changes_factor: bool,
}

/// A call that changes the cluster is sent at most once. One that takes a list answers for each item, in order.
pub trait Cluster {
    /// Every broker and disk, with these partitions, which are sorted, and all that are being reassigned; or with all.
    /// The running moves come from the controller, and the sizes from each broker. The rest may lag.
    fn observe(&mut self, partitions: Option<&[TopicPartition]>) -> Result<Snapshot, RequestError>;

    fn reassign(&mut self, assignments: &[Assignment]) -> Vec<Result<(), RequestError>>;

    /// Succeeds where nothing was running, too.
    fn cancel(&mut self, names: &[TopicPartition]) -> Vec<Result<(), RequestError>>;

    /// Makes each first replica lead, if it is in sync. Succeeds where it leads already, too.
    fn elect(&mut self, names: &[TopicPartition]) -> Vec<Result<(), RequestError>>;

    /// False under KRaft.
    fn uses_zookeeper(&mut self) -> Result<bool, RequestError>;

    /// Moves brokers' replicas to log dirs. For a replica that does not exist yet, the broker remembers the log dir.
    fn pin(&mut self, pins: &[(TopicPartition, Place)]) -> Vec<Result<(), RequestError>>;

    /// A topic with its sizes and its history, marked for this limit. None if it does not exist.
    fn history(&mut self, topic: &str, limit: Option<RetentionLimit>) -> Result<Option<Topic>, RequestError>;

    /// Deletes a partition's records before an offset, for good.
    fn delete_records(&mut self, name: &TopicPartition, keep_from: CutOffset) -> Result<(), RequestError>;

    /// One reading for each owner, in order.
    fn read_settings(&mut self, owners: &[Owner]) -> Vec<Reading>;

    /// None removes the override. No other setting of the owner is touched.
    fn write_settings(&mut self, writes: &[(Setting, Option<String>)]) -> Vec<Result<(), RequestError>>;
}

pub trait Journal {
    /// Returns once the records would survive a power cut. After a failure it is not called again.
    fn append(&mut self, records: &[Record]) -> std::io::Result<()>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Command {
    /// Back out.
    Cancel(StopReason),
    Throttle(Rate),
    /// Stay for the moves that were left running, even with no other work.
    Guard,
    /// Stay for them no longer.
    Release,
    /// A person at this process wants the next command obeyed, even if the lease is in doubt.
    Insist,
}

/// Whether this process may change the cluster.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Standing {
    /// It does, and whoever took over now would know every record so far. Or else nobody can take over.
    Holds,
    /// It cannot tell, for this reason.
    InDoubt(String),
    /// By this process.
    Replaced(String),
}

/// The process around a run: its clock and its operator.
pub trait Host {
    /// From any fixed start. It never runs backwards.
    fn now(&self) -> Duration;

    /// Returns after `longest`, or sooner with a command.
    fn wait(&mut self, longest: Duration) -> Option<Command>;

    /// Every record, whether or not the journal took it.
    fn tell(&mut self, records: &[Record]);

    fn show(&mut self, progress: &Progress);

    /// Asked before each look and each change.
    fn standing(&mut self) -> Standing {
        Standing::Holds
    }
}
