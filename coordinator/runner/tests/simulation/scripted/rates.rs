//! The rates that the agents reported when the run was approved.

use ballast_model::{Bytes, Keeping, Snapshot, Writes};

use super::*;

fn report(snapshot: &mut Snapshot, partition: usize, rate: u64) {
    snapshot.topics[0].partitions[partition].writes = Some(Box::new(Writes { rate: Rate(rate), ..Writes::default() }));
}

/// `t-0` takes 200 seconds to copy, and leaves broker 4 with 500 MiB under the hard limit. `t-1` is there already.
fn tight_target() -> World {
    world_of(five_brokers().partition("t", &[1, 2], 2000 * MIB).partition("t", &[4], 500 * MIB).other(4, 0, 6000 * MIB))
}

#[test]
fn a_partition_whose_producer_pauses_as_the_run_starts_is_not_sent_where_it_will_not_fit() {
    let story = |agents: fn(&mut Snapshot)| {
        let mut world = tight_target();
        world.agents = agents;
        world.at(8, |world| world.kafka.parts[0].writes = 3 * MIB);
        world.apply(&[&[1, 4]]);
        world
    };
    story(|_| {}).assert_outcome("cancelled", "past the hard limit");
    let world = story(|snapshot| report(snapshot, 0, 3 * MIB));
    world.assert_outcome("skipped", "past the hard limit");
    assert!(!world.has_started_a_move());
}

#[test]
fn a_copy_does_not_start_onto_a_disk_whose_own_growth_would_get_it_cancelled() {
    let story = |agents: fn(&mut Snapshot)| {
        let mut world = tight_target();
        (world.agents, world.kafka.parts[1].writes) = (agents, 3 * MIB);
        world.apply(&[&[1, 4]]);
        world
    };
    story(|_| {}).assert_outcome("cancelled", "past the hard limit");
    let world = story(|snapshot| report(snapshot, 1, 3 * MIB));
    world.assert_outcome("skipped", "and its growth");
    assert!(!world.has_started_a_move());
}

#[test]
fn a_burst_that_has_ended_only_delays_a_safe_move() {
    for patience in [200, 10] {
        let mut world = tight_target();
        world.agents = |snapshot| (0..2).for_each(|partition| report(snapshot, partition, 100 * MIB));
        let limits = Limits { patience: Duration::from_secs(patience), ..limits() };
        world.approve(&file(&[&[1, 4]]), &options(), limits).unwrap();
        world.finish();
        assert!(world.is_all_done());
        let start = world.told.iter().find(|(_, record)| matches!(record, Record::Starting { .. })).unwrap().0;
        assert!((4..=32).contains(&(start / SECOND)), "it started at {start}");
    }
}

#[test]
fn writes_that_retention_levels_off_hold_no_move_up() {
    let sketch = five_brokers().partition("t", &[1, 2], 2000 * MIB).partition("t", &[4], 6500 * MIB);
    let mut world = world_of(sketch);
    world.agents = |snapshot| {
        report(snapshot, 1, 15 * MIB);
        let (bytes, segment_bytes) = (Some(Bytes::mib(500)), Bytes::mib(100));
        snapshot.topics[0].keeping = Some(Keeping { bytes, segment_bytes, ..Keeping::default() });
    };
    world.at(4, |world| assert!(world.has_started_a_move()));
    world.apply(&[&[1, 4]]);
    assert!(world.is_all_done());
}

#[test]
fn a_move_planned_for_a_horizon_is_made_though_its_source_is_in_the_band_today() {
    let sketch = Sketch::brokers(&[""; 4], DISK).partition("t", &[1, 2], 10 * MIB).partition("t", &[3, 2], 20 * MIB);
    // Today the move is uphill, between two disks well inside the band that the plan aims at.
    let others = [(1, 4300), (2, 4400), (3, 4300), (4, 4600)];
    let mut world = world_of(others.iter().fold(sketch, |sketch, &(broker, size)| sketch.other(broker, 0, size * MIB)));
    world.agents = |snapshot| (0..2).for_each(|partition| report(snapshot, partition, MIB / 8));
    let options = Options { horizon_seconds: Some(4800), ..options() };
    let plan = ballast_planner::rebalance(&world.snapshot_for(&options), &options).unwrap();
    world.approve(&plan, &options, limits()).unwrap();
    world.finish();
    assert_eq!((world.is_all_done(), world.replicas(0)), (true, vec![1, 4]));
}

#[test]
fn a_target_that_passes_the_hard_limit_only_by_the_horizon_is_a_warning() {
    let mut world = tight_target();
    world.agents = |snapshot| (0..2).for_each(|partition| report(snapshot, partition, MIB / 8));
    let options = Options { horizon_seconds: Some(86_400), ..options() };
    let prepared = ballast_executor::prepare(
        &world.snapshot_for(&options),
        &file(&[&[1, 4]]),
        &options,
        limits(),
        Default::default(),
    );
    assert!(!prepared.verdict.has_errors());
    assert!(prepared.verdict.warnings().any(|finding| finding.message.contains("within 1d 0h")));
}

#[test]
fn a_disk_that_fills_by_the_horizon_first_loses_what_grows_most_for_its_size_with_the_throttle_to_itself() {
    let sketch = [100, 600, 50].iter().fold(five_brokers(), |sketch, size| sketch.partition("t", &[1, 2], size * MIB));
    let mut world = world_of(sketch.other(2, 0, 7000 * MIB));
    world.agents = |snapshot| report(snapshot, 0, MIB);
    world.kafka.parts[0].writes = MIB;
    let options = Options { horizon_seconds: Some(3600), ..options() };
    world.approve(&file(&[&[1, 4], &[1, 4], &[1, 4]]), &options, limits()).unwrap();
    world.finish();
    let starts = ["t-0 starts", "t-2 starts", "t-1 starts"].map(|words| world.told_at(words));
    assert!(world.is_all_done() && starts.is_sorted() && starts[1] >= 10, "{starts:?}");
}

#[test]
fn room_is_kept_for_the_growth_of_a_partition_that_the_run_has_already_brought() {
    let sketch = five_brokers().partition("t", &[3, 5], 100 * MIB).partition("t", &[1, 2], 2000 * MIB);
    let mut world = world_of(sketch.other(4, 0, 6500 * MIB));
    world.agents = |snapshot| report(snapshot, 0, 2 * MIB);
    world.kafka.parts[0].writes = 2 * MIB;
    let mut plan = file(&[&[3, 4], &[1, 4]]);
    let later = plan.waves[0].split_off(1);
    plan.waves.push(later);
    world.approve(&plan, &options(), at_most(1)).unwrap();
    world.finish();
    let outcomes = world.outcomes();
    assert!(outcomes[0].starts_with("done") && outcomes[1].starts_with("skipped"), "{outcomes:?}");
}

#[test]
fn a_disk_that_only_fills_leaves_a_lane_to_the_move_off_a_disk_over_the_limit_that_waits_for_it() {
    // `t-1` waits for `t-0` at their sender, and shares its receiver with `t-2`.
    let sketch = five_brokers().partition("t", &[1, 3], 100 * MIB).partition("t", &[1, 3], 200 * MIB);
    let mut world = world_of(sketch.partition("t", &[2], 900 * MIB).other(3, 0, 9400 * MIB).other(2, 0, 7000 * MIB));
    world.agents = |snapshot| report(snapshot, 2, MIB);
    world.kafka.parts[2].writes = MIB;
    let options = Options { horizon_seconds: Some(3600), ..options() };
    world.approve(&file(&[&[1, 5], &[1, 4], &[4]]), &options, limits()).unwrap();
    world.finish();
    let (relieved, next) = (world.told_at("t-1 done"), world.told_at("t-2 starts"));
    assert!(world.is_all_done() && relieved <= 40 && relieved <= next, "{relieved} and {next}");
}
