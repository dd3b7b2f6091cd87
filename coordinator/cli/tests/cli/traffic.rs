//! Traffic in `status`, `plan` and the page, and `plan demote`.

use ballast_test_support::Sketch;
use insta::assert_snapshot;
use serde_json::json;

use crate::Scratch;

const MIB: u64 = 1 << 20;

/// Broker 4 is new. `hottest` is the write rate of one partition, in MiB/s.
fn scaled_out(hottest: u64) -> Scratch {
    let mut sketch = Sketch::brokers(&[""; 4], 1_000_000 * MIB);
    for (number, list) in [[1, 2], [2, 3], [3, 1]].iter().cycle().take(12).enumerate() {
        let rate = if number == 0 { hottest } else { 2 } * MIB;
        sketch = sketch.partition("hot", list, 5_000 * MIB).busy("hot", rate, 2 * rate);
        sketch = sketch.partition("cold", list, 40_000 * MIB).busy("cold", 0, 0);
    }
    let mut snapshot = sketch.build();
    // Retention keeps the disks as they are.
    for topic in &mut snapshot.topics {
        topic.keeping = Some(ballast_model::Keeping { ms: Some(1000), ..Default::default() });
    }
    let scratch = Scratch::new();
    scratch.write("s.json", &json!(snapshot).to_string());
    scratch
}

#[test]
fn status_shows_the_traffic_and_suggests_one_plan_that_evens_it() {
    let scratch = scaled_out(2);
    assert_snapshot!("status", scratch.run("status --snapshot s.json --top 0").exits(0).stdout);
    let status = scratch.run("status --snapshot s.json --json").exits(0).json();
    let new = json!({"bytes_per_second": 0, "over_mean": 0.0, "side": "below"});
    assert_eq!((&status["traffic"]["even"], &status["traffic"]["brokers"][3]["outbound"]), (&json!(false), &new));
    let planned = scratch.paste(status["next_command"].as_str().unwrap()).exits(0).stdout;
    assert_snapshot!("plan", planned.split("\nTo run it").next().unwrap());
    let traffic = &scratch.run("check plan.json --snapshot s.json --json").exits(0).json()["traffic"];
    assert_eq!(traffic["brokers"][3]["inbound"]["after"]["bytes_per_second"], 12 * MIB);
    scratch.run("report --snapshot s.json --plan plan.json -o page.html").exits(0);
    assert!(["id=\"traffic\"", "id=\"traffic-after\""].iter().all(|id| scratch.read("page.html").contains(id)));
}

#[test]
fn a_plan_that_leaves_traffic_uneven_says_why_and_exits_3() {
    let scratch = scaled_out(40);
    let text = scratch.run("plan --snapshot s.json --traffic").exits(3).stdout;
    assert!(text.contains("Traffic left uneven") && text.contains("hot-0 alone"), "{text}");
    let plan = scratch.run("plan --snapshot s.json --traffic --json").exits(3).json();
    assert_eq!(
        (&plan["falls_short"], &plan["traffic_shortfalls"][0]["cause"]),
        (&json!(true), &json!("partition_too_large"))
    );
}

#[test]
fn rates_from_offsets_make_no_forecast_and_leaders_that_stand_in_are_pointed_out() {
    let scratch = scaled_out(2);
    let mut snapshot = ballast_model::Snapshot::from_json(&scratch.read("s.json")).unwrap();
    for partition in snapshot.topics.iter_mut().flat_map(|topic| &mut topic.partitions) {
        partition.writes.as_mut().unwrap().from_offsets = true;
        partition.leader = partition.brokers().min();
    }
    scratch.write("s.json", &json!(snapshot).to_string());
    let status = scratch.run("status --snapshot s.json --json").exits(0).json();
    let found = [&status["disks"][0]["growth_bytes_per_second"], &status["traffic"]["led_elsewhere_partitions"]];
    assert_eq!(found, [&json!(null), &json!(8)]);
    assert!(!status["risks"].to_string().contains("skewed_leadership"), "{status}");
    let slow = scratch.run("plan --snapshot s.json --traffic --throttle 1MiB/s --json").json();
    assert_eq!(slow["findings"][0]["rule"], "outruns_throttle");
    scratch.run("plan --snapshot s.json --horizon 1h").refuses(2, "only the agents measure them");
}

#[test]
fn a_demotion_copies_nothing_and_names_a_broker_that_exists() {
    let scratch = scaled_out(2);
    let plan = scratch.run("plan demote 2 --snapshot s.json --json").exits(0).json();
    assert_eq!(
        [&plan["kind"], &plan["copied_bytes"], &plan["leaders"][1]["after"]],
        [&json!("demote"), &json!(0), &json!(0)]
    );
    scratch.run("plan demote 9 --snapshot s.json").refuses(2, "9");
    scratch.run("plan demote 2 --max-bytes 1GB --snapshot s.json").refuses(2, "copies nothing");
}
