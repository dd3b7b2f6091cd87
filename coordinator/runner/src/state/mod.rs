//! The state dir and the shared state as one: what the newest run is, and who may act.

mod control;
mod host;
mod newest;
mod passes;
mod pause;
mod remote;
mod retention;
mod unclaimed;

use std::sync::Mutex;
use std::time::Duration;

use ballast_autopilot::PastRun;
use ballast_formats::text::printable;
use ballast_render::{Liveness, RunHolder};
use ballast_store::{Holder, Run};
use jiff::Timestamp;

pub use self::control::{ClusterControl, Fallback, inheritance};
pub use self::host::RunLease;
use self::newest::Newest;
use self::passes::PassLease;
pub(crate) use self::passes::Role;
pub use self::pause::PauseReach;
pub(crate) use self::remote::HAS_BEEN_TOLD;
pub(crate) use self::retention::{lowering, spare_retention};
use crate::passes::past_run;
use crate::shared::{Holding, LONGEST_QUIET, LeaseKind, RunCopy, Tenure, Topic, TopicError};
use crate::{Result, SharedState, StateStore};

pub struct ClusterState<S> {
    pub local: S,
    passes: Mutex<PassLease>,
    shared: SharedState,
}

impl<S: std::fmt::Debug> std::fmt::Debug for ClusterState<S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ClusterState").field("local", &self.local).finish_non_exhaustive()
    }
}

impl<S: StateStore> ClusterState<S> {
    pub fn new(local: S, shared: SharedState) -> Self {
        Self { local, shared, passes: Mutex::default() }
    }

    /// As far as can be seen now. Whoever acts on it takes it from [`ClusterControl::newest`].
    pub fn newest(&self) -> Result<Option<Run>> {
        Ok(self.choose(self.look(Topic::run).flatten().as_ref())?.run)
    }

    pub fn has_shared_runs(&self) -> bool {
        self.look(Topic::run).flatten().is_some()
    }

    /// It waits a few seconds for a sign of life from a holder on another machine.
    pub fn holder(&self) -> Option<RunHolder> {
        let local = self.local.holder().map(|holder| RunHolder { holder, liveness: Liveness::Alive, progress: None });
        let of = |Tenure { claimant, beat, .. }, liveness| {
            Some(RunHolder { holder: claimant.holder, liveness, progress: beat.progress })
        };
        match self.holding(LONGEST_QUIET) {
            Some(Holding::Alive(tenure)) => of(tenure, Liveness::Alive),
            Some(Holding::Silent(tenure, length)) => of(tenure, Liveness::Silent(length)),
            Some(Holding::Dead(tenure)) => local.or(of(tenure, Liveness::Dead)),
            Some(Holding::Free) | None => local,
        }
    }

    /// One that has the state dir's lock, or is heard from within `patience`.
    pub fn live_holder(&self, patience: Duration) -> Option<Holder> {
        self.local.holder().or_else(|| match self.holding(patience)? {
            Holding::Alive(tenure) => Some(tenure.claimant.holder),
            _ => None,
        })
    }

    /// Fails at once if a new run could not start, without waiting for a dead holder's lease to run out.
    pub fn require_no_unfinished_run(&self) -> Result<()> {
        let Err(unfinished) = inheritance(self.newest()?.as_ref()) else { return Ok(()) };
        Err(self
            .holder()
            .filter(RunHolder::is_alive)
            .map_or(unfinished, |it| ballast_store::Error::Held(it.holder).into()))
    }

    /// Oldest first. A run that cannot be read is left out, since it must not hold up a repair or an emergency.
    pub(crate) fn past_runs(&self, since: Timestamp) -> Result<Vec<PastRun>> {
        let mut runs = self.look(Topic::run).flatten().map(|copy| copy.past).unwrap_or_default();
        let newest = runs.last().map(|it| it.started_at);
        runs.retain(|run| run.ended_at >= since || Some(run.started_at) == newest && !run.left_running.is_empty());
        for run in self.local.runs_since(since)? {
            match run {
                Ok(run) if runs.iter().any(|it| it.started_at == run.state.job().started_at) => {}
                Ok(run) => runs.push(past_run(&run)),
                Err(error) => tracing::warn!(
                    "an earlier run counts toward no cool-down or budget: {}",
                    printable(&error.to_string())
                ),
            }
        }
        runs.sort_by_key(|run| run.started_at);
        Ok(runs)
    }

    fn holding(&self, patience: Duration) -> Option<Holding> {
        let vacant = self.local.lock_id().filter(|_| self.local.holder().is_none());
        self.look(|topic| topic.holding(LeaseKind::Run, vacant.as_ref(), patience))
    }

    fn choose(&self, copy: Option<&RunCopy>) -> Result<Newest> {
        let earlier = |since| Ok(self.local.runs_since(since)?.into_iter().flatten().collect());
        Newest::choose(self.local.newest()?, copy, earlier)
    }

    /// None if there is no shared state to look at, with a warning if there should be.
    fn look<T>(&self, read: impl FnOnce(&Topic) -> Result<T, TopicError>) -> Option<T> {
        let warn = |error: &TopicError| {
            if *error != TopicError::Missing {
                self.shared.warn_of(error);
            }
        };
        read(self.shared.topic.as_ref()?).inspect_err(warn).ok()
    }
}
