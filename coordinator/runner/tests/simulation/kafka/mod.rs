//! A model of Kafka, with its traps. It knows nothing of the executor but the names of the settings.

mod brokers;
mod controller;
mod copying;
mod history;
mod retention;
mod view;

use std::collections::{BTreeMap, BTreeSet};

use ballast_executor::{Key, Owner, Setting};
use ballast_model::{BrokerId, LogDir, Place, Snapshot, TopicPartition};

pub(crate) use self::copying::Landing;
pub(crate) use self::retention::{Expiry, Group, HOUR, retention_of};
use self::retention::{Keeping, Records};

pub(crate) type Millis = u64;
pub(crate) const SECOND: Millis = 1000;
pub(crate) const MIB: u64 = 1 << 20;
/// All messages are this large, and every log is a prefix of its partition's messages, so a size is also a count.
pub(crate) const MESSAGE_BYTES: u64 = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Controller {
    ZooKeeper,
    KraftTo37,
    KraftTo42,
    KraftFrom43,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Actor {
    Ballast,
    Colleague,
}

pub(crate) struct Kafka {
    pub now: Millis,
    pub controller: Controller,
    pub nodes: Vec<Node>,
    pub parts: Vec<Part>,
    pub deletion_delay: Millis,
    /// How much unused throttle a broker saves up.
    pub burst: Millis,
    /// How long the controller takes to notice a death.
    pub session: Millis,
    /// As Kafka 2.4 does.
    pub hides_rates: bool,
    pub default_rate: Option<u64>,
    pub keeping: Keeping,
    /// The topics that ACLs hide. The controller still lists their moves.
    pub hidden: BTreeSet<String>,
    pub compacted: BTreeSet<String>,
    /// Every value that each setting has had.
    settings: BTreeMap<Setting, Vec<(Millis, Option<String>)>>,
}

#[derive(Default)]
pub(crate) struct Node {
    pub died_at: Option<Millis>,
    pub started_at: Millis,
    pub rack: Option<String>,
    pub dirs: Vec<Dir>,
    /// It serves, but says nothing of its disks.
    pub unseen: bool,
    /// Its new replicas fetch only what is not in remote storage.
    pub skips_uploaded: bool,
    /// The log dir asked for, by partition.
    pub wishes: BTreeMap<usize, usize>,
    /// For sending, receiving and copying between log dirs.
    rates: [Option<u64>; 3],
    credits: [i64; 3],
}

pub(crate) struct Dir {
    pub path: LogDir,
    pub capacity: u64,
    pub other: u64,
    /// Bytes a second, from outside Kafka.
    pub filling: u64,
    pub offline: bool,
    pub strays: u64,
    /// Folders that are deleted at a time.
    doomed: Vec<(Millis, u64)>,
    /// All that it ever gained from anything but Ballast's copies.
    pub foreign_bytes: u64,
    /// When something that no trend foretold last happened to it.
    pub surprised_at: Millis,
}

/// What the controller knows of a partition.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub(crate) struct Meta {
    /// None while the topic is deleted.
    pub topic_id: Option<u32>,
    pub replicas: Vec<BrokerId>,
    pub adding: Vec<BrokerId>,
    pub removing: Vec<BrokerId>,
    pub isr: Vec<BrokerId>,
    pub elr: Vec<BrokerId>,
    pub leader: Option<BrokerId>,
}

pub(crate) struct Part {
    pub name: TopicPartition,
    pub meta: Meta,
    history: Vec<(Millis, Meta)>,
    pub min_isr: usize,
    pub logs: Vec<Log>,
    pub records: Records,
    /// Bytes a second, from an `acks=all` producer.
    pub writes: u64,
    pub acknowledged: u64,
    pub lost_messages: u64,
    pub mover: Actor,
    /// Followers that fetch nothing.
    pub stuck: Vec<BrokerId>,
    /// After this many new leader epochs they fetch again.
    pub epochs_to_thaw: Option<u32>,
    /// The first offset that is not in remote storage. None if uploads keep up.
    pub pending_upload: Option<u64>,
    /// A bit for each broker in the topic's leader list, and in its follower list.
    listed: [u32; 2],
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Log {
    pub broker: BrokerId,
    pub dir: usize,
    /// The offset of its first segment.
    pub base: u64,
    pub bytes: u64,
    pub future: Option<Future>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Future {
    pub dir: usize,
    pub bytes: u64,
    pub mover: Actor,
}

impl Kafka {
    pub(crate) fn new(sketch: &Snapshot) -> Self {
        let dir = |disk: &ballast_model::Disk| Dir {
            path: disk.log_dirs[0].clone(),
            capacity: disk.capacity_bytes.unwrap_or_default().0,
            other: disk.used_bytes.unwrap_or_default().0,
            filling: 0,
            offline: false,
            strays: 0,
            doomed: Vec::new(),
            foreign_bytes: 0,
            surprised_at: 0,
        };
        let node = |broker: &ballast_model::Broker| Node {
            rack: broker.rack.clone(),
            dirs: broker.disks.iter().map(dir).collect(),
            ..Node::default()
        };
        let mut kafka = Self {
            now: 0,
            controller: Controller::KraftFrom43,
            nodes: sketch.brokers.iter().map(node).collect(),
            parts: Vec::new(),
            deletion_delay: 60 * SECOND,
            burst: SECOND,
            session: 2 * SECOND,
            hides_rates: false,
            default_rate: None,
            keeping: Keeping::default(),
            hidden: BTreeSet::new(),
            compacted: BTreeSet::new(),
            settings: BTreeMap::new(),
        };
        sketch.partitions().for_each(|(topic, partition)| kafka.add_part(&topic.name, partition));
        kafka
    }

    fn add_part(&mut self, topic: &str, partition: &ballast_model::Partition) {
        let bytes = partition.copy_bytes().unwrap_or_default().0;
        let mut logs = Vec::new();
        for replica in &partition.replicas {
            let place = Place { broker: replica.broker, log_dir: replica.log_dir.clone().expect("it is sketched") };
            let dir = self.dir_number(&place).expect("it is sketched");
            self.node_mut(replica.broker).dirs[dir].other -= bytes;
            logs.push(Log { broker: replica.broker, dir, base: 0, bytes, future: None });
        }
        let replicas: Vec<BrokerId> = partition.brokers().collect();
        let meta =
            Meta { topic_id: Some(1), isr: replicas.clone(), leader: partition.leader, replicas, ..Meta::default() };
        self.parts.push(Part {
            name: TopicPartition::new(topic, partition.id),
            history: vec![(0, meta.clone())],
            min_isr: logs.len().min(2),
            meta,
            logs,
            records: Records::default(),
            writes: 0,
            acknowledged: bytes,
            lost_messages: 0,
            mover: Actor::Colleague,
            stuck: Vec::new(),
            epochs_to_thaw: None,
            pending_upload: None,
            listed: [0; 2],
        });
    }

    pub(crate) fn brokers(&self) -> impl Iterator<Item = BrokerId> + use<> {
        (1..=self.nodes.len() as i32).map(BrokerId)
    }

    pub(crate) fn node(&self, broker: BrokerId) -> &Node {
        &self.nodes[broker.0 as usize - 1]
    }

    pub(crate) fn node_mut(&mut self, broker: BrokerId) -> &mut Node {
        &mut self.nodes[broker.0 as usize - 1]
    }

    pub(crate) fn is_up(&self, broker: BrokerId) -> bool {
        self.node(broker).died_at.is_none()
    }

    pub(crate) fn number(&self, name: &TopicPartition) -> usize {
        self.parts.iter().position(|part| part.name == *name).expect("plans name only sketched partitions")
    }

    pub(crate) fn dir_number(&self, place: &Place) -> Option<usize> {
        self.node(place.broker).dirs.iter().position(|dir| dir.path == place.log_dir)
    }

    /// The replica, if its broker is up and its log dir online.
    pub(crate) fn serving(&self, part: usize, broker: BrokerId) -> Option<&Log> {
        self.parts[part].log(broker).filter(|log| self.is_up(broker) && !self.node(broker).dirs[log.dir].offline)
    }

    pub(crate) fn used(&self, broker: BrokerId, dir: usize) -> u64 {
        let here = |log: &Log| {
            let future = log.future.filter(|future| future.dir == dir).map_or(0, |future| future.bytes);
            future + if log.dir == dir { log.bytes } else { 0 }
        };
        let logs: u64 = self.parts.iter().filter_map(|part| part.log(broker)).map(here).sum();
        let dir = &self.node(broker).dirs[dir];
        logs + dir.other + dir.strays + dir.doomed.iter().map(|&(_, bytes)| bytes).sum::<u64>()
    }

    pub(crate) fn setting(&self, setting: &Setting) -> Option<&str> {
        self.setting_at(setting, self.now)
    }

    pub(crate) fn setting_at(&self, setting: &Setting, time: Millis) -> Option<&str> {
        self.settings.get(setting)?.iter().rfind(|(since, _)| *since <= time)?.1.as_deref()
    }

    pub(crate) fn settings(&self) -> impl Iterator<Item = (&Setting, &str)> {
        self.settings.iter().filter_map(|(setting, values)| Some((setting, values.last()?.1.as_deref()?)))
    }

    pub(crate) fn set(&mut self, setting: &Setting, value: Option<&str>) {
        self.settings.entry(setting.clone()).or_default().push((self.now, value.map(str::to_owned)));
        let lane = match setting.key {
            Key::LeaderRate | Key::LeaderReplicas => 0,
            Key::FollowerRate | Key::FollowerReplicas => 1,
            Key::LogDirRate => 2,
            Key::RetentionMs | Key::RetentionBytes | Key::LocalRetentionMs | Key::LocalRetentionBytes => return,
        };
        match &setting.owner {
            Owner::Broker(id) => self.node_mut(*id).rates[lane] = value.map(|rate| rate.parse().expect("a number")),
            Owner::Topic(topic) => {
                for part in self.parts.iter_mut().filter(|part| part.name.topic == *topic) {
                    part.listed[lane] = listed_brokers(value, part.name.partition);
                }
            }
        }
    }
}

fn listed_brokers(list: Option<&str>, partition: i32) -> u32 {
    let bit = |entry: &str| {
        let (number, broker) = entry.split_once(':').expect("a list holds pairs, or `*` alone");
        u32::from(number.parse() == Ok(partition)) << broker.parse::<u32>().expect("a list holds no spaces")
    };
    match list {
        None => 0,
        Some("*") => u32::MAX,
        Some(list) => list.split(',').map(bit).fold(0, |all, bit| all | bit),
    }
}

impl Part {
    pub(crate) fn log(&self, broker: BrokerId) -> Option<&Log> {
        self.logs.iter().find(|log| log.broker == broker)
    }

    fn log_mut(&mut self, broker: BrokerId) -> Option<&mut Log> {
        self.logs.iter_mut().find(|log| log.broker == broker)
    }

    pub(crate) fn size(&self) -> u64 {
        self.acknowledged.saturating_sub(self.copied_from())
    }

    pub(crate) fn meta_at(&self, time: Millis) -> &Meta {
        &self.history.iter().rfind(|(since, _)| *since <= time).unwrap_or(&self.history[0]).1
    }

    pub(crate) fn is_moved_by(&self, actor: Actor) -> bool {
        self.meta.is_moving() && self.mover == actor
    }

    pub(crate) fn changes_dirs_for(&self, actor: Actor) -> bool {
        self.logs.iter().any(|log| log.future.is_some_and(|future| future.mover == actor))
    }
}

impl Meta {
    pub(crate) fn is_moving(&self) -> bool {
        !self.adding.is_empty() || !self.removing.is_empty()
    }
}

pub(crate) fn without(brokers: &[BrokerId], others: &[BrokerId]) -> Vec<BrokerId> {
    brokers.iter().copied().filter(|broker| !others.contains(broker)).collect()
}
