//! Changes leaders by reordering replica lists, which copies nothing.

use ballast_model::{BrokerId, Direction, Options, Partition, Plan, PlanKind, Snapshot, Traffic};

use super::placer::{Candidacy, Changed, Leadership, Placer, TargetPolicy, all_partitions};
use crate::cuts::{AllowedCuts, Savings};
use crate::outbound::{self, Choice};
use crate::problem::Problem;
use crate::{PlanError, explain_traffic};

pub(crate) fn even_leaders(snapshot: &Snapshot, options: &Options) -> Result<Plan, PlanError> {
    let problem = Problem::of_brokers(snapshot, options)?;
    let mut placer = Placer::new(&problem, TargetPolicy::Strict, Savings::new());
    let is_free = |&(topic, partition): &(usize, &Partition)| {
        if snapshot.constraint_doubt(&snapshot.topics[topic], partition).is_some() {
            return false;
        }
        let is_sound = partition.leader.is_some() && !partition.is_moving() && !partition.is_under_replicated();
        let is_reachable = partition.brokers().all(|it| snapshot.is_alive(it) && !problem.pins.is_cordoned(it));
        is_sound && is_reachable && partition.brokers().next().is_some_and(|it| !options.exclude_brokers.contains(&it))
    };
    let mut choices: Vec<_> =
        included(&problem).filter(is_free).map(|(topic, it)| choice(&problem, topic, it)).collect();
    let mut traffic = traffic(&problem)?;
    match &mut traffic {
        Some(traffic) => outbound::even_out(&problem, traffic, &mut choices),
        None => by_count(&problem, &mut choices),
    }
    for Choice { topic, partition, brokers } in choices {
        let first = problem.brokers[brokers[0]].id;
        if partition.brokers().next() != Some(first) || partition.leader != Some(first) {
            placer.reorder(topic, partition, first);
        }
    }
    let mut plan = placer.finish(PlanKind::Leaders, &AllowedCuts::default());
    if let Some((summary, traffic)) = plan.info.as_mut().and_then(|info| info.summary.as_mut()).zip(traffic) {
        summary.traffic_shortfalls = explain_traffic::shortfalls(&problem, &traffic, false);
        summary.traffic_shortfalls.retain(|it| it.direction == Direction::Outbound);
    }
    Ok(plan)
}

/// A sick broker's partitions are often under-replicated, so any replica that is in sync may take over.
pub(crate) fn demote(snapshot: &Snapshot, options: &Options) -> Result<Plan, PlanError> {
    let problem = Problem::of_brokers(snapshot, options)?;
    let mut placer = Placer::new(&problem, TargetPolicy::Strict, Savings::new());
    let (mut choices, mut traffic) = (Vec::new(), traffic(&problem)?);
    for (topic, partition) in all_partitions(&problem) {
        if !partition.brokers().take(1).chain(partition.leader).any(|it| options.demote.contains(&it)) {
            continue;
        }
        let mut choice = choice(&problem, topic, partition);
        choice.brokers.sort_by_key(|&broker| partition.leader != Some(problem.brokers[broker].id));
        if problem.pins.excludes_topic(&snapshot.topics[topic].name) {
            placer.leave(topic, partition, "Its topic is excluded. Drop the flag or the setting that excludes it.");
        } else if let Some(obstacle) = placer.obstacle(topic, partition) {
            placer.leave(topic, partition, obstacle);
        } else if partition.brokers().any(|it| problem.pins.is_cordoned(it)) {
            placer.leave(topic, partition, "Kafka refuses a list that names a cordoned broker. Lift the cordon first.");
        } else if choice.brokers.is_empty() {
            placer.leave(
                topic,
                partition,
                "No other replica that may lead it is in sync. Bring one into sync, or add one.",
            );
        } else {
            choices.push(choice);
        }
    }
    by_count(&problem, &mut choices);
    if let Some(traffic) = &mut traffic {
        for Choice { partition, brokers, .. } in &choices {
            traffic.hand_over(partition, partition.replicas[0].broker, problem.brokers[brokers[0]].id);
        }
        outbound::even_out(&problem, traffic, &mut choices);
    }
    choices.iter().for_each(|it| placer.reorder(it.topic, it.partition, problem.brokers[it.brokers[0]].id));
    Ok(placer.finish(PlanKind::Demote, &AllowedCuts::default()))
}

fn included<'a>(problem: &Problem<'a>) -> impl Iterator<Item = (usize, &'a Partition)> + use<'a> {
    let excluded: Vec<bool> = problem.snapshot.topics.iter().map(|it| problem.pins.excludes_topic(&it.name)).collect();
    all_partitions(problem).filter(move |&(topic, _)| !excluded[topic])
}

fn choice<'a>(problem: &Problem<'_>, topic: usize, partition: &'a Partition) -> Choice<'a> {
    let (snapshot, options) = (problem.snapshot, problem.options);
    let may_lead = |id: &BrokerId| {
        partition.isr.contains(id)
            && snapshot.is_alive(*id)
            && !options.exclude_brokers.contains(id)
            && !options.demote.contains(id)
    };
    Choice {
        topic,
        partition,
        brokers: partition.brokers().filter(may_lead).map(|id| problem.broker_index[&id]).collect(),
    }
}

/// None unless leaders are to go by traffic.
fn traffic(problem: &Problem<'_>) -> Result<Option<Traffic>, PlanError> {
    match problem.traffic.clone() {
        _ if !problem.options.traffic => Ok(None),
        Some(traffic) if traffic.knows(Direction::Outbound) => Ok(Some(traffic)),
        _ => Err(PlanError::NoRates("read")),
    }
}

/// Puts each one's leader first.
fn by_count(problem: &Problem<'_>, choices: &mut [Choice<'_>]) {
    let changed = choices.iter().enumerate().map(|(entry, Choice { topic, partition, brokers })| {
        // Where the first replica may not lead, the one that leads in its place saves an election.
        let mut heads = partition.brokers().take(1).chain(partition.leader).map(|id| problem.broker_index[&id]);
        let first = heads.find(|broker| brokers.contains(broker));
        let is_first = |broker: usize| first == Some(broker);
        let candidates =
            brokers.iter().map(|&it| (it, if is_first(it) { Candidacy::Leads } else { Candidacy::InSync }));
        Changed { entry, topic: *topic, partition, candidates: candidates.collect() }
    });
    let leaders: Vec<usize> = Leadership::evenest(problem, &changed.collect::<Vec<_>>()).leaders().collect();
    choices.iter_mut().zip(leaders).for_each(|(choice, leader)| choice.brokers.sort_by_key(|&broker| broker != leader));
}
