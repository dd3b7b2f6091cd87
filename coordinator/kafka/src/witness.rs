//! A second broker's word on a partition, before a change that rests on the first one's.
//!
//! A broker that has lost the controller goes on serving its last metadata for as long as that lasts.

use std::collections::BTreeSet;

use ballast_model::{BrokerId, TopicPartition};
use futures::StreamExt;
use futures::stream::FuturesUnordered;

use crate::action::Right;
use crate::client::{Call, Route};
use crate::{Client, WriteError, metadata};

/// Enough that one of them answers at once, even if another hangs.
const MOST_WITNESSES: usize = 3;

impl Client {
    /// Fails if another broker now shows a different leader or ISR, and then reads metadata from that broker.
    /// If no other answers, there is only the first one's word to go by.
    pub async fn confirm(
        &self,
        name: &TopicPartition,
        leader: Option<BrokerId>,
        isr: &[BrokerId],
    ) -> Result<(), WriteError> {
        let topics = [name.topic.clone()];
        let request = |_| metadata::request(Some(&topics));
        let ask = async |broker| {
            let call = Call {
                action: Right::Describe.to("describe topics"),
                route: Route::Broker(broker),
                request: &request,
                error_code: |it| it.error_code,
            };
            let reply = self.send_once(&call).await.ok()?;
            let partitions = reply.topics.into_iter().filter_map(metadata::topic_of).flat_map(|topic| topic.partitions);
            Some((broker, partitions.into_iter().find(|partition| partition.id == name.partition)))
        };
        let mut answers: FuturesUnordered<_> = self.other_brokers(MOST_WITNESSES).into_iter().map(ask).collect();
        while let Some(answer) = answers.next().await {
            let Some((broker, seen)) = answer else { continue };
            if seen
                .is_some_and(|seen| seen.leader == leader && BTreeSet::from_iter(&seen.isr) == BTreeSet::from_iter(isr))
            {
                return Ok(());
            }
            self.make_usual(broker);
            return Err(WriteError::Unavailable(format!("broker {broker} sees another leader or ISR for {name}")));
        }
        Ok(())
    }
}
