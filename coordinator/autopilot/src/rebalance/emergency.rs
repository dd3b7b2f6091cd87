//! The plans for a disk that is full or filling, which wait for no window and do no more than end the danger.

use std::time::Duration;

use ballast_check::{Rule, check, too_fast_to_move};
use ballast_model::{Band, Bytes, Disk, DiskTable, Goal, Options, Percent, Place, Plan, Retention, Site};
use ballast_planner::PlanError;

use super::length::plan_briefly;
use super::{could_help, only_for, touches};
use crate::filling::Outlook;
use crate::pressure::lasting_emergencies;
use crate::{Emergency, Policy, Situation};

/// With the mean closer than this to the emergency level, no layout keeps every disk out of an emergency.
const LEAST_HEADROOM: Percent = Percent(1.0);

/// Short of the emergency by as much as the trigger is beyond the band, so that the next one is not near.
fn safe_level(policy: &Policy) -> f64 {
    (policy.emergency.0 - policy.trigger.0).clamp(0.0, policy.options.hard_limit.0)
}

/// The options that aim no further than out of danger, by the sizes at their horizon.
fn out_of_danger(situation: Situation<'_>, options: Options) -> Options {
    let Situation { snapshot, policy, .. } = situation;
    let band = Band::new(&DiskTable::at_horizon(snapshot, &options), &options);
    let has_headroom = band.mean.0 + LEAST_HEADROOM.0 <= policy.emergency.0;
    let level =
        if has_headroom { safe_level(policy).max(band.mean.0.midpoint(policy.emergency.0)) } else { band.high.0 };
    Options { goal: Goal::MaxUsed(Percent(level)), ..options }
}

/// Plans without the moves that new writes would starve, since each would be cancelled and then rest. It also returns
/// the warning about the first of them, which names a throttle that would do.
pub(super) fn within_throttle(
    situation: Situation<'_>,
    options: &Options,
    plan_with: impl Fn(&Options) -> Result<Plan, PlanError>,
) -> (Result<Plan, PlanError>, Option<String>) {
    let (mut options, mut warning) = (options.clone(), None);
    loop {
        let planned = plan_with(&options);
        let findings = planned.iter().flat_map(|plan| check(situation.snapshot, plan, &options).findings);
        let starved: Vec<_> = findings.filter(|finding| finding.rule == Rule::OutrunsThrottle).collect();
        let excluded = options.exclude_partitions.len();
        options.exclude_partitions.extend(starved.iter().filter_map(|finding| finding.partition.clone()));
        if options.exclude_partitions.len() == excluded {
            return (planned, warning);
        }
        // All at once, or each would cost a plan of its own.
        options.exclude_partitions.extend(too_fast_to_move(situation.snapshot, options.throttle));
        warning = warning.or_else(|| starved.into_iter().next().map(|finding| finding.message));
    }
}

/// Buys time for the disks that are filling, by moves alone. It looks twice as far ahead as an emergency does, so
/// that the next one is not near, and less far if no disk has room for that much growth.
pub(super) fn forestall(
    situation: Situation<'_>,
    outlook: &Outlook<'_>,
    full_in: Duration,
    options: &Options,
) -> Result<Plan, PlanError> {
    let within = situation.policy.emergency_within;
    // Soonest first, so that a plan is judged above all by the nearest danger.
    let mut times: Vec<_> = [full_in + full_in / 4, full_in * 2, within].map(|time| time.min(within)).into();
    times.dedup();
    let overflow = |plan: Option<&Plan>| times.iter().map(|&time| outlook.overflow(plan, time)).collect::<Vec<_>>();
    // A disk that received its way to the emergency level would qualify for a cut.
    let hard_limit = Percent((situation.policy.emergency.0 - LEAST_HEADROOM.0).clamp(0.0, options.hard_limit.0));
    let plan_for = |horizon: Duration| {
        let options = Options { horizon_seconds: Some(horizon.as_secs()), hard_limit, ..options.clone() };
        plan_briefly(situation, ballast_planner::rebalance_at_horizon, &out_of_danger(situation, options), None)
    };
    let mut best = plan_for(within * 2)?;
    for &horizon in times.iter().rev() {
        let left = overflow(Some(&best));
        if left.iter().all(|&bytes| bytes == Bytes::ZERO) {
            break;
        }
        let plan = plan_for(horizon)?;
        if overflow(Some(&plan)) < left {
            best = plan;
        }
    }
    // The lower limit chooses the moves, and is no reason to cancel one.
    best.info.iter_mut().for_each(|info| info.options.hard_limit = options.hard_limit);
    Ok(if overflow(Some(&best)) < overflow(None) { best } else { Plan { waves: Vec::new(), ..best } })
}

/// Only takes the full disks out of danger, and leaves evening out to a window. Records go only if moves cannot help.
pub(super) fn relieve(situation: Situation<'_>, urgent: &[Emergency], options: &Options) -> Result<Plan, PlanError> {
    let Situation { snapshot, policy, .. } = situation;
    // A forecast must neither rule out the moves that would save records, nor deepen a cut.
    let moving = out_of_danger(situation, Options { horizon_seconds: None, ..options.clone() });
    let full: Vec<Place> = urgent.iter().map(|it| it.disk.clone()).collect();
    let moves = only_for(situation, &full, ballast_planner::rebalance(snapshot, &moving)?);
    let Some(cuts) = allowed_cuts(situation) else { return Ok(moves) };
    // A budget, a cool-down or a passing gap in the figures is no reason to lose records, until the disk is about to fill.
    let is_beyond_moves = |it: &&Emergency| {
        let disk = std::slice::from_ref(&it.disk);
        if it.used.0 >= options.hard_limit.0 {
            !touches(situation, disk, &moves)
        } else {
            moves.is_empty() && is_all_known(situation) && !could_help(situation, disk, &moving)
        }
    };
    let lasting = lasting_emergencies(snapshot, policy);
    let beyond: Vec<Place> =
        lasting.iter().filter(|it| full.contains(&it.disk)).filter(is_beyond_moves).map(|it| it.disk.clone()).collect();
    let cutting = Options { retention: Some(cuts), goal: Goal::MaxUsed(Percent(safe_level(policy))), ..moving };
    let trim = ballast_planner::trim_disks(snapshot, &cutting, &beyond)?;
    Ok(if trim.is_empty() { moves } else { trim })
}

/// Whether the planner saw every disk that might have room, and was free to move every partition.
fn is_all_known(situation: Situation<'_>) -> bool {
    let Situation { snapshot, .. } = situation;
    let options = situation.options();
    let is_closed = |broker| {
        options.exclude_brokers.contains(&broker) || options.keep_empty.contains(&Site { broker, log_dir: None })
    };
    let mut open = snapshot.brokers.iter().filter(|it| it.alive && !is_closed(it.id));
    let is_measured = |disk: &Disk| disk.is_offline() || disk.used_bytes.and(disk.capacity_bytes).is_some();
    open.all(|broker| !broker.disks.is_empty() && broker.disks.iter().all(is_measured))
        && !snapshot.partitions().any(|(_, partition)| partition.is_under_replicated())
}

fn allowed_cuts(situation: Situation<'_>) -> Option<Retention> {
    let mut cuts = situation.policy.cuts.clone()?;
    cuts.topics.retain(|pattern| situation.has_topic(pattern));
    (!cuts.topics.is_empty()).then_some(cuts)
}
