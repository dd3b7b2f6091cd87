//! What the commands that change a cluster hold open.

use ballast_executor::Job;
use ballast_gather::{Lookout, Settings};
use ballast_kafka::Client;
use ballast_live::LiveCluster;
use ballast_model::{BrokerId, Snapshot};
use ballast_store::Store;
use tokio::runtime::Runtime;

use crate::exit::{Failure, Result};
use crate::flags::{Connection, StateFlag, gather, runtime};

/// An open connection, and the state of the cluster that it reached.
pub(crate) struct Link {
    pub runtime: &'static Runtime,
    client: Client,
    cluster_id: Option<String>,
    pub store: Store,
    pub connection: Connection,
}

impl Link {
    pub(crate) fn open(connection: &Connection, state: &StateFlag) -> Result<Self> {
        let runtime = runtime()?;
        let client = runtime.block_on(connection.connect())?;
        let cluster = runtime.block_on(client.cluster()).map_err(Failure::failed)?;
        let store = state.store(cluster.id.as_deref())?;
        Ok(Self { runtime, client, cluster_id: cluster.id, store, connection: connection.clone() })
    }

    pub(crate) fn gather(&self, settings: &Settings) -> Result<Snapshot> {
        self.runtime.block_on(gather(&self.client, settings))
    }

    /// For a process that lives for months, in which an address may come to lead to another cluster.
    pub(crate) fn gather_quietly(&self, settings: &Settings) -> Result<Snapshot> {
        let gathering = ballast_gather::gather(&self.client, settings, &|_| {});
        let snapshot = self.runtime.block_on(gathering).map_err(Failure::failed)?;
        if snapshot.cluster_id != self.cluster_id {
            return Err(Failure::failed(
                "another cluster now answers at that address; if that is meant, start Ballast anew",
            ));
        }
        Ok(snapshot)
    }

    /// Asks, without changing anything, whether the cluster would take each kind of call that the job makes.
    pub(crate) fn require_rights(&self, job: &Job) -> Result<()> {
        match self.runtime.block_on(self.client.lacks(&ballast_live::intent_of(job))) {
            Ok(lacks) if lacks.is_empty() => Ok(()),
            Ok(lacks) => Err(Failure::failed(format!("the plan cannot be started, since {lacks}"))),
            Err(error) => Err(Failure::failed(format!("the plan cannot be started, since {error}"))),
        }
    }

    pub(crate) fn live_brokers(&self) -> Result<Vec<BrokerId>> {
        let brokers = self.runtime.block_on(self.client.cluster()).map_err(Failure::failed)?.brokers;
        Ok(brokers.iter().filter(|broker| broker.alive).map(|broker| broker.id).collect())
    }

    pub(crate) fn lookout(&self, settings: Settings) -> Lookout {
        Lookout::new(self.client.clone(), settings)
    }

    pub(crate) fn cluster(&self, settings: Settings) -> LiveCluster {
        LiveCluster::new(self.runtime.handle().clone(), self.client.clone(), settings)
    }
}
