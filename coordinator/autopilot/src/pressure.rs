//! Which disks call for a rebalance, and which cannot wait for a window.

use ballast_formats::units::rough_duration;
use ballast_model::{Band, Bytes, DiskTable, Load, Percent, Place, Snapshot};

use crate::Policy;

/// A disk that is known to be in an emergency wakes nobody again until it has gained this much.
const WORSE_BY: Percent = Percent(1.0);

#[derive(Debug, Clone, PartialEq)]
pub struct Emergency {
    pub disk: Place,
    pub used: Percent,
}

/// Fullest first, with nothing counted as freed until it is. The snapshot need have no topics.
pub fn emergencies(snapshot: &Snapshot, policy: &Policy) -> Vec<Emergency> {
    emergencies_by(snapshot, policy, Load::unfreed)
}

/// Whether a repair or an emergency may be due.
pub fn is_pressing(snapshot: &Snapshot, policy: &Policy) -> bool {
    !emergencies(snapshot, policy).is_empty()
        || snapshot.partitions().any(|(_, it)| it.leader.is_none() || it.is_under_replicated())
}

/// Those that remain once the brokers have freed what they are about to. Only these are worth deleting records for.
pub(crate) fn lasting_emergencies(snapshot: &Snapshot, policy: &Policy) -> Vec<Emergency> {
    emergencies_by(snapshot, policy, |load| load.settled)
}

fn emergencies_by(snapshot: &Snapshot, policy: &Policy, used: fn(&Load) -> Bytes) -> Vec<Emergency> {
    let disks = DiskTable::new(snapshot);
    let all = disks.counted(&policy.options).map(|(disk, load)| (disk, used(load).percent_of(load.capacity)));
    let urgent = all.filter(|(_, used)| used.0 >= policy.emergency.0);
    let mut found: Vec<_> = urgent.map(|(disk, used)| Emergency { disk: disks[disk].place(), used }).collect();
    found.sort_by(|a, b| b.used.0.total_cmp(&a.used.0));
    found
}

/// Whether `now` holds an emergency that the last pass did not see, or saw milder.
pub fn has_worsened(seen: &[Emergency], now: &[Emergency]) -> bool {
    now.iter().any(|it| !seen.iter().any(|old| old.disk == it.disk && it.used.0 < old.used.0 + WORSE_BY.0))
}

/// The disks that are past the trigger, and a clause about the one that is furthest. `disks` is as at the horizon.
pub(crate) fn triggered(disks: &DiskTable<'_>, band: &Band, policy: &Policy) -> Option<(Vec<Place>, String)> {
    let outside = disks.counted(&policy.options).map(|(disk, load)| {
        let bytes = band.above(load, load.settled) + band.below(load, load.settled);
        (disks[disk].place(), load.settled.percent_of(load.capacity), bytes.percent_of(load.capacity).0)
    });
    let past: Vec<_> = outside.filter(|&(_, _, points)| points >= policy.trigger.0).collect();
    let (disk, used, points) = past.iter().max_by(|a, b| a.2.total_cmp(&b.2))?;
    let side = if used.0 > band.high.0 { "above" } else { "below" };
    let state = match policy.options.horizon() {
        Some(horizon) => format!("is forecast to be {used} full in {}", rough_duration(horizon)),
        None => format!("is {used} full"),
    };
    let why = format!("{disk} {state}, {points:.1} points {side} the band");
    Some((past.into_iter().map(|(disk, ..)| disk).collect(), why))
}
