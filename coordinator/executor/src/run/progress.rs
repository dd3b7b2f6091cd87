//! Works out how far the run has come, and what it is waiting for.

use ballast_formats::text::printable;
use ballast_formats::units::rough_duration;
use ballast_model::{SizeCounts, Snapshot, WorkLeft};

use super::Executor;
use crate::timing::{BURST, FRESH, LONGEST_DOUBT};
use crate::{MoveProgress, Progress};

impl Executor<'_> {
    pub(super) fn progress(&self, view: &Snapshot) -> Progress {
        let (state, tally) = (&self.recorder.state, self.recorder.state.tally());
        let mut progress = Progress {
            total_moves: state.job().tasks.len(),
            ended_moves: tally.ended,
            total: tally.done_bytes + tally.waiting_bytes,
            copied: tally.done_bytes,
            waiting_for: self.waiting_for(),
            ..Progress::default()
        };
        for (&number, watch) in &self.watches {
            let running = MoveProgress {
                name: state.task(number).name.clone(),
                targets: state.task(number).transfers.iter().map(|transfer| transfer.to.clone()).collect(),
                copied: watch.arrivals.iter().map(|arrival| arrival.arrived.min(arrival.size)).sum(),
                total: watch.arrivals.iter().map(|arrival| arrival.size).sum(),
            };
            progress.copied += running.copied;
            progress.total += running.total;
            progress.running.push(running);
        }
        let measured = &self.meters.copying;
        progress.rate = (measured.span() >= FRESH).then(|| measured.rate(FRESH));
        // The busiest lane sets the pace, unless the copies are slower than their throttles.
        let window = self.window(view);
        let at_throttle = window.backlog().into_iter().map(|(lane, bytes)| window.rate(lane).time_to_copy(bytes)).max();
        let steady = progress.rate.filter(|rate| rate.0 > 0 && measured.span() >= BURST);
        progress.time_left =
            at_throttle.max(steady.map(|rate| rate.time_to_copy(progress.total.saturating_sub(progress.copied))));
        let (entries, copies) = (state.waiting().len(), tally.waiting_copies);
        let moves = SizeCounts { all: entries.min(copies), large: 0 };
        let work = WorkLeft { moves, new_replicas: copies, other_entries: entries - moves.all, ..WorkLeft::default() };
        progress.time_left = Some(work.time(progress.time_left.unwrap_or_default(), state.job().limits.moves));
        progress.time_left.take_if(|_| state.stopping().is_some());
        progress
    }

    fn waiting_for(&self) -> Option<String> {
        let state = &self.recorder.state;
        if let Some(&number) = state.adopted().keys().next().filter(|_| !self.is_busy() && !self.has_work_left()) {
            return Some(format!("the move of {}, which was left running, is being guarded", state.task(number).name));
        }
        if state.stopping().is_some() || !self.has_work_left() && !self.is_busy() {
            return Some(format!(
                "making sure that no request is still on its way, which can take {}",
                rough_duration(LONGEST_DOUBT)
            ));
        }
        if let Some((cut, _)) = state.open_cuts().next() {
            return Some(format!("Kafka has yet to delete the segments cut from {}", printable(&cut.topic)));
        }
        if let Some(&number) = self.trials.keys().next() {
            return Some(format!("the stuck follower of {} is being watched", state.task(number).name));
        }
        self.gate.decline.as_deref().or(self.queue.first_obstacle()).filter(|_| !self.is_busy()).map(str::to_owned)
    }
}
