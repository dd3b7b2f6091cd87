//! The agent's metrics, its health and its log.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use serde_json::Value;

use crate::support::{LogDir, Server, agent, finish};

const ALERTS: &str = include_str!("../../../deploy/alerts.yml");

struct Watched {
    address: String,
    _server: Server,
}

impl Watched {
    fn start(dirs: &[&str]) -> Self {
        let mut serve = agent(&["serve", "--stall-timeout", "2s", "--allow-host", "proxy.example", "--log-dir"]);
        let mut server = Server::spawn_with_metrics(serve.args(dirs), "127.0.0.1:0");
        Self { address: server.next_address(), _server: server }
    }

    /// The status and the body.
    fn get(&self, path: &str) -> (u16, String) {
        self.get_with(path, "")
    }

    fn get_with(&self, path: &str, headers: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.write_all(format!("GET {path} HTTP/1.0\r\n{headers}\r\n").as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
    }
}

#[test]
fn metrics_pass_promtool_and_hold_what_the_alerts_name_even_with_a_hung_dir() {
    let (good, hung) = (LogDir::of_broker(1), LogDir::hung());
    let agent = Watched::start(&[good.path(), hung.path()]);
    let (_, metrics) = agent.get("/metrics");
    for (dir, up) in [(&good, 1), (&hung, 0)] {
        let line = format!("ballast_agent_log_dir_up{{log_dir=\"{}\"}} {up}", dir.path());
        assert!(metrics.contains(&line), "{metrics}");
    }
    let named: Vec<_> = ALERTS.split_whitespace().filter(|word| word.starts_with("ballast_agent_")).collect();
    assert!(!named.is_empty() && named.iter().all(|name| metrics.contains(&format!("\n{name}{{"))), "{metrics}");
    assert_eq!(agent.get("/readyz").0, 200);

    fs::write(good.join("metrics"), metrics).unwrap();
    let promtool = finish(&mut Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/prometheus/fetch")));
    assert_eq!(promtool.code, 0, "{}", promtool.stderr);
    let input = File::open(good.join("metrics")).unwrap();
    let check = finish(Command::new(promtool.stdout.trim()).args(["check", "metrics"]).stdin(input));
    assert_eq!(check.code, 0, "{}", check.stderr);
}

#[test]
fn the_agent_is_alive_at_once_and_ready_when_a_log_dir_appears() {
    let parent = LogDir::unformatted();
    let late = parent.join("late");
    let agent = Watched::start(&[late.to_str().unwrap()]);
    let (status, why) = agent.get("/readyz");
    assert!(status == 503 && why.contains("is missing"), "{status} {why}");
    assert_eq!(agent.get("/healthz").0, 200);
    fs::create_dir(late).unwrap();
    assert_eq!(agent.get("/readyz").0, 200);
}

#[test]
fn a_json_log_holds_nothing_else_even_when_the_metrics_port_is_taken() {
    let dir = LogDir::of_broker(1);
    let first = Watched::start(&[dir.path()]);
    let mut second = agent(&["serve", "--log-format", "json", "--listen", "127.0.0.1:0", "--log-dir", dir.path()]);
    let second = finish(second.args(["--metrics-listen", &first.address]));
    let lines: Vec<Value> = second.stderr.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    assert!(lines[0]["message"].as_str().unwrap().starts_with("listening on 127.0.0.1:"));
    assert_eq!((second.code, lines[1]["level"].as_str()), (1, Some("ERROR")));
}

#[test]
fn metrics_are_refused_to_a_host_name_that_was_not_allowed() {
    let dir = LogDir::of_broker(1);
    let agent = Watched::start(&[dir.path()]);
    let get = |host: &str| agent.get_with("/metrics", &format!("Host: {host}\r\n"));
    assert_eq!([agent.address.as_str(), "localhost:7647", "proxy.example"].map(|host| get(host).0), [200; 3]);
    let (status, why) = get("other.example:7647");
    assert!(status == 403 && why.contains("--allow-host"), "{status} {why}");
}
