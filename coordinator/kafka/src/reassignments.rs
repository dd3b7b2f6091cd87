//! Moves between brokers.

use std::collections::BTreeMap;

use ballast_model::{BrokerId, TopicPartition};
use kafka_protocol::messages::ListPartitionReassignmentsRequest;

use crate::client::{Call, Route};
use crate::metadata::broker_ids;
use crate::{Client, Error};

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
        let timeout_ms = i32::try_from(self.timeout().as_millis()).unwrap_or(i32::MAX);
        let call = Call {
            action: "list reassignments",
            route: Route::Controller,
            request: &|_| ListPartitionReassignmentsRequest::default().with_timeout_ms(timeout_ms),
            error_code: |reply| reply.error_code,
        };
        let mut running = BTreeMap::new();
        for topic in self.read(call).await?.topics {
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
}
