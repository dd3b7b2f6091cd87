//! A broker's log dirs, as the broker itself sees them.

use ballast_model::{BrokerId, Bytes, LogDir, TopicPartition};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::DescribeLogDirsRequest;
use kafka_protocol::messages::describe_log_dirs_request::DescribableLogDirTopic;
use kafka_protocol::messages::describe_log_dirs_response::DescribeLogDirsResult;

use crate::action::Right;
use crate::client::{Call, Route};
use crate::metadata::topic_name;
use crate::{Client, Code, Error};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LogDirInfo {
    pub path: LogDir,
    /// Why the broker could not describe it. Its logs are then unknown.
    pub error: Option<Code>,
    /// From Kafka 3.3.
    pub volume: Option<Volume>,
    pub logs: Vec<Log>,
}

/// The whole filesystem that holds a log dir.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Volume {
    pub total: Bytes,
    /// What the broker may still write.
    pub free: Bytes,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Log {
    pub partition: TopicPartition,
    /// The records alone, without indexes.
    pub bytes: Option<Bytes>,
    /// It is the copy being made by a move between the broker's own log dirs.
    pub future: bool,
}

impl Client {
    /// All of a broker's log dirs, each with all its logs or with those of the named partitions.
    pub async fn log_dirs(&self, broker: BrokerId, only: Option<&[TopicPartition]>) -> Result<Vec<LogDirInfo>, Error> {
        let action = Right::Describe.to("describe log dirs");
        let request = |_| DescribeLogDirsRequest::default().with_topics(only.map(by_topic));
        let call = Call { action, route: Route::Broker(broker), request: &request, error_code: |it| it.error_code };
        let reply = self.read(call).await?;
        if reply.results.is_empty() {
            // Every broker has a log dir. This is how Kafka before 3.2 says no.
            Error::check(action, ResponseError::ClusterAuthorizationFailed.code())?;
        }
        Ok(reply.results.iter().map(log_dir_of).collect())
    }
}

impl LogDirInfo {
    pub fn is_offline(&self) -> bool {
        self.error == Some(Code(ResponseError::KafkaStorageError))
    }

    /// An error that does not mean offline: the broker may well be using the dir.
    pub fn other_error(&self) -> Option<Code> {
        self.error.filter(|_| !self.is_offline())
    }
}

impl Volume {
    pub fn used(self) -> Bytes {
        self.total.saturating_sub(self.free)
    }
}

fn by_topic(partitions: &[TopicPartition]) -> Vec<DescribableLogDirTopic> {
    let mut partitions: Vec<_> = partitions.iter().collect();
    partitions.sort();
    let topics = partitions.chunk_by(|a, b| a.topic == b.topic).map(|run| {
        DescribableLogDirTopic::default()
            .with_topic(topic_name(&run[0].topic))
            .with_partitions(run.iter().map(|name| name.partition).collect())
    });
    topics.collect()
}

fn log_dir_of(result: &DescribeLogDirsResult) -> LogDirInfo {
    let logs = result.topics.iter().flat_map(|topic| {
        topic.partitions.iter().map(|log| Log {
            partition: TopicPartition::new(topic.name.as_str(), log.partition_index),
            bytes: known(log.partition_size),
            future: log.is_future_key,
        })
    });
    let total = known(result.total_bytes).filter(|&total| total > Bytes::ZERO);
    LogDirInfo {
        path: result.log_dir.as_str().into(),
        error: Code::new(result.error_code),
        volume: total.zip(known(result.usable_bytes)).map(|(total, free)| Volume { total, free }),
        logs: logs.collect(),
    }
}

/// Kafka writes -1 for a size that it lacks, and the largest number for one that overflowed.
fn known(size: i64) -> Option<Bytes> {
    u64::try_from(size).ok().filter(|_| size != i64::MAX).map(Bytes)
}
