//! Unattended passes: one for `run`, and one after another for `serve`.

mod holds;
mod pass;
mod past;
mod report;
mod schedule;

use std::path::Path;

use ballast_autopilot::Hold;
use ballast_store::Store;
use jiff::Timestamp;

use self::pass::ActivePass;
pub use self::pass::PassSettings;
pub(crate) use self::past::past_run;
pub use self::report::PassReport;
use crate::{ClusterLink, ClusterState, Monitor, Runner, SharedState, StateStore, Stop};

/// What stays the same from pass to pass.
pub struct Service {
    pub settings: PassSettings,
    pub stop: Stop,
    pub monitor: Monitor,
}

impl Service {
    pub fn pass<C: ClusterLink, S: StateStore<Session = C::Session>>(&self, runner: &Runner<C, S>) -> PassReport {
        let mut report = PassReport::new(runner.state.local.now());
        match runner.state.local.lock_passes() {
            Ok(Some(lock)) => {
                let Self { settings, stop, monitor } = self;
                ActivePass { settings, stop, monitor, runner, lock: &lock }.complete(&mut report);
            }
            Ok(None) => report.hold(Hold::Busy, "Another pass is under way.".to_owned()),
            Err(error) => report.fail(error.to_string()),
        }
        self.monitor.end_pass(&report.pass, report.result());
        report
    }

    /// Stands for a pass that could not connect, and so does not know which cluster's journal to read. If the state dir
    /// has only one, that is read, since a cut may be in force all the same.
    pub fn miss(&self, why: String, state_dir: Option<&Path>) -> PassReport {
        let mut report = PassReport::new(Timestamp::now());
        report.fail(why);
        state_dir
            .and_then(Store::sole)
            .iter()
            .for_each(|store| self.monitor.read_journal(&ClusterState::new(store.clone(), SharedState::off())));
        self.monitor.end_pass(&report.pass, report.result());
        report
    }
}
