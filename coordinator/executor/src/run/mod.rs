//! The loop: look, steer the moves under way, start the next, keep the throttles right, and wait.

mod cut;
mod edge;
mod free;
mod start;
mod steer;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ballast_formats::text::printable;
use ballast_formats::units::rough_duration;
use ballast_model::{Bytes, Place, Rate, Snapshot};

use self::cut::CutWatch;
pub(crate) use self::edge::Edge;
use self::start::Queue;
use crate::meter::Meters;
use crate::overrides::{Needs, Overrides, is_reachable};
use crate::space::Space;
use crate::timing::{BURST, FRESH, LONGEST_DELAY, LONGEST_DOUBT, LONGEST_LAG, SHORT_TICK, TICK};
use crate::trial::Trial;
use crate::watch::Watch;
use crate::window::Window;
use crate::{Cluster, Command, Host, Journal, MoveProgress, Outcome, Progress, Record, Stage, State};

/// How long to go on trying to restore a setting before it is left as owed. It outlasts any doubt about a write.
const LONGEST_CLEAN_UP: Duration = LONGEST_DELAY.saturating_mul(3);

/// How a run stood when it returned.
#[derive(Debug)]
pub struct Report {
    pub state: State,
    /// Why it could not go on, and the cure. It can then be resumed or cancelled.
    pub failure: Option<String>,
}

/// Carries on from `state` until every move has ended and every setting is restored or owed by a broker that is down.
/// It starts by asking the host for commands without waiting, so one that is queued comes before any move.
pub fn run(state: State, cluster: &mut dyn Cluster, journal: &mut dyn Journal, host: &mut dyn Host) -> Report {
    let mut run = Run::new(Edge::new(state, cluster, journal, host));
    let mut pause = Duration::ZERO;
    let failure = loop {
        run.obey(pause);
        run.survey();
        pause = match run.look() {
            Ok(Some(view)) if run.tick(&view) => break run.finish(),
            Ok(None) => {
                run.give_up_settings_unseen();
                TICK
            }
            Ok(_) if run.queue.is_arming() => SHORT_TICK,
            Ok(_) => TICK,
            Err(failure) => break Some(failure),
        };
    };
    Report { state: run.edge.state, failure }
}

/// Changes the rate of the moves that an interrupted run left behind, and does nothing else.
pub fn retune(
    state: State,
    rate: Rate,
    cluster: &mut dyn Cluster,
    journal: &mut dyn Journal,
    host: &mut dyn Host,
) -> Report {
    let mut run = Run::new(Edge::new(state, cluster, journal, host));
    let deadline = run.now() + 4 * LONGEST_LAG;
    run.change_rate(rate);
    let failure = loop {
        if let Some(fault) = run.edge.journal_fault() {
            break Some(format!("the journal cannot be written ({fault}); make room for it, then try again"));
        }
        if let Ok(Some(view)) = run.look() {
            let needs = run.needs_of_started(&view);
            run.overrides.reconcile(&mut run.edge, &needs, Some(&view));
            if run.overrides.shows(&needs) {
                break None;
            }
        }
        if run.now() >= deadline {
            break Some("the new rate has not reached every broker; check the cluster, then try again".to_owned());
        }
        run.obey(TICK);
    };
    Report { state: run.edge.state, failure }
}

struct Run<'a> {
    edge: Edge<'a>,
    /// One for each started task.
    watches: BTreeMap<usize, Watch>,
    /// One for each task whose remedy is being tried.
    trials: BTreeMap<usize, Trial>,
    /// One for each topic whose cut this process has looked at.
    cut_watches: BTreeMap<String, CutWatch>,
    queue: Queue,
    meters: Meters,
    overrides: Overrides,
    /// When the current view was taken, and the topics that were asked for in it.
    looked_at: Duration,
    watched: BTreeSet<String>,
    /// What the view lacks is known to have been lacking only then.
    look_began: Duration,
    is_blind: bool,
    /// The disks that the operator has been told cannot be seen, or are about to fill.
    warned_of: BTreeSet<Place>,
    cleaning_since: Option<Duration>,
}

impl<'a> Run<'a> {
    fn new(edge: Edge<'a>) -> Self {
        let (now, state) = (edge.host.now(), &edge.state);
        let resumed = |number: usize| {
            let mut watch = Watch::new(state.task(number), now);
            // The process may have died with a request on its way.
            watch.doubt(now, LONGEST_DOUBT);
            (number, watch)
        };
        Self {
            watches: state.started().into_iter().map(resumed).collect(),
            trials: state.trying().into_iter().map(|number| (number, Trial::resumed(now))).collect(),
            queue: Queue::new(state, now),
            cut_watches: BTreeMap::new(),
            meters: Meters::default(),
            overrides: Overrides::resuming(state, now),
            looked_at: now,
            look_began: now,
            warned_of: BTreeSet::new(),
            watched: BTreeSet::new(),
            is_blind: false,
            cleaning_since: None,
            edge,
        }
    }

    fn now(&self) -> Duration {
        self.edge.host.now()
    }

    fn is_view_fresh(&self) -> bool {
        self.now() - self.looked_at <= FRESH
    }

    fn obey(&mut self, mut pause: Duration) {
        while let Some(command) = self.edge.host.wait(std::mem::take(&mut pause)) {
            match command {
                Command::Cancel(reason) => self.edge.stop(reason),
                Command::Throttle(rate) => self.change_rate(rate),
            }
        }
    }

    fn change_rate(&mut self, rate: Rate) {
        if self.edge.announce(Record::Throttle { rate }) {
            self.overrides.reclaim_rates();
        }
    }

    /// None if the cluster did not answer, and an error once it has not for too long.
    fn look(&mut self) -> Result<Option<Snapshot>, String> {
        let started = self
            .watches
            .keys()
            .chain(self.trials.keys())
            .map(|&number| self.edge.state.task(number).name.topic.clone());
        let cutting = self.edge.state.open_cuts().map(|(cut, _)| cut.topic.clone());
        self.watched = started.chain(self.queue.topics_to_watch(&self.edge.state)).chain(cutting).collect();
        let topics: Vec<String> = self.watched.iter().cloned().collect();
        let (began, view, now) = (self.now(), self.edge.cluster.observe(Some(&topics)), self.now());
        let was_blind = std::mem::replace(&mut self.is_blind, view.is_err());
        match view {
            Ok(view) => {
                (self.look_began, self.looked_at) = (began, now);
                self.measure(&view);
                return Ok(Some(view));
            }
            Err(fault) if now - self.looked_at >= self.edge.state.job().limits.patience => {
                let time = rough_duration(now - self.looked_at);
                return Err(format!(
                    "the cluster has not answered for {time} ({fault}); once it does, run `ballast resume` or `ballast cancel`"
                ));
            }
            Err(_) if was_blind => {}
            Err(fault) => {
                self.edge.record(Record::Notice { text: format!("the cluster cannot be read, so all waits: {fault}") })
            }
        }
        Ok(None)
    }

    /// Returns whether nothing is left to do.
    fn tick(&mut self, view: &Snapshot) -> bool {
        self.steer(view);
        self.advance_trials(view);
        self.advance_cuts(view);
        let chosen = self.choose(view);
        let mut needs = self.needs_of_started(view);
        needs.extend(self.needs_of_cuts());
        for (number, transfers) in &chosen {
            self.add_needs_to_start(&mut needs, *number, transfers, view);
        }
        self.overrides.reconcile(&mut self.edge, &needs, Some(view));
        self.start(chosen, view);
        let progress = self.progress(view);
        self.edge.host.show(&progress);
        self.is_done(view, &needs)
    }

    fn space(&self, view: &Snapshot) -> Space {
        let state = &self.edge.state;
        let ours: BTreeSet<_> =
            self.watches.iter().filter(|(_, watch)| watch.is_ours()).map(|(&it, _)| &state.task(it).name).collect();
        Space::new(view, state.job(), &self.meters, |name| ours.contains(name))
    }

    fn window<'w>(&'w self, view: &'w Snapshot) -> Window<'w> {
        Window::new(&self.edge.state, &self.watches, view, (&self.meters, &self.overrides), self.space(view))
    }

    fn is_busy(&self) -> bool {
        !self.watches.is_empty() || !self.trials.is_empty()
    }

    fn has_work_left(&self) -> bool {
        !self.edge.state.waiting().is_empty() || self.edge.state.open_cuts().next().is_some()
    }

    fn is_done(&mut self, view: &Snapshot, needs: &Needs) -> bool {
        let state = &self.edge.state;
        let can_start = self.edge.journal_fault().is_none() && self.has_work_left();
        if can_start || self.is_busy() || !needs.is_empty() {
            return false;
        }
        let now = self.edge.host.now();
        let has_tried_enough = now - *self.cleaning_since.get_or_insert(now) >= LONGEST_CLEAN_UP;
        has_tried_enough || !state.owed().any(|claim| is_reachable(&claim.setting, Some(view)))
    }

    fn finish(&mut self) -> Option<String> {
        let owes = self.edge.state.owed().next().is_some();
        if let Some(fault) = self.overrides.trouble.take().filter(|_| owes) {
            self.edge.record(Record::Warning { text: format!("a setting could not be restored: {fault}") });
        }
        if !self.edge.state.is_finished() && !self.has_work_left() {
            self.edge.record(Record::Finished);
        }
        self.edge.journal_fault().map(|fault| {
            format!("the journal cannot be written ({fault}); make room for it, then run `ballast resume` or `ballast cancel`")
        })
    }

    fn progress(&self, view: &Snapshot) -> Progress {
        let state = &self.edge.state;
        let mut progress = Progress { total_moves: state.job().tasks.len(), ..Progress::default() };
        for (task, stage) in state.tasks() {
            progress.ended_moves += usize::from(matches!(stage, Stage::Ended(_)));
            progress.total +=
                if matches!(stage, Stage::Waiting | Stage::Ended(Outcome::Done)) { task.bytes() } else { Bytes::ZERO };
            progress.copied += if *stage == Stage::Ended(Outcome::Done) { task.bytes() } else { Bytes::ZERO };
        }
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
        let at_throttle = window
            .backlog(&state.waiting())
            .into_iter()
            .map(|(lane, bytes)| window.rate(lane).time_to_copy(bytes))
            .max();
        let steady = progress.rate.filter(|rate| rate.0 > 0 && measured.span() >= BURST);
        progress.time_left =
            at_throttle.max(steady.map(|rate| rate.time_to_copy(progress.total.saturating_sub(progress.copied))));
        progress.time_left.take_if(|_| state.stopping().is_some());
        let cut = state
            .open_cuts()
            .next()
            .map(|(cut, _)| format!("Kafka has yet to delete the segments cut from {}", printable(&cut.topic)));
        let is_winding_up = state.stopping().is_some() || !self.has_work_left() && !self.is_busy();
        let late = is_winding_up.then(|| {
            format!("making sure that all is back as it was, which can take {}", rough_duration(LONGEST_DOUBT))
        });
        let trial = self
            .trials
            .keys()
            .next()
            .map(|&number| format!("the stuck follower of {} is being watched", state.task(number).name));
        progress.waiting_for =
            late.or(cut).or(trial).or_else(|| self.queue.waiting_for().filter(|_| self.watches.is_empty()));
        progress
    }
}
