//! A run that began while the topic was down, and that claims the lease as soon as it is back.

use std::sync::Arc;

use ballast_executor::{Record, Standing};
use ballast_store::{Entry, LockId, Run};

use super::RunLease;
use super::control::publish;
use crate::shared::{Holding, LeaseKind, RunCopy, Tenure, Topic, TopicError, doubt};

pub struct Unclaimed {
    topic: Arc<Topic>,
    lock: Option<LockId>,
    /// Why it may only guard meanwhile. None if it goes on as if nothing were shared.
    doubt: Option<TopicError>,
    pub(super) run: Option<Run>,
    /// A holder that is at work on another run.
    beside: Option<Tenure>,
}

impl Unclaimed {
    pub(super) fn new(topic: Arc<Topic>, lock: Option<LockId>, doubt: Option<TopicError>) -> Self {
        // Without a watcher it stays unclaimed.
        let _ = topic.keep_watching();
        Self { topic, lock, doubt, run: None, beside: None }
    }

    pub(super) fn standing(&self) -> Standing {
        self.doubt.as_ref().map_or(Standing::Holds, doubt)
    }

    pub(super) fn record(&mut self, records: &[Record]) {
        let at = self.topic.log.time();
        if let Some(run) = &mut self.run {
            records.iter().for_each(|record| run.apply(Entry { at, record: record.clone() }));
        }
    }

    /// What it has become. It goes to the topic only once that is known to answer.
    pub(super) fn claim(&mut self) -> Option<RunLease> {
        let run = self.run.as_ref()?;
        let is_known = |copy: &RunCopy| copy.knows(run.state.job().started_at);
        match self.topic.last_holding(LeaseKind::Run, self.lock.as_ref())? {
            Holding::Silent(..) => None,
            Holding::Alive(holder) if self.beside.as_ref().is_some_and(|it| it.is_same_as(&holder)) => None,
            Holding::Alive(holder) => {
                if is_known(&self.topic.run_of(&holder).ok()??) {
                    return Some(RunLease::Lost(holder.claimant.holder));
                }
                self.beside = Some(holder);
                None
            }
            Holding::Free | Holding::Dead(_) => {
                let lease = self.topic.claim(LeaseKind::Run, self.lock.clone()).ok()?.ok()?;
                match self.topic.run().ok()? {
                    Some(copy) if is_known(&copy) && !copy.is_continued_by(run) => {
                        return Some(RunLease::Lost(Default::default()));
                    }
                    Some(copy) if !is_known(&copy) && copy.run.has_work_or_moves_left() => publish(&lease, run, None),
                    copy => publish(&lease, run, Some(copy)),
                }
                Some(RunLease::Held(lease))
            }
        }
    }
}
