//! Picks the next move for one disk that is outside the band.
//!
//! Only a few sizes are worth trying between two disks: those on either side of what one of them needs. Among those
//! moves it takes the one that wastes least for each byte of progress, where waste is what a move costs beyond the
//! copying that it makes unnecessary.

use fastrand::Rng;

use crate::inbound::Inbound;
use crate::layout::Layout;
use crate::problem::{DiskId, Item, ItemId};

/// How one run of proposals chooses. The search varies it, so that rebuilding a part of a plan gives something new.
#[derive(Debug, Clone, Copy)]
pub(crate) struct SearchParameters {
    /// How many other disks to try. With as many as there are disks, all are tried.
    pub partners: usize,
    /// How many replicas to pass over in search of one that may move.
    pub reach: usize,
    /// What a byte of progress is worth on the side of the band that has fewer bytes outside it.
    pub lesser_side: f64,
    /// How much chance adds to a move's score.
    pub noise: f64,
    /// Also try a replica of any size.
    pub any_size: bool,
    /// Allow a move that makes things worse for now, as the first of a swap or a chain does.
    pub detour: bool,
    /// Judge a move by its progress alone, for when moves are scarcer than bytes.
    pub few_moves: bool,
    /// No move may copy more than this.
    pub most_bytes: f64,
    /// Drop a move after which the band cannot be reached for this cost.
    pub ceiling: f64,
    /// Relieve the broker's inbound traffic, and not the disk.
    pub for_traffic: bool,
    /// What a byte a second of progress is worth, as a multiple of what it usually takes.
    pub traffic_worth: f64,
    /// Let no move leave a disk further outside the band.
    pub spares_disks: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Proposal {
    pub item: ItemId,
    pub target: DiskId,
    pub is_detour: bool,
    score: f64,
}

pub(crate) struct Proposer {
    pub rng: Rng,
    /// Roughly the replicas looked at so far. The search is bounded by this.
    pub work: u64,
    /// The cost of the moves alone, which a ceiling is compared with.
    spent: f64,
    best: Option<Proposal>,
}

/// Replicas of about one size differ in their rates, so where those count, several are compared.
const SCORED_FOR_TRAFFIC: usize = 4;
/// Scoring a move, or finding a size among a disk's replicas, takes about as long as passing over this many.
const WORK_TO_SCORE: u64 = 10;

/// How many replicas to pass over in search of one that copies less than it shifts.
const CHEAP_REACH: usize = 500;

impl Proposer {
    pub(crate) fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), work: 0, spent: 0.0, best: None }
    }

    pub(crate) fn propose(
        &mut self,
        layout: &mut Layout<'_>,
        focus: DiskId,
        parameters: &SearchParameters,
    ) -> Option<Proposal> {
        let disks = &layout.problem.disks;
        let inbound = layout.inbound.filter(|_| parameters.for_traffic);
        let sheds = inbound.map_or(layout.fill(focus).above(&disks[focus]), |it| it.above(layout.rate_at(focus))) > 0.0;
        let mut uneven = if inbound.is_some() { layout.disks_of_uneven_brokers() } else { Vec::new() };
        uneven.retain(|&disk| (layout.rate_at(disk) < layout.rate_at(focus)) == sheds);
        self.work += inbound.map_or(0, |_| disks.len() as u64);
        self.spent = layout.totals().cost - layout.totals().penalty;
        let first = self.rng.usize(..disks.len());
        for turn in 0..parameters.partners.min(disks.len()) {
            let needy = if sheds { layout.disks_below() } else { layout.disks_above() };
            let needy = if inbound.is_some() && (turn % 2 == 0 || needy.is_empty()) { &uneven } else { needy };
            let partner = if parameters.partners >= disks.len() {
                (first + turn) % disks.len()
            } else if turn < needy.len().min(parameters.partners / 2) {
                needy[(first + turn) % needy.len()]
            } else if turn % 4 == 3 {
                self.sibling(layout, focus).unwrap_or_else(|| self.rng.usize(..disks.len()))
            } else {
                self.rng.usize(..disks.len())
            };
            // Any of a broker's disks will do for its traffic.
            let focus = inbound.and_then(|_| self.sibling(layout, focus)).unwrap_or(focus);
            let (source, target) = if sheds { (focus, partner) } else { (partner, focus) };
            self.try_pair(layout, Pair { source, target, sheds }, parameters);
        }
        self.best.take()
    }

    /// One of the same broker's disks, which chance would rarely pick in a large cluster.
    fn sibling(&mut self, layout: &Layout<'_>, disk: DiskId) -> Option<DiskId> {
        let problem = layout.problem;
        let mut siblings = problem.table.of_broker(problem.brokers[problem.disks[disk].broker].id);
        let count = siblings.len();
        siblings.nth(self.rng.usize(..count)).filter(|_| count > 1).map(|sibling| sibling.0)
    }

    fn try_pair(&mut self, layout: &mut Layout<'_>, pair: Pair, parameters: &SearchParameters) {
        let problem = layout.problem;
        let (source, target) = (&problem.disks[pair.source], &problem.disks[pair.target]);
        self.work += 1;
        let racks_allow = source.racks & problem.brokers[target.broker].rack_bit != 0;
        if pair.source == pair.target || !source.counts || !target.receives || !racks_allow {
            return;
        }
        if let Some(inbound) = layout.inbound.filter(|_| source.broker != target.broker) {
            self.try_rates(layout, inbound, pair, parameters);
        }
        if parameters.for_traffic {
            return;
        }
        let (giver, taker) = (layout.fill(pair.source), layout.fill(pair.target));
        let (excess, deficit) = (giver.above(source), taker.below(target));
        let (need, other_need) = if pair.sheds { (excess, deficit) } else { (deficit, excess) };
        let below_limit = target.limit - target.in_flight - taker.used - taker.cleaner_room;
        let mut fit = (giver.used - source.low).min(target.high - taker.used).min(below_limit);
        if source.most_cleaner_room > taker.cleaner_room {
            // A compacted replica may need up to its own size again, so a smaller one may be all that fits.
            let room = below_limit + taker.cleaner_room;
            let largest = (room - source.most_cleaner_room).max(room / 2.0);
            if largest < need.min(fit.max(giver.above_limit(source))) {
                self.try_size(layout, pair, largest, parameters);
            }
        }
        if giver.above_limit(source) > 0.0 && fit < giver.above_limit(source) {
            // Getting under the hard limit is worth pushing another disk out of the band.
            self.try_size(layout, pair, giver.above_limit(source).min(below_limit), parameters);
        }
        if parameters.detour && (fit <= 0.0 || self.rng.bool()) {
            fit = f64::MAX;
        }
        if fit <= 0.0 {
            return;
        }
        let size = need.min(fit);
        self.try_size(layout, pair, size, parameters);
        if other_need > 0.0 && other_need < size {
            self.try_size(layout, pair, other_need, parameters);
        }
        if parameters.any_size {
            let top = position(layout, pair.source, if parameters.detour { fit } else { size });
            // Large replicas make for few moves, so chance leans towards them.
            let depth = self.rng.f64() * self.rng.f64() * self.rng.f64();
            let start = top - (depth * top as f64) as usize;
            self.try_first(layout, pair, (0..start).rev(), parameters, |_| true);
        }
    }

    /// Tries the replicas that shift most traffic for their size, and those on either side of the rate that is needed.
    fn try_rates(&mut self, layout: &mut Layout<'_>, inbound: &Inbound, pair: Pair, parameters: &SearchParameters) {
        let (problem, sent, received) = (layout.problem, layout.rate_at(pair.source), layout.rate_at(pair.target));
        let (need, room) =
            (inbound.above(sent).max(inbound.below(received)), (sent - inbound.low).min(inbound.high - received));
        if need <= 0.0 || (room <= 0.0 && !parameters.detour) {
            return;
        }
        let room = if parameters.detour { f64::MAX } else { room };
        let rate = |id: ItemId| problem.rate_of(problem.item(id));
        let (by_rate, by_value) = (&inbound.by_rate[pair.source], &inbound.by_value[pair.source]);
        let (slower, faster) = by_rate.split_at(by_rate.partition_point(|&id| rate(id) < need.min(room)));
        let skipped = if parameters.any_size { self.rng.usize(..=by_value.len() / 4) } else { 0 };
        let mut try_each = |items: &mut dyn Iterator<Item = ItemId>| self.try_items(layout, pair, items, parameters);
        try_each(&mut by_value[skipped..].iter().copied().take(parameters.reach).filter(|&id| rate(id) <= room));
        try_each(&mut slower.iter().rev().copied());
        try_each(&mut faster.iter().copied());
    }

    /// Tries the largest replica that is no larger than `size`, and the smallest that is no smaller.
    fn try_size(&mut self, layout: &mut Layout<'_>, pair: Pair, size: f64, parameters: &SearchParameters) {
        if size <= 0.0 {
            return;
        }
        let (problem, size) = (layout.problem, size.min(parameters.most_bytes));
        let (start, end) = (position(layout, pair.source, size), layout.unmoved(pair.source).len());
        self.work += WORK_TO_SCORE;
        let measure = |item: &Item| if pair.sheds { item.freed } else { problem.copy_size(item, pair.target) };
        self.try_first(layout, pair, (0..start).rev(), parameters, |item| problem.copy_size(item, pair.target) <= size);
        self.try_first(layout, pair, start..end, parameters, |item| measure(item) >= size);
        if problem.disks[pair.source].has_cheap_copies {
            // A replica that a cut shrinks, or that has yet to grow, is cheap to move wherever it lies among the sizes.
            let is_cheap =
                |&position: &usize| problem.is_cheap(problem.item(layout.unmoved(pair.source)[position]), pair.target);
            let smaller: Vec<usize> =
                (0..start).rev().take(CHEAP_REACH).filter(is_cheap).take(parameters.reach).collect();
            let larger: Vec<usize> = (start..end).take(CHEAP_REACH).filter(is_cheap).take(parameters.reach).collect();
            self.work += end.min(CHEAP_REACH) as u64;
            self.try_first(layout, pair, smaller.into_iter(), parameters, |_| true);
            self.try_first(layout, pair, larger.into_iter(), parameters, |_| true);
        }
    }

    fn try_first(
        &mut self,
        layout: &mut Layout<'_>,
        pair: Pair,
        positions: impl Iterator<Item = usize>,
        parameters: &SearchParameters,
        suits: impl Fn(&Item) -> bool,
    ) {
        let mut left = if layout.inbound.is_some() { SCORED_FOR_TRAFFIC } else { 1 };
        for position in positions.take(parameters.reach) {
            let id = layout.unmoved(pair.source)[position];
            left -= usize::from(self.try_item(layout, pair, id, parameters) && suits(layout.problem.item(id)));
            if left == 0 {
                return;
            }
        }
    }

    /// Scores the first few that may move.
    fn try_items(
        &mut self,
        layout: &mut Layout<'_>,
        pair: Pair,
        items: impl Iterator<Item = ItemId>,
        parameters: &SearchParameters,
    ) {
        let is_tried = |&id: &ItemId| {
            layout.step_at(layout.problem.item(id).slot).is_none() && self.try_item(layout, pair, id, parameters)
        };
        items.take(parameters.reach).filter(is_tried).take(SCORED_FOR_TRAFFIC).for_each(drop);
    }

    /// Returns whether the rules allow the move.
    #[inline]
    fn try_item(&mut self, layout: &mut Layout<'_>, pair: Pair, id: ItemId, parameters: &SearchParameters) -> bool {
        let problem = layout.problem;
        let item = problem.item(id);
        self.work += 1;
        if item.racks & problem.brokers[problem.disks[pair.target].broker].rack_bit == 0 {
            return false;
        }
        self.work += 2;
        let is_allowed = layout.refusal(item, pair.target).is_none();
        if is_allowed {
            self.score(layout, pair, id, parameters);
        }
        is_allowed
    }

    fn score(&mut self, layout: &mut Layout<'_>, pair: Pair, id: ItemId, parameters: &SearchParameters) {
        self.work += WORK_TO_SCORE;
        let problem = layout.problem;
        let (item, source, target) = (problem.item(id), &problem.disks[pair.source], &problem.disks[pair.target]);
        let copied = problem.transfer_size(item, pair.target);
        let (giver, taker) = (layout.fill(pair.source), layout.fill(pair.target));
        let (gave, took) = (giver.giving(item.freed, 1.0), layout.fill_with(item, pair.target));
        let shift =
            layout.inbound.filter(|_| source.broker != target.broker).map_or_else(TrafficShift::default, |inbound| {
                TrafficShift::new(
                    inbound,
                    [pair.source, pair.target].map(|disk| layout.rate_at(disk)),
                    problem.rate_of(item),
                )
            });
        let per_rate = layout.inbound.map_or(0.0, |inbound| inbound.bytes_per_rate * parameters.traffic_worth);
        let progress = if parameters.for_traffic {
            -per_rate * if pair.sheds { shift.above } else { shift.below }
        } else if pair.sheds {
            giver.above(source) - gave.above(source)
        } else {
            taker.below(target) - took.below(target)
        };
        let overfills = took.is_overfull(target);
        if progress <= 0.0 || copied > parameters.most_bytes || (overfills && !parameters.detour) {
            return;
        }
        let totals = *layout.totals();
        let above = totals.above + gave.above(source) + took.above(target) - giver.above(source) - taker.above(target);
        let below = totals.below + gave.below(source) + took.below(target) - giver.below(source) - taker.below(target);
        let per_move = layout.prices.per_move;
        if self.spent + copied + per_move + LEAST_COPY * problem.least_share * above.max(below) > parameters.ceiling {
            return;
        }
        if parameters.spares_disks
            && (gave.outside(source) > giver.outside(source) || took.outside(target) > taker.outside(target))
        {
            return;
        }
        let price = layout.quote(item, pair.target) + shift.unevenness;
        let relief =
            giver.penalty(source) + taker.penalty(target) - gave.penalty(source) - took.penalty(target) - shift.penalty;
        let is_detour = overfills || relief <= price;
        if is_detour && !parameters.detour {
            return;
        }
        let to_go = |above: f64, below: f64| above.max(below) + parameters.lesser_side * above.min(below);
        let unfinished = |a: f64, b: f64| f64::from(u8::from(a > 0.0) + u8::from(b > 0.0));
        let finished = unfinished(giver.outside(source), taker.outside(target))
            - unfinished(gave.outside(source), took.outside(target));
        let (busy, idle) = (totals.traffic_above, totals.traffic_below);
        let saved = to_go(totals.above, totals.below) - to_go(above, below)
            + per_rate * (to_go(busy, idle) - to_go(busy + shift.above, idle + shift.below))
            + (finished + shift.finished) * per_move;
        let waste = if parameters.few_moves { (price - relief) / per_move } else { (price - saved) / progress };
        let score = waste + parameters.noise * self.rng.f64();
        if self.best.is_none_or(|best| score < best.score) {
            self.best = Some(Proposal { item: id, target: pair.target, is_detour, score });
        }
    }
}

/// A copy can be a little smaller than what it frees, so a byte outside the band may cost a little under one.
const LEAST_COPY: f64 = 0.99;

/// What a move between brokers changes of their inbound traffic.
#[derive(Default)]
struct TrafficShift {
    above: f64,
    below: f64,
    /// For what is outside the band.
    penalty: f64,
    unevenness: f64,
    /// How many fewer brokers are outside it.
    finished: f64,
}

impl TrafficShift {
    fn new(inbound: &Inbound, [source, target]: [f64; 2], rate: f64) -> Self {
        let change = |of: fn(&Inbound, f64) -> f64| {
            of(inbound, source - rate) + of(inbound, target + rate) - of(inbound, source) - of(inbound, target)
        };
        let (above, below) = (change(Inbound::above), change(Inbound::below));
        let finished = -change(|inbound, rate| f64::from(inbound.outside(rate) > 0.0));
        Self {
            above,
            below,
            penalty: inbound.weight * (above + below),
            unevenness: change(Inbound::unevenness),
            finished,
        }
    }
}

#[derive(Clone, Copy)]
struct Pair {
    source: DiskId,
    target: DiskId,
    /// Whether the move is for the source's sake.
    sheds: bool,
}

/// Where `size` falls among a disk's replicas.
fn position(layout: &Layout<'_>, disk: DiskId, size: f64) -> usize {
    layout.unmoved(disk).partition_point(|&id| layout.problem.item(id).freed <= size)
}
