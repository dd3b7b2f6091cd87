//! The faults that a seed brings down on a run, and their end.

use ballast_executor::{Command, LONGEST_LAG, Owner, Reading};
use ballast_model::{BrokerId, Bytes, Rate};

use crate::kafka::{Actor, MIB, Millis, SECOND, without};
use crate::rules::is_unsafe_to_cancel;
use crate::scenario::{any_setting, foreign_rate, pick};
use crate::world::{Weather, World};

type Strike = (&'static str, fn(&mut World, usize, BrokerId));

const STRIKES: [Strike; 17] = [
    ("death", kill),
    ("death", kill),
    ("restart", |world, _, broker| world.kafka.restart(broker)),
    ("offline dir", fail_dir),
    ("unseen disk", |world, _, broker| world.kafka.node_mut(broker).unseen = true),
    ("deleted topic", delete_topic),
    ("hidden topic", hide_topic),
    ("leader change", elect),
    ("stalled follower", stall),
    ("filling disk", fill),
    ("colleague's move", reassign),
    ("colleague's cancel", cancel),
    ("colleague's move between log dirs", move_dirs),
    ("colleague's setting", set),
    ("cancel command", |world, _, _| world.commands.push_back(Command::Cancel("interrupted".to_owned().into()))),
    ("throttle command", |world, _, _| world.commands.push_back(Command::Throttle(Rate(30 * MIB)))),
    ("death, then cancel", |world, part, broker| {
        kill(world, part, broker);
        let delay = world.rng.u64(..10 * SECOND);
        world.after(delay, |world| world.commands.push_back(Command::Cancel("interrupted".to_owned().into())));
    }),
];

/// Returns when all is well again.
pub(crate) fn unleash(world: &mut World) -> Millis {
    let rng = &mut world.rng;
    world.weather = Weather {
        crash: pick(rng, &[0, 0, 3, 15]),
        journal_failure: pick(rng, &[0, 0, 0, 20]),
        failed_read: pick(rng, &[0, 0, 50]),
        failed_request: pick(rng, &[0, 0, 50, 250]),
        slow_call: pick(rng, &[0, 0, 50]),
        lag: pick(rng, &[0, 300, 2 * SECOND, LONGEST_LAG.as_millis() as Millis]),
        lag_is_steady: rng.bool(),
    };
    let stormy = pick(rng, &[30, 60, 120]) * SECOND;
    for _ in 0..world.rng.usize(..7) {
        let time = world.rng.u64(..30 * SECOND);
        world.after(time, strike);
    }
    world.after(stormy, heal);
    world.kafka.now + stormy
}

/// Between a plan's approval and its start, the first target fills until its copy no longer quite fits.
pub(crate) fn crowd_a_target(world: &mut World) {
    let Some(transfer) = world.state().tasks().flat_map(|(task, _)| &task.transfers).next().cloned() else { return };
    let (broker, dir) = (transfer.to.broker, world.kafka.dir_number(&transfer.to).expect("it was seen"));
    let limit = world.state().job().options.hard_limit.of(Bytes(world.kafka.node(broker).dirs[dir].capacity));
    let extra = limit.0.saturating_sub(world.kafka.used(broker, dir) + transfer.bytes.0 * 9 / 10);
    world.kafka.node_mut(broker).dirs[dir].other += extra;
    world.reached.insert("crowded target");
}

/// Aims at what is moving, since little else can hurt.
fn strike(world: &mut World) {
    let all = 0..world.kafka.parts.len();
    let mut parts: Vec<usize> = all.clone().filter(|&part| world.kafka.parts[part].meta.is_moving()).collect();
    parts.push(world.rng.usize(all));
    let part = pick(&mut world.rng, &parts);
    let meta = &world.kafka.parts[part].meta;
    let brokers = [&meta.replicas[..], &meta.adding, &[BrokerId(world.rng.i32(1..=4))]].concat();
    let broker = pick(&mut world.rng, &brokers);
    let (name, strike) = pick(&mut world.rng, &STRIKES);
    world.trace(format_args!("FAULT {name}: {}, broker {broker}", world.kafka.parts[part].name));
    world.reached.insert(name);
    strike(world, part, broker);
}

fn heal(world: &mut World) {
    world.trace(format_args!("all is healed"));
    world.weather = Weather { lag: world.weather.lag, ..Weather::default() };
    world.kafka.parts.iter_mut().for_each(|part| part.stuck.clear());
    world.kafka.hidden.clear();
    for broker in world.kafka.brokers() {
        let node = world.kafka.node_mut(broker);
        node.unseen = false;
        node.dirs.iter_mut().for_each(|dir| dir.filling = 0);
        if node.died_at.is_some() || node.dirs.iter().any(|dir| dir.offline) {
            world.kafka.restart(broker);
        }
    }
}

fn kill(world: &mut World, _: usize, broker: BrokerId) {
    world.kafka.kill(broker);
    if world.rng.bool() {
        let time = world.rng.u64(SECOND..20 * SECOND);
        world.after(time, move |world| world.kafka.restart(broker));
    }
}

fn fail_dir(world: &mut World, _: usize, broker: BrokerId) {
    let dirs = &mut world.kafka.node_mut(broker).dirs;
    let dir = world.rng.usize(..dirs.len());
    dirs[dir].offline = true;
    if dirs.iter().all(|dir| dir.offline) {
        world.kafka.kill(broker);
    }
    for part in 0..world.kafka.parts.len() {
        if world.kafka.parts[part].log(broker).is_some() {
            world.referee.note_disturbance(world.kafka.now, part);
        }
    }
}

fn delete_topic(world: &mut World, part: usize, _: BrokerId) {
    let topic = world.kafka.parts[part].name.topic.clone();
    if world.kafka.parts[part].meta.topic_id == Some(1) {
        world.delete_topic(&topic);
        if world.rng.bool() {
            let time = world.rng.u64(..10 * SECOND);
            world.after(time, move |world| {
                world.kafka.create_topic_again(&topic);
                world.referee.note_deletion(&world.kafka, &topic);
            });
        }
    }
}

fn hide_topic(world: &mut World, part: usize, broker: BrokerId) {
    if !world.kafka.parts[part].is_moved_by(Actor::Ballast) {
        reassign(world, part, broker);
    }
    world.kafka.hidden.insert(world.kafka.parts[part].name.topic.clone());
}

fn elect(world: &mut World, part: usize, broker: BrokerId) {
    world.kafka.elect(part, broker);
}

fn stall(world: &mut World, part: usize, broker: BrokerId) {
    world.kafka.stall(part, broker);
    world.referee.note_disturbance(world.kafka.now, part);
}

fn fill(world: &mut World, _: usize, broker: BrokerId) {
    let (now, dirs) = (world.kafka.now, world.kafka.node(broker).dirs.len());
    let dir = &mut world.kafka.node_mut(broker).dirs[world.rng.usize(..dirs)];
    dir.surprised_at = now;
    if world.rng.bool() {
        dir.filling = world.rng.u64(1..20) * MIB;
    } else {
        dir.other += world.rng.u64(100..600) * MIB;
    }
}

/// The colleague is careful: never on top of a move, and never onto an eligible leader replica.
fn reassign(world: &mut World, part: usize, _: BrokerId) {
    let it = &world.kafka.parts[part];
    let spare = without(&without(&world.kafka.brokers().collect::<Vec<_>>(), &it.meta.replicas), &it.meta.elr);
    if it.meta.topic_id.is_none() || it.meta.is_moving() || spare.is_empty() {
        return;
    }
    let mut target = it.meta.replicas.clone();
    let (index, new) = (world.rng.usize(..target.len()), pick(&mut world.rng, &spare));
    target[index] = new;
    // The very move that Ballast has journaled cannot be told from its own.
    let is_planned = world.state().tasks().any(|(task, _)| task.name == it.name && task.first_list() == target);
    if !is_planned && world.kafka.reassign(part, &target, Actor::Colleague).is_ok() {
        world.referee.note_meddling(world.kafka.now, part);
    }
}

fn cancel(world: &mut World, part: usize, broker: BrokerId) {
    if world.kafka.parts[part].is_moved_by(Actor::Ballast)
        && !is_unsafe_to_cancel(&world.kafka, part)
        && world.kafka.cancel(part).is_ok()
    {
        world.referee.note_disturbance(world.kafka.now, part);
        if world.rng.bool() {
            reassign(world, part, broker);
        }
    }
}

fn move_dirs(world: &mut World, part: usize, broker: BrokerId) {
    let Some(&log) = world.kafka.serving(part, broker).filter(|log| log.future.is_none()) else { return };
    let name = &world.kafka.parts[part].name;
    let is_planned = world.state().tasks().any(|(task, _)| {
        task.name == *name && task.reassignment().targets().any(|(id, dir)| id == broker && dir.is_some())
    });
    let has_two = world.kafka.node(broker).dirs.len() == 2;
    if has_two && !is_planned && world.kafka.pin(part, broker, 1 - log.dir, Actor::Colleague).is_ok() {
        world.referee.note_meddling(world.kafka.now, part);
    }
}

/// Removes a setting, overwrites it, or adds to a list.
fn set(world: &mut World, _: usize, _: BrokerId) {
    let setting = any_setting(world);
    if !matches!(world.kafka.read(&setting.owner, world.kafka.now), Reading::Values(_)) {
        return;
    }
    let entry = format!("{}:20", 100 + world.kafka.now);
    let with_entry = |list: Option<&str>| list.map_or(entry.clone(), |list| format!("{list},{entry}"));
    let (value, meant) = match (&setting.owner, world.rng.u8(..3)) {
        (_, 0) => return world.set_by_hand(&setting, None, None),
        (Owner::Broker(_), _) => {
            let rate = foreign_rate(&mut world.rng);
            (rate.clone(), rate)
        }
        (Owner::Topic(_), 1) if world.kafka.setting(&setting) != Some("*") => {
            (with_entry(world.kafka.setting(&setting)), with_entry(world.referee.theirs(&setting)))
        }
        (Owner::Topic(_), _) => (entry.clone(), entry.clone()),
    };
    world.set_by_hand(&setting, Some(&value), Some(&meant));
}
