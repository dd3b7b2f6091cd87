//! What an operator reads about a plan and about a check.

use ballast_check::check;
use ballast_diagnose::Assessment;
use ballast_model::{
    BrokerId, Bytes, Cause, Move, Options, Origin, Percent, Place, Plan, PlanInfo, PlanKind, Reason, Reassignment,
    Shortfall, Side, Snapshot, Summary,
};
use ballast_render::{CommandFlags, PlanFiles, Style, plan_json, plan_text, verdict_json, verdict_text};
use ballast_test_support::Sketch;
use insta::assert_snapshot;

const GIB: u64 = 1 << 30;

fn entry(name: &str, brokers: &[i32], last_dir: Option<&str>) -> Reassignment {
    let mut entry =
        Reassignment::to_brokers(name.parse().expect("a partition"), brokers.iter().copied().map(BrokerId).collect());
    entry.log_dirs[brokers.len() - 1] = last_dir.map(Into::into);
    entry
}

/// Dresses entries as the planner would, with figures from the checker.
fn planned(snapshot: &Snapshot, waves: Vec<Vec<Reassignment>>, shortfalls: Vec<Shortfall>) -> Plan {
    let (mut plan, options) = (Plan { waves, info: None }, Options::default());
    let verdict = check(snapshot, &plan, &options);
    let origins = verdict.copies.iter().filter_map(|copy| {
        let (partition, from, bytes) = (snapshot.partition(&copy.partition)?, copy.from.clone()?, copy.bytes?);
        let step = Move {
            from: from.log_dir.is_some().then_some(from),
            to: Place { broker: copy.to.broker, log_dir: copy.to.log_dir.clone()? },
            copied_bytes: bytes,
            freed_bytes: bytes,
            reason: Reason::SourceAboveBand,
        };
        let (name, replicas) = (copy.partition.clone(), partition.brokers().collect());
        Some(Origin {
            name,
            topic_id: None,
            replicas,
            leader: partition.leader,
            moves: vec![step],
            elect: false,
            stuck: Vec::new(),
        })
    });
    let summary = Summary {
        asked_horizon_seconds: None,
        traffic_shortfalls: Vec::new(),
        band: verdict.band,
        moves: verdict.copies.len(),
        copied_bytes: verdict.copied_bytes,
        floor_bytes: verdict.floor_bytes,
        estimated_seconds: verdict.estimated_seconds,
        notes: shortfalls.iter().take(1).map(|_| "The largest topic is orders.".to_owned()).collect(),
        shortfalls,
        unplanned: Vec::new(),
    };
    let (origins, summary) = (origins.collect(), Some(summary));
    plan.info = Some(PlanInfo {
        cuts: Vec::new(),
        kind: PlanKind::Rebalance,
        options,
        cluster_id: None,
        planned_at: None,
        summary,
        origins,
    });
    plan
}

fn only_leaders(broker: i32, used: f64, gib: u64) -> Shortfall {
    Shortfall {
        fix: None,
        disk: Place { broker: BrokerId(broker), log_dir: "/data/0".into() },
        side: Side::Above,
        used_percent: Percent(used),
        outside_bytes: Bytes::gib(gib),
        cause: Cause::OnlyLeaders,
        blocked_by: "Only leaders are left on it.".to_owned(),
        remedy: "Allow them to move with --move-leaders.".to_owned(),
    }
}

fn files(written: &[&str]) -> PlanFiles {
    let written = written.iter().map(Into::into).collect();
    PlanFiles { written, flags: CommandFlags::default().with([("--bootstrap-server", "kafka-1:9092")]) }
}

fn assessed<T>(snapshot: &Snapshot, plan: &Plan, view: impl Fn(&Assessment<'_>) -> T) -> T {
    let verdict = check(snapshot, plan, &Options::default());
    let options = plan.info.as_ref().map(|info| info.options.clone()).unwrap_or_default();
    view(&Assessment::new(snapshot, plan, &verdict, &options).with_leader_cure())
}

fn show(snapshot: &Snapshot, plan: &Plan, files: &PlanFiles) -> String {
    within_80_columns(assessed(snapshot, plan, |it| plan_text(it, files, Style::default())))
}

fn show_check(snapshot: &Snapshot, plan: &Plan) -> String {
    let options = Options::default();
    let verdict = check(snapshot, plan, &options);
    within_80_columns(verdict_text(&Assessment::new(snapshot, plan, &verdict, &options), Style::default()))
}

fn within_80_columns(text: String) -> String {
    assert_eq!(text.lines().find(|line| line.chars().count() > 80), None, "{text}");
    text
}

fn one_full_broker() -> (Snapshot, Plan) {
    let snapshot = Sketch::brokers(&["a", "b", "b"], 1000 * GIB)
        .partition("orders", &[1, 2], 250 * GIB)
        .partition("clicks", &[1, 2], 100 * GIB)
        .other(1, 0, 200 * GIB)
        .other(2, 0, 570 * GIB)
        .other(3, 0, 180 * GIB)
        .build();
    let plan =
        planned(&snapshot, vec![vec![entry("orders-0", &[1, 3], None), entry("clicks-0", &[1, 3], None)]], vec![]);
    (snapshot, plan)
}

fn several_disks() -> Snapshot {
    Sketch::brokers(&["a", "a", "b"], 1000 * GIB)
        .broker("b", &[1000 * GIB, 1000 * GIB])
        .partition("orders", &[1, 3], 300 * GIB)
        .partition("orders", &[2, 4], 200 * GIB)
        .partition("audit", &[1, 4], 400 * GIB)
        .partition("audit", &[2], 520 * GIB)
        .other(3, 0, 500 * GIB)
        .other(4, 0, 100 * GIB)
        .other(4, 1, 100 * GIB)
        .build()
}

fn in_two_waves(snapshot: &Snapshot) -> Plan {
    let waves =
        vec![vec![entry("audit-0", &[1, 4], Some("/data/1"))], vec![entry("orders-0", &[1, 4], Some("/data/0"))]];
    planned(snapshot, waves, vec![only_leaders(2, 72.0, 66), only_leaders(1, 70.0, 46)])
}

#[test]
fn a_simple_plan_names_no_trap_that_does_not_apply() {
    let (snapshot, plan) = one_full_broker();
    assert_snapshot!(show(&snapshot, &plan, &files(&["plan.json"])));
}

#[test]
fn a_partial_plan_in_waves_says_what_is_left_and_what_to_beware_of() {
    let snapshot = several_disks();
    assert_snapshot!(show(&snapshot, &in_two_waves(&snapshot), &PlanFiles::default()));
}

#[test]
fn split_waves_are_run_in_turn_and_paths_are_quoted() {
    let snapshot = several_disks();
    let mut files = files(&["my plan.json", "plan-2.json"]);
    files.flags = files.flags.with([("--command-config", "a;b")]);
    let text = show(&snapshot, &in_two_waves(&snapshot), &files);
    assert_snapshot!(text[text.find("Wrote").unwrap()..]);
}

#[test]
fn a_busy_cluster_needs_additional() {
    let (mut snapshot, _) = one_full_broker();
    snapshot.topics[0].partitions[0].removing = vec![BrokerId(2)];
    let plan = planned(&snapshot, vec![vec![entry("orders-0", &[1, 3], None)]], vec![]);
    assert!(show(&snapshot, &plan, &files(&[])).contains("--additional"));
}

#[test]
fn a_plan_with_an_error_gets_no_commands() {
    let (snapshot, _) = one_full_broker();
    let plan = planned(&snapshot, vec![vec![entry("orders-0", &[3, 2], None)]], vec![]);
    let (text, verdict) = (show(&snapshot, &plan, &files(&["p"])), check(&snapshot, &plan, &Options::default()));
    assert!(text.starts_with("Do not run") && !text.contains("--execute"), "{text}");
    assert_eq!(
        plan_json(&Assessment::new(&snapshot, &plan, &verdict, &Options::default()), &files(&["p"]))["stock_commands"],
        serde_json::json!([])
    );
}

#[test]
fn an_empty_plan_says_why() {
    let even = Sketch::brokers(&["", ""], 1000 * GIB).partition("orders", &[1, 2], 500 * GIB);
    let stuck = even.clone().partition("audit", &[1], 300 * GIB).build();
    let mut unmeasured = even.clone().build();
    unmeasured.brokers.iter_mut().for_each(|broker| broker.disks[0].capacity_bytes = None);
    let cases = [(even.build(), vec![]), (stuck, vec![only_leaders(1, 80.0, 100)]), (unmeasured, vec![])];
    let texts =
        cases.map(|(snapshot, left)| show(&snapshot, &planned(&snapshot, vec![], left), &files(&["plan.json"])));
    assert_snapshot!(texts.join("\n=====\n"));
}

#[test]
fn a_long_name_stacks_the_moves_instead_of_overflowing() {
    let topic = "payments.settlement.events.enriched.eu-west-1.v2";
    let snapshot = Sketch::brokers(&["", "", ""], 1000 * GIB).partition(topic, &[1, 2], GIB).build();
    let plan = planned(&snapshot, vec![vec![entry(&format!("{topic}-0"), &[1, 3], None)]], vec![]);
    let text = show(&snapshot, &plan, &files(&[]));
    assert!(
        text.contains(&format!("  {topic}-0 (1.0 GiB)\n      broker 2 -> broker 3, source above band\n")),
        "{text}"
    );
}

#[test]
fn three_hundred_brokers_and_five_thousand_moves_are_capped_unless_all_is_asked_for() {
    let (mut sketch, mut entries) = (Sketch::brokers(&[""; 300], 1000 * GIB), Vec::new());
    for number in 0..5000 {
        let leader = 1 + number % 100;
        sketch = sketch.partition("events", &[leader, leader + 100], 10 * GIB);
        entries.push(entry(&format!("events-{number}"), &[leader, leader + 200], None));
    }
    let snapshot = sketch.build();
    let plan = planned(&snapshot, vec![entries], (1..=100).map(|broker| only_leaders(broker, 50.0, 116)).collect());
    assert_snapshot!(show(&snapshot, &plan, &files(&["plan.json"])));
    let verdict = check(&snapshot, &plan, &Options::default());
    let all = plan_text(
        &Assessment::new(&snapshot, &plan, &verdict, &Options::default()).with_leader_cure(),
        &files(&[]),
        Style { all: true, ..Style::default() },
    );
    assert!(all.lines().count() > 5400 && !all.contains("--all"));
}

#[test]
fn what_a_plan_copies_is_set_against_what_is_needed_in_plain_words() {
    let snapshot = several_disks();
    let mut plan = in_two_waves(&snapshot);
    for (copied, words) in [
        (5, "under 1% of what"),
        (480, "about half of what"),
        (600, "60% of what"),
        (999, "nearly all that"),
        (1000, "about the least that"),
        (1060, "6% more than the least that"),
        (2500, "2.5 times the least that"),
    ] {
        let summary = plan.info.as_mut().unwrap().summary.as_mut().unwrap();
        (summary.copied_bytes, summary.floor_bytes) = (Bytes(copied), Bytes(1000));
        let text = show(&snapshot, &plan, &files(&[]));
        assert!(text.contains(&format!(", {words} is needed (1000 B)")), "{text}");
    }
}

fn hand_written() -> Plan {
    let entries = vec![
        entry("orders-0", &[1, 4], None),
        entry("orders-1", &[2, 1], None),
        entry("audit-0", &[1, 4], None),
        entry("odrers\x1b-7", &[1, 2], None),
    ];
    Plan { waves: vec![entries], info: None }
}

#[test]
fn a_check_lists_errors_then_warnings_then_what_would_happen() {
    assert_snapshot!(show_check(&several_disks(), &hand_written()));
}

#[test]
fn a_clean_check_says_so_first() {
    let (snapshot, plan) = one_full_broker();
    assert_snapshot!(show_check(&snapshot, &Plan { info: None, ..plan }));
}

#[test]
fn many_findings_of_one_rule_do_not_hide_another() {
    let mut entries: Vec<_> = (0..50).map(|number| entry(&format!("gone-{number}"), &[1], None)).collect();
    entries.push(entry("orders-0", &[1, 1], None));
    let text = show_check(&several_disks(), &Plan { waves: vec![entries], info: None });
    assert!(text.contains("and 45 more like these") && text.contains("Repeated broker: orders-0"), "{text}");
}

#[test]
fn the_json_of_a_plan_keeps_its_names() {
    let snapshot = several_disks();
    let plan = in_two_waves(&snapshot);
    let view = assessed(&snapshot, &plan, |it| plan_json(it, &files(&["plan.json"])));
    assert_snapshot!(format!("{view:#}"));
}

#[test]
fn the_json_of_a_check_keeps_its_names() {
    let (snapshot, plan, options) = (several_disks(), hand_written(), Options::default());
    assert_snapshot!(format!(
        "{:#}",
        verdict_json(&Assessment::new(&snapshot, &plan, &check(&snapshot, &plan, &options), &options))
    ));
}
