//! Clears the cluster between runs.

use std::collections::BTreeMap;

use anyhow::Result;
use ballast_tests::{Cluster, PartitionName, Placement, wait_until};

pub(crate) type Placements = BTreeMap<PartitionName, Placement>;

/// Returns once their files are gone, so that the next run does not pay for the deletion.
pub(crate) fn delete_all(cluster: &Cluster) -> Result<()> {
    let client = cluster.client()?;
    let topics = client.topics()?;
    client.delete_topics(&topics.iter().map(String::as_str).collect::<Vec<_>>())?;
    let is_replica = |entry: &String| topics.iter().any(|topic| entry.starts_with(topic));
    cluster.log_dirs().try_for_each(|dir| wait_until("it is empty", || Ok(!dir.entries()?.iter().any(is_replica))))
}
