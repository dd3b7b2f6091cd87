//! Starts and drives a run, the same way for `apply`, `resume`, `cancel` and a pass.

use ballast_executor::{Command, Preparation, StopReason};
use ballast_gather::AgentMode;
use ballast_model::{Rate, Snapshot};
use ballast_render::{CommandFlags, RunSummary};
use ballast_store::{NewRun, Run, Store};

use crate::proof::prove_drained;
use crate::state::{lowering, spare_retention};
use crate::{
    Access, ClusterControl, ClusterLink, ClusterState, Fallback, KafkaLink, Operator, Result, StateStore, Webhook,
};

/// A cluster and its state.
pub struct Runner<C = KafkaLink, S = Store> {
    pub cluster: C,
    pub state: ClusterState<S>,
    pub access: Access,
    /// For the commands that it prints.
    pub flags: CommandFlags,
    pub webhook: Option<Webhook>,
}

impl<C: ClusterLink, S: StateStore<Session = C::Session>> Runner<C, S> {
    /// Requires the rights that the job needs, and tells it how long the brokers keep a removed replica. Nothing is
    /// written yet, so there is time to ask a person.
    pub fn admit(&self, snapshot: &Snapshot, mut preparation: Preparation) -> Result<Preparation> {
        self.cluster.require_rights(&preparation.job)?;
        let limits = &mut preparation.job.limits;
        limits.deletion_delay = self.cluster.deletion_delay(snapshot).unwrap_or(limits.deletion_delay);
        Ok(preparation)
    }

    /// Carries out a job that was admitted.
    pub fn apply(
        &self,
        mut control: ClusterControl<S::Control>,
        preparation: &Preparation,
        operator: Operator<'_>,
    ) -> Result<RunSummary> {
        let run = self.begin(&mut control, preparation)?;
        self.tell_of_start(&run, None);
        self.drive_and_prove(control, run, operator)
    }

    /// Goes on with a run that has work or moves left, at its own rate unless one is given.
    pub fn resume(
        &self,
        mut control: ClusterControl<S::Control>,
        run: Run,
        rate: Option<Rate>,
        mut operator: Operator<'_>,
    ) -> Result<RunSummary> {
        self.state.start_sharing(&mut control, run.state.job())?;
        operator.commands.push(Command::Guard);
        if run.state.is_finished() && !run.has_left_moves() {
            let old_warnings = run.state.warnings().len();
            return Ok(self.drive(control, run, operator)?.only_restored(old_warnings));
        }
        operator.commands.extend(rate.map(Command::Throttle));
        self.drive_and_prove(control, run, operator)
    }

    /// Cancels the newest run in this process, which has the state dir's lock.
    pub fn back_out<'a>(&self, local: S::Control, operator: impl Fn() -> Result<Operator<'a>>) -> Result<RunSummary> {
        let control = self.state.add_lease(local, false, Fallback::Unshared)?;
        match control.newest().filter(|run| run.has_work_or_moves_left()).cloned() {
            Some(run) => self.drive(
                control,
                run,
                Operator { commands: vec![Command::Cancel(StopReason::Cancel)], ..operator()? },
            ),
            None => Ok(RunSummary::of_no_run()),
        }
    }

    pub(crate) fn begin(&self, control: &mut ClusterControl<S::Control>, preparation: &Preparation) -> Result<Run> {
        let mut job = preparation.job.clone();
        if control.newest().is_some_and(|run| run.is_from_topic) {
            let unsafe_to_restore = lowering(&job.inherited, |key| self.cluster.default_retention(key))?;
            job.inherited.retain(|claim| !unsafe_to_restore.contains(claim));
        }
        self.state.begin(control, NewRun::of(&job, &self.access.gathering, &preparation.plan))
    }

    pub(crate) fn drive(
        &self,
        control: ClusterControl<S::Control>,
        run: Run,
        operator: Operator<'_>,
    ) -> Result<RunSummary> {
        let run = self.take_over(&control, run, &operator)?;
        let tell = self.end_teller(&run);
        self.execute(control, run, operator).inspect(tell)
    }

    /// The disks are measured as the run began to, where this command was told nothing else.
    fn execute(&self, control: ClusterControl<S::Control>, run: Run, operator: Operator<'_>) -> Result<RunSummary> {
        let access = self.access.or(&run.gathering);
        let flags = self.flags.clone().with(access.gathering.disk_flags()).with_limits_of(&run.state.job().options);
        let mut settings = access.settings()?;
        // A dead agent must not stand in the way of backing out.
        if settings.agents == AgentMode::Required && operator.commands.iter().any(|it| matches!(it, Command::Cancel(_)))
        {
            settings.agents = AgentMode::Auto;
        }
        Ok(self.state.local.drive(control.publishing(&run), run, self.cluster.session(settings), operator, &flags))
    }

    /// Stores a run that came from the topic. This machine's own journal of it may know how to reach the agents.
    fn take_over(&self, control: &ClusterControl<S::Control>, mut run: Run, operator: &Operator<'_>) -> Result<Run> {
        if !run.is_from_topic {
            return Ok(run);
        }
        spare_retention(&mut run, |key| self.cluster.default_retention(key))?;
        let own = self.state.local.newest()?.filter(|own| own.state.job().started_at == run.state.job().started_at);
        let gathering = self.access.or(&own.map_or_else(|| run.gathering.clone(), |own| own.gathering)).gathering;
        let stop = operator
            .commands
            .iter()
            .find_map(|it| if let Command::Cancel(why) = it { Some(why.clone()) } else { None });
        Ok(Run { is_from_topic: false, ..self.state.import(&control.local, run, gathering, stop) })
    }

    fn drive_and_prove(
        &self,
        control: ClusterControl<S::Control>,
        run: Run,
        operator: Operator<'_>,
    ) -> Result<RunSummary> {
        let run = self.take_over(&control, run, &operator)?;
        let (folder, drained) = (run.folder.clone(), run.state.job().options.drain.clone());
        let settings = self.access.or(&run.gathering).settings()?;
        let tell = self.end_teller(&run);
        let prove = |summary| prove_drained(summary, &folder, &drained, &self.cluster, &settings);
        self.execute(control, run, operator).map(prove).inspect(tell)
    }
}
