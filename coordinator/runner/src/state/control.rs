//! Takes the right to change the cluster: the state dir's lock, and then the lease.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ballast_executor::{Inheritance, Job, Record, Standing, StopReason};
use ballast_formats::units::rough_duration;
use ballast_model::{Plan, PlanKind, Reassignment};
use ballast_render::News;
use ballast_store::{Entry, Gathering, LockId, NewRun, Run};

use super::newest::Newest;
use super::unclaimed::Unclaimed;
use super::{ClusterState, RunLease};
use crate::shared::{
    Ask, BEAT_INTERVAL, Checkpoint, Holding, LEASE_TIME, LONGEST_QUIET, Lease, LeaseKind, RunCopy, Tenure, Topic,
    TopicError,
};
use crate::{Error, Result, StateStore};

/// Kafka takes this long to give a partition a new leader.
const LONGEST_FAILOVER: Duration = Duration::from_secs(12);
/// A new topic has its leader well within this.
const LONGEST_START: Duration = Duration::from_secs(5);
/// A holder that gives way first makes sure that none of its requests is on its way.
const LONGEST_GIVING_WAY: Duration = Duration::from_secs(90);
const RETRY: Duration = Duration::from_millis(100);

/// What to do if the topic cannot be used.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fallback {
    /// As `--shared-state` says.
    Configured,
    /// Go on at once without it, as a repair and a cancel must.
    Unshared,
    /// Only guard, and restore retention.
    Guard,
    Refuse,
}

/// Fields are dropped in this order, so that the next holder of the lock finds the lease free.
pub struct ClusterControl<C> {
    pub(crate) lease: RunLease,
    pub(crate) local: C,
    newest: Newest,
    copy: Option<RunCopy>,
    fallback: Fallback,
    /// The lease is claimed, and the topic created, only once something is about to change.
    pub(crate) is_pending: bool,
}

impl Fallback {
    /// For a person's run of a plan of this kind.
    pub fn of(kind: Option<PlanKind>) -> Self {
        if kind == Some(PlanKind::Repair) { Self::Unshared } else { Self::Configured }
    }
}

impl<C> ClusterControl<C> {
    /// Nobody else can change it meanwhile.
    pub fn newest(&self) -> Option<&Run> {
        self.newest.run.as_ref()
    }

    /// From now on the topic has this run.
    pub(crate) fn publishing(mut self, run: &Run) -> (C, RunLease) {
        match &mut self.lease {
            RunLease::Held(lease) => publish(lease, run, self.newest.may_publish.then_some(self.copy)),
            RunLease::Unclaimed(unclaimed) => unclaimed.run = Some(run.clone()),
            RunLease::Unshared | RunLease::Lost(_) => {}
        }
        (self.local, self.lease)
    }
}

/// `over` is what it replaces in the topic. None leaves that alone.
pub(super) fn publish(lease: &Lease, run: &Run, over: Option<Option<RunCopy>>) {
    lease.change_beat(|beat| beat.only_guards = run.state.is_finished());
    over.into_iter().for_each(|before| lease.publish(Checkpoint::of(run, before)));
}

/// What the last run still owes, and has left running. It must have ended.
pub fn inheritance(newest: Option<&Run>) -> Result<Inheritance> {
    match newest {
        Some(run) if !run.state.is_finished() => Err(Error::Unfinished(run.folder.number())),
        run => Ok(run.map(|run| run.state.inheritance()).unwrap_or_default()),
    }
}

impl<S: StateStore> ClusterState<S> {
    /// With `displaces`, a holder that only guards moves that were left running is asked to give way.
    pub fn take_control(&self, displaces: bool, fallback: Fallback) -> Result<ClusterControl<S::Control>> {
        self.add_lease(self.local.take_control(displaces)?, displaces, fallback)
    }

    pub(crate) fn add_lease(
        &self,
        local: S::Control,
        displaces: bool,
        fallback: Fallback,
    ) -> Result<ClusterControl<S::Control>> {
        let patience =
            if matches!(fallback, Fallback::Configured | Fallback::Refuse) { LONGEST_FAILOVER } else { BEAT_INTERVAL };
        let take =
            |topic: &Arc<Topic>| retrying(topic, patience, is_failover, || self.take_run_lease(topic, displaces));
        let (lease, copy, is_pending) = match self.shared.topic.as_ref().map(take) {
            None => (RunLease::Unshared, None, false),
            Some(Ok(Ok((lease, copy)))) => (RunLease::Held(lease), copy, false),
            Some(Ok(Err(holder))) => return Err(held(holder)),
            Some(Err(TopicError::Missing)) => (RunLease::Unshared, None, true),
            // Whoever can only read the topic still learns from it that a journal is stale.
            Some(Err(error)) => (self.fall_back(fallback, error)?, self.look(Topic::run).flatten(), false),
        };
        let mut control =
            ClusterControl { newest: self.choose(copy.as_ref())?, lease, local, copy, fallback, is_pending };
        if let Some(stale) = control.newest.stale.take() {
            self.local.hand_over(&control.local, &stale);
        }
        catch_up(&mut control);
        Ok(control)
    }

    /// Stores a new run. The topic is created now if need be.
    pub(crate) fn begin(&self, control: &mut ClusterControl<S::Control>, new: NewRun<'_>) -> Result<Run> {
        self.start_sharing(control, new.job)?;
        if let RunLease::Held(lease) = &control.lease
            && let Standing::Replaced(_) = lease.standing()
        {
            return Err(Error::RunCameBetween);
        }
        let number = control.copy.as_ref().map_or(1, |copy| copy.run.folder.number().saturating_add(1));
        self.local.begin(&control.local, NewRun { number, ..new })
    }

    /// Gives a run from the topic a journal here. `stop` goes in with it, so that no crash can turn a cancel into
    /// consent. Without a journal it can still back out.
    pub(crate) fn import(
        &self,
        lock: &S::Control,
        mut run: Run,
        gathering: Gathering,
        stop: Option<StopReason>,
    ) -> Run {
        if let Some(reason) = stop.filter(|_| !run.state.is_finished() && run.state.stopping().is_none()) {
            run.apply(Entry { at: self.local.now(), record: Record::Stopping { reason } });
        }
        let (job, number) = (run.state.job(), run.folder.number());
        let new = NewRun { number, job, gathering: &gathering, plan: &plan_of(job), entries: &run.entries };
        self.local.begin(lock, new).unwrap_or_else(|error| {
            self.shared.tell(News::warning(error.to_string()));
            Run { gathering, ..run }
        })
    }

    pub(crate) fn start_sharing(&self, control: &mut ClusterControl<S::Control>, job: &Job) -> Result<()> {
        let Some(topic) = self.shared.topic.as_ref().filter(|_| std::mem::take(&mut control.is_pending)) else {
            return Ok(());
        };
        let (take, fallback) = (|| self.take_run_lease(topic, false), control.fallback);
        let is_unchanged = |now: &Option<RunCopy>| match (now, &control.copy) {
            (Some(now), Some(before)) => now.is_same_as(before),
            (now, _) => now.is_none(),
        };
        let taken = match take() {
            Err(TopicError::Missing) => after_creating(topic, Some(job), take),
            taken => taken,
        };
        control.lease = match taken {
            Ok(Ok((lease, now))) if is_unchanged(&now) => RunLease::Held(lease),
            Ok(Ok(_)) => return Err(Error::RunCameBetween),
            Ok(Err(holder)) => return Err(held(holder)),
            Err(error) => self.fall_back(fallback, error)?,
        };
        Ok(())
    }

    pub(super) fn claim(
        &self,
        topic: &Arc<Topic>,
        kind: LeaseKind,
        lock: Option<LockId>,
    ) -> Result<Result<Lease, Tenure>, TopicError> {
        if let Holding::Silent(tenure, length) = topic.holding(kind, lock.as_ref(), LONGEST_QUIET)? {
            self.tell_of_silence(&tenure, length);
        }
        topic.claim(kind, lock)
    }

    /// Says why nothing happens for a while.
    pub(super) fn tell_of_silence(&self, tenure: &Tenure, length: Duration) {
        let (holder, left) = (&tenure.claimant.holder, rough_duration(LEASE_TIME.saturating_sub(length)));
        self.shared.tell(News::plain(format!("{holder} is silent, and its lease runs out in {left}")));
    }

    fn take_run_lease(
        &self,
        topic: &Arc<Topic>,
        displaces: bool,
    ) -> Result<Result<(Lease, Option<RunCopy>), Tenure>, TopicError> {
        let mut asked_at = None;
        loop {
            match self.claim(topic, LeaseKind::Run, self.local.lock_id())? {
                Ok(lease) => return Ok(Ok((lease, topic.run()?))),
                Err(holder) if displaces && holder.beat.only_guards => match asked_at {
                    None => asked_at = Some(topic.ask(&holder, Ask::Release).map(|()| topic.log.now())?),
                    Some(then) if topic.log.now() < then + LONGEST_GIVING_WAY => topic.log.sleep(BEAT_INTERVAL),
                    Some(_) => return Ok(Err(holder)),
                },
                Err(holder) => return Ok(Err(holder)),
            }
        }
    }

    fn fall_back(&self, fallback: Fallback, error: TopicError) -> Result<RunLease> {
        match fallback {
            Fallback::Refuse => Err(Error::Unshared(error)),
            Fallback::Configured if self.shared.is_required => Err(Error::Unshared(error)),
            Fallback::Guard => Ok(self.unclaimed(Some(error))),
            Fallback::Configured | Fallback::Unshared => {
                self.shared.warn_of(&error);
                Ok(if error.may_pass() { self.unclaimed(None) } else { RunLease::Unshared })
            }
        }
    }

    fn unclaimed(&self, doubt: Option<TopicError>) -> RunLease {
        let unclaimed = |topic| RunLease::Unclaimed(Box::new(Unclaimed::new(topic, self.local.lock_id(), doubt)));
        self.shared.topic.clone().map_or(RunLease::Unshared, unclaimed)
    }
}

/// Leaves the remainder of a run whose holder ended it, but could not.
fn catch_up<C>(control: &mut ClusterControl<C>) {
    let (RunLease::Held(lease), Some(run)) = (&control.lease, &control.newest.run) else { return };
    let is_due = control.copy.as_ref().is_none_or(|copy| !copy.is_remainder || !run.is_from_topic && copy.trails(run));
    if run.state.is_finished() && is_due {
        let checkpoint = Checkpoint::of(run, control.copy.take());
        control.copy = Some(checkpoint.clone().into_remainder().replay());
        lease.publish(checkpoint);
        lease.conclude();
    }
}

pub(super) fn after_creating<T>(
    topic: &Topic,
    job: Option<&Job>,
    call: impl Fn() -> Result<T, TopicError>,
) -> Result<T, TopicError> {
    topic.log.create(job)?;
    retrying(topic, LONGEST_START, TopicError::may_pass, call)
}

pub(super) fn patiently<T>(topic: &Topic, call: impl Fn() -> Result<T, TopicError>) -> Result<T, TopicError> {
    retrying(topic, LONGEST_FAILOVER, is_failover, call)
}

fn is_failover(error: &TopicError) -> bool {
    error.may_pass() && *error != TopicError::Missing
}

fn retrying<T>(
    topic: &Topic,
    patience: Duration,
    may_retry: fn(&TopicError) -> bool,
    call: impl Fn() -> Result<T, TopicError>,
) -> Result<T, TopicError> {
    let (deadline, mut pause) = (topic.log.now() + patience, RETRY);
    loop {
        match call() {
            Err(error) if may_retry(&error) && topic.log.now() < deadline => topic.log.sleep(pause),
            outcome => return outcome,
        }
        pause = BEAT_INTERVAL.min(2 * pause);
    }
}

fn held(holder: Tenure) -> Error {
    ballast_store::Error::Held(holder.claimant.holder).into()
}

fn plan_of(job: &Job) -> Plan {
    let mut waves = BTreeMap::<usize, Vec<Reassignment>>::new();
    job.tasks.iter().for_each(|task| waves.entry(task.wave).or_default().push(task.reassignment()));
    Plan { waves: waves.into_values().collect(), info: None }
}
