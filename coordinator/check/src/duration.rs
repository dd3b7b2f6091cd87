//! How long the entries that can run will take.

use ballast_model::{Plan, Schedule, Snapshot};
use rustc_hash::FxHashSet;

use crate::ReplicaCopy;
use crate::change::Reading;

pub(crate) fn schedule(snapshot: &Snapshot, plan: &Plan, reading: &Reading<'_>, copies: &[ReplicaCopy]) -> Schedule {
    let mut schedule = Schedule::default();
    for entry in copies.chunk_by(|a, b| a.partition == b.partition) {
        let partition = snapshot.partition(&entry[0].partition);
        schedule
            .add_entry(snapshot.topic(&entry[0].partition.topic), entry.iter().map(|copy| copy.scheduled(partition)));
    }
    schedule.add_entries_without_copies(reading.changes.iter().filter(|change| change.arrivals.is_empty()).count());
    // A list that is in place may still await its election, or the remedies for a stuck follower.
    let in_place: FxHashSet<_> = reading.in_place.iter().collect();
    let awaiting = plan.origins().iter().filter(|origin| in_place.contains(&origin.name)).filter(|origin| {
        snapshot.partition(&origin.name).is_some_and(|partition| {
            (origin.elect && partition.leader != partition.brokers().next())
                || origin.stuck.iter().any(|follower| !partition.isr.contains(&follower.broker))
        })
    });
    schedule.add_entries_without_copies(awaiting.count());
    schedule
}
