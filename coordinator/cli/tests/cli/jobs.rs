//! `plan repair`, `drain`, `replication` and `leaders`.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::{EXAMPLE, Scratch};

/// The example, with `change` made to its brokers and to each of its partitions.
#[expect(clippy::unwrap_used, reason = "a test helper")]
fn example_with(dead: &[u64], change: impl Fn(&mut Value)) -> Scratch {
    let mut snapshot: Value = serde_json::from_str(EXAMPLE).unwrap();
    let is_dead = |id: &Value| dead.contains(&id.as_u64().unwrap());
    for broker in snapshot["brokers"].as_array_mut().unwrap() {
        broker["alive"] = json!(!is_dead(&broker["id"]));
    }
    for topic in snapshot["topics"].as_array_mut().unwrap() {
        for partition in topic["partitions"].as_array_mut().unwrap() {
            partition["isr"].as_array_mut().unwrap().retain(|id| !is_dead(id));
            partition["leader"] = partition["isr"][0].clone();
            change(partition);
        }
    }
    let scratch = Scratch::new();
    scratch.write("s.json", &snapshot.to_string());
    scratch
}

#[test]
fn status_leads_to_a_repair_that_says_what_found_no_room() {
    let scratch = example_with(&[2], |_| ());
    let status = scratch.run("status --snapshot s.json --json").exits(0).json();
    assert_eq!(status["next_command"], "ballast plan repair --snapshot s.json -o plan.json");
    assert_snapshot!(scratch.run("plan repair --snapshot s.json --hard-limit 75 -o plan.json").exits(3).stdout);
    let report = scratch.run("plan repair --snapshot s.json --hard-limit 75 --json -o plan.json").exits(3).json();
    assert_eq!((&report["reaches_goal"], &report["stock_commands"]), (&json!(false), &json!([])));
    assert!(report["unplanned"][0]["reason"].is_string());
}

#[test]
fn the_brake_exits_1_until_it_is_forced() {
    let scratch = example_with(&[2, 5], |_| ());
    scratch.run("plan repair --snapshot s.json -o p.json").refuses(1, "all of rack b");
    assert!(!scratch.path("p.json").exists());
    scratch.run("plan repair --force --snapshot s.json --hard-limit 75 -o p.json").exits(3);
    scratch.run("check p.json --snapshot s.json").exits(0);
}

#[test]
fn a_drained_disk_is_draining_in_the_plan_and_in_its_check() {
    let scratch = Scratch::new();
    assert_snapshot!(scratch.run("plan drain 6 --snapshot s.json --hard-limit 100 -o p.json").exits(0).stdout);
    let report = scratch.run("check p.json --snapshot s.json --json").exits(0).json();
    assert_eq!((&report["disks"][5]["broker"], &report["disks"][5]["state"]), (&json!(6), &json!("draining")));
}

#[test]
fn verify_lists_what_is_left_on_a_drained_broker() {
    let scratch = Scratch::new();
    scratch.run("plan drain 6 --snapshot s.json --hard-limit 100 -o p.json").exits(0);
    assert!(scratch.run("verify p.json --snapshot s.json").exits(5).stdout.contains("Do not stop broker 6 yet"));
    let proof = &scratch.run("verify p.json --snapshot s.json --json").exits(5).json()["drained"][0];
    assert_eq!((&proof["broker"], &proof["can_stop"]), (&json!(6), &json!(false)));
    assert!(proof["replicas"][0]["topic"].is_string() && proof["replicas"][0]["state"] == "staying", "{proof}");
}

#[test]
fn a_lower_factor_lists_the_replicas_that_it_drops() {
    assert_snapshot!(Scratch::new().run("plan replication clicks 2 --snapshot s.json").exits(0).stdout);
}

#[test]
fn an_election_is_a_change_even_where_the_list_is_in_place() {
    let scratch = example_with(&[], |partition| {
        if partition["id"] == 0 {
            partition["leader"] = partition["isr"][1].clone();
        }
    });
    assert_snapshot!(scratch.run("plan leaders --snapshot s.json -o p.json").exits(0).stdout);
    let preview = scratch.run("apply p.json --dry-run --snapshot s.json").exits(0).stdout;
    assert!(preview.contains("evens out the leaders") && preview.contains("elects"), "{preview}");
    assert!(!preview.contains("already in place"), "{preview}");
}

#[test]
fn an_empty_plan_says_why() {
    let scratch = Scratch::new();
    // The example's fullest disk is above the default limit.
    let text = |line| scratch.run(&format!("{line} --hard-limit 96")).exits(0).stdout;
    assert!(text("plan repair --snapshot s.json").starts_with("Nothing to do: no replica is on a dead broker"));
    assert!(
        text("plan repair --racks --snapshot s.json").starts_with("Nothing to do: every partition that is in sync")
    );
    assert!(text("plan replication clicks 3 --snapshot s.json").starts_with("Nothing to do: every partition has"));
}

#[test]
fn what_makes_no_sense_for_a_job_is_refused() {
    let scratch = Scratch::new();
    for (line, cause) in [
        ("repair --retention-topic clicks --retention-time 1h", "a repair deletes no records"),
        ("drain 1 --exclude-topic clicks", "a drain takes every topic"),
        ("drain 1 --exclude-broker 1", "both drained and excluded"),
        ("drain 1:", "names no log dir"),
        ("drain 1:/nowhere", "/var/lib/kafka"),
        ("drain 9", "no broker 9"),
        ("replication clicks 0", "from 1 to 6"),
        ("replication clicks 2 --retention-by-config", "deletes no records"),
        ("leaders --max-bytes 1GB", "copies nothing"),
    ] {
        scratch.run(&format!("plan {line} --snapshot s.json")).refuses(2, cause);
    }
}
