//! Snapshots for a caller that polls, and that needs a prompt answer more than a whole one.

use std::collections::BTreeSet;
use std::time::Duration;

use ballast_kafka::Client;
use ballast_model::{RetentionLimit, Snapshot, Topic, TopicPartition};

use crate::agent::Backoff;
use crate::collect::{apply_known_capacities, observe};
use crate::join::join;
use crate::{AgentMode, Error, HistoryRequest, Settings, history};

/// A healthy broker or agent answers a narrow question in milliseconds, so this much means that it hangs.
const LONGEST_GLANCE: Duration = Duration::from_secs(2);
/// For questions about every partition of a broker.
pub(crate) const LONGEST_SURVEY: Duration = Duration::from_secs(5);

/// No agent and no single broker can make it fail. What they withhold is unknown in the snapshot.
pub struct Watcher {
    client: Client,
    settings: Settings,
    backoff: Backoff,
    /// An agent that is slow to list segments may still be quick to tell free space.
    segment_backoff: Backoff,
}

impl Watcher {
    pub fn new(client: Client, settings: Settings) -> Self {
        // A quota is measured against all that the log dirs hold, so the agent must walk them.
        let limit = if settings.capacities.is_empty() { LONGEST_GLANCE } else { LONGEST_SURVEY };
        let (backoff, segment_backoff) = (Backoff::new(limit), Backoff::new(LONGEST_SURVEY));
        Self {
            client: client.with_short_timeout(limit),
            backoff,
            segment_backoff,
            settings: Settings { history: None, allows_silent_controller: false, ..settings },
        }
    }

    /// Every broker and disk, with these topics and all that are being reassigned.
    pub async fn glance(&self, topics: &[String]) -> Result<Snapshot, Error> {
        let moving = self.client.reassignments().await?.into_keys().map(|name| name.topic);
        let topics: BTreeSet<String> = moving.chain(topics.iter().cloned()).collect();
        let settings = Settings { topics: Some(topics.into_iter().collect()), ..self.settings.clone() };
        self.take(&self.client, &settings).await
    }

    /// Every broker and disk, with these partitions and all that are being reassigned.
    pub async fn look_at(&self, partitions: &[TopicPartition]) -> Result<Snapshot, Error> {
        let moving = self.client.reassignments().await?.into_keys();
        let partitions: BTreeSet<TopicPartition> = moving.chain(partitions.iter().cloned()).collect();
        let mut topics: Vec<&String> = partitions.iter().map(|name| &name.topic).collect();
        topics.dedup();
        let topics = Some(topics.into_iter().cloned().collect());
        let settings = Settings { topics, partitions: Some(partitions.into_iter().collect()), ..self.settings.clone() };
        self.take(&self.client, &settings).await
    }

    /// All topics, through Kafka alone.
    pub async fn survey(&self) -> Result<Snapshot, Error> {
        let settings = Settings { topics: None, agents: AgentMode::Off, ..self.settings.clone() };
        self.take(&self.client.with_short_timeout(LONGEST_SURVEY), &settings).await
    }

    /// One topic with its sizes and its history, for which no folder is walked. None if it does not exist.
    pub async fn history(&self, topic: &str, limit: Option<RetentionLimit>) -> Result<Option<Topic>, Error> {
        let settings = Settings {
            topics: Some(vec![topic.to_owned()]),
            history: Some(HistoryRequest { topics: vec![globset::escape(topic)], limit }),
            capacities: Vec::new(),
            ..self.settings.clone()
        };
        let observed = observe(&self.client, &settings, Some(&self.segment_backoff), &|_| {}).await?;
        observed.metadata.refusal().map_or(Ok(()), Err)?;
        let mut snapshot = join(&observed).map_err(Error::Inconsistent)?;
        history::fill(&self.client.with_short_timeout(LONGEST_SURVEY), &settings, &observed, &mut snapshot).await;
        Ok(snapshot.topics.into_iter().find(|found| found.name == topic))
    }

    async fn take(&self, client: &Client, settings: &Settings) -> Result<Snapshot, Error> {
        let observed = observe(client, settings, Some(&self.backoff), &|_| {}).await?;
        let mut snapshot = join(&observed).map_err(Error::Inconsistent)?;
        apply_known_capacities(&mut snapshot, &settings.capacities)?;
        Ok(snapshot)
    }
}
