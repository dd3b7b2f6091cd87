//! Measures all log dirs at once, and joins the results into a report.

mod appends;
mod deleted;
mod disk;
mod folder;
mod segment_files;
mod segments;
mod sizer;
mod walk;
mod worker;

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use ballast_formats::units::rough_duration;
use futures::future::join_all;

pub(crate) use self::appends::{Appended, LogEnd, LogReader, Recent};
use self::disk::Probe;
pub(crate) use self::segments::Topics;
use self::segments::Wanted;
pub(crate) use self::sizer::Effort;
use self::sizer::Sizer;
pub(crate) use self::walk::Unreadable;
use self::worker::{Measured, Rest, Worker};
use crate::identity::{Disagreement, Identity};
use crate::log_dirs::LogDir;
use crate::report::{Contents, DirError, DirReport, ReplicaLog, Report};

/// A probe is a few system calls, and the guard of a run must never wait long for one.
const PROBE_REST: Rest = Rest { shortest: Duration::from_millis(20), longest: Duration::from_millis(20) };
/// Short enough for a guard that walks twice a second under `--capacity`. The longest is for a mount that hung for hours.
const SCAN_REST: Rest = Rest { shortest: Duration::from_millis(200), longest: Duration::from_secs(30) };

#[derive(Debug, Clone, Copy)]
pub(crate) enum Depth {
    DisksOnly,
    /// Folders too, from a walk that began no earlier than `since`. Free space is always read afresh.
    Folders {
        since: Instant,
    },
}

pub(crate) struct Scanner {
    dirs: Vec<DirScanner>,
    wanted: Arc<Wanted>,
}

/// Separate workers, so that a question about free space never waits behind a walk.
struct DirScanner {
    dir: LogDir,
    stall_timeout: Duration,
    prober: Worker<Result<Probe, DirError>>,
    walker: Worker<Result<Arc<Contents>, DirError>>,
    segment_reader: Worker<Vec<Arc<ReplicaLog>>>,
}

impl Scanner {
    pub(crate) fn start(dirs: Vec<LogDir>, stall_timeout: Duration, effort: Effort) -> io::Result<Self> {
        let machine = disk::machine_id();
        let wanted = Arc::<Wanted>::default();
        let dirs =
            dirs.into_iter().map(|dir| DirScanner::start(dir, machine.clone(), wanted.clone(), stall_timeout, effort));
        Ok(Self { dirs: dirs.collect::<io::Result<_>>()?, wanted })
    }

    /// In the order of a report's dirs.
    pub(crate) fn local_paths(&self) -> impl Iterator<Item = &Path> {
        self.dirs.iter().map(|scanner| scanner.dir.local_path.as_path())
    }

    /// A report with the segments of these topics, which are always read afresh.
    pub(crate) async fn report_with_segments(&self, depth: Depth, topics: &Topics) -> Result<Report, Disagreement> {
        let mut report = self.report(depth).await?;
        if !topics.is_empty() {
            let topics = self.wanted.add(topics);
            let answering = self.dirs.iter().zip(&mut report.dirs).filter(|(_, dir)| dir.contents.is_ok());
            join_all(answering.map(|(scanner, dir)| scanner.add_logs(dir, &topics))).await;
        }
        Ok(report)
    }

    pub(crate) async fn report(&self, depth: Depth) -> Result<Report, Disagreement> {
        let (dirs, starts): (Vec<_>, Vec<_>) =
            join_all(self.dirs.iter().map(|dir| dir.report(depth))).await.into_iter().unzip();
        let claims: Vec<_> = dirs.iter().filter_map(|dir| Some((&*dir.path, dir.identity.as_ref().ok()?))).collect();
        let age = starts.iter().map(Instant::elapsed).max().unwrap_or_default();
        Ok(Report { identity: Identity::shared_by(&claims)?, scanned_at: SystemTime::now() - age, dirs })
    }
}

impl DirScanner {
    fn start(
        dir: LogDir,
        machine: String,
        wanted: Arc<Wanted>,
        stall_timeout: Duration,
        effort: Effort,
    ) -> io::Result<Self> {
        let path = dir.local_path.clone();
        let prober = Worker::start("probe", PROBE_REST, move |_| {
            disk::probe(&path, &machine).map_err(|cause| dir_error(&path, &cause))
        })?;
        let path = dir.local_path.clone();
        let mut sizer = Sizer::new(path.clone(), effort);
        let walker = Worker::start("walk", SCAN_REST, move |heartbeat| {
            sizer.measure(heartbeat).map(Arc::new).map_err(|cause| dir_error(&path, &cause))
        })?;
        let path = dir.local_path.clone();
        let segment_reader =
            Worker::start("segments", SCAN_REST, move |heartbeat| segments::log_dir(&path, &wanted.all(), heartbeat))?;
        Ok(Self { dir, stall_timeout, prober, walker, segment_reader })
    }

    /// Adds none if the dir hangs.
    async fn add_logs(&self, report: &mut DirReport, topics: &Topics) {
        if let Some(logs) = self.segment_reader.measure(Instant::now(), self.stall_timeout).await {
            report.logs = logs.value.into_iter().filter(|log| topics.contains(&log.topic)).collect();
        }
    }

    /// Also tells when the oldest of its figures began to be measured.
    async fn report(&self, depth: Depth) -> (DirReport, Instant) {
        let mut began = Instant::now();
        let path = self.dir.kafka_path.clone();
        let Probe { filesystem, identity } = match self.ask(&self.prober, began).await {
            Ok(probe) => probe.value,
            Err(error) => {
                let identity = Ok(Identity::default());
                return (DirReport { path, filesystem: None, identity, contents: Err(error), logs: Vec::new() }, began);
            }
        };
        let contents = match depth {
            Depth::DisksOnly => Ok(None),
            Depth::Folders { since } => self.ask(&self.walker, since).await.map(|walk| {
                began = began.min(walk.began);
                Some(walk.value)
            }),
        };
        (DirReport { path, filesystem: Some(filesystem), identity, contents, logs: Vec::new() }, began)
    }

    async fn ask<T>(&self, worker: &Worker<Result<T, DirError>>, since: Instant) -> Result<Measured<T>, DirError>
    where
        T: Clone + Send + Sync + 'static,
    {
        let answer = worker.measure(since, self.stall_timeout).await.ok_or_else(|| DirError::Hung {
            path: self.dir.local_path.display().to_string(),
            limit: rough_duration(self.stall_timeout),
        })?;
        Ok(Measured { began: answer.began, value: answer.value? })
    }
}

fn dir_error(path: &Path, cause: &io::Error) -> DirError {
    let path = path.display().to_string();
    match cause.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => DirError::Missing(path),
        ErrorKind::PermissionDenied => DirError::Denied { path, cause: cause.to_string() },
        _ => DirError::Failing { path, cause: cause.to_string() },
    }
}
