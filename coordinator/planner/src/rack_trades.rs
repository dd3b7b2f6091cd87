//! The last resort for a disk over the hard limit: moves that cost a partition one of its named racks.

use std::cmp::Reverse;

use crate::layout::Layout;
use crate::problem::{DiskId, ItemId};
use crate::rules::Refusal;

/// How many replicas on each side of the size that is needed are compared.
const REPLICAS_TO_COMPARE: usize = 32;

/// Trades until each disk is under the hard limit, and no further. Returns the disks that needed it.
pub(crate) fn relieve_all(layout: &mut Layout<'_>) -> Vec<DiskId> {
    let problem = layout.problem;
    let mut disks = if problem.some_lack_racks { layout.disks_above().to_vec() } else { Vec::new() };
    disks.sort_by(|&a, &b| layout.fullness(b).total_cmp(&layout.fullness(a)).then(a.cmp(&b)));
    disks.retain(|&disk| {
        let before = layout.steps().len();
        while let Some((item, target)) = next(layout, disk, f64::MAX) {
            layout.make(item, target);
        }
        layout.steps().len() > before
    });
    layout.commit();
    disks
}

/// The smallest replica that takes a disk under the hard limit, or else the largest, and where it should go. Each is
/// thus no larger than the one before, so none of them turns out to be needless.
pub(crate) fn next(layout: &mut Layout<'_>, disk: DiskId, most_bytes: f64) -> Option<(ItemId, DiskId)> {
    let problem = layout.problem;
    let need = layout.fill(disk).above_limit(&problem.disks[disk]);
    if need <= 0.0 {
        return None;
    }
    let mut targets: Vec<DiskId> = (0..problem.disks.len()).filter(|&it| problem.disks[it].receives).collect();
    targets.sort_by(|&a, &b| layout.fullness(a).total_cmp(&layout.fullness(b)));
    let unmoved = layout.unmoved(disk).to_vec();
    let (smaller, larger) = unmoved.split_at(unmoved.partition_point(|&id| problem.item(id).freed < need));
    let mut place = |&id: &ItemId| {
        let item = problem.item(id);
        let open = targets.iter().filter_map(|&target| {
            // It must fit before anything has left the target, so that it needs no particular wave.
            let took = layout.fill_with(item, target);
            let fits = !took.is_tight(&problem.disks[target]) && problem.transfer_size(item, target) <= most_bytes;
            let refusal = fits.then(|| layout.refusal(item, target))?;
            matches!(refusal, None | Some(Refusal::NamedRack)).then_some((refusal.is_some(), target))
        });
        let (is_trade, target) = open.min_by_key(|&(is_trade, _)| is_trade).filter(|_| item.freed > 0.0)?;
        Some((id, target, is_trade, layout.has_traded_rack(item)))
    };
    let mut found: Vec<_> = larger.iter().filter_map(&mut place).take(REPLICAS_TO_COMPARE).collect();
    found.extend(smaller.iter().rev().filter_map(&mut place).take(REPLICAS_TO_COMPARE));
    let best = found.into_iter().max_by_key(|&(id, _, is_trade, has_traded)| {
        (problem.item(id).freed.min(need).to_bits(), !is_trade, !has_traded, Reverse(id))
    });
    best.map(|(id, target, ..)| (id, target))
}
