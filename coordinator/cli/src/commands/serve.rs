//! `ballast serve`

use std::time::{Duration, Instant};

use ballast_autopilot::{Cues, Emergency, emergencies};
use ballast_formats::units::rough_duration;
use ballast_gather::Lookout;
use jiff::Timestamp;
use tracing::info;

use crate::exit::{Exit, Result};
use crate::flags::{PassFlags, positive_duration};
use crate::link::Link;
use crate::unattended::{ListenFlags, Outcome, Pilot};

/// Between looks at the disks, and the least between passes.
const LOOK_INTERVAL: Duration = Duration::from_secs(2);
/// After a pass that failed. It may have left a run with no guard.
const RETRY_INTERVAL: Duration = Duration::from_secs(15);

#[derive(Debug, clap::Args)]
pub(crate) struct Serve {
    /// The time between passes; an emergency or a broker's restart starts one sooner
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = positive_duration)]
    interval: Duration,

    #[command(flatten)]
    flags: PassFlags,

    #[command(flatten)]
    endpoint: ListenFlags,
}

impl Serve {
    pub(super) fn run(&self) -> Result<Exit> {
        let pilot = Pilot::new(&self.flags)?;
        let is_watched = self.endpoint.open(&pilot)?;
        if let Some(link) = self.connect(&pilot)? {
            info!("making a pass every {}", rough_duration(self.interval));
            let lookout = link.lookout(pilot.settings());
            let passes = || {
                let (mut seen, mut cues) = (Some(Vec::new()), Cues::default());
                while let Some(emergencies) = seen {
                    let mut outcome = pilot.pass(&link);
                    if is_watched {
                        pilot.monitor.read_journal(&link.store);
                    }
                    if outcome.summaries.is_empty() {
                        outcome.was_woken_by(&emergencies);
                    }
                    seen = self.rest(&pilot, &link, &lookout, &mut cues, &outcome);
                }
            };
            if is_watched { pilot.monitor.during(&link, &lookout, || {}, passes) } else { passes() }
        }
        info!("stopped");
        Ok(Exit::Done)
    }

    /// A cluster that is down is waited for. None if a stop comes first.
    fn connect(&self, pilot: &Pilot<'_>) -> Result<Option<Link>> {
        loop {
            match self.flags.live.connect() {
                Err(failure) if failure.exit != Exit::BadInput => drop(pilot.miss(&failure)),
                link => return link.map(Some),
            }
            if !pilot.stop.sleep(self.interval.min(RETRY_INTERVAL)) {
                return Ok(None);
            }
        }
    }

    /// Watches the disks until the next pass is due. Returns the emergencies that cut it short, or None on a stop.
    fn rest(
        &self,
        pilot: &Pilot<'_>,
        link: &Link,
        lookout: &Lookout,
        cues: &mut Cues,
        last: &Outcome,
    ) -> Option<Vec<Emergency>> {
        let until_recheck = |at: Timestamp| Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default();
        let sooner =
            if last.pass.failure.is_some() { Some(RETRY_INTERVAL) } else { last.recheck_at.map(until_recheck) };
        let (began, length) = (Instant::now(), sooner.unwrap_or(Duration::MAX).min(self.interval));
        while pilot.stop.sleep(LOOK_INTERVAL) {
            if began.elapsed() >= length {
                return Some(Vec::new());
            }
            // A cluster that does not answer is the next pass's to report.
            let Ok(disks) = link.runtime.block_on(lookout.look()) else { continue };
            let trend = cues.call_for_a_pass(&disks, &pilot.policy).then_some("a disk is filling fast");
            if let Some(news) = last.news(&disks, &pilot.policy, link.store.paused().is_some()).or(trend) {
                info!("{news}, so the next pass starts now");
                return Some(emergencies(&disks, &pilot.policy));
            }
        }
        None
    }
}
