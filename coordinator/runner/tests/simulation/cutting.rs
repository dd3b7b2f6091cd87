//! Whole runs with retention cuts, each drawn from a seed, under the usual faults and some of their own.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::time::Duration;

use ballast_executor::{Command, Limits, Outcome, Record};
use ballast_model::{Bytes, CutMethod, Goal, Options, Percent, Plan, PlanKind, Retention, RetentionLimit};
use fastrand::Rng;

use crate::chaos;
use crate::kafka::{Group, HOUR, MIB, SECOND, retention_of};
use crate::scenario::{self, pick};
use crate::seeds::{assert_all_reached, for_each, see_through, seeds};
use crate::world::World;

/// Planning a rebalance is slow, so the seeds share this many.
const REBALANCES: usize = 12;

const MUST_BE_REACHED: [&str; 15] = [
    "cuts in a rebalance",
    "cuts in a planned move",
    "trim",
    "by DeleteRecords",
    "by setting",
    "by local setting",
    "rough cut",
    "cut done",
    "cut skipped",
    "cut unfinished",
    "cut in place",
    "stopped for a group",
    "stopped for compaction",
    "stopped for a new topic",
    "move after a cut",
];

impl World {
    /// Puts a group at a share of a partition's records, whether or not it was there before.
    pub(crate) fn place_group(&mut self, part: usize, name: &'static str, percent: u64, pace: u64) {
        let it = &mut self.kafka.parts[part];
        it.records.groups.insert(name, Group { next: it.acknowledged * percent / 100, pace });
        if self.journal.is_some() {
            self.referee.cuts.rewound_at.insert(part, self.kafka.now);
        }
    }

    /// It gets as many old records as it had, so that only its id tells it apart.
    pub(crate) fn replace_topic(&mut self, topic: &str) {
        let sizes: Vec<_> =
            self.kafka.parts_of(topic).into_iter().map(|part| (part, self.kafka.parts[part].acknowledged)).collect();
        self.delete_topic(topic);
        self.kafka.create_topic_again(topic);
        sizes.into_iter().for_each(|(part, bytes)| self.kafka.backfill(part, bytes));
    }
}

fn stock(world: &mut World) -> Retention {
    world.kafka.keep_records(pick(&mut world.rng, &[3, 10, 30]) * SECOND);
    world.kafka.keeping.has_agents = world.chance(700);
    let topics: BTreeSet<String> = world.kafka.parts.iter().map(|part| part.name.topic.clone()).collect();
    for topic in topics {
        match world.rng.u8(..16) {
            0 => drop(world.kafka.keeping.internal.insert(topic.clone())),
            1 => drop(world.kafka.keeping.compacted.insert(topic.clone(), 0)),
            2..=4 => drop(world.kafka.keeping.tiered.insert(topic.clone())),
            _ => {}
        }
        if world.rng.bool() {
            set_retention(world, &topic, &[100]);
        }
        for name in ["billing", "audit"].into_iter().take(world.rng.usize(..=2)) {
            for part in world.kafka.parts_of(&topic) {
                let (percent, pace) = (world.rng.u64(30..=100), pick(&mut world.rng, &[0, MIB / 4, 2 * MIB]));
                world.place_group(part, name, percent, pace);
            }
        }
    }
    let rng = &mut world.rng;
    let limits = [RetentionLimit::Ms(rng.u64(1..18) * HOUR), RetentionLimit::Bytes(Bytes::mib(rng.u64(10..90)))];
    let ignore_groups = pick(rng, &[vec![], vec![], vec!["audit".to_owned()]]);
    Retention { limit: pick(rng, &limits), topics: vec!["*".to_owned()], ignore_groups, by_config: rng.bool() }
}

/// To some hours, or tens of MiB. It is never a value that a plan has, which nothing could tell from Ballast's own.
fn set_retention(world: &mut World, topic: &str, amounts: &[u64]) {
    let kind = world.rng.usize(..2);
    let value = (pick(&mut world.rng, amounts) * [10 * MIB, HOUR][kind] + 7).to_string();
    world.set_by_hand(&retention_of(topic, world.kafka.local_keys(topic)[kind]), Some(&value), Some(&value));
}

/// A cluster and a plan that cuts something, if one is found.
pub(crate) fn draw(seed: u64) -> Option<(World, Plan)> {
    static PLANS: [OnceLock<Option<Plan>>; REBALANCES] = [const { OnceLock::new() }; REBALANCES];
    let shared = seed.is_multiple_of(5).then_some((seed / 5) as usize % REBALANCES);
    // This never picks a cluster that comes with a rebalance of its own.
    let (mut world, options, _) = scenario::draw(shared.map_or(seed, |number| number as u64) * 5 + 1, true);
    let options = Options { retention: Some(stock(&mut world)), ..options };
    let snapshot = world.snapshot_for(&options);
    let cuts = |plan: &Plan| !plan.cuts().is_empty();
    let plan = match shared {
        Some(number) => {
            PLANS[number].get_or_init(|| ballast_planner::rebalance(&snapshot, &options).ok().filter(cuts)).clone()
        }
        None => (0..8).find_map(|_| {
            let plan = if seed % 5 < 3 {
                let part = &world.kafka.parts[world.rng.usize(..world.kafka.parts.len())];
                let from = pick(&mut world.rng, &part.meta.replicas);
                let leaving = world.kafka.parts.iter().filter(|part| part.meta.replicas[1..].contains(&from));
                let names: Vec<_> = leaving.map(|part| part.name.clone()).collect();
                ballast_planner::move_replicas(&snapshot, &options, &names, from)
            } else {
                let goal = Goal::MaxUsed(Percent(world.rng.u64(15..80) as f64));
                ballast_planner::trim(&snapshot, &Options { goal, ..options.clone() })
            };
            plan.ok().filter(cuts)
        }),
    };
    world.rng = Rng::with_seed(!seed);
    Some((world, plan?))
}

/// Aims at a topic that is cut.
fn strike(world: &mut World) {
    let topics: Vec<String> = world.state().cuts().map(|(cut, _)| cut.topic.clone()).collect();
    let topic = pick(&mut world.rng, &topics);
    let part = pick(&mut world.rng, &world.kafka.parts_of(&topic));
    let (kind, now) = (world.rng.u8(..9), world.kafka.now);
    if world.kafka.parts[part].meta.topic_id != Some(1) {
        return;
    }
    world.trace(format_args!("FAULT to a cut, of kind {kind}: {}", world.kafka.parts[part].name));
    match kind {
        0 | 1 => {
            let percent = world.rng.u64(..60);
            world.place_group(part, "billing", percent, 0);
        }
        2 => world.kafka.parts[part].records.groups.values_mut().for_each(|group| group.pace = 0),
        3 => set_retention(world, &topic, &[2, 5, 50]),
        4 => {
            for setting in world.kafka.local_keys(&topic).map(|key| retention_of(&topic, key)) {
                let theirs = world.referee.theirs(&setting).map(str::to_owned);
                world.set_by_hand(&setting, theirs.as_deref(), theirs.as_deref());
            }
        }
        5 if !world.kafka.keeping.tiered.contains(&topic) => {
            world.kafka.keeping.compacted.entry(topic).or_insert(now);
        }
        6 if world.kafka.brokers().all(|broker| world.kafka.is_up(broker)) => world.replace_topic(&topic),
        7 => {
            world.kafka.keeping.hides_groups = true;
            world.after(8 * SECOND, |world| world.kafka.keeping.hides_groups = false);
        }
        _ => world.commands.push_back(Command::Cancel("interrupted".to_owned().into())),
    }
}

fn approve(world: &mut World, plan: &Plan) {
    let limits = Limits { cut_timeout: Duration::from_secs(90), ..scenario::limits(world) };
    let options = &plan.info.as_ref().expect("the planner made it").options;
    world.approve(plan, options, limits).expect("the planner's plans are not refused");
}

fn with_faults(seed: u64, is_traced: bool) -> BTreeSet<&'static str> {
    let Some((mut world, plan)) = draw(seed) else { return BTreeSet::from(["nothing to cut"]) };
    world.is_traced = is_traced;
    approve(&mut world, &plan);
    let healed_at = chaos::unleash(&mut world);
    for _ in 0..world.rng.usize(..4) {
        let soonest = pick(&mut world.rng, &[8, 30]) * SECOND;
        let time = world.rng.u64(..soonest);
        world.after(time, strike);
    }
    let hesitation = pick(&mut world.rng, &[0, 0, 10 * SECOND]);
    world.pass(hesitation);
    see_through(&mut world);
    if world.chance(300) {
        approve(&mut world, &plan);
        see_through(&mut world);
    }
    world.pass(healed_at.saturating_sub(world.kafka.now) + 10 * SECOND);
    if world.state().owed().next().is_some() {
        see_through(&mut world);
    }
    conclude(world)
}

fn without_faults(seed: u64, is_traced: bool) -> BTreeSet<&'static str> {
    let Some((mut world, plan)) = draw(seed) else { return BTreeSet::from(["nothing to cut"]) };
    world.is_traced = is_traced;
    approve(&mut world, &plan);
    assert_eq!(world.run().expect("nothing crashes it").failure, None);
    assert_eq!(world.referee.cuts.excused_losses, 0);
    let is_late = |(_, record): &(_, Record)| record.to_string().contains("still there after");
    // Without an agent, a cut of less than one segment cannot be seen to be over.
    let is_rough = plan.cuts().iter().any(|cut| cut.rough);
    assert!(is_rough || !world.told.iter().any(is_late), "a cut that nothing hindered meets its deadline");
    conclude(world)
}

fn conclude(mut world: World) -> BTreeSet<&'static str> {
    world.pass(30 * SECOND);
    world.referee.judge_the_end(&world.kafka, world.state());
    let mut reached: BTreeSet<_> = world.told.iter().flat_map(|(_, record)| kinds(record)).flatten().collect();
    reached.insert(match world.state().job().kind {
        Some(PlanKind::Trim) => "trim",
        Some(PlanKind::Rebalance) => "cuts in a rebalance",
        _ => "cuts in a planned move",
    });
    reached.extend((world.referee.cuts.excused_losses > 0).then_some("unread records lost in a race"));
    reached
}

fn kinds(record: &Record) -> [Option<&'static str>; 2] {
    match record {
        Record::Cutting { cut } => {
            let method = match cut.method {
                CutMethod::DeleteRecords => "by DeleteRecords",
                CutMethod::Config(_) => "by setting",
                CutMethod::LocalConfig(_) => "by local setting",
            };
            [Some(method), cut.rough.then_some("rough cut")]
        }
        Record::CutEnded { outcome, .. } => {
            let ending = match outcome {
                Outcome::Done => "cut done",
                Outcome::InPlace => "cut in place",
                Outcome::Skipped(_) => "cut skipped",
                _ => "cut unfinished",
            };
            let causes = [
                ("yet to read", "stopped for a group"),
                ("compacted", "stopped for compaction"),
                ("created again", "stopped for a new topic"),
                ("still there", "deadline"),
            ];
            [Some(ending), causes.into_iter().find(|(words, _)| outcome.to_string().contains(words)).map(|it| it.1)]
        }
        Record::Ended { outcome: Outcome::Done, .. } => [Some("move after a cut"), None],
        _ => [None; 2],
    }
}

#[test]
fn no_cut_takes_what_is_still_needed_and_every_setting_is_restored_under_faults() {
    let reached = for_each(seeds(), with_faults);
    println!("of seeds {:?} with cuts, these many reach: {reached:#?}", seeds());
    assert_all_reached(&MUST_BE_REACHED, &reached);
}

#[test]
fn without_faults_no_cut_overtakes_a_group_or_waits_in_vain() {
    println!("without faults, these many reach: {:#?}", for_each(seeds(), without_faults));
}
