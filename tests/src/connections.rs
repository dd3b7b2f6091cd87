//! Counts the connections that a command opens, by `strace`.

use std::fs;
use std::net::SocketAddr;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::process::{Run, mortal};

/// With the filter in the kernel, no other call stops the command, so it keeps its speed.
const STRACE_FLAGS: [&str; 5] = ["-f", "--seccomp-bpf", "-qq", "--trace=connect", "--signal=none"];

pub struct ConnectionLog(NamedTempFile);

impl ConnectionLog {
    pub fn new() -> Result<Self> {
        let trial = mortal("strace").args(STRACE_FLAGS).arg("true").succeed();
        trial.context("cannot count connections; install strace 5.3 or later, and let it trace its own children")?;
        Ok(Self(NamedTempFile::new()?))
    }

    /// The same command, writing to this log.
    pub fn trace(&self, command: &Command) -> Command {
        let mut traced = mortal("strace");
        traced.args(STRACE_FLAGS).arg("-o").arg(self.0.path()).arg(command.get_program()).args(command.get_args());
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => traced.env(name, value),
                None => traced.env_remove(name),
            };
        }
        if let Some(folder) = command.get_current_dir() {
            traced.current_dir(folder);
        }
        traced
    }

    pub fn count(&self, to: SocketAddr) -> Result<usize> {
        let address = format!("sin_port=htons({}), sin_addr=inet_addr(\"{}\")", to.port(), to.ip());
        Ok(fs::read_to_string(self.0.path())?.matches(&address).count())
    }
}
