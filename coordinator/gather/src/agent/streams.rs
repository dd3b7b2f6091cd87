//! Holds a stream open to each agent, and keeps only its latest report.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use ballast_kafka::Address;
use ballast_proto::WatchUsageRequest;
use ballast_transport::agent::Access;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::{AgentError, Reports};
use crate::report::Report;

/// A report is too old to use once this many have failed to follow it.
const INTERVALS_UNTIL_STALE: u32 = 3;
/// A rest doubles from the first to the longest. A restarted agent is back in a second; one never installed is not.
const FIRST_REST: Duration = Duration::from_millis(500);
const LONGEST_REST: Duration = Duration::from_secs(30);

/// A report and when it came, or why there is none.
type Latest = Result<(Arc<Report>, Instant), AgentError>;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Pace {
    /// Between reports.
    pub(crate) interval: Duration,
    /// How long past that an agent may be silent.
    pub(crate) patience: Duration,
    pub(crate) disks_only: bool,
}

/// By address, since several brokers may lead to one.
pub(crate) struct Streams {
    pace: Pace,
    access: Access,
    feeds: HashMap<Address, Feed>,
}

struct Feed {
    latest: watch::Receiver<Latest>,
    task: JoinHandle<()>,
}

impl Streams {
    pub(crate) fn new(pace: Pace, access: Access) -> Self {
        Self { pace, access, feeds: HashMap::new() }
    }

    /// Opens the streams that are new, and closes all but these.
    pub(crate) fn follow(&mut self, addresses: impl IntoIterator<Item = Address>) {
        let mut before = std::mem::take(&mut self.feeds);
        for address in addresses {
            let feed = |address: &Address| {
                before.remove(address).unwrap_or_else(|| Feed::start(address, &self.access, self.pace))
            };
            self.feeds.entry(address).or_insert_with_key(feed);
        }
    }

    pub(crate) fn latest(&self, address: &Address) -> Result<Arc<Report>, AgentError> {
        let (report, at) = self.feeds.get(address).ok_or(AgentError::NotAsked)?.latest.borrow().clone()?;
        let limit = self.pace.interval * INTERVALS_UNTIL_STALE;
        if at.elapsed() > limit { Err(AgentError::Stale(limit)) } else { Ok(report) }
    }
}

impl Feed {
    fn start(address: &Address, access: &Access, pace: Pace) -> Self {
        let (publish, latest) = watch::channel(Err(AgentError::NotYet));
        Self { latest, task: tokio::spawn(keep_reading(address.clone(), access.clone(), pace, publish)) }
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn keep_reading(address: Address, access: Access, pace: Pace, publish: watch::Sender<Latest>) {
    let mut rest = Duration::ZERO;
    loop {
        let (reports, cause) = read(&address, &access, pace, &publish).await;
        publish.send_modify(|latest| *latest = Err(cause));
        rest = next_rest(rest, reports);
        sleep(rest).await;
    }
}

/// Until the stream fails. Returns how many reports it brought, and why it failed.
async fn read(address: &Address, access: &Access, pace: Pace, publish: &watch::Sender<Latest>) -> (u64, AgentError) {
    let interval_ms = u32::try_from(pace.interval.as_millis()).unwrap_or(u32::MAX);
    let request = WatchUsageRequest { interval_ms, disks_only: pace.disks_only, segment_topics: Vec::new() };
    let mut stream = match Reports::open(address, access, request, pace.interval.saturating_add(pace.patience)).await {
        Ok(stream) => stream,
        Err(cause) => return (0, cause),
    };
    let mut reports = 0;
    loop {
        match stream.next().await {
            Ok(report) => publish.send_modify(|latest| *latest = Ok((report, Instant::now()))),
            Err(cause) => return (reports, cause),
        }
        reports += 1;
    }
}

/// An agent that dies after each first report is no healthier than one that gives none.
fn next_rest(last: Duration, reports: u64) -> Duration {
    if reports > 1 { FIRST_REST } else { (last * 2).clamp(FIRST_REST, LONGEST_REST) }
}

#[cfg(test)]
mod tests;
