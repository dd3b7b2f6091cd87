//! Brokers, topics, and who holds and leads each partition.

use std::collections::BTreeMap;

use ballast_model::{BrokerId, TopicPartition};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_topic_partitions_request::{Cursor, TopicRequest};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::{
    self as wire, DescribeClusterRequest, DescribeTopicPartitionsRequest, MetadataRequest, MetadataResponse, TopicName,
};
use kafka_protocol::protocol::StrBytes;

use crate::action::Right;
use crate::client::{Call, Route};
use crate::{Address, Client, Code, Error, Fault};

/// Every page repeats the list of topics, so the list is kept short.
const TOPICS_PER_ELR_REQUEST: usize = 500;

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Cluster {
    pub id: Option<String>,
    pub brokers: Vec<BrokerInfo>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BrokerInfo {
    pub id: BrokerId,
    /// As advertised for the listener that the client came in by.
    pub address: Address,
    pub rack: Option<String>,
    pub alive: bool,
}

/// One broker's view, which may lag behind the controller's.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Metadata {
    /// Holds the live brokers only.
    pub cluster: Cluster,
    pub topics: Vec<TopicInfo>,
    /// The topics that it would not describe, as when ACLs hide them.
    pub refused: BTreeMap<String, Code>,
}

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct TopicInfo {
    pub name: String,
    /// In base64url, from Kafka 2.8.
    pub id: Option<String>,
    pub internal: bool,
    pub partitions: Vec<PartitionInfo>,
}

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct PartitionInfo {
    pub id: i32,
    pub leader: Option<BrokerId>,
    pub replicas: Vec<BrokerId>,
    pub isr: Vec<BrokerId>,
}

impl Metadata {
    pub fn refusal(&self) -> Option<Error> {
        self.refused.values().next().map(|&code| Error::Refused { action: Right::Describe.to("describe topics"), code })
    }
}

impl TopicInfo {
    pub fn has_short_isr(&self) -> bool {
        self.partitions.iter().any(|partition| partition.isr.len() < partition.replicas.len())
    }
}

impl Client {
    /// Describes all topics, or the named ones. A topic that does not exist is left out, and is never created.
    pub async fn metadata(&self, topics: Option<&[String]>) -> Result<Metadata, Error> {
        let metadata = self.metadata_where_allowed(topics).await?;
        metadata.refusal().map_or(Ok(metadata), Err)
    }

    /// The same, except that a topic that is refused is no error.
    pub async fn metadata_where_allowed(&self, topics: Option<&[String]>) -> Result<Metadata, Error> {
        let action = Right::Describe.to("describe topics");
        let call = Call { action, route: Route::Any, request: &|_| request(topics), error_code: |it| it.error_code };
        let reply = self.read(call).await?;
        self.learn(&reply)?;
        let cluster = cluster_of(&reply);
        let (mut topics, mut refused) = (Vec::with_capacity(reply.topics.len()), BTreeMap::new());
        for topic in reply.topics {
            match Code::new(topic.error_code) {
                None => topics.extend(topic_of(topic)),
                Some(code) if code.means_no_topic() => {}
                Some(code) => refused.extend(topic.name.map(|name| (name.to_string(), code))),
            }
        }
        Ok(Metadata { cluster, topics, refused })
    }

    /// The live brokers and, from Kafka 4.0, those that are registered but down.
    pub async fn cluster(&self) -> Result<Cluster, Error> {
        let mut cluster = self.metadata(Some(&[])).await?.cluster;
        let described = self.read(Call {
            action: Right::Describe.to("describe the cluster"),
            route: Route::Any,
            request: &|version| DescribeClusterRequest::default().with_include_fenced_brokers(version >= 2),
            error_code: |reply| reply.error_code,
        });
        for broker in if_supported(described.await)?.iter().flat_map(|reply| &reply.brokers) {
            let id = BrokerId(broker.broker_id.0);
            if cluster.brokers.iter().all(|known| known.id != id) {
                let found = broker_of(broker.broker_id, &broker.host, broker.port, broker.rack.as_ref());
                cluster.brokers.push(BrokerInfo { alive: !broker.is_fenced, ..found });
            }
        }
        Ok(cluster)
    }

    /// The partitions of these topics that have eligible leader replicas. Empty where Kafka has no such thing.
    pub async fn eligible_leaders(&self, topics: &[String]) -> Result<BTreeMap<TopicPartition, Vec<BrokerId>>, Error> {
        self.eligible_leaders_by(Route::Any, topics).await
    }

    pub(crate) async fn eligible_leaders_by(
        &self,
        route: Route,
        topics: &[String],
    ) -> Result<BTreeMap<TopicPartition, Vec<BrokerId>>, Error> {
        let mut found = BTreeMap::new();
        for batch in topics.chunks(TOPICS_PER_ELR_REQUEST) {
            let mut cursor = None;
            loop {
                let next = self.eligible_leaders_page(route, batch, cursor.as_ref(), &mut found).await?;
                // Pages go in order of name and number, so a cursor that does not advance would never end.
                if next.is_some() && next <= cursor {
                    let code = Code(ResponseError::UnknownServerError);
                    return Err(Error::Refused {
                        action: Right::Describe.to("turn to the next page of partitions"),
                        code,
                    });
                }
                cursor = next;
                if cursor.is_none() {
                    break;
                }
            }
        }
        Ok(found)
    }

    /// Returns where the next page starts.
    async fn eligible_leaders_page(
        &self,
        route: Route,
        topics: &[String],
        from: Option<&TopicPartition>,
        found: &mut BTreeMap<TopicPartition, Vec<BrokerId>>,
    ) -> Result<Option<TopicPartition>, Error> {
        let action = Right::Describe.to("describe eligible leader replicas");
        let request = |_| {
            let cursor = |from: &TopicPartition| {
                Cursor::default().with_topic_name(topic_name(&from.topic)).with_partition_index(from.partition)
            };
            DescribeTopicPartitionsRequest::default()
                .with_topics(topics.iter().map(|name| TopicRequest::default().with_name(topic_name(name))).collect())
                .with_cursor(from.map(cursor))
        };
        let reply = self.read(Call { action, route, request: &request, error_code: |_| 0 }).await;
        let Some(page) = if_supported(reply)? else { return Ok(None) };
        for topic in &page.topics {
            // A broker under ZooKeeper may offer the call and then disown it.
            let matters = |code: &Code| !code.means_no_topic() && code.0 != ResponseError::UnsupportedVersion;
            if let Some(code) = Code::new(topic.error_code).filter(matters) {
                return Err(Error::Refused { action, code });
            }
            let Some(name) = &topic.name else { continue };
            for partition in &topic.partitions {
                if let Some(elr) = partition.eligible_leader_replicas.as_ref().filter(|elr| !elr.is_empty()) {
                    found.insert(TopicPartition::new(name.as_str(), partition.partition_index), broker_ids(elr));
                }
            }
        }
        Ok(page.next_cursor.map(|next| TopicPartition::new(next.topic_name.as_str(), next.partition_index)))
    }
}

/// A broker too old to know the flag against creating topics cannot be sent this at all.
pub(crate) fn request(topics: Option<&[String]>) -> MetadataRequest {
    let named = |name: &String| MetadataRequestTopic::default().with_name(Some(topic_name(name)));
    MetadataRequest::default()
        .with_topics(topics.map(|topics| topics.iter().map(named).collect()))
        .with_allow_auto_topic_creation(false)
}

pub(crate) fn cluster_of(reply: &MetadataResponse) -> Cluster {
    let brokers = reply.brokers.iter().map(|it| broker_of(it.node_id, &it.host, it.port, it.rack.as_ref()));
    Cluster { id: reply.cluster_id.as_ref().map(StrBytes::to_string), brokers: brokers.collect() }
}

pub(crate) fn topic_name(name: &str) -> TopicName {
    TopicName(StrBytes::from_string(name.to_owned()))
}

pub(crate) fn broker_ids(ids: &[wire::BrokerId]) -> Vec<BrokerId> {
    ids.iter().map(|id| BrokerId(id.0)).collect()
}

fn if_supported<T>(reply: Result<T, Error>) -> Result<Option<T>, Error> {
    match reply {
        Err(Error::Broker { fault: Fault::Unsupported(_), .. }) => Ok(None),
        reply => reply.map(Some),
    }
}

fn broker_of(id: wire::BrokerId, host: &str, port: i32, rack: Option<&StrBytes>) -> BrokerInfo {
    let address = Address { host: host.to_owned(), port: u16::try_from(port).unwrap_or_default() };
    BrokerInfo { id: BrokerId(id.0), address, rack: rack.map(StrBytes::to_string), alive: true }
}

/// A partition's own error code is passed over: one with no leader still has usable replica lists.
pub(crate) fn topic_of(topic: MetadataResponseTopic) -> Option<TopicInfo> {
    let partitions = topic.partitions.iter().map(|partition| PartitionInfo {
        id: partition.partition_index,
        leader: (partition.leader_id.0 >= 0).then_some(BrokerId(partition.leader_id.0)),
        replicas: broker_ids(&partition.replica_nodes),
        isr: broker_ids(&partition.isr_nodes),
    });
    Some(TopicInfo {
        name: topic.name.as_ref()?.to_string(),
        id: (!topic.topic_id.is_nil()).then(|| URL_SAFE_NO_PAD.encode(topic.topic_id.as_bytes())),
        internal: topic.is_internal,
        partitions: partitions.collect(),
    })
}
