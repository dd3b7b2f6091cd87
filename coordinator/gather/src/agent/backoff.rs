//! What a caller that polls remembers of the agents, so that neither a hung one nor connecting slows every poll.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ballast_model::BrokerId;
use tokio::time::{Instant, timeout};

use super::{AgentAnswer, Connections};
use crate::Error;

/// A failure quicker than this, such as a refused connection, is cheap enough to repeat at every poll.
const CHEAP_FAILURE: Duration = Duration::from_millis(500);
/// A rest doubles from the first to the longest, at which a hung agent costs a few percent of the time.
const FIRST_REST: Duration = Duration::from_secs(10);
const LONGEST_REST: Duration = Duration::from_secs(120);

pub(crate) struct Backoff {
    limit: Duration,
    rests: Mutex<BTreeMap<BrokerId, Rest>>,
    pub(super) connections: Connections,
}

#[derive(Clone)]
struct Rest {
    until: Instant,
    length: Duration,
    outcome: AgentAnswer,
}

impl Backoff {
    /// `limit` is for a whole report.
    pub(crate) fn new(limit: Duration) -> Self {
        Self { limit, rests: Mutex::default(), connections: Connections::default() }
    }

    /// Runs `asking`, unless this broker's agent is resting. Whatever goes wrong only means doing without it.
    pub(crate) async fn ask(
        &self,
        broker: BrokerId,
        asking: impl Future<Output = Result<AgentAnswer, Error>>,
    ) -> AgentAnswer {
        let (started, last) = (Instant::now(), self.rests().get(&broker).cloned());
        if let Some(rest) = last.as_ref().filter(|rest| started < rest.until) {
            return rest.outcome.clone();
        }
        let outcome = match timeout(self.limit, asking).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(Error::WrongAgent { cause, .. })) => AgentAnswer::Stranger(cause),
            Ok(Err(error)) => AgentAnswer::Missing(error.to_string()),
            Err(_) => AgentAnswer::Missing(format!("it did not report within {:?}", self.limit)),
        };
        if matches!(outcome, AgentAnswer::Report(_)) || started.elapsed() < CHEAP_FAILURE {
            self.rests().remove(&broker);
        } else {
            let length = last.map_or(FIRST_REST, |rest| (rest.length * 2).min(LONGEST_REST));
            // Counted from the start, so that agents that hung together are waited for together.
            self.rests().insert(broker, Rest { until: started + length, length, outcome: outcome.clone() });
        }
        outcome
    }

    fn rests(&self) -> MutexGuard<'_, BTreeMap<BrokerId, Rest>> {
        self.rests.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use super::*;

    const BROKER: BrokerId = BrokerId(1);

    async fn is_asked(backoff: &Backoff) -> bool {
        matches!(backoff.ask(BROKER, ready(Ok(AgentAnswer::Report(Default::default())))).await, AgentAnswer::Report(_))
    }

    #[tokio::test(start_paused = true)]
    async fn a_hung_agent_is_left_alone_for_longer_each_time_and_then_used_again() {
        let backoff = Backoff::new(Duration::from_secs(2));
        assert!(matches!(backoff.ask(BROKER, pending()).await, AgentAnswer::Missing(_)));
        assert!(!is_asked(&backoff).await);
        tokio::time::advance(FIRST_REST).await;
        backoff.ask(BROKER, pending()).await;
        tokio::time::advance(FIRST_REST).await;
        assert!(!is_asked(&backoff).await);
        tokio::time::advance(FIRST_REST).await;
        assert!(is_asked(&backoff).await);
    }

    #[tokio::test(start_paused = true)]
    async fn the_wrong_agent_is_no_error_and_a_quick_failure_earns_no_rest() {
        let backoff = Backoff::new(Duration::from_secs(2));
        let wrong = Error::WrongAgent { broker: BROKER, cause: "it answers for broker 2".to_owned() };
        assert!(matches!(backoff.ask(BROKER, ready(Err(wrong))).await, AgentAnswer::Stranger(_)));
        assert!(is_asked(&backoff).await);
    }
}
