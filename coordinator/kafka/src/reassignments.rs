//! Moves between brokers.

use std::collections::BTreeMap;

use ballast_model::{BrokerId, TopicPartition};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::alter_partition_reassignments_request::{ReassignablePartition, ReassignableTopic};
use kafka_protocol::messages::{AlterPartitionReassignmentsRequest, ListPartitionReassignmentsRequest};

use crate::action::{Action, Right};
use crate::client::{Call, Route};
use crate::metadata::{broker_ids, topic_name};
use crate::write::by_topic;
use crate::{Client, Error, RequestError, write};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RunningMove {
    /// The target in its order, then the replicas being removed.
    pub replicas: Vec<BrokerId>,
    pub adding: Vec<BrokerId>,
    pub removing: Vec<BrokerId>,
}

impl Client {
    /// Every running reassignment, from the controller, which does not lag.
    pub async fn reassignments(&self) -> Result<BTreeMap<TopicPartition, RunningMove>, Error> {
        let call = Call {
            action: Right::Describe.to("list reassignments"),
            route: Route::Controller,
            request: &|_| ListPartitionReassignmentsRequest::default().with_timeout_ms(self.timeout_ms()),
            error_code: |reply| reply.error_code,
        };
        let mut running = BTreeMap::new();
        for topic in self.await_controller(self.read(call)).await?.topics {
            for partition in &topic.partitions {
                let found = RunningMove {
                    replicas: broker_ids(&partition.replicas),
                    adding: broker_ids(&partition.adding_replicas),
                    removing: broker_ids(&partition.removing_replicas),
                };
                running.insert(TopicPartition::new(topic.name.as_str(), partition.partition_index), found);
            }
        }
        Ok(running)
    }

    /// Starts moves. From Kafka 4.1 one is refused if it changes the number of replicas without `changes_factor`.
    pub async fn reassign(
        &self,
        targets: &[(&TopicPartition, &[BrokerId])],
        changes_factor: bool,
    ) -> Vec<Result<(), RequestError>> {
        let targets: Vec<_> = targets.iter().map(|&(name, replicas)| (name, Some(replicas))).collect();
        self.alter_reassignments(Action::START_MOVE, &targets, changes_factor, None).await
    }

    /// Succeeds where nothing was running, too: the move may then have finished.
    pub async fn cancel_reassignments(&self, names: &[&TopicPartition]) -> Vec<Result<(), RequestError>> {
        let targets: Vec<_> = names.iter().map(|&name| (name, None)).collect();
        let harmless = Some(ResponseError::NoReassignmentInProgress);
        self.alter_reassignments(Right::Alter.to("cancel the move"), &targets, true, harmless).await
    }

    async fn alter_reassignments(
        &self,
        action: Action,
        targets: &[(&TopicPartition, Option<&[BrokerId]>)],
        changes_factor: bool,
        harmless: Option<ResponseError>,
    ) -> Vec<Result<(), RequestError>> {
        if targets.is_empty() {
            return Vec::new();
        }
        let request = |version| {
            let partitions = targets.iter().map(|&(name, target)| {
                let replicas = target.map(|ids| ids.iter().map(|id| id.0.into()).collect());
                (name, ReassignablePartition::default().with_partition_index(name.partition).with_replicas(replicas))
            });
            let topics = by_topic(partitions).into_iter().map(|(topic, partitions)| {
                ReassignableTopic::default().with_name(topic_name(topic)).with_partitions(partitions)
            });
            AlterPartitionReassignmentsRequest::default()
                .with_timeout_ms(self.timeout_ms())
                // Version 0 has no such field, and allows any change.
                .with_allow_replication_factor_change(changes_factor || version == 0)
                .with_topics(topics.collect())
        };
        let call = Call { action, route: Route::Controller, request: &request, error_code: |it| it.error_code };
        let reply = self.write(call).await.and_then(|reply| {
            write::check(action, Some((reply.error_code, reply.error_message.as_ref())), None).map(|()| reply)
        });
        let answers = reply.as_ref().map(|reply| {
            let all = reply.responses.iter().flat_map(|topic| topic.partitions.iter().map(move |it| (topic, it)));
            all.map(|(topic, it)| {
                ((topic.name.as_str(), it.partition_index), (it.error_code, it.error_message.as_ref()))
            })
            .collect()
        });
        write::check_each(action, targets.iter().map(|&(name, _)| name), answers, harmless)
    }
}
