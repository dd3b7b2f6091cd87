//! Tells what a pass has found, unless an earlier pass has.

use std::sync::PoisonError;

use ballast_autopilot::{Findings, Hold, Memory, Pass, Untold};
use ballast_render::{Event, Need, RunSummary};
use ballast_store::Run;

use super::Webhook;
use crate::{ClusterState, LONGEST_QUIET, PassReport, Runner, StateStore};

impl<C, S: StateStore> Runner<C, S> {
    /// For a pass that is about to drive the run of its last step. That may take hours, so its needs are told first.
    pub(crate) fn tell_before_run(&self, lock: &S::PassLock, report: &PassReport, run: &Run) {
        let Some(step) = report.pass.steps.last().filter(|step| !step.resumes) else { return };
        self.tell_of_start(run, Some(step));
        if report.pass.needs_a_person() {
            self.tell_of_findings(lock, report, false);
        }
    }

    pub(crate) fn tell_after_pass(&self, lock: &S::PassLock, report: &PassReport) {
        self.tell_of_findings(lock, report, true);
    }

    fn tell_of_findings(&self, lock: &S::PassLock, report: &PassReport, has_ended: bool) {
        let Some(webhook) = &self.webhook else { return };
        let pass = &report.pass;
        let step = pass.steps.iter().find(|step| step.run.is_none());
        let plan = step.and_then(|_| self.state.local.proposed(lock));
        let failed = report.summaries.iter().find(|summary| summary.has_failed());
        let findings = Findings {
            pass,
            has_ended,
            has_emergency: !report.emergencies.is_empty(),
            proposal: plan.as_ref(),
            failed_run: failed.and_then(RunSummary::failed_run),
            interrupted_run: has_ended.then(|| self.interrupted_run(pass)).flatten(),
        };
        let event = |untold| match untold {
            Untold::Hold(hold) => Some(Event::PersonNeeded(Need::Hold { hold, notes: &pass.notes })),
            Untold::Proposal => Some(Event::PlanProposed { step: step?, plan: plan.as_ref()? }),
            Untold::FailedRun(run) => Some(Event::RunFailed { run, summary: failed? }),
            Untold::InterruptedRun(run) => Some(Event::PersonNeeded(Need::InterruptedRun(run))),
            Untold::FailingSince(since) => {
                Some(Event::PersonNeeded(Need::FailingPasses { since, failure: pass.failure.as_deref()? }))
            }
        };
        webhook.take_untold(&self.state, lock, findings).into_iter().filter_map(event).for_each(|it| self.tell(it));
    }

    /// The holder is asked for on both sides, since a run may end or begin meanwhile.
    fn interrupted_run(&self, pass: &Pass) -> Option<u32> {
        if pass.notes.iter().all(|note| note.hold != Hold::Busy) || self.state.live_holder(LONGEST_QUIET).is_some() {
            return None;
        }
        let run = self.state.newest().ok()??;
        (!run.state.is_finished() && self.state.live_holder(LONGEST_QUIET).is_none()).then(|| run.folder.number())
    }
}

impl Webhook {
    /// A store that fails is often the very thing to tell of, so this process then remembers in its place.
    fn take_untold<S: StateStore>(
        &self,
        state: &ClusterState<S>,
        lock: &S::PassLock,
        findings: Findings<'_>,
    ) -> Vec<Untold> {
        let mut unstored = self.unstored.lock().unwrap_or_else(PoisonError::into_inner);
        let mut take = |memory: &mut Memory| {
            if let Some(told) = unstored.take() {
                memory.told = told;
            }
            let untold = memory.take_untold(findings);
            *unstored = Some(memory.told.clone());
            untold
        };
        let mut untold = None;
        let is_stored = state.remember(lock, |memory| untold = Some(take(memory))).is_ok();
        let untold = untold.unwrap_or_else(|| take(&mut Memory::default()));
        unstored.take_if(|_| is_stored);
        untold
    }
}
