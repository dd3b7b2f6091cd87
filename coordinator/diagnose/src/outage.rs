//! What is offline or unsafe now. Every view says it first.

use ballast_model::{BrokerId, Diagnosis, Problem, Snapshot};
use serde::Serialize;

#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize)]
pub struct Outage {
    pub offline_partitions: usize,
    /// Without the offline ones.
    pub under_min_isr_partitions: usize,
    /// Without the retired ones.
    pub dead_brokers: Vec<BrokerId>,
    /// On brokers that are up.
    pub offline_log_dirs: usize,
    pub controller_silent: bool,
}

impl Outage {
    pub fn of(snapshot: &Snapshot) -> Self {
        Self::from_diagnoses(snapshot, &snapshot.diagnose())
    }

    /// `diagnoses` are the snapshot's own.
    pub fn from_diagnoses(snapshot: &Snapshot, diagnoses: &[Diagnosis<'_>]) -> Self {
        let with = |problem| diagnoses.iter().filter(|it| it.problem == Some(problem)).count();
        let (live, dead): (Vec<_>, Vec<_>) = snapshot.brokers.iter().partition(|broker| broker.alive);
        let retired = retired_brokers(snapshot);
        Self {
            offline_partitions: with(Problem::Offline),
            under_min_isr_partitions: with(Problem::UnderMinIsr),
            dead_brokers: dead.iter().map(|broker| broker.id).filter(|id| !retired.contains(id)).collect(),
            offline_log_dirs: live.iter().flat_map(|broker| &broker.disks).map(|disk| disk.offline_dirs.len()).sum(),
            controller_silent: snapshot.controller_silent,
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// The brokers that are down and hold no replica. A snapshot that lacks some topics cannot tell, and names none.
pub(crate) fn retired_brokers(snapshot: &Snapshot) -> Vec<BrokerId> {
    let mut retired: Vec<_> = snapshot.brokers.iter().filter(|it| !it.alive).map(|it| it.id).collect();
    let hides_topics = snapshot.brokers.iter().flat_map(|it| &it.disks).any(|disk| !disk.unlisted.is_empty());
    if retired.is_empty() || snapshot.topics.is_empty() || hides_topics {
        return Vec::new();
    }
    for (_, partition) in snapshot.partitions() {
        retired.retain(|&id| partition.replica(id).is_none());
    }
    retired
}
