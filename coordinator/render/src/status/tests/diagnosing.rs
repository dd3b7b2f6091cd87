//! Causes, recovery steps and risks.

use serde_json::{Value, json};

use super::*;

fn as_json(snapshot: &Snapshot) -> Value {
    serde_json::to_value(status(snapshot)).unwrap()
}

/// On one line.
fn text(snapshot: &Snapshot) -> String {
    status(snapshot).text(Style::default()).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The text from one heading up to another.
fn between(snapshot: &Snapshot, first: &str, next: &str) -> String {
    let text = status(snapshot).text(Style::default());
    let from = &text[text.find(first).unwrap()..];
    from[..from.find(&format!("\n{next}")).unwrap()].to_owned()
}

/// Broker 4 is dead with a full disk, and `moving-0` was on its way there.
fn filled() -> Snapshot {
    let mut snapshot = Sketch::brokers(&["a", "b", "c", "a"], 100 * GIB)
        .partition("moving", &[1, 2, 4], 10 * GIB)
        .partition("orders", &[2, 3, 4], 40 * GIB)
        .partition("whole", &[1, 2, 3], GIB)
        .other(4, 0, 50 * GIB)
        .build();
    snapshot.brokers[3].alive = false;
    snapshot.topics[0].partitions[0].adding = vec![BrokerId(4)];
    snapshot.topics[..2].iter_mut().for_each(|topic| topic.partitions[0].isr.truncate(2));
    for name in ["whole-0", "orders-0", "gone-0"] {
        leave(&mut snapshot, 4, LeftoverKind::Stray, &format!("{name}.{FOLDER_ID}-stray"));
    }
    snapshot
}

#[test]
fn a_broker_that_a_full_disk_brought_down_gets_the_steps_in_order() {
    insta::assert_snapshot!(between(&filled(), "Recovery", "Disks"));
    assert!(as_json(&filled())["summary"].as_str().unwrap().contains("1 broker down with a full disk"));
}

#[test]
fn recovery_deletes_only_what_is_whole_elsewhere() {
    let steps = as_json(&filled())["recoveries"][0]["steps"].to_string();
    assert_eq!(steps.matches("rm -r").count(), 1);
    assert!(steps.contains("rm -r /data/0/whole-0."), "{steps}");
    let text = status(&filled()).text(Style::default());
    assert!(text.lines().all(|line| !line.contains("rm -r") || line.contains("whole-0")), "{text}");
}

#[test]
fn a_move_that_holds_the_last_copy_is_not_to_be_cancelled() {
    let cases: [(&[i32], &[i32], bool); 4] =
        [(&[4], &[], false), (&[1], &[4], false), (&[1], &[], true), (&[1, 2], &[4], true)];
    for (isr, elr, is_safe) in cases {
        let mut snapshot = filled();
        let ids = |ids: &[i32]| ids.iter().copied().map(BrokerId).collect();
        let partition = &mut snapshot.topics[0].partitions[0];
        (partition.leader, partition.isr, partition.elr) = (Some(BrokerId(isr[0])), ids(isr), ids(elr));
        let first = as_json(&snapshot)["recoveries"][0]["steps"][0].to_string();
        assert_eq!((first.contains("--cancel"), first.contains("Do NOT")), (is_safe, !is_safe), "{isr:?} {elr:?}");
    }
}

#[test]
fn a_move_whose_live_new_replica_may_catch_up_is_not_to_be_cancelled() {
    let is_safe = |original: &[i32], isr: &[i32], min_isr| {
        let mut snapshot = filled();
        snapshot.brokers.push(Broker { id: BrokerId(5), disks: Vec::new(), ..snapshot.brokers[3].clone() });
        snapshot.topics[0].min_isr = min_isr;
        let partition = &mut snapshot.topics[0].partitions[0];
        partition.replicas = original.iter().chain(&[3, 4]).map(|&id| Replica::on(BrokerId(id))).collect();
        partition.adding = vec![BrokerId(3), BrokerId(4)];
        partition.isr = isr.iter().copied().map(BrokerId).collect();
        as_json(&snapshot)["recoveries"][0]["pending_moves"][0]["safe_to_cancel"].as_bool().unwrap()
    };
    assert!(!is_safe(&[1, 2], &[1], Some(2)));
    assert!(is_safe(&[1, 2], &[1, 2], Some(2)));
    assert!(!is_safe(&[1, 2, 5], &[1, 2], None));
    assert!(is_safe(&[1], &[1], None));
}

/// `orders-0` is in broker 4's other log dir.
fn filled_from_within() -> Snapshot {
    let mut snapshot = filled();
    snapshot.topics.remove(0);
    let disks = &mut snapshot.brokers[3].disks;
    disks[0].unassigned = None;
    disks.push(ballast_model::Disk { log_dirs: vec!["/data/1".into()], ..Default::default() });
    snapshot.topics[0].partitions[0].replicas[2].log_dir = Some("/data/1".into());
    snapshot
}

#[test]
fn a_move_between_log_dirs_is_ended_before_the_restart_unless_it_may_be_the_last_copy() {
    let mut snapshot = filled_from_within();
    snapshot.topics[0].partitions[0].replicas[2].future_log_dir = Some("/data/0".into());
    let ended = between(&snapshot, "Recovery", "Disks");
    snapshot.topics[0].partitions[0].replicas[2].log_dir = None;
    let kept = between(&snapshot, "Recovery", "Disks");
    assert!(ended.contains("rm -r") && !kept.contains("rm -r"));
    insta::assert_snapshot!(format!("{ended}\n{kept}"));
}

#[test]
fn a_future_folder_in_an_offline_log_dir_is_a_pending_move() {
    let mut snapshot = filled_from_within();
    snapshot.brokers[3].alive = true;
    snapshot.brokers[3].disks[0].offline_dirs = vec!["/data/0".into()];
    snapshot.topics[0].partitions[0].isr.push(BrokerId(4));
    leave(&mut snapshot, 4, LeftoverKind::Future, &format!("orders-0.{FOLDER_ID}-future"));
    let recovery = &as_json(&snapshot)["recoveries"][0];
    let pending = json!([{"topic": "orders", "partition": 0, "safe_to_cancel": true, "log_dir": "/data/0"}]);
    assert_eq!(recovery["pending_moves"], pending);
    assert_eq!(recovery["steps"].to_string().matches("rm -r").count(), 1);
}

#[test]
fn a_live_broker_is_stopped_before_its_full_log_dir_is_cleared() {
    let mut snapshot = filled();
    snapshot.brokers[3].alive = true;
    assert_eq!(as_json(&snapshot)["recoveries"], json!([]));
    snapshot.brokers[3].disks[0].offline_dirs = vec!["/data/0".into()];
    assert!(as_json(&snapshot)["recoveries"][0]["steps"][1]["text"].as_str().unwrap().starts_with("Stop broker 4"));
}

#[test]
fn each_cause_comes_with_its_cure() {
    let mut snapshot = Sketch::brokers(&["a", "b", "c", "d", "e"], 100 * GIB)
        .partition("dead", &[1, 2], GIB)
        .partition("dir", &[1, 3], GIB)
        .partition("held", &[1, 4], GIB)
        .partition("moving", &[1, 5], GIB)
        .partition("slow", &[1, 5], GIB)
        .build();
    snapshot.topics.iter_mut().for_each(|topic| topic.partitions[0].isr.truncate(1));
    (snapshot.brokers[1].alive, snapshot.brokers[1].disks) = (false, Vec::new());
    snapshot.brokers[2].disks[0].offline_dirs = vec!["/data/0".into()];
    snapshot.brokers[3].throttles.insert(Broker::THROTTLES[1].to_owned(), "1024".to_owned());
    snapshot.topics[2].throttles.insert(Topic::THROTTLES[1].to_owned(), "0:4".to_owned());
    snapshot.topics[3].partitions[0].adding = vec![BrokerId(5)];
    insta::assert_snapshot!(between(&snapshot, "Unhealthy", "Throttles"));
    assert_eq!(as_json(&snapshot)["causes"][4]["cause"], "move_under_way");
}

#[test]
fn an_outage_of_a_hundred_brokers_takes_a_few_lines_unless_all_is_given() {
    let place = |sketch: Sketch, id: i32| sketch.partition("t", &[id % 200 + 1, id % 100 + 201], GIB);
    let mut snapshot = (0..3000).fold(Sketch::brokers(&[""; 300], 1000 * GIB), place).build();
    snapshot.brokers[200..].iter_mut().for_each(|broker| (broker.alive, broker.disks) = (false, Vec::new()));
    insta::assert_snapshot!(between(&snapshot, "Unhealthy", "Next"));
    let all = status(&snapshot).text(Style { all: true, ..Style::default() });
    assert_eq!(all.matches("    under-replicated").count(), 3000);
}

#[test]
fn each_risk_comes_with_its_cure() {
    let sketch = Sketch::brokers(&["a", "b", "c", "a"], 100 * GIB)
        .partition("alone", &[2], GIB)
        .partition("crowded", &[4, 1, 2], GIB)
        .partition("tight", &[3, 2], GIB);
    let mut snapshot = (0..24).fold(sketch, |sketch, _| sketch.partition("skewed", &[1, 2, 3], GIB)).build();
    snapshot.topics.iter_mut().for_each(|topic| topic.min_isr = Some(2));
    insta::assert_snapshot!(between(&snapshot, "Risks", "Next"));
}

#[test]
fn replicas_may_share_a_rack_when_no_other_can_take_one() {
    let mut snapshot = Sketch::brokers(&["a", "b", "a", "c"], GIB).partition("t", &[1, 2, 3], 1).build();
    assert_eq!(as_json(&snapshot)["risks"][0]["partitions"], json!(["t-0"]));
    let mut cordoned = snapshot.clone();
    cordoned.brokers[3].disks[0].cordoned_dirs = vec!["/data/0".into()];
    snapshot.brokers[3].alive = false;
    assert_eq!([&as_json(&snapshot)["risks"], &as_json(&cordoned)["risks"]], [&json!([]); 2]);
}

#[test]
fn a_broker_that_leads_little_because_it_holds_little_is_no_skew() {
    let place = |sketch: Sketch, id: i32| sketch.partition("t", &[id % 2 + 1, 2 - id % 2], 1);
    let snapshot = (0..100).fold(Sketch::brokers(&[""; 3], GIB).partition("t", &[3, 1], 1), place).build();
    assert_eq!(as_json(&snapshot)["risks"], json!([]));
}

#[test]
fn what_is_offline_is_said_before_the_disks_and_those_before_a_forecast() {
    let sketch = Sketch::brokers(&["a", "b", "c"], 100 * GIB).partition("t", &[1, 2], 95 * GIB);
    let mut snapshot = sketch.partition("t", &[2, 3], GIB).build();
    snapshot.brokers[1..].iter_mut().for_each(|broker| (broker.alive, broker.disks) = (false, Vec::new()));
    let writes = ballast_model::Writes { rate: ballast_model::Rate(1 << 20), ..Default::default() };
    (snapshot.topics[0].min_isr, snapshot.topics[0].partitions[0].writes) = (Some(2), Some(Box::new(writes)));
    let summary = "1 partition offline, 1 under min ISR; brokers 2, 3 dead. 1 disk above the hard limit (fullest: \
                   broker 1, 95.0%). Forecast: broker 1 is full in 1h 25m.";
    assert_eq!(status(&snapshot).summary, summary);
}

#[test]
fn a_silent_controller_opens_the_verdict_and_no_plan_is_suggested() {
    let mut snapshot =
        Sketch::brokers(&[""; 3], 100 * GIB).partition("t", &[1, 2], 40 * GIB).other(2, 0, 55 * GIB).build();
    assert!(status(&snapshot).next_command.is_some());
    snapshot.controller_silent = true;
    let status = status(&snapshot);
    assert!(status.summary.starts_with("The controller does not answer. 1 disk above"), "{}", status.summary);
    assert!(status.next_command.is_none());
}

#[test]
fn without_the_controller_nothing_is_to_be_cleared_or_deleted() {
    let mut snapshot = filled();
    snapshot.topics[0].partitions[0].adding.clear();
    snapshot.topics[0].throttles.insert(Topic::THROTTLES[0].to_owned(), "*".to_owned());
    let advice = |snapshot: &Snapshot| {
        ["--delete-config", "rm -r", "Start broker 4"].map(|it| as_json(snapshot).to_string().contains(it))
    };
    assert_eq!(advice(&snapshot), [true; 3]);
    snapshot.controller_silent = true;
    assert_eq!(advice(&snapshot), [false; 3]);
}

#[test]
fn a_broker_that_has_died_but_is_not_yet_fenced_opens_the_verdict() {
    let mut snapshot = Sketch::brokers(&[""; 3], 100 * GIB).partition("t", &[1, 2], GIB).build();
    let replicas = &mut snapshot.topics[0].partitions[0].replicas;
    (replicas[0].log_bytes, replicas[1]) = (Some(Bytes::gib(1)), Replica::on(BrokerId(2)));
    snapshot.brokers[1].disks.clear();
    let text = status(&snapshot).text(Style::default());
    assert!(text.starts_with("Broker 2 not answering.") && !text.contains("--capacity"), "{text}");
}

#[test]
fn no_broker_counts_as_retired_while_a_topic_is_hidden() {
    let mut snapshot = Sketch::brokers(&[""; 3], 100 * GIB).partition("t", &[1, 2], GIB).build();
    snapshot.brokers[2].alive = false;
    assert_eq!(as_json(&snapshot)["retired_brokers"], json!([3]));
    let name = ballast_model::TopicPartition::new("hidden", 0);
    snapshot.brokers[0].disks[0].unlisted.push(ballast_model::UnlistedReplica {
        log_dir: "/data/0".into(),
        name,
        bytes: None,
    });
    assert_eq!(as_json(&snapshot)["unregister_commands"], json!([]));
}

#[test]
fn no_cure_for_a_risk_leaves_a_partition_less_safe() {
    let commands = |lists: &[&[i32]], racks: &[&str]| {
        let sketch = lists.iter().fold(Sketch::brokers(racks, 100 * GIB), |it, list| it.partition("t", list, GIB));
        let mut snapshot = sketch.build();
        snapshot.topics[0].min_isr = Some(1);
        as_json(&snapshot)["risks"][0]["commands"].to_string()
    };
    assert_eq!(commands(&[&[1, 2], &[2, 3], &[1, 2, 3]], &[""; 3]), "[]", "it may be on its way up to 3");
    assert!(commands(&[&[1], &[1, 2, 3, 4]], &[""; 4]).contains("replication t 4"));
}

#[test]
fn a_rack_is_named_only_if_its_loss_leaves_fewer_than_the_minimum() {
    let losses = |racks: &[&str], min_isr| {
        let ids: Vec<_> = (1..=racks.len() as i32).collect();
        let mut snapshot = Sketch::brokers(racks, GIB).partition("t", &ids, 1).build();
        snapshot.topics[0].min_isr = Some(min_isr);
        let risks = as_json(&snapshot)["risks"].take();
        risks.as_array().unwrap().iter().find(|it| it["risk"] == "rack_loss").map(|it| it["racks"].clone())
    };
    let rack_a = Some(json!([{"rack": "a", "partitions": ["t-0"]}]));
    assert_eq!([losses(&["a", "a", "a", "b"], 2), losses(&["b", "a", "a"], 2)], [rack_a.clone(), rack_a]);
    for (racks, min_isr) in [(&["a", "a", "b", "b"][..], 2), (&["a", "a", "b"], 1), (&["a"; 3], 2), (&[""; 3], 2)] {
        assert_eq!(losses(racks, min_isr), None, "{racks:?}");
    }
}

#[test]
fn an_observer_keeps_no_partition_writable_when_a_rack_is_lost() {
    let mut snapshot = Sketch::brokers(&["a", "a", "b", "b"], GIB).partition("t", &[1, 2, 3, 4], 1).build();
    snapshot.topics[0].min_isr = Some(2);
    let partition = &mut snapshot.topics[0].partitions[0];
    partition.observers = partition.isr.split_off(3);
    assert_eq!(as_json(&snapshot)["risks"][0]["racks"], json!([{"rack": "a", "partitions": ["t-0"]}]));
}

#[test]
fn replicas_that_a_constraint_puts_in_one_rack_are_not_to_be_spread() {
    let mut snapshot = Sketch::brokers(&["a", "a", "b"], GIB).partition("t", &[1, 2], 1).build();
    assert!(text(&snapshot).contains("share a rack"));
    let replicas = vec![Some("a".to_owned()); 2];
    snapshot.topics[0].constraint = Some(Box::new(ballast_model::Constraint { replicas, observers: Vec::new() }));
    assert!(!text(&snapshot).contains("share a rack"));
}

#[test]
fn a_tiered_replicas_growth_is_not_put_down_to_moves() {
    let mut snapshot = Sketch::brokers(&["a", "b"], GIB).partition("t", &[1, 2], GIB / 4).tiered("t", 90).build();
    snapshot.topics[0].partitions[0].replicas[1].bytes = Some(ballast_model::Bytes(0));
    assert!(text(&snapshot).contains("50.0% once all replicas have their full size"), "{}", text(&snapshot));
}

#[test]
fn a_replica_more_than_the_topic_has_is_a_risk_unless_it_is_on_its_way() {
    let sketch = Sketch::brokers(&[""; 4], GIB).partition("t", &[1, 2, 3, 4], 1).partition("t", &[2, 3, 4], 1);
    let mut snapshot = sketch.build();
    snapshot.topics[0].min_isr = Some(2);
    let risk = json!({
        "risk": "extra_replica",
        "partitions": ["t-0"],
        "commands": ["ballast plan replication t 3 --snapshot s.json -o plan.json"],
        "reaches": "The plan changes 1 partition and copies nothing.",
    });
    assert_eq!(as_json(&snapshot)["risks"], json!([risk]));
    snapshot.topics[0].partitions[0].removing = vec![BrokerId(4)];
    assert_eq!(as_json(&snapshot)["risks"], json!([]));
}

#[test]
fn brokers_without_a_rack_are_named_only_where_others_have_one() {
    let risks = |racks| as_json(&Sketch::brokers(racks, GIB).partition("t", &[1, 2], 1).build())["risks"].take();
    assert_eq!(risks(&["a", "b", ""])[0]["broker_ids"], json!([3]));
    assert_eq!([risks(&["", "", ""]), risks(&["a", "b", "c"])], [json!([]), json!([])]);
}

#[test]
fn a_dead_broker_that_holds_nothing_only_wants_unregistering() {
    let mut snapshot = Sketch::brokers(&[""; 3], GIB).partition("t", &[1, 2], 1).build();
    (snapshot.brokers[2].alive, snapshot.brokers[2].disks) = (false, Vec::new());
    let status = Status::new(
        &snapshot,
        ballast_diagnose::Findings::new(&snapshot, &Options::default(), 0),
        &CommandFlags::default().with([("--bootstrap-server", "k:9092"), ("--command-config", "c.properties")]),
    );
    assert!(status.summary.starts_with("Balanced") && status.next_command.is_none(), "{}", status.summary);
    let command = "kafka-cluster.sh unregister --bootstrap-server k:9092 -c c.properties --id 3";
    assert!(status.text(Style::default()).contains(command));
}
