//! Which of the folders that hold space for no replica may be deleted. Any of them may be the last copy of some records.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use ballast_formats::folder::FolderName;
use serde::Serialize;

use crate::{Broker, BrokerId, Diagnosis, Leftover, LeftoverKind, LogDir, Snapshot, TopicPartition};

/// Kafka cuts the end off a leftover's topic to keep the folder's name this short.
const LONGEST_NAME: usize = 255;

/// What to do about a leftover folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Keep,
    DeleteThenRestart,
    StopThenDelete,
    DeleteBeforeStart,
    Investigate,
    Wait,
}

#[derive(Debug)]
pub struct Ruling<'a> {
    pub broker: BrokerId,
    pub folder: &'a Leftover,
    pub action: Action,
    origin: Option<TopicPartition>,
}

/// What takes room in the log dirs that a broker has lost to filling, besides its replicas.
#[derive(Debug)]
pub struct Clearance<'a, 'r> {
    pub local_moves: Vec<LocalMove<'a>>,
    /// The other folders, of partitions that are whole elsewhere.
    pub spare: Vec<&'r Ruling<'a>>,
}

/// A move onto a full log dir from another of the same broker.
#[derive(Debug)]
pub struct LocalMove<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub to: &'a LogDir,
    /// Whether its `-future` copy may be deleted, which ends it.
    pub may_delete_copy: bool,
}

impl Action {
    pub fn needs_restart(self) -> bool {
        matches!(self, Self::DeleteThenRestart | Self::StopThenDelete)
    }

    pub fn deletes(self) -> bool {
        self.needs_restart() || self == Self::DeleteBeforeStart
    }
}

impl Ruling<'_> {
    /// Whether its partition is known to be healthy without it. A stray of a topic that is gone may be all that is
    /// left of it, which is nothing to decide in a hurry.
    fn is_spare(&self, snapshot: &Snapshot) -> bool {
        self.action.deletes() && self.origin.as_ref().is_some_and(|origin| snapshot.partition(origin).is_some())
    }
}

impl LocalMove<'_> {
    fn fills(&self, ruling: &Ruling<'_>) -> bool {
        ruling.folder.kind == LeftoverKind::Future
            && *self.to == ruling.folder.log_dir
            && ruling.origin.as_ref().is_some_and(|it| it.topic == self.topic && it.partition == self.partition)
    }
}

/// Grouped by action, and largest first within each. `diagnoses` are the snapshot's own.
pub fn judge<'a>(snapshot: &'a Snapshot, diagnoses: &[Diagnosis<'_>]) -> Vec<Ruling<'a>> {
    let unhealthy = diagnoses.iter().filter(|it| it.problem.is_some());
    let unhealthy: BTreeSet<_> = unhealthy.map(|it| (it.partition.id, it.topic.name.as_str())).collect();
    let mut rulings = Vec::new();
    for broker in &snapshot.brokers {
        for folder in broker.disks.iter().filter_map(|disk| disk.unassigned.as_ref()).flat_map(|all| &all.leftovers) {
            let action = action(snapshot, &unhealthy, broker, folder);
            rulings.push(Ruling { broker: broker.id, folder, action, origin: origin(folder) });
        }
    }
    rulings.sort_by_key(|ruling| (ruling.action, Reverse(ruling.folder.bytes)));
    rulings
}

pub fn clearance<'a, 'r>(
    snapshot: &'a Snapshot,
    broker: &Broker,
    full: &[&'a LogDir],
    rulings: &'r [Ruling<'a>],
) -> Clearance<'a, 'r> {
    let here = rulings.iter().filter(|it| it.broker == broker.id && full.contains(&&it.folder.log_dir));
    let mut spare: Vec<_> = here.collect();
    let local_moves = local_moves(snapshot, broker, full, &spare);
    spare.retain(|it| it.is_spare(snapshot) && !local_moves.iter().any(|local| local.fills(it)));
    Clearance { local_moves, spare }
}

/// Kafka does not report a move whose log dir is offline, so that one is known only by its leftover folder.
fn local_moves<'a>(
    snapshot: &'a Snapshot,
    broker: &Broker,
    full: &[&'a LogDir],
    rulings: &[&Ruling<'_>],
) -> Vec<LocalMove<'a>> {
    let futures: Vec<_> = rulings.iter().filter(|it| it.folder.kind == LeftoverKind::Future).collect();
    let is_online = |dir| broker.disk_of(dir).is_some_and(|disk| !disk.offline_dirs.contains(dir));
    let mut moves = Vec::new();
    for (topic, partition) in snapshot.partitions() {
        let Some(replica) = partition.replica(broker.id) else { continue };
        for &to in full {
            let local = LocalMove { topic: &topic.name, partition: partition.id, to, may_delete_copy: false };
            let folder = futures.iter().find(|it| local.fills(it));
            if folder.is_some() || replica.future_log_dir.as_ref() == Some(to) {
                let has_source = replica.log_dir.as_ref().is_some_and(|dir| dir != to && is_online(dir));
                let is_served = snapshot.in_sync(partition).next().is_some();
                let may_delete_copy = has_source && is_served && folder.is_none_or(|it| it.is_spare(snapshot));
                moves.push(LocalMove { may_delete_copy, ..local });
            }
        }
    }
    moves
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
    // Without the controller the ISR stands still, and a move that needs the folder does not show.
    if is_at_risk || snapshot.controller_silent {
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
