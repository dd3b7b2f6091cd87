//! The disks alone, for a caller that looks every few seconds for as long as it lives.

use ballast_kafka::Client;
use ballast_model::Snapshot;

use crate::{Error, Settings, Watcher};

pub struct Lookout(Watcher);

impl Lookout {
    pub fn new(client: Client, settings: Settings) -> Self {
        Self(Watcher::new(client, settings))
    }

    /// Every broker and disk. Topics may be left out.
    pub async fn look(&self) -> Result<Snapshot, Error> {
        self.0.glance(&[]).await
    }
}
