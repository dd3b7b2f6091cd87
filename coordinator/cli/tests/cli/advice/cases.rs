//! One story for each kind of advice.

use ballast_model::{BrokerId, Keeping, Rate, Snapshot, Writes};
use ballast_test_support::Sketch;
use serde_json::json;

use super::sick::kill;
use super::{Cluster, GIB, percents, text};

fn brokers(count: usize) -> Sketch {
    Sketch::brokers(&vec![""; count], 1000 * GIB)
}

/// Fills each broker up to that many gibibytes with other files.
fn filled(sketch: Sketch, levels: &[u64]) -> Snapshot {
    let mut snapshot = sketch.build();
    for (broker, &level) in snapshot.brokers.iter_mut().zip(levels) {
        broker.disks[0].used_bytes = Some(ballast_model::Bytes::gib(level));
    }
    snapshot
}

fn words(output: &str) -> String {
    output.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Broker 1 follows one partition that fits nowhere, and leads two that would.
fn needs_leaders_moved() -> Snapshot {
    let sketch = brokers(4).partition("big", &[2, 1], 640 * GIB).partition("led", &[1], 150 * GIB);
    filled(sketch.partition("led", &[1], 150 * GIB), &[940, 640, 400, 400])
}

#[test]
fn where_leaders_must_move_the_first_suggestion_and_the_fix_say_so() {
    let cluster = Cluster::new(needs_leaders_moved());
    let command = "ballast plan --move-leaders --snapshot s.json -o plan.json";
    assert_eq!(cluster.status()["next_command"], command);
    let said = words(&cluster.run("status").stdout);
    assert!(said.contains("With --move-leaders, a plan takes broker 1 /data/0 from 94.0% to 64.0%"), "{said}");
    let said = words(&cluster.run("plan").exits(3).stdout);
    assert!(said.contains(&format!("Fix: With --move-leaders: 64.0%. {command}")), "{said}");
    assert!(!said.contains("retention"), "{said}");
}

#[test]
fn moving_leaders_is_not_advised_where_no_leader_would_fit() {
    let cluster = Cluster::new(filled(brokers(2).partition("led", &[1], 800 * GIB), &[800, 400]));
    let said = words(&cluster.run("plan --max-used 70").exits(3).stdout);
    assert!(said.contains("Moving leaders would not cure it. The smallest replica that would do"), "{said}");
}

#[test]
fn no_limit_is_raised_for_moves_that_change_nothing() {
    let dust = |sketch: Sketch, _| sketch.partition("tiny", &[2, 1], 1 << 20);
    let cluster = Cluster::new((0..200).fold(brokers(4).partition("big", &[1], 950 * GIB), dust).build());
    assert_eq!(cluster.status()["suggestions"], json!([]), "neither the dust, nor all of it onto another disk");
    let plan = cluster.plan("");
    assert_eq!((&plan["moves"], &plan["shortfalls"][0]["fix"]), (&json!([]), &json!(null)));
    assert!(text(&plan["shortfalls"][0]["remedy"]).contains("big-0 (950.0 GiB)"), "{plan}");
}

#[test]
fn leaders_are_left_alone_where_followers_end_the_danger() {
    let sketch = brokers(4).partition("followed", &[2, 1], 200 * GIB).partition("led", &[1], 100 * GIB);
    let cluster = Cluster::new(filled(sketch, &[940, 600, 500, 500]));
    assert_eq!(cluster.status()["next_command"], "ballast plan --snapshot s.json -o plan.json");
}

#[test]
fn the_lowest_hard_limit_that_does_the_job_is_named_and_none_above_95() {
    let followers = |sketch: Sketch, id: i32| sketch.partition("t", &[2 + id % 3, 1], 5 * GIB);
    let sketch = (0..30).fold(brokers(4), followers);
    let cluster = Cluster::new(filled(sketch.clone(), &[980, 910, 910, 910]));
    assert_eq!(cluster.status()["next_command"], "ballast plan --hard-limit 93 --snapshot s.json -o plan.json");
    assert_eq!(cluster.plan("")["shortfalls"][0]["fix"]["flags"], json!(["--hard-limit", "93"]));

    let hopeless = Cluster::new(filled(sketch, &[990, 950, 950, 950]));
    assert_eq!(hopeless.status()["suggestions"], json!([]));
    let said = words(&hopeless.run("status").stdout);
    assert!(said.contains("Add brokers, or enlarge the disks. As a last resort"), "{said}");
}

#[test]
fn a_disk_just_over_the_limit_of_a_full_cluster_gets_a_ceiling_below_it() {
    let cluster = Cluster::new(filled(brokers(3).partition("t", &[2, 1], 15 * GIB), &[903, 870, 850]));
    let plan = cluster.follow(text(&cluster.status()["next_command"]));
    assert_eq!(percents(&cluster.snapshot.after(&plan))[0], 88.8);
}

#[test]
fn advice_keeps_the_configured_exclusions_and_lifts_none() {
    let cluster = Cluster::new(needs_leaders_moved());
    cluster.scratch.write("b.toml", "exclude-topic = ['led']\n");
    let said = cluster.run("status --config b.toml").stdout + &cluster.run("plan --config b.toml").stdout;
    assert!(!said.contains("ballast plan --") && !said.contains("xclude fewer"), "{said}");

    cluster.scratch.write("b.toml", "exclude-broker = [3]\nhorizon = '2h'\n");
    let status = cluster.run("status --json --config b.toml").json();
    let after = cluster.snapshot.after(&cluster.follow(text(&status["next_command"])));
    assert_eq!(percents(&after), [79.0, 64.0, 40.0, 55.0]);
}

/// Every partition gains 3.5 GiB an hour, so in a day no disk has room.
fn outgrowing() -> Snapshot {
    let sketch = (0..12).fold(brokers(4), |sketch, id| sketch.partition("t", &[2 + id % 3, 1], 20 * GIB));
    let mut snapshot = filled(sketch, &[940, 700, 700, 700]);
    let writes = Writes { rate: Rate(1 << 20), ..Writes::default() };
    snapshot.topics[0].partitions.iter_mut().for_each(|it| it.writes = Some(Box::new(writes.clone())));
    snapshot
}

#[test]
fn a_horizon_out_of_reach_gives_way_to_the_longest_that_is_not() {
    let cluster = Cluster::new(outgrowing());
    let said = words(&cluster.run("plan --horizon 24h -o plan.json").exits(3).stdout);
    assert!(said.contains("cannot be met"), "{said}");
    let plan = cluster.written_plan();
    assert_eq!(plan.info.as_ref().unwrap().options.horizon_seconds, Some(5 * 3600));
    assert!(percents(&cluster.snapshot.after(&plan))[0] <= 82.0);
    assert!(!cluster.run("plan --horizon 5h").stdout.contains("cannot be met"));
    assert!(cluster.run("plan --horizon 6h").exits(3).stdout.contains("cannot be met"));

    let status = cluster.status();
    assert_eq!(status["next_command"], "ballast plan --horizon 5h --snapshot s.json -o plan.json");
    assert!(text(&status["suggestions"][0]["text"]).contains("Forecast: a disk is still full in"), "{status}");
}

#[test]
fn a_drain_that_fits_only_today_is_planned_without_its_horizon() {
    let mut snapshot = outgrowing();
    snapshot.brokers.iter_mut().for_each(|broker| broker.disks[0].other_growth = Some(Rate(4 << 30)));
    let cluster = Cluster::new(snapshot);
    cluster.run("plan drain 1 --horizon 24h -o plan.json").exits(3);
    let plan = cluster.written_plan();
    assert_eq!((plan.reassignments().count(), plan.info.unwrap().options.horizon_seconds), (12, None));
}

#[test]
fn a_job_that_lacks_room_is_told_the_limit_that_gives_it() {
    let cluster = Cluster::new(filled(brokers(3).partition("t", &[2, 1], 50 * GIB), &[500, 500, 875]));
    let plan = cluster.plan("drain 1");
    assert!(plan["notes"].to_string().contains("With --hard-limit 93, there is room for 1 more partition."), "{plan}");
    assert!(!plan["unplanned"].to_string().contains("--hard-limit"), "{plan}");
}

#[test]
fn no_records_of_a_compacted_or_internal_topic_are_offered_for_deletion() {
    for is_internal in [false, true] {
        let sketch = brokers(3).partition("state", &[2, 1], 700 * GIB).partition("state", &[3, 2], GIB);
        let mut snapshot = filled(sketch.partition("state", &[3, 2], GIB), &[950, 950, 950]);
        snapshot.topics[0].internal = is_internal;
        snapshot.topics[0].keeping = (!is_internal).then(|| Keeping { compacted: true, ..Keeping::default() });
        let full = Cluster::new(snapshot.clone());
        snapshot.brokers[2].disks[0].used_bytes = Some(ballast_model::Bytes::gib(400));
        for cluster in [full, Cluster::new(snapshot)] {
            let (status, plan) = (words(&cluster.run("status").stdout), words(&cluster.run("plan").stdout));
            for said in [&status, &plan] {
                assert!(said.contains("log cleaner") && said.contains("state-0"), "{said}");
                assert!(["retention", "more partitions", "delete "].iter().all(|it| !said.contains(it)), "{said}");
            }
        }
    }
}

#[test]
fn force_is_named_only_with_the_brakes_warning_and_never_to_a_script() {
    let mut snapshot = brokers(5).partition("t", &[1, 4], GIB).partition("t", &[2, 5], GIB).build();
    [4, 5].into_iter().for_each(|id| kill(&mut snapshot, BrokerId(id)));
    let cluster = Cluster::new(snapshot);
    let (status, said) = (cluster.status(), words(&cluster.run("status").stdout));
    assert_eq!((said.matches("--force").count(), &status["next_command"]), (1, &json!(null)));
    assert!(said.starts_with("Brokers 4, 5 dead.") && said.contains("They may well come back"), "{said}");
    assert_eq!(cluster.follow(text(&status["suggestions"][0]["command"])).reassignments().count(), 2);
}

#[test]
fn a_repair_that_has_nowhere_to_go_is_not_suggested() {
    let mut snapshot = brokers(3).partition("t", &[1, 2, 3], GIB).build();
    kill(&mut snapshot, BrokerId(3));
    let said = words(&Cluster::new(snapshot).run("status").stdout);
    assert!(said.contains("No repair is possible now") && !said.contains("plan repair"), "{said}");
}

#[test]
fn check_exits_3_only_for_what_cannot_wait() {
    let code = |levels: &[u64], min_isr, dead: &[i32]| {
        let mut snapshot = filled(brokers(4).partition("t", &[2, 3], GIB), levels);
        snapshot.topics[0].min_isr = Some(min_isr);
        dead.iter().for_each(|&id| kill(&mut snapshot, BrokerId(id)));
        let cluster = Cluster::new(snapshot);
        cluster.run("status").exits(0);
        cluster.run("status --check").code.unwrap()
    };
    assert_eq!([code(&[900], 1, &[]), code(&[], 1, &[3]), code(&[], 2, &[4])], [0; 3]);
    assert_eq!([code(&[901], 1, &[]), code(&[], 2, &[3]), code(&[], 1, &[2, 3])], [3; 3]);
}

#[test]
fn a_plan_for_a_shorter_horizon_says_which_disk_it_leaves_to_fill() {
    let sketch = brokers(3).partition("resting", &[3, 1], 180 * GIB).partition("hot", &[2], GIB);
    let mut snapshot = filled(sketch, &[880, 500, 690]);
    for (topic, rate) in snapshot.topics.iter_mut().zip([4608 << 10, 0]) {
        topic.partitions[0].writes = Some(Box::new(Writes { rate: Rate(rate), ..Writes::default() }));
    }
    let said = words(&Cluster::new(snapshot).run("plan --horizon 24h --max-used 70").exits(3).stdout);
    assert!(said.contains("broker 2 /data/0 is full in 20h 13m, sooner than any disk is without it"), "{said}");
}

#[test]
fn a_plan_that_lacks_room_says_what_is_about_to_be_freed() {
    let sketch = brokers(3).partition("t", &[2, 1], 100 * GIB).other(3, 0, 600 * GIB);
    let plan = Cluster::new(sketch.deleting(3, 0, 250 * GIB).build()).plan("drain 1");
    assert!(text(&plan["notes"][0]).starts_with("Kafka is about to free 250.0 GiB"), "{plan}");
}
