//! `ballast resume`

use ballast_executor::Command;
use ballast_model::Rate;
use ballast_render::{CommandFlags, RunSummary};
use ballast_store::Run;

use crate::exit::{Exit, Result};
use crate::flags::{LiveFlags, ViewFlags};
use crate::link::Link;
use crate::output;
use crate::running::{self, Control};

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
        let link = self.live.connect()?;
        let summary = if has_state(&link) { self.resume(&link)? } else { RunSummary::of_no_run() };
        running::show(&summary, &self.view);
        Ok(running::exit(&summary))
    }

    fn resume(&self, link: &Link) -> Result<RunSummary> {
        let control = Control::take(&link.store)?;
        let Some(run) = link.store.newest()?.filter(Run::has_work_or_moves_left) else {
            return Ok(RunSummary::of_no_run());
        };
        let agents = self.live.agents.or(&run.gathering)?;
        let settings = agents.settings(&self.live.connection);
        let flags = self.flags().with(agents.pairs()).with_limits_of(&run.state.job().options);
        let mut cluster = link.cluster(settings.clone());
        let (folder, drained) = (run.folder.clone(), run.state.job().options.drain.clone());
        let only_restores = run.state.is_finished() && run.state.left_running().next().is_none();
        control.queue(Command::Guard);
        if let Some(rate) = self.throttle.filter(|_| !only_restores) {
            control.queue(Command::Throttle(rate));
        }
        let screen = control.catch_signals(link.runtime, &flags)?;
        let old_warnings = only_restores.then(|| run.state.warnings().len());
        let summary = control.drive(run, &mut cluster, screen, &flags);
        Ok(match old_warnings {
            Some(old_warnings) => summary.only_restored(old_warnings),
            None => running::prove_drained(summary, &folder, &drained, link, &settings),
        })
    }
}

/// Someone who looks for a run in the wrong place must not be told only that all is well.
pub(super) fn has_state(link: &Link) -> bool {
    let is_missing = matches!(link.store.folder().try_exists(), Ok(false));
    if is_missing {
        output::warning(&format!(
            "{} does not exist; a run that was started elsewhere needs the same machine, user and --state-dir",
            link.store.folder().display()
        ));
    }
    !is_missing
}
