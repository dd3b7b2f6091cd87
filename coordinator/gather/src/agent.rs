//! Finds each broker's agent and reads reports from it.

mod backoff;
mod connections;
mod streams;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use ballast_formats::text::printable;
use ballast_kafka::Address;
use ballast_model::BrokerId;
use ballast_proto::{UsageChunk, WatchUsageRequest};
use ballast_transport::agent::{self, Access};
use futures::future::{BoxFuture, Shared};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::time::timeout;
use tonic::Streaming;

pub(crate) use self::backoff::Backoff;
use self::connections::Connections;
pub(crate) use self::streams::{Pace, Streams};
use crate::report::{Assembly, Damage, Report};
use crate::{AgentMode, Error, Settings};

/// A whole report may take this many times the limit on silence, so that a trickle of chunks ends too.
const SILENCES_PER_REPORT: u32 = 20;

/// What came of looking for one broker's agent.
#[derive(Debug, Default, Clone)]
pub(crate) enum AgentAnswer {
    #[default]
    NotAsked,
    Report(Arc<Report>),
    /// Why there was no usable answer.
    Missing(String),
    /// Whom the agent that was found answers for.
    Stranger(String),
}

/// Why an address gave no report.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum AgentError {
    #[error(transparent)]
    Connection(#[from] ballast_transport::agent::Error),
    #[error("its report is damaged: {0}")]
    Damaged(#[from] Damage),
    #[error("its report took over {0:?}")]
    Slow(Duration),
    #[error("its report was cut off")]
    CutOff,
    #[error("it sent nothing for {0:?}")]
    Silent(Duration),
    #[error("it was not asked")]
    NotAsked,
    #[error("it has not reported for over {0:?}")]
    Stale(Duration),
    #[error("it has yet to report")]
    NotYet,
}

type Fetch = Shared<BoxFuture<'static, Result<Arc<Report>, AgentError>>>;

pub(crate) struct Agents<'a> {
    settings: &'a Settings,
    cluster_id: Option<String>,
    segment_topics: Vec<String>,
    /// Several brokers may lead to one address, whose agent should scan only once.
    fetches: Mutex<HashMap<Address, Fetch>>,
    connections: Connections,
}

impl<'a> Agents<'a> {
    pub(crate) fn new(settings: &'a Settings, cluster_id: Option<String>) -> Self {
        Self {
            settings,
            cluster_id,
            segment_topics: Vec::new(),
            fetches: Mutex::default(),
            connections: Connections::default(),
        }
    }

    pub(crate) fn with_segments_of(self, segment_topics: Vec<String>) -> Self {
        Self { segment_topics, ..self }
    }

    /// A caller that polls keeps its connections in its backoff.
    pub(crate) fn polled_with(self, backoff: Option<&Backoff>) -> Self {
        Self { connections: backoff.map(|it| it.connections.clone()).unwrap_or_default(), ..self }
    }

    pub(crate) fn are_wanted(&self) -> bool {
        self.settings.agents != AgentMode::Off
    }

    pub(crate) async fn ask(&self, broker: BrokerId, host: Option<&str>) -> Result<AgentAnswer, Error> {
        if !self.are_wanted() {
            return Ok(AgentAnswer::NotAsked);
        }
        self.settings.agent_access.check().map_err(Error::AgentAccess)?;
        let candidates = self.settings.agent_candidates(broker, host);
        let mut answers = FuturesUnordered::new();
        for (position, address) in candidates.iter().enumerate() {
            let fetch = self.fetch(address);
            answers.push(async move { (position, fetch.await) });
        }
        let mut failures = Vec::new();
        while let Some((position, answer)) = answers.next().await {
            let outcome = identify(answer, self.cluster_id.as_deref(), broker, &candidates[position]);
            match outcome {
                AgentAnswer::Report(_) => return Ok(outcome),
                AgentAnswer::Stranger(cause) if self.settings.agent_given_for(broker).is_some() => {
                    return Err(Error::WrongAgent { broker, cause });
                }
                _ => failures.push((position, outcome)),
            }
        }
        Ok(choose(failures))
    }

    fn fetch(&self, address: &Address) -> Fetch {
        let (silence, disks_only) = (self.settings.timeout, self.settings.skims_disks());
        let start = |address: &Address| {
            let request = WatchUsageRequest { interval_ms: 0, disks_only, segment_topics: self.segment_topics.clone() };
            let (access, connections) = (self.settings.agent_access.clone(), self.connections.clone());
            one_report(address.clone(), access, connections, request, silence).boxed().shared()
        };
        let mut fetches = self.fetches.lock().unwrap_or_else(PoisonError::into_inner);
        fetches.entry(address.clone()).or_insert_with_key(start).clone()
    }
}

async fn one_report(
    address: Address,
    access: Access,
    connections: Connections,
    request: WatchUsageRequest,
    silence: Duration,
) -> Result<Arc<Report>, AgentError> {
    let mut opened = None;
    if let Some(mut kept) = connections.take(&address) {
        // It fails if the agent has restarted or has a new token, which a new connection mends.
        opened = within(silence, kept.watch(request.clone())).await?.ok().map(|chunks| (kept, chunks));
    }
    let (connection, chunks) = match opened {
        Some(opened) => opened,
        None => within(silence, access.open(&address.to_string(), request)).await??,
    };
    let report = Reports { chunks, silence }.next().await?;
    connections.keep(address, connection);
    Ok(report)
}

/// What an answer from this address means for this broker.
pub(crate) fn identify(
    answer: Result<Arc<Report>, AgentError>,
    cluster_id: Option<&str>,
    broker: BrokerId,
    address: &Address,
) -> AgentAnswer {
    let report = match answer {
        Ok(report) => report,
        Err(cause) => return AgentAnswer::Missing(format!("{address}: {}", printable(&cause.to_string()))),
    };
    // Under ZooKeeper, meta.properties may have no cluster id.
    match (report.cluster_id.as_deref().zip(cluster_id), report.broker) {
        (Some((theirs, ours)), _) if theirs != ours => {
            AgentAnswer::Stranger(format!("{address} answers for cluster {theirs:?}, not {ours:?}"))
        }
        (_, Some(theirs)) if theirs != broker => {
            AgentAnswer::Stranger(format!("{address} answers for broker {theirs}"))
        }
        (_, Some(_)) => AgentAnswer::Report(report),
        (_, None) => AgentAnswer::Missing(format!("{address}: it can read no meta.properties to tell its broker by")),
    }
}

/// Of the outcomes at a broker's addresses, each with its position: a report, or else the likeliest cause.
pub(crate) fn choose(outcomes: impl IntoIterator<Item = (usize, AgentAnswer)>) -> AgentAnswer {
    // In a list of addresses most belong to other brokers, so the one that failed is the likelier cause.
    let rank = |it: &AgentAnswer| (!matches!(it, AgentAnswer::Report(_)), matches!(it, AgentAnswer::Stranger(_)));
    let best = outcomes.into_iter().min_by_key(|(position, it)| (rank(it), *position));
    best.map_or_else(|| AgentAnswer::Missing("its address is unknown".to_owned()), |(_, outcome)| outcome)
}

/// An open stream, on which the agent may be silent for only so long.
struct Reports {
    chunks: Streaming<UsageChunk>,
    silence: Duration,
}

impl Reports {
    async fn open(
        address: &Address,
        access: &Access,
        request: WatchUsageRequest,
        silence: Duration,
    ) -> Result<Self, AgentError> {
        Ok(Self { chunks: within(silence, access.watch(&address.to_string(), request)).await??, silence })
    }

    async fn next(&mut self) -> Result<Arc<Report>, AgentError> {
        let whole = self.silence.saturating_mul(SILENCES_PER_REPORT);
        timeout(whole, self.assemble()).await.map_err(|_| AgentError::Slow(whole))?
    }

    async fn assemble(&mut self) -> Result<Arc<Report>, AgentError> {
        let mut assembly = Assembly::default();
        loop {
            let chunk = within(self.silence, self.chunks.message()).await?;
            let chunk = chunk.map_err(agent::Error::from)?.ok_or(AgentError::CutOff)?;
            // A part that this version does not know comes from a newer agent, and is passed over.
            let added = chunk.part.map_or(Ok(None), |part| assembly.add(part));
            if let Some(report) = added? {
                return Ok(Arc::new(report));
            }
        }
    }
}

async fn within<T>(silence: Duration, answer: impl Future<Output = T>) -> Result<T, AgentError> {
    timeout(silence, answer).await.map_err(|_| AgentError::Silent(silence))
}

#[cfg(test)]
mod tests;
