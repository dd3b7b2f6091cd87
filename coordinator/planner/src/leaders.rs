//! Keeps moves that take leaders along from leaving brokers with uneven numbers of them.
//!
//! It only reorders replica lists, which copies nothing.

use std::collections::BTreeMap;

use ballast_model::BrokerId;

use crate::layout::Layout;
use crate::problem::Part;

/// For each part whose preferred leader should not be the replica in its first slot, the position of the one that
/// should. A broker that the moves pushed away from the mean gets back to its old count or to the mean.
pub(crate) fn new_firsts(layout: &Layout<'_>) -> BTreeMap<usize, usize> {
    let problem = layout.problem;
    let mut firsts = BTreeMap::new();
    if !problem.options.move_leaders || layout.steps().is_empty() {
        return firsts;
    }
    let before = problem.count_firsts();
    let mut moved: Vec<usize> = layout.steps().iter().map(|step| problem.item(step.item).part as usize).collect();
    moved.sort_unstable();
    moved.dedup();
    let mut counts = before.clone();
    for first in moved.iter().map(|&part| problem.parts[part].slots.start) {
        counts[problem.homes[first as usize] as usize] -= 1;
        counts[layout.broker_at(first)] += 1;
    }
    let live = problem.snapshot.brokers.iter().filter(|broker| broker.alive).count().max(1);
    let total: usize = before.iter().sum();
    let fewest = |broker: usize| before[broker].min(total / live);
    let most = |broker: usize| before[broker].max(total.div_ceil(live));
    let excluded = |broker: usize| problem.options.exclude_brokers.contains(&problem.brokers[broker].id);
    // Partitions that move anyway come first, so that few others are touched.
    let others = (0..problem.parts.len()).filter(|part| moved.binary_search(part).is_err());
    for number in moved.iter().copied().chain(others) {
        let part = &problem.parts[number];
        let from = layout.broker_at(part.slots.start);
        let helps = |to: usize| {
            (counts[from] > most(from) || counts[to] < fewest(to))
                && (counts[from] > fewest(from) && counts[to] < most(to))
                && !(excluded(from) || excluded(to))
        };
        let takers = part.slots.clone().map(|slot| layout.broker_at(slot)).enumerate().skip(1);
        let taker = takers.filter(|&(_, to)| helps(to)).min_by_key(|&(_, to)| counts[to]);
        if let Some((position, to)) = taker.filter(|_| may_reorder(layout, part)) {
            counts[from] -= 1;
            counts[to] += 1;
            firsts.insert(number, position);
        }
    }
    firsts
}

fn may_reorder(layout: &Layout<'_>, part: &Part<'_>) -> bool {
    let id = |slot| -> BrokerId { layout.problem.brokers[layout.broker_at(slot)].id };
    !part.slots.clone().any(|slot| layout.problem.pins.is_cordoned(id(slot)))
}
