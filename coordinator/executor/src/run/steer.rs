//! The guard: measures the moves under way, and takes the step that `course` decides on for each.

use ballast_formats::units::rough_duration;
use ballast_model::throttle::as_typed;
use ballast_model::{Bytes, Place, Rate, Snapshot};

use super::Run;
use crate::course::{Course, Step};
use crate::meter::{Arrival, arrivals};
use crate::overrides::{Needs, add_needs};
use crate::space::footprint;
use crate::timing::{BURST, FRESH, LONGEST_DOUBT, LONGEST_LAG};
use crate::watch::{Sight, sight};
use crate::window::lanes;
use crate::{Fault, Key, Outcome, Owner, Record, Setting, Stage};

/// A submission that Kafka fails to take this often will not go through.
const MOST_ATTEMPTS: u32 = 5;

impl Run<'_> {
    pub(super) fn measure(&mut self, view: &Snapshot) {
        let (now, state) = (self.edge.host.now(), &self.edge.state);
        let mut brought: Vec<(Place, Bytes)> = Vec::new();
        for (&number, watch) in &mut self.watches {
            let task = state.task(number);
            let sight = sight(task, view);
            let found =
                arrivals(&task.transfers, view.partition(&task.name).filter(|_| sight != Sight::Gone), &watch.arrivals);
            for arrival in &found {
                let before = watch.arrivals.iter().find(|last| last.place == arrival.place).map(|last| last.arrived);
                brought.push((arrival.place.clone(), arrival.arrived.saturating_sub(before.unwrap_or_default())));
            }
            watch.see(now, sight, found);
        }
        self.meters.measure_disks(now, view, &brought);
        let open = state.tasks().filter(|(_, stage)| !matches!(stage, Stage::Ended(_)));
        self.meters.measure_writes(now, open.filter_map(|(task, _)| Some((&task.name, view.partition(&task.name)?))));
    }

    pub(super) fn steer(&mut self, view: &Snapshot) {
        self.note_starvation(view);
        self.note_disks(view);
        for (number, reason) in self.reasons_to_back_out(view) {
            self.back_out(number, reason);
        }
        let numbers: Vec<usize> = self.watches.keys().copied().collect();
        for &number in &numbers {
            if let Step::BackOut(reason) = self.next_step(number, view) {
                self.back_out(number, reason);
            }
        }
        // Cancels go first, and a different one each time, since one broker that hangs can use up the view's freshness.
        let mut steps: Vec<(usize, Step)> =
            numbers.into_iter().map(|number| (number, self.next_step(number, view))).collect();
        steps.sort_by_key(|(number, step)| {
            (!matches!(step, Step::Cancel | Step::RestoreOrder), self.watches[number].asked_at)
        });
        for (number, step) in steps {
            if self.is_view_fresh() || matches!(step, Step::End(_)) {
                self.take(number, step, view);
            }
        }
    }

    pub(super) fn needs_of_started(&self, view: &Snapshot) -> Needs {
        let mut needs = Needs::new();
        for (&number, watch) in self.watches.iter().filter(|(_, watch)| watch.sight != Sight::Gone) {
            let task = self.edge.state.task(number);
            // The lists would also hold back an old follower that falls behind, so they go once the copy is in sync.
            let has_caught_up =
                view.partition(&task.name).is_some_and(|it| task.added().all(|new| it.isr.contains(&new)));
            add_needs(&mut needs, task, view, watch.is_ours() && watch.sight != Sight::AtTarget && !has_caught_up);
        }
        needs
    }

    fn reasons_to_back_out(&self, view: &Snapshot) -> Vec<(usize, String)> {
        let state = &self.edge.state;
        let going = self
            .watches
            .iter()
            .filter(|&(&number, _)| matches!(state.stage(number), Stage::Started { backing_out: None, .. }));
        if let Some(reason) = state.stopping() {
            return going.map(|(&number, _)| (number, reason.to_owned())).collect();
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
        let (space, window, state) = (self.space(view), self.window(view), &self.edge.state);
        let (mut notices, mut unseen) = (Vec::new(), Vec::new());
        for (&number, watch) in
            self.watches.iter().filter(|&(&number, watch)| watch.is_copying(state.task(number), view))
        {
            let transfers = &state.task(number).transfers;
            if let Some(to) = transfers.iter().map(|it| &it.to).find(|to| view.is_alive(to.broker) && !space.sees(to)) {
                notices.push((to.clone(), format!("{to} cannot be seen, so the copies onto it are not guarded")));
                unseen.push(number);
            }
            let slowest = transfers.iter().flat_map(lanes).map(|lane| window.rate(lane)).min().unwrap_or(state.rate());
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
            self.edge.record(Record::Notice { text });
        }
    }

    fn note_starvation(&mut self, view: &Snapshot) {
        let (now, mut starved) = (self.now(), self.window(view).starvation());
        for (number, watch) in &mut self.watches {
            let cause = starved.remove(number).filter(|_| watch.idle_for(now) > BURST);
            if let (Some(cause), false) = (&cause, watch.told_of_starvation) {
                let text = format!("{} is starved: {cause}", self.edge.state.task(*number).name);
                self.edge.record(Record::Notice { text });
                watch.told_of_starvation = true;
            }
            watch.starvation = cause;
        }
    }

    fn next_step(&self, number: usize, view: &Snapshot) -> Step {
        let state = &self.edge.state;
        let (Stage::Started { accepted, backing_out }, Some(watch)) = (state.stage(number), self.watches.get(&number))
        else {
            return Step::Wait;
        };
        let course = Course {
            task: state.task(number),
            accepted: *accepted,
            backing_out: backing_out.as_deref(),
            stopping: state.stopping().is_some(),
            burst: self.fastest_rate(number).bytes_in(BURST + FRESH),
            limits: &state.job().limits,
            now: self.look_began,
            watch,
            view,
        };
        course.next_step()
    }

    fn fastest_rate(&self, number: usize) -> Rate {
        let receivers = self.edge.state.task(number).added();
        receivers
            .filter_map(|broker| self.overrides.rate(broker, Key::FollowerRate))
            .fold(self.edge.state.rate(), Rate::max)
    }

    fn back_out(&mut self, number: usize, reason: String) {
        self.edge.record(Record::BackingOut { name: self.edge.state.task(number).name.clone(), reason });
    }

    fn take(&mut self, number: usize, step: Step, view: &Snapshot) {
        let task = self.edge.state.task(number).clone();
        let outcome = match step {
            Step::Wait => return,
            Step::BackOut(reason) => return self.back_out(number, reason),
            Step::Pin(place) => return self.pin(number, &place, view),
            Step::Hold(objection) => return self.hold(number, &objection),
            Step::Requeue => return self.requeue(number, "Kafka did not take it"),
            Step::End(outcome) => return self.end(number, outcome, view),
            Step::Cancel => self.edge.cluster.cancel(&task.name),
            Step::Elect => self.elect(number),
            Step::Unpin(home) => self.edge.cluster.pin(&task.name, &home),
            Step::RestoreOrder => self.edge.cluster.reassign(&task.name, &task.from, false),
        };
        self.note_request(number, &outcome);
        if let (Err(Fault::Refused(refusal)), Some(watch)) = (outcome, self.watches.get_mut(&number)) {
            watch.refusal = Some(refusal);
        }
    }

    fn elect(&mut self, number: usize) -> Result<(), Fault> {
        let outcome = self.edge.cluster.elect(&self.edge.state.task(number).name);
        let now = self.now();
        self.watches.entry(number).and_modify(|watch| watch.elected_at = Some(now));
        outcome
    }

    pub(super) fn note_request(&mut self, number: usize, outcome: &Result<(), Fault>) {
        let now = self.now();
        if let Some(watch) = self.watches.get_mut(&number) {
            watch.asked_at = now;
            watch.doubt(now, if matches!(outcome, Err(Fault::InDoubt(_))) { LONGEST_DOUBT } else { LONGEST_LAG });
        }
    }

    /// For a replica that exists, this starts a copy between log dirs, which needs its throttle first.
    fn pin(&mut self, number: usize, place: &Place, view: &Snapshot) {
        let name = self.edge.state.task(number).name.clone();
        let replica = view.partition(&name).and_then(|partition| partition.replica(place.broker));
        let copies = replica.is_some_and(|replica| replica.log_bytes.is_some());
        let throttle = Needs::from([(Setting { owner: Owner::Broker(place.broker), key: Key::LogDirRate }, [].into())]);
        if copies && !(self.overrides.is_in_force(&throttle) && self.space(view).sees(place)) {
            return;
        }
        let outcome = self.edge.cluster.pin(&name, place);
        self.note_request(number, &outcome);
        match (outcome, self.watches.get_mut(&number)) {
            (Err(Fault::Refused(refusal)), _) => self.back_out(number, refusal),
            (Ok(()), Some(watch)) => watch.pins += u32::from(copies),
            _ => {}
        }
    }

    fn hold(&mut self, number: usize, objection: &str) {
        if let Some(watch) = self.watches.get_mut(&number).filter(|watch| watch.held_since.is_none()) {
            watch.held_since = Some(self.look_began);
            let text = format!("{} is not cancelled for now: {objection}", self.edge.state.task(number).name);
            self.edge.record(Record::Notice { text });
        }
    }

    pub(super) fn requeue(&mut self, number: usize, cause: &str) {
        let name = self.edge.state.task(number).name.clone();
        self.watches.remove(&number);
        self.edge.record(if self.edge.state.attempts(number) < MOST_ATTEMPTS {
            Record::Requeued { name }
        } else {
            Record::Ended { name, outcome: Outcome::Skipped(format!("it was tried {MOST_ATTEMPTS} times: {cause}")) }
        });
    }

    pub(super) fn end(&mut self, number: usize, outcome: Outcome, view: &Snapshot) {
        let task = self.edge.state.task(number).clone();
        let was_started = self.watches.remove(&number).is_some();
        let dropped: Vec<_> = match outcome {
            Outcome::Done => task.removed().collect(),
            Outcome::Cancelled(_) => task.added().collect(),
            _ => Vec::new(),
        };
        for broker in dropped.into_iter().filter(|&broker| was_started && !view.is_alive(broker)) {
            // Once for each broker, since a repair takes thousands of replicas off one.
            let opening = format!("broker {broker} is down and keeps a copy of ");
            if self.edge.state.warnings().iter().any(|warning| warning.starts_with(&opening)) {
                continue;
            }
            let text = format!(
                "{opening}{}, and of any other replica that this run takes off it; once it is back, `ballast status` \
                 shows how to free them",
                task.name
            );
            self.edge.record(Record::Warning { text });
        }
        self.edge.record(Record::Ended { name: task.name, outcome });
    }
}
