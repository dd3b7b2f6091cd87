//! A plan's moves as changes to the disks, by today's sizes.

use crate::{Bytes, DiskIndex, DiskTable, Growth, Plan, Replica, Snapshot};

/// One replica leaving a disk for another.
#[derive(Debug, Clone, Copy)]
pub struct Shift {
    pub from: Option<DiskIndex>,
    pub to: Option<DiskIndex>,
    pub freed: Bytes,
    /// What it takes up there, which for a tiered one may be more than is fetched.
    pub copied: Bytes,
    pub growth: Growth,
}

impl Plan {
    /// Empty for a file from elsewhere.
    pub fn shifts(&self, snapshot: &Snapshot, disks: &DiskTable<'_>) -> Vec<Shift> {
        let mut shifts = Vec::new();
        for origin in self.origins() {
            let Some((topic, partition)) = snapshot.topic_and_partition(&origin.name) else { continue };
            for step in &origin.moves {
                let old = step.from.as_ref().and_then(|site| partition.replica(site.broker));
                let local = old.filter(|old| old.broker == step.to.broker);
                let grown = |old: &Replica| Some(old.copy_bytes()? + partition.yet_to_grow(old));
                shifts.push(Shift {
                    from: old.and_then(|old| disks.holding(old)),
                    to: disks.at(&step.to),
                    freed: old
                        .and_then(|old| Some(old.lasting_bytes()? + partition.yet_to_grow(old)))
                        .unwrap_or_default(),
                    copied: local.map_or(partition.grown_bytes(), grown).unwrap_or_default(),
                    growth: Growth::of(topic, partition).unwrap_or_default(),
                });
            }
        }
        shifts
    }
}

impl DiskTable<'_> {
    /// What each disk holds once these and the moves in flight have ended, by [`DiskIndex`].
    pub fn used_after(&self, shifts: &[Shift]) -> Vec<Bytes> {
        let mut used: Vec<_> =
            self.iter().map(|(_, it)| it.load.map(|load| load.settled).unwrap_or_default()).collect();
        for (to, shift) in shifts.iter().filter_map(|shift| Some((shift.to?, shift))) {
            used[to.0] += shift.copied;
        }
        for (from, shift) in shifts.iter().filter_map(|shift| Some((shift.from?, shift))) {
            used[from.0] = used[from.0].saturating_sub(shift.freed);
        }
        used
    }
}
