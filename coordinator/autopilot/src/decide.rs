//! The order of a pass: the reasons to leave the cluster alone, then a repair, then a rebalance.

use std::time::Duration;

use jiff::Timestamp;

use crate::Situation;
use crate::memory::{Known, after};
use crate::repair::Repairing;
use crate::{Decision, Hold, rebalance, repair};

/// Long enough for whoever cancelled a run to finish what they are doing, or to pause.
const HOLD_AFTER_CANCEL: Duration = Duration::from_secs(60 * 60);
/// Kafka looks for folders to delete only now and then, and deleting takes a moment.
const DELETION_SLACK: Duration = Duration::from_secs(5);

pub fn decide(situation: Situation<'_>) -> Decision {
    let mut decision = Decision::default();
    hold_for_runs(situation, &mut decision);
    hold_for_restarts(situation, &mut decision);
    let is_held = !decision.notes.is_empty();
    // Waiting will not bring such a broker back, so it is told of at once.
    let filled = repair::hold_for_full_disks(situation, &mut decision);
    if !is_held && repair::decide(situation, &filled, &mut decision) == Repairing::Nothing {
        rebalance::decide(situation, &mut decision);
    }
    decision
}

fn hold_for_runs(situation: Situation<'_>, decision: &mut Decision) {
    let yet_to_come = |end: &Timestamp| *end > situation.now();
    let cancelled = situation.runs.last().filter(|run| run.was_cancelled_by_a_person);
    if let Some(end) = cancelled.map(|run| after(situation.end_of(run), HOLD_AFTER_CANCEL)).filter(yet_to_come) {
        let text = format!(
            "Someone cancelled the last run, so nothing starts for {} more. `ballast pause` holds passes for longer.",
            situation.time_until(end)
        );
        decision.note_until(end, Hold::Cancelled, text);
    }
    let changes = situation.runs.iter().filter(|run| !run.moved.is_empty() || run.made_cuts);
    let settled =
        changes.map(|run| after(situation.end_of(run), run.deletion_delay.saturating_add(DELETION_SLACK))).max();
    if let Some(end) = settled.filter(yet_to_come) {
        let text = format!("The disks may not show the last run's moves for {} more.", situation.time_until(end));
        decision.note_until(end, Hold::StaleFigures, text);
    }
}

fn hold_for_restarts(situation: Situation<'_>, decision: &mut Decision) {
    let policy = situation.policy;

    let failed_at = |id, known: &Known| known.down_since.or(known.dir_failed_at).filter(|_| situation.holds_any(id));
    if let Some((brokers, end)) = situation.recent(policy.dead_after, failed_at) {
        let text = format!(
            "Waiting for {brokers}: down, or with a log dir offline, and perhaps only restarting. Nothing moves \
             meanwhile, and a repair is due in {}.",
            situation.time_until(end)
        );
        decision.note_until(end, Hold::Waiting, text);
    }
    if let Some((brokers, end)) = situation.recent(policy.calm_after_restart, |_, known| known.came_up_at) {
        let text = format!(
            "A rolling restart may be under way, since {brokers} just came up. Nothing moves for {} more.",
            situation.time_until(end)
        );
        decision.note_until(end, Hold::Restarting, text);
    }
}
