//! `ballast history`

use ballast_runner::history_of;

use crate::exit::{Exit, Result};
use crate::flags::{FolderFlags, ViewFlags};
use crate::output;

#[derive(Debug, clap::Args)]
pub(crate) struct History {
    /// How many of the newest entries to show, unless --all is given
    #[arg(long, value_name = "N", default_value = "20", value_parser = ballast_formats::units::parse_count, allow_negative_numbers = true)]
    last: usize,

    #[command(flatten)]
    folder: FolderFlags,

    #[command(flatten)]
    view: ViewFlags,
}

impl History {
    pub(super) fn run(&self) -> Result<Exit> {
        let store = self.folder.store()?;
        let runs = store.run_numbers()?.into_iter().map(|number| store.run(number));
        let flags = self.folder.command_flags(store.newest().ok().flatten().as_ref());
        let history = history_of(&store, runs, if self.view.all { usize::MAX } else { self.last }).with_flags(&flags);
        if self.view.json {
            output::json(&history)?;
        } else {
            output::text(&history.text(output::style(self.view.all)))?;
        }
        Ok(if history.problems.is_empty() { Exit::Done } else { Exit::Partial })
    }
}
