//! Plans that cut retention, on snapshots with history.
#![allow(clippy::unwrap_used)]

use ballast_model::{History, Snapshot, Tiering};
use ballast_test_support::Sketch;
use insta::assert_snapshot;
use serde_json::json;

use crate::Scratch;

const CUT: &str = "--snapshot s.json --retention-topic logs --retention-time 3h";
const MOVE: &str = "plan move logs-0 --from 2";

/// Brokers 1 and 2 are 95% full, with ten hours of `logs`.
fn cluster(change: impl FnOnce(&mut History)) -> Snapshot {
    let sketch = Sketch::brokers(&["a", "b", "b"], 100 << 30).partition("other", &[1, 2], 5 << 30);
    let sketch = (0..3).fold(sketch, |sketch, _| sketch.partition("logs", &[1, 2], 30 << 30));
    let mut snapshot = sketch.segmented("logs", 10).build();
    change(snapshot.topics.iter_mut().find_map(|topic| topic.history.as_mut()).unwrap());
    snapshot
}

fn scratch(change: impl FnOnce(&mut History)) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("s.json", &serde_json::to_string(&cluster(change)).unwrap());
    scratch
}

/// Plans a move with a cut, and saves the cluster as it is later as `later.json`.
fn planned(flags: &str, later: impl FnOnce(&mut History)) -> Scratch {
    let scratch = scratch(|_| {});
    scratch.run(&format!("{MOVE} {CUT} -o p.json {flags}")).exits(0);
    scratch.write("later.json", &serde_json::to_string(&cluster(later)).unwrap());
    scratch
}

fn read_up_to(offset: i64) -> impl FnOnce(&mut History) {
    move |history| history.partitions.iter_mut().for_each(|it| it.committed = [("billing".into(), offset)].into())
}

#[test]
fn a_move_with_a_cut_shows_what_goes_and_who_holds_it_back() {
    assert_snapshot!(scratch(read_up_to(45)).run(&format!("{MOVE} {CUT} -o p.json")).exits(0).stdout);
}

#[test]
fn a_trim_by_config_shows_what_every_partition_loses() {
    let scratch = scratch(|_| {});
    let plan = scratch.run(&format!("plan trim {CUT} --retention-by-config --max-used 80 -o p.json")).exits(0);
    assert_snapshot!(plan.stdout);
    assert!(scratch.run("check p.json --snapshot s.json").exits(0).stdout.contains("It cuts 1 topic."));
    let preview = scratch.run("apply p.json --snapshot s.json --dry-run").exits(0).stdout;
    assert!(preview.starts_with("This plan cuts 1 topic, and breaks no rule."), "{preview}");
    assert!(scratch.run("verify p.json --snapshot s.json").exits(0).stdout.contains("judges only the moves"));
}

#[test]
fn a_trim_aims_at_the_hard_limit_and_says_when_it_cannot_get_there() {
    let view = scratch(|_| {}).run(&format!("plan trim {CUT} --hard-limit 85 -o p.json --json")).exits(0).json();
    assert_eq!((&view["kind"], &view["wave_count"], &view["settled"]), (&json!("trim"), &json!(0), &json!(true)));
    assert_eq!((&view["band"]["high_percent"], &view["stock_commands"]), (&json!(85.0), &json!([])));
    assert_eq!(view["apply_command"].as_array().unwrap().last().unwrap(), "--allow-deleting-data");

    let unread = scratch(read_up_to(0));
    assert!(unread.run(&format!("plan trim {CUT}")).exits(3).stdout.contains("--ignore-group billing"));
    unread.run(&format!("plan trim {CUT} --ignore-group billing")).exits(0);
}

#[test]
fn the_json_of_a_cut_gives_its_savings_and_only_files_that_have_moves() {
    let view = scratch(|_| {}).run(&format!("{MOVE} {CUT} -o p.json --split-waves --json")).exits(0).json();
    assert_eq!(view["copied_bytes"].as_u64().unwrap() + view["saved_bytes"].as_u64().unwrap(), 30 << 30);
    let [commands] = &view["stock_commands"].as_array().unwrap()[..] else { panic!("{view}") };
    assert!(commands["execute"].as_array().unwrap().contains(&json!("p.wave-2.json")));
    assert_snapshot!(format!("{:#}", json!({"cuts": view["cuts"], "saved_seconds": view["saved_seconds"]})));
}

#[test]
fn kafkas_tool_is_pointed_at_the_first_file_that_has_moves() {
    let text = scratch(|_| {}).run(&format!("{MOVE} {CUT} -o p.json --split-waves")).exits(0).stdout;
    assert!(text.contains("-file p.wave-2.json") && !text.contains("-file p.json"), "{text}");
    assert!(text.contains("The tool makes no cut") && !text.contains("  4. "), "{text}");
}

#[test]
fn a_preview_shows_a_cut_as_reduced_or_skipped_once_a_group_is_behind() {
    let preview = "apply p.json --snapshot later.json --dry-run";
    let behind = planned("", read_up_to(20));
    assert_snapshot!(behind.run(preview).exits(0).stdout);
    behind.run("check p.json --snapshot later.json").exits(5);

    let compacted = planned("", |history| history.cleanup_policy = "compact".into());
    assert!(compacted.run(preview).exits(0).stdout.contains("It will be skipped: the topic is compacted"));
    let cut = &compacted.run(&format!("{preview} --json")).json()["cuts"][0];
    assert_eq!((&cut["outlook"], &cut["freed_bytes"]), (&json!("skipped"), &json!(0)));
}

#[test]
fn a_later_preview_shows_that_a_time_limit_by_config_now_takes_more() {
    let scratch = planned("--retention-by-config", |history| history.seen_at += jiff::SignedDuration::from_hours(2));
    let keep_from = |file: &str| {
        let view = scratch.run(&format!("apply p.json --snapshot {file} --dry-run --json")).exits(0).json();
        view["cuts"][0]["partitions"][0]["keep_from"].as_i64().unwrap()
    };
    assert_eq!(keep_from("later.json"), keep_from("s.json") + 20);
}

#[test]
fn a_tiered_cut_is_rough_and_loses_nothing() {
    let text = scratch(|history| history.tiering = Tiering::On).run(&format!("plan trim {CUT}")).exits(0).stdout;
    for words in ["local.retention.ms", "(rough)", "Loses  Nothing", "Deletes  no records"] {
        assert!(text.contains(words) && !text.contains("OFFSETS"), "{words}: {text}");
    }
}

#[test]
fn yes_alone_never_applies_a_cut_and_the_cluster_is_not_even_looked_for() {
    let scratch = planned("", |_| {});
    scratch.run("apply p.json --yes").refuses(2, "--allow-deleting-data");
    scratch.run("apply p.json --yes --allow-deleting-data --cut-timeout 1m").refuses(2, "no cluster is named");
}

#[test]
fn retention_flags_that_make_no_sense_are_refused() {
    let scratch = scratch(|_| {});
    for (line, cause) in [
        ("plan --retention-time 1h", "add --retention-topic"),
        ("plan --retention-topic logs", "needs a limit"),
        ("plan --retention-topic logs --retention-time 1h --retention-size 1GiB", "two limits"),
        ("plan --retention-topic logs --retention-time 0s", "no records at all"),
        ("plan --retention-topic logs --retention-size 0B", "no records at all"),
        ("plan --retention-topic logs --retention-time -1", "--retention-time"),
        ("plan --retention-topic nope --retention-time 1h", "no topic matches"),
        ("plan --ignore-group billing", "only shape a cut"),
        ("plan --retention-by-config", "only shape a cut"),
        ("plan trim", "what it may delete"),
        ("plan trim --retention-topic logs --retention-time 1h --tolerance 3", "--max-used"),
        ("plan trim --retention-topic * --retention-time 1h --include-topic logs", "a trim makes no moves"),
        ("snapshot -o t.json --retention-time 1h", "add --retention-topic"),
        ("snapshot -o t.json --retention-topic logs", "live cluster"),
    ] {
        scratch.run(&format!("{line} --snapshot s.json")).refuses(2, cause);
    }
}
