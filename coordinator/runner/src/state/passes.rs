//! Which process makes the passes, and what they remember between machines.

use std::sync::{MutexGuard, PoisonError};
use std::time::Duration;

use ballast_autopilot::Memory;
use ballast_executor::Standing;
use ballast_store::{Gathering, Holder, Run};

use super::control::{after_creating, patiently};
use super::newest::Newest;
use super::{ClusterState, Fallback};
use crate::shared::{Holding, Lease, LeaseKind, Tenure, Topic, TopicError};
use crate::{Error, Result, StateStore};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Role {
    /// It only reports, or has never reached the topic.
    Unshared,
    Active,
    /// It was active, and for this reason cannot tell whether it still is.
    InDoubt(String),
    /// For this process, if it can tell.
    Standby(Option<Holder>),
}

#[derive(Default)]
pub(super) struct PassLease {
    lease: Option<Lease>,
    /// None until it has reached the topic.
    was_active: Option<bool>,
    /// The dead holder of a run that a pass has been made for.
    seen_dead: Option<Tenure>,
    /// Between passes, and so not itself.
    saw_holder: bool,
}

impl Role {
    pub(crate) fn fallback(&self, is_repair: bool) -> Fallback {
        if is_repair || *self == Self::Unshared { Fallback::Unshared } else { Fallback::Refuse }
    }
}

impl<S: StateStore> ClusterState<S> {
    /// For a pass that may act. The lease stays with this process until it ends.
    pub(crate) fn join_passes(&self, _: &S::PassLock) -> Result<Role> {
        let Some(topic) = &self.shared.topic else { return Ok(Role::Unshared) };
        let mut own = self.pass_lease();
        match own.lease.as_ref().map(Lease::fresh_standing) {
            Some(Standing::Holds) => return Ok(Role::Active),
            Some(Standing::InDoubt(why)) if topic.pause() != Err(TopicError::Missing) => return Ok(Role::InDoubt(why)),
            Some(Standing::Replaced(_)) => (own.lease, own.was_active) = (None, Some(false)),
            _ => own.lease = None,
        }
        let claim = || self.claim(topic, LeaseKind::Passes, self.local.pass_lock_id());
        let claimed = match if own.was_active.is_none() { patiently(topic, claim) } else { claim() } {
            Err(TopicError::Missing) => after_creating(topic, None, claim),
            claimed => claimed,
        };
        match (claimed, own.was_active) {
            (Ok(claimed), _) => {
                topic.keep_watching().map_err(Error::Unshared)?;
                own.was_active = Some(claimed.is_ok());
                let role = claimed
                    .as_ref()
                    .map_or_else(|it| Role::Standby(Some(it.claimant.holder.clone())), |_| Role::Active);
                own.lease = claimed.ok();
                Ok(role)
            }
            (Err(error), Some(true)) => Ok(Role::InDoubt(error.to_string())),
            (Err(_), Some(false)) => Ok(Role::Standby(None)),
            (Err(error), None) if self.shared.is_required => Err(Error::Unshared(error)),
            (Err(error), None) => {
                self.shared.warn_of(&error);
                Ok(Role::Unshared)
            }
        }
    }

    /// Brings the state dir in line with the topic, so that it misleads nobody while that is down.
    pub(crate) fn follow_topic(&self) {
        self.copy_pause();
        let newest = || self.choose(self.look(Topic::run).flatten().as_ref()).ok();
        let knows_other_drains = |run: &Run| {
            let known = || self.local.newest().ok().flatten().map(|it| it.state.drained()).unwrap_or_default();
            run.is_from_topic && !run.has_work_or_moves_left() && run.state.drained() != known()
        };
        if newest().is_some_and(|it| it.stale.is_some() || it.run.as_ref().is_some_and(knows_other_drains))
            && let Ok(control) = self.local.take_control(false)
            && let Some(Newest { run, stale, .. }) = newest()
        {
            stale.iter().for_each(|stale| self.local.hand_over(&control, stale));
            if let Some(run) = run.filter(knows_other_drains) {
                self.import(&control, run, Gathering::default(), None);
            }
        }
    }

    /// Changes what passes remember, starting from what another machine's last knew if that is newer.
    pub(crate) fn remember(&self, lock: &S::PassLock, change: impl FnOnce(&mut Memory)) -> Result<Memory> {
        let own = self.pass_lease();
        let Some(lease) = &own.lease else { return self.local.remember(lock, change) };
        let shared = lease.topic().memory();
        let is_known = !shared.as_ref().is_err_and(TopicError::may_pass);
        let memory = self.local.remember(lock, |memory| {
            if let Some(shared) = shared.ok().flatten().filter(|shared| shared.is_newer_than(memory)) {
                *memory = shared;
            }
            change(memory);
        })?;
        if is_known {
            lease.remember(memory.clone());
        }
        Ok(memory)
    }

    /// What has changed in the shared state, if it is worth a pass before the next one is due.
    pub fn news(&self) -> Option<&'static str> {
        let (topic, mut own) = (self.shared.topic.as_ref()?, self.pass_lease());
        let holding = |kind| topic.holding(kind, None, Duration::ZERO).ok();
        if !own.was_active? {
            let is_vacant = matches!(holding(LeaseKind::Passes)?, Holding::Free | Holding::Dead(_));
            return is_vacant.then_some("no other process makes the passes any more");
        }
        match holding(LeaseKind::Run)? {
            Holding::Dead(holder) => {
                (own.seen_dead.replace(holder.clone()) != Some(holder)).then_some("the holder of a run has died")
            }
            Holding::Free => std::mem::take(&mut own.saw_holder).then_some("another process has let go of the cluster"),
            Holding::Alive(_) | Holding::Silent(..) => {
                own.saw_holder = true;
                None
            }
        }
    }

    fn pass_lease(&self) -> MutexGuard<'_, PassLease> {
        self.passes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
