//! Whether to rebalance, and how much.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use ballast_check::{Rule, check, too_fast_to_move};
use ballast_formats::units::rough_duration;
use ballast_model::{
    Band, Bytes, Cause, Disk, DiskTable, Goal, Options, Percent, Place, Plan, PlanKind, Retention, TopicPartition,
};
use ballast_planner::PlanError;
use jiff::Timestamp;

use crate::filling::{Filling, Outlook, SECOND_LOOK};
use crate::memory::{after, since};
use crate::policy::DAY;
use crate::pressure::triggered;
use crate::window::Opening;
use crate::{Action, Decision, Emergency, Hold, Policy, Situation, emergencies};

/// Each try shrinks a plan in proportion, which leaves it too long only if the busiest broker keeps its share.
const MOST_TRIES_TO_FIT: usize = 4;
/// No pass is made during a run, so a longer one would keep the next emergency waiting.
const LONGEST_USUAL_RUN: Duration = Duration::from_secs(4 * 60 * 60);
/// With the mean closer than this to the emergency level, no layout keeps every disk out of an emergency.
const LEAST_HEADROOM: Percent = Percent(1.0);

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
                write!(f, "{disk} will be full in {}", rough_duration(*full_in))
            }
        }
    }
}

pub(crate) fn decide(situation: Situation<'_>, decision: &mut Decision) {
    let Situation { snapshot, policy, .. } = situation;
    let disks = DiskTable::at_horizon(snapshot, &policy.options);
    if disks.counted(&policy.options).next().is_none() {
        return decision.note(Hold::OutOfReach, format!("No rebalance can be planned: {}.", PlanError::NoDiskCounts));
    }
    let band = Band::new(&disks, &policy.options);
    let options =
        Options { max_bytes: budget(situation), exclude_partitions: situation.cooling_down(), ..situation.options() };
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
    }
    // A disk that nothing can relieve must not keep the others uneven.
    let Some((uneven, why)) = triggered(&disks, &band, policy).filter(|_| decision.action.is_none()) else { return };
    if is_held_by_moves(situation, &why, decision) || is_held_by_lag(situation, &why, decision) {
        return;
    }
    match policy.windows.at(situation.now()) {
        Opening::OpenUntil(end) => {
            let planned = plan_briefly(situation, &options, end).map(|plan| only_for(situation, &uneven, plan));
            let is_stuck = planned.as_ref().is_ok_and(|plan| plan.is_empty() && !is_short_of_budget(plan));
            if is_stuck && !options.exclude_partitions.is_empty() && could_help(situation, &uneven, &options) {
                let text = format!("A rebalance is due, since {why}. The partitions that would help moved lately.");
                return decision.note(Hold::CoolDown, text);
            }
            conclude(situation, planned, why, decision);
        }
        Opening::ClosedUntil(start) => {
            let text = format!("A rebalance is due, since {why}. Its window opens on {}.", policy.windows.local(start));
            decision.note_until(start, Hold::Window, text);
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
        Ok(plan) if !plan.is_empty() => return decision.action = Some(Action { why, plan }),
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
    let disk_of = |place: &Place| disks.find(place.broker, &place.log_dir);
    let needy: BTreeSet<_> = needy.iter().filter_map(disk_of).collect();
    let moves = plan.info.iter().flat_map(|info| &info.origins).flat_map(|origin| &origin.moves);
    let ends = moves.flat_map(|it| [it.from.as_ref().and_then(|site| site.place()), Some(it.to.clone())]);
    !plan.is_empty() && ends.flatten().filter_map(|place| disk_of(&place)).any(|disk| needy.contains(&disk))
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
    let Some((topic, partition)) = situation.snapshot.partitions().find(|(_, it)| it.is_moving()) else { return false };
    let name = TopicPartition::new(&topic.name, partition.id);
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

fn plan_briefly(situation: Situation<'_>, options: &Options, end: Option<Timestamp>) -> Result<Plan, PlanError> {
    let soon = after(situation.now(), LONGEST_USUAL_RUN);
    if end.is_none_or(|end| end > soon) {
        let plan = plan_to_fit(situation, options.clone(), Some(soon))?;
        if !plan.is_empty() || !is_short_of_budget(&plan) {
            return Ok(plan);
        }
    }
    plan_to_fit(situation, options.clone(), end)
}

/// A plan that should end before the window does.
fn plan_to_fit(situation: Situation<'_>, mut options: Options, end: Option<Timestamp>) -> Result<Plan, PlanError> {
    let seconds_left = end.map_or(u64::MAX, |end| since(situation.now(), end).as_secs());
    for _ in 0..MOST_TRIES_TO_FIT {
        let plan = ballast_planner::rebalance(situation.snapshot, &options)?;
        let Some(summary) = plan.summary().filter(|it| it.estimated_seconds > seconds_left) else { return Ok(plan) };
        let share = seconds_left as f64 / summary.estimated_seconds as f64;
        options.max_bytes = Some(Bytes((summary.copied_bytes.0 as f64 * share) as u64));
    }
    // This much fits even if one broker does all the copying.
    let certain = options.throttle.bytes_in(Duration::from_secs(seconds_left));
    let max_bytes = options.max_bytes.map(|most| most.min(certain));
    ballast_planner::rebalance(situation.snapshot, &Options { max_bytes, ..options })
}

/// Short of the emergency by as much as the trigger is beyond the band, so that the next one is not near.
fn safe_level(policy: &Policy) -> f64 {
    (policy.emergency.0 - policy.trigger.0).clamp(0.0, policy.options.hard_limit.0)
}

/// The options that aim no further than out of danger, by the sizes at their horizon.
fn out_of_danger(situation: Situation<'_>, options: Options) -> Options {
    let Situation { snapshot, policy, .. } = situation;
    let band = Band::new(&DiskTable::at_horizon(snapshot, &options), &options);
    let has_headroom = band.mean.0 + LEAST_HEADROOM.0 <= policy.emergency.0;
    let level =
        if has_headroom { safe_level(policy).max(band.mean.0.midpoint(policy.emergency.0)) } else { band.high.0 };
    Options { goal: Goal::MaxUsed(Percent(level)), ..options }
}

/// Plans without the moves that new writes would starve, since each would be cancelled and then rest. It also returns
/// the warning about the first of them, which names a throttle that would do.
fn within_throttle(
    situation: Situation<'_>,
    options: &Options,
    plan_with: impl Fn(&Options) -> Result<Plan, PlanError>,
) -> (Result<Plan, PlanError>, Option<String>) {
    let (mut options, mut warning) = (options.clone(), None);
    loop {
        let planned = plan_with(&options);
        let findings = planned.iter().flat_map(|plan| check(situation.snapshot, plan, &options).findings);
        let starved: Vec<_> = findings.filter(|finding| finding.rule == Rule::OutrunsThrottle).collect();
        let excluded = options.exclude_partitions.len();
        options.exclude_partitions.extend(starved.iter().filter_map(|finding| finding.partition.clone()));
        if options.exclude_partitions.len() == excluded {
            return (planned, warning);
        }
        // All at once, or each would cost a plan of its own.
        options.exclude_partitions.extend(too_fast_to_move(situation.snapshot, options.throttle));
        warning = warning.or_else(|| starved.into_iter().next().map(|finding| finding.message));
    }
}

/// Buys time for the disks that are filling, by moves alone. It looks twice as far ahead as an emergency does, so
/// that the next one is not near, and less far if no disk has room for that much growth.
fn forestall(
    situation: Situation<'_>,
    outlook: &Outlook<'_>,
    full_in: Duration,
    options: &Options,
) -> Result<Plan, PlanError> {
    let within = situation.policy.emergency_within;
    // Soonest first, so that a plan is judged above all by the nearest danger.
    let mut times: Vec<_> = [full_in + full_in / 4, full_in * 2, within].map(|time| time.min(within)).into();
    times.dedup();
    let overflow = |plan: Option<&Plan>| times.iter().map(|&time| outlook.overflow(plan, time)).collect::<Vec<_>>();
    // A disk that received its way to the emergency level would qualify for a cut.
    let hard_limit = Percent((situation.policy.emergency.0 - LEAST_HEADROOM.0).clamp(0.0, options.hard_limit.0));
    let plan_for = |horizon: Duration| {
        let options = Options { horizon_seconds: Some(horizon.as_secs()), hard_limit, ..options.clone() };
        plan_briefly(situation, &out_of_danger(situation, options), None)
    };
    let mut best = plan_for(within * 2)?;
    for &horizon in times.iter().rev() {
        let left = overflow(Some(&best));
        if left.iter().all(|&bytes| bytes == Bytes::ZERO) {
            break;
        }
        let plan = plan_for(horizon)?;
        if overflow(Some(&plan)) < left {
            best = plan;
        }
    }
    // The lower limit chooses the moves, and is no reason to cancel one.
    best.info.iter_mut().for_each(|info| info.options.hard_limit = options.hard_limit);
    Ok(if overflow(Some(&best)) < overflow(None) { best } else { Plan { waves: Vec::new(), ..best } })
}

/// Only takes the full disks out of danger, and leaves evening out to a window. Records go only if moves cannot help.
fn relieve(situation: Situation<'_>, urgent: &[Emergency], options: &Options) -> Result<Plan, PlanError> {
    let Situation { snapshot, policy, .. } = situation;
    // A forecast must neither rule out the moves that would save records, nor deepen a cut.
    let moving = out_of_danger(situation, Options { horizon_seconds: None, ..options.clone() });
    let full: Vec<Place> = urgent.iter().map(|it| it.disk.clone()).collect();
    let moves = only_for(situation, &full, ballast_planner::rebalance(snapshot, &moving)?);
    let Some(cuts) = allowed_cuts(situation) else { return Ok(moves) };
    // A budget, a cool-down or a passing gap in the figures is no reason to lose records, until the disk is about to fill.
    let is_beyond_moves = |it: &&Emergency| {
        let disk = std::slice::from_ref(&it.disk);
        if it.used.0 >= options.hard_limit.0 {
            !touches(situation, disk, &moves)
        } else {
            moves.is_empty() && is_all_known(situation) && !could_help(situation, disk, &moving)
        }
    };
    let beyond: Vec<Place> = urgent.iter().filter(is_beyond_moves).map(|it| it.disk.clone()).collect();
    let cutting = Options { retention: Some(cuts), goal: Goal::MaxUsed(Percent(safe_level(policy))), ..moving };
    let trim = ballast_planner::trim_disks(snapshot, &cutting, &beyond)?;
    Ok(if trim.is_empty() { moves } else { trim })
}

/// Whether the planner saw every disk that might have room, and was free to move every partition.
fn is_all_known(situation: Situation<'_>) -> bool {
    let Situation { snapshot, policy, .. } = situation;
    let mut open = snapshot.brokers.iter().filter(|it| it.alive && !policy.options.exclude_brokers.contains(&it.id));
    let is_measured = |disk: &Disk| disk.is_offline() || disk.used_bytes.and(disk.capacity_bytes).is_some();
    open.all(|broker| !broker.disks.is_empty() && broker.disks.iter().all(is_measured))
        && !snapshot.partitions().any(|(_, partition)| partition.is_under_replicated())
}

fn allowed_cuts(situation: Situation<'_>) -> Option<Retention> {
    let mut cuts = situation.policy.cuts.clone()?;
    cuts.topics.retain(|pattern| situation.has_topic(pattern));
    (!cuts.topics.is_empty()).then_some(cuts)
}

/// Why a plan has no moves.
fn obstacle(situation: Situation<'_>, plan: &Plan) -> (Hold, String) {
    let allowed = plan.info.as_ref().and_then(|info| info.options.max_bytes);
    let resting = match situation.cooling_down().len() {
        0 => String::new(),
        count => format!(" Partitions in their cool-down, which stay where they are: {count}."),
    };
    match (plan.summary().and_then(|summary| summary.shortfalls.first()), allowed) {
        (Some(it), Some(allowed)) if it.cause == Cause::Budget && Some(allowed) == budget(situation) => {
            (Hold::Budget, format!("No useful move fits in the {allowed} that the budget leaves."))
        }
        (Some(it), Some(_)) if it.cause == Cause::Budget => {
            (Hold::Window, "No useful move would end before the window does.".to_owned())
        }
        (Some(it), _) => (Hold::OutOfReach, format!("{} {}{resting}", it.blocked_by, it.remedy)),
        (None, _) => (
            Hold::OutOfReach,
            "The other disks are about as full, so no move helps. Add disks, or keep less.".to_owned(),
        ),
    }
}
