//! What the state has to tell `status`, `history` and the page.

use std::borrow::Borrow;
use std::fmt::Display;

use ballast_formats::text::printable;
use ballast_render::{CommandFlags, Notice, Paused, RunHolder, RunRecord, RunStatus};
use ballast_store::{Pause, Run, Store};

use crate::{ClusterState, Result};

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
    (history.paused, history.problems) = (store.paused().map(paused), problems);
    history
}

/// What the state has to tell someone who looks.
pub struct Overview {
    pub newest: Result<Option<Run>>,
    pub holder: Option<RunHolder>,
    pub paused: Option<Paused>,
}

impl Overview {
    pub fn of(state: &ClusterState<Store>) -> Self {
        let newest = state.newest();
        let has_work = newest.as_ref().is_ok_and(|run| run.as_ref().is_some_and(Run::has_work_or_moves_left));
        // In a folder that cannot be read at all, a pause that cannot be read may not exist.
        let paused = state.paused().map(paused).filter(|paused| paused.since.is_some() || newest.is_ok());
        Self { holder: if has_work { state.holder() } else { None }, paused, newest }
    }

    /// None unless it has work or moves left.
    pub fn run(&self) -> Option<RunStatus<'_>> {
        let run = self.newest.as_ref().ok()?.as_ref().filter(|run| run.has_work_or_moves_left())?;
        Some(RunStatus { number: run.folder.number(), state: &run.state, holder: self.holder.as_ref() })
    }

    /// A run that is at work has throttles set, and will clear them itself.
    pub fn is_a_setting_owed(&self) -> bool {
        self.run().is_some_and(|run| !run.is_guarded() && run.state.owed().next().is_some())
    }

    /// A cut in force, a run that is unfinished, a pause.
    pub fn notices(&self, flags: &CommandFlags) -> Vec<Notice> {
        let mut notices = Vec::new();
        if let Err(error) = &self.newest {
            notices
                .push(Notice::needing_a_look(format!("The last run is unknown: {}.", printable(&error.to_string()))));
        }
        if let Some(run) = self.run() {
            let cuts = ballast_render::cut_notices(run.state, run.is_guarded(), flags);
            notices.extend(cuts.into_iter().map(Notice::needing_a_look));
            notices.extend(run.notice(flags));
        }
        notices.extend(self.paused.iter().map(|it| Notice::needing_a_look(ballast_render::pause_notice(it, flags))));
        notices
    }
}

pub fn paused(Pause { since, reason, .. }: Pause) -> Paused {
    Paused { since, reason }
}
