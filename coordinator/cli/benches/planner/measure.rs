//! Times a process and reads its peak memory.
//!
//! Linux charges a child with the memory that its parent had when it started it, and the benchmark holds whole
//! clusters. So a fresh, small copy of the benchmark starts each measured process and reports on it.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use ballast_model::Bytes;
use nix::sys::resource::{UsageWho, getrusage};

pub(crate) const ROLE: &str = "--measure";
/// A plan that does not reach its goal is still a plan.
const DONE_OR_PARTIAL: [Option<i32>; 2] = [Some(0), Some(3)];

pub(crate) struct Usage {
    pub seconds: f64,
    pub peak: Bytes,
}

pub(crate) fn run(program: &Path, arguments: &[&str]) -> Result<Usage> {
    let mut command = Command::new(std::env::current_exe()?);
    let output = command.arg(ROLE).arg(program).args(arguments).output()?;
    ensure!(output.status.success(), "{} failed: {}", program.display(), String::from_utf8_lossy(&output.stderr));
    let report = String::from_utf8(output.stdout)?;
    let (seconds, peak) = report.trim().split_once(' ').context("the measuring process reported nothing")?;
    Ok(Usage { seconds: seconds.parse()?, peak: Bytes(peak.parse()?) })
}

pub(crate) fn run_and_report(program: &str, arguments: &[&str]) -> Result<()> {
    let start = Instant::now();
    let status = Command::new(program).args(arguments).stdout(Stdio::null()).status()?;
    let seconds = start.elapsed().as_secs_f64();
    ensure!(DONE_OR_PARTIAL.contains(&status.code()), "it ended with {status}");
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    println!("{seconds} {}", getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss() * unit);
    Ok(())
}
