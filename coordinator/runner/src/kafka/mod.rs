//! A real Kafka cluster.

mod fault;
mod intent;
mod readings;
mod session;
mod shared_log;
mod writes;

use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use ballast_executor::{Cluster, Job, Key};
use ballast_gather::{DiskWatcher, Progress, Settings};
use ballast_kafka::{Client, ClientConfig};
use ballast_model::configs::FOLDER_DELETE_DELAY;
use ballast_model::{BrokerId, Snapshot};
use ballast_render::News;
use futures::future::join_all;
use tokio::runtime::Runtime;

use self::session::{LONGEST_SILENCE, Session};
use self::shared_log::KafkaLog;
use crate::control::this_process;
use crate::{ClusterLink, Error, Result, SharedState, Sharing};

/// Called as a snapshot is begun. What it returns takes the progress, and is dropped at the end.
pub type ShowProgress = fn(&Settings) -> Box<dyn Fn(Progress) + Sync>;

/// An open connection. Its calls block, so they must come from a thread outside the runtime.
pub struct KafkaLink {
    pub runtime: &'static Runtime,
    client: Client,
    cluster_id: OnceLock<Option<String>>,
    show_progress: ShowProgress,
}

/// Never shut down, since that would wait for a name look-up that hangs. Commands that read only files never start it.
pub fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(Runtime::new);
    RUNTIME.as_ref().map_err(Error::Runtime)
}

impl std::fmt::Debug for KafkaLink {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("KafkaLink").field("cluster_id", &self.cluster_id).finish_non_exhaustive()
    }
}

impl KafkaLink {
    pub fn connect(config: ClientConfig, show_progress: ShowProgress) -> Result<Self> {
        let runtime = runtime()?;
        let client = runtime.block_on(Client::connect(config))?;
        Ok(Self { runtime, client, cluster_id: OnceLock::new(), show_progress })
    }

    /// The one that was pinned.
    pub fn cluster_id(&self) -> Option<&str> {
        self.cluster_id.get()?.as_deref()
    }

    /// From now on a snapshot of any other cluster is refused, since an address may come to lead elsewhere.
    pub fn pin_cluster_id(&self) -> Result<Option<&str>> {
        let id = self.runtime.block_on(self.client.metadata(Some(&[])))?.cluster.id;
        Ok(self.cluster_id.get_or_init(|| id).as_deref())
    }

    pub fn shared_state(&self, sharing: Sharing, tell: impl Fn(News) + Send + Sync + 'static) -> SharedState {
        SharedState::new(
            Box::new(KafkaLog::new(self.runtime.handle().clone(), &self.client)),
            sharing,
            this_process(),
            tell,
        )
    }

    pub fn disk_watcher(&self, settings: Settings) -> DiskWatcher {
        DiskWatcher::new(self.client.clone(), settings)
    }
}

impl ClusterLink for KafkaLink {
    type Session = Box<dyn Cluster>;

    fn snapshot(&self, settings: &Settings) -> Result<Snapshot> {
        let progress = (self.show_progress)(settings);
        let snapshot = self.runtime.block_on(ballast_gather::gather(&self.client, settings, &*progress))?;
        match self.cluster_id.get() {
            Some(id) if *id != snapshot.cluster_id => Err(Error::OtherCluster),
            _ => Ok(snapshot),
        }
    }

    fn add_traffic(&self, snapshot: &mut Snapshot, window: Duration, timeout: Duration) {
        self.runtime.block_on(ballast_gather::add_traffic(&self.client, window, timeout, snapshot));
    }

    fn live_brokers(&self) -> Result<Vec<BrokerId>> {
        let brokers = self.runtime.block_on(self.client.cluster())?.brokers;
        Ok(brokers.iter().filter(|broker| broker.alive).map(|broker| broker.id).collect())
    }

    fn require_rights(&self, job: &Job) -> Result<()> {
        let lacks = self.runtime.block_on(self.client.lacks(&intent::intent_of(job))).map_err(Error::RightsUnknown)?;
        if lacks.is_empty() { Ok(()) } else { Err(Error::LacksRights(lacks)) }
    }

    fn deletion_delay(&self, snapshot: &Snapshot) -> Option<Duration> {
        let client = self.client.with_short_timeout(LONGEST_SILENCE);
        let delays = snapshot.brokers.iter().filter(|broker| broker.alive).map(|broker| async {
            let mut configs = client.broker_configs(broker.id, &[FOLDER_DELETE_DELAY]).await.ok()?;
            configs.remove(FOLDER_DELETE_DELAY)?.value?.parse().ok().map(Duration::from_millis)
        });
        self.runtime.block_on(join_all(delays)).into_iter().flatten().max()
    }

    fn default_retention(&self, key: Key) -> Result<Option<i64>> {
        Ok(self.runtime.block_on(self.client.default_retention(key.name()))?)
    }

    fn session(&self, settings: Settings) -> Self::Session {
        Box::new(Session::new(self.runtime.handle().clone(), self.client.clone(), settings))
    }
}
