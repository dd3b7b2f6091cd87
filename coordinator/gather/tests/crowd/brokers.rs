//! Brokers that answer only what gathering asks, with the large answers encoded beforehand.

use std::sync::Arc;

use bytes::Bytes;
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::describe_configs_response::{DescribeConfigsResourceResult, DescribeConfigsResult};
use kafka_protocol::messages::describe_log_dirs_response::{
    DescribeLogDirsPartition, DescribeLogDirsResult, DescribeLogDirsTopic,
};
use kafka_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::{
    ApiKey, ApiVersionsResponse, BrokerId, DescribeConfigsRequest, DescribeConfigsResponse, DescribeLogDirsResponse,
    ListPartitionReassignmentsResponse, MetadataRequest, MetadataResponse, ResponseHeader, TopicName,
};
use kafka_protocol::protocol::{Decodable, Encodable, decode_request_header_from_buffer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{CLUSTER_ID, DISK_BYTES, LOG_BYTES, LOG_DIR, PARTITIONS_PER_TOPIC, Shape, listen, topic_of};

const METADATA_VERSION: i16 = 12;
const LOG_DIRS_VERSION: i16 = 4;
const APIS: [(ApiKey, i16); 4] = [
    (ApiKey::Metadata, METADATA_VERSION),
    (ApiKey::DescribeLogDirs, LOG_DIRS_VERSION),
    (ApiKey::DescribeConfigs, 4),
    (ApiKey::ListPartitionReassignments, 0),
];
const TOPIC_CONFIGS: [(&str, &str); 6] = [
    ("min.insync.replicas", "2"),
    ("cleanup.policy", "delete"),
    ("retention.ms", "604800000"),
    ("retention.bytes", "-1"),
    ("segment.bytes", "1073741824"),
    ("segment.ms", "604800000"),
];

struct Answers {
    brokers: Bytes,
    topics: Bytes,
    log_dirs: Bytes,
}

/// Returns one broker's address.
pub(super) fn start(shape: Shape) -> String {
    let (listeners, ports): (Vec<_>, Vec<_>) = (0..shape.brokers).map(|_| listen()).unzip();
    let local = MetadataResponseBroker::default().with_host("127.0.0.1".into());
    let listed = (0..).zip(&ports).map(|(id, &port)| local.clone().with_node_id(BrokerId(id)).with_port(port.into()));
    let cluster = MetadataResponse::default().with_cluster_id(Some(CLUSTER_ID.into())).with_brokers(listed.collect());
    let cluster = cluster.with_controller_id(BrokerId(0));
    let brokers = encode(&cluster, METADATA_VERSION);
    let topics = encode(&cluster.with_topics(topics(shape)), METADATA_VERSION);
    for (broker, listener) in listeners.into_iter().enumerate() {
        let log_dirs = encode(&log_dirs(shape, broker), LOG_DIRS_VERSION);
        let answers = Arc::new(Answers { brokers: brokers.clone(), topics: topics.clone(), log_dirs });
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve(stream, Arc::clone(&answers)));
            }
        });
    }
    format!("127.0.0.1:{}", ports[0])
}

async fn serve(mut stream: TcpStream, answers: Arc<Answers>) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    loop {
        let mut request = vec![0; stream.read_u32().await.ok()? as usize];
        stream.read_exact(&mut request).await.ok()?;
        let mut request = Bytes::from(request);
        let asked = decode_request_header_from_buffer(&mut request).ok()?;
        let (key, version) = (ApiKey::try_from(asked.request_api_key).ok()?, asked.request_api_version);
        let header = ResponseHeader::default().with_correlation_id(asked.correlation_id);
        let (header, body) =
            (encode(&header, key.response_header_version(version)), answers.to(key, version, request)?);
        let length = ((header.len() + body.len()) as u32).to_be_bytes();
        stream.write_all(&[&length[..], &header].concat()).await.ok()?;
        stream.write_all(&body).await.ok()?;
    }
}

impl Answers {
    fn to(&self, key: ApiKey, version: i16, mut request: Bytes) -> Option<Bytes> {
        Some(match key {
            ApiKey::ApiVersions => {
                let apis = APIS.map(|(key, max)| ApiVersion::default().with_api_key(key as i16).with_max_version(max));
                encode(&ApiVersionsResponse::default().with_api_keys(apis.into()), version)
            }
            ApiKey::Metadata => match MetadataRequest::decode(&mut request, version).ok()?.topics {
                Some(_) => self.brokers.clone(),
                None => self.topics.clone(),
            },
            ApiKey::DescribeLogDirs => self.log_dirs.clone(),
            ApiKey::DescribeConfigs => {
                encode(&configs(DescribeConfigsRequest::decode(&mut request, version).ok()?), version)
            }
            ApiKey::ListPartitionReassignments => encode(&ListPartitionReassignmentsResponse::default(), version),
            _ => return None,
        })
    }
}

fn encode(message: &impl Encodable, version: i16) -> Bytes {
    let mut bytes = Vec::new();
    message.encode(&mut bytes, version).expect("a message that this version has");
    bytes.into()
}

fn topics(shape: Shape) -> Vec<MetadataResponseTopic> {
    let partition = |number: usize| {
        let holders: Vec<_> = shape.holders(number).map(|broker| BrokerId(broker as i32)).collect();
        MetadataResponsePartition::default()
            .with_partition_index((number % PARTITIONS_PER_TOPIC) as i32)
            .with_leader_id(holders[0])
            .with_isr_nodes(holders.clone())
            .with_replica_nodes(holders)
    };
    let topic = |first: usize| {
        let numbers = first..shape.partitions().min(first + PARTITIONS_PER_TOPIC);
        let named = MetadataResponseTopic::default().with_name(Some(TopicName(topic_of(first).into())));
        named.with_partitions(numbers.map(partition).collect())
    };
    (0..shape.partitions()).step_by(PARTITIONS_PER_TOPIC).map(topic).collect()
}

fn log_dirs(shape: Shape, broker: usize) -> DescribeLogDirsResponse {
    let held: Vec<_> = shape.held_by(broker).collect();
    let log = DescribeLogDirsPartition::default().with_partition_size(LOG_BYTES as i64);
    let topics = held.chunk_by(|a, b| a.0 == b.0).map(|run| {
        let logs = run.iter().map(|&(_, partition)| log.clone().with_partition_index(partition));
        DescribeLogDirsTopic::default().with_name(TopicName(run[0].0.clone().into())).with_partitions(logs.collect())
    });
    let dir = DescribeLogDirsResult::default()
        .with_log_dir(LOG_DIR.into())
        .with_total_bytes(DISK_BYTES as i64)
        .with_usable_bytes((DISK_BYTES - held.len() as u64 * LOG_BYTES) as i64);
    DescribeLogDirsResponse::default().with_results(vec![dir.with_topics(topics.collect())])
}

/// A broker gets a topic's settings too, which the client drops as unasked for.
fn configs(request: DescribeConfigsRequest) -> DescribeConfigsResponse {
    let configs = TOPIC_CONFIGS.map(|(key, value)| {
        DescribeConfigsResourceResult::default().with_name(key.into()).with_value(Some(value.into()))
    });
    let results = request.resources.into_iter().map(|asked| {
        let result = DescribeConfigsResult::default().with_resource_type(asked.resource_type);
        result.with_resource_name(asked.resource_name).with_configs(configs.to_vec())
    });
    DescribeConfigsResponse::default().with_results(results.collect())
}
