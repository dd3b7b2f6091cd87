//! Metrics, health and alerts. Nothing here has a cluster: that is when they matter most.
#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::Duration;

use ballast_autopilot::{Hold, Memory, Note, Pass, Policy, Situation, Step, decide};
use ballast_executor::{Claim, Journal, Key, Limits, Owner, Progress, Record, Setting, prepare};
use ballast_model::{Bytes, Options, Plan, Rate, Snapshot};
use ballast_runner::metrics::{ActiveRun, Health, LastPass, LastRun, Metrics, RunResult, UntilFull};
use ballast_store::{Gathering, Store};
use ballast_test_support::Sketch;
use jiff::Timestamp;

use crate::{Ran, Scratch};

const TOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn promtool() -> Command {
    let found = Ran::from(Command::new(format!("{TOP}/tests/prometheus/fetch")).output().unwrap()).exits(0);
    let mut promtool = Command::new(found.stdout.trim());
    promtool.current_dir(TOP);
    promtool
}

#[track_caller]
fn assert_sound(metrics: &str, lines: &[&str]) {
    let scratch = Scratch::new();
    scratch.write("metrics", metrics);
    let input = fs::File::open(scratch.path("metrics")).unwrap();
    Ran::from(promtool().args(["check", "metrics"]).stdin(input).output().unwrap()).exits(0);
    lines.iter().for_each(|line| assert!(metrics.contains(&format!("\n{line}")), "no {line} in\n{metrics}"));
}

/// A port that never answers, and the flags that lead to it.
pub(crate) fn silent_cluster() -> (TcpListener, String) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap();
    let flags = format!("--bootstrap-server {} --timeout 200ms --state-dir state", port.local_addr().unwrap());
    (port, flags)
}

/// Leaves what a crash during a cut does.
fn crash_during_a_cut(scratch: &Scratch, cluster_id: &str) {
    let lock = Store::new(&scratch.path("state"), Some(cluster_id)).lock().unwrap();
    let plan = Plan { waves: Vec::new(), info: None };
    let job = prepare(&cluster(), &plan, &Options::default(), Limits::default(), Default::default()).job;
    let run = lock.begin(ballast_store::NewRun::of(&job, &Gathering::default(), &plan)).unwrap();
    let setting = Setting { owner: Owner::Topic("orders".into()), key: Key::RetentionMs };
    let claim = Claim { setting, original: None, ours: ["1000".to_owned()].into(), held: true };
    lock.journal(&run).append(&[Record::Claimed { claim }]).unwrap();
}

fn cluster() -> Snapshot {
    let mut snapshot = Sketch::brokers(&["a", "b"], 1000).partition("orders", &[1, 2], 100).build();
    snapshot.brokers[1].disks[0].other_growth = Some(Rate(3));
    snapshot
}

fn full_board(snapshot: &Snapshot) -> Metrics {
    let now = Timestamp::UNIX_EPOCH;
    let mut board = Metrics {
        expects_agents: true,
        health: Some(Health::of(snapshot)),
        until_full: UntilFull::of(snapshot),
        traffic: ballast_diagnose::TrafficSurvey::of(
            &Sketch::brokers(&["a"], 1000).partition("orders", &[1], 1).busy("orders", 1, 1).build(),
            &Default::default(),
        ),
        pass_counts: Some(BTreeMap::new()),
        active_run: Some(ActiveRun::new(now)),
        last_run: Some(LastRun {
            kind: None,
            result: RunResult::Failed,
            written_at: now,
            owed_settings: 0,
            cuts_in_force: 0,
        }),
        is_state_readable: Some(true),
        ..Metrics::default()
    };
    board.see_disks(snapshot);
    let notes = vec![Note { hold: Hold::Brake, text: "orders-0 is offline.".to_owned() }];
    board.end_pass(LastPass::recalled(Pass { notes, ..Pass::new(now) }));
    board
}

#[test]
fn the_alert_rules_are_valid_and_pass_their_cases() {
    for args in [["check", "rules", "deploy/alerts.yml"], ["test", "rules", "deploy/alerts.test.yml"]] {
        Ran::from(promtool().args(args).output().unwrap()).exits(0);
    }
}

#[test]
fn every_metric_that_an_alert_names_is_exported() {
    let rules = fs::read_to_string(format!("{TOP}/deploy/alerts.yml")).unwrap();
    let words = rules.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    // The agent's tests see to its own.
    let named: Vec<_> = words.filter(|it| it.starts_with("ballast_") && !it.starts_with("ballast_agent_")).collect();
    let metrics = full_board(&cluster()).exposition().into_text();
    assert!(named.len() > 10);
    named.iter().for_each(|name| assert!(metrics.contains(&format!("# TYPE {name} ")), "{name}"));
}

#[test]
fn metrics_escape_a_log_dir_and_name_only_the_busiest_partitions() {
    let mut snapshot = cluster();
    snapshot.brokers[0].disks[0].log_dirs = vec!["/a\"\\\nb".into()];
    snapshot.topics[0].partitions[0].isr.pop();
    let metrics = full_board(&snapshot).exposition().into_text();
    let lines = [
        r#"ballast_disk_used_bytes{broker="1",log_dir="/a\"\\\\nb"} 100"#,
        r#"ballast_disk_until_full_seconds{broker="2",log_dir="/data/0"} 300"#,
        r#"ballast_unhealthy_partitions{kind="under_replicated"} 1"#,
        r#"ballast_hold{hold="brake"} 1"#,
        r#"ballast_hold{hold="paused"} 0"#,
        r#"ballast_passes_total{result="partial"} 1"#,
        r#"ballast_last_run_timestamp_seconds{kind="other",result="failed"} 0"#,
        "ballast_needs_person 1",
    ];
    assert_sound(&metrics, &lines);
    let named: Vec<_> = metrics.lines().filter(|line| line.contains("orders")).collect();
    assert_eq!(named, [r#"ballast_busiest_partition_bytes_per_second{broker="1",topic="orders",partition="0"} 2.0"#]);

    let mut from_agents = Sketch::brokers(&["a"], 1000).partition("orders", &[1], 1).busy("orders", 1, 1).build();
    from_agents.topics[0].partitions[0].reads = None;
    let mut board = full_board(&snapshot);
    board.traffic = ballast_diagnose::TrafficSurvey::of(&from_agents, &Default::default());
    let metrics = board.exposition().into_text();
    assert!(metrics.contains("ballast_broker_inbound_bytes_per_second") && !metrics.contains("orders"), "{metrics}");
}

/// The metric after a restart, when all that is known of the last pass is its entry in the history.
fn needs_person_after(mut snapshot: Snapshot, run: Option<u32>) -> String {
    let (mut memory, policy) = (Memory::default(), Policy { dead_after: Duration::ZERO, ..Policy::default() });
    memory.observe(&mut snapshot, &Default::default());
    let decision = decide(Situation { snapshot: &snapshot, memory: &memory, runs: &[], drained: &[], policy: &policy });
    let steps = vec![Step { run, ..Step::planned(&decision.action.unwrap()) }];
    let scratch = Scratch::new();
    let store = Store::new(&scratch.path("state"), None);
    let pass = Pass { steps, notes: decision.notes, ..Pass::new(snapshot.taken_at) };
    store.lock_passes().unwrap().unwrap().record(&pass, Timestamp::MIN).unwrap();
    let board = Metrics { last_pass: store.passes().unwrap().pop().map(LastPass::recalled), ..Metrics::default() };
    let metrics = board.exposition().into_text();
    metrics.lines().find_map(|line| line.strip_prefix("ballast_needs_person ")).unwrap().to_owned()
}

#[test]
fn an_emergency_or_a_repair_that_is_only_reported_needs_a_person_and_an_uneven_cluster_does_not() {
    let following = |partitions: usize| {
        let sketch = Sketch::brokers(&["a", "b", "c", "d"], 1000);
        (0..partitions).fold(sketch, |sketch, number| sketch.partition("t", &[[2, 3][number % 2], 1], 50)).build()
    };
    let (uneven, full, mut degraded) = (following(8), following(18), following(2));
    degraded.brokers[0].alive = false;
    degraded.topics[0].partitions.iter_mut().for_each(|partition| partition.isr.truncate(1));
    let clusters = [uneven, full, degraded];
    assert_eq!(clusters.clone().map(|snapshot| needs_person_after(snapshot, None)), ["0.0", "1.0", "1.0"]);
    assert_eq!(clusters.map(|snapshot| needs_person_after(snapshot, Some(1))), ["0.0"; 3]);
}

#[test]
fn a_run_gets_further_only_by_copying_or_ending_a_move() {
    let at = |second| Timestamp::from_second(second).unwrap();
    let mut run = ActiveRun::new(at(0));
    for (second, copied, ended_moves, advanced) in [(1, 0, 0, 0), (2, 9, 0, 2), (3, 9, 0, 2), (4, 0, 1, 4)] {
        run.update(&Progress { copied: Bytes(copied), ended_moves, ..Progress::default() }, at(second));
        assert_eq!(run.advanced_at, at(advanced));
    }
}

#[test]
fn run_tells_of_a_cut_in_force_even_when_the_cluster_is_unreachable() {
    let (scratch, (_port, flags)) = (Scratch::new(), silent_cluster());
    let run = || {
        scratch.run(&format!("run {flags} --metrics-file ballast.prom")).exits(1);
        scratch.read("ballast.prom")
    };
    crash_during_a_cut(&scratch, "c1");
    let failed = r#"ballast_last_pass_result{result="failed"} 1"#;
    assert_sound(
        &run(),
        &["ballast_cluster_reachable 0", "ballast_cuts_in_force 1", "ballast_owed_settings 1", failed],
    );
    assert_eq!(fs::metadata(scratch.path("ballast.prom")).unwrap().permissions().mode() & 0o777, 0o644);

    crash_during_a_cut(&scratch, "c2");
    assert!(!run().contains("ballast_cuts_in_force"), "with two clusters it cannot know which is meant");
}

#[test]
fn a_metrics_file_that_cannot_be_written_is_named() {
    let (_port, flags) = silent_cluster();
    let ran = Scratch::new().run(&format!("run {flags} --metrics-file missing/ballast.prom")).exits(1);
    assert!(ran.stderr.contains("cannot write missing/ballast.prom"), "{}", ran.stderr);
}

pub(crate) struct Serving {
    process: Child,
    address: String,
    _log: BufReader<ChildStderr>,
}

impl Serving {
    pub(crate) fn start(scratch: &Scratch, flags: &str) -> Self {
        let mut command = scratch.command(&format!("serve {flags} --listen 127.0.0.1:0"));
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap());
        let address = (&mut log).lines().find_map(|line| Some(line.ok()?.split_once("listening on ")?.1.to_owned()));
        Self { process, address: address.unwrap(), _log: log }
    }

    /// `request` is a method and a path. Returns the whole answer.
    pub(crate) fn ask(&self, request: &str) -> String {
        self.ask_with(request, "")
    }

    fn ask_with(&self, request: &str, headers: &str) -> String {
        let (mut stream, mut answer) = (TcpStream::connect(&self.address).unwrap(), String::new());
        write!(stream, "{request} HTTP/1.0\r\n{headers}\r\n").unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn serve_is_alive_but_not_ready_while_it_waits_for_the_cluster() {
    let (scratch, (_port, flags)) = (Scratch::new(), silent_cluster());
    let serve = Serving::start(&scratch, &flags);
    let (get, address) = (|path: &str| serve.ask(&format!("GET {path}")), &serve.address);
    for (path, status) in [("/healthz", "200"), ("/readyz", "503"), ("/other", "404")] {
        assert_eq!(get(path).split(' ').nth(1), Some(status), "{path}");
    }
    assert_sound(get("/metrics").split_once("\r\n\r\n").unwrap().1, &["ballast_cluster_reachable 0"]);

    let second = scratch.run(&format!("serve {flags} --listen {address}")).exits(1);
    assert!(second.stderr.contains("choose another address with --listen"), "{}", second.stderr);
}

#[test]
fn serve_answers_only_to_addresses_localhost_and_configured_names() {
    let (scratch, (_port, flags)) = (Scratch::new(), silent_cluster());
    scratch.write("ballast.toml", "allow-host = ['proxy.example']");
    let serve = Serving::start(&scratch, &format!("{flags} --config ballast.toml"));
    let hosts =
        [(&*serve.address, "200"), ("localhost:7646", "200"), ("proxy.example", "200"), ("other.example", "403")];
    for (host, status) in hosts {
        for request in ["GET /", "GET /metrics"] {
            let answer = serve.ask_with(request, &format!("Host: {host}\r\n"));
            assert_eq!(answer.split(' ').nth(1), Some(status), "{request} of {host}");
        }
    }
}
