//! `pause`, `unpause` and `history`, with no cluster.
#![allow(clippy::unwrap_used)]

use std::net::TcpListener;

use ballast_autopilot::{Hold, Note, Pass, Step};
use ballast_executor::{Journal, Limits, Outcome, Record, prepare};
use ballast_model::{BrokerId, Bytes, Options, Plan, PlanKind, Reassignment, TopicPartition};
use ballast_store::{Gathering, Store};
use ballast_test_support::Sketch;
use jiff::Timestamp;
use serde_json::json;

use crate::Scratch;

/// The folder of a cluster that passes have used.
fn used(scratch: &Scratch, id: &str) -> Store {
    let store = Store::new(&scratch.path("state"), Some(id));
    store.lock_passes().unwrap();
    store
}

/// Long after any real time, so that every run seems to have taken none.
fn hour(hour: u32) -> Timestamp {
    format!("2999-01-01T{hour:02}:00:00Z").parse().unwrap()
}

fn run(store: &Store, at: Timestamp, outcome: Option<Outcome>) {
    let snapshot = Sketch::brokers(&["a", "b", "b"], 1000).partition("t", &[1, 2], 100).build();
    let name = TopicPartition::new("t", 0);
    let entry = Reassignment::to_brokers(name.clone(), vec![BrokerId(1), BrokerId(3)]);
    let plan = Plan { waves: vec![vec![entry]], info: None };
    let mut job = prepare(&snapshot, &plan, &Options::default(), Limits::default(), Default::default()).job;
    job.started_at = at;
    let lock = store.lock().unwrap();
    let mut journal = lock.journal(&lock.begin(ballast_store::NewRun::of(&job, &Gathering::default(), &plan)).unwrap());
    for record in
        outcome.into_iter().flat_map(|outcome| [Record::Ended { name: name.clone(), outcome }, Record::Finished])
    {
        journal.append(&[record]).unwrap();
    }
}

fn a_busy_day() -> Scratch {
    let scratch = Scratch::new();
    let store = used(&scratch, "c1");
    let (kind, why) = (Some(PlanKind::Repair), "broker 2 has been down for 31 min".to_owned());
    let step =
        Step { kind, resumes: false, why, is_emergency: false, partitions: 1, planned_bytes: Bytes(100), run: None };
    let note = Note { hold: Hold::Waiting, text: "Broker 2 has been down for 4 min.".to_owned() };
    let passes = [
        Pass::new(hour(1)),
        Pass::new(hour(2)),
        Pass { notes: vec![note], ..Pass::new(hour(3)) },
        Pass { steps: vec![step.clone()], ..Pass::new(hour(4)) },
        Pass { steps: vec![Step { run: Some(2), ..step }], ..Pass::new(hour(5)) },
        Pass { failure: Some("no broker \x1b[31manswers".to_owned()), ..Pass::new(hour(7)) },
    ];
    let lock = store.lock_passes().unwrap().unwrap();
    passes.iter().for_each(|pass| lock.record(pass, Timestamp::MIN).unwrap());
    run(&store, hour(0), Some(Outcome::Skipped("there is no room".to_owned())));
    run(&store, hour(5), Some(Outcome::Done));
    run(&store, hour(6), None);
    scratch
}

#[test]
fn a_pause_needs_no_cluster_keeps_its_reason_and_says_where_it_is() {
    let scratch = Scratch::new();
    let store = used(&scratch, "c1");
    let ran = scratch.run("pause --state-dir state --reason upgrade").exits(0);
    assert!(ran.stderr.contains("state/c1") && !ran.stderr.contains("warning"), "{}", ran.stderr);
    assert!(ran.stdout.ends_with("until:\n  ballast unpause --state-dir state\nNo run is under way.\n"));
    let first = store.paused().unwrap();
    scratch.run("pause --state-dir state").exits(0);
    assert_eq!((first.reason.as_deref(), store.paused().as_ref()), (Some("upgrade"), Some(&first)));
    assert!(scratch.run("history --state-dir state").exits(0).stdout.contains("(upgrade)"));
    assert!(scratch.run("unpause --state-dir state").exits(0).stdout.contains("lifted"));
    assert!(scratch.run("unpause --state-dir state").exits(0).stdout.contains("not paused"));
}

#[test]
fn a_cluster_that_does_not_answer_can_be_paused() {
    let (scratch, mute) = (Scratch::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let store = used(&scratch, "c1");
    let line = format!("pause --state-dir state --timeout 200ms --bootstrap-server {}", mute.local_addr().unwrap());
    assert!(scratch.run(&line).exits(0).stderr.contains("does not answer, so using"));
    assert!(store.paused().is_some());
}

#[test]
fn no_cluster_is_guessed_and_a_pause_where_no_pass_has_been_is_warned_of() {
    let scratch = Scratch::new();
    scratch.run("pause --state-dir state").refuses(2, "holds no cluster");
    let stores = [used(&scratch, "c1"), used(&scratch, "c2")];
    scratch.run("pause --state-dir state").refuses(2, "several clusters (c1, c2)");
    scratch.run("pause --state-dir state --cluster-id c2").exits(0);
    assert_eq!(stores.map(|store| store.paused().is_some()), [false, true]);
    let ran = scratch.run("pause --state-dir elsewhere --cluster-id c2").exits(0);
    assert!(ran.stderr.starts_with("warning: no pass has ever used"), "{}", ran.stderr);
}

#[test]
fn history_tells_what_passes_and_people_did_newest_last() {
    insta::assert_snapshot!(a_busy_day().run("history --state-dir state").exits(0).stdout);
}

#[test]
fn history_gives_the_last_entries_as_json() {
    let scratch = a_busy_day();
    let view = scratch.run("history --state-dir state --last 3 --json").exits(0).json();
    let authors: Vec<_> = view["entries"].as_array().unwrap().iter().map(|entry| &entry["by"]).collect();
    assert_eq!(json!([view["version"], view["earlier_count"], authors]), json!([1, 4, ["pass", "person", "pass"]]));
    assert_eq!(view["entries"][0]["runs"][0]["summary"]["copied_bytes"], 100);
    assert_eq!(scratch.run("history --state-dir state --last 3 --all --json").exits(0).json()["earlier_count"], 0);
}

#[test]
fn a_damaged_journal_hides_nothing_else_of_the_history() {
    let scratch = a_busy_day();
    scratch.write("state/c1/runs/000002/journal.jsonl", "rubbish\nrubbish\n");
    let text = scratch.run("history --state-dir state").exits(3).stdout;
    assert!(["Run 3 was interrupted", "000002/journal.jsonl", "Set out to repair"].iter().all(|it| text.contains(it)));
}

#[test]
fn pause_and_unpause_print_the_json_that_history_has() {
    let scratch = Scratch::new();
    let view =
        |command: &str| scratch.run(&format!("{command} --state-dir state --cluster-id c1 --json")).exits(0).json();
    let (paused, history, lifted) = (view("pause --reason upgrade"), view("history"), view("unpause"));
    assert_eq!(
        json!([paused["version"], paused["was_paused"], paused["paused"]["reason"]]),
        json!([1, false, "upgrade"])
    );
    assert_eq!((&paused["paused"], &paused["folder"]), (&history["paused"], &history["folder"]));
    assert_eq!(json!([lifted["was_paused"], lifted["paused"]]), json!([true, null]));
}
