//! How many moves may run at once: in the cluster, under each throttle, and in one topic's throttle lists.

use std::time::Duration;

use ballast_model::{BrokerId, Bytes, Lane, MoveLimits, Rate};

use super::Window;
use super::order::Urgency;
use crate::{Task, Transfer};

/// Kafka takes a value of at most 32,767 characters, and a list may hold someone else's entries too.
const LONGEST_LISTS: usize = 24_000;
/// About how long it takes to see that one move has ended and to start the next.
const HANDOVER: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Size {
    Small,
    Large,
}

#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Count {
    small: usize,
    large: usize,
}

/// The copies in one lane, under way or chosen.
#[derive(Debug, Default, Clone, Copy)]
pub(super) struct LaneUse {
    pub copies: Count,
    pub to_come: Bytes,
    /// The part of that which is the small ones'.
    pub small_bytes: Bytes,
    /// What new writes take of the lane, as measured, and as far as the agents' rates are believed too.
    pub measured: Rate,
    pub believed: Rate,
}

impl Count {
    pub(super) fn add(&mut self, size: Size) {
        *if size == Size::Small { &mut self.small } else { &mut self.large } += 1;
    }

    fn all(self) -> usize {
        self.small + self.large
    }
}

/// The characters that a move adds to its topic's two lists.
pub(super) fn list_length(task: &Task) -> usize {
    let digits = |number: i32| number.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 1;
    let entry = |broker: BrokerId| digits(task.name.partition) + digits(broker.0) + ":,".len();
    if task.added().next().is_none() { 0 } else { task.from.iter().copied().chain(task.added()).map(entry).sum() }
}

impl Window<'_> {
    pub(super) fn size(&self, task: &Task, transfers: &[Transfer]) -> Size {
        let writes = self.meters.of_partition(&task.name).0.max(self.state.job().outlook.of_partition(&task.name).rate);
        let is_small = transfers.iter().all(|transfer| MoveLimits::is_small(transfer.bytes, writes));
        if is_small && task.stuck.is_empty() { Size::Small } else { Size::Large }
    }

    pub(super) fn has_a_slot(&self, size: Size) -> bool {
        match (self.state.job().limits.moves.moves_in_cluster, size) {
            (Some(most), _) => self.moves.all() < most,
            (None, Size::Small) => self.moves.small < MoveLimits::SMALL_IN_CLUSTER,
            (None, Size::Large) => self.moves.large < MoveLimits::LARGE_IN_CLUSTER,
        }
    }

    pub(super) fn fits_the_lists(&self, task: &Task) -> bool {
        self.listed.get(task.name.topic.as_str()).is_none_or(|length| length + list_length(task) <= LONGEST_LISTS)
    }

    /// Moves that share a lane all end late, so an urgent one waits until the others in it are all but done.
    pub(super) fn has_lanes_for(&self, transfers: &[Transfer], size: Size, urgency: Urgency) -> bool {
        transfers.iter().flat_map(Transfer::lanes).all(|lane| {
            let wanted = || transfers.iter().filter(|transfer| transfer.lanes().any(|it| it == lane));
            let (used, given) = (self.lane(lane), self.state.job().limits.moves.moves_per_broker);
            // A broker copies between its log dirs one partition at a time, and the next would look stalled.
            let is_local = matches!(lane, Lane::Local(_));
            let most = if is_local { 1 } else { given.unwrap_or(MoveLimits::LARGE_PER_BROKER) };
            let fits = |running: usize| running == 0 || running + wanted().count() <= most;
            let has_a_slot = match size {
                _ if given.is_some() => fits(used.copies.all()),
                Size::Large => fits(if is_local { used.copies.all() } else { used.copies.large }),
                Size::Small if is_local && used.copies.large > 0 => false,
                Size::Small => {
                    let bytes = used.small_bytes + wanted().map(|transfer| transfer.bytes).sum();
                    fits(used.copies.small) || bytes <= MoveLimits::small_bytes_at_once(self.rate(lane))
                }
            };
            let is_free = self.reserved.get(&lane).is_none_or(|&most| most <= urgency)
                && (urgency == Urgency::Ordinary || used.to_come <= self.rate(lane).bytes_in(HANDOVER));
            is_free && has_a_slot
        })
    }
}
