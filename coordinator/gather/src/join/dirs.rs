//! Lines up Kafka's view of one broker's log dirs with its agent's.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use ballast_kafka::{Code, Log, LogDirInfo, Volume};
use ballast_model::{BrokerId, Bytes, LogDir, Replica, TopicPartition};
use rustc_hash::FxHashMap;

use crate::agent::AgentAnswer;
use crate::observed::{Observed, Reading};
use crate::report::{Folder, Kind, ScannedDir, SeenWrites};
use crate::warnings::{Trouble, Troubles};

pub(super) struct BrokerDirs<'a> {
    pub(super) id: BrokerId,
    pub(super) host: Option<&'a str>,
    pub(super) dirs: Vec<Dir<'a>>,
    /// Whether Kafka answered for this broker.
    pub(super) described: bool,
    has_futures: bool,
}

/// One log dir, seen from at least one side.
pub(super) struct Dir<'a> {
    pub(super) path: &'a LogDir,
    pub(super) kafka: Option<&'a LogDirInfo>,
    pub(super) agent: Option<&'a ScannedDir>,
    pub(super) cordoned: bool,
    copies: FxHashMap<CopyName<'a>, Found<'a>>,
}

#[derive(Default)]
struct Found<'a> {
    seen: Sighting<'a>,
    /// Set once a replica of the snapshot is placed here, which spares looking millions of them up again.
    is_claimed: AtomicBool,
}

/// A topic, a partition, and whether it is the future copy.
type CopyName<'a> = (&'a str, i32, bool);

#[derive(Default, Clone, Copy)]
pub(super) struct Sighting<'a> {
    pub(super) log: Option<&'a Log>,
    pub(super) folder: Option<&'a Folder>,
}

impl<'a> BrokerDirs<'a> {
    pub(super) fn new(id: BrokerId, reading: &'a Reading, alive: bool, troubles: &mut Troubles) -> Self {
        let described = reading.log_dirs.as_ref().and_then(|answer| answer.as_ref().ok());
        let scanned = if let AgentAnswer::Report(report) = &reading.agent { report.dirs.as_slice() } else { &[] };
        let cordons = reading.cordoned.as_ref().and_then(|answer| answer.as_deref().ok()).unwrap_or_default();
        // Kafka takes no path but its own for a target, so its list is the true one where there is one.
        let paths: Vec<_> = match described {
            Some(described) => described.iter().map(|dir| (&dir.path, Some(dir))).collect(),
            None => scanned.iter().map(|dir| (&dir.path, None)).collect(),
        };
        let mut dirs: Vec<Dir> = Vec::new();
        for (path, kafka) in paths {
            if dirs.iter().all(|dir| dir.path != path) {
                let agent = scanned.iter().find(|dir| is_same(path, dir.path.as_str()));
                let cordoned = cordons.split(',').map(str::trim).any(|entry| entry == "*" || is_same(path, entry));
                dirs.push(Dir { path, kafka, agent, cordoned, copies: copies(kafka, agent) });
            }
        }
        let has_futures = dirs.iter().flat_map(|dir| dir.copies.keys()).any(|&(_, _, future)| future);
        let joined = Self { id, host: reading.host.as_deref(), dirs, described: described.is_some(), has_futures };
        joined.note_unanswered(reading, alive, troubles);
        if matches!(reading.agent, AgentAnswer::Report(_)) {
            joined.note_gaps(scanned, troubles);
        }
        joined
    }

    /// Claims its copy, so it is only for a replica that goes into the snapshot.
    pub(super) fn replica(&self, topic: &'a str, partition: i32, observed: &Observed) -> Replica {
        let home = self.locate((topic, partition, false)).map(|(dir, found)| {
            found.is_claimed.store(true, Ordering::Relaxed);
            (dir, found.seen)
        });
        let future = self.has_futures.then(|| self.locate((topic, partition, true))).flatten();
        let future = future.map(|(dir, found)| (dir, found.seen));
        Replica {
            broker: self.id,
            log_dir: home.map(|(dir, _)| dir.path.clone()),
            bytes: home.and_then(|(_, seen)| seen.bytes()),
            freeing_bytes: home.map_or(Bytes::ZERO, |(_, seen)| seen.freeing_bytes(observed)),
            log_bytes: home.and_then(|(_, seen)| seen.log?.bytes),
            future_log_dir: future.map(|(dir, _)| dir.path.clone()),
            future_bytes: future.and_then(|(_, seen)| seen.bytes()),
        }
    }

    pub(super) fn writes(&self, topic: &'a str, partition: i32) -> Option<SeenWrites> {
        self.locate((topic, partition, false))?.1.seen.folder?.writes
    }

    /// Kafka's word comes first, since it is the newer and tells a live copy from a leftover.
    fn locate(&self, name: CopyName<'a>) -> Option<(&Dir<'a>, &Found<'a>)> {
        let sightings = || self.dirs.iter().filter_map(move |dir| Some((dir, dir.copies.get(&name)?)));
        let (_, _, future) = name;
        sightings().find(|(_, found)| found.seen.log.is_some()).or_else(|| match (future, self.described) {
            (true, true) => sightings().find(|(dir, _)| dir.other_error().is_some()),
            // With no word from Kafka, the move may well be running.
            (true, false) => sightings().next(),
            // Of two folders, either may be the live one.
            (false, _) => sightings().next().filter(|_| sightings().count() == 1),
        })
    }

    fn note_unanswered(&self, reading: &Reading, alive: bool, troubles: &mut Troubles) {
        if let AgentAnswer::Stranger(cause) = &reading.agent {
            troubles.note(Trouble::StrangerAgent, self.id, cause);
        }
        if let AgentAnswer::Missing(cause) | AgentAnswer::Stranger(cause) = &reading.agent {
            if self.described {
                troubles.note(Trouble::NoAgent, self.id, cause);
            } else if !alive {
                troubles.note(Trouble::DeadWithoutAgent, self.id, cause);
            }
        }
        if let Some((path, code)) = self.dirs.iter().find_map(|dir| Some((dir.path, dir.other_error()?))) {
            troubles.note(Trouble::UndescribedDir, self.id, format!("{path}: {code}"));
        }
        match (&reading.log_dirs, &reading.cordoned) {
            (Some(Err(cause)), _) => {
                let fullest = self.dirs.iter().filter_map(Dir::volume).map(|it| it.used().percent_of(it.total));
                let fullest = fullest.max_by(|a, b| a.0.total_cmp(&b.0));
                let seen = fullest.map(|used| format!("; its agent sees {used} used on its fullest disk"));
                troubles.note(Trouble::NoLogDirs, self.id, format!("{cause}{}", seen.unwrap_or_default()));
            }
            (_, Some(Err(cause))) => troubles.note(Trouble::CordonsUnknown, self.id, cause),
            _ => {}
        }
    }

    fn note_gaps(&self, scanned: &[ScannedDir], troubles: &mut Troubles) {
        let is_foreign = |it: &&ScannedDir| !self.dirs.iter().any(|dir| is_same(dir.path, it.path.as_str()));
        if let Some(foreign) = scanned.iter().find(is_foreign) {
            troubles.note(Trouble::ForeignDir, self.id, &foreign.path);
        }
        if let Some(unwatched) = self.dirs.iter().find(|dir| dir.agent.is_none()) {
            troubles.note(Trouble::UnwatchedDir, self.id, unwatched.path);
        }
        if let Some(cause) = self.dirs.iter().find_map(|dir| first_unreadable(dir.agent?)) {
            troubles.note(Trouble::Unreadable, self.id, cause);
        }
    }
}

impl<'a> Dir<'a> {
    pub(super) fn volume(&self) -> Option<Volume> {
        self.agent.and_then(|dir| dir.volume).or_else(|| self.kafka?.volume)
    }

    pub(super) fn filesystem(&self) -> Option<&'a str> {
        self.agent?.filesystem.as_deref()
    }

    pub(super) fn is_offline(&self) -> bool {
        self.kafka.is_some_and(LogDirInfo::is_offline)
    }

    /// Why Kafka did not describe it, though it is not offline.
    pub(super) fn other_error(&self) -> Option<Code> {
        self.kafka?.other_error()
    }

    /// None if the agent did not list it.
    pub(super) fn folders(&self) -> Option<&'a [Folder]> {
        self.agent.filter(|dir| dir.error.is_none()).map(|dir| dir.folders.as_slice())
    }

    /// The size of its logs, if Kafka listed them.
    pub(super) fn log_bytes(&self) -> Option<Bytes> {
        self.kafka.filter(|dir| dir.error.is_none()).map(|dir| dir.logs.iter().filter_map(|log| log.bytes).sum())
    }

    /// What `du` prints for it, or the nearest that is known.
    pub(super) fn own_bytes(&self) -> Option<Bytes> {
        let Some(folders) = self.folders() else { return self.log_bytes() };
        self.agent?.bytes.or_else(|| {
            let others = folders.iter().filter(|it| !matches!(it.kind, Kind::Partition(_) | Kind::Future(_)));
            let others = others.filter_map(|folder| folder.bytes.as_ref().ok().copied());
            Some(self.copies.values().filter_map(|found| found.seen.bytes()).chain(others).sum())
        })
    }

    /// Every copy that Kafka or the agent saw here and no replica has claimed, in no order.
    pub(super) fn unclaimed(&self) -> impl Iterator<Item = (&'a str, i32, Sighting<'a>)> {
        let unclaimed = self.copies.iter().filter(|(_, found)| !found.is_claimed());
        unclaimed.map(|(&(topic, partition, _), found)| (topic, partition, found.seen))
    }

    pub(super) fn is_claimed(&self, name: &'a TopicPartition) -> bool {
        self.copies.get(&(name.topic.as_str(), name.partition, false)).is_some_and(|found| found.is_claimed())
    }

    pub(super) fn sighting(&self, name: &'a TopicPartition, future: bool) -> Sighting<'a> {
        self.copies.get(&(name.topic.as_str(), name.partition, future)).map(|found| found.seen).unwrap_or_default()
    }
}

impl Found<'_> {
    fn is_claimed(&self) -> bool {
        self.is_claimed.load(Ordering::Relaxed)
    }
}

impl Sighting<'_> {
    pub(super) fn bytes(self) -> Option<Bytes> {
        self.folder.and_then(|folder| folder.bytes.as_ref().ok().copied()).or_else(|| self.log?.bytes)
    }
}

fn copies<'a>(kafka: Option<&'a LogDirInfo>, agent: Option<&'a ScannedDir>) -> FxHashMap<CopyName<'a>, Found<'a>> {
    let mut copies: FxHashMap<CopyName, Found> = FxHashMap::default();
    copies.reserve(kafka.map_or(0, |dir| dir.logs.len()));
    for log in kafka.iter().flat_map(|dir| &dir.logs) {
        copies.entry((&log.partition.topic, log.partition.partition, log.future)).or_default().seen.log = Some(log);
    }
    for folder in agent.iter().flat_map(|dir| &dir.folders) {
        if let Kind::Partition(name) | Kind::Future(name) = &folder.kind {
            let future = matches!(folder.kind, Kind::Future(_));
            copies.entry((&name.topic, name.partition, future)).or_default().seen.folder = Some(folder);
        }
    }
    copies
}

/// Spare slashes make no difference.
pub(crate) fn is_same(dir: &LogDir, path: &str) -> bool {
    Path::new(dir.as_str()) == Path::new(path)
}

fn first_unreadable(dir: &ScannedDir) -> Option<String> {
    let in_folder = |folder: &Folder| Some(format!("{}/{}: {}", dir.path, folder.name, folder.bytes.as_ref().err()?));
    dir.error.as_ref().map(|cause| format!("{}: {cause}", dir.path)).or_else(|| dir.folders.iter().find_map(in_folder))
}
