//! What each group reads, for estimates of traffic. Unlike `groups`, it makes do with what it can see.

use std::collections::BTreeMap;

use ballast_model::{BrokerId, TopicPartition};
use kafka_protocol::ResponseError::GroupIdNotFound;
use kafka_protocol::messages::list_groups_response::ListedGroup;
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::{GroupId, OffsetFetchRequest, OffsetFetchResponse};

use crate::action::Right;
use crate::client::{Call, Route};
use crate::groups::is_share_group;
use crate::members::Topics;
use crate::{Client, Code, Error};

const MOST_IN_A_REQUEST: usize = 200;
/// Before Kafka 3.0, a request is for one group.
const TAKES_MANY_GROUPS: i16 = 8;

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Group {
    pub name: String,
    /// The topics that its members read. None if Kafka does not say.
    pub subscribed: Topics,
    /// The next offset that it will read.
    pub committed: BTreeMap<TopicPartition, i64>,
    /// A share group has no offsets of this kind.
    pub is_shared: bool,
    /// Nothing is known of it then.
    pub refusal: Option<Code>,
}

impl Client {
    /// The groups that this broker coordinates.
    pub async fn groups_of(&self, coordinator: BrokerId) -> Result<Vec<Group>, Error> {
        let (shared, mut listed): (Vec<_>, Vec<_>) =
            self.list_groups(coordinator).await?.into_iter().partition(is_share_group);
        let mut groups = Vec::new();
        while groups.len() < listed.len() {
            groups.extend(self.first_offsets(coordinator, &listed[groups.len()..]).await?);
        }
        let mut refusals = groups.iter().map(|group| group.refusal);
        listed.retain(|_| refusals.next().flatten().is_none());
        // Without the members, the offsets still show which groups keep up.
        if let Ok(live) = self.subscriptions(coordinator, &listed).await {
            let mut live: BTreeMap<_, _> = live.into_iter().collect();
            for group in &mut groups {
                group.subscribed = live.remove(&group.name).unwrap_or_else(|| Some(Default::default()));
            }
        }
        for group in shared.iter().filter(|it| !crate::members::is_empty(it)) {
            let subscribed = self.shared_topics(coordinator, &group.group_id).await;
            groups.push(Group { name: group.group_id.to_string(), subscribed, is_shared: true, ..Group::default() });
        }
        Ok(groups)
    }

    /// Of as many of the first groups as one request takes, in their order, and at least one.
    async fn first_offsets(&self, coordinator: BrokerId, groups: &[ListedGroup]) -> Result<Vec<Group>, Error> {
        let ids: Vec<&GroupId> = groups.iter().take(MOST_IN_A_REQUEST).map(|it| &it.group_id).collect();
        let one = |id: &&GroupId| OffsetFetchRequestGroup::default().with_group_id((*id).clone()).with_topics(None);
        let request = |version| match version {
            TAKES_MANY_GROUPS.. => OffsetFetchRequest::default().with_groups(ids.iter().map(one).collect()),
            _ => OffsetFetchRequest::default().with_group_id(ids[0].clone()).with_topics(None),
        };
        let (action, route) = (Right::Describe.to("read the offsets of groups"), Route::Broker(coordinator));
        Ok(groups_in(&self.read(Call { action, route, request: &request, error_code: |_| 0 }).await?, &ids))
    }
}

fn groups_in(reply: &OffsetFetchResponse, asked: &[&GroupId]) -> Vec<Group> {
    // The two forms of the reply have the same fields in different types.
    macro_rules! group {
        ($id:expr, $answer:expr) => {{
            let places = $answer.topics.iter().flat_map(|topic| {
                let known = topic.partitions.iter().filter(|it| it.error_code == 0 && it.committed_offset >= 0);
                known.map(|it| (TopicPartition::new(topic.name.as_str(), it.partition_index), it.committed_offset))
            });
            let refusal = Code::new($answer.error_code).filter(|code| code.0 != GroupIdNotFound);
            Group { name: $id.to_string(), committed: places.collect(), refusal, ..Group::default() }
        }};
    }
    if reply.groups.is_empty() {
        return vec![group!(asked[0], reply)];
    }
    let unanswered = |id: &GroupId| Group { name: id.to_string(), refusal: Code::new(-1), ..Group::default() };
    let answer = |id: &GroupId| reply.groups.iter().find(|it| it.group_id == *id).map(|it| group!(id, it));
    asked.iter().map(|id| answer(id).unwrap_or_else(|| unanswered(id))).collect()
}

#[cfg(test)]
mod tests {
    use kafka_protocol::ResponseError::GroupAuthorizationFailed;
    use kafka_protocol::messages::offset_fetch_response::{
        OffsetFetchResponseGroup, OffsetFetchResponsePartitions, OffsetFetchResponseTopics,
    };

    use super::*;
    use crate::metadata::topic_name;

    #[test]
    fn a_group_that_is_denied_or_left_out_never_passes_for_one_that_reads_nothing() {
        let ids = ["reader", "denied", "left-out"].map(|name| GroupId(name.into()));
        let place =
            |(id, at)| OffsetFetchResponsePartitions::default().with_partition_index(id).with_committed_offset(at);
        let topic = OffsetFetchResponseTopics::default().with_name(topic_name("t"));
        let topics = vec![topic.with_partitions([(0, -1), (1, 7)].map(place).into())];
        let answer = |at: usize| OffsetFetchResponseGroup::default().with_group_id(ids[at].clone());
        let answers = vec![answer(1).with_error_code(GroupAuthorizationFailed.code()), answer(0).with_topics(topics)];

        let groups = groups_in(&OffsetFetchResponse::default().with_groups(answers), &ids.each_ref());
        assert_eq!(groups[0].committed, [(TopicPartition::new("t", 1), 7)].into());
        assert_eq!(groups.iter().map(|it| it.refusal.is_some()).collect::<Vec<_>>(), [false, true, true]);
    }
}
