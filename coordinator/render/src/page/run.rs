//! How far the unfinished run has got.

use std::time::Duration;

use ballast_executor::{Outcome, Progress, Stage, State};
use ballast_formats::units::rough_duration;
use ballast_model::{Bytes, Rate};
use jiff::Timestamp;
use maud::{Markup, html};

use super::parts::{MOST_LISTED, known, marked, table, tile, time};
use super::prose::{prose, words};
use crate::layout::Tone;

/// A run that has not finished, as its journal tells it.
#[derive(Debug, Clone)]
pub struct CurrentRun {
    number: u32,
    started_at: Timestamp,
    /// None if it was interrupted.
    holder: Option<String>,
    throttle: Rate,
    progress: Progress,
}

impl CurrentRun {
    /// None if it has finished. `holder` is the process that has the lock.
    pub fn of(number: u32, state: &State, written_at: Timestamp, holder: Option<String>) -> Option<Self> {
        let started_at = (!state.is_finished()).then_some(state.job().started_at)?;
        let mut progress = Progress { total_moves: state.job().tasks.len(), ..Progress::default() };
        for (task, stage) in state.tasks() {
            let (has_ended, is_done) = (matches!(stage, Stage::Ended(_)), *stage == Stage::Ended(Outcome::Done));
            progress.ended_moves += usize::from(has_ended);
            progress.total += if is_done || !has_ended { task.bytes() } else { Bytes::ZERO };
            progress.copied += if is_done { task.bytes() } else { Bytes::ZERO };
        }
        let seconds = u64::try_from(written_at.duration_since(started_at).as_secs()).unwrap_or_default();
        progress.rate = progress.copied.0.checked_div(seconds).filter(|&rate| rate > 0 && holder.is_some()).map(Rate);
        progress.time_left =
            progress.rate.map(|rate| rate.time_to_copy(progress.total.saturating_sub(progress.copied)));
        Some(Self { number, started_at, holder, throttle: state.rate(), progress })
    }

    /// `measured` is there if this process drives the run, and so sees each copy grow.
    pub(super) fn card(&self, measured: Option<&Progress>) -> Markup {
        let progress = measured.unwrap_or(&self.progress);
        let (tone, state) =
            if self.holder.is_some() { (Tone::Plain, "is under way") } else { (Tone::Bad, "was interrupted") };
        let done = if progress.total == Bytes::ZERO { 0.0 } else { progress.copied.percent_of(progress.total).0 };
        let time_left: Option<Duration> = progress.time_left.filter(|_| progress.waiting_for.is_none());
        html! {
            section #run .card.(tone.class()) {
                p.kicker {
                    (marked(tone, "Current run")) " "
                    span.note {
                        "Begun " (time(self.started_at)) @if let Some(holder) = &self.holder { ", in " (holder) }
                    }
                }
                h2 { "Run " (self.number) " " (state) "." }
                @if let Some(reason) = &progress.waiting_for {
                    p { (marked(Tone::Warning, prose(&format!("Waiting: {reason}")))) }
                }
                progress max="100" value=(format!("{done:.1}")) aria-label="Share copied" {}
                dl.tiles {
                    (tile("Copied", progress.copied, format!("of {}", progress.total)))
                    @let detail = if time_left.is_some() { "An estimate" } else { "No estimate" };
                    (tile("Time left", known(time_left.map(rough_duration)), detail))
                    (tile("Rate", known(progress.rate), format!("Throttled to {} a broker", self.throttle)))
                    (tile("Moves ended", progress.ended_moves, format!("of {}", progress.total_moves)))
                }
                (running(progress))
                @if measured.is_none() {
                    p.note {
                        "From its journal, where a move counts only once it has ended. The rate is the average so far."
                    }
                }
            }
        }
    }
}

fn running(progress: &Progress) -> Markup {
    let (shown, rest) = progress.running.split_at(progress.running.len().min(MOST_LISTED));
    let rows = html! {
        @for it in shown {
            tr {
                th scope="row" { (it.name) }
                td.long { (words(&it.targets.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and "))) }
                td.n { (it.copied) }
                td.n { (it.total) }
            }
        }
    };
    let columns = [("Copying now", ""), ("To", "long"), ("Copied", "n"), ("Size", "n")];
    html! {
        @if !shown.is_empty() { (table("Moves that are running", &columns, rows)) }
        @if !rest.is_empty() {
            p.more { "… and " (rest.len()) " more. " (prose("`ballast status --all` lists them.")) }
        }
    }
}
