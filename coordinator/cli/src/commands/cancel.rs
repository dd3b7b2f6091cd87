//! `ballast cancel`

use ballast_executor::Command;
use ballast_gather::AgentMode;
use ballast_render::{CANCEL_REASON, CommandFlags, RunSummary};
use ballast_store::{Call, Reply, Request, Run};

use super::resume::has_state;
use crate::exit::{Exit, Result};
use crate::flags::{LiveFlags, ViewFlags};
use crate::link::Link;
use crate::output;
use crate::running::{self, Control, Reached, stamped};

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
        let link = self.live.connect()?;
        let summary = if has_state(&link) { self.cancel(&link)? } else { RunSummary::of_no_run() };
        running::show(&summary, &self.view);
        Ok(match (summary.is_clean(), summary.is_finished()) {
            (true, _) => Exit::Done,
            (false, true) => Exit::Partial,
            (false, false) => Exit::Failed,
        })
    }

    /// A holder that hangs up without a summary has died or had no run, and leaves the work to this process.
    fn cancel(&self, link: &Link) -> Result<RunSummary> {
        running::reach(&link.store, Request::Cancel, |reached| match reached {
            Reached::Nobody(control) => Some(self.back_out(link, control)),
            Reached::Holder(call) => follow(call).map(|summary| Ok(summary.with_flags(&self.flags()))),
        })
    }

    fn back_out(&self, link: &Link, control: Control) -> Result<RunSummary> {
        let Some(run) = link.store.newest()?.filter(Run::has_work_or_moves_left) else {
            return Ok(RunSummary::of_no_run());
        };
        let agents = self.live.agents.or(&run.gathering)?;
        let (mut settings, flags) = (agents.settings(&self.live.connection), self.flags().with(agents.pairs()));
        // A dead agent must not stand in the way of backing out.
        if settings.agents == AgentMode::Required {
            settings.agents = AgentMode::Auto;
        }
        control.queue(Command::Cancel(CANCEL_REASON.to_owned()));
        let screen = control.catch_signals(link.runtime, &flags)?;
        Ok(control.drive(run, &mut link.cluster(settings), screen, &flags))
    }
}

fn follow(call: Call) -> Option<RunSummary> {
    output::aside(&stamped("the process that holds the run has been told, and backs out even if this one ends"));
    for reply in call {
        match reply {
            Reply::News(text) | Reply::Refused(text) => output::aside(&stamped(&text)),
            Reply::Ended(summary) => return serde_json::from_value(summary).ok(),
            Reply::Done => {}
        }
    }
    None
}
