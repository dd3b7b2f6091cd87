//! The sums over all disks by which layouts are compared.

use crate::ledger::Fill;
use crate::problem::DiskSlot;

#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Totals {
    pub cost: f64,
    /// The part of the cost that is for disks outside the band.
    pub penalty: f64,
    pub copied: f64,
    pub above_limit: f64,
    pub above: f64,
    pub below: f64,
    pub overfull_disks: i32,
    pub tight_disks: i32,
}

impl Totals {
    /// `sign` is 1 to add a disk and -1 to take it out.
    #[inline]
    pub(super) fn count(&mut self, fill: &Fill, slot: &DiskSlot, sign: f64) {
        let penalty = sign * fill.penalty(slot);
        self.cost += penalty;
        self.penalty += penalty;
        self.above_limit += sign * fill.above_limit(slot);
        self.above += sign * fill.above(slot);
        self.below += sign * fill.below(slot);
        self.overfull_disks += sign as i32 * i32::from(fill.is_overfull(slot));
        self.tight_disks += sign as i32 * i32::from(fill.is_tight(slot));
    }

    pub(crate) fn is_in_band(&self) -> bool {
        self.above == 0.0 && self.below == 0.0
    }

    /// Reaching the band beats any saving.
    pub(crate) fn beats(&self, other: &Self) -> bool {
        if self.is_in_band() == other.is_in_band() { self.cost < other.cost } else { self.is_in_band() }
    }
}
