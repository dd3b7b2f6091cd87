//! Faulty agents, played by a fake one on loopback.

use ballast_proto::agent_server::{Agent, AgentServer};
use ballast_proto::usage_chunk::Part;
use ballast_proto::{Folder, FolderBatch, LogDir, ReportEnd, ReportStart, UsageChunk};
use futures::stream::{self, BoxStream};
use tokio::net::TcpListener;
use tokio_stream::wrappers::TcpListenerStream;
use tonic::{Request, Response, Status};

use super::*;

/// Sends its parts. It then hangs up, or hangs.
struct Fake(Vec<Part>, bool);

#[tonic::async_trait]
impl Agent for Fake {
    type WatchUsageStream = BoxStream<'static, Result<UsageChunk, Status>>;

    async fn watch_usage(&self, _: Request<WatchUsageRequest>) -> Result<Response<Self::WatchUsageStream>, Status> {
        let chunks = stream::iter(self.0.clone()).map(|part| Ok(UsageChunk { part: Some(part) }));
        Ok(Response::new(if self.1 { chunks.chain(stream::pending()).boxed() } else { chunks.boxed() }))
    }
}

async fn serve(parts: Vec<Part>, hangs: bool) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let service = AgentServer::new(Fake(parts, hangs));
    tokio::spawn(tonic::transport::Server::builder().serve_with_incoming(service, TcpListenerStream::new(listener)));
    address
}

fn report(cluster: &str, broker: i32) -> Vec<Part> {
    let (broker_id, cluster_id) = (Some(broker), Some(cluster.to_owned()));
    vec![
        Part::Start(ReportStart { broker_id, cluster_id, log_dirs: vec![LogDir::default()], ..Default::default() }),
        Part::Folders(FolderBatch { log_dir: 0, folders: vec![Folder::default()] }),
        Part::End(ReportEnd { folders: 1 }),
    ]
}

/// Looks for the agent of broker 1 of cluster `c`.
async fn ask(flags: &[String]) -> Result<AgentAnswer, Error> {
    let agent_addresses = flags.iter().map(|flag| flag.parse().unwrap()).collect();
    let settings = Settings { agent_addresses, timeout: Duration::from_secs(2), ..Settings::default() };
    Agents::new(&settings, Some("c".to_owned())).ask(BrokerId(1), None).await
}

async fn assert_missing(address: String, cause: &str) {
    let outcome = ask(&[format!("1={address}")]).await.unwrap();
    assert!(matches!(&outcome, AgentAnswer::Missing(found) if found.contains(cause)), "{outcome:?}");
}

#[tokio::test]
async fn a_list_of_addresses_is_matched_by_what_each_agent_says() {
    let outcome = ask(&[serve(report("c", 2), false).await, serve(report("c", 1), false).await]).await.unwrap();
    assert!(
        matches!(&outcome, AgentAnswer::Report(it) if it.broker == Some(BrokerId(1)) && it.dirs[0].folders.len() == 1)
    );
}

#[tokio::test]
async fn a_stranger_is_an_error_at_a_given_address_and_unused_at_a_guessed_one() {
    for (parts, cause) in [(report("other", 1), "cluster \"other\""), (report("c", 2), "broker 2")] {
        let address = serve(parts, false).await;
        let error = ask(&[format!("1={address}")]).await.unwrap_err();
        assert!(error.is_bad_input() && error.to_string().contains(cause), "{error}");
        assert!(matches!(ask(&[address]).await.unwrap(), AgentAnswer::Stranger(found) if found.contains(cause)));
    }
}

#[tokio::test]
async fn a_report_that_is_not_whole_is_not_used() {
    let parts = report("c", 1);
    let stray_batch = Part::Folders(FolderBatch { log_dir: 7, folders: Vec::new() });
    assert_missing(serve(parts[..2].to_vec(), false).await, "cut off").await;
    assert_missing(serve(parts[1..].to_vec(), false).await, "out of order").await;
    assert_missing(serve(vec![parts[0].clone(), parts[2].clone()], false).await, "folders are missing").await;
    assert_missing(serve(vec![parts[0].clone(), stray_batch], false).await, "no log dir").await;
}

#[tokio::test]
async fn an_agent_that_cannot_say_whose_it_is_is_not_used() {
    let parts = vec![Part::Start(ReportStart::default()), Part::End(ReportEnd::default())];
    assert_missing(serve(parts, false).await, "meta.properties").await;
}

#[tokio::test]
async fn a_silent_agent_is_given_up_on() {
    let mute = TcpListener::bind("127.0.0.1:0").await.unwrap();
    tokio::join!(
        assert_missing(mute.local_addr().unwrap().to_string(), "sent nothing for 2s"),
        assert_missing(serve(report("c", 1)[..2].to_vec(), true).await, "sent nothing for 2s"),
    );
}

#[tokio::test]
async fn polls_share_one_connection_and_replace_it_unnoticed_when_it_breaks() {
    let agent = serve(report("c", 1), false).await;
    let relay = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let agent_addresses = vec![format!("1={}", relay.local_addr().unwrap()).parse().unwrap()];
    let (accepted, mut connections) = tokio::sync::mpsc::unbounded_channel();
    tokio::spawn(async move {
        while let Ok((mut near, _)) = relay.accept().await {
            let mut far = tokio::net::TcpStream::connect(&agent).await.unwrap();
            [&near, &far].iter().for_each(|end| end.set_nodelay(true).unwrap());
            let relaying = async move { tokio::io::copy_bidirectional(&mut near, &mut far).await };
            accepted.send(tokio::spawn(relaying)).unwrap();
        }
    });
    let (settings, backoff) = (Settings { agent_addresses, ..Settings::default() }, Backoff::new(Duration::MAX));
    for _ in 0..2 {
        for _ in 0..20 {
            let outcome = Agents::new(&settings, None).polled_with(Some(&backoff)).ask(BrokerId(1), None).await;
            assert!(matches!(outcome, Ok(AgentAnswer::Report(_))), "{outcome:?}");
        }
        assert_eq!(connections.len(), 1);
        let connection = connections.recv().await.unwrap();
        connection.abort();
        connection.await.unwrap_err();
    }
}
