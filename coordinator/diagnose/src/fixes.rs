//! Tries flags for what a plan leaves undone, and writes those that help into the plan.

use std::rc::Rc;

use ballast_formats::units::rough_duration;
use ballast_model::wording::{about_to_be_freed, count};
use ballast_model::{
    Cause, ExtraFlags, Fix, Options, Plan, PlanKind, Shortfall, Side, Snapshot, TopicPartition, typed_horizon,
};
use ballast_planner::{Effort, PlanError};

use crate::escalate::{Escalation, higher_limits};
use crate::trial::{Focus, Trial, Trials};
use crate::{FirstFull, growth, relief};

/// Runs `planner`, and gives whatever its plan leaves undone the least drastic flags that help.
pub fn plan_with_fixes(
    snapshot: &Snapshot,
    options: &Options,
    planner: impl Fn(&Options) -> Result<Plan, PlanError>,
) -> Result<Plan, PlanError> {
    let mut plan = planner(options)?;
    let Some(mut summary) = plan.summary().filter(|summary| !summary.reaches_goal()).cloned() else { return Ok(plan) };
    summary.notes.extend(FirstFull::after(snapshot, &plan).map(|FirstFull { disk, full_in, is_sooner }| {
        let sooner = if is_sooner { ", sooner than any disk is without it" } else { "" };
        format!(
            "Forecast: after this plan, {disk} is full in {}{sooner}. Add capacity before then.",
            rough_duration(full_in)
        )
    }));
    if plan.kind() != Some(PlanKind::Trim) {
        summary.notes.splice(..0, relief::freeing(snapshot).map(about_to_be_freed));
    }
    match plan.kind() {
        Some(PlanKind::Rebalance) => {
            let trials = Trials::new(snapshot, options);
            let own = Rc::new(trials.judge(ExtraFlags::default(), plan.clone()));
            summary.shortfalls.iter_mut().for_each(|shortfall| fix(&trials, &own, shortfall));
            summary.notes.extend(longer_horizon(&trials, &plan));
            summary.notes.extend(giant_note(&trials, &summary.shortfalls));
        }
        Some(PlanKind::Trim) => {
            let moving = Options { retention: None, ..options.clone() };
            let trials = Trials::new(snapshot, &moving);
            summary.shortfalls.iter_mut().for_each(|shortfall| move_instead(&trials, shortfall));
        }
        _ => summary.notes.extend(room_under_a_higher_limit(&plan, options, planner)),
    }
    if let Some(info) = &mut plan.info {
        info.summary = Some(summary);
    }
    Ok(plan)
}

fn fix(trials: &Trials<'_>, own: &Rc<Trial>, shortfall: &mut Shortfall) {
    let Some(disk) = trials.disks.at(&shortfall.disk).filter(|_| shortfall.cause != Cause::Budget) else { return };
    let escalation = Escalation { trials, before: own.clone(), focus: Focus::Disk(disk), horizon_seconds: None };
    let best = escalation.beyond(own.clone());
    if best.flags.is_empty() {
        return blocked_even_with_leaders(trials, shortfall);
    }
    let fix = Fix { flags: best.flags, used_percent: best.used(disk) };
    let rest = if trials.over_limit(&best, disk) > 0.0 { " Beyond that, it needs more capacity." } else { "" };
    let fullest = trials.fullest(&best);
    let beside = if fullest.0 > fix.used_percent.0 + 0.1 {
        format!(", and the fullest disk at {fullest}")
    } else {
        String::new()
    };
    shortfall.remedy = format!("With {}: {}{beside}.{rest}", fix.flags, fix.used_percent);
    shortfall.fix = Some(fix);
}

/// For a disk that a trim leaves too full.
fn move_instead(trials: &Trials<'_>, shortfall: &mut Shortfall) {
    let (Some(disk), Some(plain)) =
        (trials.disks.at(&shortfall.disk), trials.with(ExtraFlags::default(), Effort::Full))
    else {
        return;
    };
    let before = Rc::new(trials.judge(ExtraFlags::default(), Plan::default()));
    let best = Escalation { trials, before, focus: Focus::Disk(disk), horizon_seconds: None }.beyond(plain);
    let fix = Fix { flags: best.flags, used_percent: best.used(disk) };
    if fix.used_percent.0 < shortfall.used_percent.0 && !best.plan.is_empty() {
        let with = if fix.flags.is_empty() { String::new() } else { format!(", with {}", fix.flags) };
        shortfall.remedy = format!("Move replicas instead, which deletes nothing{with}: {}.", fix.used_percent);
        shortfall.fix = Some(fix);
    }
}

/// Where leaders hold a disk and moving them is no cure, says what would then block it.
pub(crate) fn blocked_even_with_leaders(trials: &Trials<'_>, shortfall: &mut Shortfall) {
    if shortfall.cause != Cause::OnlyLeaders {
        return;
    }
    let trial = trials.with(ExtraFlags { move_leaders: true, ..ExtraFlags::default() }, Effort::Quick);
    let left =
        trial.as_ref().and_then(|trial| trial.plan.summary()?.shortfalls.iter().find(|it| it.disk == shortfall.disk));
    if let Some(left) = left.filter(|left| left.side == shortfall.side) {
        shortfall.remedy = format!("Moving leaders would not cure it. {} {}", left.blocked_by, left.remedy);
    }
}

/// The largest giant partition on a disk that stays too full.
fn giant_note(trials: &Trials<'_>, shortfalls: &[Shortfall]) -> Option<String> {
    let full: Vec<_> =
        shortfalls.iter().filter(|it| it.side == Side::Above).filter_map(|it| trials.disks.at(&it.disk)).collect();
    let giant = growth::giants(trials.snapshot, &trials.disks).into_iter().find(|giant| {
        let partition = trials.snapshot.partition(&TopicPartition::new(giant.topic, giant.partition));
        partition
            .iter()
            .flat_map(|it| &it.replicas)
            .filter_map(|it| trials.disks.holding(it))
            .any(|it| full.contains(&it))
    })?;
    let cause = match giant.compacted {
        true => "The log cleaner may have stopped: see log-cleaner.log on its brokers.",
        false => "Its producers' keys may be uneven.",
    };
    let name = TopicPartition::new(giant.topic, giant.partition);
    Some(format!("{name} holds {}, where its topic's median is {}. {cause}", giant.bytes, giant.median_bytes))
}

fn longer_horizon(trials: &Trials<'_>, plan: &Plan) -> Option<String> {
    plan.summary()?.asked_horizon_seconds.filter(|_| !trials.options.move_leaders)?;
    let flags = ExtraFlags { move_leaders: true, ..ExtraFlags::default() };
    let met = |plan: &Plan| plan.info.as_ref()?.options.horizon_seconds;
    let longer = met(&trials.with(flags, Effort::Full)?.plan).filter(|&longer| Some(longer) > met(plan))?;
    Some(format!("With {flags}, a horizon of {} can be met.", typed_horizon(longer)))
}

/// For a job that leaves partitions out.
fn room_under_a_higher_limit(
    plan: &Plan,
    options: &Options,
    planner: impl Fn(&Options) -> Result<Plan, PlanError>,
) -> Option<String> {
    let left_out = |plan: &Plan| plan.summary().map_or(0, |summary| summary.unplanned.len());
    let with = |limit| ExtraFlags { hard_limit_percent: Some(limit), ..ExtraFlags::default() };
    let left_with = |limit| planner(&with(limit).over(options)).ok().map(|plan| left_out(&plan));
    let least = left_with(higher_limits(options.hard_limit).last()?).filter(|&least| least < left_out(plan))?;
    let lowest = higher_limits(options.hard_limit).find(|&limit| left_with(limit).is_some_and(|left| left <= least))?;
    Some(format!("With {}, there is room for {}.", with(lowest), count(left_out(plan) - least, "more partition")))
}
