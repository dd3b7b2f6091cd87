//! `ballast status`

use ballast_formats::text::printable;
use ballast_model::{Options, Snapshot};
use ballast_render::StatusFlags;
use ballast_store::{Run, Store};

use crate::exit::{Exit, Result};
use crate::flags::{GoalFlags, Source, StateFlag, ViewFlags, count, shell_words};
use crate::output;

#[derive(Debug, clap::Args)]
pub(crate) struct Status {
    #[command(flatten)]
    survey: Survey,

    #[command(flatten)]
    view: ViewFlags,

    /// How many of each disk's largest partitions to list
    #[arg(long, value_name = "N", default_value = "3", value_parser = count, allow_negative_numbers = true)]
    top: usize,
}

/// The cluster to look at, and what to judge it by.
#[derive(Debug, clap::Args)]
pub(super) struct Survey {
    #[command(flatten)]
    pub source: Source,

    #[command(flatten)]
    pub state: StateFlag,

    #[command(flatten)]
    pub goal: GoalFlags,
}

impl Status {
    pub(super) fn run(&self) -> Result<Exit> {
        let options = self.survey.goal.over(Options::default())?;
        let mut snapshot = self.survey.source.load_to_show(self.view.all)?;
        crate::freeing::warn_of_recent_runs(&mut snapshot, &self.survey.state);
        let status = self.survey.status(&snapshot, &options, self.top);
        if self.view.json {
            output::json(&status)?;
        } else {
            output::text(&status.text(output::style(self.view.all)))?;
        }
        Ok(Exit::Done)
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
        let flags = self.flags();
        let store = self.state.store(snapshot.cluster_id.as_deref()).ok().filter(|_| !self.source.is_file());
        let notices = store.map(|store| notices_of(&store, store.newest().as_ref().map(Option::as_ref), &flags));
        ballast_render::Status::new(snapshot, options, top, &flags).with_notices(notices.unwrap_or_default())
    }

    fn flags(&self) -> StatusFlags {
        let flags = StatusFlags::of_source(&shell_words(self.source.words()));
        let flags = StatusFlags { goal: shell_words(self.goal.words()), ..flags };
        if self.source.is_file() {
            return flags;
        }
        let connection = &self.source.connection;
        StatusFlags { stock: connection.stock_flags(), run: self.state.flags_with(connection), ..flags }
    }
}

/// What the state dir has to say: a cut in force, a run that is unfinished, a pause.
pub(crate) fn notices_of(
    store: &Store,
    newest: std::result::Result<Option<&Run>, &ballast_store::Error>,
    flags: &StatusFlags,
) -> Vec<String> {
    // In a folder that cannot be read at all, a pause that cannot be read may not exist.
    let paused = super::pause::paused(store).filter(|paused| paused.since.is_some() || newest.is_ok());
    let mut notices = match newest {
        Ok(None) => Vec::new(),
        Ok(Some(run)) => {
            let holder = store.holder().map(|holder| holder.to_string());
            let mut notices = ballast_render::cut_notices(&run.state, holder.is_some(), &flags.stock);
            notices.extend(ballast_render::run_notice(run.folder.number(), &run.state, holder.as_deref(), &flags.run));
            notices
        }
        Err(error) => vec![format!("The last run is unknown: {}.", printable(&error.to_string()))],
    };
    notices.extend(paused.map(|paused| ballast_render::pause_notice(&paused, &flags.run)));
    notices
}
