//! The demo: rebalances a small real cluster. `deploy/demo` builds and runs it.

mod keep;
mod tour;

use std::process::ExitCode;

use anyhow::{Result, bail};

fn main() -> ExitCode {
    match run() {
        Ok(status) => status,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<ExitCode> {
    match std::env::args().nth(1).as_deref() {
        None => {
            drop(tour::run()?);
            tour::say("\nThe cluster is stopped and its files are gone. `deploy/demo --keep` leaves it running.")?;
            Ok(ExitCode::SUCCESS)
        }
        Some("--keep") => keep::run_owner(),
        Some(keep::OWNER_FLAG) => keep::stay(&tour::run()?),
        Some(other) => bail!("unknown argument {other:?}; run deploy/demo --help"),
    }
}
