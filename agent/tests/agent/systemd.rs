//! The shipped unit, and the agent's side of systemd's protocol.

use std::fs;
use std::net::TcpStream;
use std::os::unix::net::UnixDatagram;
use std::process::Command;
use std::time::Duration;

use crate::support::{AGENT, Finished, LogDir, Server, agent, finish};

const UNIT: &str = include_str!("../../../deploy/ballast-agent.service");

/// Runs `systemd-analyze` on the unit, pointed at the binary under test, since it checks that one exists.
fn analyze(args: &[&str]) -> Finished {
    let folder = tempfile::tempdir().unwrap();
    let unit = folder.path().join("ballast-agent.service");
    fs::write(&unit, UNIT.replace("/usr/bin/ballast-agent", &format!("\"{AGENT}\""))).unwrap();
    finish(Command::new("systemd-analyze").args(args).arg(unit))
}

#[test]
fn the_unit_verifies_without_a_warning() {
    let verify = analyze(&["verify"]);
    assert!(verify.code == 0 && !verify.stderr.contains("ballast-agent"), "{}", verify.stderr);
}

#[test]
fn the_units_exposure_is_at_most_2() {
    let security = analyze(&["security", "--offline=true", "--threshold=20"]);
    assert!(
        security.code == 0 && security.stdout.contains("Overall exposure"),
        "{}{}",
        security.stdout,
        security.stderr
    );
}

#[test]
fn the_unit_hides_no_place_where_a_log_dir_or_the_boot_id_may_be() {
    let hiding =
        ["PrivateTmp", "DynamicUser", "ProcSubset", "InaccessiblePaths", "TemporaryFileSystem", "RootDirectory"];
    for (key, value) in UNIT.lines().filter_map(|line| line.split_once('=')) {
        assert!(!hiding.contains(&key) && (key != "ProtectHome" || value == "read-only"), "{key}={value}");
    }
}

#[test]
fn the_agent_says_when_it_is_ready_alive_and_stopping_even_with_a_hung_dir() {
    let (hung, folder) = (LogDir::hung(), tempfile::tempdir().unwrap());
    let socket = folder.path().join("notify");
    let manager = UnixDatagram::bind(&socket).unwrap();
    manager.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let mut messages = std::iter::repeat_with(|| {
        let mut buffer = [0; 100];
        let length = manager.recv(&mut buffer).unwrap();
        String::from_utf8_lossy(&buffer[..length]).trim().to_owned()
    });

    // systemd names the process that must feed the watchdog, and only that process knows its own id in time.
    let serve = agent(&["serve", "--stall-timeout", "100ms", "--log-dir", hung.path()]);
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"WATCHDOG_PID=$$ exec "$0" "$@""#]).arg(serve.get_program()).args(serve.get_args());
    let server = Server::spawn(shell.env("NOTIFY_SOCKET", &socket).env("WATCHDOG_USEC", "600000"));

    assert_eq!(messages.next().unwrap(), "READY=1");
    TcpStream::connect(&server.address).unwrap();
    assert_eq!(messages.by_ref().take(3).collect::<Vec<_>>(), ["WATCHDOG=1"; 3]);
    server.terminate();
    assert_eq!(messages.find(|message| message != "WATCHDOG=1").unwrap(), "STOPPING=1");
}
