//! Snapshots for a caller that polls, and that needs a prompt answer more than a whole one.

use std::collections::BTreeSet;
use std::time::Duration;

use ballast_kafka::Client;
use ballast_model::Snapshot;

use crate::agent::Backoff;
use crate::collect::{apply_known_capacities, observe};
use crate::join::join;
use crate::{AgentMode, Error, Settings};

/// A healthy broker or agent answers a narrow question in milliseconds, so this much means that it hangs.
const LONGEST_GLANCE: Duration = Duration::from_secs(2);
/// For questions about every partition of a broker.
const LONGEST_SURVEY: Duration = Duration::from_secs(5);

/// No agent and no single broker can make it fail. What they withhold is unknown in the snapshot.
pub struct Watcher {
    client: Client,
    settings: Settings,
    backoff: Backoff,
}

impl Watcher {
    pub fn new(client: Client, settings: Settings) -> Self {
        // A quota is measured against all that the log dirs hold, so the agent must walk them.
        let limit = if settings.capacities.is_empty() { LONGEST_GLANCE } else { LONGEST_SURVEY };
        Self { client: client.hurried(limit), backoff: Backoff::new(limit), settings }
    }

    /// Every broker and disk, with these topics and all that are being reassigned.
    pub async fn glance(&self, topics: &[String]) -> Result<Snapshot, Error> {
        let moving = self.client.reassignments().await?.into_keys().map(|name| name.topic);
        let topics: BTreeSet<String> = moving.chain(topics.iter().cloned()).collect();
        let settings = Settings { topics: Some(topics.into_iter().collect()), ..self.settings.clone() };
        self.take(&self.client, &settings).await
    }

    /// All topics, through Kafka alone.
    pub async fn survey(&self) -> Result<Snapshot, Error> {
        let settings = Settings { topics: None, agents: AgentMode::Off, ..self.settings.clone() };
        self.take(&self.client.hurried(LONGEST_SURVEY), &settings).await
    }

    async fn take(&self, client: &Client, settings: &Settings) -> Result<Snapshot, Error> {
        let observed = observe(client, settings, Some(&self.backoff), &|_| {}).await?;
        let mut snapshot = join(&observed).map_err(Error::Inconsistent)?;
        apply_known_capacities(&mut snapshot, &settings.capacities)?;
        Ok(snapshot)
    }
}
