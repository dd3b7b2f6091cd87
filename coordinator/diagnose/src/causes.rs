//! The unhealthy partitions, gathered by cause.

use std::collections::{BTreeMap, BTreeSet};

use ballast_model::{BrokerId, Snapshot};
use serde::Serialize;

use crate::partitions::{Diagnosis, PartitionCause, Problem};

#[derive(Debug, Serialize)]
pub struct CauseGroup<'a> {
    pub cause: PartitionCause,
    pub brokers: BTreeSet<BrokerId>,
    pub partition_count: usize,
    /// Without these, some partition stays offline.
    pub must_return: BTreeSet<BrokerId>,
    /// Dead brokers of which a full disk cannot be ruled out, since no agent answered.
    pub unseen_brokers: Vec<BrokerId>,
    /// Whether some of them have a leader, which a repair could copy from.
    #[serde(skip)]
    pub has_leaders: bool,
    #[serde(skip)]
    pub topics: BTreeSet<&'a str>,
}

/// The cause of the worst problem comes first.
pub(crate) fn survey<'a>(snapshot: &Snapshot, diagnoses: &[Diagnosis<'a>]) -> Vec<CauseGroup<'a>> {
    let mut groups: BTreeMap<PartitionCause, Vec<&Diagnosis<'a>>> = BTreeMap::new();
    for diagnosis in diagnoses {
        groups.entry(diagnosis.cause).or_default().push(diagnosis);
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_cached_key(|(_, group)| group.iter().map(|it| (it.problem.is_none(), it.problem)).min());
    let is_unseen = |id: &BrokerId| snapshot.broker(*id).is_some_and(|it| !it.alive && it.disks.is_empty());
    let describe = |(cause, group): (PartitionCause, Vec<&Diagnosis<'a>>)| {
        let brokers: BTreeSet<_> = group.iter().flat_map(|it| it.brokers.iter().copied()).collect();
        let offline = group.iter().filter(|it| it.problem == Some(Problem::Offline));
        let must_return =
            offline.flat_map(|it| it.brokers.iter().copied()).filter(|_| cause != PartitionCause::NoElection);
        CauseGroup {
            cause,
            partition_count: group.len(),
            must_return: must_return.collect(),
            unseen_brokers: brokers.iter().copied().filter(is_unseen).collect(),
            brokers,
            has_leaders: group.iter().any(|it| it.problem != Some(Problem::Offline)),
            topics: group.iter().map(|it| it.topic.name.as_str()).collect(),
        }
    };
    groups.into_iter().map(describe).collect()
}
