//! `ballast run`

use ballast_autopilot::Pass;
use ballast_render::RunSummary;
use serde::Serialize;

use crate::exit::{Exit, Result};
use crate::flags::PassFlags;
use crate::output;
use crate::unattended::{MetricsFile, Pilot};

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
        let pilot = Pilot::new(&self.flags)?;
        let outcome = match self.flags.live.connect() {
            Ok(link) => self.metrics.pass(&pilot, &link),
            Err(failure) if failure.exit == Exit::BadInput => return Err(failure),
            Err(failure) => pilot.miss(&failure),
        };
        let has_metrics = self.metrics.write(&pilot);
        if self.json {
            output::json(&Json { version: 1, pass: &outcome.pass, runs: &outcome.summaries })?;
        }
        Ok(if has_metrics { outcome.exit() } else { Exit::Failed })
    }
}
