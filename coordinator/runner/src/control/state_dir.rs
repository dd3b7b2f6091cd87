//! The state dir as the place where runs and passes are kept.

use std::path::PathBuf;

use ballast_autopilot::{Memory, Pass};
use ballast_executor::{Cluster, Journal, Record};
use ballast_model::Plan;
use ballast_render::{CommandFlags, RunSummary};
use ballast_store::{Holder, LockId, NewRun, PassLock, Pause, Run, Store};
use jiff::Timestamp;

use super::{Control, reach};
use crate::{Operator, Result, RunLease, StateStore};

impl StateStore for Store {
    type Control = Control;
    type PassLock = PassLock;
    type Session = Box<dyn Cluster>;

    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn newest(&self) -> Result<Option<Run>> {
        Ok(Self::newest(self)?)
    }

    fn runs_since(&self, time: Timestamp) -> Result<Vec<Result<Run, ballast_store::Error>>> {
        Ok(Self::runs_since(self, time)?)
    }

    fn holder(&self) -> Option<Holder> {
        Self::holder(self)
    }

    fn paused(&self) -> Option<Pause> {
        Self::paused(self)
    }

    fn set_pause(&self, pause: Option<&Pause>) -> Result<()> {
        Ok(pause.map_or_else(|| self.unpause().map(drop), |pause| self.pause(pause))?)
    }

    fn lock_id(&self) -> Option<LockId> {
        Self::lock_id(self)
    }

    fn pass_lock_id(&self) -> Option<LockId> {
        Self::pass_lock_id(self)
    }

    fn take_control(&self, displaces: bool) -> Result<Control, ballast_store::Error> {
        if displaces { reach::take_or_ask_to_give_way(self) } else { Control::take(self) }
    }

    fn begin(&self, control: &Control, run: NewRun<'_>) -> Result<Run> {
        if run.entries.is_empty() {
            control.require_socket()?;
        }
        Ok(control.lock.begin(run)?)
    }

    /// If the disk is full, the topic still says that the journal is stale.
    fn hand_over(&self, control: &Control, run: &Run) {
        let _ = control.lock.journal(run).append(&[Record::HandedOver]);
    }

    fn drive(
        &self,
        (control, lease): (Control, RunLease),
        run: Run,
        mut session: Self::Session,
        operator: Operator<'_>,
        flags: &CommandFlags,
    ) -> RunSummary {
        control.drive(lease, run, &mut *session, operator, flags)
    }

    fn lock_passes(&self) -> Result<Option<PassLock>> {
        Ok(Self::lock_passes(self)?)
    }

    fn remember(&self, lock: &PassLock, change: impl FnOnce(&mut Memory)) -> Result<Memory> {
        let mut memory = lock.memory()?;
        change(&mut memory);
        lock.remember(&memory)?;
        Ok(memory)
    }

    fn record(&self, lock: &PassLock, pass: &Pass, keep_from: Timestamp) -> Result<()> {
        lock.record(pass, keep_from)?;
        Ok(lock.prune_runs(keep_from)?)
    }

    fn propose(&self, lock: &PassLock, plan: &Plan) -> Result<PathBuf> {
        Ok(lock.propose(plan)?)
    }

    fn proposed(&self, lock: &PassLock) -> Option<Plan> {
        lock.proposed()
    }

    fn withdraw_proposal(&self, lock: &PassLock) {
        lock.withdraw_proposal();
    }
}
