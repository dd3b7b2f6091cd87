//! `ballast-agent serve`, over real gRPC.

use std::fs;
use std::time::{SystemTime, UNIX_EPOCH};

use ballast_proto::agent_client::AgentClient;
use ballast_proto::usage_chunk::Part;
use ballast_proto::{Folder, FolderKind, ReportStart, SegmentBatch, UsageChunk, WatchUsageRequest};
use tonic::transport::Channel;
use tonic::{Code, Streaming};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;
use tonic_reflection::pb::v1::{ServerReflectionRequest, server_reflection_client::ServerReflectionClient};

use crate::support::{LogDir, Server, UNIQUE_ID, agent, du, finish, restrict};

const SERVICE: &str = "ballast.agent.v1.Agent";
const ONCE: WatchUsageRequest = WatchUsageRequest { interval_ms: 0, disks_only: false, segment_topics: Vec::new() };
const OFTEN: WatchUsageRequest = WatchUsageRequest { interval_ms: 100, disks_only: false, segment_topics: Vec::new() };

pub(crate) struct Report {
    start: ReportStart,
    /// Each with the index of its log dir.
    folders: Vec<(u32, Folder)>,
    pub(crate) segments: Vec<SegmentBatch>,
}

impl Report {
    pub(crate) fn folder(&self, name: &str) -> Option<&(u32, Folder)> {
        self.folders.iter().find(|(_, folder)| folder.name == name)
    }
}

pub(crate) async fn connect(server: &Server) -> Channel {
    Channel::from_shared(format!("http://{}", server.address)).unwrap().connect().await.unwrap()
}

async fn watch(server: &Server, request: WatchUsageRequest) -> Streaming<UsageChunk> {
    AgentClient::new(connect(server).await).watch_usage(request).await.unwrap().into_inner()
}

async fn next_report(stream: &mut Streaming<UsageChunk>) -> Report {
    let (mut start, mut folders, mut segments) = (None, Vec::new(), Vec::new());
    loop {
        match stream.message().await.unwrap().unwrap().part {
            None => assert!(start.is_none(), "a heartbeat within a report"),
            Some(Part::Start(first)) => assert!(start.replace(first).is_none() && folders.is_empty()),
            Some(Part::Folders(batch)) => folders.extend(batch.folders.into_iter().map(|f| (batch.log_dir, f))),
            Some(Part::Segments(batch)) => segments.push(batch),
            Some(Part::End(end)) => {
                assert_eq!(end.folders, folders.len() as u64);
                return Report { start: start.unwrap(), folders, segments };
            }
        }
    }
}

pub(crate) async fn only_report(server: &Server, request: WatchUsageRequest) -> Report {
    let mut stream = watch(server, request).await;
    let report = next_report(&mut stream).await;
    assert_eq!(stream.message().await.unwrap(), None);
    report
}

#[tokio::test]
async fn a_report_gives_each_folder_its_dir_kind_and_size() {
    let (a, b) = (LogDir::of_broker(5), LogDir::of_broker(5));
    let (future, stray) = (format!("a.b-c-7.{UNIQUE_ID}-future"), format!("old-1.{UNIQUE_ID}-stray"));
    let expected = [
        (0, "a.b-c-7", du(a.folder("a.b-c-7", 90_000)), FolderKind::Partition, "a.b-c", 7),
        (1, &future, du(b.folder(&future, 40_000)), FolderKind::Future, "a.b-c", 7),
        (1, &stray, du(b.folder(&stray, 20_000)), FolderKind::Stray, "", 0),
    ];
    let _closed = restrict(b.folder("closed-0", 1), 0o000);

    let report = only_report(&Server::start(&["--log-dir", a.path(), b.path()]), ONCE).await;
    for (dir, name, bytes, kind, topic, partition) in expected {
        let (name, topic, kind) = (name.to_owned(), topic.to_owned(), kind.into());
        let folder = Folder { name, kind, topic, partition, bytes: Some(bytes), ..Folder::default() };
        assert_eq!(report.folder(&folder.name), Some(&(dir, folder)));
    }
    let (_, closed) = report.folder("closed-0").unwrap();
    assert!(closed.bytes.is_none() && closed.error.is_some());
    let start = report.start;
    assert_eq!((start.broker_id, start.cluster_id.as_deref()), (Some(5), Some("c1")));
    let dirs: Vec<_> = start.log_dirs.iter().map(|dir| (dir.path.as_str(), dir.bytes)).collect();
    assert_eq!(dirs, [(a.path(), Some(du(a.path()))), (b.path(), None)]);
}

#[tokio::test]
async fn what_awaits_deletion_is_reported_with_the_time_since_its_rename() {
    let dir = LogDir::of_broker(1);
    let (flat, linked, doomed) = (dir.folder("flat-0", 9_000), dir.folder("linked-0", 9_000), dir.folder("t-0", 1));
    for (folder, name) in [(&flat, "1.log"), (&linked, "1.log"), (&linked, "2.log")] {
        fs::write(folder.join(name), vec![7; 20_000]).unwrap();
    }
    fs::hard_link(linked.join("2.log"), linked.join("2.log.deleted")).unwrap();
    fs::File::open(&doomed).unwrap().set_modified(UNIX_EPOCH).unwrap();
    let (began, renamed) = (SystemTime::now(), format!("t-0.{UNIQUE_ID}-delete"));
    fs::rename(doomed, dir.join(&renamed)).unwrap();
    for folder in [&flat, &linked] {
        fs::File::open(folder.join("1.log")).unwrap().set_modified(UNIX_EPOCH).unwrap();
        fs::rename(folder.join("1.log"), folder.join("1.log.deleted")).unwrap();
    }

    let report = only_report(&Server::start(&["--log-dir", dir.path()]), ONCE).await;
    // A filesystem's clock may count whole seconds.
    let oldest_ms = began.elapsed().unwrap().as_millis() as u64 + 2000;
    assert!(report.folder(&renamed).unwrap().1.age_ms.unwrap() <= oldest_ms);
    for name in ["flat-0", "linked-0"] {
        let (_, folder) = report.folder(name).unwrap();
        let [files] = folder.deleted_files[..] else { panic!("{folder:?}") };
        assert_eq!((files.bytes, folder.bytes), (du(dir.join(name).join("1.log.deleted")), Some(du(dir.join(name)))));
        assert!(files.age_ms <= oldest_ms && folder.age_ms.is_none(), "{folder:?}");
    }
}

#[tokio::test]
async fn a_single_report_is_never_older_than_its_request() {
    let dir = LogDir::of_broker(1);
    let server = Server::start(&["--log-dir", dir.path()]);
    let _other_client = watch(&server, OFTEN).await;
    for round in 1..8 {
        let bytes = du(dir.folder("growing-0", round * 10_000));
        let asked_at = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64;
        let report = only_report(&server, ONCE).await;
        assert_eq!(report.folder("growing-0").unwrap().1.bytes, Some(bytes));
        assert!(report.start.scanned_at_unix_ms >= asked_at);
    }
}

#[tokio::test]
async fn a_stream_follows_the_dir_as_it_is_formatted_and_filled() {
    let dir = LogDir::unformatted();
    let server = Server::start(&["--log-dir", dir.path()]);
    let mut stream = watch(&server, OFTEN).await;
    assert_eq!(next_report(&mut stream).await.start.broker_id, None);
    dir.format(2, "c1");
    let bytes = Some(du(dir.folder("new-0", 50_000)));
    for _ in 0..200 {
        let report = next_report(&mut stream).await;
        if report.start.broker_id == Some(2) && report.folder("new-0").is_some_and(|(_, new)| new.bytes == bytes) {
            return;
        }
    }
    panic!("the stream never showed the change");
}

#[tokio::test]
async fn disks_only_walks_nothing() {
    let dir = LogDir::of_broker(1);
    let _closed = restrict(dir.folder("closed-0", 1), 0o000);
    let server = Server::start(&["--log-dir", dir.path()]);
    let report = only_report(&server, WatchUsageRequest { disks_only: true, ..ONCE }).await;
    let log_dir = &report.start.log_dirs[0];
    let filesystem = log_dir.filesystem.as_ref().unwrap();
    assert!((1..filesystem.capacity_bytes).contains(&filesystem.available_bytes));
    assert_eq!((report.folders.len(), log_dir.bytes, &log_dir.error), (0, None, &None));
    assert_eq!(server.terminate(), "", "a walk would have warned of the closed folder");
}

#[tokio::test]
async fn a_report_above_4_mib_arrives_whole_beside_a_client_that_never_reads() {
    let dir = LogDir::of_broker(1);
    let (topic, count) = ("t".repeat(249), 9000);
    (0..count).for_each(|number| fs::create_dir(dir.join(&format!("{topic}-{number}"))).unwrap());
    let server = Server::start(&["--log-dir", dir.path()]);
    let mut stalled = watch(&server, OFTEN).await;
    for _ in 0..3 {
        assert_eq!(only_report(&server, ONCE).await.folders.len(), count + 1);
    }
    assert_eq!(next_report(&mut stalled).await.folders.len(), count + 1);
}

#[tokio::test]
async fn a_dir_that_is_hung_from_the_start_costs_no_threads_and_one_warning() {
    let (hung, good) = (LogDir::hung(), LogDir::of_broker(1));
    let server = Server::start(&["--stall-timeout", "2s", "--log-dir", hung.path(), good.path()]);
    let threads = server.threads();
    for _ in 0..20 {
        let dirs = only_report(&server, ONCE).await.start.log_dirs;
        assert!(dirs[0].error.as_ref().unwrap().contains("hung") && dirs[0].bytes.is_none());
        assert_eq!(dirs[1].bytes, Some(du(good.path())));
    }
    assert_eq!(server.threads(), threads);
    assert_eq!(server.terminate().matches("has not answered").count(), 1);
}

#[tokio::test]
async fn a_slow_scan_sends_heartbeats_and_then_its_report() {
    let (dir, hung) = (LogDir::unformatted(), LogDir::hung());
    let server = Server::start(&["--stall-timeout", "1m", "--log-dir", dir.path()]);
    fs::rename(hung.join("meta.properties"), dir.join("meta.properties")).unwrap();
    let mut stream = watch(&server, ONCE).await;
    assert_eq!(stream.message().await.unwrap(), Some(UsageChunk::default()));
    dir.format(8, "c1");
    assert_eq!(next_report(&mut stream).await.start.broker_id, Some(8));
}

#[tokio::test]
async fn dirs_that_come_to_disagree_end_the_stream_with_the_reason() {
    let (ours, theirs) = (LogDir::of_broker(1), LogDir::unformatted());
    let server = Server::start(&["--log-dir", ours.path(), theirs.path()]);
    theirs.format(2, "c1");
    let status = watch(&server, ONCE).await.message().await.unwrap_err();
    assert_eq!(status.code(), Code::FailedPrecondition);
    assert!(status.message().contains(ours.path()) && status.message().contains(theirs.path()));
}

#[tokio::test]
async fn health_and_reflection_know_the_service() {
    let dir = LogDir::of_broker(1);
    let server = Server::start(&["--log-dir", dir.path()]);
    let channel = connect(&server).await;
    for service in ["", SERVICE] {
        let health = HealthClient::new(channel.clone()).check(HealthCheckRequest { service: service.into() }).await;
        assert_eq!(health.unwrap().get_ref().status(), ServingStatus::Serving);
    }
    let message_request = Some(MessageRequest::ListServices(String::new()));
    let request = tokio_stream::once(ServerReflectionRequest { host: String::new(), message_request });
    let mut replies = ServerReflectionClient::new(channel).server_reflection_info(request).await.unwrap();
    let reply = replies.get_mut().message().await.unwrap().unwrap().message_response;
    let Some(MessageResponse::ListServicesResponse(list)) = reply else { panic!("{reply:?}") };
    assert!(list.service.iter().any(|service| service.name == SERVICE));
}

#[test]
fn a_port_in_use_is_a_failure_that_names_it() {
    let dir = LogDir::of_broker(1);
    let first = Server::start(&["--log-dir", dir.path()]);
    let second = finish(&mut agent(&["serve", "--log-dir", dir.path(), "--listen", &first.address]));
    assert_eq!(second.code, 1);
    assert!(second.stderr.contains(&format!("cannot listen on {}", first.address)), "{}", second.stderr);
}
