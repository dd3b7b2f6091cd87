//! Asks a broker to keep a replica in one of its log dirs.

use ballast_model::{Place, TopicPartition};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::AlterReplicaLogDirsRequest;
use kafka_protocol::messages::alter_replica_log_dirs_request::{AlterReplicaLogDir, AlterReplicaLogDirTopic};
use kafka_protocol::protocol::StrBytes;

use crate::action::Right;
use crate::client::{Call, Route};
use crate::metadata::topic_name;
use crate::{Client, WriteError};

impl Client {
    /// Moves a broker's replica to a log dir. For a replica that it does not have yet, the broker notes the wish.
    pub async fn pin_log_dir(&self, name: &TopicPartition, place: &Place) -> Result<(), WriteError> {
        let action = Right::Alter.to("put the replica in that log dir");
        let request = |_| {
            let topic = AlterReplicaLogDirTopic::default()
                .with_name(topic_name(&name.topic))
                .with_partitions(vec![name.partition]);
            let path = StrBytes::from_string(place.log_dir.as_str().to_owned());
            AlterReplicaLogDirsRequest::default()
                .with_dirs(vec![AlterReplicaLogDir::default().with_path(path).with_topics(vec![topic])])
        };
        let reply = self
            .write(Call { action, route: Route::Broker(place.broker), request: &request, error_code: |_| 0 })
            .await?;
        let topics = reply.results.iter().filter(|topic| topic.topic_name.as_str() == name.topic);
        let answer = topics.flat_map(|topic| &topic.partitions).find(|it| it.partition_index == name.partition);
        WriteError::check(action, answer.map(|it| (it.error_code, None)), Some(ResponseError::ReplicaNotAvailable))
    }
}
