//! Tells what Kafka is about to unlink from what it should have unlinked long ago.

use std::time::Duration;

use ballast_model::{Bytes, DELETION_DELAY};

use super::dirs::Sighting;
use crate::observed::Observed;
use crate::report::Folder;

/// Twice the delay, since a busy broker is late, and the agent groups files whose ages differ by up to that.
fn is_overdue(age: Duration, delay: Option<Duration>) -> bool {
    age > delay.unwrap_or(DELETION_DELAY).saturating_mul(2)
}

impl Folder {
    /// Whether it is a `-delete` folder that has outstayed its broker's delay. One of unknown age has not.
    pub(super) fn is_overdue(&self, delay: Option<Duration>) -> bool {
        self.deletions.as_ref().and_then(|deletions| deletions.age).is_some_and(|age| is_overdue(age, delay))
    }

    pub(super) fn deleted_files(&self) -> impl Iterator<Item = (Bytes, Duration)> {
        self.deletions.iter().flat_map(|deletions| deletions.files.iter().copied())
    }
}

impl Sighting<'_> {
    /// Its `.deleted` files that are about to go. Kafka unlinks only those of a log that it serves.
    pub(super) fn freeing_bytes(self, observed: &Observed) -> Bytes {
        let Some((folder, log)) = self.folder.zip(self.log) else { return Bytes::ZERO };
        let delay = || observed.file_delete_delays.get(&log.partition.topic).copied();
        folder.deleted_files().filter(|&(_, age)| !is_overdue(age, delay())).map(|(bytes, _)| bytes).sum()
    }
}
