//! One pass: finish what was interrupted, then look, decide and act. The decisions are `ballast_autopilot`'s.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ballast_autopilot::{
    Action, Decision, Hold, Memory, Note, PastRun, Policy, Situation, Step, decide, emergencies, is_pressing,
    still_serves,
};
use ballast_diagnose::Assessment;
use ballast_executor::{Command, CutStage, Limits, Owner, Preparation, StopReason, Task, prepare};
use ballast_formats::text::{printable, shell_word};
use ballast_gather::{DEFAULT_WATCH, HistoryRequest, Settings};
use ballast_model::{Bytes, PlanKind, Site, Snapshot};
use ballast_render::{RunSummary, Style};
use ballast_store::{Holder, Run};
use jiff::Timestamp;
use tracing::{info, warn};

use super::holds::{busy, in_doubt, paused, standby, unfinished};
use super::report::PassReport;
use crate::metrics::PassResult;
use crate::shared::LONGEST_QUIET;
use crate::state::Role;
use crate::{
    ClusterControl, ClusterLink, Error, Fallback, LEASE_TIME, Monitor, Operator, OtherWork, Result, Runner, Screen,
    StateStore, Stop,
};

/// While a pass guards moves that were left running. A repair or an emergency waits no longer for it.
const LOOK_FOR_OTHER_WORK: Duration = Duration::from_secs(10);
const LONGEST_BETWEEN_LOOKS: Duration = Duration::from_secs(5 * 60);

#[derive(Debug, Default)]
pub struct PassSettings {
    pub policy: Policy,
    /// Whether plans are carried out, or only reported.
    pub applies: bool,
    pub limits: Limits,
    pub keep_history: Duration,
}

pub(super) struct ActivePass<'a, C, S: StateStore> {
    pub settings: &'a PassSettings,
    pub stop: &'a Stop,
    pub monitor: &'a Monitor,
    pub runner: &'a Runner<C, S>,
    pub lock: &'a S::PassLock,
}

impl<C: ClusterLink, S: StateStore<Session = C::Session>> ActivePass<'_, C, S> {
    pub(super) fn complete(&self, report: &mut PassReport) {
        let fail = |report: &mut PassReport, error: Error| report.fail(self.runner.flags.complete(&error.to_string()));
        if let Err(error) = self.act(report) {
            fail(report, error);
        }
        // A pass that failed cannot tell whether the proposal still serves.
        if !self.settings.applies && !report.pass.has_proposal() && report.pass.failure.is_none() {
            self.runner.state.local.withdraw_proposal(self.lock);
        }
        if report.pass.steps.is_empty() && report.pass.notes.is_empty() && report.pass.failure.is_none() {
            info!("nothing to do");
        }
        if let Err(error) = self.record(report) {
            fail(report, error);
        }
        self.runner.tell_after_pass(self.lock, report);
    }

    fn act(&self, report: &mut PassReport) -> Result<()> {
        if self.settings.applies {
            self.runner.state.local.withdraw_proposal(self.lock);
            self.runner.state.follow_topic();
        }
        let mut look_every = LOOK_FOR_OTHER_WORK;
        loop {
            if let Role::Standby(active) = self.role()? {
                return self.stand_by(report, active);
            }
            let earlier_runs = report.summaries.len();
            self.finish_last_run(report)?;
            let has_repaired = self.step(report, true)? == Some(PlanKind::Repair);
            if has_repaired && report.summaries.iter().all(RunSummary::is_success) {
                self.step(report, false)?;
            }
            if report.summaries[earlier_runs..].iter().any(RunSummary::is_success) {
                look_every = LOOK_FOR_OTHER_WORK;
            }
            if !self.guard_what_was_left(report, look_every)? {
                return Ok(());
            }
            // Work that cannot be done would otherwise make a run every few seconds.
            look_every = (2 * look_every).min(LONGEST_BETWEEN_LOOKS);
        }
    }

    /// Asked before each step, since this process may have been suspended or cut off meanwhile.
    fn role(&self) -> Result<Role> {
        if self.settings.applies { self.runner.state.join_passes(self.lock) } else { Ok(Role::Unshared) }
    }

    /// It looks only for its page and its metrics, and remembers nothing.
    fn stand_by(&self, report: &mut PassReport, active: Option<Holder>) -> Result<()> {
        self.hold(report, standby(active));
        self.look(false).map(drop)
    }

    fn finish_last_run(&self, report: &mut PassReport) -> Result<()> {
        let Some((control, run)) = self.take_up(report, Run::has_work_left)? else { return Ok(()) };
        let job = run.state.job();
        let step = if run.state.is_finished() {
            // What it owes to a broker that is still down is no news, and no fault of this pass.
            let live = self.runner.cluster.live_brokers()?;
            if run.state.owed().all(|claim| matches!(claim.setting.owner, Owner::Broker(id) if !live.contains(&id))) {
                return Ok(());
            }
            Step::resumed(job.kind, "it had settings left to restore", 0, Bytes::ZERO)
        } else {
            Step::resumed(job.kind, "it was interrupted", job.tasks.len(), job.tasks.iter().map(Task::bytes).sum())
        };
        let has_cuts_to_make = run.state.cuts().any(|(_, stage)| !matches!(stage, CutStage::Ended(_)));
        // Nothing shows that the offsets of a cut from the topic keep what its options say.
        let may_cut =
            !run.is_from_topic && job.options.retention.as_ref().is_some_and(|cuts| self.settings.policy.allows(cuts));
        let commands = Vec::from_iter((has_cuts_to_make && !may_cut).then_some(Command::Cancel(StopReason::NoConsent)));
        self.drive(report, control, run, step, Operator { commands, ..self.operator()? })
    }

    /// Stays with the moves that were left running, until they end or there is other work, which takes them over.
    /// Returns whether there is.
    fn guard_what_was_left(&self, report: &mut PassReport, every: Duration) -> Result<bool> {
        if self.stop.is_asked() {
            return Ok(false);
        }
        let Some((control, run)) = self.take_up(report, Run::has_left_moves)? else { return Ok(false) };
        let left = run.state.left_running().count();
        let step = Step::resumed(run.state.job().kind, "it left moves running", left, Bytes::ZERO);
        let (has_work, drained) = (AtomicBool::new(false), run.state.drained());
        // A look that fails is no reason to stop guarding.
        let is_found = || {
            let decision = || self.look(true).and_then(|mut snapshot| self.decide(&mut snapshot, &drained));
            let is_found = self.runner.state.paused().is_none() && decision().is_ok_and(|it| it.action.is_some());
            has_work.store(is_found, Ordering::Relaxed);
            is_found
        };
        let other_work = Some(OtherWork { every, is_found: &is_found });
        self.drive(
            report,
            control,
            run,
            step,
            Operator { commands: vec![Command::Guard], other_work, ..self.operator()? },
        )?;
        Ok(has_work.into_inner())
    }

    /// The newest run, read under the lock, if this pass may act and the run needs it.
    fn take_up(
        &self,
        report: &mut PassReport,
        needs_it: fn(&Run) -> bool,
    ) -> Result<Option<(ClusterControl<S::Control>, Run)>> {
        let state = &self.runner.state;
        let may_act = self.settings.applies && state.paused().is_none();
        let Some(run) = (if may_act { state.newest()?.filter(needs_it) } else { None }) else { return Ok(None) };
        let fallback = match self.role()? {
            Role::Standby(_) => return Ok(None),
            // It could restore nothing, and would keep a repair waiting.
            Role::InDoubt(_) if !run.state.is_finished() || run.has_left_moves() || has_lowered(&run) => {
                Fallback::Guard
            }
            Role::InDoubt(_) => return Ok(None),
            Role::Active => Fallback::Guard,
            Role::Unshared => Fallback::Unshared,
        };
        if self.holder().is_some() {
            return Ok(None);
        }
        let Some(mut control) = self.take_control(report, fallback)? else { return Ok(None) };
        let Some(run) = control.newest().filter(|run| needs_it(run)).cloned() else { return Ok(None) };
        state.start_sharing(&mut control, run.state.job())?;
        Ok(Some((control, run)))
    }

    /// A pass that may act waits until a silent holder's lease has run out.
    fn holder(&self) -> Option<Holder> {
        self.runner.state.live_holder(if self.settings.applies { LEASE_TIME } else { LONGEST_QUIET })
    }

    /// Returns the kind of plan that it carried out.
    fn step(&self, report: &mut PassReport, may_repair: bool) -> Result<Option<PlanKind>> {
        let (state, policy) = (&self.runner.state, &self.settings.policy);
        // Read before the cluster is, so that a run that ends meanwhile still counts as under way.
        let (hindrance, last) = (self.hindrance(), state.newest()?);
        let mut snapshot = self.look(hindrance.is_none())?;
        snapshot.warnings.iter().for_each(|warning| warn!("{}", printable(warning)));
        report.see(&snapshot, policy);
        // A pause must not hide a run that nothing guards.
        let is_guarded = hindrance.is_some() && self.holder().is_some();
        let unfinished = last.as_ref().filter(|run| !is_guarded && !run.state.is_finished()).map(unfinished);
        let holds: Vec<_> = hindrance.into_iter().chain(unfinished).collect();
        if !holds.is_empty() {
            self.observe(&mut snapshot)?;
            holds.into_iter().for_each(|note| self.hold(report, note));
            return Ok(None);
        }

        let decision = self.decide(&mut snapshot, &last.as_ref().map(|run| run.state.drained()).unwrap_or_default())?;
        report.recheck_at = decision.recheck_at;
        decision.notes.into_iter().for_each(|note| self.hold(report, note));
        match decision.action.filter(|action| may_repair || action.plan.kind() != Some(PlanKind::Repair)) {
            Some(action) if self.settings.applies => {
                state.remember(self.lock, |memory| memory.note_departures(&action.plan, policy))?;
                let was_run = self.carry_out(report, snapshot, &action, last.as_ref())?;
                Ok(action.plan.kind().filter(|_| was_run))
            }
            Some(action) => self.propose(report, &snapshot, action, last.as_ref()).map(|()| None),
            None => Ok(None),
        }
    }

    fn look(&self, may_act: bool) -> Result<Snapshot> {
        let (cluster, policy) = (&self.runner.cluster, &self.settings.policy);
        let watch_followers = (may_act && policy.repairs_stuck).then_some(DEFAULT_WATCH);
        let settings = Settings { watch_followers, ..self.runner.access.settings()? };
        let mut snapshot = cluster.snapshot(&settings);
        // A repair or an emergency must not wait for the offsets and groups of a sick broker.
        let calm = snapshot.as_mut().ok().filter(|it| !is_pressing(it, policy));
        if let Some((snapshot, window)) = calm.zip(policy.options.traffic_window()) {
            cluster.add_traffic(snapshot, window, settings.timeout);
        }
        self.monitor.saw(snapshot.as_ref().ok());
        let snapshot = snapshot?;
        // Segments and groups are costly to read, so they are read only in an emergency.
        match policy.cuts.as_ref().filter(|_| may_act && !emergencies(&snapshot, policy).is_empty()) {
            Some(cuts) => cluster.snapshot(&Settings { history: Some(HistoryRequest::to_plan(cuts)), ..settings }),
            None => Ok(snapshot),
        }
    }

    fn decide(&self, snapshot: &mut Snapshot, drained: &[Site]) -> Result<Decision> {
        let (memory, runs) = self.observe(snapshot)?;
        Ok(decide(Situation { snapshot, memory: &memory, runs: &runs, drained, policy: &self.settings.policy }))
    }

    fn observe(&self, snapshot: &mut Snapshot) -> Result<(Memory, Vec<PastRun>)> {
        let (state, policy) = (&self.runner.state, &self.settings.policy);
        let runs = state.past_runs(self.ago(policy.longest_look_back()))?;
        let memory = state.remember(self.lock, |memory| {
            memory.observe(snapshot, policy);
            memory.note_demotions(&runs, snapshot);
        })?;
        Ok((memory, runs))
    }

    fn hindrance(&self) -> Option<Note> {
        let state = &self.runner.state;
        // A process that only guards moves that were left running gives way to a new run.
        let gives_way = || state.newest().is_ok_and(|run| run.as_ref().is_some_and(Run::has_left_moves));
        state.paused().map(paused).or_else(|| self.holder().filter(|_| !gives_way()).map(busy))
    }

    fn propose(
        &self,
        report: &mut PassReport,
        snapshot: &Snapshot,
        mut action: Action,
        last: Option<&Run>,
    ) -> Result<()> {
        let earlier = self.runner.state.local.proposed(self.lock).filter(|it| still_serves(it, &action.plan, snapshot));
        action.plan = earlier.unwrap_or(action.plan);
        let action = &action;
        let (step, file) = (Step::planned(action), self.runner.state.local.propose(self.lock, &action.plan)?);
        let mut command = format!("apply {}", shell_word(&file.to_string_lossy()));
        if !action.plan.cuts().is_empty() {
            command += " --allow-deleting-data";
        }
        let Preparation { foreign_moves, foreign_throttles, verdict, job, .. } = self.prepare(snapshot, action, last);
        self.monitor.propose(&Assessment::new(snapshot, &action.plan, &verdict, &job.options));
        if !foreign_moves.is_empty() || !foreign_throttles.is_empty() {
            command += " --additional";
        }
        info!("would {}; `{}` does it", printable(&step.to_string()), self.runner.flags.line(&command));
        report.pass.steps.push(step);
        Ok(())
    }

    fn prepare(&self, snapshot: &Snapshot, action: &Action, last: Option<&Run>) -> Preparation {
        let owed = last.map(|run| run.state.inheritance()).unwrap_or_default();
        let options = action.plan.info.as_ref().map(|info| info.options.clone()).unwrap_or_default();
        prepare(snapshot, &action.plan, &options, self.settings.limits.clone(), owed)
    }

    /// Other people's moves and throttles are left as `apply --additional` leaves them. Returns whether a run began.
    fn carry_out(
        &self,
        report: &mut PassReport,
        snapshot: Snapshot,
        action: &Action,
        last: Option<&Run>,
    ) -> Result<bool> {
        let is_repair = action.plan.kind() == Some(PlanKind::Repair);
        let fallback = match self.role()? {
            Role::Standby(active) => Err(standby(active)),
            Role::InDoubt(why) if !is_repair => Err(in_doubt(&why)),
            role => Ok(role.fallback(is_repair)),
        };
        let Ok(fallback) = fallback.map_err(|note| self.hold(report, note)) else { return Ok(false) };
        let Some(mut control) = self.take_control(report, fallback)? else { return Ok(false) };
        let (newest, mark) = (control.newest(), |run: &Run| (run.state.job().started_at, run.state.is_finished()));
        if newest.map(mark) != last.map(mark) {
            report.hold(Hold::StaleFigures, "Another run came between the look and the start.".to_owned());
            return Ok(false);
        }
        if self.runner.state.paused().is_some() || self.stop.is_asked() {
            report.hold(Hold::Paused, "Told to hold just before the start.".to_owned());
            return Ok(false);
        }
        let preparation = self.prepare(&snapshot, action, newest);
        if let Some(finding) = preparation.refusals.first() {
            return Err(Error::BrokenRule(Box::new(finding.clone())));
        }
        preparation.verdict.warnings_of_writes().for_each(|it| warn!("{}", self.runner.flags.complete(&it.message)));
        let preparation = self.runner.admit(&snapshot, preparation)?;
        drop(snapshot);
        let run = self.runner.begin(&mut control, &preparation)?;
        self.drive(report, control, run, Step::planned(action), self.operator()?).map(|()| true)
    }

    /// None if someone else has just taken it.
    fn take_control(&self, report: &mut PassReport, fallback: Fallback) -> Result<Option<ClusterControl<S::Control>>> {
        match self.runner.state.take_control(true, fallback) {
            Err(Error::Store(ballast_store::Error::Held(holder))) => {
                self.hold(report, busy(holder));
                Ok(None)
            }
            control => control.map(Some),
        }
    }

    fn operator(&self) -> Result<Operator<'static>> {
        let screen = Screen::logging(self.monitor.begin_run())?;
        Ok(Operator { screen, stop: self.stop.clone(), commands: Vec::new(), other_work: None })
    }

    fn drive(
        &self,
        report: &mut PassReport,
        control: ClusterControl<S::Control>,
        run: Run,
        step: Step,
        operator: Operator<'_>,
    ) -> Result<()> {
        let number = run.folder.number();
        info!(run = number, "going to {}", printable(&step.to_string()));
        report.pass.steps.push(Step { run: Some(number), ..step });
        // So that a crash does not lose the reason. If it fails, the pass's end tries again and says so.
        let _ = self.record(report);
        self.runner.tell_before_run(self.lock, report, &run);
        let summary = self.runner.drive(control, run, operator)?;
        let text = summary.text(Style { width: usize::MAX, ..Style::default() });
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
            if summary.is_success() { info!(run = number, "{line}") } else { warn!(run = number, "{line}") }
        }
        let has_failed = summary.has_failed();
        report.summaries.push(summary);
        report.recheck_at = (report.result() == PassResult::Done).then(|| self.runner.state.local.now());
        if has_failed { Err(Error::RunFailed(number)) } else { Ok(()) }
    }

    fn hold(&self, report: &mut PassReport, note: Note) {
        report.hold(note.hold, self.runner.flags.complete(&note.text));
    }

    fn record(&self, report: &PassReport) -> Result<()> {
        let keep = self.settings.keep_history.max(self.settings.policy.longest_look_back());
        self.runner.state.local.record(self.lock, &report.pass, self.ago(keep))
    }

    fn ago(&self, time: Duration) -> Timestamp {
        self.runner.state.local.now().checked_sub(time).unwrap_or(Timestamp::MIN)
    }
}

fn has_lowered(run: &Run) -> bool {
    run.state.owed().any(|claim| claim.setting.key.is_retention())
}
