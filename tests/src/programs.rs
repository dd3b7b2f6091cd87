//! Ballast's two programs, as built in this checkout or as installed.

use std::cell::RefCell;
use std::env;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use ballast_formats::text::shell_word;

use crate::process::{Daemon, mortal};
use crate::wait::wait_until;

thread_local! {
    /// Of one thread, since other tests run beside the one that sets it.
    static INSTALLED_IN: RefCell<Option<PathBuf>> = const { RefCell::new(None) };
}

#[derive(Debug, Clone, Copy)]
pub enum Program {
    Ballast,
    Agent,
}

impl Program {
    /// Whatever `work` starts is taken from that folder, in place of the checkout's.
    pub fn installed_in<T>(folder: &Path, work: impl FnOnce() -> T) -> T {
        let before = INSTALLED_IN.replace(Some(folder.to_owned()));
        let outcome = work();
        INSTALLED_IN.set(before);
        outcome
    }

    pub fn path(self) -> Result<PathBuf> {
        let name = match self {
            Self::Ballast => "ballast",
            Self::Agent => "ballast-agent",
        };
        if let Some(folder) = INSTALLED_IN.with_borrow(Clone::clone) {
            return Ok(folder.join(name));
        }
        if let Some(folder) = env::var_os("BALLAST_PROGRAMS").filter(|folder| !folder.is_empty()) {
            let path = Path::new(&folder).join(name);
            return path.canonicalize().with_context(|| format!("no {}; correct BALLAST_PROGRAMS", path.display()));
        }
        // The demo is built beside the programs, and a test one folder below.
        let this = env::current_exe()?;
        let found = this.ancestors().skip(1).take(2).map(|folder| folder.join(name)).find(|path| path.is_file());
        found.with_context(|| format!("{name} is not built; use tests/run, which builds it first"))
    }

    pub fn command(self) -> Result<Command> {
        let mut command = mortal(self.path()?);
        for name in inherited_settings() {
            command.env_remove(name);
        }
        command.env("BALLAST_CONFIG", "");
        Ok(command)
    }

    /// The same as a shell script, for a folder on the `PATH`.
    pub(crate) fn script(self) -> Result<String> {
        let unset: String = inherited_settings().map(|name| format!("-u {} ", shell_word(&name))).collect();
        Ok(format!(
            "#!/bin/sh\nexec env {unset}BALLAST_CONFIG= {} \"$@\"\n",
            shell_word(&self.path()?.to_string_lossy())
        ))
    }
}

/// This machine's configuration may name a real cluster, so none of it may reach a test.
fn inherited_settings() -> impl Iterator<Item = String> {
    env::vars_os().filter_map(|(name, _)| name.into_string().ok()).filter(|name| name.starts_with("BALLAST_"))
}

/// A running `ballast-agent serve`. Dropping it is `kill -9`.
pub struct Agent {
    pub address: SocketAddr,
    _process: Daemon,
}

impl Agent {
    pub(crate) fn start(mut serve: Command, listen: SocketAddr, log: PathBuf) -> Result<Self> {
        serve.args(["--listen", &listen.to_string(), "--metrics-listen", "off"]);
        let mut process = Daemon::spawn(serve, log)?;
        let mut address = None;
        wait_until("the agent listens", || {
            process.ensure_running()?;
            address = listening_address(&process.log());
            Ok(address.is_some())
        })?;
        Ok(Self { address: address.context("the agent named no address")?, _process: process })
    }
}

fn listening_address(log: &str) -> Option<SocketAddr> {
    // A line without its end may hold only part of the port.
    let (line, _) = log.split_once("listening on ")?.1.split_once('\n')?;
    line.split_whitespace().next()?.parse().ok()
}

/// The files that `ballast plan -o FILE --split-waves` wrote, in the order to run them.
pub fn wave_files(first: &Path) -> Vec<PathBuf> {
    let later = (2..).map(|wave| first.with_extension(format!("wave-{wave}.json"))).take_while(|path| path.exists());
    std::iter::once(first.to_owned()).chain(later).collect()
}
