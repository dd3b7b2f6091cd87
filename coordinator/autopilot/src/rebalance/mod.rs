//! Whether to rebalance, and how much.

mod emergency;
mod length;
mod obstacle;
mod traffic;

use std::collections::BTreeSet;
use std::fmt;

use ballast_diagnose::FirstFull;
use ballast_formats::units::rough_duration;
use ballast_model::{
    Band, Bytes, Cause, DiskTable, Options, Percent, Place, Plan, PlanKind, Snapshot, TopicPartition, Traffic,
};
use ballast_planner::PlanError;

use self::emergency::{forestall, relieve, within_throttle};
use self::length::plan_briefly;
use self::obstacle::obstacle;
use crate::filling::{Filling, Outlook, SECOND_LOOK};
use crate::memory::after;
use crate::policy::DAY;
use crate::pressure::triggered;
use crate::window::Opening;
use crate::{Action, Decision, Emergency, Hold, Note, Situation, emergencies, is_pressing};

/// The worst case of one kind of emergency.
enum Danger<'a> {
    Full(&'a Emergency),
    Filling(&'a Filling),
}

impl fmt::Display for Danger<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full(Emergency { disk, used }) => write!(f, "{disk} is {used} full"),
            Self::Filling(Filling { full_in, disk, .. }) => {
                write!(f, "{disk} is forecast to be full in {}", rough_duration(*full_in))
            }
        }
    }
}

pub(crate) fn decide(situation: Situation<'_>, decision: &mut Decision) {
    let Situation { snapshot, policy, .. } = situation;
    let options =
        Options { max_bytes: budget(situation), exclude_partitions: situation.cooling_down(), ..situation.options() };
    let disks = DiskTable::at_horizon(snapshot, &options);
    if disks.counted(&options).next().is_none() {
        return decision.note(Hold::OutOfReach, format!("No rebalance can be planned: {}.", PlanError::NoDiskCounts));
    }
    let band = Band::new(&disks, &options);
    let (urgent, outlook) = (emergencies(snapshot, policy), Outlook::new(snapshot, policy));
    let mut filling = outlook.soonest(&situation.memory.forecasts);
    if let Some(doubtful) = filling.take_if(|it| !it.is_confirmed) {
        let text = format!("By estimated rates, {}. A later pass must bear that out.", Danger::Filling(&doubtful));
        decision.note_until(after(situation.now(), SECOND_LOOK), Hold::StaleFigures, text);
    }
    for danger in dangers(&urgent, filling.as_ref(), options.hard_limit) {
        let why = format!("{danger}, which is an emergency");
        if decision.action.is_some() || is_held_by_moves(situation, &why, decision) {
            return;
        }
        let (planned, starved) = match danger {
            Danger::Full(_) => (relieve(situation, &urgent, &options), None),
            Danger::Filling(it) => {
                within_throttle(situation, &options, |options| forestall(situation, &outlook, it.full_in, options))
            }
        };
        if let Some(starved) = starved {
            decision
                .note(Hold::OutOfReach, format!("A rebalance is due, since {why}. It leaves a move out: {starved}."));
            if planned.as_ref().is_ok_and(Plan::is_empty) {
                continue;
            }
        }
        conclude(situation, planned, why, decision);
        decision.action.iter_mut().for_each(|action| action.is_emergency = true);
    }
    // A disk that nothing can relieve must not keep the others uneven.
    if decision.action.is_some() {
        return;
    }
    let mut options = Options { copy_in_rack: policy.options.copy_in_rack, ..options };
    // A change of leader must not keep a replica from an emergency, but it rests from routine work.
    options.exclude_partitions.extend(situation.runs_within(policy.cool_down).flat_map(|run| run.reordered.clone()));
    let is_usable = |it: &Snapshot| situation.memory.demoted.is_empty() && Traffic::of(it, &options).is_some();
    let has_rates = policy.options.traffic && !is_pressing(snapshot, policy);
    let lasting = has_rates.then(|| situation.memory.rates.lasting(snapshot)).flatten().filter(is_usable);
    let by_lasting = Situation { snapshot: lasting.as_ref().unwrap_or(snapshot), ..situation };
    if let Some((uneven, why)) = triggered(&disks, &band, policy) {
        // A forecast needs today's rates.
        let traffic = lasting.is_some() && options.horizon_seconds.is_none();
        let situation = if traffic { by_lasting } else { situation };
        even_disks(situation, &uneven, why, &Options { traffic, ..options.clone() }, decision);
    }
    if has_rates && decision.action.is_none() {
        even_traffic(by_lasting, snapshot, &Options { traffic: lasting.is_some(), ..options }, decision);
    }
}

fn even_disks(situation: Situation<'_>, uneven: &[Place], why: String, options: &Options, decision: &mut Decision) {
    let Some(planned) = plan_if_free(situation, routine_plan, &why, options, decision) else { return };
    let planned = planned.map(|plan| only_for(situation, uneven, plan));
    let is_stuck = planned.as_ref().is_ok_and(|plan| plan.is_empty() && !is_short_of_budget(plan));
    if is_stuck && !options.exclude_partitions.is_empty() && could_help(situation, uneven, options) {
        let text = format!("A rebalance is due, since {why}. The partitions that would help moved lately.");
        return decision.note(Hold::CoolDown, text);
    }
    conclude(situation, planned, why, decision);
}

/// Uneven traffic wakes nobody, since no data is at risk.
fn even_traffic(situation: Situation<'_>, today: &Snapshot, options: &Options, decision: &mut Decision) {
    let Some((direction, why)) = traffic::triggered(situation.snapshot, options, situation.policy) else { return };
    if let Some(broker) = situation.memory.demoted.first() {
        let text =
            format!("Traffic is left uneven while broker {broker} is demoted. `ballast plan leaders` ends that.");
        return decision.note(Hold::Traffic, text);
    }
    if !options.traffic {
        let period = rough_duration(situation.policy.traffic_period);
        let text = format!("For now, {why}. Passes act only on rates that have lasted for three periods of {period}.");
        return decision.note(Hold::Traffic, text);
    }
    let is_told = |note: &Note| matches!(note.hold, Hold::ForeignMoves | Hold::Restarting | Hold::Window);
    if decision.notes.iter().any(is_told) {
        return;
    }
    match plan_if_free(situation, traffic_plan, &why, options, decision) {
        Some(Ok(plan)) if traffic::helps(situation.snapshot, options, &plan) && traffic::is_safe(today, &plan) => {
            decision.action = Some(Action { why, plan, is_emergency: false });
        }
        Some(planned) => {
            let first = |plan: Plan| {
                let mut left = plan.summary()?.traffic_shortfalls.iter();
                Some(left.find(|it| it.direction == direction)?.blocked_by.clone())
            };
            let cause = planned.map_or_else(|error| Some(format!("None can be planned: {error}.")), first);
            let text = format!("No rebalance would help enough, though {why}. {}", cause.unwrap_or_default());
            decision.note(Hold::Traffic, text.trim_end().to_owned());
        }
        None => {}
    }
}

/// None, with a note, if a routine rebalance may not start now.
fn plan_if_free(
    situation: Situation<'_>,
    planner: length::Planner,
    why: &str,
    options: &Options,
    decision: &mut Decision,
) -> Option<Result<Plan, PlanError>> {
    if is_held_by_moves(situation, why, decision) || is_held_by_lag(situation, why, decision) {
        return None;
    }
    let windows = &situation.policy.windows;
    match windows.at(situation.now()) {
        Opening::OpenUntil(end) => Some(plan_briefly(situation, planner, options, end)),
        Opening::ClosedUntil(start) => {
            let text = format!("A rebalance is due, since {why}. Its window opens on {}.", windows.local(start));
            decision.note_until(start, Hold::Window, text);
            None
        }
    }
}

/// A disk that is filling comes before one that rests, unless that one has reached the hard limit.
fn dangers<'a>(urgent: &'a [Emergency], filling: Option<&'a Filling>, hard_limit: Percent) -> Vec<Danger<'a>> {
    let mut dangers: Vec<_> =
        filling.map(Danger::Filling).into_iter().chain(urgent.first().map(Danger::Full)).collect();
    if urgent.first().is_some_and(|fullest| fullest.used.0 >= hard_limit.0) {
        dangers.reverse();
    }
    dangers
}

fn conclude(situation: Situation<'_>, planned: Result<Plan, PlanError>, why: String, decision: &mut Decision) {
    let (hold, obstacle) = match planned {
        Ok(plan) if !plan.is_empty() => return decision.action = Some(Action { why, plan, is_emergency: false }),
        Ok(plan) => obstacle(situation, &plan),
        Err(error) => (Hold::OutOfReach, format!("None can be planned: {error}.")),
    };
    if decision.notes.iter().all(|note| !note.text.ends_with(&obstacle)) {
        decision.note(hold, format!("A rebalance is due, since {why}. {obstacle}"));
    }
}

/// Empties a plan that does nothing for the disks that called for it. Otherwise one disk that cannot be helped would
/// keep the trigger pulled, and the others would be moved for every small drift.
fn only_for(situation: Situation<'_>, needy: &[Place], plan: Plan) -> Plan {
    // A plan that a budget cut short may reach them the next time.
    if touches(situation, needy, &plan) || is_short_of_budget(&plan) {
        plan
    } else {
        Plan { waves: Vec::new(), ..plan }
    }
}

fn touches(situation: Situation<'_>, needy: &[Place], plan: &Plan) -> bool {
    let disks = DiskTable::new(situation.snapshot);
    let disk_of = |place: &Place| disks.at(place);
    let needy: BTreeSet<_> = needy.iter().filter_map(disk_of).collect();
    let moves = plan.origins().iter().flat_map(|origin| &origin.moves);
    let ends = moves.flat_map(|it| [it.from.as_ref().and_then(|site| site.place()), Some(it.to.clone())]);
    !plan.is_empty() && ends.flatten().filter_map(|place| disk_of(&place)).any(|disk| needy.contains(&disk))
}

/// Nobody reads a pass's plan first, so it settles for a shorter horizon only if no disk is then full any sooner.
fn routine_plan(snapshot: &Snapshot, options: &Options) -> Result<Plan, PlanError> {
    let plan = ballast_planner::rebalance(snapshot, options)?;
    match FirstFull::after(snapshot, &plan) {
        Some(first) if first.is_sooner => ballast_planner::rebalance_at_horizon(snapshot, options),
        _ => Ok(plan),
    }
}

/// Traffic that no plan evens out comes up in every pass, so a quick search goes first.
fn traffic_plan(snapshot: &Snapshot, options: &Options) -> Result<Plan, PlanError> {
    let quick = ballast_planner::rebalance_with(snapshot, options, ballast_planner::Effort::Quick)?;
    if traffic::helps(snapshot, options, &quick) { routine_plan(snapshot, options) } else { Ok(quick) }
}

fn is_short_of_budget(plan: &Plan) -> bool {
    plan.summary().is_some_and(|summary| summary.shortfalls.iter().any(|it| it.cause == Cause::Budget))
}

/// Whether moves would help, were it not for the budget and the cool-down.
fn could_help(situation: Situation<'_>, needy: &[Place], options: &Options) -> bool {
    let free = Options { max_bytes: None, exclude_partitions: BTreeSet::new(), ..options.clone() };
    ballast_planner::rebalance(situation.snapshot, &free).is_ok_and(|it| !only_for(situation, needy, it).is_empty())
}

fn is_held_by_moves(situation: Situation<'_>, why: &str, decision: &mut Decision) -> bool {
    let left = situation.runs.last().map_or(&[][..], |run| &run.left_running);
    let moving = situation.snapshot.partitions().filter(|(_, it)| it.is_moving());
    let mut names = moving.map(|(topic, partition)| TopicPartition::new(&topic.name, partition.id));
    let Some(name) = names.find(|name| !left.contains(name)) else { return false };
    let text = format!("A rebalance is due, since {why}. It waits for someone else's moves, such as that of {name}.");
    decision.note(Hold::ForeignMoves, text);
    true
}

/// Followers also fall behind under load, so an emergency does not wait for them.
fn is_held_by_lag(situation: Situation<'_>, why: &str, decision: &mut Decision) -> bool {
    let behind = situation.recent(situation.policy.calm_after_restart, |_, known| known.behind_since);
    let Some((brokers, end)) = behind else { return false };
    let text = format!(
        "A rebalance is due, since {why}. It waits up to {} for {brokers} to catch up, as after a restart.",
        situation.time_until(end)
    );
    decision.note_until(end, Hold::Restarting, text);
    true
}

/// None is no limit.
fn budget(situation: Situation<'_>) -> Option<Bytes> {
    let rebalances = situation.runs_within(DAY).filter(|run| run.kind == Some(PlanKind::Rebalance));
    let spent: Bytes = rebalances.map(|run| run.copied).sum();
    let left_today = situation.policy.bytes_per_day.map(|budget| budget.saturating_sub(spent));
    left_today.into_iter().chain(situation.policy.options.max_bytes).min()
}
