//! Draws a cluster, a plan and limits from a seed.

use std::sync::OnceLock;
use std::time::Duration;

use ballast_executor::{Key, Limits, Owner, Setting};
use ballast_model::{BrokerId, MoveLimits, Options, Plan, Rate, Reassignment};
use ballast_test_support::Sketch;
use fastrand::Rng;

use crate::kafka::{Actor, Controller, MIB, SECOND, retention_of, without};
use crate::world::World;

pub(crate) fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

/// Planning a rebalance takes as long as a hundred runs, so the seeds share this many clusters and their plans.
const REBALANCES: usize = 16;

/// A cluster and the flags for it. Every fifth comes with a rebalance.
pub(crate) fn draw(seed: u64, may_be_tight: bool) -> (World, Options, Option<Plan>) {
    static PLANS: [[OnceLock<Option<Plan>>; REBALANCES]; 2] = [const { [const { OnceLock::new() }; REBALANCES] }; 2];
    let shared = seed.is_multiple_of(5).then_some((seed / 5) as usize % REBALANCES);
    let mut rng = Rng::with_seed(shared.map_or(seed, |number| !number as u64));
    let (options, is_tight) = (options(&mut rng), rng.bool() && may_be_tight);
    let mut world = cluster(rng, is_tight);
    let plan = || ballast_planner::rebalance(&world.snapshot(), &options).ok().filter(|plan| !plan.is_empty());
    let plan = shared.and_then(|number| PLANS[usize::from(is_tight)][number].get_or_init(plan).clone());
    world.reached.extend(plan.as_ref().map(|_| "rebalance"));
    world.rng = Rng::with_seed(seed).fork();
    (world, options, plan)
}

/// `is_tight` fills some disks to near the hard limit.
fn cluster(mut rng: Rng, is_tight: bool) -> World {
    let dirs: Vec<usize> = (0..rng.usize(4..=5)).map(|_| pick(&mut rng, &[1, 1, 2])).collect();
    let capacity = if is_tight { 2000 * MIB } else { 20_000 * MIB };
    let mut sketch = dirs.iter().fold(Sketch::default(), |sketch, &count| sketch.broker("", &vec![capacity; count]));
    for topic in ["a", "b", "c"].into_iter().take(rng.usize(1..=3)) {
        let factor = pick(&mut rng, &[1, 2, 2, 3, 3]);
        let (count, sizes) = if rng.u8(..5) == 0 { (rng.usize(4..=12), 0..12) } else { (rng.usize(1..=3), 20..250) };
        for _ in 0..count {
            let mut places: Vec<_> = dirs.iter().zip(1..).map(|(&count, id)| (id, rng.usize(..count))).collect();
            rng.shuffle(&mut places);
            sketch = sketch.partition_on(topic, &places[..factor], rng.u64(sizes.clone()) * MIB);
        }
    }
    let mut world = World::new(&sketch.build(), rng);
    let World { kafka, rng, .. } = &mut world;
    use Controller::{KraftFrom43, KraftTo37, KraftTo42, ZooKeeper};
    kafka.controller = pick(rng, &[ZooKeeper, KraftTo37, KraftTo42, KraftFrom43]);
    kafka.deletion_delay = pick(rng, &[5, 5, 20]) * SECOND;
    kafka.burst = pick(rng, &[0, 1, 11]) * SECOND;
    kafka.session = pick(rng, &[0, 2, 9]) * SECOND;
    kafka.parts.iter_mut().for_each(|part| part.writes = pick(rng, &[0, 0, MIB / 8, MIB / 2]));
    for broker in kafka.brokers() {
        for dir in 0..kafka.node(broker).dirs.len() {
            let wanted = capacity / 100 * if is_tight { pick(rng, &[0, 50, 70, 80, 93]) } else { rng.u64(20..40) };
            kafka.node_mut(broker).dirs[dir].other = wanted.saturating_sub(kafka.used(broker, dir));
        }
    }
    world.look_time = 500;
    world
}

/// Each broker deletes segments on its own timer, half-made copies too, and a new compacted replica is cleaned.
pub(crate) fn add_housekeeping(world: &mut World) {
    if world.chance(250) {
        world.kafka.compacted.insert("b".to_owned());
        world.reached.insert("cleaning");
    }
    if world.chance(250) {
        world.kafka.keep_records(pick(&mut world.rng, &[5, 20]) * SECOND);
        let kept = (60 * MIB).to_string();
        world.set_by_hand(&retention_of("a", Key::RetentionBytes), Some(&kept), Some(&kept));
        world.reached.insert("retention");
    }
}

/// A careless cancel leaves a broker that holds nothing among a partition's eligible leader replicas.
pub(crate) fn leave_a_hollow_leader(world: &mut World) {
    let Some(part) = world.kafka.parts.iter().position(|part| part.meta.replicas.len() == 2) else { return };
    let old = world.kafka.parts[part].meta.replicas.clone();
    let spare = without(&world.kafka.brokers().collect::<Vec<_>>(), &old);
    world.kafka.controller = Controller::KraftFrom43;
    world.kafka.stall(part, spare[1]);
    world.kafka.reassign(part, &[old[0], spare[0], spare[1]], Actor::Colleague).expect("KRaft takes any");
    world.pass(5 * SECOND);
    world.kafka.stall(part, old[1]);
    world.kafka.cancel(part).expect("its leader stays");
    world.reached.extend(world.kafka.parts[part].meta.elr.contains(&spare[0]).then_some("hollow eligible leader"));
}

pub(crate) fn any_setting(world: &mut World) -> Setting {
    if world.rng.bool() {
        let broker = BrokerId(world.rng.i32(1..=world.kafka.nodes.len() as i32));
        Setting { owner: Owner::Broker(broker), key: pick(&mut world.rng, &Key::OF_BROKERS) }
    } else {
        let topic = world.kafka.parts[world.rng.usize(..world.kafka.parts.len())].name.topic.clone();
        Setting { owner: Owner::Topic(topic), key: pick(&mut world.rng, &Key::OF_TOPICS) }
    }
}

/// Never one that Ballast is given, which nothing could tell from its own.
pub(crate) fn foreign_rate(rng: &mut Rng) -> String {
    (rng.u64(8..40) * MIB + 1).to_string()
}

pub(crate) fn add_operators_throttles(world: &mut World) {
    for _ in 0..world.rng.usize(1..8) {
        let setting = any_setting(world);
        let value = match setting.owner {
            Owner::Broker(_) => foreign_rate(&mut world.rng),
            Owner::Topic(_) => pick(&mut world.rng, &["*", "0:1", "1:2,0:3,0:4"]).to_owned(),
        };
        world.set_by_hand(&setting, Some(&value), Some(&value));
    }
    if world.chance(200) {
        world.kafka.default_rate = Some(15 * MIB + 2);
    }
}

fn options(rng: &mut Rng) -> Options {
    Options { throttle: Rate(pick(rng, &[10, 20, 40]) * MIB), move_leaders: rng.u8(..5) == 0, ..Options::default() }
}

pub(crate) fn limits(world: &mut World) -> Limits {
    let rng = &mut world.rng;
    Limits {
        throttle: pick(rng, &[None, None, Some(Rate(25 * MIB))]),
        moves: MoveLimits {
            moves_per_broker: pick(rng, &[None, None, Some(1), Some(2), Some(3)]),
            moves_in_cluster: pick(rng, &[None, None, Some(1), Some(2)]),
        },
        stall_timeout: Duration::from_secs(25),
        patience: Duration::from_secs(40),
        deletion_delay: Duration::from_millis(world.kafka.deletion_delay),
        ..Limits::default()
    }
}

pub(crate) fn plan(world: &mut World, options: &Options) -> Plan {
    let (snapshot, part) = (world.snapshot(), &world.kafka.parts[world.rng.usize(..world.kafka.parts.len())]);
    let from = pick(&mut world.rng, &part.meta.replicas);
    let planned = match world.rng.u8(..3) {
        0 => {
            let may_leave = |part: &&crate::kafka::Part| part.meta.replicas[1..].contains(&from);
            let names: Vec<_> = world.kafka.parts.iter().filter(may_leave).map(|part| part.name.clone()).collect();
            ballast_planner::move_replicas(&snapshot, options, &names, from).ok()
        }
        _ => None,
    };
    let planned = planned.filter(|plan| !plan.is_empty());
    world.reached.insert(if planned.is_some() { "planned move" } else { "hand-written" });
    planned.unwrap_or_else(|| hand_written(world))
}

fn hand_written(world: &mut World) -> Plan {
    let mut parts: Vec<usize> = (0..world.kafka.parts.len()).collect();
    world.rng.shuffle(&mut parts);
    parts.truncate(world.rng.usize(1..=4.max(parts.len() - 1)));
    Plan { waves: vec![parts.into_iter().map(|part| entry(world, part)).collect()], info: None }
}

fn entry(world: &mut World, part: usize) -> Reassignment {
    let World { kafka, rng, .. } = world;
    let mut replicas = kafka.parts[part].meta.replicas.clone();
    let live: Vec<BrokerId> = kafka.brokers().filter(|&broker| kafka.is_up(broker)).collect();
    let mut spare = without(&live, &replicas);
    rng.shuffle(&mut spare);
    let last = replicas.len() - 1;
    match rng.u8(..10) {
        0 => rng.shuffle(&mut replicas),
        1 if last >= kafka.parts[part].min_isr => drop(replicas.remove(rng.usize(..=last))),
        2 => replicas.extend(spare.pop()),
        3 => {}
        4 | 5 => {
            replicas[last] = spare.pop().unwrap_or(replicas[last]);
            replicas.extend(spare.pop());
        }
        _ => {
            let index = rng.usize(..=last).max(rng.usize(..=last));
            replicas[index] = spare.pop().unwrap_or(replicas[index]);
        }
    }
    let mut log_dir = |&broker: &BrokerId| {
        let dirs = &kafka.node(broker).dirs;
        (kafka.is_up(broker) && rng.u8(..3) == 0).then(|| dirs[rng.usize(..dirs.len())].path.clone())
    };
    let log_dirs = replicas.iter().map(&mut log_dir).collect();
    Reassignment { name: kafka.parts[part].name.clone(), replicas, log_dirs }
}
