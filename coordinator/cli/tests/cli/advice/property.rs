//! On sick clusters, every suggested command does what was said, and no flag that would help goes unnamed.

use std::collections::BTreeSet;

use ballast_model::{Plan, Snapshot};
use serde_json::Value;

use super::{Cluster, items, number, sick};

/// What a person might try by hand.
const BY_HAND: [&str; 7] = [
    "",
    "--max-used 80",
    "--max-used 90",
    "--move-leaders",
    "--move-leaders --max-used 85",
    "--hard-limit 95",
    "--move-leaders --hard-limit 95",
];
const SITUATIONS: [&str; 7] =
    ["--move-leaders", "--hard-limit", "--horizon", "repair", "replication", "fix", "no relief"];

#[test]
fn every_suggestion_does_what_it_says_and_no_helpful_flag_goes_unnamed() {
    let variable = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (first, seeds) = (variable("SICK_FIRST", 0), variable("SICK_SEEDS", 18));
    let mut seen = BTreeSet::new();
    for seed in first..first + seeds {
        println!("seed {seed}");
        let cluster = Cluster::new(sick::cluster(seed));
        let status = cluster.status();
        let relieved = follow_suggestions(&cluster, &status, &mut seen);
        follow_risks(&cluster, &status, &mut seen);
        follow_fixes(&cluster, &mut seen);
        nothing_by_hand_does_better(&cluster, relieved.as_ref().unwrap_or(&cluster.snapshot));
    }
    let missed: Vec<_> = SITUATIONS.iter().filter(|it| !seen.contains(*it) && seeds >= 18).collect();
    assert!(missed.is_empty(), "no seed reached {missed:?}");
}

fn note(command: &str, seen: &mut BTreeSet<&'static str>) {
    seen.extend(SITUATIONS.iter().filter(|word| command.contains(*word)));
}

/// Returns the cluster after the suggested rebalance, if there is one.
fn follow_suggestions(cluster: &Cluster, status: &Value, seen: &mut BTreeSet<&'static str>) -> Option<Snapshot> {
    let mut relieved = None;
    for suggestion in items(&status["suggestions"]) {
        let (command, disk) = (super::text(&suggestion["command"]), &suggestion["disk"]);
        let plan = cluster.follow(command);
        note(command, seen);
        if disk.is_null() {
            assert_reaches(super::text(&suggestion["text"]), &plan);
            continue;
        }
        let after = cluster.snapshot.after(&plan);
        assert_percent(&after, &disk["broker"], number(&disk["after_percent"]), command);
        assert_percent(&cluster.snapshot, &disk["broker"], number(&disk["before_percent"]), command);
        assert_ne!(disk["before_percent"], disk["after_percent"], "{suggestion}");
        relieved = Some(after);
    }
    seen.extend(relieved.is_none().then_some("no relief"));
    relieved
}

fn follow_risks(cluster: &Cluster, status: &Value, seen: &mut BTreeSet<&'static str>) {
    for risk in items(&status["risks"]) {
        for (position, command) in items(&risk["commands"]).iter().map(super::text).enumerate() {
            let plan = cluster.follow(command);
            note(command, seen);
            if position == 0 && !command.contains("--racks") {
                assert_reaches(super::text(&risk["reaches"]), &plan);
            }
        }
    }
}

fn follow_fixes(cluster: &Cluster, seen: &mut BTreeSet<&'static str>) {
    for shortfall in items(&cluster.plan("")["shortfalls"]) {
        let said = format!("{} {}", shortfall["blocked_by"], shortfall["remedy"]);
        assert!(!(said.contains("compacted-") && said.contains("retention")), "{said}");
        let Some(command) = shortfall["fix"]["command"].as_str() else {
            assert!(!shortfall["remedy"].to_string().contains("--"), "an untried flag: {shortfall}");
            continue;
        };
        let (reached, was) = (number(&shortfall["fix"]["used_percent"]), number(&shortfall["used_percent"]));
        assert_percent(&cluster.snapshot.after(&cluster.follow(command)), &shortfall["broker"], reached, command);
        assert_eq!(reached < was, shortfall["side"] == "above", "{shortfall}");
        seen.insert("fix");
    }
}

/// A plan by hand may leave less on a disk that the suggestion leaves over the limit, but only at another's cost, or
/// by too little to be worth a more drastic flag.
fn nothing_by_hand_does_better(cluster: &Cluster, relieved: &Snapshot) {
    let excess =
        |snapshot: &Snapshot| super::percents(snapshot).iter().map(|it| (it - 90.0).max(0.0)).collect::<Vec<_>>();
    let squares = |excess: &[f64]| excess.iter().map(|it| it * it).sum::<f64>();
    let (before, left) = (excess(&cluster.snapshot), excess(relieved));
    for flags in BY_HAND.iter().filter(|_| squares(&left) > 0.0) {
        cluster.plan(&format!("{flags} -o plan.json"));
        let by_hand = excess(&cluster.snapshot.after(&cluster.written_plan()));
        let is_missed = |disk: usize| {
            let is_untouched = left[disk] >= before[disk] && by_hand[disk] < left[disk] - 0.2;
            is_untouched || by_hand[disk] == 0.0 && left[disk] > 0.0 && !flags.contains("--hard-limit")
        };
        let does_better = squares(&by_hand) < squares(&left) && (0..left.len()).any(is_missed);
        assert!(!does_better, "`{flags}` takes {before:?} to {by_hand:?}, and the suggestion to {left:?}");
    }
}

fn assert_reaches(said: &str, plan: &Plan) {
    let partitions = format!("changes {} partition", plan.reassignments().count());
    assert!(said.contains(&partitions), "{said:?}, but it {partitions}(s)");
}

fn assert_percent(snapshot: &Snapshot, broker: &Value, said: f64, command: &str) {
    let real = super::percents(snapshot)[number(broker) as usize - 1];
    assert!((real - said).abs() < 0.01, "`{command}`: broker {broker} is at {real}, not {said}");
}
