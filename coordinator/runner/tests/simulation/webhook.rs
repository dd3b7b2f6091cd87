//! What passes tell a webhook. Each is a process of its own, as from a timer.
#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;

use ballast_runner::{Driver, PassSettings, Webhook, WebhookAddress};
use ballast_store::Pause;
use ballast_test_support::{Sketch, WebhookServer};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::kafka::{MIB, SECOND};
use crate::passes::{settings, with_an_empty_broker};
use crate::service::Machine;
use crate::world::World;

/// The events of one pass, a few seconds after the last.
fn told(machine: &mut Machine, applies: bool) -> Vec<Value> {
    let (server, file) = (WebhookServer::start(&[]).unwrap(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, &server.url).unwrap();
    let address = WebhookAddress::read(file.path());
    let webhook = Webhook::start(|| address, Some("c1"), Driver::Passes, |text| eprintln!("{text}"));
    machine.world.pass(5 * SECOND);
    machine.pass_telling(PassSettings { applies, ..settings() }, Some(webhook));
    server.bodies().iter().map(|body| serde_json::from_str(body).unwrap()).collect()
}

fn fields(events: &[Value], keys: &[&str]) -> Value {
    events.iter().map(|event| keys.iter().map(|key| event[key].clone()).collect::<Value>()).collect()
}

#[test]
fn a_proposal_and_then_its_run_are_each_told_once() {
    let mut machine = with_an_empty_broker(0);
    let mut events = [false, false].map(|applies| told(&mut machine, applies)).concat();
    machine.pause = Some(Pause::default());
    events.extend(told(&mut machine, false));
    machine.pause = None;
    events.extend([false, true, true].map(|applies| told(&mut machine, applies)).concat());
    assert_eq!(
        fields(&events, &["version", "cluster_id", "event", "run", "partitions", "by", "success"]),
        json!([
            [1, "c1", "plan_proposed", null, 4, null, null],
            [1, "c1", "run_started", 1, 4, "pass", null],
            [1, "c1", "run_ended", 1, null, null, true],
        ])
    );
    assert_eq!(events.iter().filter_map(|event| event["id"].as_str()).collect::<BTreeSet<_>>().len(), 3);
    assert_eq!(events[2]["move_counts"]["done"], 4);
    let lines: Vec<_> = events[2]["text"].as_str().unwrap().lines().collect();
    assert_eq!(lines[..2], ["Ballast: Run 1 is done: every partition is in place and in sync.", "```"]);
    assert!(lines[2].starts_with(&format!("Cluster c1, from Ballast process {}", std::process::id())), "{lines:?}");
    assert_eq!(lines[3..], ["Moves: 4 done; 80.0 MiB copied.", "```"]);
}

#[test]
fn a_run_that_a_crash_left_needs_a_person_if_no_pass_takes_it_up_and_does_not_start_twice() {
    let mut machine = with_an_empty_broker(0);
    machine.world.after(8 * SECOND, |world| world.crash_at_call = Some(world.calls + 1));
    let events = [true, false, false, true].map(|applies| fields(&told(&mut machine, applies), &["event", "reason"]));
    assert_eq!(
        json!(events),
        json!([[["run_started", null]], [["person_needed", "interrupted_run"]], [], [["run_ended", null]]])
    );
}

#[test]
fn disks_that_no_move_relieves_need_a_person_once() {
    let sketch = Sketch::brokers(&[""; 3], 100 * MIB).partition("t", &[1, 2, 3], 88 * MIB);
    let mut machine = Machine::new(World::new(&sketch.build(), Rng::with_seed(0)));
    let events = [true; 3].map(|applies| told(&mut machine, applies)).concat();
    assert_eq!(fields(&events, &["event", "reason"]), json!([["person_needed", "out_of_reach"]]));
}

#[test]
fn a_run_that_fails_in_pass_after_pass_is_told_once_and_so_is_its_end() {
    let mut machine = with_an_empty_broker(0);
    machine.world.after(8 * SECOND, |world| world.journal_is_full = true);
    let events = [true; 3].map(|applies| told(&mut machine, applies)).concat();
    assert_eq!(machine.history.iter().filter(|pass| pass.failure.is_some()).count(), 3);
    assert_eq!(fields(&events, &["event", "run"]), json!([["run_started", 1], ["run_failed", 1]]));
    assert!(events[1]["failure"].is_string() && events[1]["clean"] == false, "{}", events[1]);
    machine.world.journal_is_full = false;
    assert_eq!(fields(&told(&mut machine, true)[..1], &["event", "run"]), json!([["run_ended", 1]]));
}
