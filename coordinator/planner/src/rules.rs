//! The placement rules that depend on where a replica goes. The hard limit is in `waves`.

use crate::layout::Layout;
use crate::problem::{BrokerSlot, DiskId, Item};
use crate::racks;
use crate::racks::spread;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Refusal {
    /// The disk takes no replica, or none from that broker, or its pool is full.
    Closed,
    /// Its broker has, had or may lead with a replica of the partition.
    AlreadyThere,
    Rack,
    TopicSpread,
    /// Nothing but that the partition would end in fewer named racks.
    NamedRack,
}

impl Layout<'_> {
    /// Why `item`, which has not moved, may not go to `target`.
    pub(crate) fn refusal(&mut self, item: &Item, target: DiskId) -> Option<Refusal> {
        let problem = self.problem;
        let disk = &problem.disks[target];
        if !disk.receives || !self.pool_takes(item, target) || target == item.disk as usize {
            return Some(Refusal::Closed);
        }
        if problem.is_local(item, target) {
            return (!item.moves_locally).then_some(Refusal::Closed);
        }
        if item.has_bloated_leader {
            return Some(Refusal::Closed);
        }
        let (part, broker) = (problem.part_of(item), &problem.brokers[disk.broker]);
        let there = |slot| problem.homes[slot as usize] as usize == disk.broker || self.broker_at(slot) == disk.broker;
        if part.slots.clone().any(there) || part.partition.elr.contains(&broker.id) {
            return Some(Refusal::AlreadyThere);
        }
        let leaves_leaders_rack =
            problem.options.copy_in_rack && broker.rack != problem.brokers[part.sender as usize].rack;
        if leaves_leaders_rack || !self.keeps_rack_spread(item, broker) {
            return Some(Refusal::Rack);
        }
        let share = self.shares.of(problem, part.topic)[disk.broker];
        if share.held >= share.most {
            return Some(Refusal::TopicSpread);
        }
        (problem.some_lack_racks && self.loses_named_rack(item, disk.broker)).then_some(Refusal::NamedRack)
    }

    /// Whether the moves so far leave an item's partition in fewer named racks.
    pub(crate) fn has_traded_rack(&self, item: &Item) -> bool {
        let (problem, slots) = (self.problem, self.problem.part_of(item).slots.clone());
        racks::named_at(problem, slots.clone().map(|slot| self.broker_at(slot)))
            < racks::named_at(problem, slots.map(|slot| problem.homes[slot as usize] as usize))
    }

    fn loses_named_rack(&self, item: &Item, target: usize) -> bool {
        let (problem, slots) = (self.problem, self.problem.part_of(item).slots.clone());
        let after = slots.clone().map(|slot| if slot == item.slot { target } else { self.broker_at(slot) });
        let before = racks::named_at(problem, slots.clone().map(|slot| problem.homes[slot as usize] as usize));
        let so_far = racks::named_at(problem, slots.map(|slot| self.broker_at(slot)));
        racks::named_at(problem, after) < before.min(so_far)
    }

    fn keeps_rack_spread(&self, item: &Item, target: &BrokerSlot) -> bool {
        let (problem, new_rack) = (self.problem, target.rack);
        let home = |slot: u32| &problem.brokers[problem.homes[slot as usize] as usize];
        let old_rack = |slot: u32| home(slot).rack;
        if new_rack == old_rack(item.slot) {
            return true;
        }
        if problem.options.same_rack && (target.has_rack || home(item.slot).has_rack) {
            return false;
        }
        if problem.snapshot.topics[problem.part_of(item).topic as usize].constraint.is_some() {
            return false;
        }
        let slots = problem.part_of(item).slots.clone();
        let rack = |slot: u32| if slot == item.slot { new_rack } else { problem.brokers[self.broker_at(slot)].rack };
        let (before, after) = (spread(slots.clone().map(old_rack)), spread(slots.map(rack)));
        after.racks >= before.racks && after.most_in_one <= before.most_in_one
    }
}
