//! Keeps the board and the page up to date, from the passes and from a thread that goes on looking while a run takes hours.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use ballast_executor::Progress;
use ballast_gather::{AgentMode, Lookout, Settings};
use ballast_metrics::{ActiveRun, Board, Health, LastPass, LastRun, PassResult, RunResult, UntilFull};
use ballast_model::Snapshot;
use ballast_store::{Run, Store};
use ballast_telemetry::{Page, Sheet, Subject};
use jiff::Timestamp;
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tracing::warn;

use super::Outcome;
use super::journals::Journals;
use super::pinboard::{Glance, Pinboard};
use crate::exit::Exit;
use crate::flags::StateFlag;
use crate::link::Link;

/// Shorter than any usual scrape interval.
const REFRESH_INTERVAL: Duration = Duration::from_secs(5);

/// None of its methods holds the board while it waits, so a scrape and a run never wait for each other.
#[derive(Clone)]
pub(crate) struct Monitor(Arc<Shared>);

#[derive(Default)]
struct Shared {
    board: Mutex<Board>,
    journals: Mutex<Journals>,
    /// Only where there is a port to show the page on.
    pinboard: OnceLock<Pinboard>,
}

impl Monitor {
    pub(super) fn new(applies: bool, settings: &Settings) -> Self {
        let board = Board { applies, expects_agents: settings.agents != AgentMode::Off, ..Board::default() };
        Self(Arc::new(Shared { board: Mutex::new(board), ..Shared::default() }))
    }

    pub(crate) fn sheet(&self) -> Sheet {
        self.board().sheet()
    }

    /// From now on it counts passes, and keeps what the page needs.
    pub(super) fn go_public(&self, pinboard: Pinboard) {
        self.0.pinboard.get_or_init(|| pinboard);
        self.board().pass_counts = Some(BTreeMap::new());
    }

    /// Does `work`. Meanwhile it reads the disks and the journal every few seconds, and calls `refreshed` each time.
    pub(crate) fn during<T>(
        &self,
        link: &Link,
        lookout: &Lookout,
        refreshed: impl Fn() + Send,
        work: impl FnOnce() -> T,
    ) -> T {
        let recalled = link.store.passes().ok().and_then(|mut passes| passes.pop()).map(LastPass::recalled);
        let mut board = self.board();
        board.last_pass = board.last_pass.take().or(recalled);
        board.is_reachable = true;
        drop(board);
        self.read_journal(&link.store);
        // The first look only opens the agents' streams, so its figures would all be Kafka's.
        let open = async { drop(lookout.look().await) };
        let refresh = move || {
            self.read_journal(&link.store);
            self.look(link, lookout);
            refreshed();
        };
        watch(link.runtime, open, refresh, work)
    }

    /// For a pass that could not connect, and so does not know which cluster's journal to read. A cut may be in force
    /// all the same.
    pub(crate) fn saw_no_cluster(&self, state: &StateFlag, outcome: &Outcome) {
        if let Some(store) = state.store(None).ok().and_then(|store| Store::sole(store.folder().parent()?)) {
            self.read_journal(&store);
        }
        self.end_pass(outcome);
    }

    /// `look` is None if the cluster did not answer.
    pub(super) fn saw(&self, look: Option<&Snapshot>) {
        let Some(snapshot) = look else { return self.board().is_reachable = false };
        let (health, until_full) = (Health::of(snapshot), UntilFull::of(snapshot));
        if let Some(pinboard) = self.0.pinboard.get() {
            pinboard.pin_cluster(snapshot);
        }
        let mut board = self.board();
        board.see_disks(snapshot);
        (board.health, board.until_full) = (Some(health), until_full);
    }

    /// Returns what takes the run's progress.
    pub(super) fn begin_run(&self) -> impl Fn(&Progress) + Send + use<> {
        self.board().active_run = Some(ActiveRun::new(Timestamp::now()));
        let monitor = self.clone();
        move |progress| monitor.board().active_run.iter_mut().for_each(|run| run.update(progress, Timestamp::now()))
    }

    pub(super) fn end_pass(&self, outcome: &Outcome) {
        let result = match outcome.exit() {
            Exit::Done => PassResult::Done,
            Exit::Partial => PassResult::Partial,
            _ => PassResult::Failed,
        };
        let mut board = self.board();
        board.active_run = None;
        board.end_pass(LastPass { pass: outcome.pass.clone(), ended_at: Timestamp::now(), result });
    }

    /// A journal that cannot be read leaves what was last known of it.
    pub(crate) fn read_journal(&self, store: &Store) {
        // Held to the end, so that an older reading never replaces a newer one.
        let mut journals = self.0.journals.lock().unwrap_or_else(PoisonError::into_inner);
        let pinboard = self.0.pinboard.get();
        let runs = journals.read(store, pinboard.map_or(1, |_| Pinboard::RUNS));
        if let Some(pinboard) = pinboard {
            pinboard.pin_records(store, &runs);
        }
        let newest = runs.and_then(|mut runs| runs.pop().transpose()).map(|run| run.as_deref().map(last_run));
        let mut board = self.board();
        board.is_state_readable = Some(newest.is_ok());
        if let Ok(run) = newest {
            board.last_run = run;
        }
    }

    fn look(&self, link: &Link, lookout: &Lookout) {
        let Ok(snapshot) = link.runtime.block_on(lookout.look()) else { return self.saw(None) };
        self.board().see_disks(&snapshot);
        if let Some(pinboard) = self.0.pinboard.get() {
            pinboard.pin_look(snapshot);
        }
    }

    fn board(&self) -> MutexGuard<'_, Board> {
        self.0.board.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Subject for Monitor {
    async fn metrics(&self) -> Sheet {
        self.sheet()
    }

    async fn page(&self, refreshes: bool) -> Option<Page> {
        let (shared, glance) = (Arc::clone(&self.0), Glance::at(&self.board()));
        // Not on the runtime's own threads, which a pass needs to reach the cluster.
        let drawing = tokio::task::spawn_blocking(move || Some(shared.pinboard.get()?.page(&glance, refreshes)));
        Some(Page { html: drawing.await.ok()??, policy: ballast_render::page_policy() })
    }

    async fn readiness(&self) -> Result<(), String> {
        let board = self.board();
        match board.is_state_readable {
            _ if !board.is_reachable => Err("the cluster has not answered; see the log".to_owned()),
            Some(false) => Err("the state dir cannot be read; see the log".to_owned()),
            _ => Ok(()),
        }
    }
}

/// Does `work`, while a thread does `open` and then `refresh` every few seconds. The end never waits for `open`.
fn watch<T>(
    runtime: &Runtime,
    open: impl Future<Output = ()> + Send,
    refresh: impl Fn() + Send,
    work: impl FnOnce() -> T,
) -> T {
    let ((working, ended), (waiting, abandoned)) = (mpsc::channel::<()>(), oneshot::channel::<()>());
    let watcher = move || {
        runtime.block_on(async {
            tokio::select! {
                () = open => {}
                _ = abandoned => {}
            }
        });
        while ended.recv_timeout(REFRESH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            refresh();
        }
    };
    std::thread::scope(|scope| {
        if let Err(error) = std::thread::Builder::new().spawn_scoped(scope, watcher) {
            warn!("cannot start a thread: {error}; metrics will change only with each pass");
        }
        let _until_the_end = (working, waiting);
        work()
    })
}

fn last_run(run: &Run) -> LastRun {
    let state = &run.state;
    let result = match super::past::stopped_by(run) {
        _ if !state.is_finished() => RunResult::Unfinished,
        _ if state.is_success() => RunResult::Done,
        Some(_) => RunResult::Cancelled,
        None => RunResult::Failed,
    };
    LastRun {
        kind: state.job().kind,
        result,
        written_at: run.written_at,
        owed_settings: state.owed().count(),
        cuts_in_force: state.owed().filter(|claim| claim.restore_command().is_some()).count(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_streams_are_opened_before_the_first_refresh_and_a_cluster_that_hangs_delays_no_end() {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let (tell, told) = mpsc::channel();
        let open = async {
            tell.send("open").unwrap();
            std::future::pending().await
        };
        assert_eq!(watch(&runtime, open, || tell.send("refresh").unwrap(), || told.recv()), Ok("open"));
    }
}
