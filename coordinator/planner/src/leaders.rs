//! Chooses the preferred leaders that go with a rebalance's moves: even in number, or in outbound traffic.
//!
//! It only reorders replica lists, which copies nothing.

use std::collections::BTreeMap;

use ballast_model::{BrokerId, Traffic};

use crate::layout::Layout;
use crate::outbound::{self, Choice};
use crate::problem::Part;

pub(crate) struct PreferredLeaders {
    /// For each part whose preferred leader should not be the replica in its first slot, the position of the one that
    /// should.
    pub firsts: BTreeMap<usize, usize>,
    /// What the plan leaves, if it is to even that out.
    pub traffic: Option<Traffic>,
}

impl PreferredLeaders {
    pub(crate) fn of(layout: &Layout<'_>) -> Self {
        let (problem, mut firsts) = (layout.problem, by_count(layout));
        let traffic = problem.traffic.clone().filter(|_| problem.options.traffic);
        Self { traffic: traffic.map(|traffic| by_traffic(layout, &mut firsts, traffic)), firsts }
    }

    pub(crate) fn broker(&self, layout: &Layout<'_>, part: usize) -> usize {
        layout.broker_at(layout.problem.parts[part].slots.start + self.firsts.get(&part).map_or(0, |&it| it as u32))
    }
}

fn by_traffic(layout: &Layout<'_>, firsts: &mut BTreeMap<usize, usize>, mut traffic: Traffic) -> Traffic {
    let problem = layout.problem;
    let ids = |brokers: &[usize]| -> Vec<BrokerId> { brokers.iter().map(|&it| problem.brokers[it].id).collect() };
    let (mut numbers, mut choices) = (Vec::new(), Vec::new());
    for (number, part) in problem.parts.iter().enumerate() {
        let mut brokers: Vec<usize> = part.slots.clone().map(|slot| layout.broker_at(slot)).collect();
        brokers[..=firsts.get(&number).copied().unwrap_or_default()].rotate_right(1);
        traffic.shift(part.partition, &Vec::from_iter(part.partition.brokers()), &ids(&brokers));
        if traffic.brokers[brokers[0]].counts && may_reorder(layout, part) {
            brokers.retain(|&broker| traffic.brokers[broker].counts);
            numbers.push(number);
            choices.push(Choice { topic: part.topic as usize, partition: part.partition, brokers });
        }
    }
    outbound::even_out(problem, &mut traffic, &mut choices);
    for (number, choice) in numbers.into_iter().zip(&choices) {
        let position = problem.parts[number].slots.clone().position(|slot| layout.broker_at(slot) == choice.brokers[0]);
        firsts.extend(position.map(|position| (number, position)));
    }
    firsts.retain(|_, position| *position > 0);
    traffic
}

/// A broker that the moves pushed away from the mean gets back to its old count, or to the mean.
fn by_count(layout: &Layout<'_>) -> BTreeMap<usize, usize> {
    let problem = layout.problem;
    let mut firsts = BTreeMap::new();
    if !problem.options.moves_leaders() || layout.steps().is_empty() {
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
