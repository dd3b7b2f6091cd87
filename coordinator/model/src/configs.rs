//! Kafka's names for the settings that a run may change.

pub const LEADER_RATE: &str = "leader.replication.throttled.rate";
pub const FOLLOWER_RATE: &str = "follower.replication.throttled.rate";
pub const LOG_DIR_RATE: &str = "replica.alter.log.dirs.io.max.bytes.per.second";

pub const LEADER_REPLICAS: &str = "leader.replication.throttled.replicas";
pub const FOLLOWER_REPLICAS: &str = "follower.replication.throttled.replicas";

pub const RETENTION_MS: &str = "retention.ms";
pub const RETENTION_BYTES: &str = "retention.bytes";
pub const LOCAL_RETENTION_MS: &str = "local.retention.ms";
pub const LOCAL_RETENTION_BYTES: &str = "local.retention.bytes";

/// Only read: how long a broker keeps a `-delete` folder, and a topic a `.deleted` file.
pub const FOLDER_DELETE_DELAY: &str = "log.segment.delete.delay.ms";
pub const FILE_DELETE_DELAY: &str = "file.delete.delay.ms";
