use ballast_diagnose::FolderAction;
use ballast_model::Options;
use ballast_model::{Broker, BrokerId, Bytes, DiskSource, Leftover, LeftoverKind, Replica, Topic, Unassigned};
use ballast_test_support::Sketch;

use super::*;
use crate::Style;

mod diagnosing;
mod growing;

const GIB: u64 = 1 << 30;
const FOLDER_ID: &str = "0123456789abcdef0123456789abcdef";

fn status(snapshot: &Snapshot) -> Status<'_> {
    Status::new(
        snapshot,
        ballast_diagnose::Findings::new(snapshot, &Options::default(), 2),
        &CommandFlags::default().with([("--snapshot", "s.json")]),
    )
}

fn leave(snapshot: &mut Snapshot, broker: usize, kind: LeftoverKind, name: &str) {
    let disk = &mut snapshot.brokers[broker - 1].disks[0];
    let leftover =
        Leftover { log_dir: "/data/0".into(), name: name.to_owned(), kind, bytes: Some(Bytes::gib(2)), overdue: false };
    disk.unassigned.get_or_insert_with(Unassigned::default).leftovers.push(leftover);
}

fn even() -> Snapshot {
    Sketch::brokers(&["a", "b", "c"], 100 * GIB).partition("orders", &[1, 2, 3], 40 * GIB).build()
}

fn troubled() -> Snapshot {
    let mut snapshot = Sketch::brokers(&["a", "b", "c", "a", "b"], 100 * GIB)
        .broker("c", &[100 * GIB, 100 * GIB])
        .partition("orders", &[2, 1, 3], 50 * GIB)
        .partition("orders", &[1, 4], 30 * GIB)
        .partition("orders", &[4], 5 * GIB)
        .partition("logs", &[3, 2, 4], 10 * GIB)
        .partition("logs", &[2, 1], 8 * GIB)
        .other(1, 0, 8 * GIB)
        .build();
    snapshot.brokers[3].alive = false;
    snapshot.brokers[1].disks[0].source = Some(DiskSource::Kafka);
    snapshot.brokers[2].disks[0].cordoned_dirs = vec!["/data/0".into()];
    snapshot.brokers[4].disks[0].capacity_bytes = None;
    snapshot.brokers[5].disks[1].offline_dirs = vec!["/data/1".into()];
    snapshot.topics[1].min_isr = Some(2);
    snapshot.topics[1].partitions[2].leader = None;
    let moving = &mut snapshot.topics[0].partitions[1];
    (moving.adding, moving.removing) = (vec![BrokerId(3)], vec![BrokerId(1)]);
    moving.replicas.push(Replica::on(BrokerId(3)));
    leave(&mut snapshot, 1, LeftoverKind::Stray, &format!("orders-2.{FOLDER_ID}-stray"));
    leave(&mut snapshot, 1, LeftoverKind::Stray, &format!("gone-0.{FOLDER_ID}-stray"));
    leave(&mut snapshot, 1, LeftoverKind::Delete, &format!("gone-1.{FOLDER_ID}-delete"));
    leave(&mut snapshot, 1, LeftoverKind::Orphan, "hidden-0");
    snapshot
}

fn advice(mut snapshot: Snapshot, broker: usize, kind: LeftoverKind, name: &str) -> (FolderAction, Option<String>) {
    leave(&mut snapshot, broker, kind, name);
    let status = status(&snapshot);
    let leftover = status.leftovers.iter().rfind(|leftover| leftover.name == name).unwrap();
    (leftover.action, leftover.command.clone())
}

#[test]
fn an_even_cluster_says_that_nothing_needs_to_move() {
    insta::assert_snapshot!(status(&even()).text(Style::default()));
}

#[test]
fn every_kind_of_trouble_fits_in_80_columns() {
    let text = status(&troubled()).text(Style::default());
    assert_eq!(text.lines().find(|line| line.len() > 80), None);
    insta::assert_snapshot!(text);
}

#[test]
fn the_json_keeps_its_names() {
    let snapshot = troubled();
    let mut status = status(&snapshot);
    status.found.disks.truncate(1);
    status.found.unhealthy_partitions.truncate(1);
    status.leftovers.truncate(2);
    insta::assert_snapshot!(serde_json::to_string_pretty(&status).unwrap());
}

#[test]
fn three_hundred_brokers_show_both_ends_unless_all_is_given() {
    let fill = |sketch: Sketch, id: i32| sketch.partition("t", &[id], (200 + 2 * id as u64) * GIB);
    let snapshot = (1..=300).fold(Sketch::brokers(&["a"; 300], 1000 * GIB), fill).build();
    let bars = |style| status(&snapshot).text(style).matches(".]").count();
    assert_eq!((bars(Style::default()), bars(Style { all: true, ..Style::default() })), (20, 300));
    insta::assert_snapshot!(status(&snapshot).text(Style::default()));
}

#[test]
fn a_leftover_of_an_unhealthy_partition_is_never_offered_for_deletion() {
    for partition in ["orders-2", "orders-1", "logs-0"] {
        assert_eq!(advice(troubled(), 5, LeftoverKind::Orphan, partition), (FolderAction::Keep, None));
        let stray = format!("{partition}.{FOLDER_ID}-stray");
        assert_eq!(advice(troubled(), 5, LeftoverKind::Stray, &stray).0, FolderAction::Keep);
    }
    let expected = (FolderAction::StopThenDelete, Some("rm -r /data/0/orders-0".to_owned()));
    assert_eq!(advice(troubled(), 5, LeftoverKind::Orphan, "orders-0"), expected);
    assert_eq!(advice(troubled(), 4, LeftoverKind::Orphan, "orders-0").0, FolderAction::DeleteBeforeStart);
}

#[test]
fn a_stray_whose_topic_was_cut_short_is_still_matched_to_it() {
    let topic = "t".repeat(249);
    let mut snapshot = Sketch::brokers(&["a", "b"], 100).partition(&topic, &[1], 1).build();
    snapshot.topics[0].partitions[0].leader = None;
    let name = format!("{}-0.{FOLDER_ID}-stray", &topic[..214]);
    assert_eq!(name.len(), 255);
    assert_eq!(advice(snapshot, 2, LeftoverKind::Stray, &name), (FolderAction::Keep, None));
}

#[test]
fn no_command_is_offered_for_a_name_that_kafka_would_not_make() {
    for name in ["", "..", "orders-0", "t-0.a/b-stray", &format!("../x-0.{FOLDER_ID}-stray")] {
        assert_eq!(advice(even(), 1, LeftoverKind::Stray, name), (FolderAction::Investigate, None), "{name}");
    }
}

#[test]
fn a_path_in_a_command_is_quoted() {
    let (_, command) = advice(even(), 1, LeftoverKind::Stray, "t-0.a $(b)-stray");
    assert_eq!(command, Some("rm -r '/data/0/t-0.a $(b)-stray'".to_owned()));
}

#[test]
fn a_cluster_with_no_known_size_is_not_called_balanced() {
    let mut snapshot = even();
    snapshot.brokers.iter_mut().for_each(|broker| broker.disks[0].capacity_bytes = None);
    let status = status(&snapshot);
    assert!(!status.found.settled && status.next_command.is_none());
    assert!(status.text(Style::default()).contains("--capacity"));
}

fn throttled(mut snapshot: Snapshot) -> Snapshot {
    let set = |keys: &[&str], value: &str| keys.iter().map(|&key| (key.to_owned(), value.to_owned())).collect();
    snapshot.brokers.iter_mut().for_each(|broker| broker.throttles = set(&Broker::THROTTLES[..2], "52428800"));
    snapshot
        .topics
        .iter_mut()
        .for_each(|topic| topic.throttles = set(&[Topic::THROTTLES[0], "retention.ms"], "0:1,0:2"));
    snapshot
}

#[test]
fn throttles_with_nothing_moving_come_with_the_commands_that_clear_them() {
    let mut snapshot = throttled(even());
    snapshot.topics[0].name = "a $(b)".to_owned();
    let flags = CommandFlags::default().with([("--bootstrap-server", "[::1]:9092")]);
    let status = Status::new(&snapshot, ballast_diagnose::Findings::new(&snapshot, &Options::default(), 2), &flags);
    let status = status.with_notices(vec![Notice::needing_a_look("A run is unfinished.\nballast resume".to_owned())]);
    insta::assert_snapshot!(status.text(Style::default()));
    let json = serde_json::to_value(&status).unwrap();
    assert_eq!((&json["throttles"][0]["broker"], &json["throttles"][3]["left_over"]), (&1.into(), &true.into()));
    assert_eq!(json["notices"][0], "A run is unfinished.\nballast resume");
}

#[test]
fn the_throttles_of_a_running_move_are_not_offered_for_clearing() {
    let snapshot = throttled(troubled());
    let text = status(&snapshot).text(Style::default());
    let cleared: Vec<_> =
        text.lines().filter_map(|line| line.split_once("--entity-name ")?.1.split(' ').next()).collect();
    assert_eq!(cleared, ["4", "5", "6", "orders"]);
    assert!(text.contains("Moves under way: 1, throttled") && text.contains("set BOOTSTRAP_SERVER"), "{text}");
}

#[test]
fn commands_stop_at_three_hundred_brokers() {
    let snapshot = throttled(Sketch::brokers(&["a"; 310], GIB).build());
    let text = status(&snapshot).text(Style::default());
    assert_eq!(text.matches("kafka-configs.sh").count(), 300);
    assert!(text.contains("10 more brokers"), "{text}");
}

#[test]
fn a_long_log_dir_neither_widens_a_row_nor_parts_a_number_from_its_noun() {
    for length in 1..60 {
        let mut snapshot = Sketch::brokers(&["a", "b"], 100 * GIB).partition("t", &[1], 70 * GIB).build();
        let path = format!("/{}", "d".repeat(length));
        snapshot.brokers[0].disks[0].log_dirs = vec![path.as_str().into()];
        snapshot.topics[0].partitions[0].replicas[0].log_dir = Some(path.as_str().into());
        let text = status(&snapshot).text(Style::default());
        assert!(text.contains("above band") && text.lines().all(|line| line.len() <= 80), "{text}");
        let (text, _) = text.split_once("\nNext\n").unwrap();
        assert!(
            text.lines()
                .all(|line| !line.ends_with(|c: char| c.is_ascii_digit())
                    || line.ends_with('0') && !line.ends_with(".0")),
            "{text}"
        );
    }
}

#[test]
fn no_command_clears_a_throttle_that_a_hidden_move_or_an_unread_log_dir_may_use() {
    let mut snapshot = Sketch::brokers(&[""; 3], 100).build();
    for broker in &mut snapshot.brokers {
        broker.throttles.insert(ballast_model::configs::LOG_DIR_RATE.to_owned(), "5".to_owned());
    }
    snapshot.brokers[1].disks.clear();
    let name = ballast_model::TopicPartition::new("hidden", 0);
    snapshot.hidden_moves = vec![ballast_model::HiddenMove { name, replicas: vec![BrokerId(1)] }];
    let json = serde_json::to_value(status(&snapshot)).unwrap();
    assert_eq!([0, 1, 2].map(|broker| json["throttles"][broker]["command"].is_string()), [false, false, true]);
}
