//! `ballast-agent` sizes a Kafka broker's log dirs, and prints or streams the result. It only ever reads them.
//!
//! `log_dirs` decides what to look at, `measure` turns that into a `report`, and `scan` or `serve` hands it out.
//! `rates` follows the reports over time.

mod args;
mod identity;
mod log_dirs;
mod measure;
mod outcome;
mod rates;
mod report;
mod scan;
mod serve;

use std::process::ExitCode;
use std::time::Duration;

use clap::{CommandFactory, Parser};

use crate::args::{Args, Command, Source};
use crate::measure::{Effort, Scanner};
use crate::outcome::{Exit, Failure};

fn main() -> ExitCode {
    outcome::exit_code(run(ballast_help::or_exit(Args::try_parse()).command))
}

fn run(command: Command) -> Result<Exit, Failure> {
    // One thread is enough: whatever touches a disk has a thread of its own.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(Failure::cannot_start)?;
    match command {
        Command::Scan { source, json, rates } => {
            runtime.block_on(scan::run(&scanner(&source, Duration::ZERO)?, json, rates))
        }
        Command::Serve {
            source,
            listen,
            metrics_listen,
            allow_host,
            insecure,
            full_scan_interval,
            rate_window,
            log_format,
            security,
        } => {
            outcome::start_log(log_format);
            let address = serve::listen_address(&listen, insecure || security.guard_the_port())?;
            let metrics = serve::metrics_endpoint(metrics_listen, insecure)?;
            let security = serve::Security::start(*security)?;
            let scanner = scanner(&source, full_scan_interval)?;
            runtime.block_on(serve::run(scanner, rate_window.0, address, security, metrics, allow_host))
        }
        Command::Describe(command) => {
            command.run(Args::command()).map(|()| Exit::Done).map_err(|error| Failure::Failed(error.to_string()))
        }
    }
}

fn scanner(source: &Source, full_scan_interval: Duration) -> Result<Scanner, Failure> {
    let dirs = log_dirs::resolve(source)?;
    let effort = Effort { threads: source.threads_for_each(dirs.len()), full_scan_interval };
    Scanner::start(dirs, source.stall_timeout, effort).map_err(Failure::cannot_start)
}
