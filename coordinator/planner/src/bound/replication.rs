//! Raises or lowers a topic's replication factor.

use ballast_model::{BrokerId, Options, Partition, Plan, PlanKind, Reason, Snapshot};

use super::placer::{Placer, Policy, Request, largest_first};
use crate::PlanError;
use crate::cuts::Offer;
use crate::pins::leads;
use crate::problem::Problem;

pub(crate) fn replication(
    snapshot: &Snapshot,
    options: &Options,
    name: &str,
    factor: usize,
) -> Result<Plan, PlanError> {
    let (offer, problem) = (Offer::new(snapshot, options)?, Problem::of_disks(snapshot, options)?);
    let number = snapshot.topic_position(name).ok_or_else(|| PlanError::UnknownTopic(name.to_owned()))?;
    let topic = &snapshot.topics[number];
    let live = snapshot.brokers.iter().filter(|broker| broker.alive).count();
    if !(1..=live).contains(&factor) {
        return Err(PlanError::ImpossibleFactor { factor, live });
    }
    let lowers = topic.partitions.iter().any(|partition| partition.replicas.len() - partition.adding.len() > factor);
    match topic.min_isr {
        Some(least) if lowers && factor < least => return Err(PlanError::FactorBelowMinimum { factor, least }),
        None if lowers => return Err(PlanError::UnknownMinimum(name.to_owned())),
        _ => {}
    }
    let mut placer = Placer::new(&problem, Policy::Level, offer.savings());
    let request = |partition| Request { topic: number, partition, replaced: Vec::new(), dropped: Vec::new() };
    let changes = |partition: &&Partition| partition.replicas.len().saturating_sub(partition.removing.len()) != factor;
    let mut requests: Vec<Request<'_>> = topic.partitions.iter().filter(changes).map(request).collect();
    largest_first(&mut requests);
    for mut request in requests {
        let partition = request.partition;
        request.replaced = vec![(None, Reason::MoreReplicas); factor.saturating_sub(partition.replicas.len())];
        request.dropped = surplus(&placer, partition, factor);
        let lags = |broker: &BrokerId| !request.dropped.contains(broker) && !partition.isr.contains(broker);
        match partition.brokers().find(lags).filter(|_| placer.obstacle(partition).is_none()) {
            Some(broker) => placer.leave(
                number,
                partition,
                format!("Its replica on broker {broker} is out of sync. Repair that first."),
            ),
            None => drop(placer.place(&request)),
        }
    }
    Ok(placer.finish(PlanKind::Replication, &offer))
}

/// The replicas that are missed least: out of sync, then followers, in a crowded rack, on a full disk.
fn surplus(placer: &Placer<'_>, partition: &Partition, factor: usize) -> Vec<BrokerId> {
    let mut kept: Vec<BrokerId> = partition.brokers().collect();
    while kept.len() > factor {
        let key = |&broker: &BrokerId| {
            let in_rack = kept.iter().filter(|&&other| placer.rack(other) == placer.rack(broker)).count();
            let role = (!partition.isr.contains(&broker), !leads(partition, broker), partition.leader != Some(broker));
            (role, in_rack, placer.fullness_at(partition, broker).to_bits())
        };
        let least_missed = kept.iter().copied().max_by_key(key);
        kept.retain(|&broker| Some(broker) != least_missed);
    }
    partition.brokers().filter(|broker| !kept.contains(broker)).collect()
}
