//! Looks at the whole cluster once a drain has run, since the run itself sees only its own partitions.

use std::time::Duration;

use ballast_check::{Remains, remains};
use ballast_gather::Settings;
use ballast_model::Site;
use ballast_render::RunSummary;
use ballast_store::RunFolder;

use crate::ClusterLink;

/// The broker that is asked may trail the one that showed the run its last move as done.
const MOST_LOOKS: u32 = 6;
/// It doubles each time.
const FIRST_PAUSE: Duration = Duration::from_millis(150);

/// Adds what is left on the drained `sites`, if there are any and the run came to its end.
pub(crate) fn prove_drained(
    summary: RunSummary,
    folder: &RunFolder,
    sites: &[Site],
    cluster: &impl ClusterLink,
    settings: &Settings,
) -> RunSummary {
    if sites.is_empty() || summary.has_failed() {
        return summary;
    }
    let look = || cluster.snapshot(settings).map(|snapshot| remains(&snapshot, sites));
    let may_trail = |drained: &[Remains]| summary.has_moved_any(drained.iter().flat_map(|it| &it.replicas));
    let mut found = look();
    for pauses in 0..MOST_LOOKS - 1 {
        if !found.as_deref().is_ok_and(may_trail) {
            break;
        }
        std::thread::sleep(FIRST_PAUSE * 2_u32.pow(pauses));
        found = look();
    }
    match found {
        Ok(drained) => summary.with_drained(drained),
        Err(error) => summary.with_drain_unproved(error.to_string(), &folder.plan()),
    }
}
