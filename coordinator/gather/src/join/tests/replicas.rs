//! Sizes, leftovers, and a cluster that changes between the calls.

use ballast_model::{LeftoverKind, Partition, Replica};

use super::*;

fn partition(snapshot: &Snapshot) -> &Partition {
    &snapshot.topics[0].partitions[0]
}

fn replica(snapshot: &Snapshot) -> &Replica {
    &partition(snapshot).replicas[0]
}

fn leftovers(snapshot: &Snapshot) -> Vec<(&str, LeftoverKind)> {
    let unassigned = snapshot.brokers.iter().flat_map(|broker| &broker.disks).flat_map(|disk| &disk.unassigned);
    unassigned.flat_map(|it| &it.leftovers).map(|it| (it.name.as_str(), it.kind)).collect()
}

fn one_broker() -> Observed {
    Observed::of(&[1], &[1]).live(1, "a", vec![described("/d", 900, &[("t-0", 100)])])
}

#[test]
fn a_partition_is_tiered_though_its_leader_did_not_tell_its_offsets() {
    let tiered = Observed { tiered: ["t".to_owned()].into(), ..one_broker() };
    assert_eq!([one_broker(), tiered].map(|it| partition(&it.joined()).is_tiered()), [false, true]);
}

#[test]
fn a_replica_has_dus_size_and_kafkas() {
    let snapshot = one_broker().agent(1, vec![scanned("/d/", "x", 900, &[("t-0", 120)])]).joined();
    assert_eq!((replica(&snapshot).bytes, replica(&snapshot).log_bytes), (Some(Bytes(120)), Some(Bytes(100))));
    assert_eq!(snapshot.warnings, [""; 0]);
}

#[test]
fn what_the_agent_cannot_read_has_kafkas_size_and_a_warning() {
    let mut bad_folder = ScannedDir { bytes: None, ..scanned("/d", "x", 900, &[("t-0", 0)]) };
    bad_folder.folders[0].bytes = Err("denied".to_owned());
    let bad_dir = ScannedDir { error: Some("hung".to_owned()), bytes: None, ..scanned("/d", "x", 900, &[]) };
    for (dir, cause) in [(bad_folder, "/d/t-0: denied"), (bad_dir, "/d: hung")] {
        let snapshot = one_broker().agent(1, vec![dir]).joined();
        let disk = &snapshot.brokers[0].disks[0];
        assert_eq!(replica(&snapshot).bytes, Some(Bytes(100)));
        assert_eq!(disk.measured.as_ref().unwrap().own_bytes, Some(Bytes(100)));
        assert_eq!(disk.unassigned.as_ref().and_then(|it| it.unseen_bytes), None);
        assert_warns(&snapshot, cause);
    }
}

#[test]
fn every_used_byte_is_accounted_for() {
    let folders =
        [("t-0", 120), ("t-0.stray", 1), ("t-0.delete", 2), ("t-0.future", 4), ("metadata", 8), ("notes", 16)];
    let snapshot = one_broker().agent(1, vec![scanned("/d", "x", 900, &[]), scanned("/e", "x", 900, &[])]).joined();
    assert_warns(&snapshot, "Kafka does not use on broker 1 (/e)");
    assert_eq!(snapshot.brokers[0].log_dirs().count(), 1);

    let observed = Observed::of(&[1], &[1])
        .live(1, "a", vec![described("/d", 900, &[("t-0", 100)]), described("/e", 900, &[])])
        .agent(1, vec![scanned("/d", "x", 900, &folders[..3]), scanned("/e", "x", 900, &folders[3..])]);
    let snapshot = observed.joined();
    let expected = [
        ("t-0.delete", LeftoverKind::Delete),
        ("t-0.stray", LeftoverKind::Stray),
        ("t-0.future", LeftoverKind::Future),
    ];
    assert_eq!(leftovers(&snapshot), expected);
    let rest = snapshot.brokers[0].disks[0].unassigned.clone().unwrap();
    assert_eq!((rest.metadata_log_bytes.0, rest.other_files_bytes.0, rest.unseen_bytes), (8, 16, Some(Bytes(749))));
}

#[test]
fn a_folder_of_an_unlisted_topic_is_an_orphan_only_if_its_broker_disowns_it() {
    let folders = [("t-0", 1), ("hidden-0", 1), ("gone-0", 1)];
    let mut observed = Observed::of(&[2], &[2])
        .live(1, "a", vec![described("/d", 900, &[("t-0", 1), ("hidden-0", 1)])])
        .agent(1, vec![scanned("/d", "x", 900, &folders)]);
    assert_eq!(leftovers(&observed.joined()), [("gone-0", LeftoverKind::Orphan), ("t-0", LeftoverKind::Orphan)]);
    observed.reading(1).log_dirs = Some(Err("timed out".to_owned()));
    assert_eq!(leftovers(&observed.joined()), [("t-0", LeftoverKind::Orphan)]);
    observed.some_topics_only = true;
    assert_eq!(leftovers(&observed.joined()), []);
}

#[test]
fn a_replica_of_an_unlisted_topic_is_kept_whether_kafka_or_the_agent_saw_it() {
    let unlisted = |observed: &Observed| -> Vec<_> {
        let disk = observed.joined().brokers.remove(0).disks.remove(0);
        assert!(disk.unassigned.iter().all(|it| it.leftovers.is_empty() && it.other_files_bytes == Bytes::ZERO));
        assert!(disk.unassigned.iter().flat_map(|it| it.unseen_bytes).all(|unseen| unseen == Bytes(892)));
        disk.unlisted.iter().map(|it| format!("{} {}", it.name, it.bytes.unwrap().0)).collect()
    };
    let observed = Observed::of(&[1], &[1]).live(1, "a", vec![described("/d", 900, &[("t-0", 1), ("hidden-0", 5)])]);
    assert_eq!(unlisted(&observed), ["hidden-0 5"]);
    assert!(observed.joined().warnings[0].starts_with("Kafka hides 1 topic from this user"));
    let mut observed = observed.agent(1, vec![scanned("/d", "x", 900, &[("t-0", 1), ("hidden-0", 7)])]);
    assert_eq!(unlisted(&observed), ["hidden-0 7"]);
    observed.reading(1).log_dirs = None;
    observed.metadata.cluster.brokers.clear();
    assert_eq!(unlisted(&observed), ["hidden-0 7"]);
    observed.some_topics_only = true;
    assert_eq!(unlisted(&observed), [""; 0]);
}

#[test]
fn a_move_that_started_after_the_metadata_is_moving_and_leaves_no_orphan() {
    let mut observed = Observed::of(&[1, 2], &[1, 2])
        .live(3, "c", vec![described("/d", 900, &[("t-0", 5)])])
        .agent(3, vec![scanned("/d", "x", 900, &[("t-0", 5)])]);
    observed.moves = moving(&[1, 3, 2], &[3], &[2]);
    let snapshot = observed.joined();
    assert_eq!(partition(&snapshot).brokers().collect::<Vec<_>>(), ids(&[1, 3, 2]));
    assert!(partition(&snapshot).is_moving() && leftovers(&snapshot).is_empty());
}

#[test]
fn a_move_that_has_ended_is_moving_until_the_metadata_shows_the_end() {
    let earlier_moves = moving(&[1, 3, 2], &[3], &[2]);
    let lagging = Observed { earlier_moves: earlier_moves.clone(), ..Observed::of(&[1, 3, 2], &[1, 2, 3]) };
    assert_eq!(partition(&lagging.joined()).removing, ids(&[2]));

    let ended = Observed { earlier_moves, ..Observed::of(&[1, 3], &[1, 3]) }
        .live(2, "b", vec![described("/d", 900, &[("t-0", 5)])])
        .agent(2, vec![scanned("/d", "x", 900, &[("t-0", 5)])]);
    let snapshot = ended.joined();
    assert!(!partition(&snapshot).is_moving());
    assert_eq!(leftovers(&snapshot), [("t-0", LeftoverKind::Delete)]);
}

#[test]
fn any_mix_of_stale_answers_gives_a_valid_snapshot() {
    let lists: [&[i32]; 5] = [&[1, 2], &[1, 3, 2], &[3], &[4, 5], &[-1]];
    let moves = [Default::default(), moving(&[1, 3, 2], &[3], &[2]), moving(&[6, 1], &[6, 7], &[1, 8])];
    for (replicas, isr) in lists.iter().flat_map(|a| lists.map(|b| (a, b))) {
        for (earlier, last) in moves.iter().flat_map(|a| moves.iter().map(move |b| (a, b))) {
            let mut observed = Observed::of(replicas, isr).live(1, "a", vec![described("/d", 9, &[("deleted-0", 1)])]);
            (observed.earlier_moves, observed.moves) = (earlier.clone(), last.clone());
            let snapshot = observed.joined();
            assert!(last.is_empty() || partition(&snapshot).is_moving());
        }
    }
}

#[test]
fn a_move_between_log_dirs_is_seen_until_it_ends() {
    let with = |d: &[(&str, u64)], e: &[(&str, u64)]| {
        Observed::of(&[1], &[1])
            .live(1, "a", vec![described("/d", 900, d), described("/e", 100, e)])
            .agent(1, vec![scanned("/d", "x", 900, &[("t-0", 120)]), scanned("/e", "y", 100, &[("t-0.future", 50)])])
    };
    let mut observed = with(&[("t-0", 100)], &[("t-0.future", 40)]);
    let running = observed.joined();
    assert_eq!(
        (&replica(&running).future_log_dir, replica(&running).future_bytes),
        (&Some("/e".into()), Some(Bytes(50)))
    );
    observed.reading(1).log_dirs = Some(Err("timed out".to_owned()));
    assert!(partition(&observed.joined()).is_moving());

    let ended = with(&[], &[("t-0", 100)]).joined();
    assert_eq!((&replica(&ended).log_dir, partition(&ended).is_moving()), (&Some("/e".into()), false));
    assert_eq!(leftovers(&ended), [("t-0", LeftoverKind::Delete)]);
}

#[test]
fn a_dead_brokers_agent_still_shows_its_disks() {
    let snapshot = Observed::of(&[1], &[]).agent(1, vec![scanned("/d", "x", 900, &[("t-0", 120)])]).joined();
    assert!(!snapshot.brokers[0].alive);
    assert_eq!(
        (snapshot.brokers[0].disks[0].used_bytes, replica(&snapshot).bytes),
        (Some(Bytes(900)), Some(Bytes(120)))
    );
}

#[test]
fn cordoned_and_offline_dirs_are_marked() {
    let offline = LogDirInfo { error: ballast_kafka::Code::new(56), volume: None, ..described("/e", 0, &[]) };
    let mut observed = Observed::of(&[1], &[1]).live(1, "a", vec![described("/d", 900, &[]), offline]);
    for cordons in ["*", "/unknown, /d/"] {
        observed.reading(1).cordoned = Some(Ok(cordons.to_owned()));
        let disks = observed.joined().brokers.remove(0).disks;
        assert_eq!((&disks[0].cordoned_dirs, disks[1].is_offline()), (&vec!["/d".into()], true));
    }
}

#[test]
fn a_dir_with_another_error_is_unknown_and_neither_offline_nor_empty() {
    let failed = LogDirInfo { error: ballast_kafka::Code::new(-1), volume: None, ..described("/e", 0, &[]) };
    let alone = || Observed::of(&[1], &[1]).live(1, "a", vec![described("/d", 900, &[]), failed.clone()]);
    let seen = vec![scanned("/d", "x", 900, &[]), scanned("/e", "y", 500, &[("t-0", 120), ("hidden-0", 80)])];
    for (observed, bytes) in [(alone(), None), (alone().agent(1, seen), Some(Bytes(120)))] {
        let mut snapshot = observed.joined();
        assert_warns(&snapshot, "(/e: UNKNOWN_SERVER_ERROR), so its use is unknown");
        assert_eq!(replica(&snapshot).bytes, bytes);
        assert_eq!(snapshot.brokers[0].disks[0].used_bytes, Some(Bytes(900)));
        crate::apply_capacities(&mut snapshot, &["5000B".parse().unwrap()]).unwrap();
        let disk = &snapshot.brokers[0].disks[1];
        assert_eq!((disk.is_offline(), disk.used_bytes), (false, None));
        assert!(disk.unassigned.iter().all(|it| it.leftovers.is_empty()));
    }
}

#[test]
fn three_hundred_brokers_without_agents_take_one_line() {
    let mut observed = Observed::of(&[1], &[1]);
    for id in 1..=300 {
        observed = observed.live(id, &format!("host-{id}"), vec![described("/d", 900, &[])]);
        observed.reading(id).agent = AgentAnswer::Missing("refused".to_owned());
    }
    let snapshot = observed.joined();
    assert_eq!(snapshot.warnings.len(), 1);
    assert_warns(&snapshot, "read brokers 1-300 through Kafka");
}

#[test]
fn a_live_broker_that_only_its_agent_answers_for_has_no_disk_that_counts() {
    let mut observed =
        Observed::of(&[1], &[1]).live(1, "a", vec![]).agent(1, vec![scanned("/d", "x", 900, &[("t-0", 120)])]);
    observed.reading(1).log_dirs = Some(Err("it hangs".to_owned()));
    let mut snapshot = observed.joined();
    assert_warns(&snapshot, "its agent sees 9.0% used");
    assert_eq!((snapshot.brokers[0].disks[0].used_bytes, replica(&snapshot).log_bytes), (None, None));
    crate::apply_capacities(&mut snapshot, &["1GiB".parse().unwrap()]).unwrap();
    assert_eq!(snapshot.brokers[0].disks[0].used_bytes, None);
}

#[test]
fn throttles_and_an_unread_elr_reach_the_snapshot() {
    let mut observed = Observed::of(&[1], &[1]).live(1, "a", vec![described("/d", 900, &[])]);
    observed.reading(1).throttles.insert("rate".to_owned(), "5".to_owned());
    observed.throttles.insert("t".to_owned(), [("list".to_owned(), "*".to_owned())].into());
    observed.elr_unknown = true;
    let snapshot = observed.joined();
    assert_eq!((&*snapshot.brokers[0].throttles["rate"], &*snapshot.topics[0].throttles["list"]), ("5", "*"));
    assert!(snapshot.elr_unknown);
}
