//! Makes, fills and inspects topics through librdkafka.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use ballast_formats::units::Bytes;
use futures::executor::block_on;
use futures::future::try_join_all;
use rdkafka::ClientConfig;
use rdkafka::admin::{
    AdminClient, AdminOptions, AlterConfig, ConfigSource, NewTopic, ResourceSpecifier, TopicReplication, TopicResult,
};
use rdkafka::client::DefaultClientContext;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::metadata::Metadata;
use rdkafka::producer::{FutureProducer, FutureRecord};

use crate::recipe::BrokerId;
use crate::wait::{PATIENCE, keep_trying, retry_for, wait_until};
use crate::zookeeper;

pub const SHARED_TOPIC: &str = "__ballast";

/// Short, so that a wait for a broker that is starting soon notices if it has ended instead.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
/// Time enough for a change to reach every broker.
const SPREADING: Duration = Duration::from_secs(3);
/// One record fills one fetch, and a whole number of them makes a mebibyte.
pub(crate) const RECORD_BYTES: usize = 64 << 10;

/// `topic-0`, as a replica's folder is named.
pub type PartitionName = String;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Placement {
    pub leader: Option<BrokerId>,
    pub replicas: Vec<BrokerId>,
    /// Sorted.
    pub isr: Vec<BrokerId>,
}

impl Placement {
    /// Led by the first of these replicas, with all of them in sync.
    pub fn healthy(replicas: &[BrokerId]) -> Self {
        Self { leader: replicas.first().copied(), replicas: replicas.to_vec(), isr: sorted(replicas.to_vec()) }
    }
}

pub struct Client {
    pub(crate) config: ClientConfig,
    pub(crate) admin: AdminClient<DefaultClientContext>,
    /// ZooKeeper's address, if the brokers are too old to show their throttle rates.
    pub(crate) old_zookeeper: Option<SocketAddr>,
}

impl Client {
    pub(crate) fn new(bootstrap_server: &str) -> Result<Self> {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", bootstrap_server).set("allow.auto.create.topics", "false");
        config.set("reconnect.backoff.max.ms", "200");
        Ok(Self { admin: config.create()?, config, old_zookeeper: None })
    }

    /// For a producer or consumer of one's own.
    pub fn config(&self) -> ClientConfig {
        self.config.clone()
    }

    pub(crate) fn cluster_id(&self) -> Result<String> {
        self.admin.inner().fetch_cluster_id(PATIENCE).context("the cluster gives no id")
    }

    fn metadata(&self, timeout: Duration) -> Result<Metadata> {
        Ok(self.admin.inner().fetch_metadata(None, timeout)?)
    }

    pub(crate) fn live_brokers(&self) -> Result<Vec<BrokerId>> {
        Ok(sorted(self.metadata(PROBE_TIMEOUT)?.brokers().iter().map(|broker| broker.id()).collect()))
    }

    pub fn topics(&self) -> Result<Vec<String>> {
        Ok(sorted(self.metadata(PATIENCE)?.topics().iter().map(|topic| topic.name().to_owned()).collect()))
    }

    /// Without Ballast's own topic, which its first run creates.
    pub fn placements(&self) -> Result<BTreeMap<PartitionName, Placement>> {
        let mut placements = self.all_placements()?;
        placements.remove(&format!("{SHARED_TOPIC}-0"));
        Ok(placements)
    }

    pub fn all_placements(&self) -> Result<BTreeMap<PartitionName, Placement>> {
        let mut placements = BTreeMap::new();
        for topic in self.metadata(PATIENCE)?.topics() {
            for partition in topic.partitions() {
                let placement = Placement {
                    leader: Some(partition.leader()).filter(|id| *id >= 0),
                    replicas: partition.replicas().to_vec(),
                    isr: sorted(partition.isr().to_vec()),
                };
                placements.insert(format!("{}-{}", topic.name(), partition.id()), placement);
            }
        }
        Ok(placements)
    }

    /// Creates a topic with these replicas for each partition, and writes that much to each.
    pub fn create_topic(&self, topic: &str, partitions: &[(&[BrokerId], Bytes)]) -> Result<()> {
        self.create_stamped_topic(topic, partitions, &[], |_, _| None)
    }

    pub fn create_empty_topic(&self, topic: &str, replicas: &[Vec<BrokerId>], settings: &[(&str, &str)]) -> Result<()> {
        let partitions: Vec<_> = replicas.iter().map(|replicas| (&replicas[..], Bytes::ZERO)).collect();
        self.create_stamped_topic(topic, &partitions, settings, |_, _| None)
    }

    /// `stamp` gives a record's time from its offset and its partition's size.
    pub(crate) fn create_stamped_topic(
        &self,
        topic: &str,
        partitions: &[(&[BrokerId], Bytes)],
        settings: &[(&str, &str)],
        stamp: impl Fn(u64, Bytes) -> Option<i64>,
    ) -> Result<()> {
        let assignment: Vec<_> = partitions.iter().map(|(replicas, _)| *replicas).collect();
        let new = NewTopic::new(topic, assignment.len().try_into()?, TopicReplication::Variable(&assignment));
        let new = NewTopic { config: settings.to_vec(), ..new };
        let mut results = Vec::new();
        // Under ZooKeeper, a deleted topic keeps its name for a while after it has gone from sight.
        wait_until("the topic's name is free", || {
            results = block_on(self.admin.create_topics([&new], &AdminOptions::new()))?;
            Ok(!matches!(results[..], [Err((_, RDKafkaErrorCode::TopicAlreadyExists))]))
        })?;
        all_succeeded(results)?;
        wait_until("the new topic is known", || Ok(self.topics()?.iter().any(|name| name == topic)))?;
        self.fill(topic, partitions.iter().map(|(_, size)| *size), stamp)
            .with_context(|| format!("cannot fill {topic}"))
    }

    /// Writes this much more to each of a topic's first `partitions`.
    pub fn append(&self, topic: &str, partitions: usize, size: Bytes) -> Result<()> {
        self.fill(topic, std::iter::repeat_n(size, partitions), |_, _| None)
    }

    /// Returns once every in-sync replica has the records.
    fn fill(
        &self,
        topic: &str,
        sizes: impl Iterator<Item = Bytes>,
        stamp: impl Fn(u64, Bytes) -> Option<i64>,
    ) -> Result<()> {
        let mut config = self.config.clone();
        config.set("acks", "all").set("batch.num.messages", "1").set("topic.metadata.refresh.interval.ms", "500");
        // A retry must not reorder the records, whose times go with their offsets.
        config.set("max.in.flight.requests.per.connection", "1");
        config.set("message.timeout.ms", PATIENCE.as_millis().to_string());
        let producer: FutureProducer = config.create()?;
        let payload = vec![b'x'; RECORD_BYTES];
        let mut deliveries = Vec::new();
        for (partition, size) in (0..).zip(sizes) {
            for offset in 0..size.0 / RECORD_BYTES as u64 {
                // A compacted topic takes no record without a key.
                let record = FutureRecord::to(topic).partition(partition).key("").payload(&payload);
                let record = FutureRecord { timestamp: stamp(offset, size), ..record };
                deliveries.push(producer.send_result(record).map_err(|(error, _)| error)?);
            }
        }
        for delivery in block_on(try_join_all(deliveries))? {
            delivery.map_err(|(error, _)| error)?;
        }
        Ok(())
    }

    pub fn delete_topics(&self, topics: &[&str]) -> Result<()> {
        if !topics.is_empty() {
            all_succeeded(block_on(self.admin.delete_topics(topics, &AdminOptions::new()))?)?;
        }
        wait_until("the topics are gone", || Ok(!self.topics()?.iter().any(|name| topics.contains(&name.as_str()))))
    }

    /// A KRaft broker that restarts may replay a topic's settings and its deletion in one batch. It then keeps the
    /// settings, and shows them on the next topic of that name. So they are removed first.
    pub(crate) fn remove_all_topics(&self) -> Result<()> {
        let topics = self.topics()?;
        for topic in &topics {
            if !self.dynamic_configs_of(ResourceSpecifier::Topic(topic))?.is_empty() {
                self.set_topic_configs(topic, &[])?;
            }
        }
        // Kafka 2.4 keeps its tool's request if the topic is deleted first, and the tool then takes no other.
        if let Some(at) = self.old_zookeeper {
            wait_until("the tool's moves have ended", || Ok(!zookeeper::has_reassignment(at)?))?;
        }
        self.delete_topics(&topics.iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// Replaces all of a broker's run-time settings.
    pub fn set_broker_configs(&self, broker: BrokerId, settings: &[(&str, &str)]) -> Result<()> {
        self.set_configs(ResourceSpecifier::Broker(broker), settings)
    }

    /// Replaces all of a topic's own settings.
    pub fn set_topic_configs(&self, topic: &str, settings: &[(&str, &str)]) -> Result<()> {
        self.set_configs(ResourceSpecifier::Topic(topic), settings)
    }

    /// rdkafka drops the error of a change that Kafka refuses, as it may just after a restart. So the change is sent
    /// until it shows, and each time through a new client, which may choose another broker.
    fn set_configs(&self, resource: ResourceSpecifier<'_>, settings: &[(&str, &str)]) -> Result<()> {
        let change = AlterConfig { specifier: resource, entries: settings.iter().copied().collect() };
        let expected = sorted(settings.iter().map(|(key, value)| format!("{resource:?} {key}={value}")).collect());
        keep_trying("the settings show", || {
            let client = Self { admin: self.config.create()?, config: self.config.clone(), ..*self };
            for result in block_on(client.admin.alter_configs([&change], &AdminOptions::new()))? {
                result.map_err(|(resource, code)| anyhow!("{resource:?}: {code}"))?;
            }
            retry_for(SPREADING, || {
                let shown = client.dynamic_configs_of(resource)?;
                ensure!(shown == expected, "Kafka shows {shown:?}, not {expected:?}");
                Ok(())
            })
        })
    }

    /// Every setting made at run time on a topic or a live broker, as `Broker(1) key=value`.
    pub fn dynamic_configs(&self) -> Result<Vec<String>> {
        let topics = Vec::from_iter(self.topics()?.into_iter().filter(|topic| topic != SHARED_TOPIC));
        let brokers = self.live_brokers()?.into_iter().map(ResourceSpecifier::Broker);
        let mut settings = Vec::new();
        // One at a time, since only a broker itself can describe its settings.
        for resource in brokers.chain(topics.iter().map(|topic| ResourceSpecifier::Topic(topic))) {
            settings.extend(self.dynamic_configs_of(resource)?);
        }
        Ok(sorted(settings))
    }

    fn dynamic_configs_of(&self, resource: ResourceSpecifier<'_>) -> Result<Vec<String>> {
        // A topic also shows what it inherits from whichever broker answers.
        let is_topic = matches!(resource, ResourceSpecifier::Topic(_));
        let own = if is_topic { ConfigSource::DynamicTopic } else { ConfigSource::DynamicBroker };
        let mut settings = Vec::new();
        for described in block_on(self.admin.describe_configs([&resource], &AdminOptions::new()))? {
            let entries = described?.entries.into_iter();
            for entry in entries.filter(|entry| entry.source == own) {
                let value = match (entry.value, resource, self.old_zookeeper) {
                    (None, ResourceSpecifier::Broker(id), Some(at)) => zookeeper::broker_setting(at, id, &entry.name)?,
                    (value, ..) => value,
                };
                settings.push(format!("{resource:?} {}={}", entry.name, value.unwrap_or_default()));
            }
        }
        Ok(sorted(settings))
    }
}

fn all_succeeded(results: Vec<TopicResult>) -> Result<()> {
    results.into_iter().try_for_each(|result| result.map(drop).map_err(|(topic, code)| anyhow!("{topic}: {code}")))
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}
