//! Finds each broker's agent and reads one report from it.

mod backoff;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use ballast_formats::text::printable;
use ballast_kafka::Address;
use ballast_model::BrokerId;
use ballast_proto::WatchUsageRequest;
use ballast_proto::agent_client::AgentClient;
use futures::future::{BoxFuture, Shared};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::time::timeout;

pub(crate) use self::backoff::Backoff;
use crate::report::{Assembly, Report};
use crate::{AgentMode, Error, Settings};

/// A whole report may take this many times the limit on silence, so that a trickle of chunks ends too.
const SILENCES_PER_REPORT: u32 = 20;

/// What came of looking for one broker's agent.
#[derive(Debug, Default, Clone)]
pub(crate) enum Outcome {
    #[default]
    NotAsked,
    Report(Arc<Report>),
    /// Why there was no usable answer.
    Missing(String),
    /// Whom the agent that was found answers for.
    Stranger(String),
}

type Fetch = Shared<BoxFuture<'static, Result<Arc<Report>, String>>>;

pub(crate) struct Agents<'a> {
    settings: &'a Settings,
    cluster_id: Option<String>,
    segment_topics: Vec<String>,
    /// Several brokers may lead to one address, whose agent should scan only once.
    fetches: Mutex<HashMap<Address, Fetch>>,
}

impl<'a> Agents<'a> {
    pub(crate) fn new(settings: &'a Settings, cluster_id: Option<String>) -> Self {
        Self { settings, cluster_id, segment_topics: Vec::new(), fetches: Mutex::default() }
    }

    pub(crate) fn with_segments_of(self, segment_topics: Vec<String>) -> Self {
        Self { segment_topics, ..self }
    }

    pub(crate) fn are_wanted(&self) -> bool {
        self.settings.agents != AgentMode::Off
    }

    pub(crate) async fn ask(&self, broker: BrokerId, host: Option<&str>) -> Result<Outcome, Error> {
        if !self.are_wanted() {
            return Ok(Outcome::NotAsked);
        }
        let candidates = self.settings.agent_candidates(broker, host);
        let mut answers = FuturesUnordered::new();
        for (position, address) in candidates.iter().enumerate() {
            let fetch = self.fetch(address);
            answers.push(async move { (position, fetch.await) });
        }
        let mut failures = Vec::new();
        while let Some((position, answer)) = answers.next().await {
            let address = &candidates[position];
            let outcome = match answer {
                Ok(report) => self.identify(report, broker, address),
                Err(cause) => Outcome::Missing(format!("{address}: {}", printable(&cause))),
            };
            match outcome {
                Outcome::Report(_) => return Ok(outcome),
                Outcome::Stranger(cause) if self.settings.agent_given_for(broker).is_some() => {
                    return Err(Error::WrongAgent { broker, cause });
                }
                _ => failures.push((position, outcome)),
            }
        }
        // In a list of addresses most belong to other brokers, so the one that failed is the likelier cause.
        let likeliest =
            failures.into_iter().min_by_key(|(position, it)| (matches!(it, Outcome::Stranger(_)), *position));
        Ok(likeliest.map_or_else(|| Outcome::Missing("its address is unknown".to_owned()), |(_, outcome)| outcome))
    }

    fn identify(&self, report: Arc<Report>, broker: BrokerId, address: &Address) -> Outcome {
        // Under ZooKeeper, meta.properties may have no cluster id.
        match (report.cluster_id.as_ref().zip(self.cluster_id.as_ref()), report.broker) {
            (Some((theirs, ours)), _) if theirs != ours => {
                Outcome::Stranger(format!("{address} answers for cluster {theirs:?}, not {ours:?}"))
            }
            (_, Some(theirs)) if theirs != broker => {
                Outcome::Stranger(format!("{address} answers for broker {theirs}"))
            }
            (_, Some(_)) => Outcome::Report(report),
            (_, None) => Outcome::Missing(format!("{address}: it can read no meta.properties to tell its broker by")),
        }
    }

    fn fetch(&self, address: &Address) -> Fetch {
        let (silence, disks_only) = (self.settings.timeout, self.settings.skims_disks());
        let start = |address: &Address| {
            let whole = silence.saturating_mul(SILENCES_PER_REPORT);
            let request = WatchUsageRequest { interval_ms: 0, disks_only, segment_topics: self.segment_topics.clone() };
            let report = timeout(whole, read_report(format!("http://{address}"), request, silence));
            report.map(move |it| it.unwrap_or_else(|_| Err(format!("its report took over {whole:?}")))).boxed().shared()
        };
        let mut fetches = self.fetches.lock().unwrap_or_else(PoisonError::into_inner);
        fetches.entry(address.clone()).or_insert_with_key(start).clone()
    }
}

async fn read_report(url: String, request: WatchUsageRequest, silence: Duration) -> Result<Arc<Report>, String> {
    let silent = |_| format!("it sent nothing for {silence:?}");
    let opening = async {
        let mut client = AgentClient::connect(url).await.map_err(|error| root_cause(&error))?;
        let reply = client.watch_usage(request).await;
        let mut chunks = reply.map_err(refusal)?.into_inner();
        let first = chunks.message().await;
        Ok::<_, String>((chunks, first))
    };
    let (mut chunks, mut next) = timeout(silence, opening).await.map_err(silent)??;
    let mut assembly = Assembly::default();
    loop {
        let chunk = next.map_err(refusal)?.ok_or("its report was cut off")?;
        // A part that this version does not know comes from a newer agent, and is passed over.
        let added = chunk.part.map_or(Ok(None), |part| assembly.add(part));
        if let Some(report) = added.map_err(|fault| format!("its report is damaged: {fault}"))? {
            return Ok(Arc::new(report));
        }
        next = timeout(silence, chunks.message()).await.map_err(silent)?;
    }
}

fn refusal(status: tonic::Status) -> String {
    match std::error::Error::source(&status) {
        Some(cause) => format!("it hung up, or is not an agent: {}", root_cause(cause)),
        None if status.code() == tonic::Code::Unimplemented => "it is not a Ballast agent".to_owned(),
        None => format!("it failed: {}", status.message()),
    }
}

/// The outer layers say only "transport error".
fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

#[cfg(test)]
mod tests;
