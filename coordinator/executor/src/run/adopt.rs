//! Takes up the moves that were left running, by this run or an earlier one, and lets them go again.
//!
//! They are guarded for as long as the run has work of its own, or has been told to stay for them. They take no place
//! in the window, so nothing waits for them.

use std::collections::BTreeMap;

use ballast_model::Snapshot;

use super::Executor;
use crate::meter::arrivals;
use crate::watch::{Watch, sight};
use crate::{Outcome, Record, Stage};

/// What this process does about them once it has no other work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum LeftRunningMode {
    No,
    /// For one more try at cancelling them.
    ToCancel,
    /// Until they end, or stand still for `patience`.
    ToGuard,
}

impl Executor<'_> {
    pub(super) fn adopt(&mut self, view: &Snapshot) {
        if self.stay == LeftRunningMode::No && !self.has_own_work() {
            return;
        }
        let left = self.recorder.state.unguarded().iter().filter(|number| !self.released.contains(number));
        for number in left.copied().collect::<Vec<_>>() {
            let task = self.recorder.state.task(number);
            let mut watch = Watch::new(task, self.looked_at);
            let partition = task.partition_in(view);
            let found = arrivals(task, view, &watch.arrivals);
            watch.see(self.looked_at, sight(task, view), partition.and_then(|it| it.leader), found);
            self.watches.insert(number, watch);
            self.recorder.record(Record::Adopted { name: task.name.clone() });
        }
        if self.stay == LeftRunningMode::ToCancel {
            self.stay = LeftRunningMode::No;
        }
    }

    pub(super) fn release(&mut self, view: &Snapshot) {
        if self.has_own_work() {
            return;
        }
        let (state, now) = (&self.recorder.state, self.look_began);
        let may_go = |&(&number, _): &(&usize, &String)| {
            let Some(watch) = self.watches.get(&number) else { return false };
            let is_being_cancelled = matches!(state.stage(number), Stage::Started { backing_out: Some(_), .. })
                && watch.held_since.is_none();
            let is_wanted = self.stay == LeftRunningMode::ToGuard && watch.idle_for(now) < state.job().limits.patience;
            !is_wanted && !is_being_cancelled && watch.is_certain(now)
        };
        let going: Vec<_> = state.adopted().iter().filter(may_go).map(|(&it, reason)| (it, reason.clone())).collect();
        for (number, reason) in going {
            self.released.insert(number);
            self.end(number, Outcome::LeftRunning(reason), view);
        }
    }

    /// Only a finished run gives way to another, and the moves that it guards may take hours.
    pub(super) fn finish_before_guarding(&mut self) {
        let state = &self.recorder.state;
        if !state.is_finished() && !state.adopted().is_empty() && !self.is_busy() && !self.has_work_left() {
            self.recorder.record(Record::Finished);
        }
    }

    /// Notes which of them would take a disk past the hard limit.
    pub(super) fn note_room_of_adopted(&mut self, view: &Snapshot) {
        if self.recorder.state.adopted().is_empty() {
            return;
        }
        let (state, space) = (&self.recorder.state, self.space(view));
        let arrivals = |&number: &usize| Some((number, self.watches.get(&number)?.arrivals.as_slice()));
        let short: BTreeMap<_, _> =
            space.must_give_way(state.adopted().keys().filter_map(arrivals).collect()).into_iter().collect();
        self.watches.iter_mut().for_each(|(number, watch)| watch.lacks_room = short.contains_key(number));
    }

    fn has_own_work(&self) -> bool {
        self.is_busy() || self.may_start() && self.has_work_left()
    }
}
