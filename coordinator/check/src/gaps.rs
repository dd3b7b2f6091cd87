//! What a plan leaves undone or unsafe, though it breaks no rule.

use std::collections::BTreeSet;
use std::time::Duration;

use ballast_model::{Direction, Options, Plan, PlanKind, Traffic};
use serde::Serialize;

use crate::{DiskOutcome, Standing};

/// With any of these, a plan is no plain success.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Gaps {
    /// Whether the plan misses the goal that it was made for. A drain that empties its broker does not, whatever else.
    pub falls_short: bool,
    /// Every live disk that ends above the hard limit, settled or excluded too. Fullest first.
    pub above_hard_limit: Vec<DiskOutcome>,
    /// How many disks end unsettled. Zero for the jobs that the band does not apply to.
    pub outside_band: usize,
    /// How many brokers end with uneven traffic. Zero unless the plan was to even that out.
    pub uneven_brokers: usize,
    /// How many partitions it should have changed, and could not.
    pub left_out: usize,
    /// The horizon that was asked for, if the plan had to settle for a shorter one or none.
    pub unmet_horizon: Option<Duration>,
}

impl Gaps {
    pub(crate) fn of(plan: &Plan, disks: &[DiskOutcome], traffic: Option<&Traffic>, options: &Options) -> Self {
        let is_above = |disk: &&DiskOutcome| disk.after_bytes > options.hard_limit.of(disk.capacity_bytes);
        let mut above_hard_limit: Vec<_> = disks.iter().filter(is_above).cloned().collect();
        let used = |disk: &DiskOutcome| disk.after_bytes.percent_of(disk.capacity_bytes).0;
        above_hard_limit.sort_by(|a, b| used(b).total_cmp(&used(a)));

        let aims_at_band = matches!(plan.kind(), Some(PlanKind::Rebalance | PlanKind::Trim));
        let has_band = aims_at_band || matches!(plan.kind(), None | Some(PlanKind::Move));
        let unsettled = disks.iter().filter(|disk| matches!(disk.standing, Standing::Above | Standing::Below));
        let outside_band = if has_band { unsettled.count() } else { 0 };
        let left_out = plan.summary().map_or(0, |summary| summary.unplanned.len());
        let asked = plan.summary().and_then(|summary| summary.asked_horizon_seconds).map(Duration::from_secs);
        // A check may be given the longer horizon again, and then its own figures tell.
        let unmet_horizon = asked.filter(|&asked| options.horizon() < Some(asked));
        let is_its_aim = |direction| match plan.kind() {
            Some(PlanKind::Rebalance) => options.traffic,
            Some(PlanKind::Leaders) => options.traffic && direction == Direction::Outbound,
            _ => false,
        };
        let uneven = traffic.into_iter().flat_map(Traffic::uneven).filter(|it| is_its_aim(it.1));
        let uneven_brokers = uneven.map(|it| it.0.broker).collect::<BTreeSet<_>>().len();
        let falls_short =
            (aims_at_band && outside_band > 0) || uneven_brokers > 0 || left_out > 0 || unmet_horizon.is_some();
        Self { falls_short, above_hard_limit, outside_band, uneven_brokers, left_out, unmet_horizon }
    }

    pub fn is_empty(&self) -> bool {
        !self.falls_short && self.above_hard_limit.is_empty() && self.outside_band == 0
    }
}
