//! Offsets of many topics at once, with one request for all that a broker leads.

use std::collections::BTreeMap;

use ballast_model::{BrokerId, TopicPartition};
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{self as wire, ListOffsetsRequest};

use crate::action::Right;
use crate::client::{Call, Route};
use crate::metadata::topic_name;
use crate::{Client, Error};

/// A lookup by time reads the disk, so this keeps each request well within its time limit.
const MOST_IN_A_REQUEST: usize = 1000;
const NO_REPLICA: wire::BrokerId = wire::BrokerId(-1);
/// From Kafka 3.5, before which there is no tiered storage.
const KNOWS_LOCAL_START: i16 = 8;
/// From Kafka 3.9.
const KNOWS_LAST_UPLOADED: i16 = 9;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Position {
    /// The first record on the broker's own disk.
    LocalStart,
    /// The last record in remote storage. A Kafka that cannot tell gives the end, as if its uploads kept up.
    LastUploaded,
    End,
    /// The first record stamped at or after this time.
    Time {
        ms: i64,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Found {
    /// None if no record is as new as the time.
    pub offset: Option<i64>,
    /// That record's stamp, if a time was asked for.
    pub time_ms: Option<i64>,
}

impl Client {
    /// `partitions` are sorted. One that Kafka refuses, as when its leader has just changed, is left out.
    pub async fn positions(
        &self,
        leader: BrokerId,
        partitions: &[TopicPartition],
        position: Position,
    ) -> Result<BTreeMap<TopicPartition, Found>, Error> {
        let mut found = BTreeMap::new();
        for batch in partitions.chunks(MOST_IN_A_REQUEST) {
            let request = |version| request(batch, position, version).with_timeout_ms(self.timeout_ms());
            let (action, route) = (Right::Describe.to("list offsets"), Route::Broker(leader));
            for topic in self.read(Call { action, route, request: &request, error_code: |_| 0 }).await?.topics {
                for it in topic.partitions.iter().filter(|it| it.error_code == 0) {
                    let known = |number: i64| (number >= 0).then_some(number);
                    let answer = Found { offset: known(it.offset), time_ms: known(it.timestamp) };
                    found.insert(TopicPartition::new(topic.name.as_str(), it.partition_index), answer);
                }
            }
        }
        Ok(found)
    }
}

pub(crate) fn request(partitions: &[TopicPartition], position: Position, version: i16) -> ListOffsetsRequest {
    let timestamp = match position {
        Position::LocalStart if version >= KNOWS_LOCAL_START => -4,
        Position::LocalStart => -2,
        Position::LastUploaded if version >= KNOWS_LAST_UPLOADED => -5,
        Position::LastUploaded | Position::End => -1,
        // Kafka gives negative times other meanings.
        Position::Time { ms } => ms.max(0),
    };
    let asked = |name: &TopicPartition| {
        ListOffsetsPartition::default().with_partition_index(name.partition).with_timestamp(timestamp)
    };
    let topics = partitions.chunk_by(|a, b| a.topic == b.topic).map(|run| {
        ListOffsetsTopic::default()
            .with_name(topic_name(&run[0].topic))
            .with_partitions(run.iter().map(asked).collect())
    });
    ListOffsetsRequest::default().with_replica_id(NO_REPLICA).with_topics(topics.collect())
}
