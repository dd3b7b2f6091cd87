//! An agent's report in Ballast's own terms, and how it is put together from chunks.

use std::collections::BTreeMap;
use std::time::Duration;

use ballast_kafka::Volume;
use ballast_model::{BrokerId, Bytes, LogDir, Rate, Segment, TopicPartition};
use ballast_proto::usage_chunk::Part;
use ballast_proto::{self as wire, FolderKind};

/// Far more than a broker can host. It bounds the memory that one agent can take up.
const MOST_FOLDERS: u64 = 1_000_000;
/// Likewise: a broker keeps a file open for each.
const MOST_SEGMENTS: usize = 2_000_000;
/// A tebibyte a second is beyond any disk, and sums of such rates do not overflow.
const FASTEST_RATE: u64 = 1 << 40;

#[derive(Debug, Default, Clone)]
pub(crate) struct Report {
    pub(crate) broker: Option<BrokerId>,
    pub(crate) cluster_id: Option<String>,
    pub(crate) dirs: Vec<ScannedDir>,
}

#[derive(Debug, Clone)]
pub(crate) struct ScannedDir {
    pub(crate) path: LogDir,
    pub(crate) filesystem: Option<String>,
    pub(crate) volume: Option<Volume>,
    /// If set, its folders are unknown.
    pub(crate) error: Option<String>,
    pub(crate) bytes: Option<Bytes>,
    pub(crate) growth: Option<DirGrowth>,
    pub(crate) folders: Vec<Folder>,
    /// Of the topics whose segments were asked for.
    pub(crate) logs: BTreeMap<TopicPartition, ScannedLog>,
}

#[derive(Debug, Default, Clone)]
pub(crate) struct ScannedLog {
    pub(crate) segments: Vec<Segment>,
    pub(crate) deleted_bytes: Bytes,
    /// Its last batch promised another.
    pub(crate) is_partial: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Folder {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    /// Or why it could not be read.
    pub(crate) bytes: Result<Bytes, String>,
    pub(crate) writes: Option<SeenWrites>,
    /// None if the agent is too old to tell, or has nothing to. Boxed, since there may be millions of folders.
    pub(crate) deletions: Option<Box<Deletions>>,
}

/// How long a folder, and the files in it, have waited for Kafka to unlink them.
#[derive(Debug, Default, Clone)]
pub(crate) struct Deletions {
    /// Of a `-delete` folder.
    pub(crate) age: Option<Duration>,
    /// Its `.deleted` files, in groups of about one age.
    pub(crate) files: Vec<(Bytes, Duration)>,
}

/// The fields mean what those of the gRPC message do.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct DirGrowth {
    pub(crate) disk_net: i64,
    pub(crate) disk_outside: Rate,
    pub(crate) dir_net: i64,
    pub(crate) dir_other: Rate,
}

/// Likewise.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct SeenWrites {
    pub(crate) rate: Option<Rate>,
    pub(crate) estimated: bool,
    pub(crate) old_records_rate: Rate,
    pub(crate) unshrunk_bytes: Bytes,
    pub(crate) net_rate: Option<Rate>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Kind {
    Partition(TopicPartition),
    Future(TopicPartition),
    Delete,
    Stray,
    Metadata,
    Other,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Damage {
    #[error("it lists over a million folders")]
    TooManyFolders,
    #[error("it has folders of no log dir")]
    FoldersOfNoDir,
    #[error("it lists over two million segments")]
    TooManySegments,
    #[error("it has segments of no log dir")]
    SegmentsOfNoDir,
    #[error("some of its folders are missing")]
    MissingFolders,
    #[error("its parts came out of order")]
    OutOfOrder,
    #[error("it has a segment at a negative offset")]
    NegativeOffset,
}

/// Takes the parts of one report in order.
#[derive(Default)]
pub(crate) struct Assembly {
    report: Option<Report>,
    folders: u64,
    segments: usize,
}

impl Assembly {
    /// Returns the report once it is whole, or what is wrong with it.
    pub(crate) fn add(&mut self, part: Part) -> Result<Option<Report>, Damage> {
        match (part, &mut self.report) {
            (Part::Start(start), None) => self.report = Some(start.into()),
            (Part::Folders(batch), Some(report)) => {
                self.folders += batch.folders.len() as u64;
                if self.folders > MOST_FOLDERS {
                    return Err(Damage::TooManyFolders);
                }
                let dir = report.dirs.get_mut(batch.log_dir as usize).ok_or(Damage::FoldersOfNoDir)?;
                dir.folders.extend(batch.folders.into_iter().map(Folder::from));
            }
            (Part::Segments(batch), Some(report)) => {
                self.segments += batch.segments.len().max(1);
                if self.segments > MOST_SEGMENTS {
                    return Err(Damage::TooManySegments);
                }
                report.dirs.get_mut(batch.log_dir as usize).ok_or(Damage::SegmentsOfNoDir)?.add(batch)?;
            }
            (Part::End(end), Some(report)) if end.folders == self.folders => {
                report.dirs.iter_mut().for_each(|dir| dir.folders.shrink_to_fit());
                return Ok(self.report.take());
            }
            (Part::End(_), Some(_)) => return Err(Damage::MissingFolders),
            _ => return Err(Damage::OutOfOrder),
        }
        Ok(None)
    }
}

impl ScannedDir {
    fn add(&mut self, batch: wire::SegmentBatch) -> Result<(), Damage> {
        if batch.segments.iter().any(|segment| segment.base_offset < 0) {
            return Err(Damage::NegativeOffset);
        }
        let log = self.logs.entry(TopicPartition::new(batch.topic, batch.partition)).or_default();
        log.segments.extend(batch.segments.iter().map(|segment| Segment {
            base_offset: segment.base_offset,
            log_bytes: Bytes(segment.log_bytes),
            disk_bytes: Bytes(segment.disk_bytes),
            first_ms: segment.first_ms,
            newest_ms: segment.newest_ms,
        }));
        (log.deleted_bytes, log.is_partial) = (Bytes(batch.deleted_bytes), batch.more);
        Ok(())
    }
}

impl From<wire::ReportStart> for Report {
    fn from(start: wire::ReportStart) -> Self {
        let dirs = start.log_dirs.into_iter().map(|dir| {
            let filesystem = dir.filesystem.filter(|filesystem| filesystem.capacity_bytes > 0);
            let volume =
                |it: &wire::Filesystem| Volume { total: Bytes(it.capacity_bytes), free: Bytes(it.available_bytes) };
            ScannedDir {
                path: dir.path.as_str().into(),
                volume: filesystem.as_ref().map(volume),
                filesystem: filesystem.map(|filesystem| filesystem.id).filter(|id| !id.is_empty()),
                error: dir.error,
                bytes: dir.bytes.map(Bytes),
                growth: dir.growth.map(DirGrowth::from),
                folders: Vec::new(),
                logs: BTreeMap::new(),
            }
        });
        Self { broker: start.broker_id.map(BrokerId), cluster_id: start.cluster_id, dirs: dirs.collect() }
    }
}

impl From<wire::Folder> for Folder {
    fn from(folder: wire::Folder) -> Self {
        let kind = match folder.kind() {
            FolderKind::Partition => Kind::Partition(TopicPartition::new(folder.topic, folder.partition)),
            FolderKind::Future => Kind::Future(TopicPartition::new(folder.topic, folder.partition)),
            FolderKind::Delete => Kind::Delete,
            FolderKind::Stray => Kind::Stray,
            FolderKind::Metadata => Kind::Metadata,
            FolderKind::Other | FolderKind::Unspecified => Kind::Other,
        };
        let bytes = folder.bytes.map(Bytes).ok_or_else(|| folder.error.unwrap_or_else(|| "no size given".to_owned()));
        let files = folder.deleted_files.iter().map(|it| (Bytes(it.bytes), Duration::from_millis(it.age_ms))).collect();
        let deletions = Deletions { age: folder.age_ms.map(Duration::from_millis), files };
        let deletions = (deletions.age.is_some() || !deletions.files.is_empty()).then(|| Box::new(deletions));
        Self { name: folder.name, kind, bytes, writes: folder.writes.map(SeenWrites::from), deletions }
    }
}

impl From<wire::Growth> for DirGrowth {
    fn from(growth: wire::Growth) -> Self {
        let wire::Growth { disk_net, disk_outside, dir_net, dir_other } = growth;
        Self { disk_net, disk_outside: rate(disk_outside), dir_net, dir_other: rate(dir_other) }
    }
}

impl From<wire::Writes> for SeenWrites {
    fn from(writes: wire::Writes) -> Self {
        Self {
            rate: writes.rate.map(rate),
            estimated: writes.estimated,
            old_records_rate: rate(writes.old_records_rate),
            unshrunk_bytes: Bytes(writes.unshrunk_bytes),
            net_rate: writes.net_rate.map(rate),
        }
    }
}

fn rate(bytes_a_second: u64) -> Rate {
    Rate(bytes_a_second.min(FASTEST_RATE))
}
