//! The pause, which is the cluster's where the topic can be used. The state dir keeps a copy for when it cannot.

use ballast_store::Pause;

use super::ClusterState;
use super::control::{after_creating, patiently};
use crate::shared::{Topic, TopicError};
use crate::{Result, StateStore};

/// Where a change of the pause has taken effect.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PauseReach {
    Cluster,
    /// With why, if it was meant for the cluster.
    StateDir(Option<TopicError>),
}

impl<S: StateStore> ClusterState<S> {
    pub fn paused(&self) -> Option<Pause> {
        let local = self.local.paused();
        match self.look(Topic::pause) {
            Some(shared) => shared.or(local.filter(|pause| !pause.is_shared)),
            None => local,
        }
    }

    /// None lifts it.
    pub fn set_pause(&self, pause: Option<Pause>) -> Result<PauseReach> {
        let share = |topic: &Topic| {
            let write = || topic.set_pause(pause.as_ref());
            match patiently(topic, write) {
                Err(TopicError::Missing) if pause.is_some() => after_creating(topic, None, write),
                Err(TopicError::Missing) => Ok(()),
                outcome => outcome,
            }
        };
        let reach = match self.shared.topic.as_deref().map(share) {
            Some(Ok(())) => PauseReach::Cluster,
            outcome => PauseReach::StateDir(outcome.and_then(Result::err)),
        };
        let is_shared = reach == PauseReach::Cluster;
        match self.local.set_pause(pause.clone().map(|pause| Pause { is_shared, ..pause }).as_ref()) {
            // Whoever has paused the cluster needs no state dir.
            Err(_) if is_shared && pause.is_some() => Ok(reach),
            stored => stored.map(|()| reach),
        }
    }

    /// So that a service which restarts while the topic is down stays paused.
    pub(super) fn copy_pause(&self) {
        let local = self.local.paused();
        let is_own = local.as_ref().is_some_and(|pause| !pause.is_shared);
        if let Some(shared) = self.look(Topic::pause).filter(|shared| !is_own && *shared != local) {
            let _ = self.local.set_pause(shared.as_ref());
        }
    }
}
