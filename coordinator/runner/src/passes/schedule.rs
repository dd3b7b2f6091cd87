//! Makes pass after pass, and watches the disks in between.

use std::time::{Duration, Instant};

use ballast_autopilot::{Emergency, FillAlarms, emergencies};
use ballast_formats::units::rough_duration;
use ballast_gather::DiskWatcher;
use jiff::Timestamp;
use tracing::info;

use super::{PassReport, Service};
use crate::{Result, Runner};

/// Between looks at the disks, and the least between passes.
const LOOK_INTERVAL: Duration = Duration::from_secs(2);

impl Service {
    /// After a pass that failed. It may have left a run with no guard.
    pub const RETRY_INTERVAL: Duration = Duration::from_secs(15);

    /// Returns once it is asked to stop.
    pub fn serve(&self, runner: &Runner, interval: Duration) -> Result<()> {
        info!("making a pass every {}", rough_duration(interval));
        let (watcher, is_watched) = (runner.cluster.disk_watcher(runner.access.settings()?), self.monitor.is_public());
        let passes = || {
            let (mut seen, mut alarms) = (Some(Vec::new()), FillAlarms::default());
            while let Some(emergencies) = seen {
                let mut report = self.pass(runner);
                if is_watched {
                    self.monitor.read_journal(&runner.state);
                }
                if report.summaries.is_empty() {
                    report.was_woken_by(&emergencies);
                }
                seen = self.wait(runner, &watcher, &mut alarms, &report, interval);
            }
        };
        if is_watched {
            self.monitor.during(runner, &watcher, || {}, passes)
        } else {
            passes()
        }
        Ok(())
    }

    /// Watches the disks until the next pass is due. Returns the emergencies that cut it short, or None on a stop.
    fn wait(
        &self,
        runner: &Runner,
        watcher: &DiskWatcher,
        alarms: &mut FillAlarms,
        last: &PassReport,
        interval: Duration,
    ) -> Option<Vec<Emergency>> {
        let until = |at: Timestamp| Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default();
        let sooner = if last.pass.failure.is_some() { Some(Self::RETRY_INTERVAL) } else { last.recheck_at.map(until) };
        let (began, length, policy) = (Instant::now(), sooner.unwrap_or(interval).min(interval), &self.settings.policy);
        while self.stop.sleep(LOOK_INTERVAL) {
            if began.elapsed() >= length {
                return Some(Vec::new());
            }
            if let Some(news) = runner.state.news() {
                info!("{news}, so the next pass starts now");
                return Some(Vec::new());
            }
            // A cluster that does not answer is the next pass's to report.
            let Ok(disks) = runner.cluster.runtime.block_on(watcher.look()) else { continue };
            let trend = alarms.call_for_a_pass(&disks, policy).then_some("a disk is filling fast");
            if let Some(news) = last.news(&disks, policy, runner.state.paused().is_some()).or(trend) {
                info!("{news}, so the next pass starts now");
                return Some(emergencies(&disks, policy));
            }
        }
        None
    }
}
