//! A cluster at one moment: all that planning and checking may know about it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::file::{Format, FormatError};
use crate::{BrokerId, Bytes, FollowerWatch, History, Keeping, LogDir, Rate, TopicPartition, Writes, consistency};

const FORMAT: Format =
    Format { kind: "snapshot", version: Snapshot::VERSION, remake: "take a new one with `ballast snapshot`" };

/// Whoever builds one passes it through [`Snapshot::validated`], on whose order the look-ups rely.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub version: u64,
    pub cluster_id: Option<String>,
    pub taken_at: Timestamp,
    pub brokers: Vec<Broker>,
    pub topics: Vec<Topic>,
    /// The eligible leader replicas could not be read, so a partition with a short ISR may have some.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub elr_unknown: bool,
    /// None unless gathering was asked to look for stuck followers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follower_watch: Option<FollowerWatch>,
    /// What could not be seen, or was seen second-hand, when it was taken.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Broker {
    pub id: BrokerId,
    pub rack: Option<String>,
    pub alive: bool,
    #[serde(default)]
    pub disks: Vec<Disk>,
    /// Its own throttle rates, by Kafka's names. A rate that Kafka does not show is empty.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub throttles: BTreeMap<String, String>,
}

/// One filesystem of one broker.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Disk {
    pub log_dirs: Vec<LogDir>,
    pub capacity_bytes: Option<Bytes>,
    /// The capacity less what the broker may still write. It exceeds the capacity only where that is a quota.
    pub used_bytes: Option<Bytes>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<DiskSource>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cordoned_dirs: Vec<LogDir>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub offline_dirs: Vec<LogDir>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<Pool>,
    /// Other brokers known to use this filesystem.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shared_with: Vec<BrokerId>,
    /// Only an agent can see these.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unassigned: Option<Unassigned>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unlisted: Vec<UnlistedReplica>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measured: Option<Measured>,
    /// The trend in its used bytes a second as its agent has seen it, copies and deletions included.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub net_growth: Option<i64>,
    /// How fast all that is no assigned replica grows on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other_growth: Option<Rate>,
}

/// What a disk's figures were worked out from, so that `--capacity` can work them out again from a file.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Measured {
    /// The agent's name for the filesystem.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filesystem: Option<String>,
    /// What the whole filesystem has free, whoever shares it.
    pub free_bytes: Option<Bytes>,
    /// The size of this disk's log dirs alone.
    pub own_bytes: Option<Bytes>,
    /// What `--capacity` gave it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quota_bytes: Option<Bytes>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DiskSource {
    Agent,
    Kafka,
    Import,
}

/// Space that several disks draw on, or may. A copy onto any of them must keep the pool within the hard limit too.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pool {
    pub id: String,
    pub capacity_bytes: Bytes,
    pub used_bytes: Bytes,
}

/// What a disk holds besides the replicas assigned to it.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Unassigned {
    pub leftovers: Vec<Leftover>,
    pub metadata_log_bytes: Bytes,
    /// Everything else inside the log dirs.
    pub other_files_bytes: Bytes,
    /// Counted by the filesystem, but in no file of the log dirs: files elsewhere on it, deleted files that are
    /// still open, and the root reserve. Unknown if a folder could not be read.
    pub unseen_bytes: Option<Bytes>,
}

/// A copy of a partition that the metadata does not list: ACLs hide its topic, or it has just been created or
/// deleted. It may be live, so it is never a leftover.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct UnlistedReplica {
    pub log_dir: LogDir,
    #[serde(flatten)]
    pub name: TopicPartition,
    pub bytes: Option<Bytes>,
}

/// A folder of Kafka's that is no assigned replica.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Leftover {
    pub log_dir: LogDir,
    pub name: String,
    pub kind: LeftoverKind,
    pub bytes: Option<Bytes>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LeftoverKind {
    Stray,
    /// Named like a live replica, but the broker is not assigned that partition there.
    Orphan,
    /// A `-future` folder that belongs to no running move.
    Future,
    Delete,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Topic {
    pub name: String,
    /// In Kafka's own spelling, base64url. A re-created topic gets a new one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_isr: Option<usize>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub internal: bool,
    /// Its lists of throttled replicas that are not empty, by Kafka's names.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub throttles: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keeping: Option<Keeping>,
    pub partitions: Vec<Partition>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<Box<History>>,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    pub id: i32,
    pub leader: Option<BrokerId>,
    pub isr: Vec<BrokerId>,
    /// In Kafka's order. During a move it holds those being added and those being removed.
    pub replicas: Vec<Replica>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub adding: Vec<BrokerId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removing: Vec<BrokerId>,
    /// Eligible leader replicas.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub elr: Vec<BrokerId>,
    /// Only an agent can see these. Boxed, since a snapshot may hold a million partitions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub writes: Option<Box<Writes>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Replica {
    pub broker: BrokerId,
    pub log_dir: Option<LogDir>,
    /// What removing it frees.
    pub bytes: Option<Bytes>,
    /// Kafka's own figure, which leaves out indexes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log_bytes: Option<Bytes>,
    /// Where it is going, during a move between its broker's own log dirs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub future_log_dir: Option<LogDir>,
    /// How much of that move has arrived.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub future_bytes: Option<Bytes>,
}

impl Snapshot {
    pub const VERSION: u64 = 1;
    /// About seven times the file of a cluster with three million replicas.
    pub const LARGEST_FILE: Bytes = Bytes::gib(2);

    pub fn from_json(text: &str) -> Result<Self, FormatError> {
        let snapshot: Self = FORMAT.parse(text)?;
        FORMAT.accept_version(snapshot.version)?;
        snapshot.validated().map_err(|contradiction| FORMAT.malformed(contradiction))
    }

    /// Sorts it, so that the order of the input never reaches a plan, or names what it contradicts itself on.
    pub fn validated(mut self) -> Result<Self, String> {
        self.brokers.sort_by_key(|broker| broker.id);
        for broker in &mut self.brokers {
            broker.rack.take_if(|rack| rack.is_empty());
            broker.disks.iter_mut().for_each(|disk| disk.log_dirs.sort());
            broker.disks.sort_by(|a, b| a.log_dirs.cmp(&b.log_dirs));
        }
        self.topics.sort_by(|a, b| a.name.cmp(&b.name));
        for topic in &mut self.topics {
            topic.partitions.sort_by_key(|partition| partition.id);
            if let Some(history) = &mut topic.history {
                history.validate().map_err(|fault| format!("topic {:?} {fault}", topic.name))?;
            }
        }
        consistency::verify(&self)?;
        Ok(self)
    }

    pub fn broker(&self, id: BrokerId) -> Option<&Broker> {
        self.brokers.binary_search_by_key(&id, |broker| broker.id).ok().map(|index| &self.brokers[index])
    }

    pub fn is_alive(&self, id: BrokerId) -> bool {
        self.broker(id).is_some_and(|broker| broker.alive)
    }

    pub fn topic(&self, name: &str) -> Option<&Topic> {
        self.topic_position(name).map(|index| &self.topics[index])
    }

    pub fn topic_position(&self, name: &str) -> Option<usize> {
        self.topics.binary_search_by(|topic| topic.name.as_str().cmp(name)).ok()
    }

    pub fn partition(&self, name: &TopicPartition) -> Option<&Partition> {
        self.topic(&name.topic)?.partition(name.partition)
    }

    pub fn partitions(&self) -> impl Iterator<Item = (&Topic, &Partition)> {
        self.topics.iter().flat_map(|topic| topic.partitions.iter().map(move |partition| (topic, partition)))
    }
}

impl Broker {
    /// The keys of `throttles`.
    pub const THROTTLES: [&str; 3] = [
        "leader.replication.throttled.rate",
        "follower.replication.throttled.rate",
        "replica.alter.log.dirs.io.max.bytes.per.second",
    ];

    pub fn log_dirs(&self) -> impl Iterator<Item = &LogDir> {
        self.disks.iter().flat_map(|disk| &disk.log_dirs)
    }

    pub fn disk_of(&self, log_dir: &LogDir) -> Option<&Disk> {
        self.disks.iter().find(|disk| disk.log_dirs.contains(log_dir))
    }
}

impl Disk {
    /// The log dirs that may be given a replica.
    pub fn open_dirs(&self) -> impl Iterator<Item = &LogDir> {
        self.log_dirs.iter().filter(|dir| !self.cordoned_dirs.contains(dir) && !self.offline_dirs.contains(dir))
    }

    pub fn is_offline(&self) -> bool {
        self.log_dirs.iter().all(|dir| self.offline_dirs.contains(dir))
    }
}

impl Topic {
    /// The keys of `throttles`.
    pub const THROTTLES: [&str; 2] =
        ["leader.replication.throttled.replicas", "follower.replication.throttled.replicas"];

    pub fn partition(&self, id: i32) -> Option<&Partition> {
        self.partitions.binary_search_by_key(&id, |partition| partition.id).ok().map(|index| &self.partitions[index])
    }
}

impl Partition {
    pub fn brokers(&self) -> impl Iterator<Item = BrokerId> {
        self.replicas.iter().map(|replica| replica.broker)
    }

    pub fn replica(&self, broker: BrokerId) -> Option<&Replica> {
        self.replicas.iter().find(|replica| replica.broker == broker)
    }

    /// Whether it is moving between brokers.
    pub fn is_reassigning(&self) -> bool {
        !self.adding.is_empty() || !self.removing.is_empty()
    }

    /// Whether it is moving between brokers, or between a broker's own log dirs.
    pub fn is_moving(&self) -> bool {
        self.is_reassigning() || self.replicas.iter().any(|replica| replica.future_log_dir.is_some())
    }

    /// A replica that a move is still adding does not make it so.
    pub fn is_under_replicated(&self) -> bool {
        self.brokers().any(|broker| !self.isr.contains(&broker) && !self.adding.contains(&broker))
    }

    /// The size of a new replica, which is a copy of the leader's.
    pub fn copy_bytes(&self) -> Option<Bytes> {
        self.replica(self.leader?)?.copy_bytes()
    }
}

impl Replica {
    /// A replica of which only the broker is known.
    pub fn on(broker: BrokerId) -> Self {
        Self { broker, log_dir: None, bytes: None, log_bytes: None, future_log_dir: None, future_bytes: None }
    }

    /// What copying this replica transfers.
    pub fn copy_bytes(&self) -> Option<Bytes> {
        self.log_bytes.or(self.bytes)
    }
}
