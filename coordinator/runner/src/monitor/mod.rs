//! Keeps the metrics and the page up to date, from the passes and from a thread that looks while a run takes hours.

mod export;
mod journals;
pub mod metrics;
mod page;

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use ballast_autopilot::Pass;
use ballast_diagnose::Assessment;
use ballast_executor::{Progress, StopReason};
use ballast_gather::{AgentMode, DiskWatcher, Settings};
use ballast_model::Snapshot;
use ballast_store::{Run, Store};
use ballast_telemetry::{Exposition, Page, Readiness, Subject};
use jiff::Timestamp;
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tracing::warn;

use self::journals::Journals;
use self::metrics::{ActiveRun, Health, LastPass, LastRun, Metrics, PassResult, RunResult, UntilFull};
pub use self::page::PageCache;
use crate::{ClusterState, Overview, Runner};

/// Shorter than any usual scrape interval.
const REFRESH_INTERVAL: Duration = Duration::from_secs(5);

/// None of its methods holds the metrics while it waits, so a scrape and a run never wait for each other.
#[derive(Clone)]
pub struct Monitor(Arc<Shared>);

#[derive(Default)]
struct Shared {
    metrics: Mutex<Metrics>,
    journals: Mutex<Journals>,
    /// Only where there is a port to show the page on.
    page: OnceLock<PageCache>,
}

impl Monitor {
    pub fn new(applies: bool, settings: &Settings) -> Self {
        let metrics = Metrics { applies, expects_agents: settings.agents != AgentMode::Off, ..Metrics::default() };
        Self(Arc::new(Shared { metrics: Mutex::new(metrics), ..Shared::default() }))
    }

    pub fn exposition(&self) -> Exposition {
        self.locked().exposition()
    }

    /// From now on it counts passes, and keeps what the page needs.
    pub fn go_public(&self, page: PageCache) {
        self.0.page.get_or_init(|| page);
        self.locked().pass_counts = Some(BTreeMap::new());
    }

    /// Does `work`. Meanwhile it reads the disks and the journal every few seconds, and calls `refreshed` each time.
    pub fn during<T>(
        &self,
        runner: &Runner,
        watcher: &DiskWatcher,
        refreshed: impl Fn() + Send,
        work: impl FnOnce() -> T,
    ) -> T {
        let recalled = runner.state.local.passes().ok().and_then(|mut passes| passes.pop()).map(LastPass::recalled);
        let mut metrics = self.locked();
        metrics.last_pass = metrics.last_pass.take().or(recalled);
        metrics.is_reachable = true;
        drop(metrics);
        self.read_journal(&runner.state);
        // The first look only opens the agents' streams, so its figures would all be Kafka's.
        let open = async { drop(watcher.look().await) };
        let refresh = move || {
            self.read_journal(&runner.state);
            self.look(runner, watcher);
            refreshed();
        };
        watch(runner.cluster.runtime, open, refresh, work)
    }

    pub(crate) fn is_public(&self) -> bool {
        self.0.page.get().is_some()
    }

    /// `look` is None if the cluster did not answer.
    pub(crate) fn saw(&self, look: Option<&Snapshot>) {
        let Some(snapshot) = look else { return self.locked().is_reachable = false };
        let (health, until_full) = (Health::of(snapshot), UntilFull::of(snapshot));
        let traffic = ballast_diagnose::TrafficSurvey::of(snapshot, &ballast_model::Options::default());
        if let Some(page) = self.0.page.get() {
            page.set_cluster(snapshot);
        }
        let mut metrics = self.locked();
        metrics.see_disks(snapshot);
        (metrics.health, metrics.until_full, metrics.traffic) = (Some(health), until_full, traffic);
    }

    /// Returns what takes the run's progress.
    pub(crate) fn begin_run(&self) -> impl Fn(&Progress) + Send + use<> {
        self.locked().active_run = Some(ActiveRun::new(Timestamp::now()));
        let monitor = self.clone();
        move |progress| monitor.locked().active_run.iter_mut().for_each(|run| run.update(progress, Timestamp::now()))
    }

    pub(crate) fn propose(&self, assessment: &Assessment<'_>) {
        self.0.page.get().iter().for_each(|page| page.set_proposal(Some(assessment)));
    }

    pub(crate) fn end_pass(&self, pass: &Pass, result: PassResult) {
        self.0.page.get().filter(|_| !pass.has_proposal()).iter().for_each(|page| page.set_proposal(None));
        let mut metrics = self.locked();
        metrics.active_run = None;
        metrics.end_pass(LastPass { pass: pass.clone(), ended_at: Timestamp::now(), result });
    }

    /// A journal that cannot be read leaves what was last known of it.
    pub fn read_journal(&self, state: &ClusterState<Store>) {
        let store = &state.local;
        // Held to the end, so that an older reading never replaces a newer one.
        let mut journals = self.0.journals.lock().unwrap_or_else(PoisonError::into_inner);
        let page = self.0.page.get();
        let runs = journals.read(store, page.map_or(1, |_| PageCache::RUNS));
        if let Some(page) = page {
            page.set_records(store, &runs, &Overview::of(state));
        }
        let newest = runs
            .and_then(|mut runs| runs.pop().transpose())
            .map(|run| run.as_deref().filter(|run| !run.state.is_handed_over()).map(last_run));
        let mut metrics = self.locked();
        metrics.is_state_readable = Some(newest.is_ok());
        if let Ok(run) = newest {
            metrics.last_run = run;
        }
    }

    fn look(&self, runner: &Runner, watcher: &DiskWatcher) {
        let Ok(snapshot) = runner.cluster.runtime.block_on(watcher.look()) else { return self.saw(None) };
        self.locked().see_disks(&snapshot);
        if let Some(page) = self.0.page.get() {
            page.set_look(snapshot);
        }
    }

    fn locked(&self) -> MutexGuard<'_, Metrics> {
        self.0.metrics.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Subject for Monitor {
    async fn metrics(&self) -> Exposition {
        self.exposition()
    }

    async fn page(&self, refreshes: bool) -> Option<Page> {
        // A copy, so that no lock is held while it is drawn.
        let (shared, metrics) = (Arc::clone(&self.0), self.locked().clone());
        // Not on the runtime's own threads, which a pass needs to reach the cluster.
        let drawing = tokio::task::spawn_blocking(move || Some(shared.page.get()?.draw(&metrics, refreshes)));
        Some(Page { html: drawing.await.ok()??, policy: ballast_render::page_policy() })
    }

    fn proposal(&self) -> Option<String> {
        self.0.page.get()?.proposed_file()
    }

    async fn readiness(&self) -> Readiness {
        let metrics = self.locked();
        match metrics.is_state_readable {
            _ if !metrics.is_reachable => Readiness::NotReady("the cluster has not answered; see the log".to_owned()),
            Some(false) => Readiness::NotReady("the state dir cannot be read; see the log".to_owned()),
            _ => Readiness::Ready,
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
    let result = match state.stopping() {
        _ if !state.is_finished() => RunResult::Unfinished,
        _ if state.is_success() => RunResult::Done,
        Some(StopReason::Cancel | StopReason::Interrupt | StopReason::Shutdown) => RunResult::Cancelled,
        _ => RunResult::Failed,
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
