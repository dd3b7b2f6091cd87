//! Finds a cheap layout: builds one greedily, then takes back a few related moves and rebuilds them, again and again.

use crate::layout::{Checkpoint, Layout, PlannedMove, Totals};
use crate::problem::DiskId;
use crate::propose::{Proposer, SearchParameters};
use crate::{negligible, rack_trades, waves};

/// How long the search goes on improving a plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// Enough to tell roughly what can be reached.
    Quick,
    Full,
}

/// The work that improving a plan may take, in the units of [`Proposer::work`]: about a third of a second.
const MOST_WORK: u64 = 60_000_000;
/// A tiny cluster has few plans to try, so it gets only this much for each move that it could make.
const WORK_FOR_EACH_POSSIBLE_MOVE: u64 = 300_000;
/// A unit of work takes longer once the replicas outgrow the processor's cache, up to about this many times.
const REPLICAS_IN_CACHE: u64 = 50_000;
const SLOWEST: u64 = 5;
/// The work that a very large plan gets for each of its moves, if that comes to more.
const WORK_FOR_EACH_MOVE: u64 = 8_000;
/// A plan that evens out traffic too gets this many times the work, unless the cluster is too small to need it.
const WORK_FOR_TRAFFIC: u64 = 4;
const TRAFFIC_WORK_FOR_EACH_POSSIBLE_MOVE: u64 = 20_000;
/// A quick search gets this fraction of the work.
const QUICK_SHARE: u64 = 32;
/// Independent searches, each on a thread. It is fixed so that a plan does not depend on the machine.
const WORKERS: u64 = 2;
/// After each round, all workers go on from the best layout, and take smaller steps backwards.
const ROUNDS: u32 = 8;

const CAREFUL: SearchParameters = SearchParameters {
    partners: 48,
    reach: 200,
    lesser_side: 0.3,
    noise: 0.0,
    any_size: false,
    detour: false,
    few_moves: false,
    most_bytes: f64::MAX,
    ceiling: f64::MAX,
    for_traffic: false,
    traffic_worth: 1.0,
    spares_disks: false,
};
const QUICK: SearchParameters = SearchParameters { partners: 12, ..CAREFUL };
const FAR_IN_MOVES: f64 = 20.0;
/// The last look before a disk is given up.
const THOROUGH: SearchParameters = SearchParameters { partners: usize::MAX, reach: 2000, ..CAREFUL };

/// The best layout found, and whether `--max-bytes` or `--max-moves` held it back.
pub(crate) fn solve(layout: Layout<'_>, effort: Effort) -> (Layout<'_>, bool) {
    let (problem, start) = (layout.problem, *layout.totals());
    let harm = |totals: &Totals| (totals.above_limit, totals.above + totals.below, totals.traffic_outside());
    let (mut layout, mut may_trade) = search(layout, effort);
    // Traffic gives way to the disks altogether, which no weight can promise.
    if layout.inbound.is_some() && !layout.are_disks_settled() {
        let (for_disks, trades) = search(Layout::weighing(problem, None), effort);
        if for_disks.are_disks_settled() || is_clearly_better(for_disks.totals(), layout.totals()) {
            layout.reset_to(for_disks.steps());
            mend_inbound(&mut layout);
            may_trade = trades;
        }
    }

    let over_budget = layout.is_over_budget();
    if over_budget {
        layout.reset_to(&[]);
        build_within_budget(&mut layout, &may_trade);
    }
    // The weights make this all but impossible. The promise is absolute.
    if harm(layout.totals()) >= harm(&start) {
        layout.reset_to(&[]);
    }
    (layout, over_budget)
}

/// Adds moves for inbound traffic that leave no disk further outside the band.
pub(crate) fn mend_inbound(layout: &mut Layout<'_>) {
    build(layout, Order::TrafficAlone, &[], &[]);
}

/// Also returns the disks that needed a named rack traded.
fn search(mut layout: Layout<'_>, effort: Effort) -> (Layout<'_>, Vec<DiskId>) {
    build(&mut layout, Order::NeediestFirst, &[], &[]);
    let mut layout = improve(layout, effort);
    let may_trade = rack_trades::relieve_all(&mut layout);
    negligible::take_back(&mut layout);
    (layout, may_trade)
}

/// For the disks. Two searches of the same cluster differ a little by chance.
fn is_clearly_better(one: &Totals, other: &Totals) -> bool {
    const CHANCE: f64 = 1.01;
    CHANCE * one.above_limit < other.above_limit || CHANCE * (one.above + one.below) < other.above + other.below
}

#[derive(Clone, Copy, PartialEq)]
enum Order {
    NeediestFirst,
    FullestWithinBudget,
    TrafficAlone,
}

/// What one disk would spend on moves that change nothing goes to the next.
fn build_within_budget(layout: &mut Layout<'_>, may_trade: &[DiskId]) {
    let problem = layout.problem;
    let mut given_up = Vec::new();
    loop {
        build(layout, Order::FullestWithinBudget, &given_up, may_trade);
        let count = given_up.len();
        for step in negligible::take_back(layout) {
            let source = problem.item(step.item).disk as usize;
            let sheds = layout.fill(source).above(&problem.disks[source]) > 0.0 && !given_up[..count].contains(&source);
            let disk = if sheds { source } else { step.target };
            if !given_up.contains(&disk) {
                given_up.push(disk);
            }
        }
        if given_up.len() == count {
            return;
        }
    }
}

/// Makes moves that help, one at a time, until there are none. The disks in `may_trade` are known not to get under
/// the hard limit without giving up a named rack.
fn build(layout: &mut Layout<'_>, order: Order, given_up: &[DiskId], may_trade: &[DiskId]) {
    let mut proposer = Proposer::new(0);
    let mut stuck = vec![false; layout.problem.disks.len()];
    given_up.iter().for_each(|&disk| stuck[disk] = true);
    let mut last_move = f64::INFINITY;
    let mut stuck_brokers = vec![false; layout.problem.brokers.len()];
    let spares_disks = order != Order::NeediestFirst;
    loop {
        let for_disk = next_focus(layout, order, &stuck).filter(|_| order != Order::TrafficAlone);
        let Some(focus) = for_disk.or_else(|| next_broker(layout, &stuck_brokers)) else { break };
        let for_traffic = for_disk.is_none();
        let Some(budget) = budget_left(layout, order) else { break };
        let is_far = layout.outside(focus) > FAR_IN_MOVES * last_move;
        let one_sided = layout.disks_above().is_empty() || layout.disks_below().is_empty();
        let mut propose = |parameters, must_help_both: bool| {
            let proposal = proposer.propose(
                layout,
                focus,
                &SearchParameters {
                    most_bytes: budget.0,
                    few_moves: budget.1,
                    for_traffic,
                    spares_disks: spares_disks && for_traffic,
                    ..parameters
                },
            )?;
            let ends = [layout.problem.item(proposal.item).disk as usize, proposal.target];
            (!must_help_both || ends.iter().all(|&disk| layout.outside(disk) > 0.0)).then_some(proposal)
        };
        // Far from the band any large replica will do, and a quick look mostly finds one.
        let quick = if is_far { propose(QUICK, !one_sided) } else { None };
        let proposal = quick.or_else(|| propose(CAREFUL, false)).or_else(|| propose(THOROUGH, false));
        let trade =
            || (!for_traffic && may_trade.contains(&focus)).then(|| rack_trades::next(layout, focus, budget.0))?;
        match proposal.map(|proposal| (proposal.item, proposal.target)).or_else(trade) {
            Some((item, target)) => {
                last_move = layout.problem.item(item).freed;
                layout.make(item, target);
            }
            None if for_traffic => stuck_brokers[layout.problem.disks[focus].broker] = true,
            None => stuck[focus] = true,
        }
    }
    waves::drop_what_cannot_start(layout);
    layout.commit();
}

/// The most that the next move may copy and whether moves are rationed, or None if there may be no next move.
fn budget_left(layout: &Layout<'_>, order: Order) -> Option<(f64, bool)> {
    let options = layout.problem.options;
    if order != Order::FullestWithinBudget {
        return Some((f64::MAX, false));
    }
    let bytes = options.max_bytes.map_or(f64::MAX, |most| most.0 as f64 - layout.copied());
    (options.max_moves != Some(layout.steps().len())).then_some((bytes, options.max_moves.is_some()))
}

fn next_focus(layout: &Layout<'_>, order: Order, stuck: &[bool]) -> Option<DiskId> {
    let most = |disks: &[DiskId], key: &dyn Fn(DiskId) -> f64| {
        disks.iter().copied().filter(|&disk| !stuck[disk]).max_by(|&a, &b| key(a).total_cmp(&key(b)).then(b.cmp(&a)))
    };
    let (above, below, totals) = (layout.disks_above(), layout.disks_below(), layout.totals());
    if order == Order::FullestWithinBudget {
        return most(above, &|disk| layout.fullness(disk)).or_else(|| most(below, &|disk| -layout.fullness(disk)));
    }
    // Room may run out, so it goes first to the disks above the hard limit.
    let need = |disk| layout.outside(disk) + 1e6 * layout.fill(disk).above_limit(&layout.problem.disks[disk]);
    let (first, second) =
        if totals.above >= totals.below || totals.above_limit > 0.0 { (above, below) } else { (below, above) };
    most(first, &need).or_else(|| most(second, &need))
}

/// A disk of the broker whose inbound traffic is furthest outside its band.
fn next_broker(layout: &Layout<'_>, stuck: &[bool]) -> Option<DiskId> {
    let open = layout.disks_of_uneven_brokers().into_iter().filter(|&disk| !stuck[layout.problem.disks[disk].broker]);
    open.max_by(|&a, &b| layout.traffic_need(a).total_cmp(&layout.traffic_need(b)))
}

fn improve(layout: Layout<'_>, effort: Effort) -> Layout<'_> {
    let problem = layout.problem;
    let moves = layout.steps().len() as u64;
    let work = work_allowed(problem.items.len() as u64, problem.disks.len() as u64, moves);
    let most = (problem.items.len() * problem.disks.len()) as u64 * TRAFFIC_WORK_FOR_EACH_POSSIBLE_MOVE;
    let is_for_traffic = problem.options.traffic && layout.inbound.is_some();
    let work = if is_for_traffic { (WORK_FOR_TRAFFIC * work).min(most.max(work)) } else { work };
    let work = if effort == Effort::Quick { work / QUICK_SHARE } else { work };
    // A large plan has too little work for each of its moves to recover from steps backwards.
    let typical_move = layout.copied().max(problem.floor.0 as f64 / problem.disks.len() as f64) / moves.max(1) as f64;
    let mut slack = typical_move * (20.0 / (moves * moves).max(1) as f64).min(0.5);
    let mut workers: Vec<Worker<'_>> = (1..=WORKERS).map(|seed| Worker::new(layout.clone(), seed)).collect();
    drop(layout);
    for round in 1..=ROUNDS {
        let until = work * u64::from(round) / u64::from(ROUNDS);
        std::thread::scope(|scope| {
            for worker in &mut workers {
                scope.spawn(move || worker.search(until, slack));
            }
        });
        let winner = (0..workers.len()).reduce(|a, b| if workers[b].best.beats(&workers[a].best) { b } else { a });
        let steps = workers[winner.unwrap_or_default()].best_steps().to_vec();
        workers.iter_mut().for_each(|worker| worker.restart_from(&steps));
        slack *= 0.5;
    }
    workers.swap_remove(0).layout
}

fn work_allowed(items: u64, disks: u64, moves: u64) -> u64 {
    let in_time = MOST_WORK / (1 + items / REPLICAS_IN_CACHE).min(SLOWEST);
    let to_try_all = (items * disks).saturating_mul(WORK_FOR_EACH_POSSIBLE_MOVE);
    in_time.max((moves * WORK_FOR_EACH_MOVE).min(MOST_WORK / 3)).min(to_try_all)
}

struct Worker<'a> {
    layout: Layout<'a>,
    proposer: Proposer,
    best: Totals,
    /// The best layout's steps, once the worker has moved on from it.
    saved_best: Option<Vec<PlannedMove>>,
    /// The disks that the current attempt has disturbed and not given up on.
    open: Vec<DiskId>,
}

impl<'a> Worker<'a> {
    fn new(layout: Layout<'a>, seed: u64) -> Self {
        Self { best: *layout.totals(), layout, proposer: Proposer::new(seed), saved_best: None, open: Vec::new() }
    }

    fn best_steps(&self) -> &[PlannedMove] {
        self.saved_best.as_deref().unwrap_or(self.layout.steps())
    }

    fn restart_from(&mut self, steps: &[PlannedMove]) {
        self.layout.reset_to(steps);
        (self.best, self.saved_best) = (*self.layout.totals(), None);
    }

    /// Keeps every attempt that costs at most `slack` more than the layout before it.
    fn search(&mut self, until_work: u64, slack: f64) {
        while self.proposer.work < until_work {
            let before = self.layout.mark();
            let ceiling = before.totals.cost + slack * self.proposer.rng.f64() * self.proposer.rng.f64();
            let removed = self.remove_moves();
            let reached = self.rebuild(removed, if self.best.is_in_band() { ceiling } else { f64::MAX });
            let acceptable = |mark: &Checkpoint| mark.totals.cost < ceiling || mark.totals.beats(&self.best);
            match reached.filter(acceptable) {
                Some(mark) => self.keep_if_it_can_run(before, mark),
                None => self.layout.roll_back(before),
            }
        }
    }

    fn keep_if_it_can_run(&mut self, before: Checkpoint, after: Checkpoint) {
        self.layout.roll_back(after);
        if after.totals.tight_disks > 0 {
            self.proposer.work += 10 * self.layout.steps().len() as u64;
            if !waves::schedule(&self.layout).stranded.is_empty() {
                return self.layout.roll_back(before);
            }
        }
        if after.totals.beats(&self.best) {
            (self.best, self.saved_best) = (after.totals, None);
        } else if self.saved_best.is_none() {
            self.proposer.work += self.layout.steps().len() as u64;
            self.saved_best = Some(self.layout.committed_steps());
        }
        self.layout.commit();
    }

    /// Takes back a few moves that share disks, and says how many.
    fn remove_moves(&mut self) -> usize {
        let (layout, rng) = (&mut self.layout, &mut self.proposer.rng);
        let problem = layout.problem;
        let ends = |step: PlannedMove| [problem.item(step.item).disk as usize, step.target];
        let (above, below) = (layout.disks_above(), layout.disks_below());
        let uneven = layout.disks_of_uneven_brokers();
        let pick = rng.usize(..(above.len() + below.len() + uneven.len()).max(1));
        let needy = above.iter().chain(below).chain(&uneven).nth(pick).copied();
        let mut disk = needy.filter(|_| rng.bool());
        let fewest = usize::from(needy.is_none());
        for _ in 0..if rng.u8(..8) == 0 { rng.usize(4..=12) } else { rng.usize(fewest..=4) } {
            let near = disk.and_then(|disk| rng.choice(layout.touching(disk)));
            let near = near.and_then(|&item| layout.step_at(problem.item(item).slot));
            let Some(step) = near.filter(|_| rng.u8(..6) > 0).or_else(|| rng.choice(layout.steps()).copied()) else {
                break;
            };
            layout.take_back(step.item);
            if disk.is_none_or(|disk| !ends(step).contains(&disk)) || rng.bool() {
                disk = Some(ends(step)[rng.usize(..2)]);
            }
        }
        self.open.clear();
        self.open.extend(needy.into_iter().chain(layout.changed().flat_map(ends)));
        let removed = layout.changed().count();
        self.proposer.work += 20 * (1 + removed as u64);
        removed
    }

    /// Makes moves for the disturbed disks, and returns the best state on the way that overfills none.
    fn rebuild(&mut self, removed: usize, ceiling: f64) -> Option<Checkpoint> {
        let rng = &mut self.proposer.rng;
        let mut parameters = SearchParameters {
            partners: [3, 6, 6, 12][rng.usize(..4)],
            reach: 40,
            lesser_side: [0.0, 0.01, 0.1, 0.3, 1.0][rng.usize(..5)],
            noise: [0.001, 0.01, 0.03, 0.1, 0.5, 3.0][rng.usize(..6)],
            ceiling,
            ..CAREFUL
        };
        if self.layout.inbound.is_some() {
            parameters.traffic_worth = [0.3, 1.0, 1.0, 3.0][rng.usize(..4)];
        }
        let mut detours = [0, 1, 1, 3][rng.usize(..4)];
        let neediest_first = rng.bool();
        let mut best = Some(self.layout.mark()).filter(|mark| removed > 0 && mark.totals.overfull_disks == 0);
        for _ in 0..2 * removed + 8 {
            let layout = &mut self.layout;
            let need = |disk: DiskId| layout.outside(disk) + layout.traffic_need(disk);
            self.open.retain(|&disk| need(disk) > 0.0);
            let neediest = self.open.iter().max_by(|&&a, &&b| need(a).total_cmp(&need(b)));
            let Some(&focus) = (if neediest_first { neediest } else { self.proposer.rng.choice(&self.open) }) else {
                break;
            };
            let traffic_need = layout.traffic_need(focus);
            parameters.for_traffic = traffic_need > 0.0 && self.proposer.rng.f64() * need(focus) <= traffic_need;
            parameters.any_size = self.proposer.rng.bool();
            parameters.detour = detours > 0 && self.proposer.rng.u8(..3) == 0;
            let second_look = SearchParameters { partners: 2 * parameters.partners, detour: detours > 0, ..parameters };
            let mut propose = |parameters| self.proposer.propose(layout, focus, parameters);
            let Some(proposal) = propose(&parameters).or_else(|| propose(&second_look)) else {
                if ceiling < f64::MAX {
                    break;
                }
                self.open.retain(|&disk| disk != focus);
                continue;
            };
            detours -= i32::from(proposal.is_detour);
            layout.make(proposal.item, proposal.target);
            self.proposer.work += 40;
            self.open.extend([layout.problem.item(proposal.item).disk as usize, proposal.target]);
            let now = layout.mark();
            if now.totals.overfull_disks == 0 && best.is_none_or(|best| now.totals.beats(&best.totals)) {
                best = Some(now);
            }
        }
        best
    }
}
