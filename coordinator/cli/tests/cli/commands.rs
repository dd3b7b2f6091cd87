use std::collections::BTreeSet;

use crate::{EXAMPLE, Scratch};

#[test]
fn the_status_of_the_example_fits_80_columns_but_for_its_commands() {
    let ran = Scratch::new().run("status --snapshot s.json").exits(0);
    assert_eq!(ran.stdout.lines().find(|line| line.len() > 80 && !line.contains("rm -r")), None);
    assert_eq!(ran.stderr, "");
    insta::assert_snapshot!(ran.stdout);
}

#[test]
fn the_command_that_status_suggests_runs_with_the_same_goal() {
    let scratch = Scratch::new();
    let status = scratch.run("status --snapshot s.json --max-used 85 --json").exits(0).json();
    let next = status["next_command"].as_str().unwrap().strip_prefix("ballast ").unwrap();
    assert_eq!(scratch.run(&format!("{next} --json")).exits(0).json()["band"], status["band"]);
    assert!(scratch.path("plan.json").exists());
}

#[test]
fn the_example_gets_a_short_plan_that_passes_check() {
    let scratch = Scratch::new();
    let plan = scratch.run("plan --snapshot s.json -o p.json --json").exits(0).json();
    assert!((2..=8).contains(&plan["moves"].as_array().unwrap().len()), "{plan}");
    let verdict = scratch.run("check p.json --snapshot s.json --json").exits(0).json();
    assert_eq!((&verdict["settled"], &verdict["findings"]), (&true.into(), &serde_json::json!([])));
}

#[test]
fn every_command_prints_one_versioned_object_for_json() {
    let scratch = Scratch::new();
    for line in ["status", "snapshot -o t.json", "plan -o p.json", "check p.json"] {
        assert_eq!(scratch.run(&format!("--json --snapshot s.json {line}")).exits(0).json()["version"], 1, "{line}");
    }
}

#[test]
fn a_plan_that_falls_short_is_written_and_exits_3() {
    let scratch = Scratch::new();
    scratch.run("plan --snapshot s.json --max-moves 1 -o p.json").exits(3);
    assert_eq!(scratch.run("check p.json --snapshot s.json --json").json()["moves"].as_array().unwrap().len(), 1);
}

#[test]
fn a_flag_repeated_on_both_sides_of_a_command_word_counts_twice() {
    let scratch = Scratch::new();
    scratch
        .run("--exclude-broker 4 plan --snapshot s.json move clicks-0 --from 2 --exclude-broker 6 -o p.json")
        .exits(0);
    let plan = ballast_model::Plan::from_json(&scratch.read("p.json")).unwrap();
    let excluded: BTreeSet<_> = plan.info.unwrap().options.exclude_brokers.iter().map(|id| id.0).collect();
    assert_eq!(excluded, [4, 6].into());
}

#[test]
fn plan_move_exits_3_only_if_a_replica_stays() {
    let scratch = Scratch::new();
    scratch.run("plan move clicks-0 clicks-0 --from 2 --snapshot s.json").exits(0);
    scratch.run("plan move clicks-0 clicks-2 --from 2 --snapshot s.json --hard-limit 60").exits(3);
}

#[test]
fn check_judges_by_the_stored_options_unless_a_flag_overrides_them() {
    let scratch = Scratch::new();
    scratch.run("plan --snapshot s.json --max-used 80 --hard-limit 88 -o p.json").exits(0);
    let stored = scratch.run("check p.json --snapshot s.json --json").exits(0).json();
    assert_eq!((&stored["band"]["high_percent"], &stored["hard_limit_percent"]), (&80.0.into(), &88.0.into()));
    scratch.run("check p.json --snapshot s.json --tolerance 5 --hard-limit 30").exits(5);
}

#[test]
fn a_hand_written_file_that_overfills_a_disk_exits_5() {
    let scratch = Scratch::new();
    scratch.write("p.json", r#"{"partitions": [{"topic": "clicks", "partition": 1, "replicas": [5, 4, 2]}]}"#);
    assert!(scratch.run("check p.json --snapshot s.json").exits(5).stdout.contains("hard limit"));
}

#[test]
fn a_snapshots_warnings_go_to_standard_error() {
    let scratch = Scratch::new();
    scratch.write("s.json", &EXAMPLE.replacen('{', r#"{"warnings": ["broker 3 has no agent"],"#, 1));
    let ran = scratch.run("status --snapshot s.json").exits(0);
    assert_eq!(ran.stderr, "warning: broker 3 has no agent\n");
    assert!(!ran.stdout.contains("has no agent"));
}

#[test]
fn capacity_applies_to_a_snapshot_file() {
    let status = Scratch::new().run("status --snapshot s.json --capacity 2=900GiB --json").exits(0).json();
    let disk = status["disks"].as_array().unwrap().iter().find(|disk| disk["broker"] == 2).unwrap();
    assert_eq!(disk["capacity_bytes"], 900_u64 << 30);
}
