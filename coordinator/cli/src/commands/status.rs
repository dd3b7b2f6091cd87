//! `ballast status`

use ballast_model::{Options, Snapshot};
use ballast_runner::notices_of;
use ballast_store::Store;

use crate::exit::{Exit, Result};
use crate::flags::{GoalFlags, Source, StateFlag, ViewFlags};
use crate::output;

#[derive(Debug, clap::Args)]
pub(crate) struct Status {
    #[command(flatten)]
    pub survey: Survey,

    #[command(flatten)]
    view: ViewFlags,

    /// How many of each disk's largest partitions to list
    #[arg(long, value_name = "N", default_value = "3", value_parser = ballast_formats::units::parse_count, allow_negative_numbers = true)]
    top: usize,

    /// Exit with 3 if a partition is offline or under its minimum, a disk is over the hard limit, or a setting is owed
    #[arg(long)]
    check: bool,
}

/// The cluster to look at, and what to judge it by.
#[derive(Debug, clap::Args)]
pub(crate) struct Survey {
    #[command(flatten)]
    pub source: Source,

    #[command(flatten)]
    pub state: StateFlag,

    #[command(flatten)]
    pub goal: GoalFlags,

    /// What the configuration gives a bare `ballast plan`, which is what a suggested command will run with.
    #[arg(skip)]
    pub configured: Options,
}

impl Status {
    pub(super) fn run(&self) -> Result<Exit> {
        let options = self.survey.goal.over(self.survey.configured.clone())?;
        let mut snapshot = self.survey.source.load_to_show(&options, self.view.all)?;
        self.survey.state.warn_of_recent_runs(&mut snapshot);
        let status = self.survey.status(&snapshot, &options, self.top);
        if self.view.json {
            output::json(&status)?;
        } else {
            output::text(&status.text(output::style(self.view.all)))?;
        }
        let fails = self.check && (status.found.is_critical() || self.survey.is_a_setting_owed(&snapshot));
        Ok(if fails { Exit::Partial } else { Exit::Done })
    }
}

impl Survey {
    /// A state dir that cannot be read never hides the disks.
    pub(super) fn status<'a>(
        &self,
        snapshot: &'a Snapshot,
        options: &Options,
        top: usize,
    ) -> ballast_render::Status<'a> {
        let flags = self.source.command_flags(&self.state).with_configured(&self.configured);
        let notices =
            self.store(snapshot).map(|store| notices_of(&store, store.newest().as_ref().map(Option::as_ref), &flags));
        ballast_render::Status::new(snapshot, ballast_diagnose::Findings::new(snapshot, options, top), &flags)
            .with_notices(notices.unwrap_or_default())
    }

    fn store(&self, snapshot: &Snapshot) -> Option<Store> {
        self.state.store(snapshot.cluster_id.as_deref()).ok().filter(|_| !self.source.is_file())
    }

    /// A run that is at work has throttles set, and will clear them itself.
    fn is_a_setting_owed(&self, snapshot: &Snapshot) -> bool {
        let run =
            self.store(snapshot).filter(|store| store.holder().is_none()).and_then(|store| store.newest().ok()?);
        run.is_some_and(|run| run.state.owed().next().is_some())
    }
}
