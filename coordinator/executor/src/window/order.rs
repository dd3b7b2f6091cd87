//! The order in which waiting moves are tried.

use std::collections::{BTreeMap, BTreeSet};

use ballast_model::{Lane, PlanKind};

use super::Window;
use crate::timing::FRONT;
use crate::{Task, Transfer};

/// A move keeps its lanes from those that are less urgent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    Ordinary,
    Filling,
    OverTheLimit,
}

impl Window<'_> {
    /// By wave; off disks above the hard limit, smallest first, since nothing is freed until a move ends; likewise off
    /// disks that fill by the horizon; then in the lanes that have most left to do, since those set the run's length.
    /// In the last two groups, partitions that grow fast come first.
    /// A repair keeps its plan's order, which has those nearest to losing data first.
    pub(crate) fn order(&self, armed: &BTreeSet<usize>) -> Vec<usize> {
        let mut order: Vec<usize> = self.state.waiting().iter().copied().collect();
        let backlog = self.backlog();
        order.sort_by_cached_key(|&number| {
            let task = self.state.task(number);
            let busiest =
                task.transfers.iter().flat_map(Transfer::lanes).filter_map(|lane| backlog.get(&lane)).max().copied();
            let by_size = match self.urgency(task) {
                _ if self.is_repair() => (0, 0, 0, 0),
                Urgency::OverTheLimit => (0, 0, task.bytes().0, 0),
                Urgency::Filling => (1, !self.growth_urgency(task), task.bytes().0, 0),
                Urgency::Ordinary => (2, !self.growth_urgency(task), !busiest.unwrap_or_default().0, !task.bytes().0),
            };
            (!armed.contains(&number), task.wave, by_size)
        });
        if order.len() > FRONT { self.in_turns(order, (FRONT / backlog.len().max(1)).max(1), armed) } else { order }
    }

    /// A look sees only the front of a long queue, so every lane gets a share of each stretch of it.
    fn in_turns(&self, order: Vec<usize>, share: usize, armed: &BTreeSet<usize>) -> Vec<usize> {
        let mut taken = BTreeMap::<Lane, usize>::new();
        let with_turn = |number: usize| {
            let mut place_in = |lane| *taken.entry(lane).and_modify(|count| *count += 1).or_default();
            let place = self.state.task(number).transfers.iter().flat_map(Transfer::lanes).map(&mut place_in).max();
            (if armed.contains(&number) { 0 } else { place.unwrap_or(0) / share }, number)
        };
        let mut turns: Vec<_> = order.into_iter().map(with_turn).collect();
        turns.sort_by_key(|&(turn, _)| turn);
        turns.into_iter().map(|(_, number)| number).collect()
    }

    pub(super) fn urgency(&self, task: &Task) -> Urgency {
        match () {
            () if self.is_repair() => Urgency::Ordinary,
            () if self.leaves_a_disk_over_the_limit(task) => Urgency::OverTheLimit,
            () if self.leaves_a_filling_disk(task) => Urgency::Filling,
            () => Urgency::Ordinary,
        }
    }

    fn is_repair(&self) -> bool {
        self.state.job().kind == Some(PlanKind::Repair)
    }

    fn growth_urgency(&self, task: &Task) -> u64 {
        let (job, size) = (self.state.job(), task.transfers.iter().map(|transfer| transfer.bytes).max());
        size.map_or(0, |size| job.outlook.of_partition(&task.name).growth_urgency(size, job.options.horizon()))
    }

    fn leaves_a_filling_disk(&self, task: &Task) -> bool {
        task.transfers.iter().flat_map(|transfer| &transfer.from).any(|from| self.state.job().outlook.is_filling(from))
    }

    fn leaves_a_disk_over_the_limit(&self, task: &Task) -> bool {
        let limit = self.state.job().options.hard_limit;
        let sources = task.transfers.iter().filter_map(|transfer| transfer.from.as_ref());
        let mut loads = sources.filter_map(|from| self.disks[self.disks.at(from)?].load);
        loads.any(|load| load.used > limit.of(load.capacity))
    }
}
