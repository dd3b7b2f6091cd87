//! What the newest run says is drained, for the commands that only look.

use ballast_model::{Site, Snapshot};

use crate::flags::{Source, StateFlag};

/// Those on brokers that are up. A state dir that cannot be read is for `status` to report, and stops `apply`.
pub(crate) fn sites(source: &Source, state: &StateFlag, snapshot: &Snapshot) -> Vec<Site> {
    let newest = match source.state(state) {
        Some(state) => state.newest().ok().flatten(),
        None => state.store(snapshot.cluster_id.as_deref()).ok().and_then(|store| store.newest().ok()?),
    };
    newest.map(|run| snapshot.live_sites(&run.state.drained())).unwrap_or_default()
}
