//! Plans by the sizes expected at a horizon.

use std::time::Duration;

use ballast_check::{Rule, check};
use ballast_model::{
    BrokerId, Bytes, DiskTable, Growth, Keeping, Options, Plan, Rate, Reason, Site, Snapshot, Topic, Writes,
};
use ballast_planner::{Repair, drain, move_replicas, repair};
use fastrand::Rng;

use crate::random;
use crate::support::{Fill, GB, after, brokers, checked, for_each_seed, names, partition_mut, rebalance};

/// In this time, a rate of N MiB/s adds exactly N hundred gigabytes.
const HORIZON: u64 = 102_400;

fn ahead() -> Options {
    Options { horizon_seconds: Some(HORIZON), ..Options::default() }
}

fn written_at(rate: u64) -> Box<Writes> {
    Box::new(Writes { rate: Rate(rate), ..Writes::default() })
}

/// The named topics gain so many gigabytes by the horizon, and the others rest.
fn growing(mut snapshot: Snapshot, gains: &[(&str, u64)]) -> Snapshot {
    snapshot.topics.iter_mut().flat_map(|topic| &mut topic.partitions).for_each(|it| it.writes = Some(written_at(0)));
    for &(topic, gain) in gains {
        partition_mut(&mut snapshot, topic).writes = Some(written_at(gain * GB / HORIZON));
    }
    snapshot
}

/// Even today. Broker 2 follows both growing partitions, and broker 4 holds neither.
fn even_today() -> Snapshot {
    let sketch = brokers(&[""; 4]).each("hot", &[1, 2], &[1]).each("warm", &[3, 2], &[2]).each("cold", &[1, 2], &[100]);
    growing(sketch.others(&[299, 297, 398, 400]).build(), &[("hot0", 100), ("warm0", 100)])
}

#[test]
fn a_small_fast_growing_partition_moves_that_a_plain_plan_leaves() {
    assert_eq!(rebalance(&even_today(), &Options::default()).moves(), []);
    let outcome = rebalance(&even_today(), &ahead());
    assert_eq!((outcome.topics(), outcome.moves()), (vec!["hot0"], vec![(2, 4, 1)]));
    assert_eq!(outcome.after(), [500, 499, 500, 501]);
    let planned = &outcome.plan.info.unwrap().origins[0].moves[0];
    assert_eq!((planned.freed_bytes, planned.reason), (Bytes(101 * GB), Reason::SourceAboveBand));
}

#[test]
fn a_partition_that_retention_has_levelled_off_stays() {
    let mut snapshot = even_today();
    let keeping = Keeping { bytes: Some(Bytes(GB)), segment_bytes: Bytes(GB), ..Keeping::default() };
    snapshot.topics.iter_mut().for_each(|topic| topic.keeping = Some(keeping.clone()));
    assert_eq!(rebalance(&snapshot, &ahead()).moves(), []);
}

/// Broker 3 is the emptiest, but gains 600 GB.
fn with_a_filling_target() -> Snapshot {
    let sketch = brokers(&[""; 4]).each("t", &[1, 2], &[100]).each("hot", &[3], &[1]);
    growing(sketch.others(&[400, 700, 249, 500]).build(), &[("hot0", 600)])
}

#[test]
fn hand_picked_moves_and_drains_avoid_a_disk_that_will_pass_the_hard_limit() {
    let snapshot = with_a_filling_target();
    let plan = |options: &Options| move_replicas(&snapshot, options, &names(&["t0-0"]), BrokerId(2)).unwrap();
    let plain = checked(&snapshot, &Options::default(), plan(&Options::default()));
    assert_eq!(plain.moves(), [(2, 3, 100)]);
    assert_eq!(checked(&snapshot, &ahead(), plan(&ahead())).moves(), [(2, 4, 100)]);
    let verdict = check(&snapshot, &plain.plan, &ahead());
    let fault = &verdict.errors().next().unwrap().message;
    assert!(fault.contains("would fill broker 3 /data/0 to 95.0% within 1d 4h"), "{fault}");

    let options = Options { drain: vec![Site { broker: BrokerId(2), log_dir: None }], ..ahead() };
    assert_eq!(checked(&snapshot, &options, drain(&snapshot, &options).unwrap()).moves(), [(2, 4, 100)]);
}

#[test]
fn no_forecast_holds_a_repair_back() {
    let mut snapshot = with_a_filling_target();
    (snapshot.brokers[1].alive, snapshot.brokers[3].disks[0].used_bytes) = (false, Some(Bytes(890 * GB)));
    partition_mut(&mut snapshot, "t0").isr.truncate(1);
    let plan = repair(&snapshot, &ahead(), Repair { force: false, racks: false, stuck: false }).unwrap();
    assert_eq!(plan.info.as_ref().unwrap().options, Options::default());
    assert_eq!(checked(&snapshot, &Options::default(), plan).moves(), [(2, 3, 100)]);
}

fn random_case(rng: &mut Rng) -> (Snapshot, Options) {
    let brokers = rng.usize(3..6);
    let mut snapshot =
        if rng.bool() { random::troubled(rng, brokers, 10) } else { random::healthy(rng, brokers, 10, 3) };
    for topic in &mut snapshot.topics {
        let bytes = Some(Bytes(rng.u64(..400) * GB));
        topic.keeping = rng.bool().then(|| Keeping { bytes, segment_bytes: Bytes(GB), ..Keeping::default() });
        for partition in &mut topic.partitions {
            partition.writes = Some(written_at(random::pick(rng, &[0, 0, 10, 50, 200]) * GB / HORIZON));
        }
    }
    snapshot.brokers[0].disks[0].other_growth = Some(Rate(rng.u64(..50) * GB / HORIZON));
    let options = Options { horizon_seconds: Some(HORIZON), ..random::options(rng, &snapshot) };
    (snapshot, options)
}

/// The cluster as a later snapshot would show it.
fn aged(snapshot: &Snapshot, time: Duration) -> Snapshot {
    let mut later = snapshot.clone();
    for disk in later.brokers.iter_mut().flat_map(|broker| &mut broker.disks) {
        disk.used_bytes = disk.used_bytes.map(|used| used + disk.other_growth.unwrap_or_default().bytes_in(time));
    }
    let age = |topic: &Topic| {
        let mut grown = topic.clone();
        for partition in &mut grown.partitions {
            let gain = Growth::of(topic, partition).expect("a rate").within(time);
            for replica in &mut partition.replicas {
                replica.bytes = replica.bytes.map(|bytes| bytes + gain);
                replica.log_bytes = replica.log_bytes.map(|bytes| bytes + gain);
                if let Some(disk) = crate::support::disk_mut(&mut later, replica) {
                    disk.used_bytes = disk.used_bytes.map(|used| used + gain);
                }
            }
        }
        grown
    };
    let topics = snapshot.topics.iter().map(age).collect();
    Snapshot { topics, ..later }
}

#[test]
fn the_hard_limit_holds_at_every_time_up_to_the_horizon() {
    for_each_seed(40, |seed| {
        let (snapshot, options) = random_case(&mut Rng::with_seed(seed));
        let plan = ballast_planner::rebalance(&snapshot, &options).unwrap();
        // It may have had to look less far than it was asked to.
        let options = plan.info.as_ref().unwrap().options.clone();
        let verdict = check(&snapshot, &plan, &options);
        assert_eq!(verdict.errors().next(), None, "seed {seed}");
        let summary = plan.summary().unwrap();
        assert_eq!((summary.band, summary.copied_bytes), (verdict.band, verdict.copied_bytes), "seed {seed}");
        assert_eq!(summary.shortfalls.len(), verdict.unsettled().count(), "seed {seed}");
        for eighths in 0..=8 {
            let later = aged(&snapshot, Duration::from_secs(options.horizon_seconds.unwrap_or(0) * eighths / 8));
            assert_within_the_limit(&later, &plan, &Options { horizon_seconds: None, ..options.clone() });
        }
    });
}

/// While the waves run, and once they have.
fn assert_within_the_limit(snapshot: &Snapshot, plan: &Plan, options: &Options) {
    let verdict = check(snapshot, plan, options);
    assert_eq!(verdict.findings.iter().find(|finding| finding.rule == Rule::HardLimit), None);
    let moved = after(snapshot, plan);
    let disks = DiskTable::new(&moved);
    for to in verdict.copies.iter().map(|copy| copy.to.place().expect("a named log dir")) {
        let load = disks.find(to.broker, &to.log_dir).and_then(|disk| disks[disk].load).expect("a known size");
        assert!(load.used <= options.hard_limit.of(load.capacity), "{to} ends at {load:?}");
    }
}

#[test]
fn without_a_horizon_rates_change_no_plan() {
    let sketch = brokers(&[""; 3]).each("t", &[1, 2], &[100, 100, 200]).others(&[0, 200, 200]);
    let plan = |snapshot: &Snapshot| rebalance(snapshot, &Options::default()).plan;
    let plain = plan(&sketch.clone().build());
    assert!(!plain.is_empty());
    assert_eq!(plan(&growing(sketch.build(), &[("t0", 300)])), plain);
}

#[test]
fn absurd_rates_give_a_plan_that_breaks_no_rule() {
    let mut snapshot = even_today();
    partition_mut(&mut snapshot, "hot0").writes = Some(written_at(u64::MAX));
    let options = Options { horizon_seconds: Some(u64::MAX), ..Options::default() };
    let plan = ballast_planner::rebalance(&snapshot, &options).unwrap();
    assert_eq!(check(&snapshot, &plan, &options).errors().next(), None);
}
