//! The connections to agents that a caller who polls keeps between its questions.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ballast_kafka::Address;
use ballast_transport::agent::Connection;

/// Clones share them. One is taken out while in use, so one that fails or hangs is never used again.
#[derive(Clone, Default)]
pub(super) struct Connections(Arc<Mutex<HashMap<Address, Connection>>>);

impl Connections {
    pub(super) fn take(&self, address: &Address) -> Option<Connection> {
        self.idle().remove(address)
    }

    pub(super) fn keep(&self, address: Address, connection: Connection) {
        self.idle().insert(address, connection);
    }

    fn idle(&self) -> MutexGuard<'_, HashMap<Address, Connection>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
