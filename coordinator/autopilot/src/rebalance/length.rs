//! Keeps a rebalance short enough to end within its window.

use std::time::Duration;

use ballast_model::{Bytes, Options, Plan, Snapshot};
use ballast_planner::PlanError;
use jiff::Timestamp;

use super::is_short_of_budget;
use crate::Situation;
use crate::memory::{after, since};

/// Each try shrinks a plan in proportion, which leaves it too long only if the busiest broker keeps its share.
const MOST_TRIES_TO_FIT: usize = 4;

/// No pass is made during a run, so a longer one would keep the next emergency waiting.
const LONGEST_USUAL_RUN: Duration = Duration::from_secs(4 * 60 * 60);

pub(super) type Planner = fn(&Snapshot, &Options) -> Result<Plan, PlanError>;

pub(super) fn plan_briefly(
    situation: Situation<'_>,
    planner: Planner,
    options: &Options,
    end: Option<Timestamp>,
) -> Result<Plan, PlanError> {
    let soon = after(situation.now(), LONGEST_USUAL_RUN);
    if end.is_none_or(|end| end > soon) {
        let plan = plan_to_fit(situation, planner, options.clone(), Some(soon))?;
        if !plan.is_empty() || !is_short_of_budget(&plan) {
            return Ok(plan);
        }
    }
    plan_to_fit(situation, planner, options.clone(), end)
}

/// A plan that should end before the window does.
fn plan_to_fit(
    situation: Situation<'_>,
    planner: Planner,
    mut options: Options,
    end: Option<Timestamp>,
) -> Result<Plan, PlanError> {
    let seconds_left = end.map_or(u64::MAX, |end| since(situation.now(), end).as_secs());
    for _ in 0..MOST_TRIES_TO_FIT {
        let plan = planner(situation.snapshot, &options)?;
        let Some(summary) = plan.summary().filter(|it| it.estimated_seconds > seconds_left) else { return Ok(plan) };
        let share = seconds_left as f64 / summary.estimated_seconds as f64;
        options.max_bytes = Some(Bytes((summary.copied_bytes.0 as f64 * share) as u64));
    }
    // This much fits even if one broker does all the copying.
    let certain = options.throttle.bytes_in(Duration::from_secs(seconds_left));
    let max_bytes = options.max_bytes.map(|most| most.min(certain));
    planner(situation.snapshot, &Options { max_bytes, ..options })
}
