//! What the page of `serve` is drawn from. Passes and looks fill it in, and a request only takes copies.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ballast_diagnose::{Assessment, Findings};
use ballast_executor::Progress;
use ballast_model::{Options, Site, Snapshot};
use ballast_render::{ClusterPage, CommandFlags, CurrentRun, ProposalPage, Records, ServicePage, Status};
use ballast_store::{Error, Store};
use jiff::Timestamp;

use super::journals::Runs;
use super::metrics::Metrics;
use crate::records::{Overview, history_of};

pub struct PageCache {
    options: Options,
    flags: CommandFlags,
    cached: Mutex<Cached>,
}

#[derive(Default, Clone)]
struct Cached {
    cluster: Option<Arc<ClusterPage>>,
    look: Option<Arc<Snapshot>>,
    records: Option<Arc<Records>>,
    drained: Vec<Site>,
    /// Whether the newest run has work left, and how far its holder says that it is.
    has_run: bool,
    progress: Option<Progress>,
    /// As drawn, and as its file.
    proposal: Option<Arc<(ProposalPage, String)>>,
}

impl PageCache {
    /// The journals that the page's history can name: a pass may resume, repair and rebalance.
    pub(super) const RUNS: usize = 3 * Records::MOST_ENTRIES;

    pub fn new(options: Options, flags: CommandFlags) -> Self {
        Self { options, flags, cached: Mutex::default() }
    }

    /// It is drawn now, since a large snapshot is too much to keep.
    pub(super) fn set_cluster(&self, snapshot: &Snapshot) {
        let drained = snapshot.live_sites(&self.cached().drained);
        let options = self.options.clone().keeping_empty(&drained, snapshot);
        let findings = Findings::new(snapshot, &options, ClusterPage::LARGEST);
        let findings = findings.beside_a_run(self.cached().has_run);
        let status = Status::new(snapshot, findings, &self.flags).with_drained(drained);
        let cluster = Arc::new(ClusterPage::new(snapshot, &status, false));
        self.cached().cluster = Some(cluster);
    }

    pub(super) fn set_proposal(&self, assessment: Option<&Assessment<'_>>) {
        let proposal = assessment.and_then(|it| Some((ProposalPage::new(it, &self.flags), it.plan.to_json().ok()?)));
        self.cached().proposal = proposal.map(Arc::new);
    }

    pub(super) fn proposed_file(&self) -> Option<String> {
        self.cached().proposal.as_ref().map(|it| it.1.clone())
    }

    pub(super) fn set_look(&self, look: Snapshot) {
        self.cached().look = Some(Arc::new(look));
    }

    pub(super) fn set_records(&self, store: &Store, runs: &Result<Runs, Error>, overview: &Overview) {
        let runs: Vec<_> = match runs {
            Ok(runs) => runs.iter().map(Result::as_deref).collect(),
            Err(error) => vec![Err(error)],
        };
        let holder = overview.holder.as_ref().filter(|it| it.is_alive()).map(|it| it.holder.to_string());
        let run = overview.newest.as_ref().ok().and_then(Option::as_ref);
        let records = Records {
            run: run.and_then(|run| CurrentRun::of(run.folder.number(), &run.state, run.written_at, holder)),
            notices: overview.notices(&self.flags),
            history: history_of(store, runs, usize::MAX).with_flags(&self.flags),
        };
        self.cached().drained = run.map(|run| run.state.drained()).unwrap_or_default();
        let mut cached = self.cached();
        cached.progress = overview.holder.as_ref().filter(|it| it.is_alive()).and_then(|it| it.progress.clone());
        (cached.records, cached.has_run) = (Some(Arc::new(records)), overview.run().is_some());
    }

    pub(super) fn draw(&self, metrics: &Metrics, refreshes: bool) -> String {
        let Cached { cluster, look, records, drained, proposal, progress, .. } = self.cached().clone();
        let options = |look| self.options.clone().keeping_empty(&drained, look);
        let look = look.as_deref().map(|it| {
            Status::new(it, Findings::new(it, &options(it), 0), &self.flags).with_drained(it.live_sites(&drained))
        });
        let service = ServicePage {
            now: Timestamp::now(),
            applies: metrics.applies,
            is_reachable: metrics.is_reachable,
            cluster: cluster.as_deref(),
            look: look.as_ref(),
            last_pass: metrics.last_pass.as_ref().map(|last| &last.pass),
            records: records.as_deref(),
            proposal: proposal.as_deref().map(|it| &it.0),
            progress: metrics
                .active_run
                .as_ref()
                .map(|run| &run.progress)
                .or(progress.as_ref())
                .filter(|it| **it != Progress::default()),
            refreshes,
        };
        service.page()
    }

    fn cached(&self) -> MutexGuard<'_, Cached> {
        self.cached.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use ballast_model::BrokerId;
    use ballast_test_support::Sketch;

    use super::*;

    #[test]
    fn a_drained_broker_is_told_once_and_is_neither_settled_nor_trouble() {
        let snapshot = Sketch::brokers(&[""; 3], 100).partition("t", &[1, 2], 50).build();
        let cache = PageCache::new(Options::default(), CommandFlags::default());
        cache.cached().drained = vec![Site { broker: BrokerId(3), log_dir: None }];
        cache.set_cluster(&snapshot);
        let draw = || cache.draw(&Metrics { is_reachable: true, ..Metrics::default() }, false);
        let of_the_pass = draw();
        cache.set_look(snapshot);
        for page in [of_the_pass, draw()] {
            let counts = ["which was drained", ">settled<", ">kept empty<", "2 of 2", "All is well"];
            assert_eq!(counts.map(|words| page.matches(words).count()), [1, 2, 1, 1, 1], "{page}");
        }
    }
}
