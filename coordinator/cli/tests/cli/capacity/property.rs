//! Each answer's plan is made by the command that a person would run, checked, carried out, and compared.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ballast_model::{BrokerId, Bytes, Growth, Keeping, NewBroker, Plan, Snapshot, TopicPartition};
use ballast_test_support::Sketch;
use fastrand::Rng;
use serde_json::{Value, json};

use super::{GIB, answers};
use crate::advice::sick::kill;
use crate::page::holding;

/// A seed that needs a rebalance takes seconds in a debug build, so few run unless more are asked for.
const SEEDS: std::ops::Range<u64> = 2..6;
/// So many must reach every situation.
const MANY_SEEDS: u64 = 100;
const SITUATIONS: [&str; 8] =
    ["offline", "under min ISR", "fits", "does not fit", "drain", "rebalance first", "additions", "levels off"];

type Seen = BTreeSet<&'static str>;

#[test]
fn every_answer_is_what_its_plan_does() {
    let variable = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (first, seeds, mut seen) =
        (variable("CAPACITY_FIRST", SEEDS.start), variable("CAPACITY_SEEDS", SEEDS.end - SEEDS.start), Seen::new());
    for seed in first..first + seeds {
        println!("seed {seed}");
        let snapshot = cluster(seed);
        let said = answers(&snapshot, "");
        said["losses"].as_array().unwrap().iter().for_each(|loss| lose(&snapshot, loss, &mut seen));
        retire(&snapshot, &said, &mut seen);
        grow(&snapshot, &said, &mut seen);
    }
    println!("reached {seen:?}");
    let missed: Vec<_> = SITUATIONS.iter().filter(|it| !seen.contains(*it) && seeds >= MANY_SEEDS).collect();
    assert!(missed.is_empty(), "no seed reached {missed:?}");
}

fn cluster(seed: u64) -> Snapshot {
    let rng = &mut Rng::with_seed(seed);
    let names = [&["a", "b", "c"][..], &[""], &["a", "b"], &["a", "b", "c", "d"]][seed as usize % 4];
    let (count, disks) = (rng.usize(5..=8), rng.usize(1..=2));
    let mut sketch = (0..count).fold(Sketch::default(), |sketch, number| {
        sketch
            .broker(names[number % names.len()], &vec![[1000, 1000, 1500][rng.usize(..3)] * GIB / disks as u64; disks])
    });
    let (size, has_rates) = (rng.u64(20..70) * count as u64 / 6, seed.is_multiple_of(3));
    let topics = [("triple", 3, 20), ("pair", 2, rng.usize(..2) * 6), ("single", 1, rng.usize(..4) / 3)];
    for (topic, factor, partitions) in topics {
        for _ in 0..partitions {
            let first = rng.usize(..count);
            let places: Vec<_> =
                (first..first + factor).map(|it| ((it % count) as i32 + 1, rng.usize(..disks))).collect();
            sketch = sketch.partition_on(topic, &places, rng.u64(size / 2..size * 3 / 2) * GIB);
            sketch = if has_rates { sketch.busy(topic, rng.u64(..16_000), 0) } else { sketch };
        }
    }
    let mut snapshot = sketch.build();
    for topic in &mut snapshot.topics {
        topic.min_isr = Some(if topic.name == "triple" { 2 } else { 1 });
        topic.keeping = (seed % 9 == 3).then(|| Keeping { ms: Some(3_600_000), ..Keeping::default() });
    }
    if seed % 11 == 10 {
        kill(&mut snapshot, BrokerId(1));
    }
    snapshot
}

/// Runs a command that writes `plan.json`, which must pass `check`. Returns the plan, and the cluster after it.
fn carry_out(snapshot: &Snapshot, command: &str) -> (Plan, Snapshot) {
    let scratch = holding(snapshot);
    let ran = scratch.paste(command);
    assert!(matches!(ran.code, Some(0 | 3)), "`{command}`: {}", ran.stderr);
    scratch.run("check plan.json --snapshot s.json").exits(0);
    let plan = Plan::from_json(&scratch.read("plan.json")).unwrap();
    let after = snapshot.after(&plan);
    (plan, after)
}

fn ids(list: &Value) -> Vec<BrokerId> {
    serde_json::from_value(list.clone()).unwrap()
}

#[track_caller]
fn assert_fullest(snapshot: &Snapshot, said: &Value) -> f64 {
    let disks = snapshot.brokers.iter().flat_map(|broker| &broker.disks);
    let real = disks.map(|it| it.used_bytes.unwrap().percent_of(it.capacity_bytes.unwrap()).0).fold(0.0, f64::max);
    assert!((real - said.as_f64().unwrap()).abs() < 1e-6, "the fullest disk is at {real}, not {said}");
    real
}

/// How many partitions are offline, and how many more are under their minimum.
fn harm(snapshot: &Snapshot) -> (usize, usize) {
    let count = |test: fn(usize, usize) -> bool| {
        snapshot.partitions().filter(|(topic, it)| test(it.isr.len(), topic.min_isr.unwrap())).count()
    };
    (count(|in_sync, _| in_sync == 0), count(|in_sync, least| (1..least).contains(&in_sync)))
}

fn killing(snapshot: &Snapshot, brokers: &[BrokerId]) -> Snapshot {
    let mut failed = snapshot.clone();
    brokers.iter().for_each(|&id| kill(&mut failed, id));
    failed
}

fn lose(snapshot: &Snapshot, loss: &Value, seen: &mut Seen) {
    let (brokers, live) = (ids(&loss["brokers"]), snapshot.brokers.iter().filter(|it| it.alive));
    let failed = killing(snapshot, &brokers);
    let (offline, short) = harm(&failed);
    assert_eq!([&loss["offline_partitions"], &loss["under_min_isr_partitions"]], [offline, short], "{loss}");
    match loss["rack"].as_str() {
        None => assert_eq!(live.map(|it| harm(&killing(snapshot, &[it.id]))).max(), Some((offline, short))),
        rack => assert_eq!(Vec::from_iter(live.filter(|it| it.rack.as_deref() == rack).map(|it| it.id)), brokers),
    }
    let (plan, after) = carry_out(&failed, "ballast plan repair --force --snapshot s.json -o plan.json");
    let is_whole = after.partitions().all(|(_, it)| it.leader.is_none() || it.brokers().all(|id| after.is_alive(id)));
    assert_eq!(
        [&loss["repair_fits"], &loss["repair_copied_bytes"]],
        [&json!(is_whole), &json!(plan.summary().unwrap().copied_bytes)]
    );
    assert_fullest(&after, &loss["fullest_percent_after_repair"]);
    let reached =
        [(offline > 0, "offline"), (short > 0, "under min ISR"), (is_whole, "fits"), (!is_whole, "does not fit")];
    seen.extend(reached.iter().filter(|it| it.0).map(|it| it.1));
}

fn retire(snapshot: &Snapshot, said: &Value, seen: &mut Seen) {
    let later = &said["removable_after_rebalance"];
    if let Some(command) = later["command"].as_str() {
        let (_, after) = carry_out(snapshot, command);
        let again = answers(&after, "");
        assert_eq!(again["removable_brokers"], later["brokers"]);
        retire(&after, &again, &mut Seen::new());
        seen.insert("rebalance first");
    }
    let gone = ids(&said["removable_brokers"]);
    let Some(command) = said["drain"]["command"].as_str() else { return assert_eq!(gone, []) };
    let (_, after) = carry_out(snapshot, command);
    assert!(assert_fullest(&after, &said["drain"]["fullest_percent"]) <= 80.0);
    for ((topic, old), (_, new)) in snapshot.partitions().zip(after.partitions()) {
        let racks = |it: &ballast_model::Partition| BTreeSet::from_iter(it.brokers().map(|id| snapshot.rack(id))).len();
        let is_sound = new.brokers().all(|id| !gone.contains(&id)) && new.replicas.len() == old.replicas.len();
        assert!(is_sound && racks(new) >= racks(old), "{}", TopicPartition::new(&topic.name, old.id));
    }
    let mut sizes = BTreeMap::<_, usize>::new();
    snapshot
        .brokers
        .iter()
        .for_each(|it| *sizes.entry(it.rack.as_deref()).or_default() += usize::from(!gone.contains(&it.id)));
    assert!(gone.iter().all(|&id| sizes[&snapshot.rack(id)] + 1 >= *sizes.values().max().unwrap()), "{sizes:?}");
    seen.insert("drain");
}

/// Every replica as large as it is after that time.
fn grown(snapshot: &Snapshot, seconds: u64) -> Snapshot {
    let mut later = snapshot.clone();
    for (topic, partition) in snapshot.partitions() {
        let gain = Growth::of(topic, partition).unwrap().within(Duration::from_secs(seconds));
        for replica in &partition.replicas {
            let disks = &mut later.brokers[replica.broker.0 as usize - 1].disks;
            let disk = disks.iter_mut().find(|disk| disk.log_dirs.first() == replica.log_dir.as_ref());
            disk.into_iter().for_each(|disk| *disk.used_bytes.as_mut().unwrap() += gain);
        }
    }
    later
}

fn mean(snapshot: &Snapshot) -> f64 {
    let disks = || snapshot.brokers.iter().flat_map(|broker| &broker.disks);
    let used: Bytes = disks().filter_map(|disk| disk.used_bytes).sum();
    used.percent_of(disks().filter_map(|disk| disk.capacity_bytes).sum()).0
}

fn grow(snapshot: &Snapshot, said: &Value, seen: &mut Seen) {
    let forecast = &said["forecast"];
    let Some(horizon) = forecast["horizon_seconds"].as_u64().filter(|_| said["outage"]["dead_brokers"] == json!([]))
    else {
        return;
    };
    if let Some(seconds @ 1..) = said["seconds_until_hard_limit"].as_u64() {
        let then = mean(&grown(snapshot, seconds));
        assert!(then < 90.001 && (then > 89.999 || forecast["first_rack"].is_string()), "{then}: {forecast}");
    }
    if let Some(level) = forecast["levels_off_at_percent"].as_f64() {
        assert!((mean(&grown(snapshot, 1 << 30)) - level).abs() < 1e-6);
        seen.insert("levels off");
    }
    let Some(command) = forecast["plan"]["command"].as_str().filter(|_| forecast["plan"]["lasts"] == true) else {
        return;
    };

    // Its plan, once those brokers are up.
    let (mut larger, mut words, mut rest) = (snapshot.clone(), command.split(' '), Vec::new());
    while let Some(word) = words.next() {
        if word == "--add-broker" {
            larger.add_brokers(&[words.next().unwrap().parse::<NewBroker>().unwrap()]);
            seen.insert("additions");
        } else if !["-o", "plan.json"].contains(&word) {
            rest.push(word);
        }
    }
    let (plan, _) = carry_out(&larger, &format!("{} -o plan.json", rest.join(" ")));
    assert_eq!(forecast["plan"]["copied_bytes"], plan.summary().unwrap().copied_bytes.0);
    assert!(assert_fullest(&grown(&larger.after(&plan), horizon), &forecast["plan"]["fullest_percent"]) <= 90.5);
}
