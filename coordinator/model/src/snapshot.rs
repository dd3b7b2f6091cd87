//! A cluster at one moment: all that planning and checking may know about it.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Constraint;
use crate::Contradiction;
use crate::Reads;
use crate::file::{Format, FormatError};
use crate::{
    BrokerId, Bytes, DeletedFiles, Disk, FollowerWatch, History, Keeping, LogDir, Site, Tier, TopicPartition, Writes,
    configs, consistency,
};

const FORMAT: Format =
    Format { kind: "snapshot", version: Snapshot::VERSION, remake: "take a new one with `ballast snapshot`" };

/// Kafka's default for `log.segment.delete.delay.ms`, and for a topic's `file.delete.delay.ms`.
pub const DELETION_DELAY: Duration = Duration::from_secs(60);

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
    /// The controller did not answer, so the moves under way are unknown. Nothing may be planned from it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub controller_silent: bool,
    /// The topics that were asked for by name, and that Kafka refuses to describe. Sorted.
    #[serde(skip)]
    pub hidden_topics: Vec<String>,
    /// The moves that the controller lists and `topics` do not show, as when ACLs hide their topics.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hidden_moves: Vec<HiddenMove>,
    /// None unless gathering was asked to look for stuck followers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follower_watch: Option<FollowerWatch>,
    /// What could not be seen, or was seen second-hand, when it was taken.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HiddenMove {
    #[serde(flatten)]
    pub name: TopicPartition,
    /// Those being added and removed too.
    pub replicas: Vec<BrokerId>,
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
    /// Its `log.segment.delete.delay.ms`, if that could be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletion_delay_ms: Option<u64>,
    /// Its `follower.fetch.last.tiered.offset.enable`: a new replica fetches only what is not in remote storage.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skips_uploaded: bool,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Topic {
    pub name: String,
    /// In Kafka's own spelling, base64url. A re-created topic gets a new one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_isr: Option<usize>,
    /// Only Confluent Server has these.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub constraint: Option<Box<Constraint>>,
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
    /// Confluent Server's replicas that are healthy out of the ISR.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub observers: Vec<BrokerId>,
    /// From an agent, or else estimated from Kafka's offsets. Boxed, since a snapshot may hold a million partitions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub writes: Option<Box<Writes>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reads: Option<Box<Reads>>,
    /// None unless its topic is tiered and its leader answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tier: Option<Box<Tier>>,
    /// Its topic is tiered, but those offsets are unknown.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tier_unread: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Replica {
    pub broker: BrokerId,
    pub log_dir: Option<LogDir>,
    /// What removing it frees.
    pub bytes: Option<Bytes>,
    /// The part of `bytes` that is `.deleted` files about to go. Its disk's `deleted_files` count them too.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub freeing_bytes: Bytes,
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
        snapshot.validated().map_err(|contradiction| FORMAT.malformed(contradiction.to_string()))
    }

    /// Sorts it, so that the order of the input never reaches a plan, or names what it contradicts itself on.
    pub fn validated(mut self) -> Result<Self, Contradiction> {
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
                history.validate().map_err(|fault| Contradiction::Topic(topic.name.clone(), fault))?;
            }
        }
        consistency::verify(&self)?;
        self.count_deleted_files_in_histories();
        Ok(self)
    }

    /// An older agent tells of `.deleted` files only along with a topic's segments, and without their age. Files of
    /// unknown age count as about to go.
    pub fn count_deleted_files_in_histories(&mut self) {
        let mut found: BTreeMap<(usize, usize), Bytes> = BTreeMap::new();
        let uncounted_disk = |replica: &Replica| {
            let broker = self.brokers.binary_search_by_key(&replica.broker, |broker| broker.id).ok()?;
            let (disks, log_dir) = (&self.brokers[broker].disks, replica.log_dir.as_ref()?);
            let disk = disks.iter().position(|disk| disk.log_dirs.contains(log_dir) && disk.deleted_files.is_none())?;
            Some((broker, disk))
        };
        for Topic { history, partitions, .. } in &mut self.topics {
            let Some(history) = history else { continue };
            for partition in partitions {
                let logs = history.partition(partition.id).into_iter().flat_map(|history| &history.logs);
                for log in logs.filter(|log| log.deleted_bytes > Bytes::ZERO) {
                    let replica = partition.replicas.iter_mut().find(|replica| replica.broker == log.broker);
                    let Some((disk, replica)) = replica.and_then(|it| Some((uncounted_disk(it)?, it))) else {
                        continue;
                    };
                    replica.freeing_bytes = log.deleted_bytes;
                    *found.entry(disk).or_default() += log.deleted_bytes;
                }
            }
        }
        for ((broker, disk), bytes) in found {
            self.brokers[broker].disks[disk].deleted_files = Some(DeletedFiles { bytes, freeing_bytes: bytes });
        }
    }

    pub fn broker(&self, id: BrokerId) -> Option<&Broker> {
        self.brokers.binary_search_by_key(&id, |broker| broker.id).ok().map(|index| &self.brokers[index])
    }

    /// The ISR, without the dead brokers that Kafka can still list in it.
    pub fn in_sync(&self, partition: &Partition) -> impl Iterator<Item = BrokerId> {
        partition.isr.iter().copied().filter(|&broker| self.is_alive(broker))
    }

    /// Whether Kafka may count on this replica to hold every acknowledged message.
    pub fn may_rely_on(&self, partition: &Partition, broker: BrokerId) -> bool {
        partition.isr.contains(&broker) || partition.elr.contains(&broker) || self.elr_unknown
    }

    /// The live brokers without a rack, if another has one. A dead broker's rack is unknown before Kafka 4.0.
    pub fn brokers_without_a_rack(&self) -> Vec<BrokerId> {
        let live = || self.brokers.iter().filter(|broker| broker.alive);
        let any_has_one = live().any(|broker| broker.rack.is_some());
        live().filter(|broker| any_has_one && broker.rack.is_none()).map(|broker| broker.id).collect()
    }

    pub fn is_alive(&self, id: BrokerId) -> bool {
        self.broker(id).is_some_and(|broker| broker.alive)
    }

    /// The brokers that are down and hold no replica. A snapshot that lacks some topics cannot tell, and names none.
    pub fn retired_brokers(&self) -> Vec<BrokerId> {
        let mut retired: Vec<_> = self.brokers.iter().filter(|it| !it.alive).map(|it| it.id).collect();
        let hides_topics = self.brokers.iter().any(Broker::holds_hidden_topics);
        if retired.is_empty() || self.topics.is_empty() || hides_topics {
            return Vec::new();
        }
        for (_, partition) in self.partitions() {
            retired.retain(|&id| partition.replica(id).is_none());
        }
        retired
    }

    /// Those of `sites` that exist, on brokers that are up.
    pub fn live_sites(&self, sites: &[Site]) -> Vec<Site> {
        let has = |broker: &Broker, site: &Site| site.log_dir.as_ref().is_none_or(|dir| broker.disk_of(dir).is_some());
        sites
            .iter()
            .filter(|site| self.broker(site.broker).is_some_and(|it| it.alive && has(it, site)))
            .cloned()
            .collect()
    }

    pub fn topic(&self, name: &str) -> Option<&Topic> {
        self.topic_position(name).map(|index| &self.topics[index])
    }

    pub fn hides(&self, topic: &str) -> bool {
        self.hidden_topics.binary_search_by(|hidden| hidden.as_str().cmp(topic)).is_ok()
    }

    /// The same moment of the same cluster, with only these, which are sorted.
    pub fn with(&self, brokers: Vec<Broker>, topics: Vec<Topic>) -> Self {
        let (hidden_topics, warnings) = (Vec::new(), Vec::new());
        Self {
            brokers,
            topics,
            cluster_id: self.cluster_id.clone(),
            hidden_topics,
            hidden_moves: Vec::new(),
            follower_watch: None,
            warnings,
            ..*self
        }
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

    pub fn topic_and_partition(&self, name: &TopicPartition) -> Option<(&Topic, &Partition)> {
        let topic = self.topic(&name.topic)?;
        Some((topic, topic.partition(name.partition)?))
    }
}

impl Broker {
    /// The keys of `throttles`.
    pub const THROTTLES: [&str; 3] = [configs::LEADER_RATE, configs::FOLLOWER_RATE, configs::LOG_DIR_RATE];

    pub fn log_dirs(&self) -> impl Iterator<Item = &LogDir> {
        self.disks.iter().flat_map(|disk| &disk.log_dirs)
    }

    pub fn disk_of(&self, log_dir: &LogDir) -> Option<&Disk> {
        self.disks.iter().find(|disk| disk.log_dirs.contains(log_dir))
    }

    /// How long a removed replica goes on taking up space.
    pub fn deletion_delay(&self) -> Duration {
        self.deletion_delay_ms.map_or(DELETION_DELAY, Duration::from_millis)
    }

    pub fn holds_hidden_topics(&self) -> bool {
        self.disks.iter().any(|disk| !disk.unlisted.is_empty())
    }

    pub fn has_offline_dir(&self) -> bool {
        self.disks.iter().any(|disk| !disk.offline_dirs.is_empty())
    }
}

impl Topic {
    /// The keys of `throttles`.
    pub const THROTTLES: [&str; 2] = [configs::LEADER_REPLICAS, configs::FOLLOWER_REPLICAS];

    pub fn partition(&self, id: i32) -> Option<&Partition> {
        self.partitions.binary_search_by_key(&id, |partition| partition.id).ok().map(|index| &self.partitions[index])
    }

    /// Only Kafka's own topics carry its flag, but by custom two underscores mark those of other systems too.
    pub fn is_internal(&self) -> bool {
        self.internal || self.name.starts_with("__")
    }

    /// False too if its settings are unknown.
    pub fn is_compacted(&self) -> bool {
        self.keeping.as_ref().is_some_and(|keeping| keeping.compacted)
            || self.history.as_ref().is_some_and(|history| history.cleanup_policy.contains("compact"))
    }

    /// Whether it holds state and not a stream: lower retention would take the latest values of its keys, or
    /// Kafka's own records.
    pub fn holds_state(&self) -> bool {
        self.is_internal() || self.is_compacted()
    }

    /// The further room that a new replica of this size may need for a while. It is cleaned again from the start, and
    /// what the cleaner replaces stays on the disk for the deletion delay.
    pub fn cleaner_room(&self, size: Bytes) -> Bytes {
        /// About what a cleaner thread writes in Kafka's default delay of a minute.
        const MOST: Bytes = Bytes::gib(8);
        if self.is_compacted() { size.min(MOST) } else { Bytes::ZERO }
    }

    /// Whether it was deleted and created again since it had that id. Without both ids that cannot be told.
    pub fn is_recreated_since(&self, earlier_id: Option<&str>) -> bool {
        earlier_id.zip(self.id.as_deref()).is_some_and(|(then, now)| then != now)
    }
}

impl Partition {
    pub fn brokers(&self) -> impl Iterator<Item = BrokerId> {
        self.replicas.iter().map(|replica| replica.broker)
    }

    /// Its brokers once any move in flight has ended.
    pub fn settled_brokers(&self) -> impl Iterator<Item = BrokerId> {
        self.brokers().filter(|broker| !self.removing.contains(broker))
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

    /// The replicas that should be in sync and are not. An observer is none, nor is one that a move is still adding.
    pub fn lagging(&self) -> impl Iterator<Item = BrokerId> {
        self.brokers().filter(|id| !self.isr.contains(id) && !self.adding.contains(id) && !self.observers.contains(id))
    }

    pub fn is_under_replicated(&self) -> bool {
        self.lagging().next().is_some()
    }

    /// The size of a new replica, which is a copy of the leader's.
    pub fn copy_bytes(&self) -> Option<Bytes> {
        self.replica(self.leader?)?.copy_bytes()
    }
}

impl Replica {
    /// A replica of which only the broker is known.
    pub fn on(broker: BrokerId) -> Self {
        Self {
            broker,
            log_dir: None,
            bytes: None,
            freeing_bytes: Bytes::ZERO,
            log_bytes: None,
            future_log_dir: None,
            future_bytes: None,
        }
    }

    /// What removing it frees, beyond what is about to go anyway.
    pub fn lasting_bytes(&self) -> Option<Bytes> {
        self.bytes.map(|bytes| bytes.saturating_sub(self.freeing_bytes))
    }

    /// What copying this replica transfers.
    pub fn copy_bytes(&self) -> Option<Bytes> {
        self.log_bytes.or_else(|| self.lasting_bytes())
    }

    /// Its log dir once any move between its broker's log dirs has ended.
    pub fn settled_dir(&self) -> Option<&LogDir> {
        self.future_log_dir.as_ref().or(self.log_dir.as_ref())
    }
}

fn is_zero(bytes: &Bytes) -> bool {
    *bytes == Bytes::ZERO
}
