//! Takes hand-picked replicas off a broker, keeping every rule.

use std::collections::BTreeSet;

use ballast_model::{BrokerId, Options, Plan, PlanKind, Reason, Snapshot, TopicPartition};

use super::placer::{Placer, Request, TargetPolicy, largest_first};
use crate::PlanError;
use crate::cuts::AllowedCuts;
use crate::problem::Problem;

pub(crate) fn move_replicas(
    snapshot: &Snapshot,
    options: &Options,
    names: &[TopicPartition],
    from: BrokerId,
) -> Result<Plan, PlanError> {
    let (allowed, problem) = (AllowedCuts::new(snapshot, options)?, Problem::of_disks(snapshot, options)?);
    snapshot.broker(from).ok_or(PlanError::UnknownBroker(from))?;
    let names: BTreeSet<&TopicPartition> = names.iter().collect();
    let mut requests = names.into_iter().map(|name| request(&problem, name, from)).collect::<Result<Vec<_>, _>>()?;
    largest_first(&mut requests);
    let mut placer = Placer::new(&problem, TargetPolicy::Strict, allowed.savings());
    for request in &requests {
        placer.place(request);
    }
    Ok(placer.finish(PlanKind::Move, &allowed))
}

fn request<'a>(problem: &Problem<'a>, name: &TopicPartition, broker: BrokerId) -> Result<Request<'a>, PlanError> {
    let snapshot = problem.snapshot;
    let (topic, partition) = snapshot
        .topic_position(&name.topic)
        .zip(snapshot.partition(name))
        .ok_or_else(|| PlanError::UnknownPartition(name.clone()))?;
    let replica = partition.replica(broker).ok_or_else(|| PlanError::NotOnBroker {
        name: name.clone(),
        broker,
        replicas: BrokerId::list(&partition.brokers().collect::<Vec<_>>()),
    })?;
    let pin = problem.pins.of_partition(&snapshot.topics[topic], partition, problem.pins.excludes_topic(&name.topic));
    match pin.or_else(|| problem.pins.of_replica(partition, replica)) {
        Some(pin) => Err(PlanError::Pinned { name: name.clone(), broker, why: pin.why() }),
        None => {
            Ok(Request { topic, partition, replaced: vec![(Some(broker), Reason::Requested)], dropped: Vec::new() })
        }
    }
}
