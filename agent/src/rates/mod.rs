//! How fast each partition is written and each disk grows, from looks that the agent takes by itself.
//!
//! Each log dir has a thread that follows it, so a hung mount holds up no other dir and no report.

mod dir;
mod disk;
mod replica;
#[cfg(test)]
mod tests;
mod window;

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};
use std::{io, thread};

use tokio::sync::watch;
use tokio::time::{MissedTickBehavior, timeout};

pub(crate) use self::dir::DirRates;
use self::dir::DirWatch;
pub(crate) use self::disk::Growth;
use self::disk::Sizes;
use self::replica::Moment;
pub(crate) use self::replica::Writes;
pub(crate) use self::window::{Window, WindowFlag};
use crate::measure::{Depth, Scanner};
use crate::report::Report;

/// Rates that have not been renewed for a window, or for this long if that is more, are no longer given.
const LEAST_SHELF_LIFE: Duration = Duration::from_secs(60);

/// With no window it follows nothing, and has no rates.
pub(crate) struct Rates {
    window: Option<Window>,
    started: Instant,
    dirs: Vec<Follower>,
}

struct Follower {
    looks: mpsc::SyncSender<(Arc<Report>, Moment)>,
    latest: watch::Receiver<Option<(Instant, Arc<DirRates>)>>,
}

impl Rates {
    pub(crate) fn start(scanner: &Scanner, window: Option<Window>) -> io::Result<Self> {
        let started = Instant::now();
        let paths = scanner.local_paths().enumerate();
        let dirs = paths.filter_map(|(index, path)| Some(Follower::start(index, path.to_owned(), window?, started)));
        Ok(Self { window, started, dirs: dirs.collect::<io::Result<_>>()? })
    }

    /// Problems are left for the reports to tell.
    pub(crate) async fn keep_looking(self: Arc<Self>, scanner: Arc<Scanner>) {
        let Some(window) = self.window else { return };
        let mut ticks = tokio::time::interval(window.between_looks());
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            if let Ok(report) = scanner.report(Depth::Folders { since: Instant::now() }).await {
                self.note(&Arc::new(report));
            }
        }
    }

    pub(crate) fn note(&self, report: &Arc<Report>) {
        let walked = moment(self.started, report.scanned_at);
        for dir in &self.dirs {
            // A thread that is still busy misses this look, and its next one covers the time.
            let _ = dir.looks.try_send((Arc::clone(report), walked));
        }
    }

    /// Returns once every dir has its first estimates, or this long after the start.
    pub(crate) async fn first_estimates(&self, patience: Duration) {
        for dir in &self.dirs {
            let _ =
                timeout(patience.saturating_sub(self.started.elapsed()), dir.latest.clone().wait_for(Option::is_some))
                    .await;
        }
    }

    /// For each of the report's log dirs.
    pub(crate) fn of(&self, report: &Report) -> Vec<Arc<DirRates>> {
        let shelf_life = self.window.map_or(Duration::ZERO, |window| window.0.max(LEAST_SHELF_LIFE));
        let latest = |index: usize| self.dirs.get(index)?.latest.borrow().clone();
        let fresh = |index| latest(index).filter(|(at, _)| at.elapsed() <= shelf_life).map(|(_, rates)| rates);
        (0..report.dirs.len()).map(|index| fresh(index).unwrap_or_default()).collect()
    }
}

impl Follower {
    fn start(index: usize, path: PathBuf, window: Window, started: Instant) -> io::Result<Self> {
        let (looks, queue) = mpsc::sync_channel::<(Arc<Report>, Moment)>(1);
        let (publish, latest) = watch::channel(None);
        let mut watch = DirWatch::new(path, window);
        thread::Builder::new().name("rates".to_owned()).spawn(move || {
            for (report, walked) in queue {
                let clock = || moment(started, SystemTime::now());
                let readable = report.dirs.get(index).filter(|dir| dir.contents.is_ok());
                let rates = readable.map(|dir| watch.look(dir.entries(), Sizes::of(dir, &report), walked, clock));
                publish.send_replace(Some((Instant::now(), Arc::new(rates.unwrap_or_default()))));
            }
        })?;
        Ok(Self { looks, latest })
    }
}

/// Of a time that has only just passed.
fn moment(started: Instant, time: SystemTime) -> Moment {
    let seconds = started.elapsed().as_secs_f64() - time.elapsed().unwrap_or_default().as_secs_f64();
    Moment { seconds, unix_ms: time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64 }
}
