//! Brokers that lead far more, or far less, than their share.

use std::collections::BTreeMap;

use ballast_model::{BrokerId, Snapshot};
use serde::Serialize;

/// Leadership is skewed past these multiples of a fair share. A restarted broker that leads little falls under the
/// lower one long before the others pass the upper.
const FAIR_LEADERSHIP: (f64, f64) = (0.5, 1.2);
/// So few leaders more or less are noise, whatever the share.
const LEADERS_IGNORED: f64 = 3.0;

#[derive(Debug, Serialize)]
pub struct Leadership {
    pub broker: BrokerId,
    pub leader_count: usize,
    pub fair_count: usize,
}

/// The brokers that are far both from the mean and from their share of the partitions that they hold, furthest
/// first. No reordering helps a broker that is far from the mean only because it holds more, or less, than others.
pub(crate) fn skewed(snapshot: &Snapshot) -> Vec<Leadership> {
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
