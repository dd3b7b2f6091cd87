//! Turns answers from different moments into one consistent snapshot. No I/O, no clock.

mod deletions;
mod dirs;
mod disks;
mod partitions;
mod rates;
mod sharing;
#[cfg(test)]
mod tests;
mod unassigned;

use std::collections::{BTreeMap, BTreeSet};

use ballast_model::Contradiction;
use ballast_model::{Broker, BrokerId, HiddenMove, Partition, Snapshot};
use rayon::prelude::*;

use self::dirs::BrokerDirs;
pub(crate) use self::dirs::is_same;
use crate::Capacity;
use crate::observed::Observed;
use crate::warnings::{self, Troubles};

/// Fails only if no cluster could have given these answers, whenever they were asked for.
pub(crate) fn join(observed: &Observed) -> Result<Snapshot, Contradiction> {
    let live: BTreeMap<_, _> = observed.metadata.cluster.brokers.iter().map(|broker| (broker.id, broker)).collect();
    let mut troubles = Troubles::default();
    let mut dirs: BTreeMap<BrokerId, BrokerDirs> = BTreeMap::new();
    for (&id, reading) in &observed.brokers {
        dirs.insert(id, BrokerDirs::new(id, reading, live.contains_key(&id), &mut troubles));
    }
    let topics = partitions::topics(observed, &dirs);

    let mut ids: BTreeSet<BrokerId> = live.keys().chain(dirs.keys()).copied().collect();
    ids.extend(topics.iter().flat_map(|topic| &topic.partitions).flat_map(|partition| partition.brokers()));
    let brokers = ids.into_iter().map(|id| {
        let rack = live.get(&id).map_or_else(|| observed.brokers.get(&id)?.rack.clone(), |broker| broker.rack.clone());
        let throttles = observed.brokers.get(&id).map(|reading| reading.throttles.clone()).unwrap_or_default();
        let delay = observed.brokers.get(&id).and_then(|reading| reading.folder_delete_delay);
        let deletion_delay_ms = delay.and_then(|delay| delay.as_millis().try_into().ok());
        let skips_uploaded = observed.brokers.get(&id).is_some_and(|reading| reading.skips_uploaded);
        Broker {
            id,
            rack,
            alive: live.contains_key(&id),
            disks: Vec::new(),
            throttles,
            deletion_delay_ms,
            skips_uploaded,
        }
    });
    let mut snapshot = Snapshot {
        version: Snapshot::VERSION,
        cluster_id: observed.metadata.cluster.id.clone(),
        taken_at: observed.taken_at,
        brokers: brokers.collect(),
        topics,
        elr_unknown: observed.elr_unknown,
        controller_silent: observed.silent_controller.is_some(),
        hidden_topics: observed.metadata.refused.keys().cloned().collect(),
        hidden_moves: Vec::new(),
        follower_watch: None,
        warnings: troubles.lines().chain(observed.warnings.iter().cloned()).collect(),
    };
    snapshot.infer_observers();

    let mut drafts: Vec<_> =
        dirs.par_iter().flat_map_iter(|(_, dirs)| disks::of_broker(dirs, observed, &snapshot)).collect();
    sharing::mark(&mut drafts);
    for mut draft in drafts {
        if let Some(growth) = draft.growth {
            rates::set_growth(&mut draft.disk, growth, Capacity::of(draft.broker, &observed.capacities));
        }
        if live.contains_key(&draft.broker) && dirs.get(&draft.broker).is_some_and(|dirs| !dirs.described) {
            // A live broker that does not describe its log dirs may be dying, or have one offline, and its agent
            // cannot tell.
            draft.disk.withhold_use();
        }
        if let Ok(position) = snapshot.brokers.binary_search_by_key(&draft.broker, |broker| broker.id) {
            snapshot.brokers[position].disks.push(draft.disk);
        }
    }
    if !observed.some_topics_only {
        let unseen =
            observed.moves.iter().filter(|(name, _)| !snapshot.partition(name).is_some_and(Partition::is_moving));
        snapshot.hidden_moves =
            unseen.map(|(name, it)| HiddenMove { name: name.clone(), replicas: it.replicas.clone() }).collect();
        // First, since only the first few are printed beside a plan.
        let hidden = warnings::about_hidden_topics(&snapshot, &observed.moves);
        snapshot.warnings.splice(..0, hidden);
    }
    snapshot.warnings.splice(..0, observed.silent_controller.clone());
    snapshot.warnings.extend(warnings::about_sizes(&snapshot));
    snapshot.validated()
}
