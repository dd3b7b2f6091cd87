//! What works today, and will hurt when a broker or rack fails.

use std::collections::BTreeMap;

use ballast_model::{BrokerId, Direction, Options, Snapshot, Topic, Traffic};
use serde::Serialize;

use crate::racks::Racks;
use crate::{Cure, Job, Leadership, RackLoss, leadership};

/// The usual factor: it survives one failure with two replicas in sync.
const SAFE_FACTOR: usize = 3;
/// A cure is tried for each topic, and each try reads every partition. This bounds the partitions read for one risk.
const MOST_PARTITIONS_READ: usize = 2_000_000;

#[derive(Debug)]
pub struct Risk<'a> {
    pub kind: RiskKind<'a>,
    /// Empty if no plan helps.
    pub cures: Vec<Cure>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "risk", rename_all = "snake_case")]
pub enum RiskKind<'a> {
    SingleReplica { topics: Vec<&'a str> },
    MinIsrTooHigh { topics: Vec<&'a str> },
    RackLoss { racks: Vec<RackLoss<'a>> },
    SharedRack { partitions: Vec<String> },
    MissingRack { broker_ids: Vec<BrokerId> },
    ExtraReplica { partitions: Vec<String> },
    SkewedLeadership { brokers: Vec<Leadership> },
}

pub(crate) fn survey<'a>(snapshot: &'a Snapshot, all_in_sync: bool, options: &Options) -> Vec<Risk<'a>> {
    let mut risks = of_factors(snapshot, options);
    let racks = Racks::new(snapshot);
    let (losses, partitions, broker_ids) = (racks.losses(), racks.sharing(), racks.unnamed());
    // A configured --same-rack refuses --racks, and advice lifts no limit.
    let can_spread = !options.same_rack && losses.len() + partitions.len() > 0;
    let spread = Vec::from_iter(can_spread.then(|| Cure::try_job(snapshot, Job::SpreadRacks, options)).flatten());
    if !losses.is_empty() {
        risks.push(Risk { kind: RiskKind::RackLoss { racks: losses }, cures: spread.clone() });
    }
    if !partitions.is_empty() {
        risks.push(Risk { kind: RiskKind::SharedRack { partitions }, cures: spread });
    }
    if !broker_ids.is_empty() {
        risks.push(Risk { kind: RiskKind::MissingRack { broker_ids }, cures: Vec::new() });
    }
    // While replicas are out of sync, others lead in their place, as they should.
    // Where it is known what the leaders send, that says more than their number, and evening the number would undo it.
    let is_weighed = |it: Traffic| it.knows(Direction::Outbound) && !it.band(Direction::Outbound).is_light();
    let goes_by_count = all_in_sync && !Traffic::of(snapshot, options).is_some_and(is_weighed);
    let brokers = if goes_by_count { leadership::skewed(snapshot) } else { Vec::new() };
    if !brokers.is_empty() {
        let cures = Vec::from_iter(Cure::try_job(snapshot, Job::Leaders, options));
        risks.push(Risk { kind: RiskKind::SkewedLeadership { brokers }, cures });
    }
    risks
}

fn of_factors<'a>(snapshot: &'a Snapshot, options: &Options) -> Vec<Risk<'a>> {
    let live = snapshot.brokers.iter().filter(|broker| broker.alive).count();
    let most_tries = (MOST_PARTITIONS_READ / snapshot.partitions().count().max(1)).max(1);
    let cures = |wanted: &[(&Topic, usize)]| {
        let job = |&(topic, factor): &(&Topic, usize)| Job::Replication { topic: topic.name.clone(), factor };
        let is_safe = |topic, factor| factor >= SAFE_FACTOR || factors(topic).keys().all(|&it| it <= factor);
        let possible = wanted.iter().filter(|&&(topic, factor)| (2..=live).contains(&factor) && is_safe(topic, factor));
        let possible = possible.take(most_tries);
        possible.filter_map(|it| Cure::try_job(snapshot, job(it), options)).collect()
    };
    let (mut single, mut tight, mut extra, mut partitions) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for topic in &snapshot.topics {
        let (factors, needed) = (factors(topic), topic.min_isr.unwrap_or(1).saturating_add(1));
        let Some((&smallest, &largest)) = factors.keys().next().zip(factors.keys().next_back()) else { continue };
        // A factor is set for a whole topic, and a cure for some partitions must take nothing from the others.
        if smallest == 1 {
            single.push((topic, needed.max(SAFE_FACTOR).min(live).max(largest)));
        } else if smallest < needed {
            tight.push((topic, needed.max(largest)));
        } else if let Some(usual) = usual_factor(&factors).filter(|&usual| factors.range(usual + 1..).count() > 0) {
            extra.push((topic, usual));
            let larger = topic.partitions.iter().filter(|it| it.settled_brokers().count() > usual);
            partitions.extend(larger.map(|it| format!("{}-{}", topic.name, it.id)));
        }
    }
    let names = |topics: &[(&'a Topic, usize)]| topics.iter().map(|(topic, _)| topic.name.as_str()).collect();
    let risks = [
        (RiskKind::SingleReplica { topics: names(&single) }, single),
        (RiskKind::MinIsrTooHigh { topics: names(&tight) }, tight),
        (RiskKind::ExtraReplica { partitions }, extra),
    ];
    let found = risks.into_iter().filter(|(_, topics)| !topics.is_empty());
    found.map(|(kind, topics)| Risk { kind, cures: cures(&topics) }).collect()
}

/// How many partitions have each number of replicas, once the moves under way have ended.
fn factors(topic: &Topic) -> BTreeMap<usize, usize> {
    let mut factors = BTreeMap::new();
    topic.partitions.iter().for_each(|it| *factors.entry(it.settled_brokers().count()).or_default() += 1);
    factors
}

/// Kafka stores no factor for a topic, so it is that of most partitions. A tie never argues for an unsafe one.
fn usual_factor(factors: &BTreeMap<usize, usize>) -> Option<usize> {
    let rank = |&(&factor, &partitions): &(&usize, &usize)| (partitions, factor >= SAFE_FACTOR, !factor);
    factors.iter().max_by_key(rank).map(|(&factor, _)| factor)
}
