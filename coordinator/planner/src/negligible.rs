//! Takes back moves that change nothing to speak of: together they shift under a thousandth of a disk, and neither
//! settle it nor take it under the hard limit.
//!
//! The search cannot tell, since it judges one move at a time and many small ones may add up to real relief.

use rustc_hash::FxHashSet;

use crate::layout::{Layout, PlannedMove};
use crate::ledger::Fill;
use crate::problem::{DiskId, ItemId};

/// Less than this share of a disk does not show in any figure that a plan prints.
const NEGLIGIBLE: f64 = 0.001;
/// A move belongs to a disk's tail if it is this many times smaller than the disk's largest.
const TAIL_IS_SMALLER_BY: f64 = 10.0;
/// A disk that ends in the band keeps a tail of up to this many moves, which are what lands it there.
const LONGEST_USEFUL_TAIL: usize = 16;

/// Returns the moves that it took back.
pub(crate) fn take_back(layout: &mut Layout<'_>) -> Vec<PlannedMove> {
    let before = layout.steps().to_vec();
    layout.commit();
    drop_small(layout, true);
    // A disk that has lost some of its moves may be left with too little.
    while drop_small(layout, false) | drop_idle_groups(layout) {}
    let is_gone = |step: &PlannedMove| layout.step_at(layout.problem.item(step.item).slot).is_none();
    before.into_iter().filter(is_gone).collect()
}

fn ends(layout: &Layout<'_>, step: PlannedMove) -> [DiskId; 2] {
    [layout.problem.item(step.item).disk as usize, step.target]
}

fn steps_at(layout: &Layout<'_>, disk: DiskId) -> impl Iterator<Item = PlannedMove> {
    layout.touching(disk).iter().filter_map(|&item| layout.step_at(layout.problem.item(item).slot))
}

/// The moves that are too small to matter to one disk, among those that leave it or those that arrive.
fn small_moves(layout: &Layout<'_>, disk: DiskId, leaving: bool, with_tails: bool) -> Vec<ItemId> {
    let problem = layout.problem;
    let sized = steps_at(layout, disk).filter(|step| (step.target != disk) == leaving).map(|step| {
        let item = problem.item(step.item);
        (if leaving { item.freed } else { problem.copy_size(item, disk) }, step.item)
    });
    let mut moves: Vec<(f64, ItemId)> = sized.collect();
    moves.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let (negligible, total) = (NEGLIGIBLE * problem.disks[disk].capacity, moves.iter().map(|it| it.0).sum::<f64>());
    if total >= negligible {
        let (largest, mut sum) = (moves.last().map_or(0.0, |it| it.0), 0.0);
        let tail = moves.iter().take_while(|&&(size, _)| {
            sum += size;
            with_tails && size * TAIL_IS_SMALLER_BY < largest && sum < negligible && total - sum >= negligible
        });
        let length = tail.count();
        let is_useful = layout.outside(disk) == 0.0 && length <= LONGEST_USEFUL_TAIL;
        moves.truncate(if is_useful { 0 } else { length });
    } else if layout.outside(disk) == 0.0 && moves.len() <= LONGEST_USEFUL_TAIL {
        moves.clear();
    }
    moves.into_iter().map(|(_, item)| item).collect()
}

/// Takes back each move that is small for every disk that it helps. Says whether there was one.
fn drop_small(layout: &mut Layout<'_>, with_tails: bool) -> bool {
    let problem = layout.problem;
    let mut small: FxHashSet<(DiskId, ItemId)> = FxHashSet::default();
    for (disk, leaving) in (0..problem.disks.len()).flat_map(|disk| [(disk, true), (disk, false)]) {
        small.extend(small_moves(layout, disk, leaving, with_tails).into_iter().map(|item| (disk, item)));
    }
    let mut items: Vec<ItemId> = small.iter().map(|&(_, item)| item).collect();
    items.sort_unstable_by_key(|&item| (problem.item(item).freed.to_bits(), item));
    items.dedup();
    let mut fills: Vec<Fill> = (0..problem.disks.len()).map(|disk| layout.fill(disk)).collect();
    let count = layout.steps().len();
    for item in items {
        let mark = layout.mark();
        layout.take_back(item);
        let was_for_traffic = layout.totals().traffic_outside() > mark.totals.traffic_outside();
        // That also takes back the moves that depend on it, which must be as harmless to lose.
        let lost: Vec<(DiskId, ItemId)> =
            layout.changed().flat_map(|step| ends(layout, step).map(|disk| (disk, step.item))).collect();
        let is_harmless = |&(disk, item): &(DiskId, ItemId)| {
            let (slot, was, is) = (&problem.disks[disk], fills[disk], layout.fill(disk));
            let is_no_worse = is.outside(slot) <= was.outside(slot);
            let needs_its_room = is.used > was.used && is.is_tight(slot);
            !needs_its_room && (is_no_worse || (small.contains(&(disk, item)) && !is_decisive(layout, disk, is, was)))
        };
        if !was_for_traffic && lost.iter().all(is_harmless) {
            lost.iter().for_each(|&(disk, _)| fills[disk] = layout.fill(disk));
            layout.commit();
        } else {
            layout.roll_back(mark);
        }
    }
    layout.steps().len() < count
}

/// Whether the difference settles a disk, or takes it under the hard limit.
fn is_decisive(layout: &Layout<'_>, disk: DiskId, without: Fill, with: Fill) -> bool {
    let slot = &layout.problem.disks[disk];
    (with.is_settled(slot) && !without.is_settled(slot))
        || (with.above_limit(slot) == 0.0 && without.above_limit(slot) > 0.0)
}

/// Large moves can cancel out, as in a swap of near equals. Takes back all the moves among a group of disks if none
/// of those gains enough, and says whether it did.
fn drop_idle_groups(layout: &mut Layout<'_>) -> bool {
    let (problem, count) = (layout.problem, layout.steps().len());
    let mut is_seen = vec![false; problem.disks.len()];
    for start in 0..problem.disks.len() {
        let (mut group, mut open) = (Vec::new(), vec![start]);
        while let Some(disk) = open.pop() {
            if !std::mem::replace(&mut is_seen[disk], true) {
                group.push(disk);
                open.extend(steps_at(layout, disk).flat_map(|step| ends(layout, step)));
            }
        }
        let gains = |&disk: &DiskId| {
            let slot = &problem.disks[disk];
            let (before, after) = (Fill { used: slot.used, ..Fill::default() }, layout.fill(disk));
            let gain = before.outside(slot) - after.outside(slot);
            gain >= NEGLIGIBLE * slot.capacity
                || (gain > 0.0 && after.outside(slot) == 0.0)
                || is_decisive(layout, disk, before, after)
        };
        if group.iter().any(gains) {
            continue;
        }
        let steps: Vec<PlannedMove> = group.iter().flat_map(|&disk| steps_at(layout, disk)).collect();
        let mark = layout.mark();
        steps.iter().for_each(|step| layout.take_back(step.item));
        let was_for_traffic = layout.totals().traffic_outside() > mark.totals.traffic_outside();
        if !was_for_traffic && layout.changed().all(|step| group.contains(&step.target)) {
            layout.commit();
        } else {
            layout.roll_back(mark);
        }
    }
    layout.steps().len() < count
}
