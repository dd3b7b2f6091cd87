//! Plans a rebalance with further flags, and tells whether that helps the disks.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use ballast_model::{Band, Bytes, DiskIndex, DiskTable, ExtraFlags, Forecast, Load, Options, Percent, Plan, Snapshot};
use ballast_planner::Effort;

use crate::SOON;

/// A smaller change does not show in a disk's figure.
const LEAST_HELP: f64 = 0.1;
/// A plan must put a full disk off by this factor to be worth making.
const LATER: f64 = 1.5;
/// And by this one to be worth more drastic flags than a plan that helps already.
const MUCH_LATER: f64 = 3.0;
/// The level that the guides bring a full disk down to.
pub(crate) const USUAL_MAX_USED: f64 = 80.0;

/// The disks as one plan leaves them.
pub(crate) struct Trial {
    pub flags: ExtraFlags,
    pub plan: Plan,
    /// How full each disk ends, by today's sizes and by [`DiskIndex`].
    used: Vec<f64>,
    /// The disks that would then fill within [`SOON`], soonest first.
    pub filling: Vec<(Duration, DiskIndex)>,
}

/// Which disks a plan is to help.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Focus {
    Cluster,
    Disk(DiskIndex),
}

/// Remembers each trial, since one may answer for many disks.
pub(crate) struct Trials<'a> {
    pub snapshot: &'a Snapshot,
    pub options: &'a Options,
    pub disks: DiskTable<'a>,
    pub band: Band,
    forecast: Forecast,
    made: RefCell<Vec<Made>>,
}

struct Made {
    flags: ExtraFlags,
    effort: Effort,
    trial: Option<Rc<Trial>>,
}

impl Trial {
    pub(crate) fn used(&self, disk: DiskIndex) -> Percent {
        Percent(self.used[disk.0])
    }
}

impl<'a> Trials<'a> {
    pub(crate) fn new(snapshot: &'a Snapshot, options: &'a Options) -> Self {
        let disks = DiskTable::keeping_empty(snapshot, options);
        let (band, forecast) = (Band::new(&disks, options), Forecast::new(snapshot, &disks));
        Self { snapshot, options, disks, band, forecast, made: RefCell::default() }
    }

    /// None if the planner refuses.
    pub(crate) fn with(&self, flags: ExtraFlags, effort: Effort) -> Option<Rc<Trial>> {
        if let Some(made) = self.made.borrow().iter().find(|it| it.flags == flags && it.effort == effort) {
            return made.trial.clone();
        }
        let plan = ballast_planner::rebalance_with(self.snapshot, &flags.over(self.options), effort);
        let trial = plan.ok().map(|plan| Rc::new(self.judge(flags, plan)));
        self.made.borrow_mut().push(Made { flags, effort, trial: trial.clone() });
        trial
    }

    pub(crate) fn judge(&self, flags: ExtraFlags, plan: Plan) -> Trial {
        let shifts = plan.shifts(self.snapshot, &self.disks);
        let (bytes, forecast) = (self.disks.used_after(&shifts), self.forecast.after(&shifts));
        let (mut used, mut filling) = (vec![0.0; bytes.len()], Vec::new());
        for (disk, load) in self.in_focus(Focus::Cluster) {
            used[disk.0] = bytes[disk.0].percent_of(load.capacity).0;
            let room = load.capacity.saturating_sub(bytes[disk.0]);
            if forecast.gain(disk, SOON) >= room.max(Bytes(1)) {
                filling.extend(forecast.time_to_gain(disk, room).map(|time| (time, disk)));
            }
        }
        filling.sort();
        Trial { flags, plan, used, filling }
    }

    pub(crate) fn in_focus(&self, focus: Focus) -> impl Iterator<Item = (DiskIndex, Load)> {
        let range = match focus {
            Focus::Cluster => 0..self.disks.iter().len(),
            Focus::Disk(disk) => disk.0..disk.0 + 1,
        };
        range.map(DiskIndex).filter_map(|disk| Some((disk, self.disks[disk].load?)))
    }

    pub(crate) fn fullest(&self, trial: &Trial) -> Percent {
        Percent(self.in_focus(Focus::Cluster).map(|(disk, _)| trial.used[disk.0]).fold(0.0, f64::max))
    }

    /// By how many points a disk ends over the operator's own hard limit.
    pub(crate) fn over_limit(&self, trial: &Trial, disk: DiskIndex) -> f64 {
        (trial.used[disk.0] - self.options.hard_limit.0).max(0.0)
    }

    /// By how many points a disk ends outside the operator's own band.
    pub(crate) fn outside(&self, trial: &Trial, (disk, load): (DiskIndex, Load)) -> f64 {
        let (used, low) = (trial.used[disk.0], if load.cordoned { 0.0 } else { self.band.low.0 });
        if self.disks[disk].is_set_aside(self.options) {
            0.0
        } else {
            (used - self.band.high.0).max(low - used).max(0.0)
        }
    }

    /// Whether a disk ends within the hard limit that the trial itself was planned with.
    pub(crate) fn is_within_own_limit(&self, trial: &Trial, disk: DiskIndex) -> bool {
        trial.used[disk.0] <= trial.flags.hard_limit_percent.unwrap_or(self.options.hard_limit).0
    }

    /// Whether `drastic` does enough more than `mild` to be worth its flags. `before` is the cluster with no plan.
    ///
    /// The hard limit comes first, then the disks that are filling, then the band.
    pub(crate) fn is_worth(&self, drastic: &Trial, mild: &Trial, before: &Trial, focus: Focus) -> bool {
        // Squares, so that sharing an excess out among disks counts as a gain.
        let excess =
            |trial, focus| self.in_focus(focus).map(|(disk, _)| self.over_limit(trial, disk).powi(2)).sum::<f64>();
        let is_raised = drastic.flags.hard_limit_percent.is_some();
        let ends_danger = |disk| self.is_within_own_limit(drastic, disk) && !self.is_within_own_limit(mild, disk);
        let relieves = |(disk, _): (DiskIndex, Load)| {
            let [drastic, mild, before] = [drastic, mild, before].map(|trial| self.over_limit(trial, disk));
            // Getting a hair under a limit that was raised for the purpose is no relief.
            let least = if is_raised { LEAST_HELP } else { 0.0 };
            drastic + least < mild && (ends_danger(disk) || gains_twice(drastic, mild, before, LEAST_HELP))
        };
        let overall = |trial| excess(trial, Focus::Cluster).sqrt();
        // Under a raised limit, a plan may only hand the danger to another disk.
        let is_a_gain = !is_raised || overall(drastic) + LEAST_HELP < overall(mild);
        if is_a_gain && excess(drastic, focus) < excess(mild, focus) && self.in_focus(focus).any(relieves) {
            return true;
        }
        let worsens = |(disk, _)| self.over_limit(drastic, disk) > self.over_limit(mild, disk) + LEAST_HELP;
        // A higher hard limit is only for a disk that is over this one.
        if self.in_focus(focus).any(worsens) || is_raised {
            return false;
        }
        let helps_already = focus == Focus::Cluster && !mild.plan.is_empty();
        let factor = if helps_already { MUCH_LATER } else { LATER };
        if let Some(is_later) = fills_later(drastic, mild, factor).filter(|_| focus == Focus::Cluster) {
            return is_later;
        }
        let spread = |trial, focus| self.in_focus(focus).map(|disk| self.outside(trial, disk).powi(2)).sum::<f64>();
        let evens = |disk: (DiskIndex, Load)| {
            // Beside a plan that helps, evenness alone is for that plan's own fixes to offer.
            let matters = !helps_already || mild.used(disk.0).0 > USUAL_MAX_USED;
            let [drastic, mild, before] = [drastic, mild, before].map(|trial| self.outside(trial, disk));
            matters && mild > Band::SETTLED_WITHIN.0 && gains_twice(drastic, mild, before, LEAST_HELP)
        };
        // A plan that only hands one disk's excess to another is no fix for it.
        let is_a_gain =
            spread(drastic, Focus::Cluster).sqrt() + LEAST_HELP / 10.0 < spread(mild, Focus::Cluster).sqrt();
        is_a_gain && spread(drastic, focus) < spread(mild, focus) && self.in_focus(focus).any(evens)
    }
}

/// Whether `drastic` takes at least twice as much off `before` as `mild` does, and at least `least` more.
fn gains_twice(drastic: f64, mild: f64, before: f64, least: f64) -> bool {
    mild - drastic >= least.max(before - mild)
}

/// Goes by the first disks to fill whose times differ by that factor. None if none do.
fn fills_later(one: &Trial, other: &Trial, factor: f64) -> Option<bool> {
    let time = |trial: &Trial, rank| trial.filling.get(rank).map(|&(time, _): &(Duration, _)| time.as_secs_f64());
    (0..one.filling.len().max(other.filling.len())).find_map(|rank| match (time(one, rank), time(other, rank)) {
        (Some(one), Some(other)) => (one.max(other) >= factor * one.min(other)).then_some(one > other),
        (one, _) => Some(one.is_none()),
    })
}
