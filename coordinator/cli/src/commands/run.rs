//! `ballast run`

use ballast_autopilot::Pass;
use ballast_render::RunSummary;
use serde::Serialize;

use crate::exit::{Exit, Result};
use crate::flags::PassFlags;
use crate::output;
use crate::unattended::{Outcome, Pilot};

#[derive(Debug, clap::Args)]
pub(crate) struct RunOnce {
    #[command(flatten)]
    flags: PassFlags,

    /// Also print what the pass did as one JSON object
    #[arg(long, help_heading = "Output")]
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
            Ok(link) => pilot.pass(&link),
            Err(failure) if failure.exit == Exit::BadInput => return Err(failure),
            Err(failure) => Outcome::of_failure(&failure),
        };
        if self.json {
            output::json(&Json { version: 1, pass: &outcome.pass, runs: &outcome.summaries })?;
        }
        Ok(outcome.exit())
    }
}
