//! What the commands say of a broker that was drained.
#![allow(clippy::unwrap_used)]

use ballast_executor::{Job, Journal, Limits, Record, prepare};
use ballast_model::{Options, Plan, parse_site};
use ballast_store::{Gathering, Store};
use ballast_test_support::Sketch;
use serde_json::json;

use crate::Scratch;

const FLAGS: &str = "--snapshot s.json --state-dir state";

/// Broker 3 has room for broker 1's followers, and so has broker 4, which is empty and has two log dirs.
fn after_draining(site: &str) -> Scratch {
    let sketch = Sketch::brokers(&[""; 3], 100 << 30).broker("", &[50 << 30; 2]);
    let snapshot = (0..12)
        .fold(sketch, |it, _| it.partition("t", &[2, 1], 4 << 30))
        .other(1, 0, 24 << 30)
        .other(3, 0, 24 << 30)
        .build();
    let (scratch, plan) = (Scratch::new(), Plan::default());
    scratch.write("s.json", &serde_json::to_string(&snapshot).unwrap());
    let options = Options { drain: vec![parse_site(site).unwrap()], ..Options::default() };
    let job: Job = prepare(&snapshot, &plan, &options, Limits::default(), Default::default()).job;
    // As the first release wrote it.
    assert!(json!(job).get("drained").is_none() && json!(job)["options"].get("keep_empty").is_none());
    let store = Store::new(&scratch.path("state"), snapshot.cluster_id.as_deref());
    let lock = store.lock().unwrap();
    lock.journal(&lock.begin(ballast_store::NewRun::of(&job, &Gathering::default(), &plan)).unwrap())
        .append(&[Record::Finished])
        .unwrap();
    scratch
}

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_plan_and_its_preview_say_first_that_they_refill_it() {
    let scratch = after_draining("4");
    for command in ["plan -o plan.json", "apply plan.json --dry-run"] {
        let said = words(&scratch.run(&format!("{command} {FLAGS}")).stdout);
        let first = "This plan puts replicas on broker 4, which was drained, and passes will then use it again. To avoid \
                     that, plan with --keep-empty 4.";
        assert!(said.starts_with(first), "{said}");
        let view = scratch.run(&format!("{command} {FLAGS} --json")).json();
        assert_eq!(view["refills"], json!([{"broker": 4, "log_dir": null}]));
    }
    assert_eq!(scratch.run(&format!("plan --keep-empty 4 {FLAGS} --json")).exits(0).json()["refills"], json!([]));
}

#[test]
fn status_names_it_and_suggests_a_plan_that_leaves_it_empty() {
    let scratch = after_draining("4");
    let said = words(&scratch.run(&format!("status {FLAGS}")).stdout);
    assert!(said.contains("Passes put nothing on broker 4, which was drained"), "{said}");
    let status = scratch.run(&format!("status {FLAGS} --json")).json();
    assert_eq!(status["drained"], json!([{"broker": 4, "log_dir": null}]));
    let plan = scratch.paste(&format!("{} --json", status["next_command"].as_str().unwrap())).exits(0).json();
    let targets: Vec<_> =
        plan["moves"].as_array().unwrap().iter().map(|it| it["to"]["broker"].as_i64().unwrap()).collect();
    assert_eq!(targets, [3; 5]);
}

#[test]
fn the_report_calls_it_kept_empty_and_warns_of_a_plan_that_refills_it() {
    let scratch = after_draining("4");
    let page = |flags: &str| {
        assert!(matches!(scratch.run(&format!("plan {flags} -o plan.json {FLAGS}")).code, Some(0 | 3)));
        let page = scratch.run(&format!("report --plan plan.json -o - {FLAGS}")).exits(0).stdout;
        [">kept empty<", "passes will then use it again"].map(|words| page.matches(words).count())
    };
    assert_eq!([page(""), page("--keep-empty 4")], [[2, 1], [4, 0]], "broker 4 has two disks");
}

#[test]
fn a_file_that_names_no_log_dir_is_kept_off_a_drained_one() {
    let scratch = after_draining("4:/data/0");
    scratch.write("f.json", r#"{"version": 1, "partitions": [{"topic": "t", "partition": 0, "replicas": [2, 4]}]}"#);
    let view = scratch.run(&format!("apply f.json --dry-run {FLAGS} --json")).json();
    assert_eq!((&view["moves"][0]["to"]["log_dir"], &view["refills"]), (&json!("/data/1"), &json!([])));
}

#[test]
fn keep_empty_refuses_what_the_cluster_lacks() {
    let scratch = after_draining("4");
    scratch.run(&format!("plan --keep-empty 4,9 {FLAGS}")).refuses(2, "broker 9");
    scratch.run(&format!("plan --keep-empty 4:/typo {FLAGS}")).refuses(2, "/typo");
}
