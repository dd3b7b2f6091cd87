//! How many partitions each broker leads, before and after a plan.

use ballast_model::{BrokerId, Options, Plan, Site, Snapshot};
use rustc_hash::FxHashMap;

use crate::change::Reading;
use crate::{Count, Leadership};

/// One for each broker that is up, or that the metadata still puts first anywhere.
pub(crate) fn count(snapshot: &Snapshot, plan: &Plan, reading: &Reading<'_>, options: &Options) -> Vec<Leadership> {
    let (mut leads, mut preferred) = (Tally::default(), Tally::default());
    for (_, partition) in snapshot.partitions() {
        leads.add(partition.leader);
        preferred.add(partition.settled_brokers().next());
    }
    let elected = plan.elections();
    for change in &reading.changes {
        leads.shift(Some(change.leader), change.partition.leader_after(change.after, elected.contains(change.name)));
        preferred.shift(change.before.first().copied(), change.after.first().copied());
    }
    let awaiting_election = reading.in_place.iter().filter(|name| elected.contains(name));
    for partition in awaiting_election.filter_map(|name| snapshot.partition(name)) {
        leads.shift(partition.leader, partition.leader_after(&Vec::from_iter(partition.brokers()), true));
    }

    let is_drained = |broker| options.drain.contains(&Site { broker, log_dir: None });
    let leaderless = snapshot.brokers.iter().filter(|it| it.alive && leads.of(it.id).after == 0 && !is_drained(it.id));
    let replicas = replicas_after(snapshot, reading, leaderless.map(|broker| broker.id));
    let rows = snapshot.brokers.iter().filter(|broker| broker.alive || preferred.of(broker.id).before > 0);
    rows.map(|broker| Leadership {
        broker: broker.id,
        leads: leads.of(broker.id),
        preferred: preferred.of(broker.id),
        only_follows: replicas.get(&broker.id).is_some_and(|&count| count > 0),
    })
    .collect()
}

/// Nearly always there are no such `brokers`, and then no replica is looked at.
fn replicas_after(
    snapshot: &Snapshot,
    reading: &Reading<'_>,
    brokers: impl Iterator<Item = BrokerId>,
) -> FxHashMap<BrokerId, isize> {
    let mut counts: FxHashMap<_, _> = brokers.map(|id| (id, 0)).collect();
    if counts.is_empty() {
        return counts;
    }
    let held = snapshot.partitions().flat_map(|(_, partition)| partition.settled_brokers()).map(|id| (id, 1));
    let changed = (reading.changes.iter())
        .flat_map(|it| it.before.iter().map(|&id| (id, -1)).chain(it.after.iter().map(|&id| (id, 1))));
    for (id, step) in held.chain(changed) {
        counts.entry(id).and_modify(|count| *count += step);
    }
    counts
}

#[derive(Default)]
struct Tally(FxHashMap<BrokerId, Count>);

impl Tally {
    fn add(&mut self, broker: Option<BrokerId>) {
        if let Some(broker) = broker {
            let count = self.0.entry(broker).or_default();
            (count.before, count.after) = (count.before + 1, count.after + 1);
        }
    }

    /// Passes on one that was added for `from`.
    fn shift(&mut self, from: Option<BrokerId>, to: Option<BrokerId>) {
        if let Some(count) = from.and_then(|from| self.0.get_mut(&from)) {
            count.after -= 1;
        }
        if let Some(to) = to {
            self.0.entry(to).or_default().after += 1;
        }
    }

    fn of(&self, broker: BrokerId) -> Count {
        self.0.get(&broker).copied().unwrap_or_default()
    }
}
