//! Kafka, as the executor sees it during one run.

use std::time::Duration;

use ballast_executor::{Assignment, Cluster, Owner, Reading, RequestError, Setting};
use ballast_gather::{Settings, Watcher};
use ballast_kafka::Client;
use ballast_model::{CutOffset, Place, RetentionLimit, Snapshot, Topic, TopicPartition};
use tokio::runtime::Handle;

use super::readings::Reader;
use super::{fault, writes};
use crate::LEASE_TIME;

/// The guard waits behind every other call, so a broker that hangs gets no longer than this to greet or be read.
pub(super) const LONGEST_SILENCE: Duration = Duration::from_secs(2);

/// A lease is trusted for all but this long, so a change that has not left by then must not.
const LONGEST_PREPARATION: Duration = Duration::from_secs(LEASE_TIME.as_secs() / 3);

/// Its calls block, so they must come from a thread outside the runtime.
pub(super) struct Session {
    runtime: Handle,
    client: Client,
    watcher: Watcher,
    reader: Reader,
    /// The last narrow look, on which the executor decides.
    view: Option<Snapshot>,
}

impl Session {
    /// The runtime must have worker threads, since a handle alone drives neither sockets nor timers.
    pub(super) fn new(runtime: Handle, client: Client, settings: Settings) -> Self {
        let (quick, watcher) = (client.with_short_timeout(LONGEST_SILENCE), Watcher::new(client, settings));
        Self { runtime, client: quick, watcher, reader: Reader::default(), view: None }
    }

    fn sender(&self) -> Client {
        self.client.sending_within(LONGEST_PREPARATION)
    }
}

impl Cluster for Session {
    fn observe(&mut self, partitions: Option<&[TopicPartition]>) -> Result<Snapshot, RequestError> {
        let snapshot = match partitions {
            Some(partitions) => self.runtime.block_on(self.watcher.look_at(partitions)),
            None => self.runtime.block_on(self.watcher.survey()),
        };
        let snapshot = snapshot.map_err(|error| fault::of_gathering(&error))?;
        if partitions.is_some() {
            self.view = Some(snapshot.clone());
        }
        Ok(snapshot)
    }

    fn reassign(&mut self, assignments: &[Assignment]) -> Vec<Result<(), RequestError>> {
        self.runtime.block_on(writes::reassign(&self.sender(), self.view.as_ref(), assignments))
    }

    fn cancel(&mut self, names: &[TopicPartition]) -> Vec<Result<(), RequestError>> {
        self.runtime.block_on(writes::cancel(&self.sender(), self.view.as_ref(), names))
    }

    fn elect(&mut self, names: &[TopicPartition]) -> Vec<Result<(), RequestError>> {
        self.runtime.block_on(self.sender().elect_preferred(names))
    }

    fn uses_zookeeper(&mut self) -> Result<bool, RequestError> {
        self.runtime.block_on(self.client.uses_zookeeper()).map_err(|error| fault::of_read(&error))
    }

    fn pin(&mut self, pins: &[(TopicPartition, Place)]) -> Vec<Result<(), RequestError>> {
        self.runtime.block_on(writes::pin(&self.sender(), pins))
    }

    fn history(&mut self, topic: &str, limit: Option<RetentionLimit>) -> Result<Option<Topic>, RequestError> {
        self.runtime.block_on(self.watcher.history(topic, limit)).map_err(|error| fault::of_gathering(&error))
    }

    fn delete_records(&mut self, name: &TopicPartition, keep_from: CutOffset) -> Result<(), RequestError> {
        self.runtime.block_on(self.sender().delete_records(name, keep_from))
    }

    fn read_settings(&mut self, owners: &[Owner]) -> Vec<Reading> {
        self.runtime.block_on(self.reader.read(&self.client, owners))
    }

    fn write_settings(&mut self, changes: &[(Setting, Option<String>)]) -> Vec<Result<(), RequestError>> {
        self.runtime.block_on(writes::set(&self.sender(), changes))
    }
}
