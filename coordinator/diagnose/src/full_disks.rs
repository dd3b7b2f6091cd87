//! Which brokers and log dirs a full disk has stopped.

use ballast_model::{Broker, Bytes, Disk, Percent};

/// A broker that exits lets go of files that it had deleted, so a disk that filled may have a little room again:
/// up to this share of it, and no more than two segments of the default size.
const FULL_WITHIN: (Percent, Bytes) = (Percent(1.0), Bytes::gib(2));

/// Kafka exits when the disk of its metadata log fills, or its last disk. Only an agent can see a dead broker's disks,
/// so without one this is false.
pub(crate) fn is_down_with_full_disk(broker: &Broker) -> bool {
    // Where the folders were not listed, any disk may be the one.
    let is_vital = |disk: &Disk| disk.unassigned.as_ref().is_none_or(|it| it.metadata_log_bytes > Bytes::ZERO);
    let full = || broker.disks.iter().filter(|disk| is_full(disk));
    !broker.alive && (full().any(is_vital) || (!broker.disks.is_empty() && full().count() == broker.disks.len()))
}

/// The full disks that keep it down, or keep a log dir of it offline.
pub fn disks_lost_to_filling(broker: &Broker) -> impl Iterator<Item = &Disk> {
    let is_down = is_down_with_full_disk(broker);
    broker.disks.iter().filter(move |disk| is_full(disk) && (is_down || !disk.offline_dirs.is_empty()))
}

/// What the filesystem itself has left. Passing a `--capacity` stops no write.
pub(crate) fn writable_bytes(disk: &Disk) -> Option<Bytes> {
    let measured = disk.measured.as_ref().and_then(|measured| measured.free_bytes);
    measured.or_else(|| Some(disk.capacity_bytes?.saturating_sub(disk.used_bytes?)))
}

/// Whether it has so little room that a write has probably failed.
pub(crate) fn is_full(disk: &Disk) -> bool {
    let (share, most) = FULL_WITHIN;
    let capacity = disk.capacity_bytes.filter(|&capacity| capacity > Bytes::ZERO);
    capacity.zip(writable_bytes(disk)).is_some_and(|(capacity, free)| free <= share.of(capacity).min(most))
}
