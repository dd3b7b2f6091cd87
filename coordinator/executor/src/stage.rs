//! How far one move, or one cut, has got.

use std::fmt;

use ballast_model::BrokerId;
use serde::{Deserialize, Serialize};

use crate::{Outcome, Task};

#[derive(Debug, Clone, PartialEq)]
pub enum Stage {
    Waiting,
    /// A remedy for a stuck follower. Once it has an effect, it is being undone.
    Trying {
        remedy: Remedy,
        effect: Option<Effect>,
    },
    Started {
        accepted: bool,
        backing_out: Option<String>,
    },
    Ended(Outcome),
}

#[derive(Debug, Clone, PartialEq)]
pub enum CutStage {
    Waiting,
    Made,
    Ended(Outcome),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    Resubmit,
    /// `stand_in` is put first and elected in place of `leader`.
    Election {
        leader: BrokerId,
        stand_in: BrokerId,
    },
}

/// What came of a remedy. It takes effect once the partition is back as it was.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Freed,
    /// The next remedy is due.
    Failed(String),
    /// No other remedy is to be tried.
    Over(Outcome),
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resubmit => f.write_str("resubmitting its list"),
            Self::Election { stand_in, .. } => write!(f, "an election of broker {stand_in}"),
        }
    }
}

impl Remedy {
    /// The replica list that it needs.
    pub fn list(self, task: &Task) -> Vec<BrokerId> {
        let mut list = task.from.clone();
        if let Self::Election { stand_in, .. } = self {
            list.sort_by_key(|&broker| broker != stand_in);
        }
        list
    }
}
