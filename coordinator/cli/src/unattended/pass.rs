//! One pass: finish what was interrupted, then look, decide and act. The decisions are `ballast_autopilot`'s.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use ballast_autopilot::{Action, Hold, Note, Policy, Situation, Step, decide, emergencies};
use ballast_executor::{Cluster, Command, CutStage, Owner, Preparation, prepare};
use ballast_formats::text::{printable, shell_word};
use ballast_gather::Settings;
use ballast_model::{Bytes, PlanKind, Snapshot};
use ballast_render::{CommandFlags, RunSummary, Style};
use ballast_store::{PassLock, Pause, Run};
use jiff::Timestamp;
use tracing::{info, warn};

use super::{Monitor, Outcome, Stop, past};
use crate::exit::{Exit, Failure, Result};
use crate::flags::{DEFAULT_WATCH, PassFlags, history_to_plan};
use crate::link::Link;
use crate::running::{Control, Screen, Start};

const DEFAULT_KEEP: Duration = Duration::from_secs(90 * 24 * 60 * 60);

/// While a pass guards moves that were left running. A repair or an emergency waits no longer for it.
const LOOK_FOR_OTHER_WORK: Duration = Duration::from_secs(10);
const LONGEST_BETWEEN_LOOKS: Duration = Duration::from_secs(5 * 60);

/// What stays the same from pass to pass.
pub(crate) struct Pilot<'a> {
    pub flags: &'a PassFlags,
    pub policy: Policy,
    pub stop: Stop,
    pub monitor: Monitor,
}

/// A pass under way.
struct Flight<'a> {
    pilot: &'a Pilot<'a>,
    link: &'a Link,
    lock: &'a PassLock,
    /// For the commands that it suggests.
    printed: CommandFlags,
    outcome: &'a mut Outcome,
}

impl<'a> Pilot<'a> {
    pub(crate) fn new(flags: &'a PassFlags) -> Result<Self> {
        let policy = flags.policy()?;
        flags.log_format.install();
        if !flags.apply {
            info!("only planning and reporting; set apply in the configuration, or give --apply, to carry plans out");
        } else if flags.lacks_leave_to_cut() {
            warn!("no records will be deleted, since cut-topic needs --allow-deleting-data on the command line too");
        }
        let monitor = Monitor::new(flags.apply, &flags.live.agents.settings(&flags.live.connection));
        Ok(Self { flags, policy, monitor, stop: Stop::on_signals()? })
    }

    pub(crate) fn settings(&self) -> Settings {
        self.flags.live.agents.settings(&self.flags.live.connection)
    }

    fn settings_to_look(&self, may_act: bool) -> Settings {
        Settings { watch_followers: (may_act && self.policy.repairs_stuck).then_some(DEFAULT_WATCH), ..self.settings() }
    }

    pub(super) fn command_flags(&self) -> CommandFlags {
        self.flags.live.command_flags_for_log().with_limits_of(&self.policy.options)
    }

    pub(crate) fn pass(&self, link: &Link) -> Outcome {
        let mut outcome = Outcome::new();
        match link.store.lock_passes() {
            Ok(Some(lock)) => {
                Flight { pilot: self, link, lock: &lock, printed: self.command_flags(), outcome: &mut outcome }
                    .complete()
            }
            Ok(None) => outcome.hold(Hold::Busy, "Another pass is under way.".to_owned()),
            Err(error) => outcome.fail(&error.into()),
        }
        self.monitor.end_pass(&outcome);
        outcome
    }

    /// Stands for a pass that could not connect.
    pub(crate) fn miss(&self, failure: &Failure) -> Outcome {
        let outcome = Outcome::of_failure(failure);
        self.monitor.saw_no_cluster(&self.flags.live.state, &outcome);
        outcome
    }

    /// Whether a pass would make a plan now. A look that fails is no reason to give a guard up.
    fn has_other_work(&self, link: &Link, lock: &PassLock) -> bool {
        let decision = || -> Result<_> {
            let runs = past::since(&link.store, ago(self.policy.longest_look_back()))?;
            let settings = self.settings_to_look(true);
            let snapshot = link.gather_quietly(&settings)?;
            let (mut snapshot, mut memory) = (self.with_history_to_cut(link, settings, snapshot)?, lock.memory()?);
            memory.observe(&mut snapshot);
            lock.remember(&memory)?;
            Ok(decide(Situation { snapshot: &snapshot, memory: &memory, runs: &runs, policy: &self.policy })
                .action
                .is_some())
        };
        link.store.paused().is_none() && decision().unwrap_or(false)
    }

    /// Segments and groups are costly to read, so they are read only in an emergency.
    fn with_history_to_cut(&self, link: &Link, settings: Settings, snapshot: Snapshot) -> Result<Snapshot> {
        match self.policy.cuts.as_ref().filter(|_| !emergencies(&snapshot, &self.policy).is_empty()) {
            Some(cuts) => link.gather_quietly(&Settings { history: Some(history_to_plan(cuts)), ..settings }),
            None => Ok(snapshot),
        }
    }

    fn keep_from(&self) -> Timestamp {
        ago(self.flags.schedule.keep_history.unwrap_or(DEFAULT_KEEP).max(self.policy.longest_look_back()))
    }
}

impl Flight<'_> {
    fn complete(mut self) {
        if let Err(failure) = self.fly() {
            self.fail(failure);
        }
        let (pass, keep_from) = (&self.outcome.pass, self.pilot.keep_from());
        if pass.steps.is_empty() && pass.notes.is_empty() && pass.failure.is_none() {
            info!("nothing to do");
        }
        if let Err(error) = self.lock.record(pass, keep_from).and_then(|()| self.lock.prune_runs(keep_from)) {
            self.fail(error.into());
        }
    }

    fn hold(&mut self, hold: Hold, text: String) {
        self.outcome.hold(hold, self.printed.complete(&text));
    }

    fn fail(&mut self, failure: Failure) {
        self.outcome.fail(&failure.with_flags(&self.printed));
    }

    fn fly(&mut self) -> Result<()> {
        self.lock.withdraw_proposal();
        let mut look_every = LOOK_FOR_OTHER_WORK;
        loop {
            let earlier_runs = self.outcome.summaries.len();
            self.finish_last_run()?;
            let has_repaired = self.step(true)? == Some(PlanKind::Repair);
            if has_repaired && self.outcome.summaries.iter().all(RunSummary::is_success) {
                self.step(false)?;
            }
            if self.outcome.summaries[earlier_runs..].iter().any(RunSummary::is_success) {
                look_every = LOOK_FOR_OTHER_WORK;
            }
            if !self.guard_what_was_left(look_every)? {
                return Ok(());
            }
            // Work that cannot be done would otherwise make a run every few seconds.
            look_every = (2 * look_every).min(LONGEST_BETWEEN_LOOKS);
        }
    }

    /// Stays with the moves that were left running, until they end or there is other work, which takes them over.
    /// Returns whether there is.
    fn guard_what_was_left(&mut self, look_every: Duration) -> Result<bool> {
        let (pilot, link, lock) = (self.pilot, self.link, self.lock);
        let may_act = pilot.flags.apply && !pilot.stop.is_asked() && link.store.paused().is_none();
        if !may_act || link.store.holder().is_some() || !link.store.newest()?.as_ref().is_some_and(has_left_moves) {
            return Ok(false);
        }
        let Some(control) = self.take_control()? else { return Ok(false) };
        let Some(run) = link.store.newest()?.filter(has_left_moves) else { return Ok(false) };
        let live = &pilot.flags.live;
        let mut cluster = link.cluster(live.agents.or(&run.gathering)?.settings(&live.connection));
        let step = Step {
            kind: run.state.job().kind,
            resumes: true,
            why: "it left moves running".to_owned(),
            is_emergency: false,
            partitions: run.state.left_running().count(),
            planned_bytes: Bytes::ZERO,
            run: None,
        };
        control.queue(Command::Guard);
        let (release, (guarding, has_ended)) = (control.releaser(), mpsc::channel::<()>());
        let watch = move || {
            let is_guarding = || has_ended.recv_timeout(look_every) == Err(RecvTimeoutError::Timeout);
            let mut looks = std::iter::from_fn(|| is_guarding().then(|| pilot.has_other_work(link, lock)));
            looks.any(|has_work| has_work).then(release).is_some()
        };
        let (driven, has_other_work) = thread::scope(|scope| {
            let watcher = scope.spawn(watch);
            let driven = self.drive(control, run, &mut cluster, step);
            drop(guarding);
            (driven, watcher.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        driven.map(|()| has_other_work)
    }

    fn finish_last_run(&mut self) -> Result<()> {
        let store = &self.link.store;
        if !self.pilot.flags.apply
            || self.hindrance().is_some()
            || store.holder().is_some()
            || !store.newest()?.is_some_and(|it| it.has_work_left())
        {
            return Ok(());
        }
        let Some(control) = self.take_control()? else { return Ok(()) };
        let Some(run) = store.newest()?.filter(Run::has_work_left) else { return Ok(()) };
        let live = &self.pilot.flags.live;
        let mut cluster = self.link.cluster(live.agents.or(&run.gathering)?.settings(&live.connection));
        if run.state.is_finished() {
            // What it owes to a broker that is still down is no news, and no fault of this pass.
            let live = self.link.live_brokers()?;
            if run.state.owed().all(|claim| matches!(claim.setting.owner, Owner::Broker(id) if !live.contains(&id))) {
                return Ok(());
            }
        }
        let job = run.state.job();
        let has_cuts_to_make = run.state.cuts().any(|(_, stage)| !matches!(stage, CutStage::Ended(_)));
        if has_cuts_to_make && !job.options.retention.as_ref().is_some_and(|cuts| self.pilot.policy.allows(cuts)) {
            control.queue(Command::Cancel("this pass has no leave to delete those records".to_owned()));
        }
        let (why, partitions) = match run.state.is_finished() {
            true => ("it had settings left to restore", 0),
            false => ("it was interrupted", job.tasks.len()),
        };
        let planned_bytes = job.tasks.iter().take(partitions).map(|task| task.bytes()).sum();
        let step = Step {
            kind: job.kind,
            resumes: true,
            why: why.to_owned(),
            is_emergency: false,
            partitions,
            planned_bytes,
            run: None,
        };
        self.drive(control, run, &mut cluster, step)
    }

    /// Returns the kind of plan that it carried out.
    fn step(&mut self, may_repair: bool) -> Result<Option<PlanKind>> {
        let (store, policy) = (&self.link.store, &self.pilot.policy);
        // Read before the cluster is, so that a run that ends meanwhile still counts as under way.
        let (hindrance, last) = (self.hindrance(), store.newest()?);
        let runs = past::since(store, ago(policy.longest_look_back()))?;
        let mut snapshot = self.look(hindrance.is_none())?;
        let mut memory = self.lock.memory()?;
        memory.observe(&mut snapshot);
        self.lock.remember(&memory)?;
        // A pause must not hide a run that nothing guards.
        let is_guarded = hindrance.is_some() && store.holder().is_some();
        let unfinished = last.as_ref().filter(|_| !is_guarded).and_then(Self::unfinished);
        let holds: Vec<_> = hindrance.into_iter().chain(unfinished).collect();
        if !holds.is_empty() {
            holds.into_iter().for_each(|Note { hold, text }| self.hold(hold, text));
            return Ok(None);
        }
        let decision = decide(Situation { snapshot: &snapshot, memory: &memory, runs: &runs, policy });
        self.outcome.recheck_at = decision.recheck_at;
        decision.notes.into_iter().for_each(|Note { hold, text }| self.hold(hold, text));
        match decision.action.filter(|action| may_repair || action.plan.kind() != Some(PlanKind::Repair)) {
            Some(action) if self.pilot.flags.apply => {
                memory.note_departures(&action.plan, policy);
                self.lock.remember(&memory)?;
                let was_run = self.carry_out(snapshot, &action, last.as_ref())?;
                Ok(action.plan.kind().filter(|_| was_run))
            }
            Some(action) => self.propose(&snapshot, &action, last.as_ref()).map(|()| None),
            None => Ok(None),
        }
    }

    fn look(&mut self, may_act: bool) -> Result<Snapshot> {
        let policy = &self.pilot.policy;
        let settings = self.pilot.settings_to_look(may_act);
        let mut snapshot = self.link.gather_quietly(&settings).inspect_err(|_| self.pilot.monitor.saw(None))?;
        self.pilot.monitor.saw(Some(&snapshot));
        if may_act {
            snapshot = self.pilot.with_history_to_cut(self.link, settings, snapshot)?;
        }
        snapshot.warnings.iter().for_each(|warning| warn!("{}", printable(warning)));
        self.outcome.see(&snapshot, policy);
        Ok(snapshot)
    }

    fn hindrance(&self) -> Option<Note> {
        let paused = self.link.store.paused().map(|Pause { since, reason }| {
            let since = since.map(|since| format!(" since {since:.0}")).unwrap_or_default();
            let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
            Note {
                hold: Hold::Paused,
                text: format!("Paused{since}{reason}. `ballast unpause` lets passes act again."),
            }
        });
        let busy = |holder| Note { hold: Hold::Busy, text: format!("{holder} is at work on this cluster.") };
        // A process that only guards moves that were left running gives way to a new run.
        let gives_way = || self.link.store.newest().is_ok_and(|run| run.as_ref().is_some_and(has_left_moves));
        paused.or_else(|| self.link.store.holder().filter(|_| !gives_way()).map(busy))
    }

    fn unfinished(run: &Run) -> Option<Note> {
        let text = format!("Run {} is unfinished. Use `ballast resume`, or `ballast cancel`.", run.folder.number());
        (!run.state.is_finished()).then_some(Note { hold: Hold::Busy, text })
    }

    fn propose(&mut self, snapshot: &Snapshot, action: &Action, last: Option<&Run>) -> Result<()> {
        let (step, file) = (Step::planned(action), self.lock.propose(&action.plan)?);
        let mut command = format!("apply {}", shell_word(&file.to_string_lossy()));
        if !action.plan.cuts().is_empty() {
            command += " --allow-deleting-data";
        }
        let Preparation { foreign_moves, foreign_throttles, .. } = self.prepare(snapshot, action, last);
        if !foreign_moves.is_empty() || !foreign_throttles.is_empty() {
            command += " --additional";
        }
        info!("would {}; `{}` does it", printable(&step.to_string()), self.printed.line(&command));
        self.outcome.pass.steps.push(step);
        Ok(())
    }

    fn prepare(&self, snapshot: &Snapshot, action: &Action, last: Option<&Run>) -> Preparation {
        let owed = last.map(|run| run.state.inheritance()).unwrap_or_default();
        let options = action.plan.info.as_ref().map(|info| info.options.clone()).unwrap_or_default();
        prepare(snapshot, &action.plan, &options, self.pilot.flags.pace.limits(), owed)
    }

    /// None if someone else has just taken it.
    fn take_control(&mut self) -> Result<Option<Control>> {
        match Control::take_for_new_run(&self.link.store) {
            Err(ballast_store::Error::Held(holder)) => {
                self.hold(Hold::Busy, format!("{holder} is at work on this cluster."));
                Ok(None)
            }
            control => Ok(Some(control?)),
        }
    }

    /// Other people's moves and throttles are left as `apply --additional` leaves them. Returns whether a run began.
    fn carry_out(&mut self, snapshot: Snapshot, action: &Action, last: Option<&Run>) -> Result<bool> {
        let Some(control) = self.take_control()? else { return Ok(false) };
        control.require_socket()?;
        let newest = self.link.store.newest()?;
        let mark = |run: &Run| (run.folder.number(), run.written_at);
        if newest.as_ref().map(mark) != last.map(mark) {
            self.hold(Hold::StaleFigures, "Another run came between the look and the start.".to_owned());
            return Ok(false);
        }
        if self.link.store.paused().is_some() || self.pilot.stop.is_asked() {
            self.hold(Hold::Paused, "Told to hold just before the start.".to_owned());
            return Ok(false);
        }
        let preparation = self.prepare(&snapshot, action, newest.as_ref());
        if let Some(finding) = preparation.refusals.first() {
            return Err(Failure::failed(format!("the plan breaks a rule: {}; please report this", finding.message)));
        }
        preparation
            .verdict
            .warnings_of_writes()
            .for_each(|finding| warn!("{}", self.printed.complete(&finding.message)));
        let mut start = Start::new(self.link, self.pilot.settings(), &snapshot, preparation)?;
        drop(snapshot);
        let (run, cluster) = start.begin(&control, self.pilot.flags.live.agents.gathering())?;
        self.drive(control, run, cluster, Step::planned(action)).map(|()| true)
    }

    fn drive(&mut self, control: Control, run: Run, cluster: &mut dyn Cluster, step: Step) -> Result<()> {
        let number = run.folder.number();
        info!(run = number, "going to {}", printable(&step.to_string()));
        self.outcome.pass.steps.push(Step { run: Some(number), ..step });
        // So that a crash does not lose the reason. If it fails, the pass's end tries again and says so.
        let _ = self.lock.record(&self.outcome.pass, self.pilot.keep_from());
        self.pilot.stop.guard(&control);
        let summary = control.drive(run, cluster, Screen::logging(self.pilot.monitor.begin_run())?, &self.printed);
        let text = summary.text(Style { width: usize::MAX, ..Style::default() });
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
            if summary.is_success() { info!(run = number, "{line}") } else { warn!(run = number, "{line}") }
        }
        let has_failed = summary.has_failed();
        self.outcome.summaries.push(summary);
        self.outcome.recheck_at = Some(Timestamp::now()).filter(|_| self.outcome.exit() == Exit::Done);
        if has_failed {
            Err(Failure::failed(format!("run {number} failed; the next pass takes it up again")))
        } else {
            Ok(())
        }
    }
}

fn has_left_moves(run: &Run) -> bool {
    run.state.is_finished() && run.state.left_running().next().is_some()
}

fn ago(time: Duration) -> Timestamp {
    Timestamp::now().checked_sub(time).unwrap_or(Timestamp::MIN)
}
