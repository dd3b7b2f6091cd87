//! Starts the moves that the window chooses, a batch at a time, each once its throttle is seen to be in force.

use std::collections::BTreeSet;
use std::time::Duration;

use ballast_model::{BrokerId, MoveLimits, PlanKind, Snapshot};

use super::Executor;
use crate::Cluster;
use crate::overrides::{Needs, add_needs};
use crate::remedy::NextRemedy;
use crate::timing::{BURST, FRESH, LONGEST_LAG, TICK};
use crate::watch::Watch;
use crate::window::Choice;
use crate::{Assignment, Health, Outcome, Record, RequestError, Task, Transfer};

/// A survey reads every partition, so on a large cluster it may take only this share of the time.
const RESTS_FOR_EACH_SURVEY: u32 = 10;
/// The same by its size, since a quick answer still costs each broker its work.
const REST_FOR_EACH_PARTITION: Duration = Duration::from_micros(250);

/// What holds all starts back, and for how long nothing has run.
pub(super) struct Gate {
    /// None until the first survey, or after one that failed.
    health: Option<Health>,
    next_survey: Duration,
    /// Why nothing at all may start.
    pub decline: Option<String>,
    idle_since: Duration,
    /// After a request that Kafka took nothing of.
    next_request: Duration,
    /// Whether a move waits only for the next look.
    pub is_arming: bool,
}

/// A task whose turn it is, with the settings that it needs first.
pub(super) struct Chosen {
    number: usize,
    transfers: Vec<Transfer>,
    pub needs: Needs,
}

impl Chosen {
    fn pinned_brokers(&self) -> Vec<BrokerId> {
        self.transfers.iter().filter(|it| it.pinned).map(|it| it.to.broker).collect()
    }
}

impl Gate {
    pub(super) fn new(now: Duration) -> Self {
        Self { health: None, next_survey: now, decline: None, idle_since: now, next_request: now, is_arming: false }
    }
}

impl Executor<'_> {
    pub(super) fn may_start(&self) -> bool {
        self.recorder.state.stopping().is_none() && self.recorder.journal_fault().is_none()
    }

    pub(super) fn survey(&mut self) {
        let (began, is_needed) = (self.now(), !self.recorder.state.waiting().is_empty());
        if self.may_start() && !self.is_blind && is_needed && began >= self.gate.next_survey {
            let whole = self.recorder.cluster().observe(None).ok();
            let partitions = whole.iter().flat_map(|it| &it.topics).map(|it| it.partitions.len()).sum::<usize>();
            let by_size = REST_FOR_EACH_PARTITION.mul_f64(partitions as f64);
            self.gate.health = whole.as_ref().map(Health::of);
            self.gate.next_survey = self.now() + FRESH.max((self.now() - began) * RESTS_FOR_EACH_SURVEY).max(by_size);
        }
    }

    /// Ends the tasks that will never start, and returns those whose turn it is.
    pub(super) fn choose(&mut self, view: &Snapshot) -> Vec<Chosen> {
        if let Some(reason) = self.recorder.state.stopping().map(ToString::to_string) {
            self.skip_all(&reason, view);
        }
        let (state, now) = (&self.recorder.state, self.looked_at);
        if let Some(order) = self.queue.next_order(state, &self.window(view), now) {
            self.queue.reorder(state, order, now);
        }
        let decline = self.decline(view).filter(|_| !state.waiting().is_empty());
        let candidates = if self.may_start() { self.queue.candidates(state) } else { Vec::new() };
        let choices = self.window(view).choose(&candidates, self.held_by_cuts());
        if self.is_busy() || state.open_cuts().next().is_some() {
            self.gate.idle_since = now;
        }
        if let (Some(decline), None) = (&decline, &self.gate.decline) {
            self.recorder.record(Record::Notice { text: format!("new moves wait: {decline}") });
        }
        self.gate.decline = decline;
        let chosen: Vec<_> =
            choices.into_iter().filter_map(|(number, choice)| self.follow(number, choice, view)).collect();
        let armed: BTreeSet<usize> = chosen.iter().map(|it| it.number).collect();
        self.gate.is_arming |= !armed.is_subset(&self.queue.armed);
        self.queue.armed = armed;
        chosen
    }

    /// One request a look, so that the guard never waits for more.
    pub(super) fn start(&mut self, mut chosen: Vec<Chosen>, view: &Snapshot) {
        chosen.retain(|it| self.overrides.is_in_force(&it.needs));
        let state = &self.recorder.state;
        // One slow target fails a whole batch, so a further try is for one target's moves alone.
        if let Some(again) = chosen.first().filter(|it| state.attempts(it.number) > 0).map(Chosen::pinned_brokers) {
            chosen.retain(|it| it.pinned_brokers() == again);
        }
        if self.may_start() && self.is_view_fresh() && self.now() >= self.gate.next_request && !chosen.is_empty() {
            self.gate.is_arming |= chosen.len() > MoveLimits::MOVES_PER_REQUEST;
            chosen.truncate(MoveLimits::MOVES_PER_REQUEST);
            self.submit(chosen, view);
        }
    }

    pub(super) fn decline(&self, view: &Snapshot) -> Option<String> {
        match &self.gate.health {
            _ if self.recorder.doubt.is_some() => self.recorder.doubt.clone(),
            // The broker is sick, and the cluster's health is what the demotion is to mend.
            _ if self.recorder.state.job().kind == Some(PlanKind::Demote) => None,
            Some(health) => health.decline_since(&self.recorder.state.job().health, view),
            None => Some("the cluster's health cannot be read".to_owned()),
        }
    }

    fn follow(&mut self, number: usize, choice: Choice, view: &Snapshot) -> Option<Chosen> {
        let limits = &self.recorder.state.job().limits;
        // With nothing running, only a deletion that is already due can make room.
        let patience = match choice {
            Choice::NoRoom(_) => limits.patience.min(2 * limits.deletion_delay + BURST + LONGEST_LAG),
            _ => limits.patience,
        };
        let idle_for = self.looked_at - self.gate.idle_since;
        let choice = match (choice, &self.gate.decline) {
            (Choice::Start(_) | Choice::Remedy(NextRemedy::Try(_)), Some(decline)) => Choice::Wait(decline.clone()),
            (choice, _) => choice,
        };
        self.queue.obstacles.remove(&number);
        let outcome = match choice {
            Choice::InPlace => Outcome::InPlace,
            Choice::Remedy(next) => {
                self.try_remedy(number, next, view);
                return None;
            }
            Choice::Skip(reason) => Outcome::Skipped(reason),
            Choice::Wait(reason) | Choice::NoRoom(reason) if idle_for > patience => Outcome::Skipped(reason),
            Choice::Start(_) if idle_for > 2 * patience + super::LONGEST_CLEAN_UP => {
                let cause = self.overrides.trouble.as_ref().map(|fault| format!(": {fault}")).unwrap_or_default();
                Outcome::Skipped(format!("its throttle could not be set{cause}"))
            }
            Choice::Start(transfers) => {
                let (mut needs, task) = (Needs::new(), Task { transfers, ..self.recorder.state.task(number).clone() });
                add_needs(&mut needs, &task, view, true);
                return Some(Chosen { number, transfers: task.transfers, needs });
            }
            obstacle => {
                self.queue.obstacles.insert(number, (obstacle, self.looked_at));
                return None;
            }
        };
        self.end(number, outcome, view);
        None
    }

    fn skip_all(&mut self, reason: &str, view: &Snapshot) {
        for number in self.recorder.state.waiting().clone() {
            self.end(number, Outcome::Skipped(reason.to_owned()), view);
        }
        self.queue.obstacles.clear();
    }

    /// Moves between a broker's own log dirs are left to the next look, which finds their replicas misplaced.
    fn submit(&mut self, batch: Vec<Chosen>, view: &Snapshot) {
        let numbers: Vec<usize> = batch.iter().map(|it| it.number).collect();
        let name = |number| self.recorder.state.task(number).name.clone();
        let starting: Vec<_> =
            batch.into_iter().map(|it| Record::Starting { name: name(it.number), transfers: it.transfers }).collect();
        if !self.recorder.announce(starting) {
            return;
        }
        let (state, now) = (&self.recorder.state, self.looked_at);
        self.watches.extend(numbers.iter().map(|&number| (number, Watch::new(state.task(number), now))));
        let mut outcomes = self.pin_targets(&numbers);
        self.reassign(&numbers, &mut outcomes, view);
        if outcomes.iter().all(|outcome| matches!(outcome, Err(RequestError::Unavailable(_)))) {
            let attempts = numbers.iter().map(|&number| self.recorder.state.attempts(number)).min().unwrap_or(0);
            self.gate.next_request = self.now() + TICK * 2_u32.pow(attempts.min(4));
        }
        for (number, outcome) in numbers.into_iter().zip(outcomes) {
            self.note_request(number, &outcome);
            match outcome {
                Ok(()) => {
                    self.recorder.record(Record::Accepted { name: self.recorder.state.task(number).name.clone() })
                }
                Err(RequestError::Refused(refusal)) => self.end(number, Outcome::Skipped(refusal), view),
                Err(RequestError::Unavailable(cause)) => self.requeue(number, &cause, view),
                Err(RequestError::InDoubt(_)) => {}
            }
        }
    }

    /// This comes first, or a broker would pick a log dir itself. Returns how it went for each task.
    fn pin_targets(&mut self, numbers: &[usize]) -> Vec<Result<(), RequestError>> {
        let (mut positions, mut pins) = (Vec::new(), Vec::new());
        for (position, task) in numbers.iter().map(|&number| self.recorder.state.task(number)).enumerate() {
            for transfer in task.transfers.iter().filter(|transfer| transfer.pinned && !transfer.is_local()) {
                positions.push(position);
                pins.push((task.name.clone(), transfer.to.clone()));
            }
        }
        let replies = if pins.is_empty() { Vec::new() } else { self.recorder.cluster().pin(&pins) };
        let slow = || RequestError::Unavailable("a target was slow to answer".to_owned());
        let mut outcomes = vec![self.is_view_fresh().then_some(()).ok_or_else(slow); numbers.len()];
        for (position, reply) in positions.into_iter().zip(replies) {
            match reply {
                Ok(()) => {}
                // A log dir asked for a replica that does not exist changes nothing.
                Err(RequestError::InDoubt(cause)) => outcomes[position] = Err(RequestError::Unavailable(cause)),
                failure => outcomes[position] = failure,
            }
        }
        outcomes
    }

    /// Sends those whose outcome is good so far.
    fn reassign(&mut self, numbers: &[usize], outcomes: &mut [Result<(), RequestError>], view: &Snapshot) {
        let (mut sent, mut assignments) = (Vec::new(), Vec::new());
        for (task, outcome) in numbers.iter().map(|&number| self.recorder.state.task(number)).zip(outcomes) {
            // Under ZooKeeper, sending the list that a partition has already restarts its followers' fetchers.
            let has_its_list = view.partition(&task.name).is_some_and(|it| it.brokers().eq(task.to.iter().copied()));
            if outcome.is_ok() && !has_its_list {
                let changes_factor = task.to.len() != task.from.len();
                assignments.push(Assignment {
                    name: task.name.clone(),
                    replicas: task.first_list().to_vec(),
                    changes_factor,
                });
                sent.push(outcome);
            }
        }
        if !assignments.is_empty() {
            let replies = self.recorder.cluster().reassign(&assignments);
            sent.into_iter().zip(replies).for_each(|(outcome, reply)| *outcome = reply);
        }
    }
}
