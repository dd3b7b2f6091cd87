//! Draws a run on standard error from a thread of its own, which a paused or dead terminal may block for ever.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ballast_executor::{MoveProgress, Progress};
use ballast_formats::text::printable;
use ballast_model::Bytes;
use ballast_render::progress_line;
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use jiff::Timestamp;

use crate::exit::{Failure, Result};
use crate::output;

/// Between progress lines in a log.
pub(super) const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);
const FRAME: Duration = Duration::from_millis(200);
/// With the overall bar, they take half of a small terminal.
const MOST_BARS: usize = 10;
/// A screen that is this far behind misses lines. The run's record has them all.
const LONGEST_QUEUE: usize = 10_000;
/// How long the summary waits for the last lines.
const LONGEST_FLUSH: Duration = Duration::from_secs(5);

type Line = (Timestamp, String);

pub(crate) struct Screen {
    handle: ScreenHandle,
    closed: Receiver<()>,
    pub(super) way_out: &'static str,
}

/// None of its methods waits.
#[derive(Clone)]
pub(super) struct ScreenHandle {
    /// None closes the screen.
    lines: SyncSender<Option<Line>>,
    /// Only the newest matters.
    progress: Arc<Mutex<Option<Progress>>>,
}

/// A line for a log.
pub(crate) fn stamped(text: &str) -> String {
    stamped_at(Timestamp::now(), text)
}

fn stamped_at(time: Timestamp, text: &str) -> String {
    format!("{time:.0} {}\n", printable(text))
}

impl Screen {
    pub(super) fn open() -> Result<Self> {
        Self::start("Ctrl-C backs out", draw)
    }

    /// Writes to the log instead, and lets `watch` see the progress.
    pub(crate) fn logging(watch: impl Fn(&Progress) + Send + 'static) -> Result<Self> {
        Self::start("`ballast cancel` backs out", move |lines, progress| log(lines, progress, watch))
    }

    fn start(
        way_out: &'static str,
        show: impl FnOnce(&Receiver<Option<Line>>, &Mutex<Option<Progress>>) + Send + 'static,
    ) -> Result<Self> {
        let (lines, queue) = mpsc::sync_channel(LONGEST_QUEUE);
        let (closing, closed) = mpsc::channel();
        let handle = ScreenHandle { lines, progress: Arc::default() };
        let progress = Arc::clone(&handle.progress);
        spawn(move || {
            show(&queue, &progress);
            drop(closing);
        })?;
        Ok(Self { handle, closed, way_out })
    }

    pub(super) fn handle(&self) -> ScreenHandle {
        self.handle.clone()
    }

    pub(super) fn close(self) {
        let _ = self.handle.lines.try_send(None);
        let _ = self.closed.recv_timeout(LONGEST_FLUSH);
    }
}

pub(super) fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    let thread = std::thread::Builder::new().spawn(work);
    thread
        .map(drop)
        .map_err(|error| Failure::failed(format!("cannot start a thread: {error}; raise the limit on them")))
}

impl ScreenHandle {
    pub(super) fn say(&self, text: &str) {
        let _ = self.lines.try_send(Some((Timestamp::now(), text.to_owned())));
    }

    pub(super) fn show(&self, progress: &Progress) {
        if let Ok(mut newest) = self.progress.try_lock() {
            *newest = Some(progress.clone());
        }
    }
}

fn log(lines: &Receiver<Option<Line>>, progress: &Mutex<Option<Progress>>, watch: impl Fn(&Progress)) {
    let mut logged = Instant::now();
    loop {
        match lines.recv_timeout(FRAME) {
            Ok(Some((_, line))) => match line.strip_prefix("warning: ") {
                Some(warning) => tracing::warn!("{}", printable(warning)),
                None => tracing::info!("{}", printable(&line)),
            },
            Err(RecvTimeoutError::Timeout) => {}
            Ok(None) | Err(RecvTimeoutError::Disconnected) => return,
        }
        let Some(progress) = progress.lock().ok().and_then(|mut newest| newest.take()) else { continue };
        watch(&progress);
        if logged.elapsed() >= PROGRESS_INTERVAL {
            logged = Instant::now();
            tracing::info!("{}", printable(&progress_line(&progress)));
        }
    }
}

fn draw(lines: &Receiver<Option<Line>>, progress: &Mutex<Option<Progress>>) {
    let can_redraw = io::stderr().is_terminal() && !MultiProgress::new().is_hidden();
    let mut bars = can_redraw.then(Bars::default);
    let mut logged = Instant::now();
    loop {
        match (lines.recv_timeout(FRAME), &bars) {
            (Ok(Some((at, line))), Some(bars)) => bars.all.suspend(|| output::aside(&stamped_at(at, &line))),
            (Ok(Some((at, line))), None) => output::aside(&stamped_at(at, &line)),
            (Err(RecvTimeoutError::Timeout), _) => {}
            (Ok(None) | Err(RecvTimeoutError::Disconnected), _) => return,
        }
        let Some(progress) = progress.lock().ok().and_then(|mut newest| newest.take()) else { continue };
        if let Some(bars) = &mut bars {
            bars.update(&progress);
        } else if logged.elapsed() >= PROGRESS_INTERVAL {
            logged = Instant::now();
            output::aside(&stamped(&progress_line(&progress)));
        }
    }
}

/// The overall bar, and then the running moves'. They are wiped when dropped.
#[derive(Default)]
struct Bars {
    rows: Vec<ProgressBar>,
    all: MultiProgress,
}

impl Bars {
    fn update(&mut self, progress: &Progress) {
        let rows = rows(progress);
        for spare in self.rows.drain(rows.len().min(self.rows.len())..) {
            spare.finish_and_clear();
            self.all.remove(&spare);
        }
        while self.rows.len() < rows.len() {
            let lead = if self.rows.is_empty() { "[{bar:14}]" } else { "  [{bar:12}]" };
            let style = ProgressStyle::with_template(&format!("{lead} {{msg}}"));
            let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("#.");
            self.rows.push(self.all.add(ProgressBar::new(1).with_style(style).with_finish(ProgressFinish::AndClear)));
        }
        for (bar, (copied, total, text)) in self.rows.iter().zip(rows) {
            bar.update(|state| {
                state.set_len(total.0.max(1));
                state.set_pos(copied.0);
            });
            bar.set_message(text);
        }
    }
}

/// Each bar's bytes copied, bytes in all, and text.
fn rows(progress: &Progress) -> Vec<(Bytes, Bytes, String)> {
    let (shown, rest) = progress.running.split_at(progress.running.len().min(MOST_BARS));
    let row = |MoveProgress { name, targets, copied, total }: &MoveProgress| {
        let targets: Vec<String> = targets.iter().map(|target| format!(" to {target}")).collect();
        (*copied, *total, format!("{copied} of {total}, {name}{}", targets.join(" and")))
    };
    let mut rows = vec![(progress.copied, progress.total, progress_line(progress))];
    rows.extend(shown.iter().map(row));
    if !rest.is_empty() {
        let (copied, total) = (rest.iter().map(|it| it.copied).sum(), rest.iter().map(|it| it.total).sum());
        rows.push((copied, total, format!("{copied} of {total}, and {} more", rest.len())));
    }
    rows
}

#[cfg(test)]
mod tests {
    use ballast_model::TopicPartition;

    use super::*;

    #[test]
    fn moves_past_the_cap_share_one_bar() {
        let running = |id| MoveProgress {
            name: TopicPartition::new("t", id),
            targets: vec![],
            copied: Bytes(1),
            total: Bytes(4),
        };
        let rows = rows(&Progress { running: (0..50).map(running).collect(), ..Progress::default() });
        assert_eq!(rows.len(), MOST_BARS + 2);
        assert_eq!(rows.last().map(|row| (row.0, row.1)), Some((Bytes(40), Bytes(160))));
    }

    #[test]
    fn the_reason_for_a_wait_shows_above_moves_that_are_still_listed() {
        let running =
            MoveProgress { name: TopicPartition::new("t", 0), targets: vec![], copied: Bytes(1), total: Bytes(4) };
        let waiting_for = Some("backing out".to_owned());
        let rows = rows(&Progress { running: vec![running], total_moves: 1, waiting_for, ..Progress::default() });
        assert!(rows.len() == 2 && rows[0].2.ends_with("waiting: backing out"), "{rows:?}");
    }

    #[test]
    fn a_screen_that_nobody_reads_never_holds_the_run_up() {
        let (lines, queue) = mpsc::sync_channel(2);
        let handle = ScreenHandle { lines, progress: Arc::default() };
        let _drawing = handle.progress.lock().unwrap();
        for _ in 0..5 {
            handle.say("news");
            handle.show(&Progress::default());
        }
        assert_eq!(queue.try_iter().count(), 2);
    }
}
