//! Finds out whether changes would be let through, by requests that name nothing to change.

use std::collections::BTreeSet;
use std::fmt;

use ballast_formats::text::printable;
use ballast_model::BrokerId;
use kafka_protocol::ResponseError::{self, ClusterAuthorizationFailed, TopicAuthorizationFailed, UnsupportedVersion};
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::incremental_alter_configs_request::AlterConfigsResource;
use kafka_protocol::messages::{
    AlterPartitionReassignmentsRequest, AlterReplicaLogDirsRequest, DeleteRecordsRequest, DescribeConfigsRequest,
    DescribeGroupsRequest, ElectLeadersRequest, GroupId, IncrementalAlterConfigsRequest,
};
use kafka_protocol::protocol::{Request, StrBytes};

use crate::action::{MOVES_BLOCKED, Right, is_block};
use crate::client::{Call, Route};
use crate::configs::{BROKER_RESOURCE, TOPIC_RESOURCE, TOPICS_PER_REQUEST};
use crate::error::ReadFailure;
use crate::{Client, Code, Error, Fault, metadata};

/// In a topic's authorized operations.
const DELETE_BIT: i32 = 1 << 6;
const OPERATIONS_UNTOLD: i32 = i32::MIN;
/// Topics named for each right, in an error's one line.
const MOST_NAMED: usize = 5;

/// The calls that a run will make.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Intent {
    pub reassigns: bool,
    pub pins_log_dirs: bool,
    pub elects: bool,
    pub configures_brokers: bool,
    /// Every topic that it touches.
    pub topics: BTreeSet<String>,
    pub configured_topics: BTreeSet<String>,
    pub deletes_from: BTreeSet<String>,
}

/// What stands in an [`Intent`]'s way. Displays as a sentence with its cure.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Lacks {
    on_cluster: BTreeSet<Right>,
    on_topics: BTreeSet<(Right, String)>,
    /// By their names in Kafka's protocol.
    calls: BTreeSet<&'static str>,
    blocks_moves: bool,
}

impl Client {
    /// Changes nothing. An error means that the cluster could not tell.
    pub async fn lacks(&self, intent: &Intent) -> Result<Lacks, Error> {
        let mut lacks = Lacks::default();
        self.probe_moves(intent, &mut lacks).await?;
        self.probe_topics(intent, &mut lacks).await?;
        if intent.configures_brokers {
            // No name means the default for all brokers, which takes the same rights and no broker in particular.
            self.probe_configs(BROKER_RESOURCE, &[String::new()], &mut lacks).await?;
        }
        for batch in Vec::from_iter(intent.configured_topics.iter().cloned()).chunks(TOPICS_PER_REQUEST) {
            self.probe_configs(TOPIC_RESOURCE, batch, &mut lacks).await?;
        }
        if !intent.deletes_from.is_empty() {
            let empty = self.probe(Route::Any, DeleteRecordsRequest::default(), |_| 0).await;
            lacks.judge("DeleteRecords", Right::Delete, empty)?;
        }
        Ok(lacks)
    }

    /// Kafka lists every group to a user who may describe the cluster, so one that ACLs hide shows here. librdkafka
    /// would only wait for its coordinator until the time is up.
    pub(crate) async fn require_groups(&self, coordinator: BrokerId, groups: Vec<GroupId>) -> Result<(), Error> {
        if groups.is_empty() {
            return Ok(());
        }
        let request = DescribeGroupsRequest::default().with_groups(groups);
        let answers = self.probe(Route::Broker(coordinator), request, |_| 0).await?.groups;
        match answers.iter().find(|group| group.error_code == ResponseError::GroupAuthorizationFailed.code()) {
            None => Ok(()),
            Some(hidden) => Err(Error::Unreadable {
                what: format!("the offsets of group {:?}", hidden.group_id.as_str()),
                cause: ReadFailure::HiddenGroup,
            }),
        }
    }

    async fn probe_moves(&self, intent: &Intent, lacks: &mut Lacks) -> Result<(), Error> {
        // An empty request for log dirs is never denied, so this one stands in for it: the right is the same.
        if intent.reassigns || intent.pins_log_dirs {
            let empty = AlterPartitionReassignmentsRequest::default().with_timeout_ms(self.timeout_ms());
            let reply = self.probe(Route::Controller, empty, |it| it.error_code).await;
            lacks.judge_moves(reply)?;
        }
        if intent.pins_log_dirs {
            let reply = self.probe(Route::Any, AlterReplicaLogDirsRequest::default(), |_| 0).await;
            lacks.judge("AlterReplicaLogDirs", Right::Alter, reply)?;
        }
        if intent.elects {
            // No list at all would mean every partition.
            let empty = ElectLeadersRequest::default().with_topic_partitions(Some(Vec::new()));
            let reply = self.probe(Route::Controller, empty.with_timeout_ms(self.timeout_ms()), |it| it.error_code);
            lacks.judge("ElectLeaders", Right::Alter, reply.await)?;
        }
        Ok(())
    }

    async fn probe_topics(&self, intent: &Intent, lacks: &mut Lacks) -> Result<(), Error> {
        let names = Vec::from_iter(intent.topics.iter().cloned());
        let request = metadata::request(Some(&names)).with_include_topic_authorized_operations(true);
        for topic in self.probe(Route::Any, request, |it| it.error_code).await?.topics {
            let name = topic.name.map(|name| name.to_string()).unwrap_or_default();
            lacks.note(Right::Describe, &name, topic.error_code);
            let allowed = topic.topic_authorized_operations;
            let is_told = topic.error_code == 0 && allowed != OPERATIONS_UNTOLD;
            if is_told && allowed & DELETE_BIT == 0 && intent.deletes_from.contains(&name) {
                lacks.on_topics.insert((Right::Delete, name));
            }
        }
        Ok(())
    }

    /// It names no setting, so it is harmless even to a service that ignores `validate_only`.
    async fn probe_configs(&self, kind: i8, names: &[String], lacks: &mut Lacks) -> Result<(), Error> {
        let names = || names.iter().cloned().map(StrBytes::from_string);
        let read = DescribeConfigsResource::default().with_resource_type(kind);
        let read = read.with_configuration_keys(Some(vec!["retention.ms".into()]));
        let reads = names().map(|name| read.clone().with_resource_name(name)).collect();
        let reply = self.probe(Route::Any, DescribeConfigsRequest::default().with_resources(reads), |_| 0).await;
        for result in lacks.judge("DescribeConfigs", Right::DescribeConfigs, reply)?.iter().flat_map(|it| &it.results) {
            lacks.note(Right::DescribeConfigs, &result.resource_name, result.error_code);
        }
        let write = AlterConfigsResource::default().with_resource_type(kind);
        let writes = names().map(|name| write.clone().with_resource_name(name)).collect();
        let request = IncrementalAlterConfigsRequest::default().with_resources(writes).with_validate_only(true);
        let (call, reply) = ("IncrementalAlterConfigs", self.probe(Route::Any, request, |_| 0).await);
        for result in lacks.judge(call, Right::AlterConfigs, reply)?.iter().flat_map(|it| &it.responses) {
            lacks.note(Right::AlterConfigs, &result.resource_name, result.error_code);
            lacks.calls.extend((result.error_code == UnsupportedVersion.code()).then_some(call));
        }
        Ok(())
    }

    async fn probe<R: Request + Clone + Sync>(
        &self,
        route: Route,
        request: R,
        error_code: fn(&R::Response) -> i16,
    ) -> Result<R::Response, Error> {
        self.read(Call {
            action: Right::Alter.to("check this user's rights"),
            route,
            request: &|_| request.clone(),
            error_code,
        })
        .await
    }
}

impl Lacks {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    fn judge_moves<T>(&mut self, reply: Result<T, Error>) -> Result<(), Error> {
        match reply {
            Err(Error::Refused { code, .. }) if is_block(code) && code.0 != UnsupportedVersion => {
                self.blocks_moves = true
            }
            reply => drop(self.judge("AlterPartitionReassignments", Right::Alter, reply)?),
        }
        Ok(())
    }

    /// None if the call as a whole was denied, or is not offered.
    fn judge<T>(&mut self, call: &'static str, right: Right, reply: Result<T, Error>) -> Result<Option<T>, Error> {
        match reply {
            Err(Error::Refused { code: Code(ClusterAuthorizationFailed), .. }) => self.on_cluster.insert(right),
            Err(
                Error::Refused { code: Code(UnsupportedVersion), .. }
                | Error::Broker { fault: Fault::Unsupported(_), .. },
            ) => self.calls.insert(call),
            reply => return reply.map(Some),
        };
        Ok(None)
    }

    /// Any other code, as for a topic that has gone, is for the run to deal with.
    fn note(&mut self, right: Right, resource: &str, code: i16) {
        match ResponseError::try_from_code(code) {
            Some(ClusterAuthorizationFailed) => self.on_cluster.insert(right),
            Some(TopicAuthorizationFailed) => self.on_topics.insert((right, resource.to_owned())),
            _ => false,
        };
    }

    fn acls(&self) -> Vec<String> {
        let on_topics = Vec::from_iter(&self.on_topics);
        let on_topics = on_topics.chunk_by(|a, b| a.0 == b.0).map(|run| {
            let names: Vec<_> = run.iter().take(MOST_NAMED).map(|(_, name)| printable(name)).collect();
            let more = run.get(MOST_NAMED).map(|_| format!(" and {} more", run.len() - MOST_NAMED));
            let noun = if run.len() == 1 { "topic" } else { "topics" };
            format!("{:?} on {noun} {}{}", run[0].0, names.join(", "), more.unwrap_or_default())
        });
        self.on_cluster.iter().map(|right| format!("{right:?} on the cluster")).chain(on_topics).collect()
    }
}

impl fmt::Display for Lacks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.blocks_moves {
            return f.write_str(MOVES_BLOCKED);
        }
        let (acls, calls) = (self.acls().join(", and "), Vec::from_iter(self.calls.iter().copied()).join(" or "));
        if calls.is_empty() {
            return write!(f, "this user lacks {acls}; grant that, or give the --command-config of another user");
        }
        let also = if acls.is_empty() { acls } else { format!(", and this user lacks {acls}") };
        write!(f, "this service does not offer {calls}{also}; ask whoever runs it how partitions may be changed")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_missing_right_is_named_with_a_few_of_its_topics() {
        let mut lacks = Lacks::default();
        lacks.note(Right::Describe, "gone", ResponseError::UnknownTopicOrPartition.code());
        assert!(lacks.is_empty());
        lacks.note(Right::AlterConfigs, "", ClusterAuthorizationFailed.code());
        (0..7).for_each(|n| lacks.note(Right::Delete, &format!("t{n}"), TopicAuthorizationFailed.code()));
        let expected = "lacks AlterConfigs on the cluster, and Delete on topics t0, t1, t2, t3, t4 and 2 more;";
        assert!(lacks.to_string().contains(expected), "{lacks}");
    }

    #[test]
    fn a_service_that_vetoes_even_an_empty_reassignment_is_named() {
        let (mut lacks, code) = (Lacks::default(), Code(ResponseError::PolicyViolation));
        lacks.judge_moves::<()>(Err(Error::Refused { action: crate::action::Action::START_MOVE, code })).unwrap();
        assert!(!lacks.is_empty() && lacks.to_string().starts_with("this service blocks reassignments"), "{lacks}");
    }

    #[test]
    fn a_call_that_is_not_offered_is_named_and_an_outage_is_no_verdict() {
        let mut lacks = Lacks::default();
        let absent = Error::Broker { address: "a:1".parse().unwrap(), fault: Fault::Unsupported("") };
        assert!(lacks.judge::<()>("ElectLeaders", Right::Alter, Err(absent)).is_ok());
        assert!(lacks.judge::<()>("DeleteRecords", Right::Delete, Err(Error::NoController)).is_err());
        assert!(lacks.to_string().starts_with("this service does not offer ElectLeaders;"), "{lacks}");
    }
}
