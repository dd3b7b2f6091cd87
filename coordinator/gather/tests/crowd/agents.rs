//! Agents that scan nothing, and stream the same report to everyone.

use std::sync::Arc;

use ballast_proto::agent_server::{Agent, AgentServer};
use ballast_proto::usage_chunk::Part;
use ballast_proto::{
    Filesystem, Folder, FolderBatch, FolderKind, LogDir, ReportEnd, ReportStart, UsageChunk, WatchUsageRequest, Writes,
};
use futures::stream::{self, BoxStream, StreamExt};
use tonic::transport::server::{Server, TcpIncoming};
use tonic::{Request, Response, Status};

use super::{CLUSTER_ID, DISK_BYTES, FOLDER_BYTES, LOG_DIR, Shape, listen};

const FOLDERS_PER_BATCH: usize = 500;

struct Prepared(Arc<[Part]>);

#[tonic::async_trait]
impl Agent for Prepared {
    type WatchUsageStream = BoxStream<'static, Result<UsageChunk, Status>>;

    async fn watch_usage(&self, _: Request<WatchUsageRequest>) -> Result<Response<Self::WatchUsageStream>, Status> {
        let parts = Arc::clone(&self.0);
        let chunks = (0..parts.len()).map(move |index| Ok(UsageChunk { part: Some(parts[index].clone()) }));
        Ok(Response::new(stream::iter(chunks).boxed()))
    }
}

/// Returns its address.
pub(super) fn start(shape: Shape, broker: usize) -> String {
    let ((listener, port), agent) = (listen(), AgentServer::new(Prepared(report(shape, broker))));
    tokio::spawn(Server::builder().serve_with_incoming(agent, TcpIncoming::from(listener).with_nodelay(Some(true))));
    format!("127.0.0.1:{port}")
}

fn report(shape: Shape, broker: usize) -> Arc<[Part]> {
    let folders: Vec<_> = shape.held_by(broker).map(folder).collect();
    let used = folders.len() as u64 * FOLDER_BYTES;
    let filesystem =
        Filesystem { id: format!("disk-{broker}"), capacity_bytes: DISK_BYTES, available_bytes: DISK_BYTES - used };
    let dir = LogDir { path: LOG_DIR.to_owned(), filesystem: Some(filesystem), bytes: Some(used), ..LogDir::default() };
    let start = ReportStart {
        broker_id: Some(broker as i32),
        cluster_id: Some(CLUSTER_ID.to_owned()),
        log_dirs: vec![dir],
        ..ReportStart::default()
    };
    let batch = |folders: &[Folder]| Part::Folders(FolderBatch { log_dir: 0, folders: folders.to_vec() });
    let end = Part::End(ReportEnd { folders: folders.len() as u64 });
    [Part::Start(start)].into_iter().chain(folders.chunks(FOLDERS_PER_BATCH).map(batch)).chain([end]).collect()
}

fn folder((topic, partition): (String, i32)) -> Folder {
    Folder {
        name: format!("{topic}-{partition}"),
        kind: FolderKind::Partition.into(),
        topic,
        partition,
        bytes: Some(FOLDER_BYTES),
        writes: Some(Writes { rate: Some(1000), unshrunk_bytes: 1 << 20, ..Writes::default() }),
        ..Folder::default()
    }
}
