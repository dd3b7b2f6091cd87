//! No view of a plan leaves harm unsaid, or lets a plan that falls short pass for a success.
#![allow(clippy::unwrap_used)]

use ballast_model::{BrokerId, Plan, Snapshot};
use ballast_test_support::Sketch;
use insta::assert_snapshot;
use serde_json::json;

use crate::Scratch;
use crate::page::{holding, showing};

const GIB: u64 = 1 << 30;

/// Three brokers at 72% lead four partitions each, and a fourth has just joined.
fn grown() -> Snapshot {
    let list = |first: i32| [0, 1, 2].map(|step| (first + step) % 3 + 1);
    let sketch = Sketch::brokers(&[""; 4], 1000 * GIB);
    (0..12).fold(sketch, |sketch, first| sketch.partition("t", &list(first), 60 * GIB)).build()
}

/// Broker 1 has one partition to give, and broker 3 is at `percent` with files that no plan moves.
fn with_full_bystander(percent: u64) -> Scratch {
    let sketch = Sketch::brokers(&[""; 3], 1000 * GIB).partition("t", &[1], 100 * GIB);
    holding(&sketch.other(3, 0, percent * 10 * GIB).build())
}

/// The text with its lines joined, since a terminal wraps them.
fn flowing(text: &str) -> String {
    text.replace("\\\n", "").split_whitespace().collect::<Vec<_>>().join(" ")
}

/// What `check`, a dry run, `report` and the page's card say of `p.json`. The card must not be ticked off.
fn other_views(scratch: &Scratch) -> [String; 4] {
    let text = |line: &str| flowing(&scratch.run(&format!("{line} --snapshot s.json")).exits(0).stdout);
    let told = text("report --plan p.json -o p.html").replace("Wrote p.html. ", "");
    let mut browser = showing(scratch, "p.html");
    assert_eq!(browser.evaluate("document.querySelector('#plan').className"), "card warn");
    [
        text("check p.json"),
        text("apply p.json --dry-run"),
        told,
        browser.texts("#plan .finding span + span, #plan h2").join(" "),
    ]
}

#[test]
fn a_broker_that_will_lead_nothing_is_named_with_a_cure_that_does_what_is_said() {
    let scratch = holding(&grown());
    assert_snapshot!(scratch.run("plan --snapshot s.json --timeout 9s -o p.json").exits(0).stdout);
    let cure = scratch.run("plan --snapshot s.json -o p.json --json").exits(0).json()["leader_cure"].take();
    assert_eq!(cure["reaches"], json!([{"broker": 4, "leads": 3}]));

    let after = holding(&grown().after(&Plan::from_json(&scratch.read("p.json")).unwrap()));
    let words: Vec<String> = serde_json::from_value(cure["command"].clone()).unwrap();
    let line = words[1..].join(" ").replace("--bootstrap-server HOST:PORT", "--snapshot s.json");
    assert_eq!(after.run(&format!("{line} --json")).exits(0).json()["leaders"][3]["after"], 3);
    let again = flowing(&after.run("plan --snapshot s.json").exits(0).stdout);
    assert!(
        again.ends_with("3 partitions by the plan below, which copies nothing: ballast plan leaders --snapshot s.json -o leaders.json"),
        "{again}"
    );
}

#[test]
fn the_cure_keeps_the_exclusions_and_is_not_named_where_it_would_not_help() {
    let cure = |scratch: Scratch, flags: &str| {
        let report = scratch.run(&format!("plan --snapshot s.json --json {flags}")).json();
        assert!(report["leaders"].as_array().unwrap().iter().any(|it| it["only_follows"] == true));
        report["leader_cure"]["command"].clone()
    };
    let words = cure(holding(&grown()), "--exclude-broker 1 --exclude-topic x*");
    let flags = ["--exclude-topic", "x*", "--exclude-broker", "1", "-o", "leaders.json"];
    assert_eq!(words.as_array().unwrap()[5..], flags);
    assert_eq!(cure(holding(&Sketch::brokers(&["", ""], 1000).partition("t", &[1, 2], 10).build()), ""), json!(null));
}

#[test]
fn a_move_that_takes_an_only_replica_is_marked_in_every_view() {
    let scratch = with_full_bystander(10);
    let report = scratch.run("plan drain 1 --snapshot s.json -o p.json --json").exits(0).json();
    assert_eq!((&report["moves"][0]["takes"], &report["cross_rack_bytes"]), (&json!("only_replica"), &json!(null)));
    for line in ["plan drain 1", "check p.json", "apply p.json --dry-run"] {
        let text = flowing(&scratch.run(&format!("{line} --snapshot s.json")).exits(0).stdout);
        for words in ["1 move takes a partition's only replica", "broker 2 only replica", "AFTER 1 1 0 2 0 1 3 0 0"] {
            assert!(text.contains(words), "{text}");
        }
    }
    scratch.run("report --plan p.json -o p.html --snapshot s.json").exits(0);
    let mut browser = showing(&scratch, "p.html");
    assert_eq!(browser.texts("#moves .mark"), ["only replica"]);
    assert_eq!(browser.rows("#leaders")[1], ["Broker 2", "0", "1"]);
}

#[test]
fn a_job_that_leaves_a_disk_above_the_hard_limit_says_so_in_every_headline() {
    let (scratch, harm) = (with_full_bystander(129), "but broker 3 stays at 129.0%, above the hard limit of 90.0%.");
    let text = flowing(&scratch.run("plan drain 1 --snapshot s.json -o p.json").exits(0).stdout);
    assert!(text.starts_with(&format!("This plan empties broker 1 with 1 move, {harm}")), "{text}");
    other_views(&scratch).iter().for_each(|view| assert!(view.contains(harm), "{view}"));
    assert_eq!(showing(&scratch, "p.html").texts("#verdict .next h3"), ["What to do"]);
}

#[test]
fn a_settled_or_excluded_disk_above_the_hard_limit_is_not_nothing_to_do() {
    let scratch = holding(&Sketch::brokers(&[""; 2], 1000).other(1, 0, 903).other(2, 0, 880).build());
    for flags in ["", "--exclude-broker 1"] {
        let text = flowing(&scratch.run(&format!("plan --snapshot s.json {flags}")).stdout);
        let (headline, rest) = text.split_once(" Fullest ").unwrap();
        assert!(headline.starts_with("This plan is empty") && headline.contains("at 90.3%, above the hard"), "{text}");
        assert!(rest.starts_with("90.3%"), "{text}");
    }
}

#[test]
fn an_empty_plan_does_not_take_a_deletion_for_a_move_in_flight() {
    let scratch = holding(&Sketch::brokers(&[""; 2], 1000).deleting(1, 0, 300).build());
    let text = flowing(&scratch.run("plan --snapshot s.json").exits(0).stdout);
    assert!(
        text.starts_with("Nothing to do: every disk is settled once Kafka has freed what it is deleting."),
        "{text}"
    );
}

#[test]
fn a_plan_that_falls_short_says_so_in_every_view_and_keeps_the_advice() {
    let scratch = Scratch::new();
    let text = flowing(&scratch.run("plan --snapshot s.json --max-moves 1 -o p.json").exits(3).stdout);
    assert!(text.contains("of what is needed (") && !text.contains("floor"), "{text}");
    other_views(&scratch).iter().for_each(|view| assert!(view.contains("falls short: it leaves"), "{view}"));
    assert!(showing(&scratch, "p.html").texts("#verdict .next pre")[0].starts_with("ballast plan"));
    assert_eq!(scratch.run("check p.json --snapshot s.json --json").exits(0).json()["falls_short"], true);
}

#[test]
fn a_horizon_that_was_given_up_is_in_every_headline() {
    let scratch = Scratch::new();
    scratch.run("plan --snapshot s.json -o p.json").exits(0);
    let mut plan: serde_json::Value = serde_json::from_str(&scratch.read("p.json")).unwrap();
    plan["ballast"]["summary"]["asked_horizon_seconds"] = json!(7200);
    scratch.write("p.json", &plan.to_string());
    let opening = "This plan falls short: a horizon of 2h cannot be met, so it goes by today's sizes.";
    other_views(&scratch).iter().for_each(|view| assert!(view.starts_with(opening), "{view}"));
}

#[test]
fn an_outage_comes_first_in_every_kind_of_plan_and_every_view() {
    let sketch = Sketch::brokers(&[""; 4], 1000).partition("lost", &[4], 10).partition("t", &[1, 2], 10);
    let mut snapshot = sketch.build();
    snapshot.brokers[3].alive = false;
    snapshot.topics[0].partitions[0].leader = None;
    assert_eq!(snapshot.topics[0].partitions[0].isr, [BrokerId(4)]);
    let scratch = holding(&snapshot);
    let kinds = ["repair", "drain 1", "leaders", "replication t 3", "move t-0 --from 2", "--max-used 80 -o p.json"];
    let plans = kinds.map(|kind| flowing(&scratch.run(&format!("plan {kind} --snapshot s.json")).stdout));
    for view in plans.iter().chain(&other_views(&scratch)) {
        let opening = view.split("lan").next().unwrap().to_lowercase();
        assert!(
            opening.contains("offline") && opening.contains("broker 4") && !view.contains("Nothing to do"),
            "{view}"
        );
    }
    assert!(plans[5].contains("ballast status --snapshot s.json"), "{}", plans[5]);
    assert_eq!(
        scratch.run("check p.json --snapshot s.json --json").exits(0).json()["outage"]["dead_brokers"],
        json!([4])
    );
}

#[test]
fn brokers_to_drain_may_be_listed_with_commas_and_count_as_the_fullest() {
    let scratch = holding(&Sketch::brokers(&[""; 5], 1000).partition("t", &[1, 2], 800).build());
    let text = |sites: &str| scratch.run(&format!("plan drain {sites} --snapshot s.json")).exits(0).stdout;
    assert!(text("1 2").contains("Fullest  80.0% before"), "{}", text("1 2"));
    ["1,2", "1, 2", "1,2,1"].into_iter().for_each(|sites| assert_eq!(text(sites), text("1 2")));
    assert_eq!(text("1:/data/0,2:/data/0"), text("1:/data/0 2:/data/0"));
    assert_eq!(text("1:/data/0,2"), text("1:/data/0 2"));
    scratch.run("plan drain 1,x --snapshot s.json").refuses(2, "\"x\" is not a broker id");
    scratch.run("plan drain , --snapshot s.json").refuses(2, "is not a broker id");

    scratch.write("s.json", &scratch.read("s.json").replace("/data/0", "/data,2"));
    assert!(text("1:/data,2").starts_with("This plan empties broker 1 /data,2 with 1 move."));
}

#[test]
fn the_page_runs_a_plan_by_the_limit_that_it_judged_it_by() {
    let scratch = Scratch::new();
    scratch.run("plan --snapshot s.json -o p.json").exits(0);
    scratch.run("report --snapshot s.json --plan p.json --hard-limit 93 -o p.html").exits(0);
    assert!(showing(&scratch, "p.html").texts("#plan pre")[0].ends_with(" --hard-limit 93"));
}
