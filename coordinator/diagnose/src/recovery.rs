//! What stands between a broker or log dir that a full disk has stopped and its return.

use ballast_model::{Broker, BrokerId, Bytes, Disk, LeftoverKind, LogDir, Partition, Snapshot, Topic};
use serde::Serialize;

use crate::full_disks::{disks_lost_to_filling, writable_bytes};
use crate::leftovers::JudgedFolder;

#[derive(Debug, Serialize)]
pub struct Recovery<'a> {
    pub broker: BrokerId,
    /// If so, only these log dirs are offline.
    pub alive: bool,
    pub log_dirs: Vec<&'a LogDir>,
    pub free_bytes: Bytes,
    /// The moves onto this broker, which would fill it again. Those between its own log dirs come last.
    pub pending_moves: Vec<PendingMove<'a>>,
    #[serde(skip)]
    pub disks: Vec<&'a Disk>,
    /// The other folders there, of partitions that are whole elsewhere.
    #[serde(skip)]
    pub spare_folders: Vec<JudgedFolder<'a>>,
}

#[derive(Debug, Serialize)]
pub struct PendingMove<'a> {
    pub topic: &'a str,
    pub partition: i32,
    /// Between log dirs, by deleting its `-future` copy.
    pub safe_to_cancel: bool,
    /// Where it is going, if it is a move between the broker's own log dirs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_dir: Option<&'a LogDir>,
}

impl PendingMove<'_> {
    fn fills(&self, judged: &JudgedFolder<'_>) -> bool {
        judged.folder.kind == LeftoverKind::Future
            && self.log_dir == Some(&judged.folder.log_dir)
            && judged.origin.as_ref().is_some_and(|it| it.topic == self.topic && it.partition == self.partition)
    }
}

pub(crate) fn survey<'a>(snapshot: &'a Snapshot, folders: &[JudgedFolder<'a>]) -> Vec<Recovery<'a>> {
    let recovery = |broker: &'a Broker| {
        let disks = Some(Vec::from_iter(disks_lost_to_filling(broker))).filter(|disks| !disks.is_empty())?;
        let log_dirs: Vec<_> = disks.iter().flat_map(|disk| &disk.log_dirs).collect();
        let here = folders.iter().filter(|it| it.broker == broker.id && log_dirs.contains(&&it.folder.log_dir));
        let mut spare_folders: Vec<_> = here.cloned().collect();
        let local = local_moves(snapshot, broker, &log_dirs, &spare_folders);
        spare_folders.retain(|it| it.is_spare(snapshot) && !local.iter().any(|local| local.fills(it)));
        let arriving = snapshot.partitions().filter(|(_, partition)| partition.adding.contains(&broker.id));
        let arriving = arriving.map(|(topic, partition)| PendingMove {
            topic: &topic.name,
            partition: partition.id,
            safe_to_cancel: is_safe_to_cancel(snapshot, topic, partition),
            log_dir: None,
        });
        let (pending_moves, free_bytes) =
            (arriving.chain(local).collect(), disks.iter().filter_map(|disk| writable_bytes(disk)).sum());
        Some(Recovery {
            broker: broker.id,
            alive: broker.alive,
            log_dirs,
            free_bytes,
            pending_moves,
            disks,
            spare_folders,
        })
    };
    snapshot.brokers.iter().filter_map(recovery).collect()
}

/// A cancel deletes every copy that the move has added, even one that the partition has come to depend on. A person
/// cancels at some later time, by when any live replica may have caught up.
fn is_safe_to_cancel(snapshot: &Snapshot, topic: &Topic, partition: &Partition) -> bool {
    let staying = snapshot.in_sync(partition).filter(|id| !partition.adding.contains(id)).count();
    let may_be_whole = |&id: &BrokerId| snapshot.is_alive(id) || snapshot.may_rely_on(partition, id);
    let original = partition.brokers().filter(|id| !partition.adding.contains(id)).count();
    let needed = if partition.adding.iter().any(may_be_whole) { topic.min_isr.unwrap_or(original) } else { 1 };
    staying >= needed.max(1)
}

/// Kafka does not report a move whose log dir is offline, so that one is known only by its leftover folder.
fn local_moves<'a>(
    snapshot: &'a Snapshot,
    broker: &Broker,
    full: &[&'a LogDir],
    folders: &[JudgedFolder<'_>],
) -> Vec<PendingMove<'a>> {
    let futures: Vec<_> = folders.iter().filter(|it| it.folder.kind == LeftoverKind::Future).collect();
    let is_online = |dir| broker.disk_of(dir).is_some_and(|disk| !disk.offline_dirs.contains(dir));
    let mut moves = Vec::new();
    for (topic, partition) in snapshot.partitions() {
        let Some(replica) = partition.replica(broker.id) else { continue };
        for &to in full {
            let local =
                PendingMove { topic: &topic.name, partition: partition.id, safe_to_cancel: false, log_dir: Some(to) };
            let folder = futures.iter().find(|it| local.fills(it));
            if folder.is_some() || replica.future_log_dir.as_ref() == Some(to) {
                let has_source = replica.log_dir.as_ref().is_some_and(|dir| dir != to && is_online(dir));
                let is_served = snapshot.in_sync(partition).next().is_some();
                let safe_to_cancel = has_source && is_served && folder.is_none_or(|it| it.is_spare(snapshot));
                moves.push(PendingMove { safe_to_cancel, ..local });
            }
        }
    }
    moves
}
