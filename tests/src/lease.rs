//! Lends clusters to tests, one at a time. Starting one is slow, so the next test with the same recipe gets it again.

use std::fs;
use std::ops::{Deref, DerefMut};

use anyhow::Result;
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};

use crate::cluster::Cluster;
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
        Ok(Lease(MutexGuard::map(current, |current| &mut current.insert((self.clone(), cluster)).1)))
    }
}

fn reset(mut cluster: Cluster) -> Result<Cluster> {
    let ids: Vec<_> = cluster.brokers().iter().map(|broker| broker.id).collect();
    for &id in &ids {
        if !cluster.broker(id).is_running() {
            cluster.restart(id)?;
        }
    }
    let client = cluster.client()?;
    client.delete_topics(&client.topics()?.iter().map(String::as_str).collect::<Vec<_>>())?;
    for &id in &ids {
        remove_strays(&mut cluster, id)?;
    }
    for dir in cluster.log_dirs() {
        let is_replica = |name: &String| name != "__cluster_metadata-0" && dir.file(name).is_dir();
        wait_until("the last test's replicas are deleted", || Ok(!dir.entries()?.iter().any(is_replica)))?;
    }
    if !client.dynamic_configs()?.is_empty() {
        ids.iter().try_for_each(|&id| client.set_broker_configs(id, &[]))?;
    }
    Ok(cluster)
}

/// The broker holds a stray folder's files open, so only a restart frees their space.
fn remove_strays(cluster: &mut Cluster, id: BrokerId) -> Result<()> {
    let mut strays = Vec::new();
    for dir in &cluster.broker(id).log_dirs {
        strays.extend(dir.entries()?.iter().filter(|name| name.ends_with("-stray")).map(|name| dir.file(name)));
    }
    if !strays.is_empty() {
        cluster.kill(id)?;
        strays.iter().try_for_each(fs::remove_dir_all)?;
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
