//! `ballast-agent` sizes a Kafka broker's log dirs, and prints or streams the result. It only ever reads them.
//!
//! `log_dirs` decides what to look at, `measure` turns that into a `report`, and `scan` or `serve` hands it out.

mod args;
mod identity;
mod log_dirs;
mod measure;
mod outcome;
mod report;
mod scan;
mod serve;

use std::process::ExitCode;

use clap::Parser;

use crate::args::{Args, Command, Source};
use crate::measure::Scanner;
use crate::outcome::{Failure, Outcome};

fn main() -> ExitCode {
    outcome::exit_code(run(Args::parse().command))
}

fn run(command: Command) -> Result<Outcome, Failure> {
    // One thread is enough: whatever touches a disk has a thread of its own.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(Failure::cannot_start)?;
    match command {
        Command::Scan { source, json } => runtime.block_on(scan::run(&scanner(&source)?, json)),
        Command::Serve { source, listen, metrics_listen, insecure, log_format, security } => {
            outcome::start_log(log_format);
            let address = serve::listen_address(&listen, insecure || security.guard_the_port())?;
            let metrics = serve::metrics_endpoint(metrics_listen, insecure)?;
            let security = serve::Security::start(security)?;
            runtime.block_on(serve::run(scanner(&source)?, address, security, metrics))
        }
    }
}

fn scanner(source: &Source) -> Result<Scanner, Failure> {
    Scanner::start(log_dirs::resolve(source)?, source.stall_timeout).map_err(Failure::cannot_start)
}
