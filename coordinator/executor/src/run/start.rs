//! Starts the moves that the window chooses, each once its throttle is seen to be in force.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ballast_model::Snapshot;

use super::Run;
use crate::overrides::{Needs, add_needs};
use crate::remedy::Rung;
use crate::timing::{BURST, FRESH, LONGEST_LAG};
use crate::watch::Watch;
use crate::window::{Choice, due};
use crate::{Fault, Health, Outcome, Record, Stage, State, Task, Transfer};

/// Bounds what each look asks of the cluster, however large the plan.
const MOST_WAITING_TOPICS_WATCHED: usize = 200;
/// A survey reads every partition, so on a large cluster it may take only this share of the time.
const RESTS_FOR_EACH_SURVEY: u32 = 10;

/// The tasks that have not started.
pub(super) struct Queue {
    /// In the order to try them.
    order: Vec<usize>,
    /// Chosen, and waiting only for their throttles.
    armed: BTreeSet<usize>,
    /// Why each could not start when last tried, and when that was.
    obstacles: BTreeMap<usize, (Choice, Duration)>,
    /// None until the first survey, or after one that failed.
    health: Option<Health>,
    next_survey: Duration,
    /// Why nothing at all may start.
    decline: Option<String>,
    idle_since: Duration,
    /// Whether the last look armed a move.
    newly_armed: bool,
}

impl Queue {
    pub(super) fn new(state: &State, now: Duration) -> Self {
        Self {
            order: state.waiting(),
            armed: BTreeSet::new(),
            obstacles: BTreeMap::new(),
            health: None,
            next_survey: now,
            decline: None,
            idle_since: now,
            newly_armed: false,
        }
    }

    pub(super) fn is_arming(&self) -> bool {
        self.newly_armed
    }

    /// Tasks that were turned down go to the back, so that they cannot keep all others out of sight.
    pub(super) fn topics_to_watch(&self, state: &State) -> BTreeSet<String> {
        let mut order: Vec<usize> =
            self.order.iter().copied().filter(|&number| *state.stage(number) == Stage::Waiting).collect();
        let due: BTreeSet<usize> = due(state, &order).into_iter().collect();
        order.sort_by_key(|number| (!due.contains(number), self.obstacles.get(number).map(|&(_, tried_at)| tried_at)));
        let mut topics = BTreeSet::new();
        for number in order {
            if topics.len() < MOST_WAITING_TOPICS_WATCHED {
                topics.insert(state.task(number).name.topic.clone());
            }
        }
        topics
    }

    pub(super) fn waiting_for(&self) -> Option<String> {
        self.decline
            .clone()
            .or_else(|| self.obstacles.values().find_map(|(choice, _)| choice.obstacle().map(str::to_owned)))
    }
}

impl Run<'_> {
    pub(super) fn may_start(&self) -> bool {
        self.edge.state.stopping().is_none() && self.edge.journal_fault().is_none()
    }

    pub(super) fn survey(&mut self) {
        let began = self.now();
        if self.may_start() && !self.is_blind && !self.queue.order.is_empty() && began >= self.queue.next_survey {
            self.queue.health = self.edge.cluster.observe(None).ok().map(|whole| Health::of(&whole));
            self.queue.next_survey = self.now() + FRESH.max((self.now() - began) * RESTS_FOR_EACH_SURVEY);
        }
    }

    /// Ends the tasks that will never start, and returns those whose turn it is.
    pub(super) fn choose(&mut self, view: &Snapshot) -> Vec<(usize, Vec<Transfer>)> {
        if let Some(reason) = self.edge.state.stopping().map(str::to_owned) {
            self.skip_all(&reason, view);
        }
        let window = self.window(view);
        let order = window.queue(&self.queue.armed);
        let decline = self.decline(view).or_else(|| self.retention_owed()).filter(|_| !order.is_empty());
        let is_watched = |task: &Task| self.watched.contains(&task.name.topic);
        let is_cutting = self.edge.state.open_cuts().next().is_some();
        let choices = if self.may_start() && !is_cutting { window.choose(&order, is_watched) } else { Vec::new() };
        if let (Some(decline), None) = (&decline, &self.queue.decline) {
            self.edge.record(Record::Notice { text: format!("new moves wait: {decline}") });
        }
        (self.queue.order, self.queue.decline) = (order, decline);
        if self.is_busy() || is_cutting {
            self.queue.idle_since = self.looked_at;
        }
        let chosen: Vec<_> =
            choices.into_iter().filter_map(|(number, choice)| self.follow(number, choice, view)).collect();
        let armed: BTreeSet<usize> = chosen.iter().map(|&(number, _)| number).collect();
        self.queue.newly_armed = !armed.is_subset(&self.queue.armed);
        self.queue.armed = armed;
        chosen
    }

    pub(super) fn add_needs_to_start(&self, needs: &mut Needs, number: usize, transfers: &[Transfer], view: &Snapshot) {
        add_needs(needs, &Task { transfers: transfers.to_vec(), ..self.edge.state.task(number).clone() }, view, true);
    }

    pub(super) fn start(&mut self, chosen: Vec<(usize, Vec<Transfer>)>, view: &Snapshot) {
        for (number, transfers) in chosen {
            let mut needs = Needs::new();
            self.add_needs_to_start(&mut needs, number, &transfers, view);
            if self.may_start() && self.is_view_fresh() && self.overrides.is_in_force(&needs) {
                self.submit(number, transfers, view);
            }
        }
    }

    pub(super) fn decline(&self, view: &Snapshot) -> Option<String> {
        match &self.queue.health {
            Some(health) => health.decline_since(&self.edge.state.job().health, view),
            None => Some("the cluster's health cannot be read".to_owned()),
        }
    }

    fn follow(&mut self, number: usize, choice: Choice, view: &Snapshot) -> Option<(usize, Vec<Transfer>)> {
        let limits = &self.edge.state.job().limits;
        // With nothing running, only a deletion that is already due can make room.
        let patience = match choice {
            Choice::NoRoom(_) => limits.patience.min(2 * limits.deletion_delay + BURST + LONGEST_LAG),
            _ => limits.patience,
        };
        let has_waited_enough = self.looked_at - self.queue.idle_since > patience;
        let choice = match (choice, &self.queue.decline) {
            (Choice::Start(_) | Choice::Climb(Rung::Try(_)), Some(decline)) => Choice::Wait(decline.clone()),
            (choice, _) => choice,
        };
        self.queue.obstacles.remove(&number);
        let outcome = match choice {
            Choice::InPlace => Outcome::InPlace,
            Choice::Climb(rung) => {
                self.climb(number, rung, view);
                return None;
            }
            Choice::Skip(reason) => Outcome::Skipped(reason),
            Choice::Wait(reason) | Choice::NoRoom(reason) if has_waited_enough => Outcome::Skipped(reason),
            Choice::Start(_) if self.looked_at - self.queue.idle_since > 2 * patience + super::LONGEST_CLEAN_UP => {
                let cause = self.overrides.trouble.as_ref().map(|fault| format!(": {fault}")).unwrap_or_default();
                Outcome::Skipped(format!("its throttle could not be set{cause}"))
            }
            Choice::Start(transfers) => return Some((number, transfers)),
            obstacle => {
                self.queue.obstacles.insert(number, (obstacle, self.looked_at));
                return None;
            }
        };
        self.end(number, outcome, view);
        None
    }

    fn skip_all(&mut self, reason: &str, view: &Snapshot) {
        for number in self.edge.state.waiting() {
            self.end(number, Outcome::Skipped(reason.to_owned()), view);
        }
        self.queue.obstacles.clear();
    }

    /// Moves between a broker's own log dirs are left to the next look, which finds their replicas misplaced.
    fn submit(&mut self, number: usize, transfers: Vec<Transfer>, view: &Snapshot) {
        let name = self.edge.state.task(number).name.clone();
        if !self.edge.announce(Record::Starting { name: name.clone(), transfers }) {
            return;
        }
        let task = self.edge.state.task(number).clone();
        self.watches.insert(number, Watch::new(&task, self.looked_at));
        // Under ZooKeeper, sending the list that a partition has already restarts its followers' fetchers.
        let has_its_list = view.partition(&name).is_some_and(|it| it.brokers().eq(task.to.iter().copied()));
        // Pinned first, or the broker would pick a log dir itself.
        let mut pins = task.transfers.iter().filter(|transfer| transfer.pinned && !transfer.is_local());
        let outcome = match pins.try_for_each(|transfer| self.edge.cluster.pin(&name, &transfer.to)) {
            Err(Fault::InDoubt(cause)) => Err(Fault::Unavailable(cause)),
            Ok(()) if !self.is_view_fresh() => Err(Fault::Unavailable("its target was slow to answer".to_owned())),
            Ok(()) if !has_its_list => self.edge.cluster.reassign(&name, &task.to, task.to.len() != task.from.len()),
            pinned => pinned,
        };
        self.note_request(number, &outcome);
        match outcome {
            Ok(()) => self.edge.record(Record::Accepted { name }),
            Err(Fault::Refused(refusal)) => self.end(number, Outcome::Skipped(refusal), view),
            Err(Fault::Unavailable(cause)) => self.requeue(number, &cause),
            Err(Fault::InDoubt(_)) => {}
        }
    }
}
