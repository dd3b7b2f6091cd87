//! Takes the steps that `remedy` and `trial` decide on for stuck followers.

use ballast_model::Snapshot;
use ballast_model::wording::broker_list;

use super::Executor;
use crate::Cluster;
use crate::remedy::NextRemedy;
use crate::trial::{ActiveRemedy, RemedyAction, Request, Trial};
use crate::{Assignment, Outcome, Record, Stage, StopReason};
use crate::{Effect, Remedy};

impl Executor<'_> {
    pub(super) fn try_remedy(&mut self, number: usize, next: NextRemedy, view: &Snapshot) {
        let name = self.recorder.state.task(number).name.clone();
        match next {
            NextRemedy::End(outcome) => self.end(number, outcome, view),
            NextRemedy::PassOver(reason) => self.recorder.record(Record::RemedyFailed { name, reason }),
            NextRemedy::Try(remedy) => {
                if let Some(objection) = self.objection_to(remedy) {
                    let reason = format!("{remedy} is not tried, since {objection}");
                    self.recorder.record(Record::RemedyFailed { name, reason });
                } else if self.recorder.announce([Record::Trying { name, remedy }]) {
                    self.trials.insert(number, Trial::new(self.now()));
                }
            }
        }
    }

    /// A remedy that does nothing must not get the credit for a follower that recovers by itself.
    fn objection_to(&mut self, remedy: Remedy) -> Option<String> {
        match (remedy == Remedy::Resubmit).then(|| self.recorder.cluster().uses_zookeeper())? {
            Ok(true) => None,
            Ok(false) => Some("that does nothing under KRaft".to_owned()),
            Err(fault) => Some(format!("the cluster did not say whether it uses ZooKeeper ({fault})")),
        }
    }

    pub(super) fn advance_trials(&mut self, view: &Snapshot) {
        for number in self.trials.keys().copied().collect::<Vec<_>>() {
            let state = &self.recorder.state;
            let (Stage::Trying { remedy, effect }, Some(trial)) = (state.stage(number), self.trials.get_mut(&number))
            else {
                continue;
            };
            let (task, remedy, now) = (state.task(number), *remedy, self.look_began);
            trial.see(task, remedy, view, now);
            let no_journal =
                self.recorder.journal_fault().map(|_| StopReason::Fault("the journal cannot be written".to_owned()));
            let stopping = state.stopping().or(no_journal.as_ref());
            let stall_timeout = state.job().limits.stall_timeout;
            let case =
                ActiveRemedy { task, remedy, effect: effect.as_ref(), stopping, stall_timeout, trial, view, now };
            let step = case.next_step();
            self.take_for_trial(number, remedy, step, view);
        }
    }

    fn take_for_trial(&mut self, number: usize, remedy: Remedy, step: RemedyAction, view: &Snapshot) {
        let name = self.recorder.state.task(number).name.clone();
        match step {
            RemedyAction::Ask(request) if self.is_view_fresh() => {
                let mut replies = match &request {
                    Request::Assign(list) => self.recorder.cluster().reassign(&[Assignment {
                        name,
                        replicas: list.clone(),
                        changes_factor: false,
                    }]),
                    Request::Elect => self.recorder.cluster().elect(&[name]),
                };
                let Some(reply) = replies.pop() else { return };
                let now = self.now();
                self.trials.entry(number).and_modify(|trial| trial.note_request(remedy, request, reply, now));
            }
            RemedyAction::Ask(_) | RemedyAction::Wait => {}
            RemedyAction::Conclude(effect) => {
                self.recorder.record(Record::Undoing { name, effect });
                let now = self.now();
                self.trials.entry(number).and_modify(|trial| trial.begin_undoing(now));
            }
            RemedyAction::Leave(effect) => self.leave_trial(number, remedy, effect, view),
            RemedyAction::LeaveWarning(effect, warning) => {
                self.recorder.record(Record::Warning(warning));
                self.leave_trial(number, remedy, effect, view);
            }
        }
    }

    fn leave_trial(&mut self, number: usize, remedy: Remedy, effect: Effect, view: &Snapshot) {
        self.trials.remove(&number);
        let task = self.recorder.state.task(number);
        match effect {
            Effect::Freed => {
                let followers = broker_list(task.stuck.iter().map(|it| it.broker));
                self.end(number, Outcome::Freed(format!("{remedy} brought {followers} back in sync")), view);
            }
            Effect::Failed(reason) => self.recorder.record(Record::RemedyFailed { name: task.name.clone(), reason }),
            Effect::Over(outcome) => self.end(number, outcome, view),
        }
    }
}
