//! Whether to repair. Every broker that is down by now has been so for long enough.
//!
//! A repair waits for no window and spends no budget: until it ends, one more failure may lose messages.

use ballast_diagnose::{Cure, Job, PlanCommand, RepairAdvice};
use ballast_formats::units::rough_duration;
use ballast_model::wording::{broker_list, count, drained};
use ballast_model::{Broker, BrokerId, Options, Percent, Plan, Reason, Unplanned};
use ballast_planner::{PlanError, Repair};

use crate::memory::since;
use crate::{Action, Decision, Hold, Situation};

/// A disk that fails unseen, and was this full at the last look, has probably filled.
const LIKELY_FILLED_FROM: Percent = Percent(95.0);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Repairing {
    Planned,
    Braked,
    Nothing,
}

/// Returns the brokers whose replicas are not to be replaced.
pub(crate) fn hold_for_full_disks(situation: Situation<'_>, decision: &mut Decision) -> Vec<BrokerId> {
    let brokers = situation.snapshot.brokers.iter();
    let filled: Vec<_> = brokers.filter(|it| has_filled(situation, it)).map(|it| it.id).collect();
    if !filled.is_empty() {
        let text = format!(
            "A full disk seems to have stopped {}, and a repair would fill the others. `ballast status` gives the \
             steps to bring it back.",
            broker_list(filled.iter().copied())
        );
        decision.note(Hold::FullDisk, text);
    }
    filled
}

pub(crate) fn decide(situation: Situation<'_>, filled: &[BrokerId], decision: &mut Decision) -> Repairing {
    let Situation { snapshot, policy, .. } = situation;
    if !snapshot.partitions().any(|(_, partition)| partition.leader.is_none() || partition.is_under_replicated()) {
        return Repairing::Nothing;
    }
    // Only a stuck follower rests in a cool-down: a lost replica is replaced however lately it moved.
    let exclude_partitions = situation.cooling_down();
    let mut options = Options { exclude_partitions, max_bytes: None, max_moves: None, ..situation.options() };
    options.exclude_brokers.extend(filled);
    let scope = Repair { stuck: policy.repairs_stuck && snapshot.follower_watch.is_some(), ..Repair::default() };
    match ballast_planner::repair_avoiding(snapshot, &options, scope, situation.memory.departures()) {
        Ok(plan) => {
            let unplanned = plan.summary().map_or(&[][..], |summary| &summary.unplanned);
            if let Some(first) = unplanned.first().filter(|_| filled.is_empty()) {
                let (left, Unplanned { name, reason, .. }) = (unplanned.len(), first);
                let text = only_on_drained(situation, &options, scope, left)
                    .unwrap_or_else(|| format!("{left} of the partitions cannot be repaired. {name}: {reason}"));
                decision.note(Hold::OutOfReach, text);
            }
            decision.action =
                (!plan.is_empty()).then(|| Action { why: why(situation, &plan), plan, is_emergency: false });
            if decision.action.is_some() { Repairing::Planned } else { Repairing::Nothing }
        }
        Err(PlanError::Brake(cause)) => {
            let advice = RepairAdvice::new(snapshot, &situation.options());
            let force = advice.cure().map(|Cure { command, partitions, .. }| {
                let (line, partitions) = (command.bare_line(), count(*partitions, "partition"));
                format!(" Only if they are gone for good, `{line}` repairs {partitions}.")
            });
            let text = format!("The brake is on: {cause}. They may well come back.{}", force.unwrap_or_default());
            decision.note(Hold::Brake, text);
            Repairing::Braked
        }
        Err(error) => {
            decision.note(Hold::OutOfReach, format!("No repair can be planned: {error}."));
            Repairing::Nothing
        }
    }
}

/// None unless a person's repair, which may use what was drained, would leave out fewer than `left`.
fn only_on_drained(situation: Situation<'_>, options: &Options, scope: Repair, left: usize) -> Option<String> {
    let Situation { snapshot, .. } = situation;
    let sites = Some(snapshot.live_sites(situation.drained)).filter(|sites| !sites.is_empty())?;
    let by_hand = Options { keep_empty: situation.options_by_hand().keep_empty, ..options.clone() };
    let plan = ballast_planner::repair(snapshot, &by_hand, scope).ok()?;
    let used = ballast_check::check(snapshot, &plan, &by_hand).receiving(&sites);
    let line = PlanCommand::new(Job::Repair { force: false }, &by_hand).bare_line();
    let stuck = if plan.origins().iter().any(|it| !it.stuck.is_empty()) { " --stuck" } else { "" };
    let mended = left.saturating_sub(plan.summary()?.unplanned.len());
    (mended > 0 && !used.is_empty()).then(|| {
        format!(
            "{left} of the partitions cannot be repaired, since passes put nothing on {}. `{line}{stuck}` repairs \
             {mended} of them there, and passes then use it again.",
            drained(&used)
        )
    })
}

fn has_filled(situation: Situation<'_>, broker: &Broker) -> bool {
    let mut lost = broker.disks.iter().filter(|disk| !broker.alive || !disk.offline_dirs.is_empty());
    let is_unseen = (!broker.alive && broker.disks.is_empty()) || lost.any(|disk| disk.used_bytes.is_none());
    let was_full = || situation.memory.of(broker.id)?.used_percent.filter(|used| used.0 >= LIKELY_FILLED_FROM.0);

    (ballast_diagnose::disks_lost_to_filling(broker).next().is_some() || (is_unseen && was_full().is_some()))
        && situation.holds_any(broker.id)
}

fn why(situation: Situation<'_>, plan: &Plan) -> String {
    let moves = || plan.origins().iter().flat_map(|origin| &origin.moves);
    let sources = |reason| {
        let mut found: Vec<_> =
            moves().filter(|it| it.reason == reason).filter_map(|it| Some(it.from.as_ref()?.broker)).collect();
        found.sort();
        found.dedup();
        found
    };
    let (dead, failed) = (sources(Reason::BrokerDown), sources(Reason::DiskFailed));
    let latest = dead.iter().filter_map(|&broker| situation.memory.of(broker)?.down_since).max();
    let down = latest.map(|then| {
        let verb = if dead.len() == 1 { "has" } else { "have" };
        format!(
            "{} {verb} been down for {}",
            broker_list(dead.iter().copied()),
            rough_duration(since(then, situation.now()))
        )
    });
    let offline =
        (!failed.is_empty()).then(|| format!("a log dir is offline on {}", broker_list(failed.iter().copied())));
    let causes: Vec<String> = down.into_iter().chain(offline).collect();
    if causes.is_empty() { "a follower is alive but not catching up".to_owned() } else { causes.join(", and ") }
}
