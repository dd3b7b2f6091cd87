//! What a cut deletes. Each partition has ten segments of ten records and 100 bytes, an hour apart.

use ballast_model::{
    Bytes, Cut, CutMethod, History, Mark, PartitionHistory, Retention, RetentionLimit, Tier, Tiering, Topic,
};
use ballast_retention::{CutLevels, Effect, Objection, Unsafe, cut_levels, effect, endangered_group, review};
use ballast_test_support::Sketch;

const HOUR: u64 = 3_600_000;
const THREE_HOURS: RetentionLimit = RetentionLimit::Ms(3 * HOUR);

fn topic() -> Topic {
    let sketch = Sketch::brokers(&["a", "b"], 10_000).partition("t", &[1, 2], 1000).partition("t", &[2, 1], 1000);
    Topic { id: Some("first".to_owned()), ..sketch.segmented("t", 10).build().topics.remove(0) }
}

fn history(topic: &mut Topic) -> &mut History {
    topic.history.as_mut().expect("it is segmented")
}

fn with(change: impl FnOnce(&mut History)) -> Topic {
    let mut topic = topic();
    change(history(&mut topic));
    topic
}

/// One group's next offset on each partition.
fn read_up_to(offsets: [Option<i64>; 2]) -> Topic {
    let commit = |(partition, next): (&mut PartitionHistory, Option<i64>)| {
        partition.committed.extend(next.map(|next| ("g".to_owned(), next)));
    };
    with(|history| history.partitions.iter_mut().zip(offsets).for_each(commit))
}

fn keeping(limit: RetentionLimit, by_config: bool) -> Retention {
    Retention { limit, topics: vec!["t".to_owned()], ignore_groups: Vec::new(), by_config }
}

fn deepest(topic: &Topic, retention: &Retention) -> Vec<Cut> {
    cut_levels(topic, retention).expect("it may be cut").iter().filter_map(CutLevels::deepest).collect()
}

/// Each partition that loses records, and its first offset afterwards.
fn starts(cuts: &[Cut]) -> Vec<(i32, i64)> {
    cuts.iter().flat_map(|cut| &cut.partitions).map(|it| (it.partition, it.keep_from.get())).collect()
}

#[test]
fn a_time_limit_takes_whole_segments_whose_newest_record_is_older_on_every_replica() {
    let cuts = deepest(&topic(), &keeping(THREE_HOURS, false));
    assert_eq!(starts(&cuts), [(0, 70), (1, 70)]);
    assert_eq!((cuts[0].freed_bytes(), cuts[0].rough), (Bytes(2 * 700), false));
    // The seventh segment's newest record is three hours and a millisecond old.
    assert_eq!(starts(&deepest(&topic(), &keeping(RetentionLimit::Ms(3 * HOUR + 1), false))), [(0, 60), (1, 60)]);
}

#[test]
fn a_size_limit_never_leaves_less_than_it_names_nor_takes_the_active_segment() {
    for (keep, start) in [(300, 70), (301, 60), (1, 90)] {
        assert_eq!(starts(&deepest(&topic(), &keeping(RetentionLimit::Bytes(Bytes(keep)), false)))[0], (0, start));
    }
    assert_eq!(deepest(&topic(), &keeping(RetentionLimit::Bytes(Bytes(901)), false)), []);
}

#[test]
fn an_old_segment_behind_a_young_one_stays() {
    let topic = with(|history| history.partitions[0].logs[0].segments[2].newest_ms = Some(0));
    assert_eq!(starts(&deepest(&topic, &keeping(THREE_HOURS, false))), [(0, 20), (1, 70)]);
}

#[test]
fn a_cut_stops_before_the_segment_that_a_group_reads_next_unless_the_group_is_ignored() {
    let (topic, retention) = (read_up_to([Some(39), None]), keeping(THREE_HOURS, false));
    // The group has committed nothing on the second partition, so it has read none of it.
    assert_eq!(starts(&deepest(&topic, &retention)), [(0, 30)]);
    assert!(cut_levels(&topic, &retention).unwrap().iter().all(|it| it.held_back.as_ref().unwrap().group == "g"));
    let ignoring = Retention { ignore_groups: vec!["g".to_owned()], ..retention };
    assert_eq!(starts(&deepest(&topic, &ignoring)), [(0, 70), (1, 70)]);
}

#[test]
fn a_setting_spares_the_slowest_group_for_a_quarter_of_an_hour() {
    let cuts = deepest(&read_up_to([Some(45), Some(100)]), &keeping(THREE_HOURS, true));
    assert_eq!(cuts[0].method, CutMethod::Config(RetentionLimit::Ms(5 * HOUR + HOUR / 4 + 1)));
    assert_eq!(starts(&cuts), [(0, 40), (1, 40)]);
}

#[test]
fn a_topic_is_not_cut_if_that_would_lose_state_or_its_readers_are_unknown() {
    let refusal = |topic: Topic, by_config| cut_levels(&topic, &keeping(THREE_HOURS, by_config)).err();
    assert_eq!(refusal(with(|it| it.cleanup_policy = "compact,delete".into()), false), Some(Unsafe::Compacted));
    assert_eq!(refusal(with(|it| it.cleanup_policy.clear()), false), Some(Unsafe::KeepsEverything));
    assert_eq!(refusal(with(|it| it.tiering = Tiering::Frozen), false), Some(Unsafe::Frozen));
    assert_eq!(refusal(with(|it| it.tiering = Tiering::Confluent), false), Some(Unsafe::ConfluentTiered));
    assert_eq!(
        refusal(with(|it| it.unreadable = Some("ACL".into())), false),
        Some(Unsafe::UnseenReaders("ACL".into()))
    );
    assert_eq!(refusal(Topic { name: "__consumer_offsets".into(), ..topic() }, false), Some(Unsafe::Internal));
    assert_eq!(refusal(Topic { history: None, ..topic() }, false), Some(Unsafe::NoOffsets));
    assert_eq!(refusal(with(|it| it.partitions.truncate(1)), true), Some(Unsafe::UnseenPartition(1)));
    assert_eq!(
        refusal(with(|it| it.retention_ms = Some(HOUR)), true),
        Some(Unsafe::AlreadyLower(RetentionLimit::Ms(HOUR)))
    );
}

#[test]
fn a_tiered_topic_loses_only_local_copies_whatever_its_groups_have_read() {
    let mut topic = read_up_to([Some(0), Some(0)]);
    history(&mut topic).tiering = Tiering::On;
    assert_eq!(deepest(&topic, &keeping(THREE_HOURS, false))[0].method, CutMethod::LocalConfig(THREE_HOURS));
}

#[test]
fn a_review_never_goes_past_the_plan_or_a_group_and_refuses_other_records() {
    let planned = deepest(&topic(), &keeping(THREE_HOURS, false)).remove(0);
    let reviewed = |topic: &Topic| review(&planned, topic, &[]).map(|cut| starts(&[cut]));
    assert_eq!(reviewed(&with(|it| it.seen_at += std::time::Duration::from_secs(86_400))), Ok(vec![(0, 70)]));
    assert_eq!(reviewed(&read_up_to([Some(25), None])), Ok(vec![(0, 25)]));
    assert_eq!(reviewed(&read_up_to([Some(0), None])), Err(Unsafe::Unread("g".into()).into()));
    assert_eq!(reviewed(&Topic { id: Some("second".into()), ..topic() }), Err(Unsafe::Recreated.into()));
    assert_eq!(reviewed(&with(|it| it.tiering = Tiering::On)), Err(Unsafe::TieringChanged.into()));
    assert_eq!(reviewed(&with(|it| it.partitions[0].end_offset = 60)), Err(Objection::NothingLeft));
    assert_eq!(reviewed(&with(|it| it.partitions[0].start_offset = 70)), Err(Objection::NothingLeft));
}

#[test]
fn a_lowered_setting_must_go_back_once_a_group_is_about_to_lose_records() {
    let made = deepest(&topic(), &keeping(THREE_HOURS, true)).remove(0);
    assert_eq!(endangered_group(&made, &read_up_to([Some(70), Some(100)]), &[]), None);
    assert_eq!(endangered_group(&made, &read_up_to([Some(69), Some(100)]), &[]), Some(Unsafe::Overtaking("g".into())));
    assert_eq!(endangered_group(&made, &with(|it| it.retention_ms = Some(HOUR)), &[]), Some(Unsafe::LoweredByOthers));
}

#[test]
fn a_cut_is_over_only_when_every_replica_has_unlinked_its_files() {
    let made = deepest(&topic(), &keeping(THREE_HOURS, false)).remove(0);
    let after = |replicas: usize, deleted_bytes| {
        let now = with(|history| {
            history.partitions[0].start_offset = 70;
            for log in &mut history.partitions[0].logs[..replicas] {
                log.segments.drain(..7);
                log.deleted_bytes = Bytes(deleted_bytes);
            }
        });
        effect(&made, &topic(), &now)
    };
    assert_eq!(effect(&made, &topic(), &topic()), Effect::Pending);
    assert_eq!([after(1, 0), after(2, 700), after(2, 0)], [Effect::Taken, Effect::Taken, Effect::Gone]);
}

/// No agents. A month has been written at 60 records an hour, and the disks keep two hours of it in 1200 bytes.
fn tiered(pending_upload_offset: Option<i64>) -> Topic {
    const END: i64 = 30 * 24 * 60;
    let sketch = Sketch::brokers(&["a", "b"], 10_000).partition("t", &[1, 2], 1200).segmented("t", 1);
    let mut topic = sketch.build().topics.remove(0);
    let tier =
        |pending: i64| Tier { local_start_offset: END - 120, pending_upload_offset: END + pending, end_offset: END };
    topic.partitions[0].tier = pending_upload_offset.map(tier).map(Box::new);
    let mark = |minutes: i64| Mark { time_ms: -minutes * 60_000, offset: Some(END - minutes) };
    let marks = [256, 128, 64, 60, 32].map(mark).into();
    let it = history(&mut topic);
    (it.tiering, it.retention_ms, it.segment_bytes) = (Tiering::On, Some(2 * HOUR), Bytes(10));
    it.partitions = vec![PartitionHistory { end_offset: END, marks, ..PartitionHistory::default() }];
    topic
}

/// By each replica that frees anything, to the nearest segment.
fn freed_segments(topic: &Topic, limit: RetentionLimit) -> Vec<u64> {
    let cuts = deepest(topic, &keeping(limit, false));
    cuts.iter().flat_map(Cut::freed).map(|freed| (freed.bytes.0 + 5) / 10).collect()
}

#[test]
fn a_cut_of_local_retention_goes_by_the_offsets_that_each_disk_holds() {
    let mut topic = tiered(Some(-1));
    assert_eq!(freed_segments(&topic, RetentionLimit::Ms(HOUR)), [60, 60]);
    // A follower that began an hour and a half ago, and one that has nothing so old.
    for (bytes, freed) in [(900, vec![60, 30]), (500, vec![60])] {
        topic.partitions[0].replicas[1].bytes = Some(Bytes(bytes));
        assert_eq!(freed_segments(&topic, RetentionLimit::Ms(HOUR)), freed);
    }
}

#[test]
fn what_is_not_uploaded_is_not_promised() {
    assert_eq!(freed_segments(&tiered(Some(-90)), RetentionLimit::Ms(HOUR)), [30, 30]);
    assert_eq!(deepest(&tiered(Some(-120)), &keeping(RetentionLimit::Bytes(Bytes(1)), false)), []);
}

#[test]
fn a_cut_that_waits_for_uploads_does_not_pass_for_done() {
    let planned = deepest(&tiered(Some(-1)), &keeping(RetentionLimit::Ms(HOUR), false)).remove(0);
    assert_eq!(review(&planned, &tiered(Some(-120)), &[]), Err(Unsafe::NotUploaded.into()));
    let mut done = tiered(Some(-1));
    done.partitions[0].tier.as_mut().unwrap().local_start_offset += 90;
    assert_eq!(review(&planned, &done, &[]), Err(Objection::NothingLeft));
}

#[test]
fn after_a_crash_a_tiered_cut_without_agents_goes_on_until_its_segments_are_gone() {
    let mut topic = tiered(Some(-1));
    let made = deepest(&topic, &keeping(RetentionLimit::Ms(HOUR), false)).remove(0);
    assert_eq!(effect(&made, &Topic::default(), &topic), Effect::Pending);
    topic.partitions[0].tier.as_mut().unwrap().local_start_offset += 60;
    topic.partitions[0].replicas.iter_mut().for_each(|replica| replica.bytes = Some(Bytes(600)));
    assert_eq!(effect(&made, &Topic::default(), &topic), Effect::Gone);
}

#[test]
fn without_the_local_start_only_what_is_sure_is_promised() {
    let mut topic = tiered(None);
    // The disks are sure to hold 64 minutes, of which four go.
    assert_eq!(freed_segments(&topic, RetentionLimit::Ms(HOUR)), [7, 7]);
    assert_eq!(freed_segments(&topic, RetentionLimit::Bytes(Bytes(600))).len(), 2);
    history(&mut topic).retention_bytes = Some(Bytes(1200));
    assert_eq!(deepest(&topic, &keeping(RetentionLimit::Ms(HOUR), false)), []);
}

#[test]
fn a_tiered_cut_ends_though_a_follower_keeps_more_than_its_new_leader() {
    let after = |gone: usize| {
        with(|history| {
            history.tiering = Tiering::On;
            for partition in &mut history.partitions {
                partition.logs.iter_mut().for_each(|log| drop(log.segments.drain(..gone)));
            }
            history.partitions[0].logs[0].segments.retain(|segment| segment.base_offset == 90);
        })
    };
    let made = deepest(&after(0), &keeping(THREE_HOURS, false)).remove(0);
    assert_eq!(made.freed_bytes(), Bytes(3 * 700));
    assert_eq!([0, 7].map(|gone| effect(&made, &after(0), &after(gone))), [Effect::Pending, Effect::Gone]);
}
