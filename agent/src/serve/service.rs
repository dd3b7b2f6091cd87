//! Answers `WatchUsage`. Each stream is a task that pulls reports at its client's pace, so a slow client misses
//! reports and holds up nobody.

use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use ballast_proto::agent_server::Agent;
use ballast_proto::{UsageChunk, WatchUsageRequest};
use tokio::sync::{Semaphore, mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};

use super::chunks;
use crate::measure::{Depth, Scanner, Topics};
use crate::outcome::warn;
use crate::rates::Rates;
use crate::report::Report;

/// A shorter interval is raised to this, so that a slip of units does not spin the agent.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

/// How often a client hears that a long scan is still going. Well inside any client's patience with silence.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(3);

/// For this long after the agent starts, a report of folders waits for the first estimates of their rates.
const FIRST_ESTIMATES: Duration = Duration::from_secs(5);

/// Each holds a report in memory. A coordinator opens one or two.
const MOST_STREAMS: usize = 128;
/// Far more than anyone cuts at once.
const MOST_SEGMENT_TOPICS: usize = 10_000;
/// Kafka's own limit.
const LONGEST_TOPIC_BYTES: usize = 249;

type Client = mpsc::Sender<Result<UsageChunk, Status>>;

#[derive(Clone)]
pub(super) struct Service {
    scanner: Arc<Scanner>,
    rates: Arc<Rates>,
    logged: Arc<Mutex<LoggedProblems>>,
    streams: Arc<Semaphore>,
}

/// The problems of the last report of each depth, so that a lasting one is logged once and not every second.
#[derive(Default)]
struct LoggedProblems {
    disks: Vec<String>,
    folders: Vec<String>,
}

#[tonic::async_trait]
impl Agent for Service {
    type WatchUsageStream = ReceiverStream<Result<UsageChunk, Status>>;

    async fn watch_usage(
        &self,
        request: Request<WatchUsageRequest>,
    ) -> Result<Response<Self::WatchUsageStream>, Status> {
        check_topics(&request.get_ref().segment_topics)?;
        let place = Arc::clone(&self.streams).try_acquire_owned().map_err(|_| {
            Status::resource_exhausted(format!("{MOST_STREAMS} streams are open already; stop some of its clients"))
        })?;
        let (client, stream) = mpsc::channel(1);
        let service = self.clone();
        tokio::spawn(async move {
            let _place = place;
            tokio::select! {
                () = client.closed() => {}
                ended = service.stream(request.into_inner(), &client) => if let Err(status) = ended {
                    let _ = client.send(Err(status)).await;
                }
            }
        });
        Ok(Response::new(ReceiverStream::new(stream)))
    }
}

fn check_topics(topics: &[String]) -> Result<(), Status> {
    if topics.len() > MOST_SEGMENT_TOPICS {
        Err(Status::invalid_argument(format!(
            "the segments of {} topics were asked for; name at most {MOST_SEGMENT_TOPICS}",
            topics.len()
        )))
    } else if topics.iter().any(|topic| topic.len() > LONGEST_TOPIC_BYTES) {
        Err(Status::invalid_argument(format!(
            "a name in segment_topics is too long; a topic has at most {LONGEST_TOPIC_BYTES} bytes"
        )))
    } else {
        Ok(())
    }
}

impl Service {
    pub(super) fn new(scanner: Arc<Scanner>, rates: Arc<Rates>) -> Self {
        Self { scanner, rates, logged: Arc::default(), streams: Arc::new(Semaphore::new(MOST_STREAMS)) }
    }

    async fn stream(&self, request: WatchUsageRequest, client: &Client) -> Result<(), Status> {
        let interval = Duration::from_millis(request.interval_ms.into()).max(SHORTEST_INTERVAL);
        let topics = Topics::from_iter(request.segment_topics);
        let mut since = Instant::now();
        loop {
            let next = Instant::now() + interval;
            let depth = if request.disks_only { Depth::DisksOnly } else { Depth::Folders { since } };
            let report = self.report_with_heartbeats(depth, &topics, client).await?;
            let measured = Instant::now();
            self.log_new_problems(&report, depth);
            for chunk in chunks::of(&report, &self.rates.of(&report)) {
                client.send(Ok(chunk)).await.map_err(|_| Status::cancelled("the client has left"))?;
            }
            if request.interval_ms == 0 {
                return Ok(());
            }
            drop(report);
            tokio::time::sleep_until(next.into()).await;
            // Another client's walk will do, if it is recent and this client has not had it.
            since = Instant::now().checked_sub(interval / 2).map_or(measured, |recent| recent.max(measured));
        }
    }

    async fn report_with_heartbeats(&self, depth: Depth, topics: &Topics, client: &Client) -> Result<Report, Status> {
        let mut report = pin!(async {
            let report = self.scanner.report_with_segments(depth, topics).await;
            if report.is_ok() && matches!(depth, Depth::Folders { .. }) {
                self.rates.first_estimates(FIRST_ESTIMATES).await;
            }
            report
        });
        loop {
            match tokio::time::timeout(HEARTBEAT_INTERVAL, &mut report).await {
                Ok(report) => return report.map_err(|error| Status::failed_precondition(error.to_string())),
                // A client whose queue is full has something to read already.
                Err(_) => drop(client.try_send(Ok(UsageChunk::default()))),
            }
        }
    }

    pub(super) fn log_new_problems(&self, report: &Report, depth: Depth) {
        let problems = report.problems();
        let mut logged = self.logged.lock().unwrap_or_else(PoisonError::into_inner);
        let is_new = |problem: &&String| !logged.disks.contains(problem) && !logged.folders.contains(problem);
        problems.iter().filter(is_new).for_each(warn);
        match depth {
            Depth::DisksOnly => logged.disks = problems,
            Depth::Folders { .. } => logged.folders = problems,
        }
    }
}
