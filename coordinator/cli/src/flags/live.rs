//! The flags of the commands that change a cluster, and the connection that they open.

use std::path::PathBuf;

use ballast_executor::Job;
use ballast_formats::text::shell_word;
use ballast_gather::{Lookout, Settings};
use ballast_kafka::Client;
use ballast_live::LiveCluster;
use ballast_model::{BrokerId, Snapshot};
use ballast_store::Store;
use tokio::runtime::Runtime;

use super::connection::{Connection, runtime};
use super::source::{AgentFlags, gather};
use crate::exit::{Failure, Result};

#[derive(Debug, clap::Args)]
pub(crate) struct StateFlag {
    /// Where runs keep their journals [default: $STATE_DIRECTORY, $XDG_STATE_HOME/ballast or ~/.local/state/ballast]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

#[derive(Debug, clap::Args)]
pub(crate) struct LiveFlags {
    #[command(flatten)]
    pub connection: Connection,

    #[command(flatten)]
    pub agents: AgentFlags,

    #[command(flatten)]
    pub state: StateFlag,
}

/// An open connection, and the state of the cluster that it reached.
pub(crate) struct Link {
    pub runtime: &'static Runtime,
    client: Client,
    cluster_id: Option<String>,
    pub store: Store,
    /// For the commands that Ballast suggests.
    pub flags: String,
    /// The same for Kafka's own tools.
    pub stock_flags: String,
}

impl StateFlag {
    pub(crate) fn store(&self, cluster_id: Option<&str>) -> Result<Store> {
        Ok(Store::new(&self.root()?, cluster_id))
    }

    pub(crate) fn root(&self) -> Result<PathBuf> {
        let root = self.state_dir.clone().or_else(|| ballast_store::default_root(|name| std::env::var_os(name)));
        let root =
            root.ok_or_else(|| Failure::bad_input("there is no home folder for the state; give --state-dir DIR"))?;
        Ok(std::path::absolute(&root).unwrap_or(root))
    }

    pub(crate) fn is_named(&self) -> bool {
        self.state_dir.is_some()
    }

    /// The flags that lead another command to the same run.
    pub(crate) fn flags_with(&self, connection: &Connection) -> String {
        let own = self.state_dir.iter().flat_map(|dir| ["--state-dir".to_owned(), dir.to_string_lossy().into_owned()]);
        connection.words().into_iter().chain(own).map(|word| shell_word(&word)).collect::<Vec<_>>().join(" ")
    }
}

impl LiveFlags {
    pub(crate) fn connect(&self) -> Result<Link> {
        Link::open(&self.connection, &self.state)
    }
}

impl Link {
    pub(crate) fn open(connection: &Connection, state: &StateFlag) -> Result<Self> {
        let runtime = runtime()?;
        let client = runtime.block_on(connection.connect())?;
        let cluster = runtime.block_on(client.cluster()).map_err(Failure::failed)?;
        let store = state.store(cluster.id.as_deref())?;
        Ok(Self {
            runtime,
            client,
            cluster_id: cluster.id,
            store,
            flags: state.flags_with(connection),
            stock_flags: connection.stock_flags(),
        })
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
