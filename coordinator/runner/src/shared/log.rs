//! All that the shared state needs from outside. Kafka implements it, and so does the simulation.

use std::time::Duration;

use ballast_executor::Job;
use ballast_kafka::{LogPage, LogRecord};
use jiff::Timestamp;

pub const TOPIC: &str = "__ballast";

/// The topic, and the process's clock. Every call returns within seconds.
pub trait SharedLog: Send + Sync {
    /// Succeeds if it exists already, too. Its replicas keep off the brokers that `job` empties.
    fn create(&self, job: Option<&Job>) -> Result<(), TopicError>;

    /// Returns the first record's offset. After a failure the records may still land, whole and at most once.
    fn append(&self, records: &[LogRecord]) -> Result<i64, TopicError>;

    /// From an offset, or from the start.
    fn read(&self, from: Option<i64>) -> Result<LogPage, TopicError>;

    /// From any fixed start. It goes on while the process or the machine is suspended.
    fn now(&self) -> Duration;

    /// For stamping records, and never for timing them.
    fn time(&self) -> Timestamp;

    fn sleep(&self, time: Duration);

    /// Calls `tick` beside whatever else the process does, until that returns false.
    fn repeat(&self, every: Duration, tick: Box<dyn FnMut() -> bool + Send>) -> Result<(), TopicError>;
}

/// Each reads on from "since".
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TopicError {
    #[error("topic {TOPIC} does not exist")]
    Missing,
    #[error("topic {TOPIC} was deleted or cut short while it was being read; try again")]
    Truncated,
    #[error(
        "this user lacks rights on topic {TOPIC}; grant it Create, Describe, Read and Write there, or give \
         --shared-state off"
    )]
    Denied,
    #[error("topic {TOPIC} cannot be used: {0}")]
    Refused(String),
    #[error("topic {TOPIC} cannot be reached: {0}")]
    Unavailable(String),
    #[error("topic {TOPIC} {0}; delete it while no run is under way, and Ballast creates it anew")]
    Unfit(String),
    #[error("a newer Ballast has written to topic {TOPIC}, in format version {0}; use that release")]
    Newer(u64),
}

impl TopicError {
    pub(crate) fn may_pass(&self) -> bool {
        matches!(self, Self::Missing | Self::Truncated | Self::Unavailable(_))
    }
}
