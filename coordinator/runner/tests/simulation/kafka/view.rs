//! What a client is told: moves and sizes as they are, and the rest as it was at `shown`.

use ballast_executor::{Key, Owner, Reading, RequestError, Setting, Value};
use ballast_model::{
    Broker, BrokerId, Bytes, Disk, Keeping, Partition, Replica, Snapshot, Tier, Topic, TopicPartition,
};
use jiff::Timestamp;

use super::retention::inherited;
use super::{Kafka, Millis};

impl Kafka {
    pub(crate) fn view(&self, wanted: Option<&[TopicPartition]>, shown: Millis) -> Snapshot {
        let (mut found, mut hidden_topics) = (Vec::<Topic>::new(), Vec::new());
        for (number, part) in self.parts.iter().enumerate() {
            let is_wanted = wanted.is_none_or(|wanted| wanted.contains(&part.name)) || part.meta.is_moving();
            let Some(id) = part.meta_at(shown).topic_id.filter(|_| is_wanted) else { continue };
            if self.hidden.contains(&part.name.topic) {
                hidden_topics.extend(wanted.map(|_| part.name.topic.clone()));
                continue;
            }
            if found.last().is_none_or(|topic| topic.name != part.name.topic) {
                let (name, id, min_isr) = (part.name.topic.clone(), Some(id.to_string()), Some(part.min_isr));
                let keeping = self.compacted.contains(&name).then(|| Keeping { compacted: true, ..Keeping::default() });
                found.push(Topic { name, id, min_isr, keeping, ..Topic::default() });
            }
            found.last_mut().expect("it was just added").partitions.push(self.partition(number, shown));
        }
        hidden_topics.dedup();
        Snapshot {
            version: Snapshot::VERSION,
            cluster_id: Some("model".to_owned()),
            taken_at: Timestamp::UNIX_EPOCH,
            brokers: self.brokers().map(|broker| self.broker(broker, shown)).collect(),
            topics: found,
            elr_unknown: false,
            controller_silent: false,
            hidden_topics,
            hidden_moves: Vec::new(),
            follower_watch: None,
            warnings: Vec::new(),
        }
    }

    /// Only a broker itself serves its settings.
    pub(crate) fn read(&self, owner: &Owner, shown: Millis) -> Reading {
        let keys: &[Key] = match owner {
            Owner::Broker(broker) if !self.is_up(*broker) => {
                return Reading::Failed(RequestError::Unavailable("connection refused".to_owned()));
            }
            Owner::Topic(name) if self.hidden.contains(name) => {
                return Reading::Failed(RequestError::Refused("TOPIC_AUTHORIZATION_FAILED".to_owned()));
            }
            Owner::Topic(name) if self.parts[self.parts_of(name)[0]].meta_at(shown).topic_id.is_none() => {
                return Reading::Gone;
            }
            Owner::Broker(_) => &Key::OF_BROKERS,
            Owner::Topic(_) => &[&Key::OF_TOPICS[..], &Key::OF_RETENTION].concat(),
        };
        let is_rate = matches!(owner, Owner::Broker(_));
        let value = |&key: &Key| match self.setting_at(&Setting { owner: owner.clone(), key }, shown) {
            Some(_) if is_rate && self.hides_rates => Some((key, Value::Hidden)),
            Some(value) => Some((key, Value::Set(value.to_owned()))),
            None if key.is_retention() => Some((key, Value::Inherited(inherited(key)))),
            None => Some((key, Value::Inherited(self.default_rate.filter(|_| is_rate)?.to_string()))),
        };
        Reading::Values(keys.iter().filter_map(value).collect())
    }

    fn answers(&self, broker: BrokerId) -> bool {
        self.is_up(broker) && !self.node(broker).unseen
    }

    fn broker(&self, id: BrokerId, shown: Millis) -> Broker {
        let disk = |(number, dir): (usize, &super::Dir)| Disk {
            log_dirs: vec![dir.path.clone()],
            capacity_bytes: (!dir.offline).then_some(Bytes(dir.capacity)),
            used_bytes: (!dir.offline).then(|| Bytes(self.used(id, number).min(dir.capacity))),
            offline_dirs: if dir.offline { vec![dir.path.clone()] } else { Vec::new() },
            ..Disk::default()
        };
        let node = self.node(id);
        let disks = if self.answers(id) { node.dirs.iter().enumerate().map(disk).collect() } else { Vec::new() };
        Broker {
            id,
            rack: node.rack.clone(),
            alive: !self.is_fenced(id, shown),
            disks,
            throttles: Default::default(),
            deletion_delay_ms: None,
            skips_uploaded: node.skips_uploaded,
        }
    }

    fn tier(&self, number: usize) -> Option<Tier> {
        let part = &self.parts[number];
        let log = self.serving(number, part.meta.leader.filter(|_| self.keeping.tiered.contains(&part.name.topic))?)?;
        Some(Tier {
            local_start_offset: log.base as i64,
            pending_upload_offset: part.pending_upload.unwrap_or(part.acknowledged) as i64,
            end_offset: part.acknowledged as i64,
        })
    }

    fn partition(&self, number: usize, shown: Millis) -> Partition {
        let part = &self.parts[number];
        let old = part.meta_at(shown);
        let brokers = if part.meta.is_moving() { &part.meta.replicas } else { &old.replicas };
        let replica = |&broker: &BrokerId| {
            let Some(log) = self.serving(number, broker).filter(|_| self.answers(broker)) else {
                return Replica::on(broker);
            };
            let dirs = &self.node(broker).dirs;
            let future = log.future.filter(|future| !dirs[future.dir].offline);
            Replica {
                broker,
                log_dir: Some(dirs[log.dir].path.clone()),
                bytes: Some(Bytes(log.bytes)),
                freeing_bytes: Bytes::ZERO,
                log_bytes: Some(Bytes(log.bytes)),
                future_log_dir: future.map(|future| dirs[future.dir].path.clone()),
                future_bytes: future.map(|future| Bytes(future.bytes)),
            }
        };
        Partition {
            writes: None,
            reads: None,
            tier: self.tier(number).map(Box::new),
            tier_unread: false,
            id: part.name.partition,
            leader: old.leader.filter(|leader| brokers.contains(leader)),
            isr: old.isr.iter().copied().filter(|broker| brokers.contains(broker)).collect(),
            replicas: brokers.iter().map(replica).collect(),
            adding: part.meta.adding.clone(),
            removing: part.meta.removing.clone(),
            elr: old.elr.clone(),
            observers: Vec::new(),
        }
    }
}
