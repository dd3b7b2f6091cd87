//! `ballast resume`

use ballast_model::Rate;
use ballast_render::{CommandFlags, RunSummary};
use ballast_runner::{Control, Runner};
use ballast_store::Run;

use crate::exit::{Exit, Result};
use crate::flags::{LiveFlags, ViewFlags, is_used};
use crate::terminal;

#[derive(Debug, clap::Args)]
pub(crate) struct Resume {
    /// Go on at this rate for each broker, instead of the run's own
    #[arg(long, value_name = "RATE", allow_negative_numbers = true)]
    throttle: Option<Rate>,

    #[command(flatten)]
    live: LiveFlags,

    #[command(flatten)]
    view: ViewFlags,
}

impl Resume {
    pub(super) fn flags(&self) -> CommandFlags {
        self.live.command_flags()
    }

    pub(super) fn run(&self) -> Result<Exit> {
        let runner = self.live.open()?;
        let summary = if is_used(&runner) { self.resume(&runner)? } else { RunSummary::of_no_run() };
        terminal::show(&summary, self.view.json, self.view.all);
        Ok(Exit::from(&summary))
    }

    fn resume(&self, runner: &Runner) -> Result<RunSummary> {
        let control = Control::take(&runner.state)?;
        match runner.state.newest()?.filter(Run::has_work_or_moves_left) {
            Some(run) => Ok(runner.resume(control, run, self.throttle, terminal::operator(&runner.flags)?)?),
            None => Ok(RunSummary::of_no_run()),
        }
    }
}
