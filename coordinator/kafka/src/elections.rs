//! Hands a partition's leadership to its first replica.

use ballast_model::TopicPartition;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::ElectLeadersRequest;
use kafka_protocol::messages::elect_leaders_request::TopicPartitions;

use crate::action::Right;
use crate::client::{Call, Route};
use crate::metadata::topic_name;
use crate::{Client, WriteError};

/// The other type of election is unclean, and loses messages.
const PREFERRED: i8 = 0;

impl Client {
    /// Kafka refuses unless the first replica is in sync. Succeeds if it leads already, too.
    pub async fn elect_preferred(&self, name: &TopicPartition) -> Result<(), WriteError> {
        let action = Right::Alter.to("elect the preferred leader");
        let request = |_| request(name, self.timeout_ms());
        let reply = self
            .write(Call { action, route: Route::Controller, request: &request, error_code: |it| it.error_code })
            .await?;
        WriteError::check(action, Some((reply.error_code, None)), None)?;
        let topics = reply.replica_election_results.iter().filter(|topic| topic.topic.as_str() == name.topic);
        let answer = topics.flat_map(|topic| &topic.partition_result).find(|it| it.partition_id == name.partition);
        // A ZooKeeper controller that has lost its office says so only here.
        answer.inspect(|it| self.note_code(Route::Controller, it.error_code));
        let answer = answer.map(|it| (it.error_code, it.error_message.as_ref()));
        WriteError::check(action, answer, Some(ResponseError::ElectionNotNeeded))
    }
}

/// It always names one partition, since no list at all means every partition of the cluster.
fn request(name: &TopicPartition, timeout_ms: i32) -> ElectLeadersRequest {
    let topic = TopicPartitions::default().with_topic(topic_name(&name.topic)).with_partitions(vec![name.partition]);
    ElectLeadersRequest::default()
        .with_election_type(PREFERRED)
        .with_topic_partitions(Some(vec![topic]))
        .with_timeout_ms(timeout_ms)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_election_is_clean_and_names_one_partition() {
        let request = request(&TopicPartition::new("t", 3), 1000);
        let named: Vec<_> =
            request.topic_partitions.iter().flatten().map(|it| (it.topic.as_str(), &it.partitions[..])).collect();
        assert_eq!((request.election_type, named), (0, vec![("t", &[3][..])]));
    }
}
