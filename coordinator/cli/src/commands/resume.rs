//! `ballast resume`

use ballast_model::Rate;
use ballast_render::{CommandFlags, RunStatus, RunSummary, Style};
use ballast_runner::{Driver, Fallback, Runner};
use ballast_store::Run;

use crate::exit::{Exit, Failure, Result};
use crate::flags::{LiveFlags, ViewFlags, WebhookFlag, warn_if_unused};
use crate::{output, terminal};

#[derive(Debug, clap::Args)]
pub(crate) struct Resume {
    /// Take over a run from another machine without asking
    #[arg(short, long)]
    yes: bool,

    /// Let the cuts of such a run delete records for good; --yes alone does not
    #[arg(long)]
    allow_deleting_data: bool,

    /// Go on at this rate for each broker, instead of the run's own
    #[arg(long, value_name = "RATE", allow_negative_numbers = true)]
    throttle: Option<Rate>,

    #[command(flatten)]
    live: LiveFlags,

    #[command(flatten)]
    webhook: WebhookFlag,

    #[command(flatten)]
    view: ViewFlags,
}

impl Resume {
    pub(super) fn flags(&self) -> CommandFlags {
        self.live.command_flags()
    }

    pub(super) fn run(&self) -> Result<Exit> {
        let runner = self.webhook.add_to(Driver::Person, || self.live.open())?;
        let summary = if runner.state.may_have_a_run() { self.resume(&runner)? } else { Some(RunSummary::of_no_run()) };
        let Some(summary) = summary else {
            output::aside("\nNothing was changed.\n");
            return Ok(Exit::Partial);
        };
        if !summary.has_run() {
            warn_if_unused(&runner);
        }
        terminal::show(&summary, self.view.json, self.view.all);
        Ok(Exit::from(&summary))
    }

    /// None if the person declines.
    fn resume(&self, runner: &Runner) -> Result<Option<RunSummary>> {
        let kind = runner.state.newest()?.and_then(|run| run.state.job().kind);
        let mut control = runner.state.take_control(false, Fallback::of(kind))?;
        let Some(run) = control.newest().filter(|run| run.has_work_or_moves_left()).cloned() else {
            return Ok(Some(RunSummary::of_no_run()));
        };
        if run.is_from_topic
            && !run.state.is_finished()
            && !control.await_answer(self.question(&run))?.unwrap_or(Ok(false))?
        {
            return Ok(None);
        }
        Ok(Some(runner.resume(control, run, self.throttle, terminal::operator(&runner.flags)?)?))
    }

    /// What the topic says is nobody's consent. Standard output is kept for the summary.
    fn question(&self, run: &Run) -> impl FnOnce() -> Result<bool> + use<> {
        let status = RunStatus { number: run.folder.number(), state: &run.state, holder: None };
        let text = status.takeover_text(Style { color: false, ..output::style(self.view.all) });
        let cuts = run.state.stopping().is_none() && run.state.open_cuts().next().is_some();
        let (lacks_consent, yes) = (cuts && !self.allow_deleting_data, self.yes);
        move || {
            output::aside(&(text + if yes || lacks_consent { "\n" } else { "" }));
            if lacks_consent {
                return Err(Failure::bad_input(
                    "this run has cuts left, which delete old records from the brokers; give --allow-deleting-data to go \
                     on with them, or back out with `ballast cancel`",
                ));
            }
            if yes { Ok(true) } else { terminal::confirm("Take this run over?", "back out with `ballast cancel`") }
        }
    }
}
