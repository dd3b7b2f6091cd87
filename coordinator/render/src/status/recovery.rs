//! The steps that bring back a broker or log dir that a full disk has stopped.

use std::collections::BTreeMap;

use ballast_formats::text::shell_word;
use ballast_model::{Broker, BrokerId, Bytes, Disk, LogDir, Partition, Snapshot, Topic};
use serde::Serialize;

use super::StatusFlags;
use super::leftovers::LeftoverStatus;
use crate::layout::count;

/// Enough to act on. The JSON has them all.
const MOST_NAMED: usize = 5;

#[derive(Debug, Serialize)]
pub(super) struct Recovery<'a> {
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
pub(super) struct PendingMove<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub safe_to_cancel: bool,
}

#[derive(Debug, Serialize)]
pub(super) struct Step {
    pub text: String,
    pub commands: Vec<String>,
}

pub(super) fn survey<'a>(
    snapshot: &'a Snapshot,
    leftovers: &[LeftoverStatus<'_>],
    flags: &StatusFlags,
) -> Vec<Recovery<'a>> {
    let stopped: Vec<_> = snapshot.brokers.iter().filter(|it| it.disks_lost_to_filling().next().is_some()).collect();
    if stopped.is_empty() {
        return Vec::new();
    }
    let mut pending = pending_moves(snapshot);
    let recovery = |broker: &'a Broker| {
        let disks: Vec<_> = broker.disks_lost_to_filling().collect();
        let log_dirs: Vec<_> = disks.iter().flat_map(|disk| &disk.log_dirs).collect();
        let pending_moves = pending.remove(&broker.id).unwrap_or_default();
        let here = leftovers.iter().filter(|it| it.broker == broker.id && log_dirs.contains(&it.log_dir));
        let spare: Vec<_> = here.filter(|it| it.is_spare(snapshot)).collect();
        let steps = [
            cancel(&pending_moves, flags),
            broker.alive.then(|| stop(broker.id)),
            Some(free_space(&disks)),
            delete(broker.id, &spare),
            Some(start(broker.id, flags)),
        ];
        let free_bytes = disks.iter().filter_map(|disk| disk.writable_bytes()).sum();
        let steps = steps.into_iter().flatten().collect();
        Recovery { broker: broker.id, alive: broker.alive, log_dirs, free_bytes, pending_moves, steps }
    };
    stopped.into_iter().map(recovery).collect()
}

fn pending_moves(snapshot: &Snapshot) -> BTreeMap<BrokerId, Vec<PendingMove<'_>>> {
    let mut onto: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (topic, partition) in snapshot.partitions() {
        for &broker in &partition.adding {
            let safe_to_cancel = is_safe_to_cancel(snapshot, topic, partition);
            let pending = PendingMove { topic: &topic.name, partition: partition.id, safe_to_cancel };
            onto.entry(broker).or_default().push(pending);
        }
    }
    onto
}

/// A cancel deletes every copy that the move has added, even one that the partition has come to depend on.
fn is_safe_to_cancel(snapshot: &Snapshot, topic: &Topic, partition: &Partition) -> bool {
    let staying = snapshot.in_sync(partition).filter(|id| !partition.adding.contains(id)).count();
    let may_be_whole = |id| partition.isr.contains(id) || partition.elr.contains(id) || snapshot.elr_unknown;
    let needed = if partition.adding.iter().any(may_be_whole) { topic.min_isr.unwrap_or(2) } else { 1 };
    staying >= needed.max(1)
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
             the second for a FILE that lists only these. Then run status again: what had arrived can be deleted.",
            named(&safe)
        ));
        commands.push(format!("ballast cancel {}", flags.run));
        commands.push(format!(
            "kafka-reassign-partitions.sh {} --cancel --preserve-throttles --reassignment-json-file FILE",
            flags.stock
        ));
    }
    (!moves.is_empty()).then(|| Step { text: sentences.join(" "), commands })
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

fn free_space(disks: &[&Disk]) -> Step {
    let outside: Bytes = disks.iter().filter_map(|disk| disk.unassigned.as_ref()?.unseen_bytes).sum();
    let seen = if outside > Bytes::ZERO { format!(" (up to {outside} outside the log dirs)") } else { String::new() };
    let text = format!(
        "Free space: grow the volume, or remove files that are not Kafka's{seen}. Never delete a replica's folder or \
         segments, which may be the last copy, nor __cluster_metadata-0."
    );
    Step { text, commands: Vec::new() }
}

fn delete(broker: BrokerId, spare: &[&LeftoverStatus<'_>]) -> Option<Step> {
    let bytes: Bytes = spare.iter().filter_map(|it| it.bytes).sum();
    let text = format!(
        "On broker {broker}, once its process has ended, delete {} ({bytes}) of partitions that are whole elsewhere:",
        count(spare.len(), "leftover folder")
    );
    (!spare.is_empty()).then(|| Step { text, commands: spare.iter().filter_map(|it| it.command.clone()).collect() })
}

fn start(broker: BrokerId, flags: &StatusFlags) -> Step {
    let text = format!(
        "Start broker {broker}; it needs room for all that it has missed. Once it is in sync, move data off it:"
    );
    Step { text, commands: vec![flags.plan("")] }
}
