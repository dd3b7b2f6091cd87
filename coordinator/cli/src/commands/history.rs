//! `ballast history`

use std::borrow::Borrow;
use std::fmt::Display;

use ballast_render::RunRecord;
use ballast_store::{Run, Store};

use super::pause::paused;
use crate::exit::{Exit, Result};
use crate::flags::{FolderFlags, ViewFlags, count};
use crate::output;

#[derive(Debug, clap::Args)]
pub(crate) struct History {
    /// How many of the newest entries to show, unless --all is given
    #[arg(long, value_name = "N", default_value = "20", value_parser = count, allow_negative_numbers = true)]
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

/// One damaged file hides nothing but itself.
pub(crate) fn history_of(
    store: &Store,
    journals: impl IntoIterator<Item = std::result::Result<impl Borrow<Run>, impl Display>>,
    last: usize,
) -> ballast_render::History {
    let (mut runs, mut problems, is_held) = (Vec::new(), Vec::new(), store.holder().is_some());
    for journal in journals {
        match journal {
            Ok(run) => {
                let run = run.borrow();
                let record = Some(run.folder.record()).filter(|path| path.exists());
                runs.push(RunRecord::new(run.folder.number(), &run.state, run.written_at, is_held, record.as_deref()));
            }
            Err(error) => problems.push(error.to_string()),
        }
    }
    let passes = store.passes().inspect_err(|error| problems.push(error.to_string())).unwrap_or_default();
    let mut history = ballast_render::History::new(store.folder(), passes, store.has_passes(), &runs, last);
    (history.paused, history.problems) = (paused(store), problems);
    history
}
