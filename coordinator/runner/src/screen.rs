//! Shows a run from a thread of its own, which a paused or dead terminal may block for ever.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ballast_executor::Progress;
use ballast_formats::text::printable;
use ballast_render::{News, progress_line};
use jiff::Timestamp;

use crate::{Error, Result};

/// Between progress lines in a log.
pub(crate) const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);
const FRAME: Duration = Duration::from_millis(200);
/// A screen that is this far behind misses lines. The run's record has them all.
const LONGEST_QUEUE: usize = 10_000;
/// How long the summary waits for the last lines.
const LONGEST_FLUSH: Duration = Duration::from_secs(5);

pub struct Screen {
    handle: ScreenHandle,
    closed: Receiver<()>,
    /// How its reader can back out of the run.
    pub(crate) way_out: &'static str,
}

/// None of its methods waits.
#[derive(Clone)]
pub struct ScreenHandle {
    /// None closes the screen.
    lines: SyncSender<Option<(Timestamp, News)>>,
    /// Only the newest matters.
    progress: Arc<Mutex<Option<Progress>>>,
}

/// What there is to show, until the screen is closed.
pub struct Updates {
    lines: Receiver<Option<(Timestamp, News)>>,
    progress: Arc<Mutex<Option<Progress>>>,
    logged: Instant,
}

pub enum Update {
    News(Timestamp, News),
    /// With whether a log, which cannot redraw, is due a line of it.
    Progress(Progress, bool),
}

/// A line for a log.
pub fn stamped(time: Timestamp, text: &str) -> String {
    format!("{time:.0} {}\n", printable(text))
}

pub fn log_news(news: News) {
    let text = printable(&news.text);
    if news.is_warning { tracing::warn!("{text}") } else { tracing::info!("{text}") }
}

impl Screen {
    pub fn open(way_out: &'static str, show: impl FnOnce(Updates) + Send + 'static) -> Result<Self> {
        let ((lines, queue), (closing, closed)) = (mpsc::sync_channel(LONGEST_QUEUE), mpsc::channel());
        let handle = ScreenHandle { lines, progress: Arc::default() };
        let updates = Updates { lines: queue, progress: Arc::clone(&handle.progress), logged: Instant::now() };
        let thread = std::thread::Builder::new().spawn(move || {
            show(updates);
            drop(closing);
        });
        thread.map(|_| Self { handle, closed, way_out }).map_err(Error::Thread)
    }

    /// Writes to the log, and lets `watch` see the progress.
    pub(crate) fn logging(watch: impl Fn(&Progress) + Send + 'static) -> Result<Self> {
        Self::open("`ballast cancel` backs out", move |updates| {
            for update in updates {
                match update {
                    Update::News(_, news) => log_news(news),
                    Update::Progress(progress, is_due) => {
                        watch(&progress);
                        if is_due {
                            tracing::info!("{}", printable(&progress_line(&progress)));
                        }
                    }
                }
            }
        })
    }

    pub fn handle(&self) -> ScreenHandle {
        self.handle.clone()
    }

    pub(crate) fn close(self) {
        let _ = self.handle.lines.try_send(None);
        let _ = self.closed.recv_timeout(LONGEST_FLUSH);
    }
}

impl ScreenHandle {
    pub fn say(&self, news: News) {
        let _ = self.lines.try_send(Some((Timestamp::now(), news)));
    }

    pub(crate) fn show(&self, progress: &Progress) {
        if let Ok(mut newest) = self.progress.try_lock() {
            *newest = Some(progress.clone());
        }
    }
}

impl Iterator for Updates {
    type Item = Update;

    fn next(&mut self) -> Option<Update> {
        loop {
            if let Some(progress) = self.progress.lock().ok()?.take() {
                let is_due = self.logged.elapsed() >= PROGRESS_INTERVAL;
                self.logged = if is_due { Instant::now() } else { self.logged };
                return Some(Update::Progress(progress, is_due));
            }
            match self.lines.recv_timeout(FRAME) {
                Err(RecvTimeoutError::Timeout) => {}
                line => return line.ok()?.map(|(at, news)| Update::News(at, news)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_screen_that_nobody_reads_never_holds_the_run_up() {
        let (lines, queue) = mpsc::sync_channel(2);
        let handle = ScreenHandle { lines, progress: Arc::default() };
        let _drawing = handle.progress.lock().unwrap();
        for _ in 0..5 {
            handle.say(News::plain("news"));
            handle.show(&Progress::default());
        }
        assert_eq!(queue.try_iter().count(), 2);
    }
}
