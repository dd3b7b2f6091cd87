//! People at two or three machines, each drawn from a seed, while processes, links and the topic fail.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use ballast_executor::{Command, Limits, StopReason};

use super::people::{self, Work};
use super::scheduler::{Machine, Scheduler};
use crate::kafka::{Actor, SECOND};
use crate::scenario::{self, pick};
use crate::seeds::{assert_all_reached, for_each, seeds};
use crate::world::{Weather, World};

/// Two claims' worth, the last run's remainder, and a write or two that landed after the last clean-up.
const MOST_LASTING_KEYS: usize = 8;

const MUST_BE_REACHED: [&str; 12] = [
    "takeover",
    "replaced while alive",
    "stale journal",
    "refused apply",
    "cancel from elsewhere",
    "throttle from elsewhere",
    "lost state dir",
    "lost write",
    "lost reply",
    "late write",
    "void claim",
    "cuts",
];

/// Every fourth has cuts.
fn draw(seed: u64) -> (World, Work) {
    let with_cuts = seed.is_multiple_of(4).then(|| crate::cutting::draw(seed / 4 * 5 + 1)).flatten();
    let (mut world, plan, options) = match with_cuts {
        Some((mut world, plan)) => {
            world.reached.insert("cuts");
            let options = plan.info.as_ref().expect("Ballast made it").options.clone();
            (world, plan, options)
        }
        None => {
            let (mut world, options, _) = scenario::draw(seed * 5 + 2, false);
            let plan = scenario::plan(&mut world, &options);
            (world, plan, options)
        }
    };
    if world.chance(500) {
        scenario::add_operators_throttles(&mut world);
    }
    world.pass(15 * SECOND);
    let limits = Limits { cut_timeout: std::time::Duration::from_secs(90), ..scenario::limits(&mut world) };
    (world, Work { plan, options, limits })
}

/// One thing goes wrong, or someone does something.
fn strike(scheduler: &Scheduler, work: &Work) {
    let mut team = scheduler.team();
    let (now, count) = (team.now(), team.machines.len());
    let holder = team.topic.holders.get("run").copied().filter(|it| team.living().contains(it));
    let rng = &mut team.world.rng;
    let (kind, machine, until) = (rng.u8(..14), rng.usize(..count), now + pick(rng, &[4, 15, 40, 80]) * SECOND);
    let home = holder.map_or(machine, |it| team.processes[it].machine);
    team.world.trace(format_args!("FAULT of kind {kind} until {until}, with holder {holder:?}"));
    match (kind, holder) {
        (0, Some(holder)) => team.kill(holder),
        (1, Some(holder)) => {
            let there: Vec<_> = team.living().into_iter().filter(|&it| team.processes[it].machine == home).collect();
            there.into_iter().chain([holder]).for_each(|it| team.kill(it));
            team.machines[home] = Machine { losses: team.machines[home].losses + 1, ..Machine::default() };
            team.world.reached.insert("lost state dir");
        }
        (2 | 3, Some(holder)) => {
            team.processes[holder].suspended_until = until.max(team.processes[holder].suspended_until)
        }
        (4 | 5, _) => team.machines[home].cut_off_until = until,
        (6, _) => team.topic.down_until = until,
        (7, Some(holder)) if team.processes[holder].drives => {
            team.processes[holder].commands.push_back(Command::Cancel(StopReason::Interrupt));
            team.processes[holder].is_insisted = true;
        }
        _ => {
            drop(team);
            let work = work.clone();
            match kind {
                8 => scheduler.start(machine, "apply", |it| people::apply(it, work)),
                9 | 10 => scheduler.start(machine, "cancel", people::cancel),
                11 => scheduler.start(machine, "throttle", people::throttle),
                _ => scheduler.start(machine, "resume", people::resume),
            };
            return;
        }
    }
    // Someone notices.
    if team.world.rng.bool() {
        drop(team);
        scheduler.start((home + 1) % count, "resume", people::resume);
    }
}

fn storm(scheduler: &Scheduler, work: &Work) {
    let mut team = scheduler.team();
    let rng = &mut team.world.rng;
    let weather = Weather {
        failed_request: pick(rng, &[0, 0, 50]),
        failed_read: pick(rng, &[0, 0, 50]),
        lag: pick(rng, &[0, 300, 2 * SECOND]),
        ..Weather::default()
    };
    let (applies, strikes, exists) = (rng.usize(1..=2), rng.usize(1..8), rng.bool());
    (team.topic.failures, team.suspensions) =
        (pick(&mut team.world.rng, &[0, 30, 200]), pick(&mut team.world.rng, &[0, 0, 3]));
    (team.world.weather, team.topic.exists) = (weather, exists);
    drop(team);
    for machine in 0..applies {
        let work = work.clone();
        scheduler.start(machine, "apply", |it| people::apply(it, work));
    }
    for _ in 0..strikes {
        let longest = pick(&mut scheduler.team().world.rng, &[3, 10, 30]) * SECOND;
        let time = scheduler.team().world.rng.u64(..longest);
        scheduler.pass(time);
        strike(scheduler, work);
    }
    scheduler.pass(40 * SECOND);
    let mut team = scheduler.team();
    team.world.trace(format_args!("all is healed"));
    (team.topic.failures, team.topic.down_until, team.suspensions) = (0, 0, 0);
    team.machines.iter_mut().for_each(|it| it.cut_off_until = 0);
    team.world.weather = Weather::default();
}

/// One `resume`, on any machine, settles the run that the topic has. Runs that never reached it follow.
fn settle(scheduler: &Scheduler) {
    scheduler.pass_until_all_have_ended();
    scheduler.pass(61 * SECOND);
    let machines = scheduler.team().machines.len();
    let resume_on = |machine| {
        scheduler.start(machine, "resume", people::resume);
        scheduler.pass_until_all_have_ended();
    };
    let newcomer = {
        let mut team = scheduler.team();
        team.machines.push(Machine::default());
        machines
    };
    resume_on(newcomer);
    scheduler.pass(61 * SECOND);
    judge(scheduler);
    let known = |scheduler: &Scheduler, machine: usize| {
        let team = scheduler.team();
        let id = team.machines[machine].runs.last().map(|run| run.state.job().started_at);
        let mut others = team.machines.iter().enumerate().filter(|(it, _)| *it != machine).flat_map(|(_, it)| &it.runs);
        others.any(|run| Some(run.state.job().started_at) == id)
    };
    for machine in 0..machines {
        let (was_known, changes) = (known(scheduler, machine), scheduler.team().changes);
        resume_on(machine);
        assert!(!was_known || scheduler.team().changes == changes, "machine {machine} acts on a stale journal");
    }
    scheduler.pass(61 * SECOND);
    judge(scheduler);
    let keys = scheduler.team().topic.lasting_keys();
    assert!(keys.len() <= MOST_LASTING_KEYS, "the topic keeps {keys:#?}");
}

fn judge(scheduler: &Scheduler) {
    let world = &scheduler.team().world;
    world.referee.judge_final_settings(&world.kafka);
    let was_left = world.told.iter().any(|(_, it)| it.to_string().contains("left running"));
    let moving = world.kafka.parts.iter().find(|it| it.is_moved_by(Actor::Ballast));
    assert!(was_left || moving.is_none(), "{} is still moving", moving.map_or(String::new(), |it| it.name.to_string()));
    assert!(world.kafka.parts.iter().all(|it| it.lost_messages == 0), "acknowledged messages are lost");
}

fn simulate(seed: u64, is_traced: bool, has_no_lease_check: bool) -> BTreeSet<&'static str> {
    let (mut world, work) = draw(seed);
    world.is_traced = is_traced;
    let scheduler = Scheduler::new(world, 2 + (seed / 4 % 2) as usize);
    scheduler.team().has_no_lease_check = has_no_lease_check;
    let ending = catch_unwind(AssertUnwindSafe(|| {
        storm(&scheduler, &work);
        settle(&scheduler);
    }));
    scheduler.shut_down();
    ending.unwrap_or_else(|cause| resume_unwind(cause));
    let team = scheduler.team();
    &team.world.reached | &team.topic.reached
}

#[test]
fn several_machines_keep_every_rule_through_faults() {
    let reached = for_each(seeds(), |seed, is_traced| simulate(seed, is_traced, false));
    println!("of seeds {:?}, these many reach: {reached:#?}", seeds());
    assert_all_reached(&MUST_BE_REACHED, &reached);
}

#[test]
fn without_the_lease_check_a_replaced_process_changes_the_cluster() {
    let is_caught = |seed| {
        let cause = catch_unwind(|| simulate(seed, false, true)).err();
        cause.is_some_and(|it| it.downcast_ref::<String>().is_some_and(|it| it.contains("without the lease")))
    };
    assert!((0..100).any(is_caught));
}

#[test]
fn a_retention_is_not_lowered_on_a_look_from_before_a_suspension() {
    assert!(simulate(3444, false, false).contains("cuts"));
}
