//! Retention cuts, beside moves and alone. Each partition has ten segments, an hour apart.

use ballast_check::{Rule, check};
use ballast_model::{
    BrokerId, Bytes, Cause, Cut, CutMethod, History, Mark, Options, Plan, Retention, RetentionLimit, Snapshot, Tiering,
    TopicPartition,
};
use ballast_planner::PlanError;
use ballast_test_support::Sketch;

use crate::support::{Fill, GB, Outcome, brokers, checked, max_used, rebalance};

const HOUR: u64 = 3_600_000;

fn keeping(limit: RetentionLimit, by_config: bool) -> Options {
    let retention = Retention { limit, topics: vec!["logs*".to_owned()], ignore_groups: Vec::new(), by_config };
    Options { retention: Some(retention), ..max_used(70.0, Options::default()) }
}

/// It takes the eight oldest segments.
fn two_hours(by_config: bool) -> Options {
    keeping(RetentionLimit::Ms(2 * HOUR), by_config)
}

/// Broker 2 is 100 GB too full. It can give up `orders-0` or `logs-0`; `logs-1` is elsewhere.
fn one_full_disk() -> Snapshot {
    let sketch = brokers(&[""; 4]).topic("orders", &[1, 2], 1, 100).topic("logs", &[1, 2], 1, 150);
    sketch.topic("logs", &[3, 4], 1, 50).others(&[0, 550]).segmented("logs", 10).build()
}

/// Each is at 95%, with 400 and 200 GB of `logs`.
fn three_full_brokers() -> Snapshot {
    let sketch: Sketch = brokers(&[""; 3]).topic("logs", &[1, 2, 3], 1, 400).topic("logs", &[2, 3, 1], 1, 200);
    sketch.topic("orders", &[3, 1, 2], 1, 350).segmented("logs", 10).build()
}

fn history(snapshot: &mut Snapshot) -> &mut History {
    snapshot.topics[0].history.as_mut().expect("logs comes first")
}

fn commit(snapshot: &mut Snapshot, group: &str, offsets: [i64; 2]) {
    for (partition, offset) in history(snapshot).partitions.iter_mut().zip(offsets) {
        partition.committed.insert(group.to_owned(), offset);
    }
}

/// Each partition that is cut, and its new start.
fn starts(plan: &Plan) -> Vec<(i32, i64)> {
    plan.cuts().iter().flat_map(|cut| &cut.partitions).map(|lost| (lost.partition, lost.keep_from.get())).collect()
}

fn trim(snapshot: &Snapshot, options: &Options) -> Outcome {
    checked(snapshot, options, ballast_planner::trim(snapshot, options).expect("a plan"))
}

#[track_caller]
fn assert_noted(outcome: &Outcome, words: &str) {
    assert!(outcome.summary.notes.iter().any(|note| note.contains(words)), "{:?}", outcome.summary.notes);
}

#[test]
fn a_larger_replica_moves_if_its_cut_leaves_less_to_copy_and_only_it_is_cut() {
    assert_eq!(rebalance(&one_full_disk(), &max_used(70.0, Options::default())).summary.copied_bytes, Bytes(100 * GB));
    let outcome = rebalance(&one_full_disk(), &two_hours(false));
    assert_eq!((outcome.summary.copied_bytes, starts(&outcome.plan)), (Bytes(30 * GB), vec![(0, 80)]));
    assert_eq!(outcome.plan.cuts()[0].freed_bytes(), Bytes(2 * 120 * GB));
    assert_noted(&outcome, "No group has committed offsets on logs");
}

#[test]
fn a_move_that_waits_for_a_cut_is_kept_from_kafkas_own_tool() {
    let plan = rebalance(&one_full_disk(), &two_hours(false)).plan;
    assert_eq!(plan.waves.iter().map(Vec::len).collect::<Vec<_>>(), [0, 1]);
    let read = Plan::from_json(&plan.to_json().unwrap()).unwrap();
    assert_eq!((&read.waves, read.cuts()), (&plan.waves, plan.cuts()));
}

#[test]
fn a_target_must_have_room_for_what_a_cut_partition_grows_back_to() {
    let sketch = brokers(&[""; 3]).topic("logs", &[1, 2], 1, 200).others(&[0, 0, 750]).segmented("logs", 10);
    let plan = ballast_planner::move_replicas(
        &sketch.build(),
        &two_hours(false),
        &[TopicPartition::new("logs", 0)],
        BrokerId(2),
    );
    assert!(plan.unwrap().is_empty());
}

#[test]
fn a_setting_shows_what_every_partition_loses() {
    let plan = rebalance(&one_full_disk(), &two_hours(true)).plan;
    assert_eq!(plan.cuts()[0].method, CutMethod::Config(RetentionLimit::Ms(2 * HOUR)));
    assert_eq!(starts(&plan), [(0, 80), (1, 80)]);
}

#[test]
fn a_size_limit_keeps_at_least_that_much() {
    let plan = rebalance(&one_full_disk(), &keeping(RetentionLimit::Bytes(Bytes(50 * GB)), false)).plan;
    assert_eq!(starts(&plan), [(0, 60)]);
}

#[test]
fn one_young_record_shields_the_segments_after_it() {
    let mut snapshot = one_full_disk();
    history(&mut snapshot).partitions[0].logs[0].segments[5].newest_ms = Some(0);
    assert_eq!(starts(&rebalance(&snapshot, &two_hours(false)).plan), [(0, 50)]);
}

#[test]
fn a_cut_stops_short_of_the_slowest_group_unless_that_is_waived() {
    for by_config in [false, true] {
        let (mut snapshot, mut options) = (one_full_disk(), two_hours(by_config));
        commit(&mut snapshot, "fast", [100, 100]);
        commit(&mut snapshot, "slow", [55, 100]);
        let outcome = rebalance(&snapshot, &options);
        assert_eq!(starts(&outcome.plan)[0], (0, 50));
        assert_noted(
            &outcome,
            "Group slow has yet to read old records of logs, so the cut stops short of them: 45.0 GiB",
        );
        options.retention.as_mut().unwrap().ignore_groups.push("slow".to_owned());
        assert_eq!(starts(&rebalance(&snapshot, &options).plan)[0], (0, 80));
    }
}

#[test]
fn a_group_that_has_committed_only_on_other_partitions_has_read_nothing_here() {
    let mut snapshot = one_full_disk();
    history(&mut snapshot).partitions[1].committed.insert("new".to_owned(), 100);
    assert_eq!(rebalance(&snapshot, &two_hours(false)).plan.cuts(), []);
}

#[test]
fn some_topics_are_never_cut_and_the_plan_says_why() {
    type Change = fn(&mut Snapshot);
    let cases: [(Change, &str); 7] = [
        (|it| history(it).cleanup_policy = "compact".to_owned(), "is compacted"),
        (|it| history(it).cleanup_policy = "compact,delete".to_owned(), "is compacted"),
        (|it| history(it).unreadable = Some("denied".to_owned()), "readers that cannot be seen: denied"),
        (|it| history(it).tiering = Tiering::Frozen, "no longer copied to remote storage"),
        (|it| history(it).retention_ms = Some(HOUR), "never raised"),
        (|it| it.topics[0].internal = true, "is internal"),
        (|it| it.topics[0].history = None, "has no offsets in the snapshot"),
    ];
    for (change, reason) in cases {
        let mut snapshot = one_full_disk();
        change(&mut snapshot);
        let outcome = rebalance(&snapshot, &two_hours(true));
        assert_eq!(outcome.plan.cuts(), []);
        assert_noted(&outcome, reason);
    }
}

#[test]
fn a_tiered_topic_is_cut_by_its_local_retention_whoever_lags() {
    let mut snapshot = one_full_disk();
    history(&mut snapshot).tiering = Tiering::On;
    commit(&mut snapshot, "slow", [0, 0]);
    let plan = rebalance(&snapshot, &two_hours(false)).plan;
    assert_eq!(plan.cuts()[0].method.setting(), Some(("local.retention.ms", 2 * HOUR)));
}

#[test]
fn a_plan_says_when_a_tiered_topic_lacks_its_local_offsets() {
    let mut snapshot = one_full_disk();
    history(&mut snapshot).tiering = Tiering::On;
    let says_so = |snapshot: &Snapshot| {
        rebalance(snapshot, &two_hours(false)).summary.notes.iter().any(|note| note.contains("only what is sure to go"))
    };
    assert!(!says_so(&snapshot));
    history(&mut snapshot).partitions.iter_mut().for_each(|partition| partition.logs.clear());
    assert!(says_so(&snapshot));
}

#[test]
fn without_agents_a_cut_goes_by_marks_and_is_called_rough() {
    let mut snapshot = one_full_disk();
    for partition in &mut history(&mut snapshot).partitions {
        partition.logs.clear();
        partition.marks = vec![Mark { time_ms: -2 * HOUR as i64, offset: Some(77) }, Mark { time_ms: 0, offset: None }];
    }
    let plan = rebalance(&snapshot, &two_hours(false)).plan;
    assert_eq!((starts(&plan), plan.cuts()[0].rough), (vec![(0, 77)], true));
    // Nothing tells how many bytes a group has left to read.
    commit(&mut snapshot, "slow", [99, 99]);
    assert_eq!(rebalance(&snapshot, &keeping(RetentionLimit::Bytes(Bytes(50 * GB)), true)).plan.cuts(), []);
}

#[test]
fn a_pattern_that_matches_nothing_is_an_error() {
    let snapshot = brokers(&[""; 2]).topic("orders", &[1], 1, 1).build();
    assert_eq!(
        ballast_planner::trim(&snapshot, &two_hours(false)),
        Err(PlanError::PatternMatchesNothing("logs*".to_owned()))
    );
}

#[test]
fn a_trim_deletes_no_more_than_the_goal_needs() {
    let options = max_used(90.0, two_hours(false));
    let outcome = trim(&three_full_brokers(), &options);
    assert_eq!(starts(&outcome.plan), [(0, 20)]);
    assert!(outcome.verdict.is_settled() && outcome.plan.waves.is_empty());
    assert_noted(&outcome, "grows back");
    let by_config = trim(&three_full_brokers(), &max_used(90.0, two_hours(true)));
    assert_eq!(starts(&by_config.plan), [(0, 10), (1, 10)]);
}

#[test]
fn a_trim_that_cannot_reach_its_goal_frees_what_it_may_and_names_who_holds_it_back() {
    let mut snapshot = three_full_brokers();
    commit(&mut snapshot, "slow", [35, 20]);
    let outcome = trim(&snapshot, &two_hours(false));
    assert_eq!(starts(&outcome.plan), [(0, 30), (1, 20)]);
    assert_eq!(outcome.summary.shortfalls.iter().map(|it| it.cause).collect::<Vec<_>>(), [Cause::NothingLeftToCut; 3]);
    assert_noted(&outcome, "--ignore-group slow");
}

#[test]
fn the_checker_refuses_a_cut_that_has_become_unsafe() {
    let (snapshot, options) = (one_full_disk(), two_hours(false));
    let plan = rebalance(&snapshot, &options).plan;
    let changes: [fn(&mut Snapshot); 3] = [
        |it| history(it).partitions[0].logs[0].segments[0].newest_ms = Some(0),
        |it| commit(it, "late", [79, 100]),
        |it| history(it).cleanup_policy = "compact".to_owned(),
    ];
    for change in changes {
        let mut later = snapshot.clone();
        change(&mut later);
        assert_eq!(check(&later, &plan, &options).errors().map(|it| it.rule).collect::<Vec<_>>(), [Rule::UnsafeCut]);
    }
}

#[test]
fn on_random_histories_a_trim_overtakes_no_group_and_has_no_segment_to_spare() {
    let mut with_cuts = 0;
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut sketch = brokers(&[""; 4]);
        for _ in 0..8 {
            let first = rng.i32(0..4);
            sketch = sketch.topic("logs", &[first + 1, (first + 1) % 4 + 1], 1, 10 * rng.u64(5..30));
        }
        let mut snapshot = sketch.segmented("logs", 10).build();
        for partition in &mut history(&mut snapshot).partitions {
            partition.committed.insert("g".to_owned(), rng.i64(0..=100));
        }
        let options = keeping(RetentionLimit::Ms(rng.u64(1..9 * HOUR)), false);
        let Outcome { plan, verdict, .. } = trim(&snapshot, &options);
        let is_at_the_goal = |cut: &Cut, position: usize| {
            let lost = &cut.partitions[position];
            let segment = lost.saved_bytes.0 / (lost.keep_from.get() as u64 / 10);
            let after = |place: &ballast_model::Place| {
                verdict.disks.iter().find(|disk| disk.disk == *place).unwrap().after_bytes.0
            };
            lost.freed.iter().any(|freed| after(&freed.place) + segment > 700 * GB)
        };
        for cut in plan.cuts() {
            assert!((0..cut.partitions.len()).all(|position| is_at_the_goal(cut, position)), "seed {seed}");
            with_cuts += 1;
        }
    }
    assert!(with_cuts > 100, "{with_cuts}");
}

#[test]
fn the_checker_refuses_a_cut_that_the_plans_flags_do_not_allow() {
    let (snapshot, options) = (one_full_disk(), two_hours(true));
    let mut plan = rebalance(&snapshot, &options).plan;
    let rules =
        |plan: &Plan, options: &Options| check(&snapshot, plan, options).errors().map(|it| it.rule).collect::<Vec<_>>();
    assert!(
        rules(&plan, &Options { exclude_topics: vec!["logs".to_owned()], ..options.clone() })
            .contains(&Rule::UnaskedCut)
    );
    plan.info.as_mut().unwrap().cuts[0].method = CutMethod::Config(RetentionLimit::Ms(0));
    assert_eq!(rules(&plan, &options), [Rule::UnaskedCut]);
}

#[test]
fn a_trim_that_is_already_made_frees_nothing_more() {
    let (mut snapshot, options) = (three_full_brokers(), max_used(90.0, two_hours(false)));
    let plan = trim(&snapshot, &options).plan;
    history(&mut snapshot).partitions[0].start_offset = 20;
    assert!(!check(&snapshot, &plan, &options).is_settled());
}

#[test]
fn without_agents_records_with_no_timestamp_are_not_old_and_part_of_a_segment_frees_nothing() {
    let mut snapshot = three_full_brokers();
    for partition in &mut history(&mut snapshot).partitions {
        partition.logs.clear();
        partition.marks = vec![Mark { time_ms: -2 * HOUR as i64, offset: None }];
    }
    assert_eq!(trim(&snapshot, &two_hours(false)).plan.cuts(), []);
    let by_size = keeping(RetentionLimit::Bytes(Bytes(GB)), false);
    assert_ne!(trim(&snapshot, &by_size).plan.cuts(), []);
    history(&mut snapshot).segment_bytes = Bytes(300 * GB);
    assert_eq!(trim(&snapshot, &by_size).plan.cuts(), []);
}

#[test]
fn a_size_setting_keeps_a_whole_segment_clear_of_a_group_in_a_small_one() {
    let mut snapshot = one_full_disk();
    history(&mut snapshot).partitions[0].logs.iter_mut().for_each(|log| log.segments[7].log_bytes = Bytes(1));
    commit(&mut snapshot, "slow", [75, 100]);
    let plan = rebalance(&snapshot, &keeping(RetentionLimit::Bytes(Bytes(GB)), true)).plan;
    assert_eq!(plan.cuts()[0].method, CutMethod::Config(RetentionLimit::Bytes(Bytes(45 * GB))));
}

#[test]
fn nothing_is_moved_or_cut_for_space_that_is_about_to_be_freed() {
    let sketch = brokers(&[""; 3]).topic("logs", &[1, 2], 1, 600).deleting(2, 0, 300 * GB);
    let mut snapshot = sketch.segmented("logs", 10).build();
    assert!(rebalance(&snapshot, &two_hours(false)).plan.is_empty());
    assert!(trim(&snapshot, &two_hours(false)).plan.is_empty());
    snapshot.brokers[1].disks[0].unassigned.as_mut().unwrap().leftovers[0].overdue = true;
    assert_eq!(starts(&trim(&snapshot, &two_hours(false)).plan), [(0, 40)]);
}

#[test]
fn no_copy_counts_on_room_that_is_yet_to_be_freed() {
    let sketch = |gb| brokers(&[""; 3]).topic("t", &[1, 2], 1, 200).others(&[0, 600]).deleting(3, 0, gb * GB).build();
    let moves = |gb| rebalance(&sketch(gb), &max_used(70.0, Options::default())).summary.moves;
    assert_eq!((moves(650), moves(750)), (1, 0));
}
