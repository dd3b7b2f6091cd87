//! Hands partitions' leadership to their first replicas.

use ballast_model::TopicPartition;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::ElectLeadersRequest;
use kafka_protocol::messages::elect_leaders_request::TopicPartitions;

use crate::action::Right;
use crate::client::{Call, Route};
use crate::metadata::topic_name;
use crate::write::by_topic;
use crate::{Client, RequestError, write};

/// The other type of election is unclean, and loses messages.
const PREFERRED: i8 = 0;

impl Client {
    /// Kafka refuses where the first replica is not in sync. Succeeds where it leads already, too.
    pub async fn elect_preferred(&self, names: &[TopicPartition]) -> Vec<Result<(), RequestError>> {
        let action = Right::Alter.to("elect the preferred leader");
        let request = |_| request(names, self.timeout_ms());
        let call = Call { action, route: Route::Controller, request: &request, error_code: |it| it.error_code };
        let reply = self.write(call).await;
        let reply = reply.and_then(|reply| write::check(action, Some((reply.error_code, None)), None).map(|()| reply));
        let answers = reply.as_ref().map(|reply| {
            let topics = reply.replica_election_results.iter();
            let all = topics.flat_map(|topic| topic.partition_result.iter().map(move |it| (topic, it)));
            // A ZooKeeper controller that has lost its office says so only here.
            let all = all.inspect(|(_, it)| self.note_code(Route::Controller, it.error_code));
            all.map(|(topic, it)| ((topic.topic.as_str(), it.partition_id), (it.error_code, it.error_message.as_ref())))
                .collect()
        });
        write::check_each(action, names.iter(), answers, Some(ResponseError::ElectionNotNeeded))
    }
}

/// It always has a list, even an empty one, since no list at all means every partition of the cluster.
fn request(names: &[TopicPartition], timeout_ms: i32) -> ElectLeadersRequest {
    let topics = by_topic(names.iter().map(|name| (name, name.partition))).into_iter();
    let topics =
        topics.map(|(topic, ids)| TopicPartitions::default().with_topic(topic_name(topic)).with_partitions(ids));
    ElectLeadersRequest::default()
        .with_election_type(PREFERRED)
        .with_topic_partitions(Some(topics.collect()))
        .with_timeout_ms(timeout_ms)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_election_is_clean_and_names_its_partitions() {
        assert_eq!(request(&[], 1000).topic_partitions, Some(Vec::new()));
        let request = request(&[3, 5].map(|id| TopicPartition::new("t", id)), 1000);
        let named: Vec<_> =
            request.topic_partitions.iter().flatten().map(|it| (it.topic.as_str(), &it.partitions[..])).collect();
        assert_eq!((request.election_type, named), (0, vec![("t", &[3, 5][..])]));
    }
}
