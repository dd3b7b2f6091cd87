//! Which of the folders that hold space for no replica may be deleted. Any of them may be the last copy of some records.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use ballast_formats::folder::FolderName;
use ballast_model::{Broker, BrokerId, Leftover, LeftoverKind, Snapshot, TopicPartition};
use serde::Serialize;

use crate::partitions::Diagnosis;

/// Kafka cuts the end off a leftover's topic to keep the folder's name this short.
const LONGEST_NAME: usize = 255;

/// What to do about a leftover folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FolderAction {
    Keep,
    DeleteThenRestart,
    StopThenDelete,
    DeleteBeforeStart,
    Investigate,
    Wait,
}

#[derive(Debug, Clone)]
pub struct JudgedFolder<'a> {
    pub broker: BrokerId,
    pub folder: &'a Leftover,
    pub action: FolderAction,
    pub(crate) origin: Option<TopicPartition>,
}

impl FolderAction {
    pub fn needs_restart(self) -> bool {
        matches!(self, Self::DeleteThenRestart | Self::StopThenDelete)
    }

    pub fn deletes(self) -> bool {
        self.needs_restart() || self == Self::DeleteBeforeStart
    }
}

impl JudgedFolder<'_> {
    /// Whether its partition is known to be healthy without it. A stray of a topic that is gone may be all that is
    /// left of it, which is nothing to decide in a hurry.
    pub(crate) fn is_spare(&self, snapshot: &Snapshot) -> bool {
        self.action.deletes() && self.origin.as_ref().is_some_and(|origin| snapshot.partition(origin).is_some())
    }
}

/// Grouped by action, and largest first within each. `diagnoses` are the snapshot's own.
pub(crate) fn judge<'a>(snapshot: &'a Snapshot, diagnoses: &[Diagnosis<'_>]) -> Vec<JudgedFolder<'a>> {
    let unhealthy = diagnoses.iter().filter(|it| it.problem.is_some());
    let unhealthy: BTreeSet<_> = unhealthy.map(|it| (it.partition.id, it.topic.name.as_str())).collect();
    let mut folders = Vec::new();
    for broker in &snapshot.brokers {
        for folder in broker.disks.iter().filter_map(|disk| disk.unassigned.as_ref()).flat_map(|all| &all.leftovers) {
            let action = action(snapshot, &unhealthy, broker, folder);
            folders.push(JudgedFolder { broker: broker.id, folder, action, origin: origin(folder) });
        }
    }
    folders.sort_by_key(|judged| (judged.action, Reverse(judged.folder.bytes)));
    folders
}

fn action(
    snapshot: &Snapshot,
    unhealthy: &BTreeSet<(i32, &str)>,
    broker: &Broker,
    leftover: &Leftover,
) -> FolderAction {
    if leftover.kind == LeftoverKind::Delete {
        return FolderAction::Wait;
    }
    let Some(origin) = origin(leftover) else { return FolderAction::Investigate };
    let may_be_cut = leftover.name.len() >= LONGEST_NAME;
    let is_at_risk = unhealthy.range((origin.partition, origin.topic.as_str())..).next().is_some_and(|&(id, topic)| {
        id == origin.partition && (topic == origin.topic || may_be_cut && topic.starts_with(&origin.topic))
    });
    // Kafka itself has disowned a stray. For the others there is only the assignment to go by.
    let is_stray = leftover.kind == LeftoverKind::Stray;
    // In an outage, nothing is offered unless its partition is seen to be whole.
    let is_disowned = is_stray && broker.alive;
    // Without the controller the ISR stands still, and a move that needs the folder does not show.
    if is_at_risk || snapshot.controller_silent {
        FolderAction::Keep
    } else if !is_disowned && snapshot.partition(&origin).is_none() {
        FolderAction::Investigate
    } else if !broker.alive {
        FolderAction::DeleteBeforeStart
    } else if is_stray {
        FolderAction::DeleteThenRestart
    } else {
        FolderAction::StopThenDelete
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
