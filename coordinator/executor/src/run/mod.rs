//! The loop: look, steer the moves under way, start the next, keep the throttles right, and wait.

mod adopt;
mod cut;
mod free;
mod progress;
mod queue;
mod send;
mod start;
mod steer;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ballast_formats::units::rough_duration;
use ballast_model::{Bytes, Place, Rate, Snapshot, TopicPartition};

use self::adopt::LeftRunningMode;
use self::cut::CutWatch;
use self::queue::Queue;
use self::start::Gate;
use crate::landed::Landed;
use crate::meter::Meters;
use crate::overrides::{Needs, Overrides, is_reachable};
use crate::recorder::Recorder;
use crate::space::Space;
use crate::timing::{FRESH, LONGEST_DOUBT, LONGEST_LAG, QUICK_CHANGE, SHORT_TICK, TICK, further_lag};
use crate::trial::Trial;
use crate::watch::Watch;
use crate::window::{Measurements, NEAR_EMPTY, Window};
use crate::{Cluster, Command, Host, Journal, Progress, Record, RequestError, State, Warning};

/// How long to go on trying to restore a setting before it is left as owed. It outlasts any doubt about a write.
const LONGEST_CLEAN_UP: Duration = LONGEST_DOUBT.saturating_add(Duration::from_secs(55));

/// How a run stood when it returned.
#[derive(Debug)]
pub struct Report {
    pub state: State,
    /// It can then be resumed or cancelled.
    pub failure: Option<RunFailure>,
}

/// Why a run could not go on.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RunFailure {
    #[error("the journal cannot be written ({0}); make room for it, then run `ballast resume` or `ballast cancel`")]
    Journal(String),
    #[error(
        "the cluster has not answered for {} ({cause}); once it does, run `ballast resume` or `ballast cancel`",
        rough_duration(*silence)
    )]
    NoAnswer { silence: Duration, cause: RequestError },
    #[error("the new rate has not reached every broker; check the cluster, then try again")]
    RateNotShown,
    #[error("{0} has taken the run over, so this process changes nothing more; `ballast status` shows how it stands")]
    Replaced(String),
}

/// Carries on from `state` until every move has ended and every setting is restored or owed by a broker that is down.
/// It starts by asking the host for commands without waiting, so one that is queued comes before any move.
pub fn run(state: State, cluster: &mut dyn Cluster, journal: &mut dyn Journal, host: &mut dyn Host) -> Report {
    let mut run = Executor::new(Recorder::new(state, cluster, journal, host));
    let mut pause = Duration::ZERO;
    let failure = loop {
        run.obey(pause);
        if let Err(failure) = run.recorder.check_standing() {
            break Some(failure);
        }
        run.survey();
        pause = match run.look() {
            Ok(Some(view)) if run.tick(&view) => break run.finish(),
            Ok(None) => {
                run.give_up_settings_unseen();
                TICK
            }
            Ok(_) if run.gate.is_arming || run.is_about_to_change() => SHORT_TICK,
            Ok(_) => TICK,
            Err(failure) => break Some(failure),
        };
    };
    run.recorder.flush();
    Report { state: run.recorder.state, failure }
}

/// Changes the rate of the moves that an interrupted run left behind, and does nothing else.
pub fn retune(
    state: State,
    rate: Rate,
    cluster: &mut dyn Cluster,
    journal: &mut dyn Journal,
    host: &mut dyn Host,
) -> Report {
    let mut run = Executor::new(Recorder::new(state, cluster, journal, host));
    let deadline = run.now() + 4 * LONGEST_LAG;
    run.change_rate(rate);
    let failure = loop {
        if let Some(fault) = run.recorder.journal_fault() {
            break Some(RunFailure::Journal(fault.to_string()));
        }
        if let Err(failure) = run.recorder.check_standing() {
            break Some(failure);
        }
        if let Ok(Some(view)) = run.look() {
            let needs = run.needs_of_started(&view);
            run.overrides.reconcile(&mut run.recorder, &needs, Some(&view));
            if run.overrides.shows(&needs) {
                break None;
            }
        }
        if run.now() >= deadline {
            break Some(RunFailure::RateNotShown);
        }
        run.obey(TICK);
    };
    run.recorder.flush();
    Report { state: run.recorder.state, failure }
}

struct Executor<'a> {
    recorder: Recorder<'a>,
    /// One for each started task.
    watches: BTreeMap<usize, Watch>,
    /// One for each task whose remedy is being tried.
    trials: BTreeMap<usize, Trial>,
    /// One for each topic whose cut this process has looked at.
    cut_watches: BTreeMap<String, CutWatch>,
    queue: Queue,
    gate: Gate,
    landed: Landed,
    stay: LeftRunningMode,
    /// The moves that this process has guarded and left running again.
    released: BTreeSet<usize>,
    meters: Meters,
    overrides: Overrides,
    /// When the current view was taken, and the partitions that were asked for in it.
    looked_at: Duration,
    watched: Vec<TopicPartition>,
    /// What the view lacks is known to have been lacking only then.
    look_began: Duration,
    is_blind: bool,
    /// As last shown.
    progress: Progress,
    /// The disks that the operator has been told cannot be seen, or are about to fill.
    warned_of: BTreeSet<Place>,
    cleaning_since: Option<Duration>,
}

impl<'a> Executor<'a> {
    fn new(recorder: Recorder<'a>) -> Self {
        let (now, state) = (recorder.now(), &recorder.state);
        let resumed = |&number: &usize| {
            let mut watch = Watch::new(state.task(number), now);
            // The process may have died with a request on its way.
            watch.doubt(now, LONGEST_DOUBT);
            watch.lag += further_lag(state.started().len());
            (number, watch)
        };
        Self {
            watches: state.started().iter().map(resumed).collect(),
            trials: state.trying().iter().map(|&number| (number, Trial::resumed(now))).collect(),
            queue: Queue::new(state),
            gate: Gate::new(now),
            landed: Landed::of(state),
            stay: LeftRunningMode::No,
            released: BTreeSet::new(),
            progress: Progress { total_moves: state.job().tasks.len(), ..Progress::default() },
            cut_watches: BTreeMap::new(),
            meters: Meters::default(),
            overrides: Overrides::resuming(state, now),
            looked_at: now,
            look_began: now,
            warned_of: BTreeSet::new(),
            watched: Vec::new(),
            is_blind: false,
            cleaning_since: None,
            recorder,
        }
    }

    fn now(&self) -> Duration {
        self.recorder.now()
    }

    fn is_view_fresh(&self) -> bool {
        self.now() - self.looked_at <= FRESH
    }

    fn obey(&mut self, mut pause: Duration) {
        while let Some(command) = self.recorder.wait(std::mem::take(&mut pause)) {
            match command {
                Command::Cancel(reason) => {
                    self.stay = LeftRunningMode::ToCancel;
                    self.recorder.stop(reason);
                }
                Command::Guard => self.stay = LeftRunningMode::ToGuard,
                Command::Release => self.stay = LeftRunningMode::No,
                Command::Throttle(rate) => self.change_rate(rate),
                Command::Insist => self.recorder.is_insisted = true,
            }
        }
    }

    fn change_rate(&mut self, rate: Rate) {
        if self.recorder.announce([Record::Throttle { rate }]) {
            self.overrides.reclaim_rates();
        }
    }

    /// None if the cluster did not answer, and an error once it has not for too long.
    fn look(&mut self) -> Result<Option<Snapshot>, RunFailure> {
        self.watched = self.partitions_to_watch();
        let (began, view, now) = (self.now(), self.recorder.cluster().observe(Some(&self.watched)), self.now());
        let was_blind = std::mem::replace(&mut self.is_blind, view.is_err());
        let fault = match view {
            Ok(view) => {
                if was_blind {
                    self.recorder.record(Record::Notice { text: "the cluster can be read again".to_owned() });
                }
                (self.look_began, self.looked_at) = (began, now);
                self.measure(&view);
                return Ok(Some(view));
            }
            Err(fault) => fault,
        };
        if now - self.looked_at >= self.recorder.state.job().limits.patience {
            return Err(RunFailure::NoAnswer { silence: now - self.looked_at, cause: fault });
        }
        let text = format!("the cluster cannot be read, so all waits: {fault}");
        if !was_blind {
            self.recorder.record(Record::Notice { text: text.clone() });
        }
        (self.progress.waiting_for, self.progress.time_left) = (Some(text), None);
        self.recorder.show(&self.progress);
        Ok(None)
    }

    fn partitions_to_watch(&mut self) -> Vec<TopicPartition> {
        let state = &self.recorder.state;
        let numbers =
            self.watches.keys().chain(self.trials.keys()).chain(state.unguarded()).chain(self.queue.advance(state));
        let cut = state
            .open_cuts()
            .flat_map(|(cut, _)| cut.partitions.iter().map(|lost| TopicPartition::new(&cut.topic, lost.partition)));
        let mut names: Vec<_> = numbers.map(|&number| state.task(number).name.clone()).chain(cut).collect();
        names.extend(self.landed.regrowth.to_watch().cloned());
        names.sort();
        names.dedup();
        names
    }

    /// Returns whether nothing is left to do.
    fn tick(&mut self, view: &Snapshot) -> bool {
        self.gate.is_arming = false;
        self.steer(view);
        self.adopt(view);
        self.advance_trials(view);
        self.advance_cuts(view);
        let chosen = self.choose(view);
        self.release(view);
        self.finish_before_guarding();
        let mut needs = self.needs_of_started(view);
        needs.extend(self.needs_of_cuts());
        for (setting, entries) in chosen.iter().flat_map(|it| &it.needs) {
            needs.entry(setting.clone()).or_default().extend(entries.iter().cloned());
        }
        self.overrides.reconcile(&mut self.recorder, &needs, Some(view));
        self.start(chosen, view);
        self.progress = self.progress(view);
        self.recorder.show(&self.progress);
        self.is_done(view, &needs)
    }

    fn space(&self, view: &Snapshot) -> Space {
        let state = &self.recorder.state;
        let mut cleaning = BTreeMap::<Place, Bytes>::new();
        let copying = self.watches.iter().flat_map(|(&number, watch)| {
            let topic = view.topic(&state.task(number).name.topic).filter(|topic| topic.is_compacted());
            watch.arrivals.iter().filter_map(move |it| Some((&it.place, topic?.cleaner_room(it.arrived))))
        });
        copying
            .chain(self.landed.cleaning())
            .for_each(|(place, room)| *cleaning.entry(place.clone()).or_default() += room);
        Space::new(view, state.job(), &self.meters, &cleaning, is_ours(state, &self.watches))
    }

    fn window<'w>(&'w self, view: &'w Snapshot) -> Window<'w> {
        let Self { watches, meters, overrides, landed, .. } = self;
        Window::new(&self.recorder.state, view, Measurements { watches, meters, overrides, landed }, self.space(view))
    }

    /// Whether a request has just been sent whose effect shows at once: a small move, an election or a restore.
    fn is_about_to_change(&self) -> bool {
        let is_recent = |time: Duration| self.now() < time + QUICK_CHANGE;
        let is_quick = |watch: &Watch| watch.arrivals.iter().all(|arrival| arrival.size < NEAR_EMPTY);
        self.cleaning_since.is_some_and(is_recent)
            || self.watches.values().any(|it| is_quick(it) && is_recent(it.asked_at))
    }

    /// With moves of its own.
    fn is_busy(&self) -> bool {
        self.watches.len() > self.recorder.state.adopted().len() || !self.trials.is_empty()
    }

    fn has_work_left(&self) -> bool {
        !self.recorder.state.waiting().is_empty() || self.recorder.state.open_cuts().next().is_some()
    }

    fn is_done(&mut self, view: &Snapshot, needs: &Needs) -> bool {
        let state = &self.recorder.state;
        let can_start = self.recorder.journal_fault().is_none() && self.has_work_left();
        if can_start || self.is_busy() || !self.watches.is_empty() || !needs.is_empty() {
            return false;
        }
        let now = self.recorder.now();
        let has_tried_enough = now - *self.cleaning_since.get_or_insert(now) >= LONGEST_CLEAN_UP;
        has_tried_enough || !state.owed().any(|claim| is_reachable(&claim.setting, view))
    }

    fn finish(&mut self) -> Option<RunFailure> {
        let owes = self.recorder.state.owed().next().is_some();
        if let Some(fault) = self.overrides.trouble.take().filter(|_| owes) {
            self.recorder.record(Record::Warning(Warning::NotRestored { cause: fault.to_string() }));
        }
        if !self.recorder.state.is_finished() && !self.has_work_left() {
            self.recorder.record(Record::Finished);
        }
        self.recorder.flush();
        self.recorder.journal_fault().map(|fault| RunFailure::Journal(fault.to_string()))
    }
}

/// Whether a partition is moving for this run.
fn is_ours(state: &State, watches: &BTreeMap<usize, Watch>) -> impl Fn(&TopicPartition) -> bool {
    |name| state.find(name).and_then(|(number, _)| watches.get(&number)).is_some_and(Watch::is_ours)
}
