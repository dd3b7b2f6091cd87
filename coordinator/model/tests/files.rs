//! Snapshots and plans as files: what opens, and what the rest are told.

use ballast_model::{Plan, PlanKind, Snapshot};
use ballast_test_support::Sketch;

const SNAPSHOT: &str = r#"{"version": 1, "cluster_id": null, "taken_at": "2026-01-01T00:00:00Z", "later": true,
 "brokers": [{"id": 2, "rack": null, "alive": false},
             {"id": 1, "rack": "a", "alive": true, "disks": [{"log_dirs": ["/d"], "capacity_bytes": 9, "used_bytes": 5}]}],
 "topics": [{"name": "t", "partitions": [{"id": 0, "leader": 1, "isr": [1],
   "replicas": [{"broker": 1, "log_dir": "/d", "bytes": 4}, {"broker": 2, "log_dir": null, "bytes": null}]}]}]}"#;

#[test]
fn a_snapshot_opens_sorted_whatever_it_adds_or_leaves_out() {
    let snapshot = Snapshot::from_json(SNAPSHOT).unwrap();
    assert_eq!(snapshot.brokers.iter().map(|broker| broker.id.0).collect::<Vec<_>>(), [1, 2]);
    let written = Sketch::brokers(&["a", ""], 100).partition("t", &[2, 1], 7).build();
    assert_eq!(Snapshot::from_json(&serde_json::to_string(&written).unwrap()).unwrap(), written);
}

#[test]
fn a_faulty_snapshot_is_told_its_fault() {
    let cases = [
        (SNAPSHOT[..200].to_owned(), "is cut off at line 3"),
        (" \n".to_owned(), "is empty"),
        (r#"{"version": 2, "nodes": []}"#.to_owned(), "is a version 2 snapshot"),
        (SNAPSHOT.replace(r#""version": 1"#, r#""version": 2"#), "use a newer Ballast"),
        (SNAPSHOT.replace(r#""id": 2"#, r#""id": 1"#), "broker 1 is listed twice"),
        (SNAPSHOT.replace(r#""broker": 2"#, r#""broker": 3"#), "t-0 has a replica on broker 3, which is not listed"),
        (SNAPSHOT.replace(r#""broker": 2"#, r#""broker": 1"#), "t-0 has two replicas on broker 1"),
        (SNAPSHOT.replace(r#""leader": 1"#, r#""leader": 7"#), "names broker 7 as its leader"),
        (SNAPSHOT.replace(r#""log_dir": "/d""#, r#""log_dir": "/e""#), "/e, which is not a log dir of broker 1"),
        (SNAPSHOT.replace(r#""bytes": 4"#, r#""bytes": -4"#), "line 5"),
    ];
    for (text, expected) in cases {
        let message = Snapshot::from_json(&text).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_plan_keeps_its_waves_and_kind_through_a_file() {
    let plan = Plan::from_json(
        r#"{"version": 1, "partitions": [{"topic": "t", "partition": 0, "replicas": [1, 4], "log_dirs": ["any", "/d"]}],
            "ballast": {"version": 1, "kind": "rebalance", "options": {}, "requires": [],
                        "later_waves": [[{"topic": "t", "partition": 1, "replicas": [2]}]]}}"#,
    )
    .unwrap();
    assert_eq!(plan.waves.len(), 2);
    assert_eq!(plan.waves[0][0].log_dirs, [None, Some("/d".into())]);
    assert_eq!(plan.info.as_ref().unwrap().kind, PlanKind::Rebalance);
    assert_eq!(Plan::from_json(&plan.to_json().unwrap()).unwrap(), plan);
}

#[test]
fn a_faulty_plan_is_told_its_fault() {
    let entry = r#"{"topic": "t", "partition": 0, "replicas": [1]}"#;
    let with = |from: &str, to: &str| format!(r#"{{"partitions": [{}]}}"#, entry.replace(from, to));
    let cases = [
        (format!(r#"{{"partitions": [{entry}, {entry}]}}"#), "t-0 is listed twice"),
        (with("[1]", "[]"), "t-0 has 0 replicas"),
        (with("[1]", r#"[1], "log_dirs": []"#), "1 replicas but 0 log dirs"),
        (with("[1]", r#"[1], "log_dirs": ["data"]"#), "nor an absolute path"),
        (r#"{"partitions": [], "ballast": {"version": 2, "kind": "new"}}"#.to_owned(), "is a version 2 plan"),
        (r#"{"partitions": [], "ballast": {"version": 1, "requires": ["x"]}}"#.to_owned(), "needs the feature \"x\""),
        (SNAPSHOT.to_owned(), "is a snapshot, not a plan"),
        ("{}".to_owned(), "the key \"partitions\" is missing"),
        (r#"{"version": 1, "topics": [{"topic": "t"}]}"#.to_owned(), "is the input of `kafka-reassign-partitions --g"),
        (r#"{"version": 1, "brokers": [{"logDirs": []}]}"#.to_owned(), "is the output of `kafka-log-dirs`"),
        (entry.to_owned(), "is one entry, without"),
        (format!("[{entry}]"), "it is a list in [ ]"),
        ("partitions:\n- topic: t".to_owned(), "no line of it starts with the {"),
        (with("\"topic\"", "\n“topic”"), "at line 2, column 1, its quotes are curly"),
        (with("\"t\"", "“t”"), "its quotes are curly"),
        (with("\"t\"", "'t'"), "it has single quotes"),
        (with("\"t\"", "t"), "a word lacks its double quotes"),
        (with("\"t\"", "\"t\n\""), "a quote is not closed"),
        (with("\"topic\"", "topic"), "a key lacks its double quotes"),
        (with("0,", "0"), "a comma or a closing bracket is missing"),
        (with("0,", "0,\u{a0}"), "the character U+00A0"),
        (with("0,", "0, // first\n"), "it has a comment"),
        (with("0,", "0, \"partition\": 1,"), "the key \"partition\" is given twice"),
        (with("0", "01"), "a number has a leading zero"),
        (with("[1]", "[1,]"), "a comma follows the last item"),
        (with("[1]", "[1, \"2\"]"), "\"replicas\" has the text \"2\" where a whole number"),
        (with("[1]", "1"), "\"replicas\" has 1 where a list in [ ] belongs"),
        (with("\"t\"", "null"), "\"topic\" has null where text in quotes belongs"),
        (r#"{"partitions": [], "ballast": {"version": 1, "kind": "x"}}"#.to_owned(), "has \"x\", which this Ballast"),
    ];
    for (text, expected) in cases {
        let message = Plan::from_json(&text).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_cut_at_offset_minus_one_cannot_be_read_or_made() {
    assert!(ballast_model::CutOffset::try_from(-1).is_err());
    let text = r#"{"partitions": [], "ballast": {"version": 1, "kind": "trim", "requires": ["retention_cuts"], "cuts": [
        {"topic": "t", "topic_id": null, "method": {"by": "delete_records"}, "rough": false, "partitions": [
          {"partition": 0, "start_offset": 0, "keep_from": 70, "saved_bytes": 7, "freed": []}]}]}}"#;
    let plan = Plan::from_json(text).unwrap();
    assert!(!plan.is_empty() && plan.to_json().unwrap().contains("retention_cuts"));
    let message = Plan::from_json(&text.replace("70", "-1")).unwrap_err().to_string();
    assert!(message.contains("may not be negative"), "{message}");
}
