//! Replaces replicas that are lost, frees followers that are stuck, and restores rack spread.

use std::collections::{BTreeMap, BTreeSet};

use ballast_formats::text::printable;
use ballast_model::{BrokerId, Options, Partition, Plan, PlanKind, Reason, Replica, Snapshot, TopicPartition};

use super::placer::{Placer, Request, TargetPolicy, all_partitions, largest_first};
use super::stuck::LaggingFollowers;
use crate::PlanError;
use crate::cuts::AllowedCuts;
use crate::pins::leads;
use crate::problem::Problem;

/// What a repair does besides replacing the replicas on dead brokers and failed disks.
#[derive(Debug, Default, Clone, Copy)]
pub struct Repair {
    /// Go ahead however many brokers are down.
    pub force: bool,
    pub racks: bool,
    /// Needs a snapshot whose followers were watched.
    pub stuck: bool,
}

pub(crate) fn repair(
    snapshot: &Snapshot,
    options: &Options,
    scope: Repair,
    avoided: BTreeSet<(TopicPartition, BrokerId)>,
) -> Result<Plan, PlanError> {
    let (allowed, problem) = (AllowedCuts::new(snapshot, options)?, Problem::of_disks(snapshot, options)?);
    let mut placer = Placer::new(&problem, TargetPolicy::ShareOut, allowed.savings());
    placer.avoided = avoided;
    let lagging = if scope.stuck { LaggingFollowers::of(snapshot)? } else { LaggingFollowers::default() };
    placer.notes.extend(lagging.notes());
    let (mut requests, mut healthy) = (Vec::new(), Vec::new());
    let excluded: Vec<bool> = snapshot.topics.iter().map(|topic| problem.pins.excludes_topic(&topic.name)).collect();
    for (topic, partition) in all_partitions(&problem).filter(|&(topic, _)| !excluded[topic]) {
        let lost = |replica: &Replica| Some((Some(replica.broker), loss(snapshot, partition, replica)?));
        let mut replaced: Vec<_> = partition.replicas.iter().filter_map(lost).collect();
        let name = (scope.stuck && partition.is_under_replicated()).then(|| placer.name(topic, partition));
        let name = name.filter(|name| !options.exclude_partitions.contains(name));
        for stuck in name.iter().flat_map(|name| lagging.stuck(name, partition)) {
            if replaced.iter().all(|&(old, _)| old != Some(stuck.broker)) {
                replaced.push((Some(stuck.broker), Reason::FollowerStuck));
            }
        }
        let is_excluded = |broker: &BrokerId| options.exclude_brokers.contains(broker);
        if let Some(broker) = replaced.iter().filter_map(|&(broker, _)| broker).find(is_excluded) {
            placer.leave(topic, partition, format!("Its lost replica is on broker {broker}, which is excluded."));
        } else if !replaced.is_empty() || partition.leader.is_none() {
            requests.push(Request { topic, partition, replaced, dropped: Vec::new() });
        } else if let Some(doubt) = name.and_then(|name| lagging.doubt(&name)) {
            placer.leave(topic, partition, doubt);
        } else if scope.racks
            && snapshot.topics[topic].constraint.is_none()
            && problem.pins.of_partition(&snapshot.topics[topic], partition, false).is_none()
        {
            healthy.push((topic, partition));
        }
    }
    if requests.iter().flat_map(|request| &request.replaced).any(|&(_, reason)| reason == Reason::BrokerDown) {
        placer.notes.extend(brake(snapshot, scope.force)?);
    }
    // Those nearest to losing data come first, in the plan and for the room.
    largest_first(&mut requests);
    requests.sort_by_key(|request| snapshot.in_sync(request.partition).count());
    let racks: BTreeSet<usize> =
        problem.disks.iter().filter(|disk| disk.receives).map(|disk| problem.brokers[disk.broker].rack).collect();
    let mut spreading: Vec<_> =
        healthy.into_iter().filter_map(|(topic, partition)| spread_out(&placer, &racks, topic, partition)).collect();
    largest_first(&mut spreading);
    let placer = placer.with_even_leaders(|placer| {
        for request in requests.iter().chain(&spreading) {
            // A partition that has also lost a replica needs a move anyway, which Kafka may not finish with a stuck one.
            if !request.replaced.is_empty() && request.replaced.iter().all(|&(_, why)| why == Reason::FollowerStuck) {
                placer.free(request, lagging.stuck(&placer.name(request.topic, request.partition), request.partition));
            } else {
                placer.place(request);
            }
        }
    });
    Ok(placer.finish(PlanKind::Repair, &allowed))
}

/// Why a replica is lost, if it is.
pub(super) fn loss(snapshot: &Snapshot, partition: &Partition, replica: &Replica) -> Option<Reason> {
    let Some(broker) = snapshot.broker(replica.broker).filter(|broker| broker.alive) else {
        return Some(Reason::BrokerDown);
    };
    let is_offline = match &replica.log_dir {
        Some(log_dir) => broker.disks.iter().any(|disk| disk.offline_dirs.contains(log_dir)),
        // Kafka lists nothing for a log dir that is offline.
        None => {
            broker.has_offline_dir() && !partition.adding.contains(&broker.id) && partition.leader != Some(broker.id)
        }
    };
    is_offline.then_some(Reason::DiskFailed)
}

/// So many brokers at once is an outage, not a loss: they are likely to come back, and copying all that they hold
/// would fill the others. Returns a warning if that cannot be judged.
fn brake(snapshot: &Snapshot, force: bool) -> Result<Option<String>, PlanError> {
    // A broker that was emptied and retired stays registered, but is no part of the cluster.
    let retired = snapshot.retired_brokers();
    let brokers: Vec<_> = snapshot.brokers.iter().filter(|broker| !retired.contains(&broker.id)).collect();
    let down: Vec<_> = brokers.iter().filter(|broker| !broker.alive).collect();
    if down.len() < 2 || force {
        return Ok(None);
    }
    let names = BrokerId::list(down.iter().map(|broker| &broker.id));
    let has_survivor = |rack: &String| brokers.iter().any(|broker| broker.alive && broker.rack.as_ref() == Some(rack));
    if 3 * down.len() > brokers.len() {
        return Err(PlanError::Brake(format!("brokers {names} are down, more than a third of the cluster")));
    }
    if let Some(rack) = down.iter().filter_map(|broker| broker.rack.as_ref()).find(|rack| !has_survivor(rack)) {
        return Err(PlanError::Brake(format!(
            "brokers {names} are down, and with them all of rack {}",
            printable(rack)
        )));
    }
    let is_unknown =
        down.iter().any(|broker| broker.rack.is_none()) && brokers.iter().any(|broker| broker.rack.is_some());
    Ok(is_unknown.then(|| {
        format!(
            "The racks of brokers {names} are not all known. If they are a whole rack that will come back, wait for it."
        )
    }))
}

/// The fewest followers that must change racks for the best spread that the open racks allow.
fn spread_out<'a>(
    placer: &Placer<'_>,
    open_racks: &BTreeSet<usize>,
    topic: usize,
    partition: &'a Partition,
) -> Option<Request<'a>> {
    let mut counts: BTreeMap<usize, usize> = open_racks.iter().map(|&rack| (rack, 0)).collect();
    partition.brokers().for_each(|broker| *counts.entry(placer.rack(broker)).or_default() += 1);
    let mut replaced: Vec<(Option<BrokerId>, Reason)> = Vec::new();
    loop {
        let (&emptiest, &fewest) =
            counts.iter().filter(|(rack, _)| open_racks.contains(rack)).min_by_key(|&(_, count)| count)?;
        let is_free = |broker: &BrokerId| {
            replaced.iter().all(|&(old, _)| old != Some(*broker))
                && !placer.problem.options.exclude_brokers.contains(broker)
        };
        let crowded = partition.brokers().filter(is_free).filter(|&broker| counts[&placer.rack(broker)] > fewest + 1);
        let key = |&broker: &BrokerId| {
            (counts[&placer.rack(broker)], !leads(partition, broker), placer.fullness_at(partition, broker).to_bits())
        };
        let Some(broker) = crowded.max_by_key(key) else { break };
        counts.entry(placer.rack(broker)).and_modify(|count| *count -= 1);
        counts.insert(emptiest, fewest + 1);
        replaced.push((Some(broker), Reason::RackSpread));
    }
    (!replaced.is_empty()).then_some(Request { topic, partition, replaced, dropped: Vec::new() })
}
