//! What a layout costs, in bytes copied. The weights put the goal's aims in their order.

use ballast_model::Band;

use crate::problem::{DiskSlot, Problem, bytes};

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
const BRIM: f64 = 0.01;
const BRIM_WIDTH: f64 = 0.005;

/// How full a disk is in a layout.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Fill {
    pub used: f64,
    /// By how much the replicas that it receives are smaller, or larger, than those that they replace.
    pub shrunk: f64,
    pub grown: f64,
    pub arrivals: i32,
    pub arriving: f64,
    /// The most that the log cleaner needs for one of the arrivals. It counts for the hard limit alone.
    pub cleaner_room: f64,
}

impl Fill {
    /// `sign` is 1 to make a move and -1 to take it back.
    pub(crate) fn giving(self, freed: f64, sign: f64) -> Self {
        Self { used: self.used - sign * freed, ..self }
    }

    pub(crate) fn taking(self, freed: f64, copied: f64, sign: f64) -> Self {
        Self {
            used: self.used + sign * copied,
            shrunk: self.shrunk + sign * (freed - copied).max(0.0),
            grown: self.grown + sign * (copied - freed).max(0.0),
            arrivals: self.arrivals + sign as i32,
            arriving: self.arriving + sign * copied,
            ..self
        }
    }

    pub(crate) fn cleaning(self, room: f64) -> Self {
        Self { cleaner_room: self.cleaner_room.max(room), ..self }
    }

    pub(crate) fn above(&self, disk: &DiskSlot) -> f64 {
        (self.used - disk.high).max(0.0)
    }

    pub(crate) fn below(&self, disk: &DiskSlot) -> f64 {
        (disk.low - self.used).max(0.0)
    }

    pub(crate) fn outside(&self, disk: &DiskSlot) -> f64 {
        self.above(disk) + self.below(disk)
    }

    pub(crate) fn is_settled(&self, disk: &DiskSlot) -> bool {
        bytes(self.outside(disk)) <= Band::SETTLED_WITHIN.of(bytes(disk.capacity))
    }

    pub(crate) fn above_limit(&self, disk: &DiskSlot) -> f64 {
        (self.used - disk.limit).max(0.0)
    }

    /// It receives a copy and ends past the hard limit, or too near it for the log cleaner.
    pub(crate) fn is_overfull(&self, disk: &DiskSlot) -> bool {
        self.arrivals > 0 && self.used + disk.in_flight + self.cleaner_room > disk.limit
    }

    /// It cannot take all of its copies until some of its own replicas have left.
    pub(crate) fn is_tight(&self, disk: &DiskSlot) -> bool {
        self.arrivals > 0 && disk.used + disk.in_flight + self.arriving + self.cleaner_room > disk.limit
    }

    /// Replicas of one partition differ a little in size. A disk outside the band gets no credit for that, or the
    /// search would shuffle replicas between full disks to harvest the difference.
    pub(crate) fn penalty(&self, disk: &DiskSlot) -> f64 {
        let (above, below) = (self.above(disk), self.below(disk));
        if above > 0.0 {
            let lean = FULLEST * above * (above / disk.capacity).min(1.0);
            OUTSIDE * (above + self.shrunk) + lean + ABOVE_LIMIT * self.above_limit(disk)
        } else if below > 0.0 {
            OUTSIDE * (below + self.grown)
        } else if self.arrivals > 0 {
            BRIM * (self.used + disk.in_flight + BRIM_WIDTH * disk.capacity - disk.limit).max(0.0)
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
        let floor = (problem.floor.0 as f64).max(1.0);
        // Weighted by bytes, so that it is the disks that make up the plan that count.
        let outside = || problem.disks.iter().map(|disk| Fill { used: disk.used, ..Fill::default() }.outside(disk));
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
    pub(crate) fn of_traffic(&self, traffic: f64, change: f64) -> f64 {
        self.busy * change * (2.0 * traffic + change)
    }
}
