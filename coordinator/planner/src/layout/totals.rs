//! The sums over all disks by which layouts are compared.

use crate::inbound::Inbound;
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
    /// The inbound traffic that is outside its band.
    pub traffic_above: f64,
    pub traffic_below: f64,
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

    pub(super) fn count_broker(&mut self, inbound: &Inbound, rate: f64, sign: f64) {
        let penalty = sign * inbound.penalty(rate);
        self.cost += penalty;
        self.penalty += penalty;
        self.traffic_above += sign * inbound.above(rate);
        self.traffic_below += sign * inbound.below(rate);
    }

    pub(crate) fn traffic_outside(&self) -> f64 {
        self.traffic_above + self.traffic_below
    }

    pub(crate) fn is_in_band(&self) -> bool {
        self.reached() == 2
    }

    /// Reaching the disks' band beats any saving, and so does reaching the traffic's after it.
    pub(crate) fn beats(&self, other: &Self) -> bool {
        if self.reached() == other.reached() { self.cost < other.cost } else { self.reached() > other.reached() }
    }

    /// How many of the two bands are reached, in their order.
    fn reached(&self) -> u8 {
        if self.above == 0.0 && self.below == 0.0 { 1 + u8::from(self.traffic_outside() == 0.0) } else { 0 }
    }
}
