//! Whole runs, each drawn from a seed. `SIM_FIRST` and `SIM_SEEDS` choose the seeds, and one alone is traced.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::panic::catch_unwind;

use ballast_executor::{Command, LONGEST_DELAY, Outcome, Record};
use ballast_model::{BrokerId, Rate};

use crate::chaos;
use crate::kafka::{MIB, Millis, SECOND};
use crate::scenario::{self, pick};
use crate::world::World;

const SEEDS_IN_CI: u64 = 500;
/// A race excuses a broken rule, so a change that made races common would hide its own faults.
const MOST_EXCUSED_PERCENT: u64 = 6;

/// What the seeds must get to between them, or they no longer test much.
const MUST_BE_REACHED: [&str; 32] = [
    "batch of starts",
    "batch of cancels",
    "cleaning",
    "retention",
    "hidden topic",
    "request over 30 seconds late",
    "retry",
    "adopted",
    "crowded target",
    "hollow eligible leader",
    "rebalance",
    "planned move",
    "hand-written",
    "done",
    "in place",
    "skipped",
    "cancelled",
    "unfinished",
    "left running",
    "held cancel",
    "cancel for room",
    "cancel for a dead target",
    "stall",
    "requeued",
    "crash",
    "journal failure",
    "late request",
    "lost reply",
    "debt",
    "second apply",
    "colleague's cancel",
    "move between log dirs",
];

pub(crate) fn seeds() -> Range<u64> {
    let number = |name: &str, default: u64| {
        std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
    };
    let first = number("SIM_FIRST", 0);
    first..first + number("SIM_SEEDS", SEEDS_IN_CI)
}

/// Counts the seeds that reach each thing.
pub(crate) fn for_each(
    seeds: Range<u64>,
    simulate: fn(u64, bool) -> BTreeSet<&'static str>,
) -> BTreeMap<&'static str, u64> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let is_traced = seeds.end - seeds.start == 1;
    let share = |thread: usize| {
        let (mut reached, mut failures) = (BTreeMap::<_, u64>::new(), Vec::new());
        for seed in seeds.clone().skip(thread).step_by(threads) {
            match catch_unwind(|| simulate(seed, is_traced)) {
                Ok(things) => things.into_iter().for_each(|thing| *reached.entry(thing).or_default() += 1),
                Err(cause) => {
                    let text = cause.downcast_ref::<String>().map(String::as_str).or(cause.downcast_ref().copied());
                    failures.push((seed, text.unwrap_or_default().to_owned()));
                }
            }
        }
        (reached, failures)
    };
    let (mut reached, mut failures) = (BTreeMap::new(), Vec::new());
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|thread| scope.spawn(move || share(thread))).collect();
        for (counts, failed) in workers.into_iter().map(|worker| worker.join().expect("panics are caught")) {
            counts.into_iter().for_each(|(thing, count)| *reached.entry(thing).or_default() += count);
            failures.extend(failed);
        }
    });
    failures.sort();
    let lines: Vec<String> = failures.iter().take(40).map(|(seed, cause)| format!("seed {seed}: {cause}")).collect();
    assert!(
        lines.is_empty(),
        "{} seeds fail; trace one with SIM_FIRST=N SIM_SEEDS=1\n{}",
        failures.len(),
        lines.join("\n")
    );
    reached
}

/// Fewer seeds than CI runs, as when one is replayed, need not reach everything.
pub(crate) fn assert_all_reached<Count>(wanted: &[&'static str], reached: &BTreeMap<&'static str, Count>) {
    if seeds().count() as u64 >= SEEDS_IN_CI {
        let missed: Vec<_> = wanted.iter().filter(|thing| !reached.contains_key(*thing)).collect();
        assert!(missed.is_empty(), "no seed reaches {missed:?}");
    }
}

/// The operator resumes or cancels after every crash or failure, until the run has ended.
pub(crate) fn see_through(world: &mut World) {
    while !(world.run().is_some_and(|report| report.failure.is_none()) && world.state().is_finished()) {
        let away = pick(&mut world.rng, &[0, SECOND, 20 * SECOND]);
        world.pass(away);
        match world.rng.u8(..10) {
            0 | 1 => world.commands.push_back(Command::Cancel("cancelled by hand".to_owned().into())),
            2 => drop(world.retune(Rate(35 * MIB))),
            3..6 => world.commands.push_back(Command::Guard),
            _ => {}
        }
    }
}

fn with_faults(seed: u64, is_traced: bool) -> BTreeSet<&'static str> {
    let (mut world, options, mut rebalance) = scenario::draw(seed, true);
    world.is_traced = is_traced;
    scenario::add_housekeeping(&mut world);
    if world.chance(100) {
        scenario::leave_a_hollow_leader(&mut world);
    }
    if world.chance(300) {
        scenario::add_operators_throttles(&mut world);
    }
    if world.chance(150) {
        world.kafka.kill(BrokerId(world.rng.i32(1..=4)));
    }
    world.pass(15 * SECOND);
    let limits = scenario::limits(&mut world);
    let approved = (0..20).find_map(|_| {
        let plan = rebalance.take().unwrap_or_else(|| scenario::plan(&mut world, &options));
        world.approve(&plan, &options, limits.clone()).map(|_| plan)
    });
    let Some(plan) = approved else { return BTreeSet::from(["refused"]) };
    if seed % 13 == 3 {
        chaos::crowd_a_target(&mut world);
    }
    let healed_at = chaos::unleash(&mut world);
    see_through(&mut world);
    if world.state().stopping().is_some() {
        world.referee.judge_outcomes(&world.kafka, world.state());
        if world.approve(&plan, &options, limits).is_some() {
            world.reached.insert("second apply");
            see_through(&mut world);
        }
    }
    world.pass(healed_at.saturating_sub(world.kafka.now) + 10 * SECOND);
    if world.state().owed().next().is_some() {
        world.reached.insert("debt");
        see_through(&mut world);
    }
    world.pass(LONGEST_DELAY.as_millis() as Millis);
    world.referee.judge_the_end(&world.kafka, world.state());
    world.reached.extend(world.told.iter().filter_map(|(_, record)| kind(record)));
    world.reached.extend((world.referee.races > 0).then_some("race"));
    world.reached.extend(world.kafka.parts.iter().any(|part| part.lost_messages > 0).then_some("loss in a race"));
    world.reached
}

fn kind(record: &Record) -> Option<&'static str> {
    Some(match record {
        Record::Ended { outcome, .. } => match outcome {
            Outcome::Done | Outcome::Freed(_) => "done",
            Outcome::InPlace => "in place",
            Outcome::Skipped(_) => "skipped",
            Outcome::Cancelled(_) => "cancelled",
            Outcome::Unfinished(_) => "unfinished",
            Outcome::LeftRunning(_) => "left running",
        },
        Record::Requeued { .. } => "requeued",
        Record::Retrying { .. } => "retry",
        Record::Adopted { .. } => "adopted",
        Record::Starting { transfers, .. } if transfers.iter().any(|it| it.is_local()) => "move between log dirs",
        Record::Notice { text } if text.contains("not cancelled for now") => "held cancel",
        Record::BackingOut { reason, .. } if reason.contains("hard limit") => "cancel for room",
        Record::BackingOut { reason, .. } if reason.contains("is down") => "cancel for a dead target",
        Record::BackingOut { reason, .. } if reason.contains("stalled") => "stall",
        _ => return None,
    })
}

fn without_faults(seed: u64, is_traced: bool) -> BTreeSet<&'static str> {
    let (mut world, options, rebalance) = scenario::draw(seed, false);
    world.is_traced = is_traced;
    scenario::add_housekeeping(&mut world);
    let limits = scenario::limits(&mut world);
    let plan = rebalance.unwrap_or_else(|| scenario::plan(&mut world, &options));
    world.approve(&plan, &options, limits).expect("there is room for any plan");
    let report = world.run().expect("nothing crashes it");
    assert!(report.state.is_success() && report.state.warnings().is_empty(), "{:?}", world.told);
    world.referee.judge_the_end(&world.kafka, world.state());
    assert_eq!(world.referee.races, 0);
    world.reached
}

#[test]
fn every_rule_holds_under_faults_and_all_settles_once_they_stop() {
    let reached = for_each(seeds(), with_faults);
    println!("of seeds {:?}, these many reach: {reached:#?}", seeds());
    assert_all_reached(&MUST_BE_REACHED, &reached);
    let (excused, all) = (reached.get("race").copied().unwrap_or(0), seeds().count() as u64);
    assert!(excused * 100 <= all.max(SEEDS_IN_CI) * MOST_EXCUSED_PERCENT, "{excused} of {all} seeds were excused");
    assert_eq!(reached.get("loss in a race"), None, "even a race has yet to lose a message");
}

#[test]
fn without_faults_every_move_succeeds() {
    for_each(seeds(), without_faults);
}
