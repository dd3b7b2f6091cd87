//! Clusters whose answers can be worked out by hand.

use ballast_model::{BrokerId, Bytes, Keeping, Pool, Rate, Replica, Snapshot, TopicPartition, UnlistedReplica, Writes};
use serde_json::{Value, json};

use super::{GIB, answers, each, even, with_min_isr};
use crate::Scratch;
use crate::advice::sick::kill;
use crate::page::{holding, showing};

const SIX: [&str; 6] = ["a", "b", "c", "a", "b", "c"];
const DAY: u64 = 86_400;

/// Each broker holds 360 GiB.
fn roomy() -> Snapshot {
    with_min_isr(even(&SIX, 3, 36, 20), 2)
}

/// Each partition gains about this many GiB a day.
fn growing(mut snapshot: Snapshot, gib: f64) -> Snapshot {
    let rate = Rate((gib * GIB as f64 / DAY as f64) as u64);
    for partition in &mut snapshot.topics[0].partitions {
        partition.writes = Some(Box::new(Writes { rate, ..Writes::default() }));
    }
    snapshot
}

/// The text, unwrapped.
fn words(snapshot: &Snapshot) -> String {
    holding(snapshot).run("capacity --snapshot s.json").exits(0).stdout.replace('\n', " ")
}

fn days(said: &Value) -> u64 {
    (said["seconds_until_hard_limit"].as_u64().unwrap() + DAY / 2) / DAY
}

#[test]
fn a_roomy_cluster_survives_every_loss_and_can_spare_a_broker_of_each_rack() {
    let said = answers(&roomy(), "");
    assert_eq!(each(&said["losses"], "rack"), json!(["a", "b", "c", null]));
    assert_eq!(each(&said["losses"], "brokers"), json!([[1, 4], [2, 5], [3, 6], [1]]));
    assert_eq!(each(&said["losses"], "repair_fits"), json!([true, true, true, true]));
    assert_eq!(each(&said["losses"], "fullest_percent_after_repair"), json!([56.0, 56.0, 54.0, 72.0]));
    assert_eq!((&said["removable_brokers"], &said["seconds_until_hard_limit"]), (&json!([4, 5, 6]), &Value::Null));
    assert_eq!(answers(&roomy(), "--max-used 70")["removable_brokers"], json!([]));
    assert_eq!(answers(&roomy(), "--exclude-broker 6")["removable_brokers"], json!([4, 5]));
}

#[test]
fn the_headline_names_every_loss_whose_repair_does_not_fit() {
    let said = words(&with_min_isr(even(&SIX, 3, 36, 35), 2));
    assert!(said.contains("a full repair does not fit for rack a, rack b, rack c"), "{said}");
}

#[test]
fn the_drain_runs_as_printed_beside_a_configuration() {
    let scratch = holding(&roomy());
    scratch.write("c.toml", "max-used = 85\nhorizon = '1h'\nexclude-topic = 't'\nmax-moves = 1");
    let said = scratch.run("capacity --snapshot s.json --config c.toml --max-used 75 --json").exits(0).json();
    assert_eq!(said["losses"][0]["repair_copied_bytes"], 720 * GIB);
    let plan = scratch.paste(&format!("{} --json", said["drain"]["command"].as_str().unwrap())).exits(0).json();
    assert_eq!(plan["copied_bytes"], 1080 * GIB);
}

#[test]
fn without_racks_or_with_one_only_a_broker_can_be_lost() {
    let none = answers(&with_min_isr(even(&[""; 3], 3, 3, 10), 2), "");
    assert_eq!(each(&none["losses"], "rack"), json!([null]));
    assert_eq!(none["losses"][0]["repair_fits"], false, "three replicas need three brokers");
    assert!(none["why_none_removable"].to_string().contains("replication factor"));
    assert!(none["notes"].to_string().contains("No broker names a rack"));

    let one = answers(&with_min_isr(even(&["a"; 4], 3, 4, 10), 2), "");
    assert_eq!(each(&one["losses"], "offline_partitions"), json!([4, 0]));
    assert_eq!(each(&one["losses"], "repair_fits"), json!([false, true]));
}

#[test]
fn the_worst_broker_is_the_one_with_an_only_replica_however_little_it_holds() {
    let worst = answers(&even(&SIX, 3, 6, 20).partition("lone", &[5], 1).build(), "")["losses"][3].take();
    assert_eq!(
        [&worst["brokers"], &worst["offline_partitions"], &worst["repair_fits"]],
        [&json!([5]), &json!(1), &json!(true)]
    );
}

#[test]
fn what_rests_on_an_unknown_size_is_unknown() {
    let mut snapshot = growing(roomy(), 1.0);
    snapshot.brokers.iter_mut().for_each(|broker| broker.disks[0].capacity_bytes = None);
    let said = answers(&snapshot, "");
    assert_eq!(each(&said["losses"], "repair_fits"), json!([null, null, null, null]));
    assert_eq!(each(&said["losses"], "offline_partitions"), json!([0, 0, 0, 0]));
    assert_eq!((&said["removable_brokers"], &said["forecast"]), (&json!([]), &Value::Null));
}

#[test]
fn a_loss_comes_on_top_of_a_dead_broker_and_nothing_is_retired_meanwhile() {
    let mut snapshot = roomy();
    kill(&mut snapshot, BrokerId(6));
    let said = answers(&snapshot, "");
    assert_eq!(each(&said["losses"], "under_min_isr_partitions"), json!([18, 18, 0, 12]));
    assert_eq!(said["removable_brokers"], json!([]));
    assert!(holding(&snapshot).run("capacity --snapshot s.json").stdout.starts_with("Broker 6 dead.\n"));
}

#[test]
fn a_dead_broker_is_no_reason_to_buy_disks() {
    let mut snapshot = growing(with_min_isr(even(&SIX[..3], 3, 10, 65), 2), 0.0);
    kill(&mut snapshot, BrokerId(2));
    let said = answers(&snapshot, "");
    assert_eq!([&said["forecast"], &said["seconds_until_hard_limit"]], [&Value::Null; 2]);
    assert!(words(&snapshot).contains("Some replicas are down."));
}

#[test]
fn a_broker_that_is_kept_empty_is_named() {
    let said = answers(&with_min_isr(even(&SIX, 3, 1, 20), 2), "--keep-empty 6");
    assert!(said["notes"].to_string().contains("by --keep-empty: broker 6."), "{said}");
}

#[test]
fn a_running_move_stops_no_repair_and_its_brokers_are_not_retired() {
    let mut snapshot = roomy();
    let moving = &mut snapshot.topics[0].partitions[0];
    moving.replicas.push(Replica::on(BrokerId(6)));
    (moving.adding, moving.removing) = (vec![BrokerId(6)], vec![BrokerId(3)]);
    let said = answers(&snapshot, "");
    assert_eq!(each(&said["losses"], "repair_fits"), json!([true, true, true, true]));
    assert_eq!(said["removable_brokers"], json!([4, 5]));
}

#[test]
fn an_observer_is_not_in_sync_and_its_repair_is_for_other_tools() {
    let mut snapshot = with_min_isr(even(&SIX, 3, 1, 20), 2);
    let partition = &mut snapshot.topics[0].partitions[0];
    partition.observers = partition.isr.split_off(2);
    let said = answers(&snapshot, "");
    assert_eq!(each(&said["losses"], "under_min_isr_partitions"), json!([1, 1, 0, 1]));
    assert_eq!(each(&said["losses"], "repair_fits"), json!([null, null, null, null]));
}

#[test]
fn a_tiered_replica_is_repaired_at_the_size_that_it_grows_to() {
    let mut snapshot = even(&[""; 4], 3, 1, 500).tiered("t", 90).skipping_uploaded().other(4, 0, 100 * GIB).build();
    let loss = answers(&snapshot, "")["losses"][0].take();
    assert_eq!((&loss["repair_copied_bytes"], &loss["fullest_percent_after_repair"]), (&json!(50 * GIB), &json!(60.0)));
    snapshot.brokers[3].disks[0].used_bytes = Some(Bytes(450 * GIB));
    assert_eq!(answers(&snapshot, "")["losses"][0]["repair_fits"], false);
}

#[test]
fn the_next_in_sync_replica_takes_over_the_readers() {
    let sketch =
        even(&["a", "b", "c", "a"], 3, 1, 1).busy("t", 100, 1000).partition("t", &[2, 3, 4], GIB).busy("t", 10, 50);
    let loss = answers(&sketch.build(), "")["losses"][0].take();
    let outbound = json!({"broker": 2, "bytes_per_second_before": 70, "bytes_per_second_after": 1100 + 60});
    assert_eq!(loss["busiest_outbound"], outbound);
}

#[test]
fn growth_gives_a_date_and_whole_brokers_for_each_rack() {
    // 720 GiB a rack, and 18 more a day, until 1800.
    let scratch = holding(&growing(roomy(), 0.5));
    let said = scratch.run("capacity --snapshot s.json --json").exits(0).json();
    assert_eq!((days(&said), &said["forecast"]["plan"]["lasts"]), (60, &json!(true)));
    let additions = &said["forecast"]["additions"];
    assert_eq!([each(additions, "rack"), each(additions, "broker_count")], [json!(["a", "b", "c"]), json!([1, 1, 1])]);
    assert_eq!((additions[0]["least_bytes"].as_u64().unwrap() + GIB / 2) / GIB, 600);
    insta::assert_snapshot!(scratch.run("capacity --snapshot s.json").exits(0).stdout);
}

#[test]
fn a_small_rack_that_holds_a_replica_of_everything_fills_first() {
    let sketch = (0..10)
        .fold(even(&SIX[..5], 3, 0, 0), |it, number| it.partition("t", &[[1, 2, 3], [4, 5, 3]][number % 2], 60 * GIB));
    let said = answers(&growing(sketch.build(), 1.0), "--horizon 40d");
    assert_eq!((days(&said), &said["forecast"]["first_rack"]), (30, &json!("c")));
    assert_eq!(each(&said["forecast"]["additions"], "rack"), json!(["c"]));
}

#[test]
fn disks_that_share_their_free_space_last_only_as_long_as_it_does() {
    let mut snapshot = growing(roomy(), 0.5);
    // A rack's two disks have 180 GiB of room between them, and gain 18 a day.
    for broker in &mut snapshot.brokers {
        let id = broker.rack.clone().unwrap();
        broker.disks[0].pool = Some(Pool { id, capacity_bytes: Bytes::gib(1000), used_bytes: Bytes::gib(720) });
    }
    let said = answers(&snapshot, "");
    assert_eq!((days(&said), &said["forecast"]["plan"]), (10, &Value::Null));
    assert_eq!(each(&said["forecast"]["additions"], "broker_count"), json!([2, 2, 2]));
}

#[test]
fn a_cordoned_disk_is_no_room_to_grow_into() {
    let mut snapshot = growing(roomy(), 0.5);
    for disk in snapshot.brokers[3..].iter_mut().flat_map(|broker| &mut broker.disks) {
        disk.cordoned_dirs = disk.log_dirs.clone();
    }
    assert_eq!(days(&answers(&snapshot, "")), 10);
}

#[test]
fn a_headline_says_what_it_leaves_out() {
    let mut snapshot = growing(roomy(), 0.0);
    assert!(words(&snapshot).starts_with("Every partition stays"));
    snapshot.topics[0].min_isr = None;
    snapshot.topics[0].partitions[1..].iter_mut().for_each(|partition| partition.writes = None);
    let said = words(&snapshot);
    assert!(said.starts_with("As far as is known, every partition stays"), "{said}");
    assert!(said.contains("That leaves out the growth of 35 partitions with no rate."), "{said}");
}

#[test]
fn the_repair_of_a_broker_that_holds_hidden_topics_is_not_known_to_fit() {
    let mut snapshot = roomy();
    let hidden = UnlistedReplica { log_dir: "/data/0".into(), name: TopicPartition::new("hidden", 0), bytes: None };
    snapshot.brokers[0].disks[0].unlisted.push(hidden);
    let said = answers(&snapshot, "");
    assert_eq!(each(&said["losses"], "repair_fits").as_array().unwrap()[..3], [Value::Null, json!(true), json!(true)]);
    assert!(said["notes"].to_string().contains("Topics that ACLs hide have replicas on broker 1."), "{said}");
    assert!(words(&snapshot).starts_with("As far as is known, every partition stays"));
}

#[test]
fn retention_levels_a_cluster_off() {
    let mut snapshot = growing(roomy(), 1.0);
    snapshot.topics[0].keeping = Some(Keeping { bytes: Some(Bytes::gib(30)), ..Keeping::default() });
    let said = answers(&snapshot, "");
    assert_eq!((&said["seconds_until_hard_limit"], &said["forecast"]["additions"]), (&Value::Null, &json!([])));
    assert_eq!(said["forecast"]["levels_off_at_percent"].as_f64().unwrap().round(), 54.0);
}

#[test]
fn a_cluster_over_the_limit_needs_no_rates_to_be_told_what_to_add() {
    let said = answers(&even(&SIX[..3], 3, 10, 95).build(), "");
    assert_eq!(said["seconds_until_hard_limit"], 0);
    assert_eq!(each(&said["forecast"]["additions"], "broker_count"), json!([1, 1, 1]));
}

#[test]
fn flags_that_cannot_be_met_are_refused() {
    let scratch = Scratch::new();
    scratch.run("capacity --snapshot s.json --horizon 30d").refuses(2, "--horizon needs write rates");
    scratch.run("capacity --snapshot s.json --exclude-broker 9").refuses(2, "no broker 9");
    scratch.run("capacity --snapshot s.json --max-used 95").refuses(2, "above the hard limit");
}

#[test]
fn the_page_has_the_answers_unless_it_is_about_a_plan() {
    let scratch = holding(&roomy());
    scratch.run("plan --snapshot s.json -o plan.json").exits(0);
    let has_section =
        |flags| scratch.run(&format!("report --snapshot s.json -o - {flags}")).stdout.contains("id=\"capacity\"");
    assert_eq!(["--plan plan.json", "--plan plan.json --with-capacity"].map(has_section), [false, true]);

    scratch.run("report --snapshot s.json -o capacity.html").exits(0);
    let mut browser = showing(&scratch, "capacity.html");
    let row = browser.rows("#capacity").remove(0);
    assert_eq!([&row[..5], &row[6..]].concat(), ["rack a", "0", "0", "yes", "720.0 GiB", "56.0%"]);
    assert_eq!(json!(browser.texts("#capacity pre")), json!([answers(&roomy(), "")["drain"]["command"]]));
    assert_eq!(browser.overflow_at(400), json!([]));
}
