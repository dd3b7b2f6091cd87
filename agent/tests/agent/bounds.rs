//! What no client can make the agent do.

use std::fs;
use std::io::Read;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use ballast_proto::WatchUsageRequest;
use ballast_proto::agent_client::AgentClient;
use ballast_transport::agent::Access;
use tonic::Code;

use crate::grpc::{connect, only_report};
use crate::support::{LogDir, Server, agent};

fn segments_of(segment_topics: Vec<String>) -> WatchUsageRequest {
    WatchUsageRequest { interval_ms: 0, disks_only: true, segment_topics }
}

#[tokio::test]
async fn scans_are_spaced_out_however_eagerly_they_are_asked_for() {
    let dir = LogDir::of_broker(1);
    let server = Server::start(&["--log-dir", dir.path()]);
    for request in [WatchUsageRequest::default(), segments_of(vec!["a".into()])] {
        let began = Instant::now();
        for _ in 0..4 {
            only_report(&server, request.clone()).await;
        }
        assert!(began.elapsed() >= 3 * Duration::from_millis(200), "{request:?}");
    }
}

#[tokio::test]
async fn a_request_that_is_too_large_is_refused() {
    let dir = LogDir::of_broker(1);
    let server = Server::start(&["--log-dir", dir.path()]);
    for (count, length, cause) in [(10_001, 1, "at most 10000"), (1, 250, "249 bytes"), (5_000, 249, "too large")] {
        let refusal = Access::default().watch(&server.address, segments_of(vec!["t".repeat(length); count])).await;
        assert!(refusal.as_ref().is_err_and(|refusal| refusal.to_string().contains(cause)), "{refusal:?}");
    }
    only_report(&server, segments_of(vec!["t".repeat(100); 10_000])).await;
}

#[tokio::test]
async fn a_topic_is_never_taken_as_a_path() {
    let (dir, outside) = (LogDir::of_broker(1), LogDir::of_broker(1));
    for folder in [dir.folder("inside-0", 1), outside.folder("a-0", 1)] {
        fs::write(folder.join("00000000000000000000.log"), []).unwrap();
    }
    std::os::unix::fs::symlink(outside.join("a-0"), dir.join("link-0")).unwrap();
    let absolute = format!("{}/a", outside.path());
    let topics = vec![format!("../../../../../..{absolute}"), absolute, "link".into(), "inside".into()];
    let report = only_report(&Server::start(&["--log-dir", dir.path()]), segments_of(topics)).await;
    assert_eq!(Vec::from_iter(report.segments.iter().map(|batch| &batch.topic)), ["inside"]);
}

#[tokio::test]
async fn streams_are_limited() {
    let dir = LogDir::of_broker(1);
    let server = Server::start(&["--log-dir", dir.path()]);
    let seldom = || WatchUsageRequest { interval_ms: 600_000, ..segments_of(Vec::new()) };
    let mut streams = Vec::new();
    for _ in 0..32 {
        let mut client = AgentClient::new(connect(&server).await);
        for _ in 0..4 {
            streams.push(client.watch_usage(seldom()).await.unwrap());
        }
    }
    let one_more = AgentClient::new(connect(&server).await).watch_usage(seldom()).await;
    assert_eq!(one_more.unwrap_err().code(), Code::ResourceExhausted);
}

#[test]
fn both_ports_close_a_connection_past_their_limit_at_once() {
    let dir = LogDir::of_broker(1);
    let mut server = Server::spawn_with_metrics(&mut agent(&["serve", "--log-dir", dir.path()]), "127.0.0.1:0");
    for (address, limit) in [(server.address.clone(), 64), (server.next_address(), 16)] {
        let mut held = Vec::from_iter((0..=limit).map(|_| TcpStream::connect(&address).unwrap()));
        assert_eq!(held[limit].read(&mut [0]).unwrap(), 0);
        held[0].set_nonblocking(true).unwrap();
        let first = held[0].read_to_end(&mut Vec::new());
        assert_eq!(first.unwrap_err().kind(), std::io::ErrorKind::WouldBlock, "the first is still open");
    }
}
