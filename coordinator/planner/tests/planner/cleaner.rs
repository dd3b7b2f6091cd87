//! The room that the log cleaner needs where a compacted replica lands.

use ballast_check::{Rule, check};
use ballast_model::{Bytes, Options, Percent, Plan, Snapshot};
use ballast_planner::{Effort, Repair, drain, rebalance_with, repair};
use ballast_test_support::Sketch;
use fastrand::Rng;

use crate::jobs::{draining, lists, repaired, with_dead};
use crate::random;
use crate::support::{Fill, GB, max_used, move_leaders, rebalance, seeds};

fn small_brokers(count: usize) -> Sketch {
    Sketch::brokers(&vec![""; count], 100 * GB)
}

#[test]
fn a_rebalance_takes_a_smaller_replica_where_the_cleaner_would_not_fit_beside_a_larger() {
    let sketch = small_brokers(2).each("t", &[1], &[6, 4]).others(&[86, 80]);
    let options = max_used(90.0, move_leaders());
    assert_eq!(rebalance(&sketch.clone().build(), &options).moves(), [(1, 2, 6)]);
    let outcome = rebalance(&sketch.compacted("t0").compacted("t1").build(), &options);
    assert_eq!((outcome.moves(), outcome.after()), (vec![(1, 2, 4)], vec![92, 84]));
    assert_eq!(outcome.verdict.disks[1].peak_bytes, Bytes(88 * GB));
}

#[test]
fn a_repair_keeps_room_for_one_cleaner_on_a_disk_and_says_what_is_missing() {
    let sketch = small_brokers(3).topic("t", &[1, 2], 4, 5).compacted("t").others(&[0, 0, 70]);
    let snapshot = with_dead(sketch, &[2]);
    let plan = repaired(&snapshot);
    assert_eq!(lists(&snapshot, &plan, &[]).len(), 3);
    let note = &plan.summary().unwrap().notes[0];
    assert!(note.starts_with("Room is missing for 5.0 GiB, and for 5.0 GiB that the log cleaner may need"), "{note}");
}

/// On disks this small a replica's cleaner needs as much again as its copy.
fn shrunk(mut snapshot: Snapshot) -> Snapshot {
    let shrink = |bytes: &mut Bytes| bytes.0 /= 32;
    for disk in snapshot.brokers.iter_mut().flat_map(|broker| &mut broker.disks) {
        disk.capacity_bytes.iter_mut().chain(&mut disk.used_bytes).for_each(shrink);
        disk.pool.iter_mut().flat_map(|pool| [&mut pool.capacity_bytes, &mut pool.used_bytes]).for_each(shrink);
    }
    let partitions = snapshot.topics.iter_mut().flat_map(|topic| &mut topic.partitions);
    for replica in partitions.flat_map(|partition| &mut partition.replicas) {
        replica.bytes.iter_mut().chain(&mut replica.log_bytes).for_each(shrink);
    }
    snapshot
}

#[test]
fn every_kind_of_plan_leaves_the_room_that_the_checker_asks_for() {
    type Planner = fn(&Snapshot, &Options) -> Option<Plan>;
    let planners: [Planner; 3] = [
        |snapshot, options| rebalance_with(snapshot, options, Effort::Quick).ok(),
        |snapshot, options| drain(snapshot, &Options { drain: draining(&[(2, None)]).drain, ..options.clone() }).ok(),
        |snapshot, options| repair(snapshot, options, Repair { force: true, ..Repair::default() }).ok(),
    ];
    let mut mattered = [false; 3];
    for seed in seeds(200) {
        let rng = &mut Rng::with_seed(seed);
        let snapshot = shrunk(random::troubled(rng, 5, 12));
        let options = Options { hard_limit: Percent(80.0), ..move_leaders() };
        let mut uncompacted = snapshot.clone();
        uncompacted.topics.iter_mut().for_each(|topic| topic.keeping = None);
        let overfills = |plan: Plan| {
            let verdict = check(&snapshot, &plan, &plan.info.as_ref().unwrap().options);
            verdict.findings.iter().any(|finding| finding.rule == Rule::HardLimit)
        };
        for (planner, mattered) in planners.iter().zip(&mut mattered) {
            assert!(!planner(&snapshot, &options).is_some_and(overfills), "seed {seed}");
            *mattered = *mattered || planner(&uncompacted, &options).is_some_and(overfills);
        }
    }
    assert_eq!(mattered, [true; 3], "each planner must meet a cluster where the cleaner's room decides");
}
