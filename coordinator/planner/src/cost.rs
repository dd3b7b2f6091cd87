//! What a layout costs, in bytes copied. The weights put the goal's aims in their order.

use crate::inbound::Inbound;
use crate::ledger::Fill;
use crate::problem::{DiskSlot, Problem};

/// A byte outside the band is worth copying this many. Beyond it, a plan would copy terabytes for a rounding error.
const OUTSIDE: f64 = 200.0;
/// A byte above the hard limit outweighs that by as much again.
const ABOVE_LIMIT: f64 = OUTSIDE * OUTSIDE;
/// Leans towards the fullest disk. It stays under one, so no byte is ever copied for this alone.
const FULLEST: f64 = 0.25;
/// What a move costs besides its bytes, as a share of how far a typical disk is outside the band. It keeps a plan
/// from ending in a long tail of tiny moves.
const PER_MOVE: f64 = 0.004;
/// The surcharge on a byte that crosses the network, and on one that takes a leader with it.
const NETWORK: f64 = 0.001;
const LEADER: f64 = 0.002;
/// The surcharge on each byte of a broker that sends or receives the whole floor; less for a smaller share.
const BUSY: f64 = 0.002;
/// What a move onto a crowded broker, or off a sparse one, costs at most, as a share of a move.
const CROWDING: f64 = 0.1;
/// The surcharge on a byte that lands this close to the hard limit, as a share of the disk. Any growth before the
/// plan runs would leave no room for it.
const NEAR_LIMIT: f64 = 0.01;
const NEAR_LIMIT_WIDTH: f64 = 0.005;

impl Fill {
    /// Replicas of one partition differ a little in size. A disk outside the band gets no credit for that, or the
    /// search would shuffle replicas between full disks to gain the difference.
    pub(crate) fn penalty(&self, disk: &DiskSlot) -> f64 {
        let (above, below) = (self.above(disk), self.below(disk));
        if above > 0.0 {
            let lean = FULLEST * above * (above / disk.capacity).min(1.0);
            OUTSIDE * (above + self.shrunk) + lean + ABOVE_LIMIT * self.above_limit(disk)
        } else if below > 0.0 {
            OUTSIDE * (below + self.grown)
        } else if self.arrivals > 0 {
            NEAR_LIMIT * (self.used + disk.in_flight + NEAR_LIMIT_WIDTH * disk.capacity - disk.limit).max(0.0)
        } else {
            0.0
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Prices {
    pub per_move: f64,
    busy: f64,
}

impl Prices {
    pub(crate) fn new(problem: &Problem<'_>) -> Self {
        let for_traffic = || problem.inbound.iter().flat_map(Inbound::needs);
        let floor = (problem.floor.0 as f64).max(for_traffic().sum::<f64>() / 2.0).max(1.0);
        // Weighted by bytes, so that it is the disks that make up the plan that count.
        let outside = || {
            problem
                .disks
                .iter()
                .map(|disk| Fill { used: disk.used, ..Fill::default() }.outside(disk))
                .chain(for_traffic())
        };
        let typical = outside().map(|bytes| bytes * bytes).sum::<f64>() / outside().sum::<f64>().max(1.0);
        Self { per_move: PER_MOVE * typical.max(1.0), busy: BUSY / floor }
    }

    /// `crowding` runs from 0, for a move that evens out counts, to 1. A move within a broker has none.
    pub(crate) fn of_move(&self, copied: f64, crowding: Option<f64>, leads: bool) -> f64 {
        let network = crowding.map_or(0.0, |crowding| NETWORK * copied + CROWDING * crowding * self.per_move);
        let leader = if leads { LEADER * copied + self.per_move / 2.0 } else { 0.0 };
        copied + self.per_move + network + leader
    }

    /// What it costs to add `change` to the bytes that one broker sends, or receives.
    pub(crate) fn of_copying(&self, copied: f64, change: f64) -> f64 {
        self.busy * change * (2.0 * copied + change)
    }
}
