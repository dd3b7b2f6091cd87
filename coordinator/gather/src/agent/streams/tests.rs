//! Streams from a fake agent on loopback, whose every report and hang-up the test decides.

use ballast_model::BrokerId;
use ballast_proto::agent_server::{Agent, AgentServer};
use ballast_proto::usage_chunk::Part;
use ballast_proto::{ReportEnd, ReportStart, UsageChunk};
use tokio::net::TcpListener;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::timeout;
use tokio_stream::wrappers::{TcpListenerStream, UnboundedReceiverStream};
use tonic::{Request, Response, Status};

use super::*;

/// So long that nothing goes stale or silent unless the test moves the clock.
const PACE: Pace = Pace { interval: Duration::from_secs(100), patience: Duration::from_secs(1000), disks_only: true };
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// One stream, from the agent's side. Dropping it hangs up.
struct Call(WatchUsageRequest, UnboundedSender<Result<UsageChunk, Status>>);

struct Fake(UnboundedSender<Call>);

#[tonic::async_trait]
impl Agent for Fake {
    type WatchUsageStream = UnboundedReceiverStream<Result<UsageChunk, Status>>;

    async fn watch_usage(&self, asked: Request<WatchUsageRequest>) -> Result<Response<Self::WatchUsageStream>, Status> {
        let (sender, chunks) = unbounded_channel();
        let _ = self.0.send(Call(asked.into_inner(), sender));
        Ok(Response::new(chunks.into()))
    }
}

struct Stage {
    address: Address,
    calls: UnboundedReceiver<Call>,
}

impl Stage {
    async fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, (sender, calls)) = (listener.local_addr().unwrap().to_string(), unbounded_channel());
        let (service, incoming) = (AgentServer::new(Fake(sender)), TcpListenerStream::new(listener));
        tokio::spawn(tonic::transport::Server::builder().serve_with_incoming(service, incoming));
        Self { address: address.parse().unwrap(), calls }
    }

    async fn followed() -> (Self, Streams, Call) {
        let (mut stage, mut streams) = (Self::new().await, Streams::new(PACE, Access::default()));
        streams.follow([stage.address.clone(), stage.address.clone()]);
        let call = stage.call().await;
        (stage, streams, call)
    }

    async fn call(&mut self) -> Call {
        timeout(LONGEST_WAIT, self.calls.recv()).await.unwrap().unwrap()
    }

    /// Sends a report that `mark` tells from the others, and waits until it is the latest.
    async fn report(&self, call: &Call, streams: &Streams, mark: i32) {
        call.send(Part::Start(ReportStart { broker_id: Some(mark), ..ReportStart::default() }));
        call.send(Part::End(ReportEnd::default()));
        until(|| streams.latest(&self.address).is_ok_and(|report| report.broker == Some(BrokerId(mark)))).await;
    }
}

impl Call {
    fn send(&self, part: Part) {
        self.1.send(Ok(UsageChunk { part: Some(part) })).unwrap();
    }
}

async fn until(holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < LONGEST_WAIT, "it never came to hold");
        sleep(Duration::from_millis(5)).await;
    }
}

async fn let_pass(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
}

#[tokio::test]
async fn one_stream_brings_report_after_report() {
    let (mut stage, mut streams, call) = Stage::followed().await;
    assert_eq!((call.0.interval_ms, call.0.disks_only), (100_000, true));
    assert!(streams.latest(&stage.address).is_err());
    for mark in 1..=3 {
        streams.follow([stage.address.clone()]);
        stage.report(&call, &streams, mark).await;
    }
    assert!(stage.calls.try_recv().is_err());
}

#[tokio::test]
async fn an_agent_that_hangs_up_or_garbles_loses_its_figures_at_once_and_is_called_again() {
    let (mut stage, streams, call) = Stage::followed().await;
    stage.report(&call, &streams, 1).await;
    drop(call);
    let call = stage.call().await;
    assert!(streams.latest(&stage.address).unwrap_err().to_string().contains("cut off"));
    stage.report(&call, &streams, 2).await;
    call.send(Part::End(ReportEnd::default()));
    let call = stage.call().await;
    assert!(streams.latest(&stage.address).unwrap_err().to_string().contains("out of order"));
    stage.report(&call, &streams, 3).await;
}

#[tokio::test]
async fn a_silent_agent_goes_stale_and_in_the_end_is_called_again() {
    let (mut stage, streams, call) = Stage::followed().await;
    stage.report(&call, &streams, 1).await;
    let_pass(PACE.interval * 2).await;
    assert!(streams.latest(&stage.address).is_ok());
    let_pass(PACE.interval * 2).await;
    assert!(streams.latest(&stage.address).unwrap_err().to_string().contains("has not reported"));
    let_pass(PACE.patience).await;
    let again = stage.call().await;
    stage.report(&again, &streams, 2).await;
}

#[tokio::test]
async fn a_change_of_address_closes_the_old_stream_and_so_does_the_end() {
    let ((old, mut streams, old_call), mut new) = (Stage::followed().await, Stage::new().await);
    old.report(&old_call, &streams, 1).await;
    streams.follow([new.address.clone()]);
    assert!(streams.latest(&old.address).is_err());
    until(|| old_call.1.is_closed()).await;
    let call = new.call().await;
    new.report(&call, &streams, 2).await;
    drop(streams);
    until(|| call.1.is_closed()).await;
}

#[test]
fn rests_double_up_to_a_limit_until_a_stream_lasts() {
    let rests = std::iter::successors(Some(Duration::ZERO), |&last| Some(next_rest(last, 1)));
    let rests: Vec<_> = rests.skip(1).take(8).map(|rest| rest.as_secs_f64()).collect();
    assert_eq!(rests, [0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 30.0, 30.0]);
    assert_eq!(next_rest(LONGEST_REST, 2), FIRST_REST);
}
