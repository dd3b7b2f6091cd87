//! Creates, appends to and reads a topic of one partition. Each append is sent at most once.

use std::time::{SystemTime, UNIX_EPOCH};

use ballast_model::BrokerId;
use bytes::{Buf, Bytes, BytesMut};
use kafka_protocol::ResponseError::{
    LeaderNotAvailable, OffsetOutOfRange, TopicAlreadyExists, UnknownServerError, UnknownTopicOrPartition,
};
use kafka_protocol::messages::create_topics_request::{
    CreatableReplicaAssignment, CreatableTopic, CreatableTopicConfig,
};
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{self as wire, CreateTopicsRequest, FetchRequest, ListOffsetsRequest, ProduceRequest};
use kafka_protocol::protocol::StrBytes;
use kafka_protocol::records::{
    Compression, NO_PRODUCER_EPOCH, NO_PRODUCER_ID, NO_SEQUENCE, Record, RecordBatchDecoder, RecordBatchEncoder,
    RecordEncodeOptions, TimestampType,
};

use crate::action::{Action, Right};
use crate::client::{Call, Route};
use crate::metadata::{self, topic_name};
use crate::{Client, Code, Error, RequestError};

const READ: Action = Right::Read.to("read the topic");
const WRITE: Action = Right::Write.to("write to the topic");
const CREATE: Action = Right::Create.to("create the topic");
/// From this version on, Produce and Fetch name a topic by its id.
const BY_ID: i16 = 13;
const EARLIEST: i64 = -2;
const ALL_IN_SYNC: i16 = -1;
const LARGEST_PAGE: i32 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error("it does not exist")]
    Missing,
    #[error("it no longer has the offset that was asked for")]
    OutOfRange,
    #[error("it has {0} partitions, and must have one")]
    Partitions(usize),
    #[error("this user lacks a right on it")]
    Denied,
    #[error("{0}")]
    Read(Error),
    #[error(transparent)]
    Write(#[from] RequestError),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LogRecord {
    pub key: Vec<u8>,
    /// None deletes the key.
    pub value: Option<Vec<u8>>,
}

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct LogPage {
    /// Zero before Kafka 2.8.
    pub topic_id: u128,
    /// With their offsets. Those that have no key, or are compressed, are left out.
    pub records: Vec<(i64, LogRecord)>,
    /// Where the next page starts.
    pub next: i64,
    pub high_watermark: i64,
}

impl From<Error> for LogError {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused { code, .. } if code.is_denial() => Self::Denied,
            Error::Refused { code: Code(OffsetOutOfRange), .. } => Self::OutOfRange,
            error => Self::Read(error),
        }
    }
}

impl Client {
    /// Succeeds if it exists already, too.
    pub async fn create_log(
        &self,
        topic: &str,
        replicas: &[BrokerId],
        configs: &[(&str, &str)],
    ) -> Result<(), LogError> {
        let text = |text: &str| StrBytes::from_string(text.to_owned());
        let request = |_| {
            let brokers = replicas.iter().map(|id| wire::BrokerId(id.0)).collect();
            let configs = configs
                .iter()
                .map(|(key, value)| CreatableTopicConfig::default().with_name(text(key)).with_value(Some(text(value))));
            let topic = CreatableTopic::default()
                .with_name(topic_name(topic))
                .with_num_partitions(-1)
                .with_replication_factor(-1)
                .with_assignments(vec![CreatableReplicaAssignment::default().with_broker_ids(brokers)])
                .with_configs(configs.collect());
            CreateTopicsRequest::default().with_topics(vec![topic]).with_timeout_ms(self.timeout_ms())
        };
        let error_code = |reply: &wire::CreateTopicsResponse| code_of(reply.topics.first().map(|it| it.error_code));
        let reply =
            self.write(Call { action: CREATE, route: Route::Controller, request: &request, error_code }).await?;
        let answer = reply.topics.first().map(|it| (it.error_code, it.error_message.as_ref()));
        match Code::new(error_code(&reply)) {
            Some(code) if code.is_denial() => Err(LogError::Denied),
            _ => Ok(crate::write::check(CREATE, answer, Some(TopicAlreadyExists))?),
        }
    }

    /// Writes one batch, and returns its first offset once every in-sync replica has it.
    pub async fn append_to_log(&self, topic: &str, records: &[LogRecord]) -> Result<i64, LogError> {
        let ((found, route), batch) = (self.locate(topic).await?, encode(records)?);
        let request = |version| {
            let partition = PartitionProduceData::default().with_records(Some(batch.clone()));
            let data = TopicProduceData::default().with_partition_data(vec![partition]);
            let data =
                if version < BY_ID { data.with_name(topic_name(topic)) } else { data.with_topic_id(found.topic_id) };
            ProduceRequest::default()
                .with_acks(ALL_IN_SYNC)
                .with_timeout_ms(self.timeout_ms())
                .with_topic_data(vec![data])
        };
        let reply = self.write(Call { action: WRITE, route, request: &request, error_code: |_| 0 }).await?;
        let answer = reply.responses.iter().flat_map(|it| &it.partition_responses).next();
        Error::check(WRITE, code_of(answer.map(|it| it.error_code)))?;
        Ok(answer.map_or(0, |it| it.base_offset))
    }

    /// Reads on from an offset, or from the start. It does not wait for new records.
    pub async fn read_log(&self, topic: &str, from: Option<i64>) -> Result<LogPage, LogError> {
        let (found, route) = self.locate(topic).await?;
        let from = match from {
            Some(from) => from,
            None => self.start_of(topic, route).await?,
        };
        let request = |version| {
            let partition = FetchPartition::default().with_fetch_offset(from).with_partition_max_bytes(LARGEST_PAGE);
            let asked = FetchTopic::default().with_partitions(vec![partition]);
            let asked =
                if version < BY_ID { asked.with_topic(topic_name(topic)) } else { asked.with_topic_id(found.topic_id) };
            FetchRequest::default().with_max_bytes(LARGEST_PAGE).with_topics(vec![asked])
        };
        let reply =
            self.send_once(&Call { action: READ, route, request: &request, error_code: |it| it.error_code }).await?;
        let answer = reply.responses.into_iter().flat_map(|it| it.partitions).next();
        Error::check(READ, code_of(answer.as_ref().map(|it| it.error_code)))?;
        let answer = answer.unwrap_or_default();
        let (records, next) = decode(answer.records.unwrap_or_default(), from);
        let high_watermark = answer.high_watermark;
        // Compaction may leave nothing between an offset and the end.
        let next = next.unwrap_or(high_watermark).max(from);
        Ok(LogPage { topic_id: found.topic_id.as_u128(), records, next, high_watermark })
    }

    async fn start_of(&self, topic: &str, route: Route) -> Result<i64, Error> {
        let request = |_| {
            let partition = ListOffsetsPartition::default().with_timestamp(EARLIEST);
            let asked = ListOffsetsTopic::default().with_name(topic_name(topic)).with_partitions(vec![partition]);
            ListOffsetsRequest::default().with_replica_id(wire::BrokerId(-1)).with_topics(vec![asked])
        };
        let reply = self.send_once(&Call { action: READ, route, request: &request, error_code: |_| 0 }).await?;
        let answer = reply.topics.iter().flat_map(|it| &it.partitions).next();
        Error::check(READ, code_of(answer.map(|it| it.error_code)))?;
        Ok(answer.map_or(0, |it| it.offset))
    }

    /// The topic, and the way to its leader.
    async fn locate(&self, topic: &str) -> Result<(MetadataResponseTopic, Route), LogError> {
        let (action, names) = (Right::Describe.to("describe the topic"), [topic.to_owned()]);
        let request = |_| metadata::request(Some(&names));
        let reply =
            self.read(Call { action, route: Route::Any, request: &request, error_code: |it| it.error_code }).await?;
        self.learn(&reply)?;
        let found = reply.topics.into_iter().find(|it| it.error_code != UnknownTopicOrPartition.code());
        let found = found.ok_or(LogError::Missing)?;
        Error::check(action, found.error_code)?;
        match &found.partitions[..] {
            [only] if only.leader_id.0 >= 0 => Ok((found.clone(), Route::Broker(BrokerId(only.leader_id.0)))),
            [] | [_] => Err(Error::Refused { action: READ, code: Code(LeaderNotAvailable) }.into()),
            several => Err(LogError::Partitions(several.len())),
        }
    }
}

/// A reply that leaves out what was asked about is no success.
fn code_of(answer: Option<i16>) -> i16 {
    answer.unwrap_or(UnknownServerError.code())
}

fn encode(records: &[LogRecord]) -> Result<Bytes, RequestError> {
    let timestamp = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64);
    let record = |(position, LogRecord { key, value }): (i32, &LogRecord)| Record {
        transactional: false,
        control: false,
        delete_horizon: false,
        partition_leader_epoch: -1,
        producer_id: NO_PRODUCER_ID,
        producer_epoch: NO_PRODUCER_EPOCH,
        timestamp_type: TimestampType::Creation,
        offset: position.into(),
        // The encoder starts a new batch wherever this falls out of step with the offset.
        sequence: NO_SEQUENCE + position,
        timestamp,
        key: Some(key.clone().into()),
        value: value.clone().map(Bytes::from),
        headers: Default::default(),
    };
    let (records, mut batch) = (Vec::from_iter((0..).zip(records).map(record)), BytesMut::new());
    RecordBatchEncoder::encode(
        &mut batch,
        &records,
        &RecordEncodeOptions { version: 2, compression: Compression::None },
    )
    .map_err(|cause| RequestError::Refused(cause.to_string()))?;
    Ok(batch.freeze())
}

/// The records from `from` on, and the offset after the last whole batch. A broker may cut the last one short.
fn decode(mut bytes: Bytes, from: i64) -> (Vec<(i64, LogRecord)>, Option<i64>) {
    let (mut records, mut next) = (Vec::new(), None);
    while let Some((length, end)) = extent(&bytes) {
        let batch = RecordBatchDecoder::decode(&mut bytes.split_to(length)).map(|it| it.records).unwrap_or_default();
        for record in batch.into_iter().filter(|it| !it.control && it.offset >= from) {
            let value = record.value.map(Vec::from);
            records.extend(record.key.map(|key| (record.offset, LogRecord { key: key.into(), value })));
        }
        next = Some(end);
    }
    (records, next)
}

/// The first batch's length, and the offset after it, which compaction may have left no record to tell.
fn extent(bytes: &[u8]) -> Option<(usize, i64)> {
    const LAST_OFFSET_DELTA_AT: usize = 23;
    let mut rest = bytes;
    let (base, length) = (rest.try_get_i64().ok()?, rest.try_get_u32().ok()? as usize);
    let batch = bytes.get(..bytes.len() - rest.len() + length)?;
    let last = batch.get(LAST_OFFSET_DELTA_AT..)?.try_get_i32().ok()?;
    Some((batch.len(), base.checked_add(i64::from(last) + 1)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_starts_inside_a_batch_and_ends_before_one_that_is_cut_short() {
        let records = [Some(vec![1]), None, Some(vec![3])].map(|value| LogRecord { key: b"k".into(), value });
        let batch = encode(&records).unwrap();
        let bytes = [&batch[..], &batch[..batch.len() - 1]].concat();
        let expected = vec![(1, records[1].clone()), (2, records[2].clone())];
        assert_eq!(decode(bytes.into(), 1), (expected, Some(3)));
        assert_eq!(decode(batch.slice(..20), 0), (Vec::new(), None));
    }
}
