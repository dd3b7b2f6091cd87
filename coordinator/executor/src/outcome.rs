//! How a move or a cut ended.

use std::fmt;

use ballast_formats::text::printable;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "result", content = "reason", rename_all = "snake_case")]
pub enum Outcome {
    /// The metadata shows exactly the target, in sync and in the named log dirs.
    Done,
    /// Its stuck followers are in sync, by the remedy that this names, and nothing was moved.
    Freed(String),
    /// It was so already.
    InPlace,
    /// The run changed nothing of it, or the partition is gone.
    Skipped(String),
    /// It is back as it was.
    Cancelled(String),
    /// It is neither as it was nor as planned.
    Unfinished(String),
    /// Kafka is still moving it, because a cancel would be unsafe or cannot be sent.
    LeftRunning(String),
}

impl Outcome {
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Done | Self::Freed(_) | Self::InPlace)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Done => f.write_str("done"),
            Self::Freed(remedy) => write!(f, "done: {}", printable(remedy)),
            Self::InPlace => f.write_str("already in place"),
            Self::Skipped(reason) => write!(f, "skipped: {}", printable(reason)),
            Self::Cancelled(reason) => write!(f, "cancelled: {}", printable(reason)),
            Self::Unfinished(reason) => write!(f, "unfinished: {}", printable(reason)),
            Self::LeftRunning(reason) => write!(f, "left running: {}", printable(reason)),
        }
    }
}
