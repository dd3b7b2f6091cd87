//! A second broker's word on partitions, just before changes that rest on the first one's.
//!
//! A broker that has lost the controller goes on serving its last metadata for as long as that lasts.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ballast_model::{BrokerId, Partition, TopicPartition};
use futures::StreamExt;
use futures::stream::FuturesUnordered;

use crate::action::Right;
use crate::client::{Call, Route};
use crate::{Client, PartitionInfo, RequestError, metadata};

/// Enough that some of them answer, even if another hangs.
const MOST_WITNESSES: usize = 3;
/// A further one is asked only after this, since a request that is given up costs its connection.
const HEAD_START: Duration = Duration::from_millis(500);

/// What one broker shows of some topics.
struct IsrReport {
    broker: BrokerId,
    partitions: BTreeMap<TopicPartition, PartitionInfo>,
    /// Empty too if they cannot be read.
    elr: BTreeMap<TopicPartition, Vec<BrokerId>>,
}

impl Client {
    /// Fails for each partition of which another broker now shows a different leader or ISR, or a further eligible
    /// leader replica, and then reads metadata from that broker. If none answers, there is only the first one's word.
    pub async fn confirm(&self, seen: &[(&TopicPartition, &Partition)]) -> Vec<Result<(), RequestError>> {
        let topics: BTreeSet<&String> = seen.iter().map(|(name, _)| &name.topic).collect();
        let topics: Vec<String> = topics.into_iter().cloned().collect();
        let (witnesses, needed) = self.witnesses(MOST_WITNESSES);
        let ask = async |(position, broker): (usize, BrokerId)| {
            tokio::time::sleep(HEAD_START * (position + 1).saturating_sub(needed) as u32).await;
            self.report(broker, &topics).await
        };
        let answers: FuturesUnordered<_> = witnesses.into_iter().enumerate().map(ask).collect();
        let heard: Vec<IsrReport> = answers.filter_map(std::future::ready).take(needed).collect().await;
        let judge = |&(name, partition): &(&TopicPartition, &Partition)| {
            let Some(other) = heard.iter().find(|it| !it.bears_out(name, partition)) else { return Ok(()) };
            self.make_usual(other.broker);
            Err(RequestError::Unavailable(format!(
                "broker {} sees another leader, ISR or eligible leader replica for {name}",
                other.broker
            )))
        };
        seen.iter().map(judge).collect()
    }

    async fn report(&self, broker: BrokerId, topics: &[String]) -> Option<IsrReport> {
        let (action, route) = (Right::Describe.to("describe topics"), Route::Broker(broker));
        let request = |_| metadata::request(Some(topics));
        let reply = self.send_once(&Call { action, route, request: &request, error_code: |it| it.error_code }).await;
        let mut partitions = BTreeMap::new();
        for topic in reply.ok()?.topics.into_iter().filter_map(metadata::topic_of) {
            partitions.extend(topic.partitions.into_iter().map(|it| (TopicPartition::new(&topic.name, it.id), it)));
        }
        let elr = self.eligible_leaders_by(route, topics).await.unwrap_or_default();
        Some(IsrReport { broker, partitions, elr })
    }
}

impl IsrReport {
    fn bears_out(&self, name: &TopicPartition, seen: &Partition) -> bool {
        let is_alike = |it: &PartitionInfo| {
            it.leader == seen.leader && BTreeSet::from_iter(&it.isr) == BTreeSet::from_iter(&seen.isr)
        };
        self.partitions.get(name).is_some_and(is_alike)
            && self.elr.get(name).into_iter().flatten().all(|broker| seen.elr.contains(broker))
    }
}
