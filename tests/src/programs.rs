//! Ballast's two programs, as built in this checkout.

use std::env;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::{Daemon, mortal};
use crate::wait::wait_until;

#[derive(Debug, Clone, Copy)]
pub enum Program {
    Ballast,
    Agent,
}

impl Program {
    pub fn path(self) -> Result<PathBuf> {
        let name = match self {
            Self::Ballast => "ballast",
            Self::Agent => "ballast-agent",
        };
        // The demo is built beside the programs, and a test one folder below.
        let this = env::current_exe()?;
        let found = this.ancestors().skip(1).take(2).map(|folder| folder.join(name)).find(|path| path.is_file());
        found.with_context(|| format!("{name} is not built; use tests/run, which builds it first"))
    }

    pub fn command(self) -> Result<Command> {
        Ok(mortal(self.path()?))
    }
}

/// A running `ballast-agent serve`. Dropping it is `kill -9`.
pub struct Agent {
    pub address: SocketAddr,
    _process: Daemon,
}

impl Agent {
    pub(crate) fn start(mut serve: Command, log: PathBuf) -> Result<Self> {
        serve.args(["--listen", "127.0.0.1:0"]);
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
