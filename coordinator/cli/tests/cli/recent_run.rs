//! Without agents, the disks still show what a run has just removed.
#![allow(clippy::unwrap_used)]

use std::time::Duration;

use ballast_executor::{Journal, Limits, Outcome, Record, prepare};
use ballast_model::{BrokerId, DiskSource, Options, Plan, Reassignment, Snapshot, TopicPartition};
use ballast_store::{Gathering, Store};
use ballast_test_support::Sketch;

use crate::Scratch;

const WARNING: &str = "warning: run 1 has just removed data from broker 2, and without an agent";

/// Leaves runs that took a replica off broker 2, and a snapshot from so many seconds after their end.
fn after_runs(runs: u32, seconds: u64, source: DiskSource) -> Scratch {
    let scratch = Scratch::new();
    let sketch = Sketch::brokers(&["a", "b", "b"], 1000).partition("t", &[1, 2], 100);
    let mut snapshot: Snapshot = sketch.partition("t", &[1, 2], 100).build();
    let name = TopicPartition::new("t", 0);
    let entry = Reassignment::to_brokers(name.clone(), vec![BrokerId(1), BrokerId(3)]);
    let plan = Plan { waves: vec![vec![entry]], info: None };
    let limits = Limits { deletion_delay: Duration::from_secs(100), ..Limits::default() };
    let job = prepare(&snapshot, &plan, &Options::default(), limits, Default::default()).job;
    let store = Store::new(&scratch.path("state"), snapshot.cluster_id.as_deref());
    let lock = store.lock().unwrap();
    for _ in 0..runs {
        let mut journal =
            lock.journal(&lock.begin(ballast_store::NewRun::of(&job, &Gathering::default(), &plan)).unwrap());
        journal.append(&[Record::Ended { name: name.clone(), outcome: Outcome::Done }]).unwrap();
        journal.append(&[Record::Finished]).unwrap();
    }
    snapshot.taken_at = store.run(runs).unwrap().moves_ended_at[&name] + Duration::from_secs(seconds);
    snapshot.brokers.iter_mut().flat_map(|broker| &mut broker.disks).for_each(|disk| disk.source = Some(source));
    scratch.write("s.json", &serde_json::to_string(&snapshot).unwrap());
    scratch
}

#[test]
fn status_plan_and_report_warn_for_twice_the_deletion_delay_and_only_without_an_agent() {
    let cases = [(170, DiskSource::Kafka, true), (201, DiskSource::Kafka, false), (5, DiskSource::Agent, false)];
    for (seconds, source, warns) in cases {
        let scratch = after_runs(1, seconds, source);
        for command in ["status", "plan", "report -o report.html"] {
            let said = scratch.run(&format!("{command} --snapshot s.json --state-dir state")).stderr;
            assert_eq!(said.contains(WARNING) && said.contains("look again in 30s"), warns, "{command}: {said}");
            assert_eq!(said.contains("has just removed"), warns, "{command}: {said}");
        }
    }
}

#[test]
fn what_several_runs_removed_is_not_put_down_to_the_last() {
    let said = after_runs(2, 5, DiskSource::Kafka).run("status --snapshot s.json --state-dir state").stderr;
    assert!(said.contains("runs 1 to 2 have just removed data"), "{said}");
}

#[test]
fn the_apply_line_of_a_plan_keeps_a_given_or_configured_state_dir() {
    let scratch = Scratch::new();
    scratch.write("c.toml", "state-dir = '/var/lib/configured'\n");
    for (flags, state_dir) in [("--state-dir given", "given"), ("--config c.toml", "/var/lib/configured")] {
        let view = scratch.run(&format!("plan --snapshot s.json -o plan.json --json {flags}")).json();
        let words = view["apply_command"].as_array().unwrap();
        assert!(words.windows(2).any(|pair| pair == ["--state-dir", state_dir]), "{words:?}");
    }
}
