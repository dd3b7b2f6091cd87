//! `ballast run`

use ballast_autopilot::Pass;
use ballast_render::RunSummary;
use ballast_runner::metrics::PassResult;
use serde::Serialize;

use crate::exit::{Exit, Result};
use crate::flags::{MetricsFile, PassFlags};
use crate::output;

#[derive(Debug, clap::Args)]
pub(crate) struct RunOnce {
    #[command(flatten)]
    flags: PassFlags,

    #[command(flatten)]
    metrics: MetricsFile,

    /// Also print what the pass did as one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Json<'a> {
    version: u64,
    pass: &'a Pass,
    runs: &'a [RunSummary],
}

impl RunOnce {
    pub(super) fn run(&self) -> Result<Exit> {
        let service = self.flags.service()?;
        let report = match self.flags.open(&service)? {
            Ok(runner) => self.metrics.pass(&service, &runner)?,
            Err(report) => report,
        };
        let has_metrics = self.metrics.write(&service);
        if self.json {
            output::json(&Json { version: 1, pass: &report.pass, runs: &report.summaries })?;
        }
        Ok(match report.result() {
            PassResult::Done if has_metrics => Exit::Done,
            PassResult::Partial if has_metrics => Exit::Partial,
            _ => Exit::Failed,
        })
    }
}
