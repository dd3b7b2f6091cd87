//! `ballast cancel`

use ballast_render::{CommandFlags, RunSummary};
use ballast_runner::stamped;
use jiff::Timestamp;

use crate::exit::{Exit, Result};
use crate::flags::{LiveFlags, ViewFlags};
use crate::{output, terminal};

#[derive(Debug, clap::Args)]
pub(crate) struct Cancel {
    #[command(flatten)]
    live: LiveFlags,

    #[command(flatten)]
    view: ViewFlags,
}

impl Cancel {
    pub(super) fn flags(&self) -> CommandFlags {
        self.live.command_flags()
    }

    pub(super) fn run(&self) -> Result<Exit> {
        let tell = |text: &str| output::aside(&stamped(Timestamp::now(), text));
        let summary = match self.live.open_if_used()? {
            Some(runner) => runner.cancel(|| terminal::operator(&runner.flags), tell)?,
            None => RunSummary::of_no_run(),
        };
        terminal::show(&summary, self.view.json, self.view.all);
        Ok(match (summary.is_clean(), summary.is_finished()) {
            (true, _) => Exit::Done,
            (false, true) => Exit::Partial,
            (false, false) => Exit::Failed,
        })
    }
}
