//! The topics that the members of consumer groups read, whether or not they have committed an offset.

use std::collections::BTreeSet;

use ballast_model::BrokerId;
use bytes::{Buf, Bytes};
use kafka_protocol::ResponseError::{GroupIdNotFound, TopicAuthorizationFailed};
use kafka_protocol::messages::describe_groups_response::DescribedGroupMember;
use kafka_protocol::messages::list_groups_response::ListedGroup;
use kafka_protocol::messages::{
    ConsumerGroupDescribeRequest, ConsumerProtocolAssignment, ConsumerProtocolSubscription, DescribeGroupsRequest,
    GroupId, consumer_group_describe_response,
};
use kafka_protocol::protocol::Decodable;

use crate::action::Right;
use crate::client::{Call, Route};
use crate::error::ReadFailure;
use crate::{Client, Code, Error, decode};

/// None if it may read any.
pub(crate) type Topics = Option<BTreeSet<String>>;

impl Client {
    /// `listed` are the groups of this coordinator. Those that are not of consumers, such as Connect's, are left out.
    pub(crate) async fn subscriptions(
        &self,
        coordinator: BrokerId,
        listed: &[ListedGroup],
    ) -> Result<Vec<(String, Topics)>, Error> {
        let live = listed.iter().filter(|it| it.protocol_type.as_str() == "consumer" && !is_empty(it));
        let (modern, classic): (Vec<_>, Vec<_>) = live.partition(|it| it.group_type.eq_ignore_ascii_case("consumer"));
        let ids = |groups: Vec<&ListedGroup>| groups.iter().map(|it| it.group_id.clone()).collect::<Vec<_>>();
        let (modern, classic) = (ids(modern), ids(classic));
        let (action, route) = (Right::Describe.to("describe groups"), Route::Broker(coordinator));
        let mut found = Vec::new();
        if !classic.is_empty() {
            let request = |_| DescribeGroupsRequest::default().with_groups(classic.clone());
            for group in self.read(Call { action, route, request: &request, error_code: |_| 0 }).await?.groups {
                found.push(judge(&group.group_id, group.error_code, classic_topics(&group.members))?);
            }
        }
        if !modern.is_empty() {
            let request = |_| ConsumerGroupDescribeRequest::default().with_group_ids(modern.clone());
            for group in self.read(Call { action, route, request: &request, error_code: |_| 0 }).await?.groups {
                found.push(judge(&group.group_id, group.error_code, Some(modern_topics(&group.members)))?);
            }
        }
        Ok(found)
    }
}

/// Before Kafka 2.6 the list has no states.
pub(crate) fn is_empty(group: &ListedGroup) -> bool {
    group.group_state.eq_ignore_ascii_case("empty")
}

fn judge(group: &GroupId, error_code: i16, topics: Topics) -> Result<(String, Topics), Error> {
    match Code::new(error_code) {
        None => Ok((group.to_string(), topics)),
        // It has just changed protocol, or one of its topics is hidden, and with that all the others.
        Some(Code(GroupIdNotFound | TopicAuthorizationFailed)) => Ok((group.to_string(), None)),
        Some(code) => Err(Error::Unreadable {
            what: format!("the members of group {:?}", group.as_str()),
            cause: ReadFailure::Refused(code),
        }),
    }
}

/// While a group rebalances, Kafka lists its members without their subscriptions.
fn classic_topics(members: &[DescribedGroupMember]) -> Topics {
    let mut topics = BTreeSet::new();
    for member in members {
        let subscription: ConsumerProtocolSubscription = embedded(&member.member_metadata)?;
        topics.extend(subscription.topics.iter().map(ToString::to_string));
        if !member.member_assignment.is_empty() {
            let assignment: ConsumerProtocolAssignment = embedded(&member.member_assignment)?;
            topics.extend(assignment.assigned_partitions.iter().map(|it| it.topic.to_string()));
        }
    }
    Some(topics)
}

/// A client wrote it, after a version. Later versions only add fields at the end.
fn embedded<M: Decodable>(bytes: &Bytes) -> Option<M> {
    let mut bytes = bytes.clone();
    bytes.try_get_i16().ok()?;
    decode::any(&mut bytes, 0).ok()
}

/// The topics of a subscription by pattern show only in the assignments.
fn modern_topics(members: &[consumer_group_describe_response::Member]) -> BTreeSet<String> {
    let mut topics = BTreeSet::new();
    for member in members {
        let assigned = member.assignment.topic_partitions.iter().chain(&member.target_assignment.topic_partitions);
        let names = member.subscribed_topic_names.iter().chain(assigned.map(|it| &it.topic_name));
        topics.extend(names.map(|name| name.to_string()));
    }
    topics
}

#[cfg(test)]
mod tests {
    use super::*;

    fn topics_of(subscription: &'static [u8]) -> Topics {
        classic_topics(&[DescribedGroupMember::default().with_member_metadata(Bytes::from_static(subscription))])
    }

    #[test]
    fn a_member_whose_subscription_is_withheld_or_damaged_may_read_anything() {
        assert_eq!(topics_of(b"\0\x09\0\0\0\x01\0\x01t\xff\xff\xff\xffnewer fields"), Some(["t".to_owned()].into()));
        assert_eq!(topics_of(b""), None);
        assert_eq!(topics_of(b"\0\0\x7f\xff\xff\xff"), None);
        assert_eq!(classic_topics(&[]), Some(BTreeSet::new()));
    }

    #[test]
    fn a_group_that_is_not_described_never_passes_for_an_empty_one() {
        let judged = |code| judge(&GroupId("g".into()), code, Some(BTreeSet::new()));
        assert_eq!(judged(TopicAuthorizationFailed.code()).unwrap().1, None);
        assert!(judged(16).unwrap_err().to_string().contains("NOT_COORDINATOR"));
    }
}
