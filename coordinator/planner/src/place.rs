//! Finds new brokers for replicas that are bound to leave theirs.

use crate::layout::Layout;
use crate::problem::{DiskId, ItemId};

/// Gives each item, largest first, the disk that it leaves least full. Returns those that fit nowhere.
pub(crate) fn off_their_brokers(layout: &mut Layout<'_>, mut items: Vec<ItemId>) -> Vec<ItemId> {
    let problem = layout.problem;
    items.sort_by(|&a, &b| problem.item(b).remote.total_cmp(&problem.item(a).remote).then(a.cmp(&b)));
    items.dedup();
    items.retain(|&item| {
        let target = emptiest_target(layout, item).filter(|_| is_within_budget(layout, item));
        target.inspect(|&target| layout.make(item, target)).is_none()
    });
    items
}

pub(crate) fn is_within_budget(layout: &Layout<'_>, item: ItemId) -> bool {
    let (options, item) = (layout.problem.options, layout.problem.item(item));
    options.max_moves.is_none_or(|most| layout.steps().len() < most)
        && options.max_bytes.is_none_or(|most| layout.copied() + item.remote - item.saved <= most.0 as f64)
}

fn emptiest_target(layout: &mut Layout<'_>, id: ItemId) -> Option<DiskId> {
    let problem = layout.problem;
    let item = problem.item(id);
    let mut best: Option<(f64, DiskId)> = None;
    for (target, disk) in problem.disks.iter().enumerate() {
        let fill = layout.fill(target).taking(item.freed, item.remote, 1.0);
        let fullness = fill.used / disk.capacity.max(1.0);
        if best.is_none_or(|(least, _)| fullness < least)
            && !fill.is_tight(disk)
            && !problem.is_local(item, target)
            && layout.refusal(item, target).is_none()
        {
            best = Some((fullness, target));
        }
    }
    best.map(|(_, target)| target)
}
