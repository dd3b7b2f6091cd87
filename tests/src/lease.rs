//! Lends clusters to tests, one at a time. Starting one is slow, so the next test with the same recipe gets it again.

use std::fs;
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;

use anyhow::Result;
use ballast_formats::units::Bytes;
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};

use crate::cluster::Cluster;
use crate::log_dir::LogDir;
use crate::recipe::{BrokerId, Recipe};
use crate::wait::wait_until;

/// This lock is first come, first served, and tests start in the order of their names, so a module's tests run
/// together. The last cluster is never dropped: it goes when the process does.
static CURRENT: Mutex<Option<(Recipe, Cluster)>> = Mutex::const_new(None);

/// Sole use of a cluster with every broker running, no topics and no run-time settings.
pub struct Lease(MappedMutexGuard<'static, Cluster>);

impl Recipe {
    pub fn lease(&self) -> Result<Lease> {
        let mut current = CURRENT.blocking_lock();
        let cluster = match current.take().filter(|(recipe, _)| recipe == self).map(|(_, cluster)| reset(cluster)) {
            Some(Ok(cluster)) => cluster,
            Some(Err(error)) => {
                eprintln!("starting a new cluster, since the last test's could not be reset: {error:#}");
                Cluster::start(self)?
            }
            None => Cluster::start(self)?,
        };
        if cluster.release().is_before(3, 8) {
            wait_for_housekeeping(&cluster)?;
        }
        Ok(Lease(MutexGuard::map(current, |current| &mut current.insert((self.clone(), cluster)).1)))
    }
}

/// Before Kafka 3.8, a broker deletes nothing in its first 30 seconds, whatever its settings.
fn wait_for_housekeeping(cluster: &Cluster) -> Result<()> {
    const PROBE: &str = "housekeeping";
    let (client, ids) = (cluster.client()?, cluster.brokers().iter().map(|broker| broker.id).collect::<Vec<_>>());
    let holders = || {
        let entries = cluster.log_dirs().map(LogDir::entries).collect::<Result<Vec<_>>>()?;
        anyhow::Ok(entries.iter().flatten().filter(|name| name.starts_with(PROBE)).count())
    };
    client.create_topic(PROBE, &[(&ids, Bytes::ZERO)])?;
    wait_until("every broker has the probe", || Ok(holders()? == ids.len()))?;
    // A secured broker has closed the first client's connection, which idled meanwhile.
    cluster.client()?.delete_topics(&[PROBE])?;
    wait_until("every broker has deleted the probe", || Ok(holders()? == 0))
}

fn reset(mut cluster: Cluster) -> Result<Cluster> {
    let ids: Vec<_> = cluster.brokers().iter().map(|broker| broker.id).collect();
    for &id in &ids {
        if !cluster.broker(id).is_running() {
            cluster.restart(id)?;
        }
    }
    let client = cluster.client()?;
    // First, since under ZooKeeper a topic is not deleted until its throttled moves have ended.
    if !client.dynamic_configs()?.is_empty() {
        ids.iter().try_for_each(|&id| client.set_broker_configs(id, &[]))?;
    }
    let orphans = orphans(&cluster)?;
    client.remove_all_topics()?;
    for &id in &ids {
        remove_strays(&mut cluster, id, &orphans)?;
    }
    for dir in cluster.log_dirs() {
        let is_replica = |name: &String| name != "__cluster_metadata-0" && dir.file(name).is_dir();
        wait_until("the last test's replicas are deleted", || Ok(!dir.entries()?.iter().any(is_replica)))?;
    }
    Ok(cluster)
}

/// Under ZooKeeper, a replica that left a broker while it was down keeps its folder, under its plain name.
fn orphans(cluster: &Cluster) -> Result<Vec<PathBuf>> {
    let (placements, mut orphans) = (cluster.client()?.all_placements()?, Vec::new());
    for broker in cluster.brokers().iter().filter(|_| cluster.release().uses_zookeeper()) {
        let left = placements.iter().filter(|(_, at)| !at.replicas.contains(&broker.id));
        orphans.extend(left.flat_map(|(name, _)| broker.log_dirs.iter().map(|dir| dir.file(name))));
    }
    Ok(orphans)
}

/// The broker holds a stray folder's files open, so only a restart frees their space.
fn remove_strays(cluster: &mut Cluster, id: BrokerId, orphans: &[PathBuf]) -> Result<()> {
    let mut strays = Vec::new();
    for dir in &cluster.broker(id).log_dirs {
        let is_stray = |name: &String| name.ends_with("-stray") || orphans.contains(&dir.file(name));
        strays.extend(dir.entries()?.into_iter().filter(is_stray).map(|name| dir.file(&name)));
    }
    if !strays.is_empty() {
        cluster.kill(id)?;
        strays.iter().filter(|stray| stray.exists()).try_for_each(fs::remove_dir_all)?;
        cluster.restart(id)?;
    }
    Ok(())
}

impl Deref for Lease {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.0
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Cluster {
        &mut self.0
    }
}
