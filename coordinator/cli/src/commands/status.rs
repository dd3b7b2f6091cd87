//! `ballast status`

use ballast_formats::text::{printable, shell_word};
use ballast_model::Options;
use ballast_render::StatusFlags;

use crate::exit::{Exit, Result};
use crate::flags::{GoalFlags, Source, StateFlag, ViewFlags, count};
use crate::output;

#[derive(Debug, clap::Args)]
pub(crate) struct Status {
    #[command(flatten)]
    source: Source,

    #[command(flatten)]
    state: StateFlag,

    #[command(flatten)]
    goal: GoalFlags,

    #[command(flatten)]
    view: ViewFlags,

    /// How many of each disk's largest partitions to list
    #[arg(long, value_name = "N", default_value = "3", value_parser = count, allow_negative_numbers = true)]
    top: usize,
}

impl Status {
    pub(super) fn run(&self) -> Result<Exit> {
        let options = self.goal.over(Options::default())?;
        let snapshot = self.source.load(self.view.all)?;
        let notices = if self.source.is_file() { Vec::new() } else { self.notices(snapshot.cluster_id.as_deref()) };
        let status = ballast_render::Status::new(&snapshot, &options, self.top, &self.flags()).with_notices(notices);
        if self.view.json {
            output::json(&status)?;
        } else {
            output::text(&status.text(output::style(self.view.all)))?;
        }
        Ok(Exit::Done)
    }

    fn flags(&self) -> StatusFlags {
        let quoted = |words: Vec<String>| words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ");
        let flags =
            StatusFlags { goal: quoted(self.goal.words()), ..StatusFlags::of_source(&quoted(self.source.words())) };
        if self.source.is_file() {
            return flags;
        }
        let connection = &self.source.connection;
        StatusFlags { stock: connection.stock_flags(), run: self.state.flags_with(connection), ..flags }
    }

    /// A state dir that cannot be read never hides the disks.
    fn notices(&self, cluster_id: Option<&str>) -> Vec<String> {
        let Ok(store) = self.state.store(cluster_id) else { return Vec::new() };
        let (newest, flags) = (store.newest(), self.state.flags_with(&self.source.connection));
        // In a folder that cannot be read at all, a pause that cannot be read may not exist.
        let paused = super::pause::paused(&store).filter(|paused| paused.since.is_some() || newest.is_ok());
        let mut notices = match newest {
            Ok(None) => Vec::new(),
            Ok(Some(run)) => {
                let holder = store.holder().map(|holder| holder.to_string());
                let stock_flags = self.source.connection.stock_flags();
                let mut notices = ballast_render::cut_notices(&run.state, holder.is_some(), &stock_flags);
                notices.extend(ballast_render::run_notice(run.folder.number(), &run.state, holder.as_deref(), &flags));
                notices
            }
            Err(error) => vec![format!("The last run is unknown: {}.", printable(&error.to_string()))],
        };
        notices.extend(paused.map(|paused| ballast_render::pause_notice(&paused, &flags)));
        notices
    }
}
