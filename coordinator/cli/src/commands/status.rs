//! `ballast status`

use ballast_model::{Options, Snapshot};
use ballast_runner::Overview;

use crate::exit::{Exit, Result};
use crate::flags::{GoalFlags, Source, StateFlag, ViewFlags};
use crate::{drained, output};

#[derive(Debug, clap::Args)]
pub(crate) struct Status {
    #[command(flatten)]
    pub survey: Survey,

    #[command(flatten)]
    view: ViewFlags,

    /// How many of each disk's largest partitions to list
    #[arg(long, value_name = "N", default_value = "3", value_parser = ballast_formats::units::parse_count, allow_negative_numbers = true)]
    top: usize,

    /// Exit with 3 if a partition is offline or under its minimum, a disk is above the hard limit, or a setting is owed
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
        let overview = self.survey.overview();
        let status = self.survey.status(&snapshot, overview.as_ref(), &options, self.top);
        if self.view.json {
            output::json(&status)?;
        } else {
            output::text(&status.text(output::style(self.view.all)))?;
        }
        let fails = self.check && (status.found.is_critical() || overview.is_some_and(|it| it.is_a_setting_owed()));
        Ok(if fails { Exit::Partial } else { Exit::Done })
    }
}

impl Survey {
    /// None for a snapshot file.
    pub(super) fn overview(&self) -> Option<Overview> {
        self.source.state(&self.state).map(Overview::of)
    }

    pub(super) fn status<'a>(
        &self,
        snapshot: &'a Snapshot,
        overview: Option<&Overview>,
        options: &Options,
        top: usize,
    ) -> ballast_render::Status<'a> {
        let flags = self.source.command_flags(&self.state).with_configured(&self.configured);
        let drained = drained::sites(&self.source, &self.state, snapshot);
        let options = options.clone().keeping_empty(&drained, snapshot);
        let has_work_left = overview.and_then(Overview::run).is_some();
        let findings = ballast_diagnose::Findings::new(snapshot, &options, top).beside_a_run(has_work_left);
        ballast_render::Status::new(snapshot, findings, &flags)
            .with_notices(overview.map(|it| it.notices(&flags)).unwrap_or_default())
            .with_drained(drained)
            .with_run(overview.and_then(Overview::run))
    }
}
