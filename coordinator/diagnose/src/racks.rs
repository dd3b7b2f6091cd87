//! What the loss of a rack would do, and which partitions could be spread better.

use std::collections::{BTreeMap, BTreeSet};

use ballast_model::{Broker, BrokerId, Snapshot};
use rustc_hash::FxHashMap;
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct RackLoss<'a> {
    pub rack: &'a str,
    /// Those that would have too few replicas left for `acks=all` writes.
    pub partitions: Vec<String>,
}

/// The racks by number. A broker with no rack is a rack of its own.
pub(crate) struct Racks<'a> {
    snapshot: &'a Snapshot,
    of_broker: FxHashMap<BrokerId, usize>,
    names: Vec<Option<&'a str>>,
}

impl<'a> Racks<'a> {
    pub(crate) fn new(snapshot: &'a Snapshot) -> Self {
        let (mut numbers, mut names) = (BTreeMap::new(), Vec::new());
        let number = |broker: &'a Broker| {
            let number = *numbers.entry(broker.rack.as_deref().ok_or(broker.id)).or_insert_with(|| {
                names.push(broker.rack.as_deref());
                names.len() - 1
            });
            (broker.id, number)
        };
        Self { snapshot, of_broker: snapshot.brokers.iter().map(number).collect(), names }
    }

    /// Fills `racks` with those of these brokers, sorted.
    fn list(&self, brokers: impl Iterator<Item = BrokerId>, racks: &mut Vec<usize>) {
        racks.clear();
        racks.extend(brokers.filter_map(|id| self.of_broker.get(&id)));
        racks.sort_unstable();
    }

    /// The partitions with two replicas in one rack while another rack, which could take one, has none.
    pub(crate) fn sharing(&self) -> Vec<String> {
        let can_receive =
            |it: &&Broker| it.disks.is_empty() || it.disks.iter().any(|disk| disk.open_dirs().count() > 0);
        let open = self.snapshot.brokers.iter().filter(|it| it.alive).filter(can_receive);
        let open: BTreeSet<_> = open.map(|broker| self.of_broker[&broker.id]).collect();
        let (mut racks, mut found) = (Vec::new(), Vec::new());
        // A constraint may ask for just that.
        let free = self.snapshot.partitions().filter(|(topic, it)| topic.constraint.is_none() && !it.is_reassigning());
        for (topic, partition) in free {
            self.list(partition.settled_brokers(), &mut racks);
            if racks.windows(2).any(|pair| pair[0] == pair[1]) && open.iter().any(|rack| !racks.contains(rack)) {
                found.push(format!("{}-{}", topic.name, partition.id));
            }
        }
        found
    }

    /// Worst first. A partition with no more replicas than its minimum is left to other findings, and so is a
    /// cluster in a single rack, which was never meant to outlive it.
    pub(crate) fn losses(&self) -> Vec<RackLoss<'a>> {
        if self.names.len() < 2 {
            return Vec::new();
        }
        let (mut racks, mut stopped) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for (topic, partition) in self.snapshot.partitions() {
            let least = topic.min_isr.unwrap_or(1);
            if partition.settled_brokers().count() <= least {
                continue;
            }
            // An observer is out of the ISR, so it acknowledges no write.
            self.list(partition.settled_brokers().filter(|id| !partition.observers.contains(id)), &mut racks);
            let fatal = racks.chunk_by(|a, b| a == b).filter(|together| racks.len() - together.len() < least);
            for rack in fatal.filter_map(|together| self.names[together[0]]) {
                stopped.entry(rack).or_default().push(format!("{}-{}", topic.name, partition.id));
            }
        }
        let mut losses: Vec<_> = stopped.into_iter().map(|(rack, partitions)| RackLoss { rack, partitions }).collect();
        losses.sort_by_key(|loss| std::cmp::Reverse(loss.partitions.len()));
        losses
    }

    /// The live brokers that name no rack, if others do.
    pub(crate) fn unnamed(&self) -> Vec<BrokerId> {
        let unnamed = self.snapshot.brokers.iter().filter(|broker| broker.alive && broker.rack.is_none());
        unnamed.filter(|_| self.names.iter().any(Option::is_some)).map(|broker| broker.id).collect()
    }
}
