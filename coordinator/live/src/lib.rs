//! A real Kafka cluster, as the executor sees it.

mod fault;
mod intent;
mod readings;

use std::time::Duration;

use ballast_executor::{Cluster, Fault, Owner, Reading, Setting};
use ballast_gather::{Settings, Watcher};
use ballast_kafka::Client;
use ballast_model::configs::FOLDER_DELETE_DELAY;
use ballast_model::{BrokerId, CutOffset, Place, RetentionLimit, Snapshot, Topic, TopicPartition};
use futures::future::join_all;
use tokio::runtime::Handle;

pub use self::intent::intent_of;

/// The guard waits behind every other call, so a broker that hangs gets no longer than this to greet or be read.
const LONGEST_SILENCE: Duration = Duration::from_secs(2);

/// Its calls block, so they must come from a thread outside the runtime.
pub struct LiveCluster {
    runtime: Handle,
    client: Client,
    watcher: Watcher,
    /// The last narrow look, on which the executor decides.
    view: Option<Snapshot>,
}

impl LiveCluster {
    /// The runtime must have worker threads, since a handle alone drives neither sockets nor timers.
    pub fn new(runtime: Handle, client: Client, settings: Settings) -> Self {
        Self { runtime, client: client.hurried(LONGEST_SILENCE), watcher: Watcher::new(client, settings), view: None }
    }

    /// The longest that a live broker keeps a removed replica on its disk. None if no broker tells.
    pub fn deletion_delay(&self, snapshot: &Snapshot) -> Option<Duration> {
        let delays = snapshot.brokers.iter().filter(|broker| broker.alive).map(|broker| async {
            let mut configs = self.client.broker_configs(broker.id, &[FOLDER_DELETE_DELAY]).await.ok()?;
            configs.remove(FOLDER_DELETE_DELAY)?.value?.parse().ok().map(Duration::from_millis)
        });
        self.runtime.block_on(join_all(delays)).into_iter().flatten().max()
    }

    /// Whether a change is safe depends on who is in sync, so the view's word on that is checked at the last moment.
    fn confirm(&self, name: &TopicPartition) -> Result<(), Fault> {
        let Some(seen) = self.view.as_ref().and_then(|view| view.partition(name)) else { return Ok(()) };
        self.runtime.block_on(self.client.confirm(name, seen.leader, &seen.isr)).map_err(fault::of_write)
    }
}

impl Cluster for LiveCluster {
    fn observe(&mut self, topics: Option<&[String]>) -> Result<Snapshot, Fault> {
        let snapshot = match topics {
            Some(topics) => self.runtime.block_on(self.watcher.glance(topics)),
            None => self.runtime.block_on(self.watcher.survey()),
        };
        let snapshot = snapshot.map_err(|error| fault::of_gathering(&error))?;
        if topics.is_some() {
            self.view = Some(snapshot.clone());
        }
        Ok(snapshot)
    }

    fn reassign(&mut self, name: &TopicPartition, replicas: &[BrokerId], changes_factor: bool) -> Result<(), Fault> {
        self.confirm(name)?;
        self.runtime.block_on(self.client.reassign(name, replicas, changes_factor)).map_err(fault::of_write)
    }

    fn cancel(&mut self, name: &TopicPartition) -> Result<(), Fault> {
        self.confirm(name)?;
        self.runtime.block_on(self.client.cancel_reassignment(name)).map_err(fault::of_write)
    }

    fn elect(&mut self, name: &TopicPartition) -> Result<(), Fault> {
        self.runtime.block_on(self.client.elect_preferred(name)).map_err(fault::of_write)
    }

    fn uses_zookeeper(&mut self) -> Result<bool, Fault> {
        self.runtime.block_on(self.client.uses_zookeeper()).map_err(|error| fault::of_read(&error))
    }

    fn pin(&mut self, name: &TopicPartition, place: &Place) -> Result<(), Fault> {
        self.runtime.block_on(self.client.pin_log_dir(name, place)).map_err(fault::of_write)
    }

    fn history(&mut self, topic: &str, limit: Option<RetentionLimit>) -> Result<Option<Topic>, Fault> {
        self.runtime.block_on(self.watcher.history(topic, limit)).map_err(|error| fault::of_gathering(&error))
    }

    fn delete_records(&mut self, name: &TopicPartition, keep_from: CutOffset) -> Result<(), Fault> {
        self.runtime.block_on(self.client.delete_records(name, keep_from)).map_err(fault::of_write)
    }

    fn read_settings(&mut self, owners: &[Owner]) -> Vec<Reading> {
        self.runtime.block_on(readings::read(&self.client, owners))
    }

    fn write_setting(&mut self, setting: &Setting, value: Option<&str>) -> Result<(), Fault> {
        let key = setting.key.name();
        let written = match &setting.owner {
            Owner::Broker(id) => self.runtime.block_on(self.client.set_broker_config(*id, key, value)),
            Owner::Topic(name) => self.runtime.block_on(self.client.set_topic_config(name, key, value)),
        };
        written.map_err(fault::of_write)
    }
}
