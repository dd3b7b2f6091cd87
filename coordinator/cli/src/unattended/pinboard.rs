//! What the page of `serve` is drawn from. Passes and looks pin things up; a request only takes copies.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ballast_autopilot::Pass;
use ballast_diagnose::Findings;
use ballast_executor::Progress;
use ballast_metrics::Board;
use ballast_model::{Options, Snapshot};
use ballast_render::{ClusterPage, CommandFlags, CurrentRun, Records, Service, Status, StatusFlags};
use ballast_store::{Error, Store};
use jiff::Timestamp;

use super::journals::Runs;
use crate::commands::{history_of, notices_of};

pub(super) struct Pinboard {
    options: Options,
    flags: StatusFlags,
    /// For the commands in the history.
    history_flags: CommandFlags,
    pinned: Mutex<Pinned>,
}

#[derive(Default, Clone)]
struct Pinned {
    cluster: Option<Arc<ClusterPage>>,
    look: Option<Arc<Snapshot>>,
    records: Option<Arc<Records>>,
}

/// What the page needs of the board, copied so that no lock is held while it is drawn.
pub(super) struct Glance {
    applies: bool,
    is_reachable: bool,
    last_pass: Option<Pass>,
    progress: Option<Progress>,
}

impl Glance {
    pub(super) fn at(board: &Board) -> Self {
        Self {
            applies: board.applies,
            is_reachable: board.is_reachable,
            last_pass: board.last_pass.as_ref().map(|last| last.pass.clone()),
            progress: board.active_run.as_ref().map(|run| run.progress.clone()).filter(|it| *it != Progress::default()),
        }
    }
}

impl Pinboard {
    /// The journals that the page's history can name: a pass may resume, repair and rebalance.
    pub(super) const RUNS: usize = 3 * Records::MOST_ENTRIES;

    pub(super) fn new(options: Options, flags: StatusFlags, history_flags: CommandFlags) -> Self {
        Self { options, flags, history_flags, pinned: Mutex::default() }
    }

    /// It is drawn now, since a large snapshot is too much to keep.
    pub(super) fn pin_cluster(&self, snapshot: &Snapshot) {
        let status = Status::new(snapshot, Findings::new(snapshot, &self.options, ClusterPage::LARGEST), &self.flags);
        let cluster = Arc::new(ClusterPage::new(snapshot, &status, false));
        self.pinned().cluster = Some(cluster);
    }

    pub(super) fn pin_look(&self, look: Snapshot) {
        self.pinned().look = Some(Arc::new(look));
    }

    pub(super) fn pin_records(&self, store: &Store, runs: &Result<Runs, Error>) {
        let runs: Vec<_> = match runs {
            Ok(runs) => runs.iter().map(Result::as_deref).collect(),
            Err(error) => vec![Err(error)],
        };
        let newest = runs.last().copied().transpose();
        let holder = store.holder().map(|holder| holder.to_string());
        let run = newest.ok().flatten();
        let records = Records {
            run: run.and_then(|run| CurrentRun::of(run.folder.number(), &run.state, run.written_at, holder)),
            notices: notices_of(store, newest, &self.flags),
            history: history_of(store, runs, usize::MAX).with_flags(&self.history_flags),
        };
        self.pinned().records = Some(Arc::new(records));
    }

    pub(super) fn page(&self, glance: &Glance, refreshes: bool) -> String {
        let Pinned { cluster, look, records } = self.pinned().clone();
        let look = look.as_deref().map(|it| Status::new(it, Findings::new(it, &self.options, 0), &self.flags));
        let service = Service {
            now: Timestamp::now(),
            applies: glance.applies,
            is_reachable: glance.is_reachable,
            cluster: cluster.as_deref(),
            look: look.as_ref(),
            last_pass: glance.last_pass.as_ref(),
            records: records.as_deref(),
            progress: glance.progress.as_ref(),
            refreshes,
        };
        service.page()
    }

    fn pinned(&self) -> MutexGuard<'_, Pinned> {
        self.pinned.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
