//! Raises or lowers a topic's replication factor.

use ballast_model::{BrokerId, Options, Partition, Plan, PlanKind, Reason, Snapshot};

use super::placer::{Placer, Request, TargetPolicy, largest_first};
use crate::PlanError;
use crate::cuts::AllowedCuts;
use crate::pins::leads;
use crate::problem::Problem;

pub(crate) fn replication(
    snapshot: &Snapshot,
    options: &Options,
    name: &str,
    factor: usize,
) -> Result<Plan, PlanError> {
    let (allowed, problem) = (AllowedCuts::new(snapshot, options)?, Problem::of_disks(snapshot, options)?);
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
    let request = |partition| Request { topic: number, partition, replaced: Vec::new(), dropped: Vec::new() };
    let changes = |partition: &&Partition| partition.replicas.len().saturating_sub(partition.removing.len()) != factor;
    let mut requests: Vec<Request<'_>> = topic.partitions.iter().filter(changes).map(request).collect();
    largest_first(&mut requests);
    let placer = Placer::new(&problem, TargetPolicy::Level, allowed.savings()).with_even_leaders(|placer| {
        requests.iter().for_each(|request| resize(placer, number, request.partition, factor));
    });
    Ok(placer.finish(PlanKind::Replication, &allowed))
}

fn resize<'a>(placer: &mut Placer<'a>, topic: usize, partition: &'a Partition, factor: usize) {
    if placer.problem.snapshot.topics[topic].constraint.is_some() || !partition.observers.is_empty() {
        let reason = "Its placement constraint sets the number of its replicas. Change that with Confluent's tools.";
        return placer.leave(topic, partition, reason);
    }
    let replaced = vec![(None, Reason::MoreReplicas); factor.saturating_sub(partition.replicas.len())];
    let dropped = surplus(placer, partition, factor, placer.wanted_leader(topic, partition).or(partition.leader));
    let lags = |broker: &BrokerId| !dropped.contains(broker) && !partition.isr.contains(broker);
    if let Some(broker) = partition.brokers().find(lags).filter(|_| placer.obstacle(topic, partition).is_none()) {
        return placer.leave(
            topic,
            partition,
            format!("Its replica on broker {broker} is out of sync. Repair that first."),
        );
    }
    let could_lead = |broker: &BrokerId| !surplus(placer, partition, factor, Some(*broker)).contains(broker);
    let others: Vec<BrokerId> = dropped.iter().copied().filter(could_lead).collect();
    if placer.place(&Request { topic, partition, replaced, dropped }) {
        placer.could_keep(&others);
    }
}

/// The replicas that are missed least: out of sync, then those that cost no named rack and are not to lead, in a
/// crowded rack, followers, on a full disk.
fn surplus(placer: &Placer<'_>, partition: &Partition, factor: usize, leader: Option<BrokerId>) -> Vec<BrokerId> {
    let problem = placer.problem;
    let mut kept: Vec<BrokerId> = partition.brokers().collect();
    while kept.len() > factor {
        let key = |&broker: &BrokerId| {
            let in_rack = kept.iter().filter(|&&other| placer.rack(other) == placer.rack(broker)).count();
            let has_rack = problem.brokers[problem.broker_index[&broker]].has_rack;
            let costs_named_rack = problem.some_lack_racks && has_rack && in_rack == 1;
            let lags = !problem.snapshot.in_sync(partition).any(|it| it == broker);
            let role = (lags, !costs_named_rack, leader != Some(broker));
            (role, in_rack, !leads(partition, broker), placer.fullness_at(partition, broker).to_bits())
        };
        let least_missed = kept.iter().copied().max_by_key(key);
        kept.retain(|&broker| Some(broker) != least_missed);
    }
    partition.brokers().filter(|broker| !kept.contains(broker)).collect()
}
