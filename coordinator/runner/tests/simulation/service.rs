//! The runner's two ports, so that whole passes run on the model. A process may crash at any call to either.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ballast_autopilot::{Memory, Pass};
use ballast_executor::{Command, Job, Key, Limits, State};
use ballast_gather::Settings;
use ballast_model::{BrokerId, Plan, Snapshot};
use ballast_render::{CommandFlags, RunSummary};
use ballast_runner::{
    Access, ClusterLink, ClusterState, Monitor, Operator, PassReport, PassSettings, Result, RunLease, Runner, Service,
    SharedState, StateStore, Stop, Webhook,
};
use ballast_store::{Gathering, Holder, LockId, NewRun, Pause, Run, RunFolder};
use jiff::{SignedDuration, Timestamp};

use crate::wire::Crash;
use crate::world::World;

/// The world, and what a state dir would hold beside the newest journal.
pub(crate) struct Machine {
    pub world: World,
    pub pause: Option<Pause>,
    pub history: Vec<Pass>,
    pub proposal: Option<Plan>,
    /// Each run's last state and time. The newest one's state is the world's journal.
    pub runs: Vec<(State, Timestamp)>,
    memory: Memory,
}

#[derive(Clone, Copy)]
struct Port<'a>(&'a Mutex<&'a mut Machine>);

impl Machine {
    pub(crate) fn new(world: World) -> Self {
        Self { world, pause: None, history: Vec::new(), proposal: None, runs: Vec::new(), memory: Memory::default() }
    }

    /// One process. None if it crashed.
    pub(crate) fn pass(&mut self, settings: PassSettings) -> Option<PassReport> {
        self.pass_telling(settings, None)
    }

    pub(crate) fn pass_telling(&mut self, settings: PassSettings, webhook: Option<Webhook>) -> Option<PassReport> {
        let monitor = Monitor::new(settings.applies, &Settings::default());
        let (service, machine) = (Service { settings, stop: Stop::default(), monitor }, Mutex::new(self));
        let (cluster, state) = (Port(&machine), ClusterState::new(Port(&machine), SharedState::off()));
        let runner = Runner { cluster, state, access: Access::default(), flags: CommandFlags::default(), webhook };
        match catch_unwind(AssertUnwindSafe(|| service.pass(&runner))) {
            Err(cause) if !cause.is::<Crash>() => resume_unwind(cause),
            ending => ending.ok(),
        }
    }

    /// A person's run.
    pub(crate) fn apply(&mut self, plan: &Plan) {
        let options = &plan.info.as_ref().expect("a plan of Ballast's").options;
        self.world.approve(plan, options, Limits::default()).expect("it is not refused");
        self.runs.push((self.world.state().clone(), self.now()));
        self.drive(&[]).expect("it does not crash");
    }

    fn now(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH + SignedDuration::from_millis(self.world.kafka.now as i64)
    }

    fn run(&self, index: usize) -> Run {
        let (state, written_at) = self.runs[index].clone();
        Run {
            written_at,
            state: state.clone(),
            ..Run::new(RunFolder::unstored(index as u32 + 1), state.job().clone(), Gathering::default())
        }
    }

    /// Returns None if the process crashed.
    fn drive(&mut self, commands: &[Command]) -> Option<ballast_executor::Report> {
        let was_finished = self.world.state().is_finished();
        self.world.commands.extend(commands.iter().cloned());
        let report = self.world.run();
        self.world.commands.clear();
        let (now, newest) = (self.now(), self.runs.last_mut().expect("a run has begun"));
        *newest = (self.world.state().clone(), if was_finished { newest.1 } else { now });
        report
    }
}

impl<'a> Port<'a> {
    fn peek(&self) -> MutexGuard<'a, &'a mut Machine> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn call(&self) -> MutexGuard<'a, &'a mut Machine> {
        let mut machine = self.peek();
        machine.world.may_crash();
        machine
    }
}

impl ClusterLink for Port<'_> {
    type Session = ();

    fn snapshot(&self, settings: &Settings) -> Result<Snapshot> {
        let machine = self.call();
        let (kafka, mut snapshot) = (&machine.world.kafka, machine.world.snapshot());
        if let Some(history) = &settings.history {
            snapshot.topics.iter_mut().for_each(|topic| kafka.add_history(topic, history.limit, kafka.now));
        }
        Ok(Snapshot { taken_at: machine.now(), ..snapshot })
    }

    /// The model has no consumers.
    fn add_traffic(&self, _: &mut Snapshot, _: Duration, _: Duration) {}

    fn live_brokers(&self) -> Result<Vec<BrokerId>> {
        Ok(self.call().world.snapshot().brokers.iter().filter(|it| it.alive).map(|it| it.id).collect())
    }

    fn require_rights(&self, _: &Job) -> Result<()> {
        drop(self.call());
        Ok(())
    }

    fn deletion_delay(&self, _: &Snapshot) -> Option<Duration> {
        None
    }

    fn default_retention(&self, _: Key) -> Result<Option<i64>> {
        Ok(None)
    }

    /// The world gives the executor its cluster together with its journal and its clock.
    fn session(&self, _: Settings) {}
}

impl StateStore for Port<'_> {
    type Session = ();
    type Control = ();
    type PassLock = ();

    fn now(&self) -> Timestamp {
        self.peek().now()
    }

    fn newest(&self) -> Result<Option<Run>> {
        let machine = self.call();
        Ok(machine.runs.len().checked_sub(1).map(|newest| machine.run(newest)))
    }

    fn runs_since(&self, time: Timestamp) -> Result<Vec<Result<Run, ballast_store::Error>>> {
        let machine = self.call();
        Ok((0..machine.runs.len())
            .map(|index| machine.run(index))
            .filter(|run| run.written_at >= time)
            .map(Ok)
            .collect())
    }

    fn holder(&self) -> Option<Holder> {
        None
    }

    fn paused(&self) -> Option<Pause> {
        self.call().pause.clone()
    }

    fn set_pause(&self, pause: Option<&Pause>) -> Result<()> {
        self.call().pause = pause.cloned();
        Ok(())
    }

    fn lock_id(&self) -> Option<LockId> {
        None
    }

    fn pass_lock_id(&self) -> Option<LockId> {
        None
    }

    fn hand_over(&self, (): &(), _: &Run) {
        panic!("nobody can take a run over from a machine that shares nothing");
    }

    fn take_control(&self, _: bool) -> Result<(), ballast_store::Error> {
        drop(self.call());
        Ok(())
    }

    fn begin(&self, (): &(), run: NewRun<'_>) -> Result<Run> {
        let mut machine = self.call();
        assert!(machine.runs.last().is_none_or(|(last, _)| last.is_finished()), "a run begins beside another");
        machine.world.begin(run.job);
        let run = (machine.world.state().clone(), machine.now());
        machine.runs.push(run);
        Ok(machine.run(machine.runs.len() - 1))
    }

    /// With one thread, a run that only guards is released for each look for other work, and then goes on.
    fn drive(&self, _: ((), RunLease), run: Run, (): (), operator: Operator<'_>, _: &CommandFlags) -> RunSummary {
        loop {
            let mut machine = self.call();
            let began = machine.world.kafka.now;
            let due = operator.other_work.map(|work| work.every.as_millis() as u64);
            due.into_iter()
                .for_each(|due| machine.world.after(due, |world| world.commands.push_back(Command::Release)));
            let Some(report) = machine.drive(&operator.commands) else { resume_unwind(Box::new(Crash)) };
            let was_released = due.is_some_and(|due| machine.world.kafka.now >= began + due);
            let goes_on = was_released && report.state.left_running().next().is_some();
            drop(machine);
            if !goes_on || operator.other_work.is_some_and(|work| (work.is_found)()) {
                return RunSummary::new(run.folder.number(), &report.state, report.failure.as_ref());
            }
        }
    }

    fn lock_passes(&self) -> Result<Option<()>> {
        Ok(Some(()))
    }

    fn remember(&self, (): &(), change: impl FnOnce(&mut Memory)) -> Result<Memory> {
        let mut machine = self.call();
        change(&mut machine.memory);
        Ok(machine.memory.clone())
    }

    fn record(&self, (): &(), pass: &Pass, _: Timestamp) -> Result<()> {
        let mut machine = self.call();
        machine.history.pop_if(|last| last.at == pass.at);
        machine.history.push(pass.clone());
        Ok(())
    }

    fn propose(&self, (): &(), plan: &Plan) -> Result<PathBuf> {
        self.call().proposal = Some(plan.clone());
        Ok("proposed.json".into())
    }

    fn proposed(&self, (): &()) -> Option<Plan> {
        self.call().proposal.clone()
    }

    fn withdraw_proposal(&self, (): &()) {
        self.call().proposal = None;
    }
}
