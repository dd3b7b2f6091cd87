//! What the state dir has to tell `status`, `history` and the page.

use std::borrow::Borrow;
use std::fmt::Display;

use ballast_formats::text::printable;
use ballast_render::{CommandFlags, Paused, RunRecord};
use ballast_store::{Run, Store};

/// One damaged file hides nothing but itself.
pub fn history_of(
    store: &Store,
    journals: impl IntoIterator<Item = Result<impl Borrow<Run>, impl Display>>,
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

/// What the state dir has to say: a cut in force, a run that is unfinished, a pause.
pub fn notices_of(
    store: &Store,
    newest: Result<Option<&Run>, &ballast_store::Error>,
    flags: &CommandFlags,
) -> Vec<String> {
    // In a folder that cannot be read at all, a pause that cannot be read may not exist.
    let paused = paused(store).filter(|paused| paused.since.is_some() || newest.is_ok());
    let mut notices = match newest {
        Ok(None) => Vec::new(),
        Ok(Some(run)) => {
            let holder = store.holder().map(|holder| holder.to_string());
            let mut notices = ballast_render::cut_notices(&run.state, holder.is_some(), flags);
            notices.extend(ballast_render::run_notice(run.folder.number(), &run.state, holder.as_deref(), flags));
            notices
        }
        Err(error) => vec![format!("The last run is unknown: {}.", printable(&error.to_string()))],
    };
    notices.extend(paused.map(|paused| ballast_render::pause_notice(&paused, flags)));
    notices
}

pub fn paused(store: &Store) -> Option<Paused> {
    store.paused().map(|pause| Paused { since: pause.since, reason: pause.reason })
}
