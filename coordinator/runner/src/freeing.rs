//! The space that a run has given up but that the disks still show.

use std::collections::BTreeSet;
use std::time::Duration;

use ballast_formats::units::rough_duration;
use ballast_model::wording::broker_list;
use ballast_model::{Broker, BrokerId, DiskSource, Snapshot};
use ballast_render::{EndTimes, ToFree, still_to_free};
use ballast_store::{Run, Store};
use jiff::Timestamp;

pub(crate) fn left_by(run: &Run, now: Timestamp) -> Vec<ToFree> {
    still_to_free(&run.state, EndTimes { moves: &run.moves_ended_at, cuts: &run.cuts_ended_at }, now)
}

/// Only an agent can tell a folder that is about to go from one that stays.
pub fn recent_run_warning(snapshot: &Snapshot, store: &Store) -> Option<String> {
    let has_agent = |broker: &&Broker| broker.disks.iter().any(|it| it.source == Some(DiskSource::Agent));
    let unseen: BTreeSet<BrokerId> =
        snapshot.brokers.iter().filter(|it| it.alive && !has_agent(it)).map(|it| it.id).collect();
    if unseen.is_empty() {
        return None;
    }
    let (mut brokers, mut runs, mut wait) = (BTreeSet::new(), BTreeSet::new(), Duration::ZERO);
    for run in store.run_numbers().ok()?.into_iter().rev().map_while(|number| store.run(number).ok()) {
        // Kafka may take twice the delay, so whatever was due a delay ago may still be there.
        let delay = run.state.job().limits.deletion_delay;
        let overdue = snapshot.taken_at.checked_sub(delay).ok()?;
        if run.written_at.checked_add(delay).ok()? <= overdue {
            break;
        }
        // A saved snapshot may be older than the run.
        if run.state.job().started_at > snapshot.taken_at {
            continue;
        }
        for space in left_by(&run, overdue).into_iter().filter(|space| unseen.contains(&space.broker)) {
            let Some(due_at) = space.due_at else { continue };
            brokers.insert(space.broker);
            runs.insert(run.folder.number());
            wait = wait.max(due_at.duration_since(overdue).unsigned_abs());
        }
    }
    let runs = match (runs.first()?, runs.last()?) {
        (first, last) if first == last => format!("run {last} has"),
        (first, last) => format!("runs {first} to {last} have"),
    };
    Some(format!(
        "{runs} just removed data from {}, and without an agent it counts as used until Kafka deletes it; look \
         again in {} before you move more",
        broker_list(brokers),
        rough_duration(wait.max(Duration::from_secs(1)))
    ))
}
