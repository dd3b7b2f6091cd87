//! Finds the longest horizon that a plan can meet. One that is out of reach must not keep today's disks full.

use ballast_model::{Band, Bytes, DiskTable, Goal, Options, Plan, Shortfall, Side, Snapshot};

use crate::{Effort, PlanError};

const MINUTES: [u64; 9] = [1, 2, 3, 5, 10, 15, 20, 30, 45];
const HOURS: [u64; 14] = [1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 18, 21, 24, 36];
const DAYS: [u64; 13] = [2, 3, 4, 5, 7, 10, 14, 21, 30, 45, 60, 90, 180];

/// The horizons to fall back on, shortest first. They are round, since a person reads and types them.
fn shorter_than(seconds: u64) -> Vec<u64> {
    let all = MINUTES.map(|it| it * 60).into_iter().chain(HOURS.map(|it| it * 3600)).chain(DAYS.map(|it| it * 86_400));
    all.filter(|&horizon| horizon < seconds).collect()
}

/// The plan for `options`, or else for the longest shorter horizon that can be met, or else for none.
pub(crate) fn within_reach(
    snapshot: &Snapshot,
    options: &Options,
    effort: Effort,
    planner: impl Fn(&Options, Effort) -> Result<Plan, PlanError>,
) -> Result<Plan, PlanError> {
    let asked = planner(options, effort)?;
    let Some(seconds) = options.horizon_seconds.filter(|_| falls_short(&asked)) else { return Ok(asked) };
    let plan_for = |horizon_seconds, effort| planner(&Options { horizon_seconds, ..options.clone() }, effort);
    let mut best = plan_for(None, effort)?;
    let today = Today::new(snapshot, options, &best);
    if today.is_met_by(&asked) {
        return Ok(asked);
    }
    let horizons = shorter_than(seconds);
    let is_met = |&horizon: &u64| plan_for(Some(horizon), Effort::Quick).is_ok_and(|plan| today.is_met_by(&plan));
    // A thorough search may meet a horizon that a quick one misses, and the other way round.
    let first = horizons.partition_point(is_met).saturating_sub(1);
    let met = |&horizon: &u64| plan_for(Some(horizon), effort).ok().filter(|plan| today.is_met_by(plan));
    let longer = horizons[first..].iter().map_while(met).last();
    best = longer.or_else(|| horizons[..first].iter().rev().find_map(met)).unwrap_or(best);
    if let Some(summary) = best.info.as_mut().and_then(|info| info.summary.as_mut()) {
        summary.asked_horizon_seconds = Some(seconds);
    }
    Ok(best)
}

fn too_full(plan: &Plan) -> impl Iterator<Item = &Shortfall> {
    plan.summary().into_iter().flat_map(|summary| &summary.shortfalls).filter(|it| it.side == Side::Above)
}

fn left_out(plan: &Plan) -> usize {
    plan.summary().map_or(0, |summary| summary.unplanned.len())
}

fn falls_short(plan: &Plan) -> bool {
    too_full(plan).next().is_some() || left_out(plan) > 0
}

/// What the plan without a horizon reaches. No horizon is blamed for what that plan cannot do either.
struct Today<'a> {
    snapshot: &'a Snapshot,
    disks: DiskTable<'a>,
    band: Band,
    /// The level that no disk may pass by the horizon. Disks that only end uneven are no reason to look less far.
    ceiling: f64,
    used: Vec<Bytes>,
    left_out: usize,
}

impl<'a> Today<'a> {
    fn new(snapshot: &'a Snapshot, options: &Options, plan: &Plan) -> Self {
        let disks = DiskTable::new(snapshot);
        let ceiling = match options.goal {
            Goal::MaxUsed(most) => most.0.min(options.hard_limit.0),
            Goal::Tolerance(_) => options.hard_limit.0,
        };
        let used = disks.used_after(&plan.shifts(snapshot, &disks));
        Self { snapshot, band: Band::new(&disks, options), ceiling, used, left_out: left_out(plan), disks }
    }

    fn is_met_by(&self, plan: &Plan) -> bool {
        let used = self.disks.used_after(&plan.shifts(self.snapshot, &self.disks));
        let is_excused = |shortfall: &Shortfall| {
            let Some(disk) = self.disks.at(&shortfall.disk) else { return true };
            let Some(load) = self.disks[disk].load else { return true };
            let (plain, slack) = (self.used[disk.0], Band::SETTLED_WITHIN.of(load.capacity));
            let is_relieved_today = used[disk.0] <= plain.max(self.band.high.of(load.capacity)) + slack;
            let is_past_help = plain.percent_of(load.capacity).0 > self.ceiling;
            is_relieved_today && (shortfall.used_percent.0 <= self.ceiling || is_past_help)
        };
        left_out(plan) <= self.left_out && too_full(plan).all(is_excused)
    }
}
