//! What cancelling a move can lose. It deletes every copy that the move has added, even one that the partition has
//! come to depend on.

use crate::{BrokerId, Partition, Snapshot, Topic};

impl Snapshot {
    /// Whether Kafka may count on this replica to hold every acknowledged message.
    pub fn may_rely_on(&self, partition: &Partition, broker: BrokerId) -> bool {
        partition.isr.contains(&broker) || partition.elr.contains(&broker) || self.elr_unknown
    }

    /// For a person, who cancels at some later time, by when any live replica may have caught up. A run cancels
    /// within seconds of its look, so it goes by how far each copy has come.
    pub fn is_safe_to_cancel(&self, topic: &Topic, partition: &Partition) -> bool {
        let staying = self.in_sync(partition).filter(|id| !partition.adding.contains(id)).count();
        let may_be_whole = |&id: &BrokerId| self.is_alive(id) || self.may_rely_on(partition, id);
        let original = partition.brokers().filter(|id| !partition.adding.contains(id)).count();
        let needed = if partition.adding.iter().any(may_be_whole) { topic.min_isr.unwrap_or(original) } else { 1 };
        staying >= needed.max(1)
    }
}
