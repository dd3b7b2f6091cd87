//! Goes through the flags that advice may name, from the mildest on, and keeps the first that does the job.

use std::rc::Rc;

use ballast_model::{Band, Cause, ExtraFlags, Goal, Percent};
use ballast_planner::Effort;

use crate::trial::{Focus, Trial, Trials, USUAL_MAX_USED};

/// Above this, ordinary writes could fill a target before its copies end.
const HIGHEST_HARD_LIMIT: u8 = 95;

/// The hard limits to try above this one, lowest first.
pub(crate) fn higher_limits(limit: Percent) -> impl Iterator<Item = Percent> {
    (0..=HIGHEST_HARD_LIMIT).map(|points| Percent(points.into())).filter(move |higher| higher.0 > limit.0)
}

pub(crate) struct Escalation<'t, 'a> {
    pub trials: &'t Trials<'a>,
    /// The cluster with no plan, or with the one that fell short.
    pub before: Rc<Trial>,
    pub focus: Focus,
    /// For disks that fill soon.
    pub horizon_seconds: Option<u64>,
}

impl Escalation<'_, '_> {
    /// The least drastic trial that helps, planned in full, or else `mild`.
    pub(crate) fn beyond(&self, mild: Rc<Trial>) -> Rc<Trial> {
        let mut best = mild;
        for move_leaders in self.leader_choices() {
            best = self.best_of(best, &self.goals(move_leaders));
        }
        for move_leaders in self.leader_choices() {
            if self.could_use_a_higher_limit(&best) && (move_leaders || !best.flags.move_leaders) {
                best = self.best_of(best, &self.limits(move_leaders));
            }
        }
        best
    }

    fn leader_choices(&self) -> impl Iterator<Item = bool> {
        [false, true].into_iter().filter(|&move_leaders| !(move_leaders && self.trials.options.move_leaders))
    }

    /// Compares by quick plans, and believes only a full one: that is the plan that the operator will get.
    fn best_of(&self, mild: Rc<Trial>, candidates: &[ExtraFlags]) -> Rc<Trial> {
        let mut improvements = vec![mild.clone()];
        for &flags in candidates {
            let best = &improvements[improvements.len() - 1];
            if self.is_enough(best) {
                break;
            }
            let quick = self.trials.with(flags, Effort::Quick).filter(|trial| self.is_worth(trial, best));
            improvements.extend(quick);
        }
        let confirmed = |quick: &Rc<Trial>| self.trials.with(quick.flags, Effort::Full);
        improvements[1..].iter().rev().filter_map(confirmed).find(|full| self.is_worth(full, &mild)).unwrap_or(mild)
    }

    fn is_worth(&self, drastic: &Trial, mild: &Trial) -> bool {
        self.trials.is_worth(drastic, mild, &self.before, self.focus)
    }

    /// Whether nothing more drastic could be worth it.
    fn is_enough(&self, trial: &Trial) -> bool {
        let trials = self.trials;
        let is_raised = trial.flags.hard_limit_percent.is_some();
        let is_done = |disk| {
            let (left, before) = (trials.outside(trial, disk), trials.outside(&self.before, disk));
            let is_even = left <= Band::SETTLED_WITHIN.0 || 2.0 * left < before;
            trials.disks[disk.0].is_set_aside(trials.options)
                || trials.is_within_own_limit(trial, disk.0) && (is_even || is_raised)
        };
        trials.in_focus(self.focus).all(is_done)
            && (self.focus != Focus::Cluster || trial.filling.is_empty() || is_raised)
    }

    fn fullest(&self, trial: &Trial) -> f64 {
        self.trials.in_focus(self.focus).map(|(disk, _)| trial.used(disk).0).fold(0.0, f64::max)
    }

    /// The band can forbid a move that a ceiling allows: one that leaves its source too empty, or its target too full.
    fn goals(&self, move_leaders: bool) -> Vec<ExtraFlags> {
        let (Band { mean, high, .. }, options) = (self.trials.band, self.trials.options);
        let (fullest, limit) = (self.fullest(&self.before), options.hard_limit.0);
        let just_under = (fullest.min(limit) - 1.0).floor();
        let mut levels = vec![USUAL_MAX_USED.min(limit), high.0.midpoint(fullest.min(limit)).floor(), just_under];
        levels.retain(|&level| {
            let is_new = options.goal != Goal::MaxUsed(Percent(level));
            is_new && 0.0 < level && level < fullest && (level > mean.0 || level == just_under) && fullest > high.0
        });
        levels.sort_by(f64::total_cmp);
        levels.dedup();
        let plain = ExtraFlags { move_leaders, horizon_seconds: self.horizon_seconds, ..ExtraFlags::default() };
        let ceilings = levels.into_iter().map(|level| ExtraFlags { max_used_percent: Some(Percent(level)), ..plain });
        move_leaders.then_some(plain).into_iter().chain(ceilings).collect()
    }

    fn limits(&self, move_leaders: bool) -> Vec<ExtraFlags> {
        let fullest = self.fullest(&self.before);
        let limits = higher_limits(self.trials.options.hard_limit).filter(|limit| limit.0 < fullest + 1.0);
        limits
            .map(|limit| ExtraFlags { move_leaders, hard_limit_percent: Some(limit), ..ExtraFlags::default() })
            .collect()
    }

    /// It gives the targets more room, which does nothing for a disk that has nothing to give them.
    fn could_use_a_higher_limit(&self, trial: &Trial) -> bool {
        let trials = self.trials;
        let shortfalls = trial.plan.summary().map_or(&[][..], |summary| &summary.shortfalls);
        let is_stuck = |disk| {
            let stuck = shortfalls.iter().filter(|it| it.cause == Cause::EveryBrokerHoldsEverything);
            trials.disks[disk].is_set_aside(trials.options)
                || stuck.clone().any(|it| it.disk == trials.disks[disk].place())
        };
        trials.in_focus(self.focus).any(|(disk, _)| !trials.is_within_own_limit(trial, disk) && !is_stuck(disk))
    }
}
