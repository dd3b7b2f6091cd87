//! Turns a report into gRPC messages, one at a time.

use std::iter::once;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use ballast_formats::folder::FolderName;
use ballast_proto::usage_chunk::Part;
use ballast_proto::{
    DeletedFiles, Filesystem, Folder, FolderBatch, FolderKind, Growth, LogDir, ReportEnd, ReportStart, Segment,
    SegmentBatch, UsageChunk, Writes,
};

use crate::rates::{self, DirRates};
use crate::report::{self, DirReport, Entry, ReplicaLog, Report};

/// A folder takes about 3 KiB at the very most, so a batch stays far below gRPC's limit of 4 MiB.
const FOLDERS_PER_BATCH: usize = 500;
/// A segment takes under 64 bytes.
const SEGMENTS_PER_BATCH: usize = 2_000;

/// `rates` goes with the report's dirs.
pub(super) fn of(report: &Report, rates: &[Arc<DirRates>]) -> impl Iterator<Item = UsageChunk> + Send {
    let start = ReportStart {
        broker_id: report.identity.broker,
        cluster_id: report.identity.cluster.clone(),
        agent_version: env!("CARGO_PKG_VERSION").to_owned(),
        scanned_at_unix_ms: report.scanned_at.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64,
        log_dirs: report.dirs.iter().zip(rates).map(|(dir, rates)| log_dir(dir, rates)).collect(),
    };
    let end = ReportEnd { folders: report.dirs.iter().map(|dir| dir.entries().len() as u64).sum() };
    let batches =
        report.dirs.iter().zip(rates).enumerate().flat_map(|(index, (dir, rates))| batches(index, dir, rates));
    once(Part::Start(start)).chain(batches).chain(once(Part::End(end))).map(|part| UsageChunk { part: Some(part) })
}

fn batches(index: usize, dir: &DirReport, rates: &DirRates) -> impl Iterator<Item = Part> {
    let folders = dir.entries().chunks(FOLDERS_PER_BATCH).map(move |entries| {
        let folders = entries.iter().map(|entry| folder(entry, rates)).collect();
        Part::Folders(FolderBatch { log_dir: index as u32, folders })
    });
    folders.chain(dir.logs.iter().flat_map(move |log| segment_batches(index, log)))
}

fn segment_batches(dir_index: usize, log: &ReplicaLog) -> impl Iterator<Item = Part> {
    let count = log.segments.len().div_ceil(SEGMENTS_PER_BATCH);
    log.segments.chunks(SEGMENTS_PER_BATCH).zip(1..).map(move |(segments, number)| {
        Part::Segments(SegmentBatch {
            log_dir: dir_index as u32,
            topic: log.topic.clone(),
            partition: log.partition,
            segments: segments.iter().map(segment).collect(),
            deleted_bytes: log.deleted_bytes.0,
            more: number < count,
        })
    })
}

fn segment(segment: &report::Segment) -> Segment {
    let &report::Segment { base_offset, log_bytes, disk_bytes, first_ms, newest_ms } = segment;
    Segment { base_offset, log_bytes: log_bytes.0, disk_bytes: disk_bytes.0, first_ms, newest_ms }
}

fn log_dir(dir: &DirReport, rates: &DirRates) -> LogDir {
    let filesystem = dir.filesystem.as_ref().map(|filesystem| Filesystem {
        id: filesystem.id.clone(),
        capacity_bytes: filesystem.capacity.0,
        available_bytes: filesystem.available.0,
    });
    let bytes = dir.bytes().map(|bytes| bytes.0);
    LogDir { path: dir.path.clone(), filesystem, error: dir.error(), bytes, growth: rates.growth.map(growth) }
}

fn growth(growth: rates::Growth) -> Growth {
    let rates::Growth { disk_net, disk_outside, dir_net, dir_other } = growth;
    Growth { disk_net, disk_outside: disk_outside.0, dir_net, dir_other: dir_other.0 }
}

fn writes(writes: rates::Writes) -> Writes {
    Writes {
        rate: writes.rate.map(|rate| rate.0),
        estimated: writes.estimated,
        old_records_rate: writes.old_records_rate.0,
        unshrunk_bytes: writes.unshrunk_bytes.0,
        net_rate: writes.net_rate.map(|rate| rate.0),
    }
}

fn folder(entry: &Entry, rates: &DirRates) -> Folder {
    let (kind, topic, partition) = match entry.kind() {
        FolderName::Partition { topic, partition } => (FolderKind::Partition, topic, partition),
        FolderName::Future { topic, partition } => (FolderKind::Future, topic, partition),
        FolderName::Delete => (FolderKind::Delete, "", 0),
        FolderName::Stray => (FolderKind::Stray, "", 0),
        FolderName::Metadata => (FolderKind::Metadata, "", 0),
        FolderName::Other => (FolderKind::Other, "", 0),
    };
    Folder {
        name: entry.name.clone(),
        kind: kind.into(),
        topic: topic.to_owned(),
        partition,
        bytes: entry.bytes.as_ref().ok().map(|bytes| bytes.0),
        error: entry.bytes.as_ref().err().map(ToString::to_string),
        writes: rates.writes(entry).map(writes),
        age_ms: entry.age.filter(|_| kind == FolderKind::Delete).map(|age| age.as_millis() as u64),
        deleted_files: entry.deleted_files.iter().map(deleted_files).collect(),
    }
}

fn deleted_files(files: &report::DeletedFiles) -> DeletedFiles {
    DeletedFiles { bytes: files.bytes.0, age_ms: files.age.as_millis() as u64 }
}
