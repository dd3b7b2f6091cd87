//! Whether a disk is too full because of what no move can free.

use ballast_model::{Bytes, Percent};

use crate::{DiskState, DiskStatus, Findings};

/// What ext4 keeps back by default. It counts as used, and there is nothing to delete.
const RESERVED: Percent = Percent(5.0);
/// Less than this is not worth a search while a disk fills.
const LEAST: Percent = Percent(3.0);

/// Leftovers and other files that make up half or more of what a disk must shed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Clutter {
    pub leftover_bytes: Bytes,
    /// Without an agent, leftovers count here too.
    pub other_bytes: Bytes,
    /// What is taken for the filesystem's reserve, and so is in neither.
    pub reserved_bytes: Bytes,
    pub used_without: Percent,
    /// Whether the disk has nothing to shed without them.
    pub is_whole_excess: bool,
}

impl Findings<'_> {
    pub fn clutter(&self, disk: &DiskStatus<'_>) -> Option<Clutter> {
        matches!(disk.state, DiskState::AboveHardLimit | DiskState::AboveBand).then_some(())?;
        let (used, capacity) = (disk.used_bytes?, disk.capacity_bytes?);
        let (leftover_bytes, seen, unseen) = match &disk.unassigned {
            Some(it) => (it.leftover_bytes, it.other_files_bytes, it.unseen_bytes.unwrap_or_default()),
            None if disk.has_uncounted_replicas => return None,
            None => (Bytes::ZERO, Bytes::ZERO, used.saturating_sub(disk.replica_bytes)),
        };
        let reserved_bytes = unseen.min(RESERVED.of(capacity));
        let other_bytes = seen + unseen.saturating_sub(reserved_bytes);
        let bytes = leftover_bytes + other_bytes;
        let excess = used.saturating_sub(self.band.high.of(capacity).min(self.hard_limit.of(capacity)));
        (bytes >= LEAST.of(capacity) && bytes + bytes >= excess).then(|| Clutter {
            leftover_bytes,
            other_bytes,
            reserved_bytes,
            used_without: used.saturating_sub(bytes).percent_of(capacity),
            is_whole_excess: bytes >= excess,
        })
    }
}
