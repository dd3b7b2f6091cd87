//! Runs the real binary in a scratch folder, on snapshot files. The tests with a live cluster are in `tests/`.

mod advice;
mod bad_input;
mod browser;
mod capacity;
mod commands;
mod config;
mod cuts;
mod drained;
mod harm;
mod horizon;
mod hostile;
mod import;
mod jobs;
mod monitoring;
mod page;
mod recent_run;
mod stuck;
mod traffic;
mod unattended;
mod units;
mod webhook;
mod writing;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

const EXAMPLE: &str = include_str!("../../../../deploy/example-snapshot.json");

/// A folder that holds the example snapshot as `s.json`.
struct Scratch(TempDir);

struct Ran {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

#[expect(clippy::unwrap_used, reason = "test helpers")]
impl Scratch {
    fn new() -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        scratch.write("s.json", EXAMPLE);
        scratch
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The line is split at spaces.
    fn command(&self, line: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_ballast"));
        command.args(line.split_whitespace());
        command
    }

    /// As a person would paste it into a shell.
    fn paste(&self, line: &str) -> Ran {
        let folder = Path::new(env!("CARGO_BIN_EXE_ballast")).parent().unwrap();
        self.program("/bin/sh").env("PATH", folder).args(["-c", line]).output().unwrap().into()
    }

    fn program(&self, path: &str) -> Command {
        let mut command = Command::new(path);
        command.current_dir(&self.0);
        // Neither this machine's configuration nor its variables may reach a test.
        command
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| !name.as_encoded_bytes().starts_with(b"BALLAST_")));
        command.env("BALLAST_CONFIG", "");
        command
    }

    fn run(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    /// A first line of `error: cause; cure`, and no result. Only clap adds to that line, with its pointer to the help.
    #[track_caller]
    fn refuses(self, code: i32, cause: &str) {
        let Self { stdout, stderr, .. } = self.exits(code);
        let error = stderr.trim_end_matches("\nFor more information, try '--help'.\n");
        assert_eq!((stdout.as_str(), error.lines().count()), ("", 1), "{stderr}");
        assert!(error.starts_with("error: ") && error.contains(cause) && error.contains("; "), "{stderr}");
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).expect("one JSON object on standard output")
    }
}
