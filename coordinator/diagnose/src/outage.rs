//! What is offline or unsafe now. Every view says it first.

use std::collections::BTreeSet;

use ballast_model::{Broker, BrokerId, Snapshot};
use serde::Serialize;

use crate::partitions::{Diagnosis, Problem, diagnose};

#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize)]
pub struct Outage {
    pub offline_partitions: usize,
    /// Without the offline ones.
    pub under_min_isr_partitions: usize,
    /// Without the retired ones.
    pub dead_brokers: Vec<BrokerId>,
    /// Kafka lists them as up, but they did not describe their log dirs, as in the seconds after a crash.
    pub silent_brokers: Vec<BrokerId>,
    /// On brokers that are up.
    pub offline_log_dirs: usize,
    pub controller_silent: bool,
}

impl Outage {
    pub fn of(snapshot: &Snapshot) -> Self {
        Self::from_diagnoses(snapshot, &diagnose(snapshot))
    }

    /// `diagnoses` are the snapshot's own.
    pub fn from_diagnoses(snapshot: &Snapshot, diagnoses: &[Diagnosis<'_>]) -> Self {
        let with = |problem| diagnoses.iter().filter(|it| it.problem == Some(problem)).count();
        let (live, dead): (Vec<_>, Vec<_>) = snapshot.brokers.iter().partition(|broker| broker.alive);
        let retired = snapshot.retired_brokers();
        Self {
            offline_partitions: with(Problem::Offline),
            under_min_isr_partitions: with(Problem::UnderMinIsr),
            dead_brokers: dead.iter().map(|broker| broker.id).filter(|id| !retired.contains(id)).collect(),
            silent_brokers: silent_brokers(snapshot),
            offline_log_dirs: live.iter().flat_map(|broker| &broker.disks).map(|disk| disk.offline_dirs.len()).sum(),
            controller_silent: snapshot.controller_silent,
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Those that gave the size of none of their in-sync replicas, while others did.
fn silent_brokers(snapshot: &Snapshot) -> Vec<BrokerId> {
    let lacks_figures =
        |it: &&Broker| it.alive && it.disks.iter().all(|disk| disk.used_bytes.is_none() && !disk.is_offline());
    let suspects: Vec<BrokerId> = snapshot.brokers.iter().filter(lacks_figures).map(|it| it.id).collect();
    if suspects.is_empty() {
        return suspects;
    }
    let (mut holding, mut sized) = (BTreeSet::new(), BTreeSet::new());
    for (_, partition) in snapshot.partitions() {
        holding.extend(partition.isr.iter().copied());
        sized.extend(partition.replicas.iter().filter(|it| it.log_bytes.is_some()).map(|it| it.broker));
    }
    suspects.into_iter().filter(|id| holding.contains(id) && !sized.contains(id) && !sized.is_empty()).collect()
}
