//! Draws a run on standard error: bars on a terminal, and lines elsewhere.

use std::io::{self, IsTerminal};

use ballast_executor::{MoveProgress, Progress};
use ballast_model::Bytes;
use ballast_render::progress_line;
use ballast_runner::{Update, Updates, stamped};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use jiff::Timestamp;

use crate::output;

/// With the overall bar, they take half of a small terminal.
const MOST_BARS: usize = 10;

pub(super) fn draw(updates: Updates) {
    let can_redraw = io::stderr().is_terminal() && !MultiProgress::new().is_hidden();
    let mut bars = can_redraw.then(Bars::default);
    for update in updates {
        match (update, &mut bars) {
            (Update::News(at, news), Some(bars)) => bars.all.suspend(|| output::aside(&stamped(at, &news.to_string()))),
            (Update::News(at, news), None) => output::aside(&stamped(at, &news.to_string())),
            (Update::Progress(progress, _), Some(bars)) => bars.update(&progress),
            (Update::Progress(progress, true), None) => {
                output::aside(&stamped(Timestamp::now(), &progress_line(&progress)))
            }
            (Update::Progress(..), None) => {}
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
}
