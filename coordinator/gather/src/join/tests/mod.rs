//! Builds what a cluster might answer. Each log dir is on a filesystem of `TOTAL` bytes.

mod deletions;
mod rates;
mod replicas;
mod space;

use std::sync::Arc;

use ballast_kafka::{Address, BrokerInfo, Log, LogDirInfo, PartitionInfo, RunningMove, TopicInfo, Volume};
use ballast_model::{BrokerId, Bytes, Snapshot};

use crate::agent::AgentAnswer;
use crate::observed::{Observed, Reading};
use crate::report::{Folder, Kind, Report, ScannedDir};

const TOTAL: u64 = 10_000;

fn ids(ids: &[i32]) -> Vec<BrokerId> {
    ids.iter().copied().map(BrokerId).collect()
}

fn volume(used: u64) -> Option<Volume> {
    Some(Volume { total: Bytes(TOTAL), free: Bytes(TOTAL - used) })
}

fn kind(name: &str) -> Kind {
    match name.split_once('.') {
        Some((partition, "future")) => Kind::Future(partition.parse().unwrap()),
        Some((_, "stray")) => Kind::Stray,
        Some((_, "delete")) => Kind::Delete,
        _ if name == "metadata" => Kind::Metadata,
        _ => name.parse().map_or(Kind::Other, Kind::Partition),
    }
}

/// A log dir as Kafka describes it.
fn described(path: &str, used: u64, logs: &[(&str, u64)]) -> LogDirInfo {
    let logs = logs.iter().map(|&(name, bytes)| Log {
        partition: name.trim_end_matches(".future").parse().unwrap(),
        bytes: Some(Bytes(bytes)),
        future: name.ends_with(".future"),
    });
    LogDirInfo { path: path.into(), error: None, volume: volume(used), logs: logs.collect() }
}

/// A log dir as an agent reports it.
fn scanned(path: &str, filesystem: &str, used: u64, folders: &[(&str, u64)]) -> ScannedDir {
    let folder = |&(name, bytes): &(&str, u64)| Folder {
        name: name.to_owned(),
        kind: kind(name),
        bytes: Ok(Bytes(bytes)),
        writes: None,
        deletions: None,
    };
    ScannedDir {
        path: path.into(),
        filesystem: Some(filesystem.to_owned()),
        volume: volume(used),
        error: None,
        growth: None,
        bytes: Some(Bytes(folders.iter().map(|(_, bytes)| bytes).sum())),
        folders: folders.iter().map(folder).collect(),
        logs: Default::default(),
    }
}

fn moving(replicas: &[i32], adding: &[i32], removing: &[i32]) -> crate::observed::Moves {
    let running = RunningMove { replicas: ids(replicas), adding: ids(adding), removing: ids(removing) };
    [("t-0".parse().unwrap(), running)].into()
}

impl Observed {
    /// A cluster whose one partition is `t-0`, led by its first replica.
    fn of(replicas: &[i32], isr: &[i32]) -> Self {
        let partition =
            PartitionInfo { id: 0, leader: Some(BrokerId(replicas[0])), replicas: ids(replicas), isr: ids(isr) };
        let mut observed = Self::default();
        observed.metadata.topics.push(TopicInfo {
            name: "t".to_owned(),
            partitions: vec![partition],
            ..Default::default()
        });
        observed
    }

    fn reading(&mut self, id: i32) -> &mut Reading {
        self.brokers.entry(BrokerId(id)).or_default()
    }

    fn live(mut self, id: i32, host: &str, dirs: Vec<LogDirInfo>) -> Self {
        let address = Address { host: host.to_owned(), port: 1 };
        self.metadata.cluster.brokers.push(BrokerInfo { id: BrokerId(id), address, rack: None, alive: true });
        self.reading(id).host = Some(host.to_owned());
        self.reading(id).log_dirs = Some(Ok(dirs));
        self
    }

    fn agent(mut self, id: i32, dirs: Vec<ScannedDir>) -> Self {
        self.reading(id).agent = AgentAnswer::Report(Arc::new(Report { dirs, ..Report::default() }));
        self
    }

    fn joined(&self) -> Snapshot {
        super::join(self).unwrap()
    }
}

#[track_caller]
fn assert_warns(snapshot: &Snapshot, words: &str) {
    assert!(snapshot.warnings.iter().any(|warning| warning.contains(words)), "{:?}", snapshot.warnings);
}
