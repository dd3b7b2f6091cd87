//! A set of moves and what follows from it, kept up to date as moves are made and taken back.

mod disk_set;
mod totals;

use self::disk_set::{DiskSet, NOWHERE};
pub(crate) use self::totals::Totals;
use crate::cost::Prices;
use crate::inbound::Inbound;
use crate::ledger::{Fill, Ledger};
use crate::problem::{DiskId, Item, ItemId, Problem};
use crate::shares::TopicShares;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct PlannedMove {
    pub item: ItemId,
    pub target: DiskId,
    /// What it was charged when it was made, and is refunded if taken back.
    price: f64,
}

/// A state to come back to.
#[derive(Clone, Copy)]
pub(crate) struct Checkpoint {
    changes: usize,
    pub totals: Totals,
}

#[derive(Debug, Default, Clone, Copy)]
struct BrokerCopies {
    sent: f64,
    received: f64,
    replicas: f64,
}

#[derive(Clone)]
pub(crate) struct Layout<'a> {
    pub problem: &'a Problem<'a>,
    /// None if traffic is unknown, or is to be left out of account.
    pub inbound: Option<&'a Inbound>,
    /// By broker.
    rates: Vec<f64>,
    pub prices: Prices,
    pub shares: TopicShares,
    totals: Totals,
    steps: Vec<PlannedMove>,
    /// For each replica slot, its position in `steps`.
    step_of: Vec<u32>,
    ledger: Ledger,
    /// For each disk, its items that have not moved, smallest first.
    unmoved: Vec<Vec<ItemId>>,
    /// For each disk, the items that leave it or arrive on it.
    touching: Vec<Vec<ItemId>>,
    above: DiskSet,
    below: DiskSet,
    copies: Vec<BrokerCopies>,
    /// Steps made (true) and taken back (false) since the last `commit`.
    changes: Vec<(PlannedMove, bool)>,
    /// The number of replicas for each byte of capacity, over the cluster.
    replica_density: f64,
}

impl<'a> Layout<'a> {
    /// The cluster as it is.
    pub(crate) fn new(problem: &'a Problem<'a>) -> Self {
        Self::weighing(problem, problem.inbound.as_ref())
    }

    pub(crate) fn weighing(problem: &'a Problem<'a>, inbound: Option<&'a Inbound>) -> Self {
        let disks = problem.disks.len();
        let copies = problem
            .brokers
            .iter()
            .map(|broker| BrokerCopies { replicas: broker.replicas as f64, ..BrokerCopies::default() });
        let replicas: usize = problem.brokers.iter().map(|broker| broker.replicas).sum();
        let mut layout = Self {
            problem,
            inbound,
            rates: inbound.iter().flat_map(|it| it.rates.iter().map(|rate| rate.unwrap_or(it.mean))).collect(),
            prices: Prices::new(problem),
            shares: TopicShares::new(problem),
            totals: Totals::default(),
            steps: Vec::new(),
            step_of: vec![NOWHERE; problem.homes.len()],
            ledger: Ledger::new(problem),
            unmoved: problem.disks.iter().map(|disk| disk.items.clone().collect()).collect(),
            touching: vec![Vec::new(); disks],
            above: DiskSet::new(disks),
            below: DiskSet::new(disks),
            copies: copies.collect(),
            changes: Vec::new(),
            replica_density: replicas as f64 / problem.live_capacity as f64,
        };
        (0..disks).for_each(|disk| layout.count(disk, 1.0));
        for (inbound, &rate) in inbound.into_iter().cycle().zip(&layout.rates) {
            layout.totals.count_broker(inbound, rate, 1.0);
        }
        layout
    }

    pub(crate) fn totals(&self) -> &Totals {
        &self.totals
    }

    pub(crate) fn copied(&self) -> f64 {
        self.totals.copied
    }

    pub(crate) fn is_over_budget(&self) -> bool {
        let options = self.problem.options;
        options.max_bytes.is_some_and(|most| self.copied() > most.0 as f64)
            || options.max_moves.is_some_and(|most| self.steps.len() > most)
    }

    pub(crate) fn steps(&self) -> &[PlannedMove] {
        &self.steps
    }

    pub(crate) fn fill(&self, disk: DiskId) -> Fill {
        self.ledger.fill(disk)
    }

    pub(crate) fn outside(&self, disk: DiskId) -> f64 {
        self.ledger.fill(disk).outside(&self.problem.disks[disk])
    }

    /// The inbound traffic of a disk's broker. Only where there is an `inbound`.
    pub(crate) fn rate_at(&self, disk: DiskId) -> f64 {
        self.rates[self.problem.disks[disk].broker]
    }

    /// How far a disk's broker is outside the traffic's band, as the bytes that it takes to mend.
    pub(crate) fn traffic_need(&self, disk: DiskId) -> f64 {
        let inbound = self.inbound.filter(|_| self.problem.disks[disk].counts);
        inbound.map_or(0.0, |inbound| inbound.bytes_per_rate * inbound.outside(self.rate_at(disk)))
    }

    /// The disks of the brokers that are outside it.
    pub(crate) fn disks_of_uneven_brokers(&self) -> Vec<DiskId> {
        let disks = if self.totals.traffic_outside() > 0.0 { self.problem.disks.len() } else { 0 };
        (0..disks).filter(|&disk| self.traffic_need(disk) > 0.0).collect()
    }

    /// The share of the disk that is used.
    pub(crate) fn fullness(&self, disk: DiskId) -> f64 {
        self.ledger.fill(disk).used / self.problem.disks[disk].capacity.max(1.0)
    }

    pub(crate) fn unmoved(&self, disk: DiskId) -> &[ItemId] {
        &self.unmoved[disk]
    }

    pub(crate) fn touching(&self, disk: DiskId) -> &[ItemId] {
        &self.touching[disk]
    }

    pub(crate) fn disks_above(&self) -> &[DiskId] {
        &self.above.members
    }

    pub(crate) fn disks_below(&self) -> &[DiskId] {
        &self.below.members
    }

    /// How `target` would stand with `item` on it.
    #[inline]
    pub(crate) fn fill_with(&self, item: &Item, target: DiskId) -> Fill {
        let took = self.ledger.fill(target).taking(item.freed, self.problem.copy_size(item, target), 1.0);
        took.cleaning(self.problem.cleaner_room(item, target))
    }

    /// Whether the pool that `target` is in, if any, has room for `item`.
    pub(crate) fn pool_takes(&self, item: &Item, target: DiskId) -> bool {
        let problem = self.problem;
        let takes =
            |pool| self.ledger.pool_takes(pool, problem.copy_size(item, target), problem.cleaner_room(item, target));
        problem.disks[target].pool.is_none_or(takes)
    }

    pub(crate) fn step_at(&self, slot: u32) -> Option<PlannedMove> {
        self.steps.get(self.step_of[slot as usize] as usize).copied()
    }

    /// The broker that holds a replica once the moves are done.
    pub(crate) fn broker_at(&self, slot: u32) -> usize {
        let home = self.problem.homes[slot as usize] as usize;
        self.step_at(slot).map_or(home, |step| self.problem.disks[step.target].broker)
    }

    pub(crate) fn is_disk_settled(&self, disk: DiskId) -> bool {
        self.ledger.fill(disk).is_settled(&self.problem.disks[disk])
    }

    pub(crate) fn is_settled(&self) -> bool {
        let is_even = |inbound: &Inbound| self.rates.iter().all(|&rate| inbound.outside(rate) <= inbound.slack);
        self.are_disks_settled() && self.inbound.is_none_or(is_even)
    }

    pub(crate) fn are_disks_settled(&self) -> bool {
        self.disks_above().iter().chain(self.disks_below()).all(|&disk| self.is_disk_settled(disk))
    }

    /// What a move would add to the cost, apart from its effect on the two disks.
    pub(crate) fn quote(&mut self, item: &Item, target: DiskId) -> f64 {
        self.price(item, target) + self.copying_price(item, target, 1.0)
    }

    /// Makes a move that the rules allow.
    pub(crate) fn make(&mut self, item: ItemId, target: DiskId) {
        let price = self.price(self.problem.item(item), target);
        self.change(PlannedMove { item, target, price }, true);
    }

    /// Takes back an item's move, and any others that the rules allowed only because of it.
    pub(crate) fn take_back(&mut self, item: ItemId) {
        let problem = self.problem;
        let part = problem.part_of(problem.item(item));
        for slot in part.slots.clone() {
            if let Some(step) = self.step_at(slot) {
                self.change(step, false);
            }
        }
        for slot in part.slots.clone() {
            let home = problem.homes[slot as usize] as usize;
            let share = self.shares.of(problem, part.topic)[home];
            let took_its_place = |step: &&PlannedMove| {
                let other = problem.item(step.item);
                problem.disks[step.target].broker == home
                    && problem.part_of(other).topic == part.topic
                    && !problem.is_local(other, step.target)
            };
            if share.held > share.most
                && let Some(step) = self.steps.iter().find(took_its_place)
            {
                self.take_back(step.item);
            }
        }
    }

    pub(crate) fn mark(&self) -> Checkpoint {
        Checkpoint { changes: self.changes.len(), totals: self.totals }
    }

    /// The steps made or taken back since the last `commit`.
    pub(crate) fn changed(&self) -> impl Iterator<Item = PlannedMove> {
        self.changes.iter().map(|&(step, _)| step)
    }

    /// The steps as they were at the last `commit`.
    pub(crate) fn committed_steps(&self) -> Vec<PlannedMove> {
        let mut steps = self.steps.clone();
        for &(step, made) in self.changes.iter().rev() {
            if made { steps.retain(|other| other.item != step.item) } else { steps.push(step) }
        }
        steps
    }

    pub(crate) fn roll_back(&mut self, mark: Checkpoint) {
        while self.changes.len() > mark.changes
            && let Some((step, made)) = self.changes.pop()
        {
            self.apply(step, !made);
        }
        // Restoring the sums keeps rounding from building up in them.
        self.totals = mark.totals;
    }

    /// Forgets the way back. Earlier marks are void.
    pub(crate) fn commit(&mut self) {
        self.changes.clear();
    }

    /// Replaces all steps with those of another layout of the same problem.
    pub(crate) fn reset_to(&mut self, steps: &[PlannedMove]) {
        while let Some(&step) = self.steps.last() {
            self.apply(step, false);
        }
        steps.iter().for_each(|&step| self.apply(step, true));
        self.commit();
    }

    fn price(&mut self, item: &Item, target: DiskId) -> f64 {
        let problem = self.problem;
        let crowding = (!problem.is_local(item, target)).then(|| {
            let (from, to) = (problem.disks[item.disk as usize].broker, problem.disks[target].broker);
            let crowd = |held: f64, fair: f64| held / (held + fair).max(1e-9);
            let of_all = |broker: usize| {
                crowd(self.copies[broker].replicas, self.replica_density * problem.brokers[broker].capacity as f64)
            };
            let of_all = of_all(to) - of_all(from);
            let shares = self.shares.of(problem, problem.part_of(item).topic);
            let of_topic = |broker: usize| crowd(shares[broker].held.into(), f64::from(shares[broker].most) / 2.0);
            (2.0 + of_all + of_topic(to) - of_topic(from)) / 4.0
        });
        let (copied, inbound) = (problem.transfer_size(item, target), self.inbound.filter(|_| crowding.is_some()));
        let surcharge =
            inbound.map_or(0.0, |it| it.surcharge(problem.part_of(item).partition, problem.disks[target].broker));
        self.prices.of_move(copied, crowding, item.leads) + surcharge * copied
    }

    fn copying_price(&self, item: &Item, target: DiskId, sign: f64) -> f64 {
        if self.problem.is_local(item, target) {
            return 0.0;
        }
        let sent = self.copies[self.problem.part_of(item).sender as usize].sent;
        let received = self.copies[self.problem.disks[target].broker].received;
        let change = sign * self.problem.transfer_size(item, target);
        self.prices.of_copying(sent, change) + self.prices.of_copying(received, change)
    }

    fn change(&mut self, step: PlannedMove, made: bool) {
        self.changes.push((step, made));
        self.apply(step, made);
    }

    fn apply(&mut self, step: PlannedMove, made: bool) {
        let problem = self.problem;
        let (item, sign) = (problem.item(step.item), if made { 1.0 } else { -1.0 });
        let (source, target, copied) = (item.disk as usize, step.target, problem.transfer_size(item, step.target));
        let room = problem.copy_size(item, target);
        self.totals.cost += sign * step.price + self.copying_price(item, target, sign);
        self.totals.copied += sign * copied;
        self.refill(source, self.ledger.fill(source).giving(item.freed, sign));
        self.refill(target, self.ledger.fill(target).taking(item.freed, room, sign));
        let (from, to, part) = (problem.disks[source].broker, problem.disks[target].broker, problem.part_of(item));
        if from != to {
            self.copies[part.sender as usize].sent += sign * copied;
            self.copies[to].received += sign * copied;
            for (broker, change) in [(from, -sign), (to, sign)] {
                self.copies[broker].replicas += change;
                self.shares.of(problem, part.topic)[broker].held += change as i32;
                if let Some(inbound) = self.inbound.filter(|it| it.rates[broker].is_some()) {
                    self.totals.count_broker(inbound, self.rates[broker], -1.0);
                    self.rates[broker] += change * part.rate;
                    self.totals.count_broker(inbound, self.rates[broker], 1.0);
                }
            }
        }
        if made {
            self.list(step, item)
        } else {
            self.unlist(step, item)
        }
        self.keep_cleaner_room(target, problem.cleaner_room(item, target), made);
    }

    /// After a move onto `disk` that needs this much for the log cleaner was made, or taken back.
    fn keep_cleaner_room(&mut self, disk: DiskId, needed: f64, made: bool) {
        let (problem, fill) = (self.problem, self.ledger.fill(disk));
        if needed == 0.0 || needed < fill.cleaner_room {
            return;
        }
        let items = self.touching[disk].iter().map(|&item| problem.item(item));
        let others = items.filter(|item| item.disk as usize != disk).map(|item| problem.cleaner_room(item, disk));
        let cleaner_room = if made { needed } else { others.fold(0.0, f64::max) };
        self.refill(disk, Fill { cleaner_room, ..fill });
    }

    fn list(&mut self, step: PlannedMove, item: &Item) {
        let source = item.disk as usize;
        self.step_of[item.slot as usize] = self.steps.len() as u32;
        self.steps.push(step);
        let position = self.unmoved[source].partition_point(|&other| other < step.item);
        self.unmoved[source].remove(position);
        self.touching[source].push(step.item);
        self.touching[step.target].push(step.item);
    }

    fn unlist(&mut self, step: PlannedMove, item: &Item) {
        let source = item.disk as usize;
        let position = std::mem::replace(&mut self.step_of[item.slot as usize], NOWHERE);
        self.steps.swap_remove(position as usize);
        if let Some(filler) = self.steps.get(position as usize) {
            self.step_of[self.problem.item(filler.item).slot as usize] = position;
        }
        let position = self.unmoved[source].partition_point(|&other| other < step.item);
        self.unmoved[source].insert(position, step.item);
        for disk in [source, step.target] {
            if let Some(position) = self.touching[disk].iter().rposition(|&other| other == step.item) {
                self.touching[disk].swap_remove(position);
            }
        }
    }

    fn refill(&mut self, disk: DiskId, fill: Fill) {
        self.count(disk, -1.0);
        self.ledger.set(self.problem, disk, fill);
        self.count(disk, 1.0);
    }

    /// Adds a disk to the totals, or takes it out of them.
    fn count(&mut self, disk: DiskId, sign: f64) {
        let (fill, slot) = (&self.ledger.fill(disk), &self.problem.disks[disk]);
        self.totals.count(fill, slot, sign);
        if sign > 0.0 {
            self.above.set(disk, fill.above(slot) > 0.0);
            self.below.set(disk, fill.below(slot) > 0.0);
        }
    }
}
