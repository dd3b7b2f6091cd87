//! Why a run stops, and what it leaves for the operator to know.

use ballast_formats::text::printable;
use ballast_model::{BrokerId, TopicPartition};
use serde::{Deserialize, Serialize};

use crate::Setting;

/// A journal stores it as the sentence that it displays.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(from = "String", into = "String")]
pub enum StopReason {
    #[error("`ballast cancel` was run")]
    Cancel,
    /// To a person's command.
    #[error("the command was stopped by Ctrl-C or SIGTERM")]
    Interrupt,
    /// To `run` or `serve`, as at a restart. Release 0.1.0 wrote it for a person's command too.
    #[error("Ctrl-C or SIGTERM was received")]
    Shutdown,
    #[error("this pass may not delete those records")]
    NoConsent,
    /// The run's own decision.
    #[error("{0}")]
    Fault(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Warning {
    #[error(
        "broker {broker} was down and keeps a copy of {name}, and of any other replica that this run took off it \
         meanwhile; once it is back, `ballast status` shows how to free them, or with no agent look there for folders \
         that end in -stray"
    )]
    CopyKept { broker: BrokerId, name: TopicPartition },
    #[error("broker {broker} no longer leads {name}: {}", printable(cause))]
    LeaderLost { broker: BrokerId, name: TopicPartition, cause: String },
    #[error("someone else has set {setting} to {}, and that is left as it is", printable(value))]
    Overwritten { setting: Setting, value: String },
    #[error("something else removed {setting} during a move")]
    Removed { setting: Setting },
    #[error("{setting} cannot be restored ({cause}), and goes on deleting; run: {command}")]
    StillDeleting { setting: Setting, cause: String, command: String },
    #[error("a setting could not be restored: {cause}")]
    NotRestored { cause: String },
    #[error("{setting} is left as it is, since going back to the value in the shared state would lower it")]
    WouldLower { setting: Setting },
    #[error("this process may have set throttles that its successor does not know; `ballast unthrottle` lists them")]
    Unshared,
    /// As release 0.1.0 wrote them.
    #[error("{text}")]
    #[serde(untagged)]
    Text { text: String },
}

impl From<String> for StopReason {
    fn from(stored: String) -> Self {
        let mut known = [Self::Cancel, Self::Interrupt, Self::Shutdown, Self::NoConsent].into_iter();
        known.find(|reason| reason.to_string() == stored).unwrap_or(Self::Fault(stored))
    }
}

impl From<StopReason> for String {
    fn from(reason: StopReason) -> Self {
        reason.to_string()
    }
}
