//! The guard: measures the moves under way, and takes the step that `started_move` decides on for each.

use std::collections::{BTreeMap, BTreeSet};

use ballast_formats::units::rough_duration;
use ballast_model::throttle::as_typed;
use ballast_model::{Bytes, Place, Rate, Snapshot};

use super::send::Requests;
use super::{Executor, is_ours};
use crate::Transfer;
use crate::admit::min_isr;
use crate::meter::{Arrival, arrivals};
use crate::overrides::{Needs, add_needs};
use crate::remedy::surely_in_sync;
use crate::space::footprint;
use crate::started_move::{MoveAction, StartedMove};
use crate::state::Retry;
use crate::timing::{BURST, FRESH};
use crate::watch::{Observed, sight};
use crate::{Key, Outcome, Record, Stage, Warning};

/// A submission that Kafka fails to take this often will not go through.
const MOST_ATTEMPTS: u32 = 5;

impl Executor<'_> {
    pub(super) fn measure(&mut self, view: &Snapshot) {
        let (now, state) = (self.recorder.now(), &self.recorder.state);
        let mut brought = BTreeMap::<Place, Bytes>::new();
        for (&number, watch) in &mut self.watches {
            let task = state.task(number);
            let partition = task.partition_in(view);
            let found = arrivals(task, view, &watch.arrivals);
            for arrival in &found {
                let before = watch.arrivals.iter().find(|last| last.place == arrival.place).map(|last| last.arrived);
                *brought.entry(arrival.place.clone()).or_default() +=
                    arrival.arrived.saturating_sub(before.unwrap_or_default());
            }
            watch.see(now, sight(task, view), partition.and_then(|it| it.leader), found);
            watch.allow_for_remote_state(task, view, now, state.job().limits.patience);
        }
        self.meters.measure_disks(now, view, brought, is_ours(state, &self.watches));
        self.meters.measure_writes(now, self.watched.iter().filter_map(|name| Some((name, view.partition(name)?))));
        self.landed.forget_cleaning_before(now);
        self.landed.regrowth.measure(view);
    }

    pub(super) fn steer(&mut self, view: &Snapshot) {
        if self.watches.is_empty() {
            return;
        }
        self.note_starvation(view);
        self.note_remote_state();
        self.note_disks(view);
        self.note_room_of_adopted(view);
        for (number, reason) in self.reasons_to_back_out(view) {
            self.back_out(number, reason, false);
        }
        let mut numbers: Vec<usize> = self.watches.keys().copied().collect();
        numbers.sort_by_key(|number| self.watches[number].asked_at);
        let mut requests = Requests::default();
        for number in numbers {
            // A move that is backed out is cancelled on the same look.
            let step = self.next_step(number, view);
            let backs_out = matches!(step, MoveAction::BackOut(_) | MoveAction::LoseTarget(_));
            self.take(number, step, view, &mut requests);
            if backs_out {
                self.take(number, self.next_step(number, view), view, &mut requests);
            }
        }
        self.send(requests, view);
    }

    pub(super) fn needs_of_started(&self, view: &Snapshot) -> Needs {
        let (state, mut needs) = (&self.recorder.state, Needs::new());
        for (&number, watch) in self.watches.iter().filter(|(_, watch)| watch.sight != Observed::Gone) {
            let task = state.task(number);
            let found = view.topic_and_partition(&task.name);
            // The lists would also hold back an old follower that falls behind, so they go once the copy is in sync.
            let has_caught_up = found.is_some_and(|(_, it)| task.added().all(|new| it.isr.contains(&new)));
            // Producers are waiting for such a copy. One that lacks room is slowed all the same, to be cancelled.
            let is_awaited = state.adopted().contains_key(&number)
                && !watch.lacks_room
                && found.is_none_or(|(topic, it)| surely_in_sync(it, view).count() < min_isr(task, topic));
            let is_throttled = watch.is_ours() && watch.sight != Observed::AtTarget && !has_caught_up && !is_awaited;
            add_needs(&mut needs, task, view, is_throttled);
        }
        needs
    }

    fn reasons_to_back_out(&self, view: &Snapshot) -> Vec<(usize, String)> {
        let state = &self.recorder.state;
        let going = self
            .watches
            .iter()
            .filter(|&(&number, _)| matches!(state.stage(number), Stage::Started { backing_out: None, .. }));
        if let Some(reason) = state.stopping() {
            return going.map(|(&number, _)| (number, reason.to_string())).collect();
        }
        let copying = going.filter(|&(&number, watch)| watch.is_copying(state.task(number), view));
        // A copy that may not be cancelled goes on arriving, so the others must make room for it.
        let mut space = self.space(view);
        let held = self
            .watches
            .iter()
            .filter(|&(&number, watch)| watch.held_since.is_some() && watch.is_copying(state.task(number), view));
        held.flat_map(|(_, watch)| &watch.arrivals)
            .for_each(|arrival| space.promise(&arrival.place, footprint(arrival)));
        space.must_give_way(copying.map(|(&number, watch)| (number, watch.arrivals.as_slice())).collect())
    }

    /// A target that cannot be seen had room when its move started, so it is given up only after `patience`.
    /// Nothing can be done here for a source that is about to fill, but the operator can do much.
    fn note_disks(&mut self, view: &Snapshot) {
        let (space, window, state) = (self.space(view), self.window(view), &self.recorder.state);
        let (mut notices, mut unseen) = (Vec::new(), BTreeSet::new());
        for (&number, watch) in
            self.watches.iter().filter(|&(&number, watch)| watch.is_copying(state.task(number), view))
        {
            let transfers = &state.task(number).transfers;
            if let Some(to) = transfers.iter().map(|it| &it.to).find(|to| view.is_alive(to.broker) && !space.sees(to)) {
                notices.push((to.clone(), format!("{to} cannot be seen, so the copies onto it are not guarded")));
                unseen.insert(number);
            }
            let slowest =
                transfers.iter().flat_map(Transfer::lanes).map(|lane| window.rate(lane)).min().unwrap_or(state.rate());
            let until_freed = slowest.time_to_copy(watch.arrivals.iter().map(Arrival::to_come).sum())
                + state.job().limits.deletion_delay;
            for from in transfers.iter().filter_map(|transfer| transfer.from.as_ref()) {
                if let Some(left) = self.meters.time_until_full(view, from).filter(|&left| left < until_freed) {
                    let (left, faster) = (rough_duration(left), as_typed(Rate(slowest.0.saturating_mul(2))));
                    notices.push((from.clone(), format!("{from} will be full in about {left}, before its move frees anything; raise the rate, as with `ballast throttle {faster}`, or slow its producers")));
                }
            }
        }
        for (number, watch) in &mut self.watches {
            watch.unseen_since = unseen.contains(number).then(|| watch.unseen_since.unwrap_or(self.look_began));
        }
        for (_, text) in notices.into_iter().filter(|(place, _)| self.warned_of.insert(place.clone())) {
            self.recorder.record(Record::Notice { text });
        }
    }

    fn note_starvation(&mut self, view: &Snapshot) {
        let (now, mut starved) = (self.now(), self.window(view).starvation());
        for (number, watch) in &mut self.watches {
            let cause = starved.remove(number).filter(|_| watch.idle_for(now) > BURST);
            if let (Some(cause), false) = (&cause, watch.told_of_starvation) {
                let text = format!("{} is starved: {cause}", self.recorder.state.task(*number).name);
                self.recorder.record(Record::Notice { text });
                watch.told_of_starvation = true;
            }
            watch.starvation = cause;
        }
    }

    fn note_remote_state(&mut self) {
        let (now, usual) = (self.now(), self.recorder.state.job().limits.stall_timeout);
        for (number, watch) in self.watches.iter_mut().filter(|(_, watch)| !watch.told_of_remote_state) {
            if let Some((broker, _)) = watch.building.filter(|&(_, since)| now >= since + usual) {
                let name = &self.recorder.state.task(*number).name;
                let text = format!("{name} waits for broker {broker} to build its state from remote storage");
                self.recorder.record(Record::Notice { text });
                watch.told_of_remote_state = true;
            }
        }
    }

    fn next_step(&self, number: usize, view: &Snapshot) -> MoveAction {
        let state = &self.recorder.state;
        let (Stage::Started { accepted, backing_out }, Some(watch)) = (state.stage(number), self.watches.get(&number))
        else {
            return MoveAction::Wait;
        };
        let started = StartedMove {
            task: state.task(number),
            accepted: *accepted,
            backing_out: backing_out.as_deref(),
            stopping: state.stopping().is_some(),
            is_adopted: state.adopted().contains_key(&number),
            burst: self.burst(number, view),
            limits: &state.job().limits,
            now: self.look_began,
            watch,
            view,
        };
        started.next_step()
    }

    /// The most that a copy can gain between a look and a cancel. One that was left running may have no throttle.
    fn burst(&self, number: usize, view: &Snapshot) -> Bytes {
        let (state, mut throttle) = (&self.recorder.state, Needs::new());
        if state.adopted().contains_key(&number) {
            add_needs(&mut throttle, state.task(number), view, true);
        }
        if self.overrides.shows(&throttle) {
            self.fastest_rate(number).bytes_in(BURST + FRESH)
        } else {
            Bytes(u64::MAX)
        }
    }

    fn fastest_rate(&self, number: usize) -> Rate {
        let receivers = self.recorder.state.task(number).added();
        receivers
            .filter_map(|broker| self.overrides.rate(broker, Key::FollowerRate))
            .fold(self.recorder.state.rate(), Rate::max)
    }

    pub(super) fn back_out(&mut self, number: usize, reason: String, may_retry: bool) {
        self.recorder.record(Record::BackingOut {
            name: self.recorder.state.task(number).name.clone(),
            reason,
            may_retry,
        });
    }

    fn take(&mut self, number: usize, step: MoveAction, view: &Snapshot, requests: &mut Requests) {
        let state = &self.recorder.state;
        let is_adopted = state.adopted().contains_key(&number);
        let may_retry = state.retry(number) == Some(&Retry::Offered) && self.may_start() && !is_adopted;
        match step {
            MoveAction::Wait => {}
            MoveAction::BackOut(reason) => self.back_out(number, reason, false),
            MoveAction::LoseTarget(broker) => {
                // A further try needs all of them in sync.
                let are_all_up = state.task(number).from.iter().all(|&old| old == broker || view.is_alive(old));
                self.back_out(number, format!("its target, broker {broker}, is down"), are_all_up);
            }
            MoveAction::Hold(objection) => self.hold(number, &objection),
            MoveAction::Requeue => self.requeue(number, "Kafka did not take it", view),
            MoveAction::End(Outcome::LeftRunning(reason)) if is_adopted => self.hold(number, &reason),
            MoveAction::End(Outcome::Cancelled(_)) if may_retry => {
                self.warn_of_copies_kept(number, false, view);
                self.watches.remove(&number);
                self.recorder.record(Record::Retrying { name: self.recorder.state.task(number).name.clone() });
            }
            MoveAction::End(outcome) => self.end(number, outcome, view),
            MoveAction::Cancel => requests.cancels.push(number),
            MoveAction::Reorder(list) => requests.reorders.push((number, list)),
            MoveAction::Elect => requests.elections.push(number),
            MoveAction::Unpin(home) => requests.unpins.push((number, home)),
            MoveAction::Pin(place) => requests.pins.push((number, place)),
        }
    }

    fn hold(&mut self, number: usize, objection: &str) {
        if let Some(watch) = self.watches.get_mut(&number).filter(|watch| watch.held_since.is_none()) {
            watch.held_since = Some(self.look_began);
            let text = format!("{} is not cancelled for now: {objection}", self.recorder.state.task(number).name);
            self.recorder.record(Record::Notice { text });
        }
    }

    pub(super) fn requeue(&mut self, number: usize, cause: &str, view: &Snapshot) {
        if self.recorder.state.attempts(number) < MOST_ATTEMPTS {
            self.watches.remove(&number);
            self.recorder.record(Record::Requeued { name: self.recorder.state.task(number).name.clone() });
        } else {
            self.end(number, Outcome::Skipped(format!("it was tried {MOST_ATTEMPTS} times: {cause}")), view);
        }
    }

    pub(super) fn end(&mut self, number: usize, outcome: Outcome, view: &Snapshot) {
        if matches!(outcome, Outcome::Done | Outcome::Cancelled(_)) && self.watches.contains_key(&number) {
            self.warn_of_copies_kept(number, outcome == Outcome::Done, view);
        }
        let (state, watch) = (&self.recorder.state, self.watches.remove(&number));
        let task = state.task(number);
        if outcome == Outcome::Done {
            self.landed.add(state, task, self.meters.write_rate(&task.name));
            for (arrival, topic) in
                watch.iter().flat_map(|it| &it.arrivals).filter_map(|it| Some((it, view.topic(&task.name.topic)?)))
            {
                let (room, delay) = (topic.cleaner_room(arrival.size), state.job().limits.deletion_delay);
                self.landed.expect_cleaning(&arrival.place, room, self.look_began, delay);
            }
        }
        let outcome = match (outcome, state.retry(number)) {
            (Outcome::Skipped(why), Some(Retry::Taken)) if watch.is_none() => {
                Outcome::Cancelled(format!("its target went down, and it was not tried again: {why}"))
            }
            (outcome, _) => outcome,
        };
        self.recorder.record(Record::Ended { name: task.name.clone(), outcome });
    }

    fn warn_of_copies_kept(&mut self, number: usize, is_done: bool, view: &Snapshot) {
        let task = self.recorder.state.task(number);
        let dropped: Vec<_> = if is_done { task.removed().collect() } else { task.added().collect() };
        let name = task.name.clone();
        for broker in dropped.into_iter().filter(|&broker| !view.is_alive(broker)) {
            // Once for each broker, since a repair takes thousands of replicas off one.
            let is_told = |warning: &Warning| matches!(warning, Warning::CopyKept { broker: it, .. } if *it == broker);
            if !self.recorder.state.warnings().iter().any(is_told) {
                self.recorder.record(Record::Warning(Warning::CopyKept { broker, name: name.clone() }));
            }
        }
    }
}
