//! One filesystem of one broker, and what it holds besides its replicas.

use serde::{Deserialize, Serialize};

use crate::{BrokerId, Bytes, LogDir, Rate, TopicPartition};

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
    /// None unless an agent saw some.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deleted_files: Option<DeletedFiles>,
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

/// The `.deleted` files on a disk: segments that Kafka has dropped from their logs, and has yet to unlink. They are part
/// of the sizes of the folders that hold them.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeletedFiles {
    pub bytes: Bytes,
    /// Those in logs that the broker serves, and no older than twice their topic's deletion delay.
    pub freeing_bytes: Bytes,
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
    /// A `-delete` folder that has waited for over twice its broker's deletion delay, and so may never go.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub overdue: bool,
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

impl Disk {
    /// The log dirs that may be given a replica.
    pub fn open_dirs(&self) -> impl Iterator<Item = &LogDir> {
        self.log_dirs.iter().filter(|dir| !self.cordoned_dirs.contains(dir) && !self.offline_dirs.contains(dir))
    }

    pub fn is_offline(&self) -> bool {
        self.log_dirs.iter().all(|dir| self.offline_dirs.contains(dir))
    }

    /// All of its `.deleted` files that an agent saw, whatever their age.
    pub fn deleted_file_bytes(&self) -> Bytes {
        self.deleted_files.unwrap_or_default().bytes
    }

    /// What its broker is about to free, if it is alive.
    pub(crate) fn freeing_bytes(&self) -> Bytes {
        let folders = self.unassigned.iter().flat_map(|unassigned| &unassigned.leftovers);
        let going = folders
            .filter(|it| it.kind == LeftoverKind::Delete && !it.overdue && !self.offline_dirs.contains(&it.log_dir));
        going.filter_map(|folder| folder.bytes).sum::<Bytes>() + self.deleted_files.unwrap_or_default().freeing_bytes
    }

    /// Nothing is ever copied to a disk whose use is unknown, with `--capacity` or without.
    pub fn withhold_use(&mut self) {
        self.used_bytes = None;
        self.measured.get_or_insert_default().own_bytes = None;
    }
}
