//! When uneven traffic calls for a rebalance, and which plans are worth it.

use ballast_diagnose::FirstFull;
use ballast_model::{Direction, Options, Percent, Plan, Side, Snapshot, Traffic};

use crate::Policy;

/// Of the distance to even traffic. Otherwise a broker that cannot be helped would keep the others moving.
const LEAST_GAIN: f64 = 0.25;

/// The direction of the broker that is furthest past the trigger, and a clause about it.
pub(super) fn triggered(snapshot: &Snapshot, options: &Options, policy: &Policy) -> Option<(Direction, String)> {
    let traffic_tolerance = Percent(options.traffic_tolerance.0 + policy.trigger.0);
    let traffic = Traffic::of(snapshot, &Options { traffic_tolerance, ..options.clone() })?;
    let past = traffic.uneven().map(|(it, direction, side)| {
        (traffic.band(direction).over_mean(it.rate(direction)), it.broker, direction, side)
    });
    let (ratio, broker, direction, side) = past.max_by(|a, b| (a.0 - 1.0).abs().total_cmp(&(b.0 - 1.0).abs()))?;
    let only = if side == Side::Below { "only " } else { "" };
    Some((direction, format!("broker {broker} has {only}{:.0}% of the mean {direction} traffic", 100.0 * ratio)))
}

pub(super) fn helps(snapshot: &Snapshot, options: &Options, plan: &Plan) -> bool {
    let excess = |snapshot| Traffic::of(snapshot, options).map_or(0.0, |it| it.excess());
    !plan.is_empty() && excess(&snapshot.after(plan)) <= (1.0 - LEAST_GAIN) * excess(snapshot)
}

/// With a horizon, a plan from the rates that have lasted must also hold at today's.
pub(super) fn is_safe(today: &Snapshot, plan: &Plan) -> bool {
    plan.info.as_ref().is_some_and(|info| !ballast_check::check(today, plan, &info.options).has_errors())
        && FirstFull::after(today, plan).is_none_or(|first| !first.is_sooner)
}
