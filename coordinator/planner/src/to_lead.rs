//! Copies for the sake of outbound traffic, for when no choice among the replicas in place makes it even.
//!
//! A follower of a small, much-read partition goes to a broker that can then lead it.

use std::cmp::Reverse;

use ballast_model::{Direction, Traffic};
use rustc_hash::FxHashMap;

use crate::layout::Layout;
use crate::leaders::PreferredLeaders;
use crate::problem::{DiskId, ItemId, Part};
use crate::search;

const ROUNDS: usize = 4;
/// Of the distance to even traffic. A round that gains less is taken back, and is the last.
const LEAST_GAIN: f64 = 0.05;
/// As shares of the mean: how far inside the band to aim, which leaves the leaders some choice, and what a copy must gain.
const MARGIN: f64 = 0.02;
const LEAST_GAIN_OF_A_COPY: f64 = 0.004;
/// Only so many replicas are tried, from those that send most for their size.
const MOST_TRIED: usize = 2_000;

pub(crate) fn choose_leaders(layout: &mut Layout<'_>) -> PreferredLeaders {
    let mut best = PreferredLeaders::of(layout);
    for _ in 0..ROUNDS {
        let is_uneven = |traffic: &&Traffic| traffic.uneven().any(|it| it.1 == Direction::Outbound);
        let Some(traffic) = best.traffic.as_ref().filter(is_uneven) else { break };
        let before = layout.steps().to_vec();
        add_copies(layout, &best, traffic);
        let has_copies = layout.steps().len() > before.len();
        if has_copies {
            search::mend_inbound(layout);
        }
        let inbound_outside = |traffic: &Traffic| traffic.uneven().filter(|it| it.1 == Direction::Inbound).count();
        let is_better = |next: &Traffic| {
            inbound_outside(next) <= inbound_outside(traffic) && next.excess() <= (1.0 - LEAST_GAIN) * traffic.excess()
        };
        let next = (has_copies && !layout.is_over_budget()).then(|| PreferredLeaders::of(layout));
        match next.filter(|next| next.traffic.as_ref().is_some_and(is_better)) {
            Some(next) => best = next,
            None => {
                layout.reset_to(&before);
                break;
            }
        }
    }
    best
}

fn add_copies(layout: &mut Layout<'_>, leadership: &PreferredLeaders, traffic: &Traffic) {
    let (problem, band) = (layout.problem, traffic.band(Direction::Outbound));
    let mean = band.mean.0 as f64;
    let (low, high) = (band.low.0 as f64 + MARGIN * mean, band.high.0 as f64 - MARGIN * mean);
    let outside = |load: f64| (load - high).max(low - load).max(0.0);
    let sends = |part: &Part<'_>| part.partition.traffic(Direction::Outbound, part.slots.len()).0 as f64;
    let mut loads: Vec<f64> = traffic.brokers.iter().map(|it| it.rate(Direction::Outbound).0 as f64).collect();
    let counted = traffic.brokers.iter().filter(|it| it.counts).count();

    let mut leaders: Vec<_> = (0..problem.parts.len()).map(|part| Some(leadership.broker(layout, part))).collect();
    let mut led = FxHashMap::<(u32, usize), usize>::default();
    for (part, leader) in problem.parts.iter().zip(leaders.iter().flatten()) {
        *led.entry((part.topic, *leader)).or_default() += 1;
    }
    let mut items: Vec<ItemId> = (0..).zip(&problem.items).filter(|it| !it.1.leads).map(|it| it.0).collect();
    items.sort_by_cached_key(|&id| {
        let item = problem.item(id);
        Reverse((sends(problem.part_of(item)) / (item.remote + layout.prices.per_move)).to_bits())
    });
    for id in items.into_iter().take(MOST_TRIED) {
        let (item, part) = (problem.item(id), problem.part_of(problem.item(id)));
        let Some(from) = leaders[item.part as usize].filter(|_| layout.step_at(item.slot).is_none()) else { continue };
        let (rate, share) = (sends(part), problem.topic_of(part).partitions.len().div_ceil(counted));
        let broker = |disk: DiskId| problem.disks[disk].broker;
        let helps = |to: usize| {
            let gain =
                outside(loads[from]) + outside(loads[to]) - outside(loads[from] - rate) - outside(loads[to] + rate);
            gain > LEAST_GAIN_OF_A_COPY * mean && led.get(&(part.topic, to)).is_none_or(|&count| count < share)
        };
        let mut targets: Vec<DiskId> = (0..problem.disks.len()).filter(|&disk| helps(broker(disk))).collect();
        targets.sort_by(|&a, &b| loads[broker(a)].total_cmp(&loads[broker(b)]));
        let Some(to) = targets.into_iter().find(|&disk| make_if_harmless(layout, id, disk)).map(broker) else {
            continue;
        };
        (loads[from], loads[to]) = (loads[from] - rate, loads[to] + rate);
        led.entry((part.topic, from)).and_modify(|count| *count -= 1);
        *led.entry((part.topic, to)).or_default() += 1;
        leaders[item.part as usize] = None;
    }
}

/// For the disks. Inbound traffic is mended afterwards.
fn make_if_harmless(layout: &mut Layout<'_>, id: ItemId, target: DiskId) -> bool {
    let (problem, item) = (layout.problem, layout.problem.item(id));
    let ends = [item.disk as usize, target];
    let may_move = ends.iter().all(|&disk| problem.disks[disk].counts) && problem.disks[target].receives;
    if !may_move || problem.is_local(item, target) || layout.refusal(item, target).is_some() {
        return false;
    }
    let (mark, before) = (layout.mark(), ends.map(|disk| layout.outside(disk)));
    layout.make(id, target);
    let is_harmless = ends.iter().zip(before).all(|(&disk, before)| layout.outside(disk) <= before)
        && !layout.fill(target).is_tight(&problem.disks[target]);
    if !is_harmless {
        layout.roll_back(mark);
    }
    is_harmless
}
