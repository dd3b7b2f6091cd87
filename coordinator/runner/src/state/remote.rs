//! Gets a cancel or a new rate to a holder on another machine.

use std::time::Duration;

use ballast_executor::Record;
use ballast_model::Rate;
use ballast_render::{MOST_MOVES_TOLD, RunSummary, news, progress_line};

use super::ClusterState;
use super::control::patiently;
use crate::screen::PROGRESS_INTERVAL;
use crate::shared::{Ask, BEAT_INTERVAL, Holding, LONGEST_QUIET, LeaseKind, Tenure, Topic, TopicError};
use crate::{Error, LEASE_TIME, Result, StateStore};

pub(crate) const HAS_BEEN_TOLD: &str =
    "the process that holds the run has been told, and backs out even if this one ends";
/// The run's loop may be waiting for a broker that hangs.
const LONGEST_ANSWER: Duration = Duration::from_secs(40);

impl<S: StateStore> ClusterState<S> {
    /// Follows the holder to its end. None if there is none, if it had no run, or if it dies first.
    pub fn cancel_elsewhere(&self, tell: &dyn Fn(&str)) -> Result<Option<RunSummary>> {
        let Some((topic, holder)) = self.holder_elsewhere() else { return Ok(None) };
        topic.keep_deleted(true);
        let followed = follow(topic, &holder, tell);
        topic.keep_deleted(false);
        followed.map_err(|cause| Error::OutOfReach { holder: holder.claimant.holder, cause })
    }

    /// Returns false if no process elsewhere holds the run.
    pub fn throttle_elsewhere(&self, rate: Rate) -> Result<bool> {
        let Some((topic, holder)) = self.holder_elsewhere() else { return Ok(false) };
        let name = holder.claimant.holder.clone();
        let lost = |cause| Error::OutOfReach { holder: name.clone(), cause };
        let run = || patiently(topic, || topic.run_of(&holder)).map_err(lost);
        let Some(before) = run()?.map(|copy| copy.run.entries.len()) else { return Err(Error::NotStarted(name)) };
        patiently(topic, || topic.ask(&holder, Ask::Throttle(rate))).map_err(lost)?;
        let deadline = topic.log.now() + LONGEST_ANSWER;
        while let Some(copy) = run()?.filter(|_| topic.log.now() < deadline) {
            if copy.run.entries.iter().skip(before).any(|entry| entry.record == Record::Throttle { rate }) {
                return Ok(true);
            }
            topic.log.sleep(BEAT_INTERVAL / 2);
        }
        Err(Error::RateNotTaken(name))
    }

    /// One on this state dir is reached by its socket, which needs nothing of Kafka.
    fn holder_elsewhere(&self) -> Option<(&Topic, Tenure)> {
        let topic = self.shared.topic.as_ref().filter(|_| self.local.holder().is_none())?;
        match self.holding(LONGEST_QUIET)? {
            Holding::Alive(tenure) => Some((topic, tenure)),
            // It may only be slow, and then it is the one to back out.
            Holding::Silent(tenure, length) => {
                self.tell_of_silence(&tenure, length);
                if let Holding::Alive(tenure) = self.holding(LEASE_TIME)? { Some((topic, tenure)) } else { None }
            }
            Holding::Free | Holding::Dead(_) => None,
        }
    }
}

fn follow(topic: &Topic, holder: &Tenure, tell: &dyn Fn(&str)) -> Result<Option<RunSummary>, TopicError> {
    let mut told = patiently(topic, || topic.run_of(holder))?.map(|copy| copy.run.entries.len()).unwrap_or(0);
    patiently(topic, || topic.ask(holder, Ask::Cancel))?;
    tell(HAS_BEEN_TOLD);
    let mut updated_at = topic.log.now();
    loop {
        topic.log.sleep(BEAT_INTERVAL / 2);
        let beat = match patiently(topic, || topic.holding(LeaseKind::Run, None, LEASE_TIME))? {
            Holding::Alive(now) | Holding::Silent(now, _) if now.is_same_as(holder) => Some(now.beat),
            _ => None,
        };
        let run = patiently(topic, || topic.run_of(holder))?.map(|copy| copy.run);
        if let Some(run) = &run {
            let records = Vec::from_iter(run.entries.iter().skip(told).map(|entry| entry.record.clone()));
            news(&records, run.state.job().tasks.len() > MOST_MOVES_TOLD).iter().for_each(|it| tell(&it.to_string()));
            told = run.entries.len();
        }
        let Some(beat) = beat else {
            let ended = run.filter(|run| run.state.is_finished());
            return Ok(ended.map(|run| RunSummary::new(run.folder.number(), &run.state, None)));
        };
        if let Some(progress) = beat.progress.filter(|_| topic.log.now() >= updated_at + PROGRESS_INTERVAL) {
            tell(&progress_line(&progress));
            updated_at = topic.log.now();
        }
    }
}
