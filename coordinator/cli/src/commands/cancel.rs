//! `ballast cancel`

use ballast_render::CommandFlags;
use ballast_runner::{Runner, Unexplained, stamped};
use jiff::Timestamp;

use crate::exit::{Exit, Failure, Result};
use crate::flags::{LiveFlags, ViewFlags, WebhookFlag, warn_if_unused};
use crate::output::named;
use crate::{output, terminal};

#[derive(Debug, clap::Args)]
pub(crate) struct Cancel {
    #[command(flatten)]
    live: LiveFlags,

    #[command(flatten)]
    webhook: WebhookFlag,

    #[command(flatten)]
    view: ViewFlags,
}

impl Cancel {
    pub(super) fn flags(&self) -> CommandFlags {
        self.live.command_flags()
    }

    pub(super) fn run(&self) -> Result<Exit> {
        let tell = |text: &str| output::aside(&stamped(Timestamp::now(), text));
        let runner = self.webhook.add_if_usable(self.live.open()?);
        let summary = runner.cancel(|| terminal::operator(&runner.flags), tell)?;
        if !summary.has_run() {
            warn_if_unused(&runner);
            require_nothing_unexplained(&runner)?;
        }
        terminal::show(&summary, self.view.json, self.view.all);
        Ok(match (summary.is_clean(), summary.is_finished()) {
            (true, _) => Exit::Done,
            (false, true) => Exit::Partial,
            (false, false) => Exit::Failed,
        })
    }
}

/// Whoever wants the moves stopped must not be told that there are none.
fn require_nothing_unexplained(runner: &Runner) -> Result<()> {
    let Unexplained { moves, left_over, in_use, warnings } = runner.unexplained()?;
    warnings.iter().for_each(|warning| output::warning(warning));
    let settings: Vec<_> = left_over.iter().chain(&in_use).map(|it| &it.setting).collect();
    if let Some(throttles) = named("throttles", &settings) {
        let cure = runner.flags.line("unthrottle");
        output::warning(&format!("no journal here explains the {throttles}; `{cure}` clears those that no move uses"));
    }
    named("moves", &moves).map_or(Ok(()), |moves| {
        Err(Failure::failed(format!(
            "nothing was cancelled, since no journal here explains the cluster's {moves}; if they are Ballast's, cancel \
             with the machine, user and --state-dir that started them, or else with the tool that did"
        )))
    })
}
