//! The shipped systemd units.
#![allow(clippy::unwrap_used)]

use std::process::Command;

use crate::{Ran, Scratch};

const UNITS: [(&str, &str); 3] = [
    ("ballast.service", include_str!("../../../../deploy/ballast.service")),
    ("ballast-run.service", include_str!("../../../../deploy/ballast-run.service")),
    ("ballast-run.timer", include_str!("../../../../deploy/ballast-run.timer")),
];

/// The units are pointed at the binary under test, since it checks that one exists.
fn analyze(args: &[&str], unit: &str) -> Ran {
    let (scratch, binary) = (Scratch::new(), format!("\"{}\"", env!("CARGO_BIN_EXE_ballast")));
    UNITS.iter().for_each(|(name, text)| scratch.write(name, &text.replace("/usr/bin/ballast", &binary)));
    Ran::from(Command::new("systemd-analyze").args(args).arg(scratch.path(unit)).output().unwrap()).exits(0)
}

#[test]
fn the_units_verify_without_a_warning() {
    for (name, _) in UNITS {
        let warnings = analyze(&["verify"], name).stderr;
        assert!(!warnings.contains("ballast"), "{warnings}");
    }
}

#[test]
fn the_services_exposure_is_at_most_2() {
    for (name, _) in &UNITS[..2] {
        assert!(analyze(&["security", "--offline=true", "--threshold=20"], name).stdout.contains("Overall exposure"));
    }
}

#[test]
fn the_services_commands_get_as_far_as_reading_the_configuration() {
    for (_, text) in &UNITS[..2] {
        let line = text.lines().find_map(|line| line.strip_prefix("ExecStart=/usr/bin/ballast ")).unwrap();
        let line = line.replace("/etc/ballast/", "").replace("/run/ballast/", "");
        let scratch = Scratch::new();
        scratch.write("ballast.toml", "");
        // Only what the empty file lacks is wrong.
        let complaint = scratch.run(&line).exits(2).stderr;
        assert!(complaint.contains("bootstrap-server") && !complaint.contains("unexpected"), "{complaint}");
    }
}

#[test]
fn the_timers_pass_is_restarted_after_a_crash_and_after_no_status_of_its_own() {
    let setting = |key: &str| UNITS[1].1.lines().find_map(|line| line.strip_prefix(key)).unwrap();
    assert_eq!(setting("Restart="), "on-failure");
    let mut ordinary: Vec<_> =
        ["SuccessExitStatus=", "RestartPreventExitStatus="].iter().flat_map(|key| setting(key).split(' ')).collect();
    ordinary.sort_unstable();
    assert_eq!(ordinary, ["1", "2", "3", "4", "5"]);
}
