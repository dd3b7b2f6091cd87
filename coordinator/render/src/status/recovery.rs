//! The steps that bring back a broker or log dir that a full disk has stopped.

use std::collections::BTreeMap;

use ballast_formats::text::shell_word;
use ballast_model::leftovers::{Clearance, LocalMove, Ruling, clearance};
use ballast_model::{Broker, BrokerId, Bytes, Disk, LogDir, Snapshot};
use serde::Serialize;

use super::StatusFlags;
use super::leftovers::LeftoverStatus;
use crate::layout::count;

/// Enough to act on. The JSON has them all.
const MOST_NAMED: usize = 5;
/// The length of the id in a `-future` folder's name. A `*` for it could match another topic's folder.
const FOLDER_ID_LENGTH: usize = 32;

#[derive(Debug, Serialize)]
pub(crate) struct Recovery<'a> {
    pub broker: BrokerId,
    /// If so, only these log dirs are offline.
    pub alive: bool,
    pub log_dirs: Vec<&'a LogDir>,
    pub free_bytes: Bytes,
    /// The moves onto this broker, which would fill it again.
    pub pending_moves: Vec<PendingMove<'a>>,
    /// In order.
    pub steps: Vec<Step>,
}

#[derive(Debug, Serialize)]
pub(crate) struct PendingMove<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub safe_to_cancel: bool,
    /// Where it is going, if it is a move between the broker's own log dirs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_dir: Option<&'a LogDir>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Step {
    pub text: String,
    pub commands: Vec<String>,
}

pub(super) fn survey<'a>(snapshot: &'a Snapshot, rulings: &[Ruling<'a>], flags: &StatusFlags) -> Vec<Recovery<'a>> {
    let stopped: Vec<_> = snapshot.brokers.iter().filter(|it| it.disks_lost_to_filling().next().is_some()).collect();
    if stopped.is_empty() {
        return Vec::new();
    }
    let mut pending = pending_moves(snapshot);
    let recovery = |broker: &'a Broker| {
        let disks: Vec<_> = broker.disks_lost_to_filling().collect();
        let log_dirs: Vec<_> = disks.iter().flat_map(|disk| &disk.log_dirs).collect();
        let mut pending_moves = pending.remove(&broker.id).unwrap_or_default();
        let Clearance { local_moves, spare } = clearance(snapshot, broker, &log_dirs, rulings);
        let local: Vec<_> = local_moves.into_iter().map(PendingMove::local).collect();
        let spare: Vec<_> = spare.into_iter().map(LeftoverStatus::of).collect();
        let steps = [
            cancel(&pending_moves, flags),
            broker.alive.then(|| stop(broker.id)),
            end_local_moves(broker.id, &local),
            keep_local_moves(broker.id, &local, flags),
            remove_deleted_files(broker.id, &disks),
            Some(free_space(&disks)),
            delete(broker.id, &spare),
            Some(start(broker.id, flags)),
        ];
        pending_moves.extend(local);
        let free_bytes = disks.iter().filter_map(|disk| disk.writable_bytes()).sum();
        let steps = if snapshot.controller_silent {
            vec![controller_first(flags)]
        } else {
            steps.into_iter().flatten().collect()
        };
        Recovery { broker: broker.id, alive: broker.alive, log_dirs, free_bytes, pending_moves, steps }
    };
    stopped.into_iter().map(recovery).collect()
}

fn controller_first(flags: &StatusFlags) -> Step {
    let text = "Bring the controller back first, since a move that cannot be seen now would fill the disk again. \
                Then this gives the other steps:";
    Step { text: text.to_owned(), commands: vec![flags.status()] }
}

fn pending_moves(snapshot: &Snapshot) -> BTreeMap<BrokerId, Vec<PendingMove<'_>>> {
    let mut onto: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (topic, partition) in snapshot.partitions() {
        for &broker in &partition.adding {
            let safe_to_cancel = snapshot.is_safe_to_cancel(topic, partition);
            let pending = PendingMove { topic: &topic.name, partition: partition.id, safe_to_cancel, log_dir: None };
            onto.entry(broker).or_default().push(pending);
        }
    }
    onto
}

impl<'a> PendingMove<'a> {
    fn local(LocalMove { topic, partition, to, may_delete_copy }: LocalMove<'a>) -> Self {
        Self { topic, partition, safe_to_cancel: may_delete_copy, log_dir: Some(to) }
    }
}

fn cancel(moves: &[PendingMove<'_>], flags: &StatusFlags) -> Option<Step> {
    let (safe, unsafe_moves): (Vec<_>, Vec<_>) = moves.iter().partition(|it| it.safe_to_cancel);
    let mut sentences = Vec::new();
    let mut commands = Vec::new();
    if !unsafe_moves.is_empty() {
        sentences.push(format!("Do NOT cancel the move of {}: that could delete the last copy.", named(&unsafe_moves)));
    }
    if !safe.is_empty() {
        sentences.push(format!(
            "First cancel the move of {}, or it fills the disk again. The first command is for Ballast's own run, \
             the second for a FILE that lists only these. The second can leave a list reordered, with a new \
             preferred leader. The third puts the order back, given the ORIGINAL lists that --execute printed; run \
             it only if the brokers are the same again, or it starts a copy. Then run status again: what had \
             arrived can be deleted.",
            named(&safe)
        ));
        commands.push(format!("ballast cancel {}", flags.run));
        commands.push(format!(
            "kafka-reassign-partitions.sh {} --cancel --preserve-throttles --reassignment-json-file FILE",
            flags.stock
        ));
        commands.push(execute("ORIGINAL", flags));
    }
    (!moves.is_empty()).then(|| Step { text: sentences.join(" "), commands })
}

fn execute(file: &str, flags: &StatusFlags) -> String {
    format!("kafka-reassign-partitions.sh {} --execute --additional --reassignment-json-file {file}", flags.stock)
}

/// Only a running broker takes a cancel, and by then it is copying again.
fn end_local_moves(broker: BrokerId, moves: &[PendingMove<'_>]) -> Option<Step> {
    let safe: Vec<_> = moves.iter().filter(|it| it.safe_to_cancel).collect();
    let remove = |it: &&PendingMove<'_>| {
        let stem = format!("{}/{}-{}.", it.log_dir?.as_str().trim_end_matches('/'), it.topic, it.partition);
        Some(format!("rm -r {}{}-future", shell_word(&stem), "?".repeat(FOLDER_ID_LENGTH)))
    };
    let text = format!(
        "End the move of {} between broker {broker}'s own log dirs, or it fills the disk again. Once the process has \
         ended, delete the unfinished copy; the replica stays where it was:",
        named(&safe)
    );
    (!safe.is_empty()).then(|| Step { text, commands: safe.iter().filter_map(remove).collect() })
}

fn keep_local_moves(broker: BrokerId, moves: &[PendingMove<'_>], flags: &StatusFlags) -> Option<Step> {
    let kept: Vec<_> = moves.iter().filter(|it| !it.safe_to_cancel).collect();
    let text = format!(
        "Do NOT delete the -future folder of {}: it may be the last copy. That move between log dirs goes on when \
         broker {broker} starts, so free room for all of it. Or, once the replica is seen in sync in its old log \
         dir, cancel it with a FILE that keeps the replicas and names that dir in log_dirs:",
        named(&kept)
    );
    (!kept.is_empty()).then(|| Step { text, commands: vec![execute("FILE", flags)] })
}

fn named(moves: &[&PendingMove<'_>]) -> String {
    let names = moves.iter().take(MOST_NAMED).map(|it| shell_word(&format!("{}-{}", it.topic, it.partition)));
    let names = names.collect::<Vec<_>>().join(", ");
    match moves.len().saturating_sub(MOST_NAMED) {
        0 => names,
        more => format!("{names} and {more} more (--json lists them)"),
    }
}

fn stop(broker: BrokerId) -> Step {
    let text = format!(
        "Stop broker {broker}, once what it still serves is in sync elsewhere. The log dir stays offline until a \
         restart, whatever is freed."
    );
    Step { text, commands: Vec::new() }
}

/// A broker that stops unlinks nothing more, so what it had dropped in its last minute stays.
fn remove_deleted_files(broker: BrokerId, disks: &[&Disk]) -> Option<Step> {
    let holding = || disks.iter().filter(|disk| disk.deleted_file_bytes() > Bytes::ZERO);
    let log_dirs = holding().flat_map(|disk| &disk.log_dirs).filter(|dir| dir.as_str().starts_with('/'));
    let remove = |dir: &LogDir| {
        let inside = shell_word(&format!("{}/", dir.as_str().trim_end_matches('/')));
        format!("find {inside} -mindepth 2 -maxdepth 2 -type f -name '*.deleted' -delete")
    };
    let commands: Vec<_> = log_dirs.map(remove).collect();
    let text = format!(
        "On broker {broker}, once its process has ended, delete the .deleted files ({}). Kafka has already dropped \
         them from its logs:",
        holding().map(|disk| disk.deleted_file_bytes()).sum::<Bytes>()
    );
    (!commands.is_empty()).then_some(Step { text, commands })
}

fn free_space(disks: &[&Disk]) -> Step {
    let outside: Bytes = disks.iter().filter_map(|disk| disk.unassigned.as_ref()?.unseen_bytes).sum();
    let seen = if outside > Bytes::ZERO { format!(" (up to {outside} outside the log dirs)") } else { String::new() };
    let text = format!(
        "Free space: grow the volume, or remove files that are not Kafka's{seen}. Never delete a replica's folder or \
         segments, which may be the last copy, nor __cluster_metadata-0."
    );
    Step { text, commands: Vec::new() }
}

fn delete(broker: BrokerId, spare: &[LeftoverStatus<'_>]) -> Option<Step> {
    let bytes: Bytes = spare.iter().filter_map(|it| it.bytes).sum();
    let text = format!(
        "On broker {broker}, once its process has ended, delete {} ({bytes}) of partitions that are whole elsewhere:",
        count(spare.len(), "leftover folder")
    );
    (!spare.is_empty()).then(|| Step { text, commands: spare.iter().filter_map(|it| it.command.clone()).collect() })
}

fn start(broker: BrokerId, flags: &StatusFlags) -> Step {
    let text = format!(
        "Start broker {broker}; it needs room for all that it has missed. Once it is in sync, this says how to \
         move data off it:"
    );
    Step { text, commands: vec![flags.status()] }
}
