//! Finds every group, and how far each has read. A group that is missed would lose messages, so any doubt is an error.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use ballast_model::{BrokerId, TopicPartition};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_share_group_offsets_request::DescribeShareGroupOffsetsRequestGroup;
use kafka_protocol::messages::list_groups_response::ListedGroup;
use kafka_protocol::messages::{DescribeShareGroupOffsetsRequest, GroupId, ListGroupsRequest};
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use crate::action::Right;
use crate::client::{Call, Route};
use crate::error::ReadFailure;
use crate::librdkafka::{self, Setup, cause, explained};
use crate::members::Topics;
use crate::positions::{self, Position};
use crate::{Client, Code, Error, Metadata};

const OFFSETS_TOPIC: &str = "__consumer_offsets";
/// Each group needs a client of its own, which keeps a thread and a pipe for every broker. These keep them all
/// within the usual limit of 1024 open files.
const MOST_GROUPS_AT_ONCE: usize = 16;
const MOST_BROKER_THREADS: usize = 200;
/// Left to itself, a consumer that is dropped waits in steps of 100 ms.
const CLOSING_STEP: Duration = Duration::from_millis(2);

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Readers {
    /// The next offset that each group will read.
    pub committed: BTreeMap<TopicPartition, BTreeMap<String, i64>>,
    /// Consumer groups that have members, each with the topics that those read. None if they may read any.
    pub live_groups: BTreeMap<String, Topics>,
    /// Share groups, whose place is not known, each with the topics that it reads. None if it may read any.
    pub share_groups: BTreeMap<String, Topics>,
}

impl Readers {
    pub fn share_group_of(&self, topic: &str) -> Option<&str> {
        reading(&self.share_groups, topic).next()
    }

    pub fn live_groups_of(&self, topic: &str) -> Vec<&str> {
        reading(&self.live_groups, topic).collect()
    }
}

fn reading<'a>(groups: &'a BTreeMap<String, Topics>, topic: &str) -> impl Iterator<Item = &'a str> {
    let readers = groups.iter().filter(move |(_, topics)| topics.as_ref().is_none_or(|it| it.contains(topic)));
    readers.map(|(name, _)| name.as_str())
}

impl Client {
    /// Who reads these partitions, among the groups of every kind and state.
    pub async fn readers(&self, partitions: &[TopicPartition]) -> Result<Readers, Error> {
        let lists = self.groups().await?;
        // Before the offsets, so that a group that commits and leaves meanwhile shows in one or the other.
        let live = try_join_all(lists.iter().map(|(broker, groups)| self.subscriptions(*broker, groups))).await?;
        let mut readers = Readers { live_groups: live.into_iter().flatten().collect(), ..Readers::default() };
        let mut names = BTreeSet::new();
        for (broker, groups) in &lists {
            for group in groups {
                let name = group.group_id.to_string();
                if is_share_group(group) {
                    readers.share_groups.insert(name, self.shared_topics(*broker, &group.group_id).await);
                } else {
                    names.insert(name);
                }
            }
        }
        let at_once = (MOST_BROKER_THREADS / lists.len().max(1)).clamp(1, MOST_GROUPS_AT_ONCE);
        let mut answers = stream::iter(names).map(|name| self.committed(name, partitions)).buffer_unordered(at_once);
        while let Some((group, offsets)) = answers.try_next().await? {
            for (partition, next) in offsets {
                readers.committed.entry(partition).or_default().insert(group.clone(), next);
            }
        }
        Ok(readers)
    }

    /// Every broker, with its groups. librdkafka's own listing passes over a broker that fails.
    async fn groups(&self) -> Result<Vec<(BrokerId, Vec<ListedGroup>)>, Error> {
        let before = self.coordinators().await.map_err(name_offsets_topic)?;
        let lists = before.cluster.brokers.iter().map(|broker| async {
            let groups = self.list_groups(broker.id).await?;
            self.require_groups(broker.id, groups.iter().map(|group| group.group_id.clone()).collect()).await?;
            Ok::<_, Error>((broker.id, groups))
        });
        let lists = try_join_all(lists).await?;
        let after = self.coordinators().await?;
        match gap_in_listing(&before, &after, lists.iter().map(|(_, groups)| groups.len()).sum()) {
            Some(cause) => Err(Error::Unreadable { what: "the list of groups".to_owned(), cause }),
            None => Ok(lists),
        }
    }

    pub(crate) async fn list_groups(&self, coordinator: BrokerId) -> Result<Vec<ListedGroup>, Error> {
        let reply = self.read(Call {
            action: Right::Describe.to("list groups"),
            route: Route::Broker(coordinator),
            request: &|_| ListGroupsRequest::default(),
            error_code: |reply| reply.error_code,
        });
        Ok(reply.await?.groups)
    }

    /// The brokers, and the offsets topic if it exists.
    async fn coordinators(&self) -> Result<Metadata, Error> {
        let would_create = self.creates_internal_topics_when_asked().await? && self.lacks_offsets_topic().await?;
        self.metadata(Some(Vec::from_iter((!would_create).then(|| OFFSETS_TOPIC.to_owned())).as_slice())).await
    }

    /// Unlike a list of all topics, this tells one that is missing from one that ACLs hide.
    async fn lacks_offsets_topic(&self) -> Result<bool, Error> {
        let request = |version| positions::request(&[TopicPartition::new(OFFSETS_TOPIC, 0)], Position::End, version);
        let call = Call {
            action: Right::Describe.to("look for the offsets topic"),
            route: Route::Any,
            request: &request,
            error_code: |_| 0,
        };
        let reply = self.read(call).await?;
        let mut answers = reply.topics.iter().flat_map(|topic| &topic.partitions);
        Ok(answers.any(|it| it.error_code == ResponseError::UnknownTopicOrPartition.code()))
    }

    /// None unless Kafka names them, which it can from 4.1.
    pub(crate) async fn shared_topics(&self, coordinator: BrokerId, group: &GroupId) -> Topics {
        let asked = DescribeShareGroupOffsetsRequestGroup::default().with_group_id(group.clone()).with_topics(None);
        let request = |_| DescribeShareGroupOffsetsRequest::default().with_groups(vec![asked.clone()]);
        let route = Route::Broker(coordinator);
        let reply = self.read(Call {
            action: Right::Describe.to("describe a share group"),
            route,
            request: &request,
            error_code: |_| 0,
        });
        let answer = reply.await.ok()?.groups.into_iter().find(|it| it.group_id == *group && it.error_code == 0)?;
        let topics: BTreeSet<_> = answer.topics.iter().map(|topic| topic.topic_name.to_string()).collect();
        (!topics.is_empty() && !topics.contains("")).then_some(topics)
    }

    async fn committed(&self, group: String, partitions: &[TopicPartition]) -> Result<(String, Places), Error> {
        let (setup, limit, partitions) = (self.librdkafka().await?, self.read_limit(), partitions.to_vec());
        let what = format!("the offsets of group {group:?}");
        librdkafka::read(what, limit, move || committed(setup, &group, &partitions, limit).map(|it| (group, it))).await
    }
}

type Places = Vec<(TopicPartition, i64)>;

fn committed(
    mut setup: Setup,
    group: &str,
    partitions: &[TopicPartition],
    limit: Duration,
) -> Result<Places, ReadFailure> {
    // librdkafka would trim the name, and answer for another group.
    if group.is_empty() || group.starts_with(char::is_whitespace) {
        return Err(ReadFailure::GroupName);
    }
    let mut asked = TopicPartitionList::new();
    for name in partitions {
        asked.add_partition(&name.topic, name.partition);
    }
    let deadline = Instant::now() + limit;
    setup.config.set("group.id", group);
    let consumer = setup.consumer(limit)?;
    let answers =
        consumer.committed_offsets(asked, limit).map_err(|error| explained(&consumer, name_group_right(error)));
    if consumer.close_queue().is_ok() {
        while !consumer.closed() && Instant::now() < deadline {
            consumer.poll(CLOSING_STEP);
        }
    }
    let mut places = Vec::new();
    for answer in answers?.elements() {
        answer.error().map_err(name_group_right)?;
        if let Offset::Offset(next) = answer.offset() {
            places.push((TopicPartition::new(answer.topic(), answer.partition()), next));
        }
    }
    Ok(places)
}

fn name_group_right(error: KafkaError) -> ReadFailure {
    match error.rdkafka_error_code() {
        Some(RDKafkaErrorCode::GroupAuthorizationFailed) => ReadFailure::HiddenGroup,
        _ => cause(error),
    }
}

fn name_offsets_topic(error: Error) -> Error {
    match error {
        Error::Refused { code: Code(ResponseError::TopicAuthorizationFailed), .. } => {
            Error::Unreadable { what: "the list of groups".to_owned(), cause: ReadFailure::HiddenOffsetsTopic }
        }
        error => error,
    }
}

pub(crate) fn is_share_group(group: &ListedGroup) -> bool {
    [&group.group_type, &group.protocol_type].iter().any(|kind| kind.eq_ignore_ascii_case("share"))
}

/// A broker lists only the groups whose partition of the offsets topic it leads at that moment.
fn gap_in_listing(before: &Metadata, after: &Metadata, groups: usize) -> Option<ReadFailure> {
    let leaders = |metadata: &Metadata| -> BTreeMap<i32, Option<BrokerId>> {
        metadata.topics.iter().flat_map(|topic| &topic.partitions).map(|it| (it.id, it.leader)).collect()
    };
    let was_asked = |id: BrokerId| before.cluster.brokers.iter().any(|broker| broker.id == id);
    let coordinators = leaders(before);
    if let Some((id, _)) = coordinators.iter().find(|(_, leader)| !leader.is_some_and(was_asked)) {
        Some(ReadFailure::NoCoordinator(*id))
    } else if coordinators != leaders(after) {
        Some(ReadFailure::CoordinatorsChanged)
    } else if before.cluster.brokers.is_empty() || (coordinators.is_empty() && groups > 0) {
        Some(ReadFailure::CoordinatorsUnknown)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use rdkafka::consumer::{BaseConsumer, CommitMode};
    use rdkafka::mocking::MockCluster;
    use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};

    use super::*;
    use crate::{BrokerInfo, Cluster, PartitionInfo, TopicInfo};

    fn led_by(leaders: &[Option<i32>]) -> Metadata {
        let broker = |id| BrokerInfo { id: BrokerId(id), address: "a:1".parse().unwrap(), rack: None, alive: true };
        let partition = |(id, leader): (i32, &Option<i32>)| PartitionInfo {
            id,
            leader: leader.map(BrokerId),
            ..Default::default()
        };
        let topic = TopicInfo { partitions: (0..).zip(leaders).map(partition).collect(), ..Default::default() };
        Metadata {
            cluster: Cluster { id: None, brokers: vec![broker(1), broker(2)] },
            topics: vec![topic],
            ..Metadata::default()
        }
    }

    #[test]
    fn a_listing_is_whole_only_if_every_coordinator_was_asked_and_stayed() {
        let gap = |before, after, groups| gap_in_listing(&led_by(before), &led_by(after), groups).is_some();
        assert!(!gap(&[Some(1), Some(2)], &[Some(1), Some(2)], 3));
        assert!(!gap(&[], &[], 0));
        assert!(gap(&[], &[], 1));
        assert!(gap(&[Some(1), None], &[Some(1), None], 0));
        assert!(gap(&[Some(3)], &[Some(3)], 0));
        assert!(gap(&[Some(1)], &[Some(2)], 0));
    }

    #[test]
    fn a_share_group_reads_every_topic_unless_kafka_names_its_own() {
        let readers = |topics| Readers { share_groups: [("s".to_owned(), topics)].into(), ..Readers::default() };
        assert_eq!(readers(None).share_group_of("t"), Some("s"));
        assert_eq!(readers(Some(["t".to_owned()].into())).share_group_of("t"), Some("s"));
        assert_eq!(readers(Some(["u".to_owned()].into())).share_group_of("t"), None);
    }

    #[test]
    fn a_group_that_is_denied_or_misnamed_never_passes_for_one_with_no_offsets() {
        let cluster = MockCluster::new(1).unwrap();
        cluster.create_topic("t", 2, 1).unwrap();
        let setup = Setup::new(&[cluster.bootstrap_servers().parse().unwrap()]);
        let reader: BaseConsumer = setup.config.clone().set("group.id", "g").create().unwrap();
        let mut place = TopicPartitionList::new();
        place.add_partition_offset("t", 1, Offset::Offset(7)).unwrap();
        reader.commit(&place, CommitMode::Sync).unwrap();

        let partitions = [0, 1].map(|id| TopicPartition::new("t", id));
        let read = |group| committed(setup.clone(), group, &partitions, Duration::from_secs(30));
        assert_eq!(read("g").unwrap(), [(partitions[1].clone(), 7)]);
        assert!(read(" g").is_err());
        let denied = RDKafkaRespErr::RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED;
        cluster.request_errors(RDKafkaApiKey::OffsetFetch, &[denied]);
        assert!(read("g").unwrap_err().to_string().contains("lacks Describe on that group"));
    }

    #[tokio::test]
    async fn librdkafka_gives_up_on_a_hung_connection_in_time_to_make_another() {
        use tokio::net::{TcpListener, TcpStream};

        let cluster = MockCluster::new(1).unwrap();
        cluster.create_topic("t", 1, 1).unwrap();
        let (broker, relay) = (cluster.bootstrap_servers(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let setup = Setup::new(&[relay.local_addr().unwrap().to_string().parse().unwrap()]);
        tokio::spawn(async move {
            let _hung = relay.accept().await;
            while let Ok((mut near, _)) = relay.accept().await {
                let mut far = TcpStream::connect(&broker).await.unwrap();
                tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
            }
        });
        // Under the ten seconds after which librdkafka would give up by itself.
        let read = move || committed(setup, "g", &[TopicPartition::new("t", 0)], Duration::from_secs(9));
        assert_eq!(tokio::task::spawn_blocking(read).await.unwrap(), Ok(Vec::new()));
    }
}
