//! What a journal holds. Each record is written before the change that it announces.

use std::fmt;

use ballast_formats::text::printable;
use ballast_model::{Bytes, Cut, Rate, TopicPartition};
use serde::{Deserialize, Serialize};

use crate::{Claim, Effect, Outcome, Remedy, StopReason, Transfer, Warning};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Record {
    /// A setting is about to be changed, or is known to be restored.
    Claimed {
        claim: Claim,
    },
    /// A cut is about to be made, as far as it is still safe.
    Cutting {
        cut: Cut,
    },
    CutEnded {
        topic: String,
        outcome: Outcome,
    },
    /// A remedy for a stuck follower is about to be tried.
    Trying {
        name: TopicPartition,
        remedy: Remedy,
    },
    /// Its effect is known, and the order and the leader are about to be put back.
    Undoing {
        name: TopicPartition,
        effect: Effect,
    },
    /// It did not help or could not be tried, so the task waits its turn for the next.
    RemedyFailed {
        name: TopicPartition,
        reason: String,
    },
    /// A move is about to be submitted.
    Starting {
        name: TopicPartition,
        transfers: Vec<Transfer>,
    },
    /// Kafka has taken it.
    Accepted {
        name: TopicPartition,
    },
    /// Kafka never did, so it waits its turn again.
    Requeued {
        name: TopicPartition,
    },
    /// A move is about to be cancelled.
    BackingOut {
        name: TopicPartition,
        reason: String,
        /// Nothing is wrong with it but that a target is down.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        may_retry: bool,
    },
    /// That cancel is certain, and the move waits for its one further try.
    Retrying {
        name: TopicPartition,
    },
    /// A move that was left running is guarded again.
    Adopted {
        name: TopicPartition,
    },
    Ended {
        name: TopicPartition,
        outcome: Outcome,
    },
    Throttle {
        rate: Rate,
    },
    /// Nothing more starts, and what runs is cancelled.
    Stopping {
        reason: StopReason,
    },
    /// Something that the operator should know now, and that may pass.
    Notice {
        text: String,
    },
    /// Something that the operator should still know when the run has ended.
    Warning(Warning),
    /// Every move has ended. Settings may still be owed.
    Finished,
    /// Whether the topic hears of what follows before it is done. At first it does.
    Sharing {
        shared: bool,
    },
    /// Another process has the run, and all that it owed. This journal says nothing more of it.
    HandedOver,
}

impl Record {
    /// Whether it is worth a line on the operator's screen. The run's record has all of them.
    pub fn is_news(&self) -> bool {
        match self {
            Self::Claimed { claim } => claim.setting.key.is_retention(),
            _ => !matches!(
                self,
                Self::Accepted { .. } | Self::Undoing { .. } | Self::Finished | Self::Sharing { .. } | Self::HandedOver
            ),
        }
    }
}

/// One line, safe for a terminal.
impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Claimed { claim } => claim.fmt(f),
            Self::Cutting { cut } => {
                let (topic, freed) = (printable(&cut.topic), cut.freed_bytes());
                match cut.method.setting() {
                    None => write!(
                        f,
                        "deleting the oldest records of {} of {topic}'s partitions, to free {freed}",
                        cut.partitions.len()
                    ),
                    Some((key, value)) => write!(f, "lowering {key} of {topic} to {value}, to free {freed}"),
                }
            }
            Self::CutEnded { topic, outcome } => write!(f, "cut of {} {outcome}", printable(topic)),
            Self::Trying { name, remedy } => write!(f, "{name} has a stuck follower: trying {remedy}"),
            Self::Undoing { name, .. } => write!(f, "{name} gets its order and its leader back"),
            Self::RemedyFailed { name, reason } => write!(f, "{name}: {}", printable(reason)),
            Self::Starting { name, transfers } if transfers.is_empty() => {
                write!(f, "{name} starts, with nothing to copy")
            }
            Self::Starting { name, transfers } => {
                let bytes: Bytes = transfers.iter().map(|transfer| transfer.bytes).sum();
                let targets: Vec<String> = transfers.iter().map(|transfer| transfer.to.to_string()).collect();
                write!(f, "{name} starts: {bytes} to {}", targets.join(" and "))
            }
            Self::Accepted { name } => write!(f, "{name} was accepted by Kafka"),
            Self::Requeued { name } => write!(f, "{name} never reached Kafka, and waits its turn again"),
            Self::BackingOut { name, reason, .. } => write!(f, "{name} is being cancelled: {}", printable(reason)),
            Self::Retrying { name } => write!(f, "{name} is back as it was, and is tried again once its target is up"),
            Self::Adopted { name } => write!(f, "{name} was left running, and is guarded for now"),
            Self::Ended { name, outcome } => write!(f, "{name} {outcome}"),
            Self::Throttle { rate } => write!(f, "the throttle is now {rate}"),
            Self::Stopping { reason } => write!(f, "stopping: {}", printable(&reason.to_string())),
            Self::Notice { text } => f.write_str(&printable(text)),
            Self::Warning(warning) => f.write_str(&printable(&warning.to_string())),
            Self::Finished => f.write_str("the run has ended"),
            Self::Sharing { shared: true } => f.write_str("the run is shared with other machines"),
            Self::Sharing { shared: false } => f.write_str("the run is not shared with other machines"),
            Self::HandedOver => f.write_str("another process has taken the run over"),
        }
    }
}
