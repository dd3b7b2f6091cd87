//! Whether the plan that an earlier pass proposed still does the job, so that a person approves what they have read.

use std::collections::BTreeMap;

use ballast_check::{Finding, Verdict, check};
use ballast_model::{BrokerId, Options, Origin, Plan, PlanKind, Reassignment, Snapshot, StuckFollower, TopicPartition};

/// As a share of the mean traffic. Rates waver by more than this.
const TRAFFIC_SLACK: f64 = 0.05;
/// A plan that copies this many times what is now needed is out of date.
const MOST_COPIED: u64 = 2;

/// It must pass the checker under today's limits, and achieve what `fresh` does.
pub fn still_serves(earlier: &Plan, fresh: &Plan, snapshot: &Snapshot) -> bool {
    let Some(options) = fresh.info.as_ref().map(|info| &info.options) else { return false };
    // A cut frees less with every hour, and deletes by the offsets of its own time.
    if earlier.kind() != fresh.kind() || !earlier.cuts().is_empty() || !fresh.cuts().is_empty() {
        return false;
    }
    // `apply` goes by the limits that are stored in the plan.
    let limits = |it: &Options| (it.throttle, it.hard_limit, it.horizon_seconds, it.move_leaders, it.copy_in_rack);
    if earlier.info.as_ref().is_none_or(|info| limits(&info.options) != limits(options)) {
        return false;
    }
    let [old, new] = [earlier, fresh].map(|plan| check(snapshot, plan, options));
    let is_left_out = |entry: &Reassignment| options.exclude_partitions.contains(&entry.name);
    let is_warned_of_now = |was: &Finding| new.findings.iter().any(|is| is.rule == was.rule);
    let uneven = |it: &Verdict| it.traffic.as_ref().filter(|_| options.traffic).map_or(0.0, |it| it.after.excess());
    let is_as_good = match fresh.kind() {
        Some(PlanKind::Repair) => troubles(earlier) == troubles(fresh),
        _ => {
            !earlier.reassignments().any(is_left_out)
                && old.unsettled().all(|disk| new.unsettled().any(|it| it.disk == disk.disk))
                && fullest_unsettled(&old) <= fullest_unsettled(&new) + 1.0
                && uneven(&old) <= uneven(&new) + TRAFFIC_SLACK
        }
    };
    let is_untouched = old.in_place.is_empty() && old.under_way.is_empty();
    is_as_good
        && is_untouched
        && !old.has_errors()
        && old.findings.iter().all(is_warned_of_now)
        && old.copied_bytes.0 <= new.copied_bytes.0.saturating_mul(MOST_COPIED)
}

/// What a repair sets out to mend, wherever it puts the new replicas.
fn troubles(plan: &Plan) -> BTreeMap<&TopicPartition, (&[StuckFollower], Vec<Option<BrokerId>>)> {
    let replaced = |origin: &Origin| origin.moves.iter().map(|it| it.from.as_ref().map(|site| site.broker)).collect();
    plan.origins().iter().map(|origin| (&origin.name, (&origin.stuck[..], replaced(origin)))).collect()
}

/// In percent.
fn fullest_unsettled(verdict: &Verdict) -> f64 {
    verdict.unsettled().map(|disk| disk.after_bytes.percent_of(disk.capacity_bytes).0).fold(0.0, f64::max)
}
