//! Asks a broker to keep replicas in certain of its log dirs.

use std::collections::{BTreeMap, BTreeSet};

use ballast_model::{BrokerId, LogDir, TopicPartition};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::AlterReplicaLogDirsRequest;
use kafka_protocol::messages::alter_replica_log_dirs_request::{AlterReplicaLogDir, AlterReplicaLogDirTopic};
use kafka_protocol::protocol::StrBytes;

use crate::action::Right;
use crate::client::{Call, Route};
use crate::metadata::topic_name;
use crate::write::by_topic;
use crate::{Client, RequestError, write};

impl Client {
    /// Moves a broker's replicas to log dirs. For a replica that it does not have yet, the broker remembers the log dir.
    pub async fn pin_log_dirs(
        &self,
        broker: BrokerId,
        pins: &[(&TopicPartition, &LogDir)],
    ) -> Vec<Result<(), RequestError>> {
        let action = Right::Alter.to("put the replica in that log dir");
        let dir = |log_dir: &LogDir| {
            let names = pins.iter().filter(|(_, wanted)| *wanted == log_dir).map(|&(name, _)| (name, name.partition));
            let topics = by_topic(names).into_iter().map(|(topic, partitions)| {
                AlterReplicaLogDirTopic::default().with_name(topic_name(topic)).with_partitions(partitions)
            });
            let path = StrBytes::from_string(log_dir.as_str().to_owned());
            AlterReplicaLogDir::default().with_path(path).with_topics(topics.collect())
        };
        let log_dirs: BTreeSet<&LogDir> = pins.iter().map(|&(_, log_dir)| log_dir).collect();
        let request = |_| AlterReplicaLogDirsRequest::default().with_dirs(log_dirs.iter().copied().map(dir).collect());
        let reply =
            self.write(Call { action, route: Route::Broker(broker), request: &request, error_code: |_| 0 }).await;
        let answers = reply.as_ref().map(|reply| {
            let topics = reply.results.iter().flat_map(|topic| topic.partitions.iter().map(move |it| (topic, it)));
            topics
                .map(|(topic, it)| ((topic.topic_name.as_str(), it.partition_index), (it.error_code, None)))
                .collect::<BTreeMap<_, _>>()
        });
        write::check_each(action, pins.iter().map(|&(name, _)| name), answers, Some(ResponseError::ReplicaNotAvailable))
    }
}
