//! What works today, and will hurt when a broker or rack fails.

use std::collections::{BTreeMap, BTreeSet};

use ballast_formats::text::shell_word;
use ballast_model::{Broker, BrokerId, Partition, Snapshot, Topic};
use serde::Serialize;

use super::StatusFlags;

/// The usual factor: it survives one failure with two replicas in sync.
const SAFE_FACTOR: usize = 3;
/// Leadership is skewed past these multiples of a fair share. A restarted broker that leads little falls under the
/// lower one long before the others pass the upper.
const FAIR_LEADERSHIP: (f64, f64) = (0.5, 1.2);
/// So few leaders more or less are noise, whatever the share.
const LEADERS_IGNORED: f64 = 3.0;

#[derive(Debug, Serialize)]
pub(crate) struct Risk<'a> {
    #[serde(flatten)]
    pub kind: RiskKind<'a>,
    pub commands: Vec<String>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "risk", rename_all = "snake_case")]
pub(crate) enum RiskKind<'a> {
    SingleReplica { topics: Vec<&'a str> },
    MinIsrTooHigh { topics: Vec<&'a str> },
    SharedRack { partitions: Vec<String> },
    SkewedLeadership { brokers: Vec<Leadership> },
}

#[derive(Debug, Serialize)]
pub(crate) struct Leadership {
    pub broker: BrokerId,
    pub leader_count: usize,
    pub fair_count: usize,
}

pub(super) fn survey<'a>(snapshot: &'a Snapshot, all_in_sync: bool, flags: &StatusFlags) -> Vec<Risk<'a>> {
    let live = snapshot.brokers.iter().filter(|broker| broker.alive).count();
    let raise = |topic: &Topic, factor: usize| {
        let job = format!("replication {} {factor}", shell_word(&topic.name));
        (1 < factor && factor <= live).then(|| flags.plan(&job))
    };
    let needed = |topic: &Topic| topic.min_isr.unwrap_or(1).saturating_add(1);
    let (single, rest): (Vec<_>, Vec<_>) = snapshot.topics.iter().partition(|topic| factor(topic) == Some(1));
    let tight: Vec<_> = rest.into_iter().filter(|topic| factor(topic).is_some_and(|it| it < needed(topic))).collect();
    let names = |topics: &[&'a Topic]| topics.iter().map(|topic| topic.name.as_str()).collect();
    let partitions = sharing_a_rack(snapshot);
    // While replicas are out of sync, others lead in their place, as they should.
    let brokers = if all_in_sync { skewed_leadership(snapshot) } else { Vec::new() };
    let risks = [
        (!single.is_empty()).then(|| Risk {
            kind: RiskKind::SingleReplica { topics: names(&single) },
            commands: single
                .iter()
                .filter_map(|topic| raise(topic, needed(topic).max(SAFE_FACTOR).min(live)))
                .collect(),
        }),
        (!tight.is_empty()).then(|| Risk {
            kind: RiskKind::MinIsrTooHigh { topics: names(&tight) },
            commands: tight.iter().filter_map(|topic| raise(topic, needed(topic))).collect(),
        }),
        (!partitions.is_empty())
            .then(|| Risk { kind: RiskKind::SharedRack { partitions }, commands: vec![flags.plan("repair --racks")] }),
        (!brokers.is_empty())
            .then(|| Risk { kind: RiskKind::SkewedLeadership { brokers }, commands: vec![flags.plan("leaders")] }),
    ];
    risks.into_iter().flatten().collect()
}

/// Its smallest, once the moves under way have ended.
fn factor(topic: &Topic) -> Option<usize> {
    topic.partitions.iter().map(|it| it.settled_brokers().count()).min()
}

/// The partitions with two replicas in one rack while another rack, which could take one, has none.
fn sharing_a_rack(snapshot: &Snapshot) -> Vec<String> {
    /// A broker with no rack is a rack of its own.
    fn rack(broker: &Broker) -> (Option<&str>, Option<BrokerId>) {
        (broker.rack.as_deref(), broker.rack.is_none().then_some(broker.id))
    }
    let can_receive = |it: &&Broker| it.disks.is_empty() || it.disks.iter().any(|disk| disk.open_dirs().count() > 0);
    let open: BTreeSet<_> = snapshot.brokers.iter().filter(|it| it.alive).filter(can_receive).map(rack).collect();
    let is_crowded = |partition: &Partition| {
        let racks: BTreeSet<_> = partition.brokers().filter_map(|id| snapshot.broker(id)).map(rack).collect();
        racks.len() < partition.replicas.len() && open.iter().any(|rack| !racks.contains(rack))
    };
    let crowded = snapshot.partitions().filter(|(_, partition)| !partition.is_reassigning() && is_crowded(partition));
    crowded.map(|(topic, partition)| format!("{}-{}", topic.name, partition.id)).collect()
}

/// The brokers that are far both from the mean and from their share of the partitions that they hold, furthest
/// first. No reordering helps a broker that is far from the mean only because it holds more, or less, than others.
fn skewed_leadership(snapshot: &Snapshot) -> Vec<Leadership> {
    let mut tallies: BTreeMap<BrokerId, (usize, f64)> = BTreeMap::new();
    for (_, partition) in snapshot.partitions() {
        for &broker in &partition.isr {
            let (leads, share) = tallies.entry(broker).or_default();
            *leads += usize::from(partition.leader == Some(broker));
            *share += 1.0 / partition.isr.len() as f64;
        }
    }
    let mean = tallies.values().map(|&(leads, _)| leads).sum::<usize>() as f64 / tallies.len().max(1) as f64;
    let (least, most) = FAIR_LEADERSHIP;
    let skewed = tallies.into_iter().filter_map(|(broker, (leader_count, share))| {
        let leads = leader_count as f64;
        let fair = leads.clamp(mean.min(share), mean.max(share));
        let is_skewed = (leads - fair).abs() > LEADERS_IGNORED && !(least * fair..=most * fair).contains(&leads);
        is_skewed.then_some(Leadership { broker, leader_count, fair_count: fair.round() as usize })
    });
    let mut skewed: Vec<_> = skewed.collect();
    skewed.sort_by_key(|it| std::cmp::Reverse(it.leader_count.abs_diff(it.fair_count)));
    skewed
}
