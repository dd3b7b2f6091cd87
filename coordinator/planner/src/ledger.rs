//! The room on each disk and in each pool, as a plan's moves leave it. The search and the placer both keep one.

use ballast_model::Band;

use crate::problem::{DiskId, DiskSlot, Problem, bytes};

#[derive(Clone)]
pub(crate) struct Ledger {
    fills: Vec<Fill>,
    /// What each pool may still be given.
    pool_room: Vec<f64>,
    /// For each pool, the most that any of its disks keeps for the log cleaner.
    pool_cleaner_room: Vec<f64>,
}

impl Ledger {
    pub(crate) fn new(problem: &Problem<'_>) -> Self {
        Self {
            fills: problem.disks.iter().map(|disk| Fill { used: disk.used, ..Fill::default() }).collect(),
            pool_room: problem.pool_room.clone(),
            pool_cleaner_room: vec![0.0; problem.pool_room.len()],
        }
    }

    #[inline]
    pub(crate) fn fill(&self, disk: DiskId) -> Fill {
        self.fills[disk]
    }

    /// The disk's pool follows.
    pub(crate) fn set(&mut self, problem: &Problem<'_>, disk: DiskId, fill: Fill) {
        let before = std::mem::replace(&mut self.fills[disk], fill);
        let Some(pool) = problem.disks[disk].pool else { return };
        self.pool_room[pool] -= fill.arriving - before.arriving;
        if fill.cleaner_room != before.cleaner_room {
            let members = problem.disks.iter().zip(&self.fills).filter(|(slot, _)| slot.pool == Some(pool));
            self.pool_cleaner_room[pool] = members.map(|(_, fill)| fill.cleaner_room).fold(0.0, f64::max);
        }
    }

    /// Whether a pool has room for more copies, and for the log cleaner's work on the largest.
    pub(crate) fn pool_takes(&self, pool: usize, size: f64, cleaner_room: f64) -> bool {
        size + cleaner_room.max(self.pool_cleaner_room[pool]) <= self.pool_room[pool]
    }
}

/// How full a disk is once the moves are made.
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
}
