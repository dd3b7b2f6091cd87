//! The runner's three ports for one process among several.

use std::path::PathBuf;
use std::time::Duration;

use ballast_autopilot::{Memory, Pass};
use ballast_executor::{Command, Job, Key, Record};
use ballast_gather::Settings;
use ballast_kafka::{LogPage, LogRecord};
use ballast_model::{BrokerId, Plan, Snapshot};
use ballast_render::{CommandFlags, RunSummary};
use ballast_runner::{
    Access, ClusterLink, ClusterState, Operator, Result, RunLease, Runner, SharedLog, SharedState, Sharing, StateStore,
    TopicError,
};
use ballast_store::{Entry, Holder, LockId, NewRun, Pause, Run, RunFolder};
use jiff::{SignedDuration, Timestamp};

use super::driving;
use super::scheduler::{Machine, Scheduler, Team, Tick};
use super::topic::unavailable;
use crate::kafka::Millis;

#[derive(Clone)]
pub(super) struct Port {
    pub scheduler: Scheduler,
    pub process: usize,
}

/// The state dir's lock.
pub(super) struct Lock(Port);

impl Drop for Lock {
    fn drop(&mut self) {
        self.0.machine(|machine| machine.lock.take_if(|holder| *holder == self.0.process));
    }
}

impl Port {
    pub(super) fn runner(&self) -> Runner<Self, Self> {
        let me = Holder { pid: Some(self.process as u32), ..Holder::default() };
        let shared = SharedState::new(Box::new(self.clone()), Sharing::Required, me, drop);
        let state = ClusterState::new(self.clone(), shared);
        Runner {
            cluster: self.clone(),
            state,
            access: Access::default(),
            flags: CommandFlags::default(),
            webhook: None,
        }
    }

    pub(super) fn machine<T>(&self, act: impl FnOnce(&mut Machine) -> T) -> T {
        let mut team = self.scheduler.team();
        let machine = team.processes[self.process].machine;
        act(&mut team.machines[machine])
    }

    pub(super) fn timestamp(&self) -> Timestamp {
        // No two processes read the same time, as on real machines.
        let millis = SignedDuration::from_millis(self.scheduler.team().now() as i64);
        Timestamp::UNIX_EPOCH + millis + SignedDuration::from_nanos(self.process as i64)
    }

    fn call_topic<T>(&self, call: impl FnOnce(&mut Team) -> Result<T, TopicError>) -> Result<T, TopicError> {
        self.scheduler.may_suspend(self.process);
        let mut team = self.scheduler.team();
        let (process, now) = (&team.processes[self.process], team.now());
        let is_cut_off = process.is_dead || now < team.machines[process.machine].cut_off_until;
        let answer = if is_cut_off { Err(unavailable()) } else { call(&mut team) };
        if answer.is_err() {
            team.processes[self.process].failed_at = Some(now);
        }
        drop(team);
        self.scheduler.may_suspend(self.process);
        answer
    }
}

impl SharedLog for Port {
    fn create(&self, _: Option<&Job>) -> Result<(), TopicError> {
        self.call_topic(|team| {
            team.topic.exists = true;
            Ok(())
        })
    }

    fn append(&self, records: &[LogRecord]) -> Result<i64, TopicError> {
        self.call_topic(|Team { topic, world, .. }| {
            topic.append(world.kafka.now, &mut world.rng, self.process, records)
        })
    }

    fn read(&self, from: Option<i64>) -> Result<LogPage, TopicError> {
        self.call_topic(|Team { topic, world, .. }| topic.read(world.kafka.now, &mut world.rng, from))
    }

    /// Each process's clock has its own start.
    fn now(&self) -> Duration {
        Duration::from_millis(self.scheduler.team().now()) + Duration::from_secs(1000 * (self.process as u64 % 7))
    }

    fn time(&self) -> Timestamp {
        self.timestamp()
    }

    fn sleep(&self, time: Duration) {
        self.scheduler.sleep(self.process, time.as_millis() as Millis);
    }

    fn repeat(&self, every: Duration, call: Box<dyn FnMut() -> bool + Send>) -> Result<(), TopicError> {
        let (mut team, every) = (self.scheduler.team(), every.as_millis() as Millis);
        let due = team.now() + every;
        team.ticks.push(Tick { process: self.process, due, every, call });
        Ok(())
    }
}

impl ClusterLink for Port {
    type Session = ();

    fn snapshot(&self, _: &Settings) -> Result<Snapshot> {
        let taken_at = self.timestamp();
        Ok(Snapshot { taken_at, ..self.scheduler.team().world.snapshot() })
    }

    fn add_traffic(&self, _: &mut Snapshot, _: Duration, _: Duration) {}

    fn live_brokers(&self) -> Result<Vec<BrokerId>> {
        let team = self.scheduler.team();
        Ok(team.world.kafka.brokers().filter(|&it| team.world.kafka.is_up(it)).collect())
    }

    fn require_rights(&self, _: &Job) -> Result<()> {
        Ok(())
    }

    fn deletion_delay(&self, _: &Snapshot) -> Option<Duration> {
        None
    }

    /// The model's topics keep everything unless they say otherwise.
    fn default_retention(&self, _: Key) -> Result<Option<i64>> {
        Ok(Some(-1))
    }

    fn session(&self, _: Settings) {}
}

impl StateStore for Port {
    type Session = ();
    type Control = Lock;
    type PassLock = ();

    fn now(&self) -> Timestamp {
        self.timestamp()
    }

    fn newest(&self) -> Result<Option<Run>> {
        Ok(self.machine(|it| it.runs.last().cloned()))
    }

    fn runs_since(&self, time: Timestamp) -> Result<Vec<Result<Run, ballast_store::Error>>> {
        Ok(self.machine(|it| it.runs.iter().filter(|run| run.written_at >= time).cloned().map(Ok).collect()))
    }

    fn holder(&self) -> Option<Holder> {
        self.machine(|it| it.lock).map(|pid| Holder { pid: Some(pid as u32), ..Holder::default() })
    }

    fn paused(&self) -> Option<Pause> {
        self.machine(|it| it.pause.clone())
    }

    fn set_pause(&self, pause: Option<&Pause>) -> Result<()> {
        self.machine(|it| it.pause = pause.cloned());
        Ok(())
    }

    fn lock_id(&self) -> Option<LockId> {
        let machine = self.scheduler.team().processes[self.process].machine;
        Some(LockId(format!("{machine}:{}", self.machine(|it| it.losses))))
    }

    /// A machine has one service at a time.
    fn pass_lock_id(&self) -> Option<LockId> {
        self.lock_id()
    }

    fn take_control(&self, _: bool) -> Result<Lock, ballast_store::Error> {
        self.holder().map_or(Ok(()), |holder| Err(ballast_store::Error::Held(holder)))?;
        self.machine(|it| it.lock = Some(self.process));
        Ok(Lock(self.clone()))
    }

    fn begin(&self, _: &Lock, new: NewRun<'_>) -> Result<Run> {
        Ok(self.machine(|machine| {
            let number = machine.runs.last().map_or(1, |it| it.folder.number() + 1).max(new.number);
            let mut run = Run::new(RunFolder::unstored(number), new.job.clone(), new.gathering.clone());
            new.entries.iter().for_each(|entry| run.apply(entry.clone()));
            machine.runs.push(run.clone());
            run
        }))
    }

    fn hand_over(&self, _: &Lock, _: &Run) {
        let at = self.timestamp();
        self.machine(|it| it.runs.last_mut().expect("it has a run").apply(Entry { at, record: Record::HandedOver }));
        self.scheduler.team().world.reached.insert("stale journal");
    }

    fn drive(
        &self,
        (_lock, lease): (Lock, RunLease),
        run: Run,
        (): (),
        operator: Operator<'_>,
        _: &CommandFlags,
    ) -> RunSummary {
        // With no thread to look for other work on, it stays only for its own.
        let commands =
            operator.commands.into_iter().filter(|it| *it != Command::Guard || operator.other_work.is_none());
        let report = driving::drive(self, lease, run.state, commands.collect());
        RunSummary::new(run.folder.number(), &report.state, report.failure.as_ref())
    }

    fn lock_passes(&self) -> Result<Option<()>> {
        Ok(Some(()))
    }

    fn remember(&self, (): &(), change: impl FnOnce(&mut Memory)) -> Result<Memory> {
        Ok(self.machine(|it| {
            change(&mut it.memory);
            it.memory.clone()
        }))
    }

    fn record(&self, (): &(), _: &Pass, _: Timestamp) -> Result<()> {
        Ok(())
    }

    fn propose(&self, (): &(), _: &Plan) -> Result<PathBuf> {
        panic!("these passes apply their plans");
    }

    fn proposed(&self, (): &()) -> Option<Plan> {
        None
    }

    fn withdraw_proposal(&self, (): &()) {}
}
