//! Moves between brokers.

use std::collections::BTreeMap;

use ballast_model::{BrokerId, TopicPartition};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::alter_partition_reassignments_request::{ReassignablePartition, ReassignableTopic};
use kafka_protocol::messages::{AlterPartitionReassignmentsRequest, ListPartitionReassignmentsRequest};

use crate::action::{Action, Right};
use crate::client::{Call, Route};
use crate::metadata::{broker_ids, topic_name};
use crate::{Client, Error, WriteError};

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

    /// Starts a move. From Kafka 4.1 it is refused if it changes the number of replicas without `changes_factor`.
    pub async fn reassign(
        &self,
        name: &TopicPartition,
        replicas: &[BrokerId],
        changes_factor: bool,
    ) -> Result<(), WriteError> {
        self.alter_reassignment(Right::Alter.to("start the move"), name, Some(replicas), changes_factor).await
    }

    /// Succeeds if nothing was running, too: the move may then have finished.
    pub async fn cancel_reassignment(&self, name: &TopicPartition) -> Result<(), WriteError> {
        self.alter_reassignment(Right::Alter.to("cancel the move"), name, None, true).await
    }

    async fn alter_reassignment(
        &self,
        action: Action,
        name: &TopicPartition,
        target: Option<&[BrokerId]>,
        changes_factor: bool,
    ) -> Result<(), WriteError> {
        let request = |version| {
            let replicas = target.map(|ids| ids.iter().map(|id| id.0.into()).collect());
            let partition =
                ReassignablePartition::default().with_partition_index(name.partition).with_replicas(replicas);
            let topic =
                ReassignableTopic::default().with_name(topic_name(&name.topic)).with_partitions(vec![partition]);
            AlterPartitionReassignmentsRequest::default()
                .with_timeout_ms(self.timeout_ms())
                // Version 0 has no such field, and allows any change.
                .with_allow_replication_factor_change(changes_factor || version == 0)
                .with_topics(vec![topic])
        };
        let reply = self
            .write(Call { action, route: Route::Controller, request: &request, error_code: |it| it.error_code })
            .await?;
        WriteError::check(action, Some((reply.error_code, reply.error_message.as_ref())), None)?;
        let topics = reply.responses.iter().filter(|topic| topic.name.as_str() == name.topic);
        let answer = topics.flat_map(|topic| &topic.partitions).find(|it| it.partition_index == name.partition);
        let harmless = target.is_none().then_some(ResponseError::NoReassignmentInProgress);
        WriteError::check(action, answer.map(|it| (it.error_code, it.error_message.as_ref())), harmless)
    }
}
