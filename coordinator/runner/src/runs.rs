//! Starts and drives a run, the same way for `apply`, `resume`, `cancel` and a pass.

use ballast_executor::{Command, Inheritance, Preparation};
use ballast_gather::AgentMode;
use ballast_model::{Rate, Snapshot};
use ballast_render::{CommandFlags, RunSummary};
use ballast_store::{Run, Store};

use crate::proof::prove_drained;
use crate::{Access, ClusterLink, Error, KafkaLink, Operator, Result, StateStore};

/// A cluster and its state.
pub struct Runner<C = KafkaLink, S = Store> {
    pub cluster: C,
    pub state: S,
    pub access: Access,
    /// For the commands that it prints.
    pub flags: CommandFlags,
}

impl<C: ClusterLink, S: StateStore<Session = C::Session>> Runner<C, S> {
    /// What the last run still owes, and has left running. It must have ended.
    pub fn inheritance(&self) -> Result<Inheritance> {
        match self.state.newest()? {
            Some(run) if !run.state.is_finished() => Err(Error::Unfinished(run.folder.number())),
            run => Ok(run.map(|run| run.state.inheritance()).unwrap_or_default()),
        }
    }

    /// Requires the rights that the job needs, and tells it how long the brokers keep a removed replica. Nothing is
    /// written yet, so there is time to ask a person.
    pub fn admit(&self, snapshot: &Snapshot, mut preparation: Preparation) -> Result<Preparation> {
        self.cluster.require_rights(&preparation.job)?;
        let limits = &mut preparation.job.limits;
        limits.deletion_delay = self.cluster.deletion_delay(snapshot).unwrap_or(limits.deletion_delay);
        Ok(preparation)
    }

    /// Carries out a job that was admitted.
    pub fn apply(&self, control: S::Control, preparation: &Preparation, operator: Operator<'_>) -> Result<RunSummary> {
        let run = self.begin(&control, preparation)?;
        self.drive_and_prove(control, run, operator)
    }

    /// Goes on with a run that has work or moves left, at its own rate unless one is given.
    pub fn resume(
        &self,
        control: S::Control,
        run: Run,
        rate: Option<Rate>,
        mut operator: Operator<'_>,
    ) -> Result<RunSummary> {
        operator.commands.push(Command::Guard);
        if run.state.is_finished() && !run.has_left_moves() {
            let old_warnings = run.state.warnings().len();
            return Ok(self.drive(control, run, operator)?.only_restored(old_warnings));
        }
        operator.commands.extend(rate.map(Command::Throttle));
        self.drive_and_prove(control, run, operator)
    }

    pub(crate) fn begin(&self, control: &S::Control, preparation: &Preparation) -> Result<Run> {
        self.state.begin(control, preparation, &self.access.gathering)
    }

    /// The disks are measured as the run began to, where this command was told nothing else.
    pub(crate) fn drive(&self, control: S::Control, run: Run, operator: Operator<'_>) -> Result<RunSummary> {
        let access = self.access.or(&run.gathering);
        let flags = self.flags.clone().with(access.gathering.disk_flags()).with_limits_of(&run.state.job().options);
        let mut settings = access.settings()?;
        // A dead agent must not stand in the way of backing out.
        if settings.agents == AgentMode::Required && operator.commands.iter().any(|it| matches!(it, Command::Cancel(_)))
        {
            settings.agents = AgentMode::Auto;
        }
        Ok(self.state.drive(control, run, self.cluster.session(settings), operator, &flags))
    }

    fn drive_and_prove(&self, control: S::Control, run: Run, operator: Operator<'_>) -> Result<RunSummary> {
        let (folder, drained) = (run.folder.clone(), run.state.job().options.drain.clone());
        let settings = self.access.or(&run.gathering).settings()?;
        Ok(prove_drained(self.drive(control, run, operator)?, &folder, &drained, &self.cluster, &settings))
    }
}
