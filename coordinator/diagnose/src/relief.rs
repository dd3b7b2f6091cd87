//! The rebalance to suggest for disks that are full, filling or uneven.

use std::rc::Rc;
use std::time::Duration;

use ballast_model::{
    Band, Bytes, DiskIndex, DiskTable, ExtraFlags, Options, Percent, Place, Plan, Shortfall, Side, Snapshot,
};
use ballast_planner::Effort;

use crate::SOON;
use crate::command::{Job, PlanCommand};
use crate::escalate::Escalation;
use crate::fixes::blocked_even_with_leaders;
use crate::trial::{Focus, Trial, Trials};

#[derive(Debug, Default, Clone, PartialEq)]
pub struct DiskAdvice {
    /// None if no plan is needed, or none helps.
    pub relief: Option<Relief>,
    /// The neediest disk that no plan helps enough, and why.
    pub stuck: Option<Shortfall>,
    /// Space that is about to be freed, if a plain plan does not do without it.
    pub freeing: Option<Bytes>,
}

/// A rebalance that was planned, and what it reaches.
#[derive(Debug, Clone, PartialEq)]
pub struct Relief {
    pub command: PlanCommand,
    /// What the command adds to the operator's own options.
    pub flags: ExtraFlags,
    pub moves: usize,
    pub copied_bytes: Bytes,
    /// The neediest disk that it helps.
    pub disk: Place,
    pub before_percent: Percent,
    pub after_percent: Percent,
    pub fullest_after_percent: Percent,
    pub over_hard_limit_after: usize,
    pub unsettled_after: usize,
    /// Whether some disk fills within a day without it.
    pub is_for_growth: bool,
    /// When the first disk is then forecast to be full, if that is within a day.
    pub first_full_after: Option<Duration>,
}

/// `options` are those that a bare `ballast plan` would have.
pub fn advise_on_disks(snapshot: &Snapshot, options: &Options) -> DiskAdvice {
    let trials = Trials::new(snapshot, options);
    let before = Rc::new(trials.judge(ExtraFlags::default(), Plan::default()));
    let is_needy =
        |disk| trials.outside(&before, disk) > Band::SETTLED_WITHIN.0 || trials.over_limit(&before, disk.0) > 0.0;
    let is_well = before.filling.is_empty() && !trials.in_focus(Focus::Cluster).any(is_needy);
    if is_well || snapshot.topics.is_empty() || snapshot.controller_silent {
        return DiskAdvice::default();
    }
    let plan = |flags| trials.with(flags, Effort::Full);
    let plain = if before.filling.is_empty() { plan(ExtraFlags::default()) } else { None };
    // A plan by today's sizes can also move a busy replica onto a disk that it then fills.
    let is_filling = !before.filling.is_empty() || plain.as_ref().is_some_and(|plain| !plain.filling.is_empty());
    let horizon_seconds = (is_filling && options.horizon_seconds.is_none()).then_some(SOON.as_secs());
    let Some(first) = plan(ExtraFlags { horizon_seconds, ..ExtraFlags::default() }) else {
        return DiskAdvice::default();
    };
    let helps = trials.is_worth(&first, &before, &before, Focus::Cluster);
    let escalation = Escalation { trials: &trials, before: before.clone(), focus: Focus::Cluster, horizon_seconds };
    let best = escalation.beyond(if helps { first.clone() } else { before.clone() });
    let relief = (!best.plan.is_empty()).then(|| describe(&trials, &before, &best)).flatten();
    let stuck = stuck(&trials, if relief.is_some() { &best } else { &first }, relief.is_some());
    let freeing = freeing(snapshot).filter(|_| stuck.is_some() || best.flags != first.flags);
    DiskAdvice { relief, stuck, freeing }
}

/// None unless it shows in some disk's figure.
pub(crate) fn freeing(snapshot: &Snapshot) -> Option<Bytes> {
    let loads: Vec<_> = DiskTable::new(snapshot).iter().filter_map(|(_, disk)| disk.load).collect();
    let shows = loads.iter().any(|load| load.freeing > Band::SETTLED_WITHIN.of(load.capacity));
    shows.then(|| loads.iter().map(|load| load.freeing).sum())
}

fn describe(trials: &Trials<'_>, before: &Trial, after: &Trial) -> Option<Relief> {
    let (info, summary) = (after.plan.info.as_ref()?, after.plan.summary()?);
    // Asking for the horizon that was met gives the same plan. A configured one cannot be taken back by a flag.
    let met = after.flags.horizon_seconds.and(info.options.horizon_seconds);
    let flags = ExtraFlags { horizon_seconds: met, ..after.flags };
    let all = || trials.in_focus(Focus::Cluster);
    let fills_in = |trial: &Trial, disk| trial.filling.iter().find(|it| it.1 == disk).map_or(SOON, |it| it.0);
    let need = |&(disk, load): &(DiskIndex, _)| {
        let has_shed = after.used(disk).0 < before.used(disk).0;
        let rank = (
            has_shed && trials.over_limit(before, disk) > 0.0,
            fills_in(after, disk) > fills_in(before, disk) && has_shed,
            has_shed && before.used(disk).0 > trials.band.high.0,
            trials.outside(after, (disk, load)) < trials.outside(before, (disk, load)),
        );
        (rank, trials.outside(before, (disk, load)).to_bits(), before.used(disk).0.to_bits(), std::cmp::Reverse(disk))
    };
    let (disk, _) = all().max_by_key(need)?;
    Some(Relief {
        command: PlanCommand::new(Job::Rebalance, &flags.over(trials.options)),
        flags,
        moves: summary.moves,
        copied_bytes: summary.copied_bytes,
        disk: trials.disks[disk].place(),
        before_percent: before.used(disk),
        after_percent: after.used(disk),
        fullest_after_percent: trials.fullest(after),
        over_hard_limit_after: all().filter(|&(disk, _)| trials.over_limit(after, disk) > 0.0).count(),
        unsettled_after: summary.shortfalls.len(),
        is_for_growth: !before.filling.is_empty(),
        first_full_after: after.filling.first().map(|&(time, _)| time),
    })
}

/// Beside a plan that helps, only a disk that stays in danger is worth more words.
fn stuck(trials: &Trials<'_>, trial: &Trial, is_helped: bool) -> Option<Shortfall> {
    let is_in_danger = |it: &Shortfall| {
        it.side == Side::Above && trials.disks.at(&it.disk).is_some_and(|disk| trials.over_limit(trial, disk) > 0.0)
    };
    // With a horizon, a shortfall may be only forecast, and then says nothing of today's disk.
    let is_outside = |it: &Shortfall| {
        let mut disk = trials.disks.at(&it.disk).into_iter().flat_map(|disk| trials.in_focus(Focus::Disk(disk)));
        disk.any(|disk| trials.outside(trial, disk) > 0.0)
    };
    let is_worth_words = |it: &&Shortfall| is_in_danger(it) || !is_helped && is_outside(it);
    let mut shortfall = trial.plan.summary()?.shortfalls.iter().find(is_worth_words)?.clone();
    shortfall.used_percent = trial.used(trials.disks.at(&shortfall.disk)?);
    blocked_even_with_leaders(trials, &mut shortfall);
    Some(shortfall)
}
