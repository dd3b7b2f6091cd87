//! Folders that hold space for no replica, and what really frees each.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use ballast_formats::folder::FolderName;
use ballast_formats::text::shell_word;
use ballast_model::{Broker, BrokerId, Bytes, Leftover, LeftoverKind, LogDir, Snapshot, TopicPartition};
use serde::Serialize;

use super::health::Unhealthy;

/// Kafka cuts the end off a leftover's topic to keep the folder's name this short.
const LONGEST_NAME: usize = 255;

#[derive(Debug, Serialize)]
pub(crate) struct LeftoverStatus<'a> {
    pub broker: BrokerId,
    pub log_dir: &'a LogDir,
    pub name: &'a str,
    pub kind: LeftoverKind,
    pub bytes: Option<Bytes>,
    pub action: Action,
    /// To run on that broker, and only where the action is to delete.
    pub command: Option<String>,
    #[serde(skip)]
    pub origin: Option<TopicPartition>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    Keep,
    DeleteThenRestart,
    StopThenDelete,
    DeleteBeforeStart,
    Investigate,
    Wait,
}

impl LeftoverStatus<'_> {
    /// Whether its partition is known to be healthy without it. A stray of a topic that is gone may be all that is
    /// left of it, which is nothing to decide in a hurry.
    pub(super) fn is_spare(&self, snapshot: &Snapshot) -> bool {
        self.command.is_some() && self.origin.as_ref().is_some_and(|origin| snapshot.partition(origin).is_some())
    }
}

impl Action {
    pub(crate) fn steps(self) -> &'static str {
        match self {
            Self::Keep => "Keep these. Their partitions are unhealthy, so each may be the only copy of some records.",
            Self::DeleteThenRestart => {
                "Kafka never deletes a stray folder, and holds its files open. Delete it, then restart its broker: \
                 the space returns only then."
            }
            Self::StopThenDelete => {
                "These are open on a broker that has no use for them. If a fresh status still lists one, stop its \
                 broker, delete it, and start the broker."
            }
            Self::DeleteBeforeStart => {
                "Their brokers are dead. Once the process has ended, deleting these frees the space."
            }
            Self::Investigate => {
                "These belong to no partition that Ballast can see. The topic may be deleted, or new, or hidden from \
                 this user by ACLs: find out before you touch them."
            }
            Self::Wait => "A running broker removes -delete folders by itself, by default after a minute.",
        }
    }

    pub(crate) fn needs_restart(self) -> bool {
        matches!(self, Self::DeleteThenRestart | Self::StopThenDelete)
    }
}

/// Grouped by action, and largest first within each.
pub(super) fn survey<'a>(snapshot: &'a Snapshot, unhealthy: &[Unhealthy<'a>]) -> Vec<LeftoverStatus<'a>> {
    let unhealthy: BTreeSet<_> = unhealthy.iter().map(|partition| (partition.partition, partition.topic)).collect();
    let mut found = Vec::new();
    for broker in &snapshot.brokers {
        for leftover in broker.disks.iter().filter_map(|disk| disk.unassigned.as_ref()).flat_map(|all| &all.leftovers) {
            let action = action(snapshot, &unhealthy, broker, leftover);
            let Leftover { log_dir, name, kind, bytes } = leftover;
            let deletes = action.needs_restart() || action == Action::DeleteBeforeStart;
            let path = format!("{}/{name}", log_dir.as_str().trim_end_matches('/'));
            let command = deletes.then(|| format!("rm -r {}", shell_word(&path)));
            found.push(LeftoverStatus {
                broker: broker.id,
                log_dir,
                name,
                kind: *kind,
                bytes: *bytes,
                action,
                command,
                origin: origin(leftover),
            });
        }
    }
    found.sort_by_key(|leftover| (leftover.action, Reverse(leftover.bytes)));
    found
}

fn action(snapshot: &Snapshot, unhealthy: &BTreeSet<(i32, &str)>, broker: &Broker, leftover: &Leftover) -> Action {
    if leftover.kind == LeftoverKind::Delete {
        return Action::Wait;
    }
    let Some(origin) = origin(leftover) else { return Action::Investigate };
    let may_be_cut = leftover.name.len() >= LONGEST_NAME;
    let is_at_risk = unhealthy.range((origin.partition, origin.topic.as_str())..).next().is_some_and(|&(id, topic)| {
        id == origin.partition && (topic == origin.topic || may_be_cut && topic.starts_with(&origin.topic))
    });
    // Kafka itself has disowned a stray. For the others there is only the assignment to go by.
    let is_stray = leftover.kind == LeftoverKind::Stray;
    // In an outage, nothing is offered unless its partition is seen to be whole.
    let is_disowned = is_stray && broker.alive;
    if is_at_risk {
        Action::Keep
    } else if !is_disowned && snapshot.partition(&origin).is_none() {
        Action::Investigate
    } else if !broker.alive {
        Action::DeleteBeforeStart
    } else if is_stray {
        Action::DeleteThenRestart
    } else {
        Action::StopThenDelete
    }
}

/// The partition that a folder was a replica of. None for a name or path that Kafka would not have made, so that
/// no command is ever offered for one.
fn origin(leftover: &Leftover) -> Option<TopicPartition> {
    let name = leftover.name.as_str();
    let origin = match (leftover.kind, FolderName::parse(name)) {
        (LeftoverKind::Orphan, FolderName::Partition { topic, partition })
        | (LeftoverKind::Future, FolderName::Future { topic, partition }) => TopicPartition::new(topic, partition),
        (LeftoverKind::Stray, FolderName::Stray) => name.rsplit_once('.')?.0.parse().ok()?,
        _ => return None,
    };
    (!name.contains('/') && leftover.log_dir.as_str().starts_with('/')).then_some(origin)
}
