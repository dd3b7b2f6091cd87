//! What new writes do to the copies in a window: they fill the targets, and take a part of each throttle.

use std::collections::BTreeMap;
use std::time::Duration;

use ballast_model::throttle::{as_typed, enough_for, is_starved, left_for_copies};
use ballast_model::{Bytes, Lane, Place, Rate};

use super::Window;
use super::slots::LaneUse;
use crate::meter::Arrival;
use crate::outlook::Trust;
use crate::{Task, Transfer};

impl LaneUse {
    pub(super) fn add(&mut self, other: Self) {
        self.to_come += other.to_come;
        self.measured.0 = self.measured.0.saturating_add(other.measured.0);
        self.believed.0 = self.believed.0.saturating_add(other.believed.0);
    }
}

impl Window<'_> {
    /// Whether these copies, and those that they slow down, fit on their disks at the size that each ends with.
    pub(super) fn overflow(&self, number: usize, transfers: &[Transfer], trust: Trust) -> Option<String> {
        let (task, mut space) = (self.state.task(number), self.space.clone());
        let arrivals: Vec<_> = transfers.iter().map(Arrival::begun).collect();
        arrivals.iter().for_each(|arrival| space.promise(&arrival.place, self.room_for(task, arrival)));
        let added = self.load_of(task, transfers, &arrivals);
        let time_for = |lane: Lane| {
            let mut used = self.lane(lane);
            added.iter().filter(|it| it.0 == lane).for_each(|it| used.add(it.1));
            let writes = if trust == Trust::NONE { used.measured } else { used.believed };
            left_for_copies(self.rate(lane), writes).time_to_copy(used.to_come)
        };
        let time_of = |copy: &Transfer| copy.lanes().map(time_for).max().unwrap_or_default();
        let mut affected: Vec<&Place> = transfers.iter().map(|transfer| &transfer.to).collect();
        for transfer in transfers {
            space.expect(&transfer.to, self.target_gain(&transfer.to, time_of(transfer), trust));
        }
        let others = self.large_copies.iter().map(|(number, copy)| (self.state.task(*number), copy));
        for (task, copy) in others.chain(transfers.iter().map(|copy| (task, copy))) {
            let (reported, (writes, watched)) =
                (self.state.job().outlook.of_partition(&task.name), self.meters.of_partition(&task.name));
            if trust.rate(reported.rate, writes, watched).0 > 0 {
                let time = time_of(copy);
                space.promise(&copy.to, writes.bytes_in(time).max(trust.gain(reported, writes, watched, time)));
                let is_slowed = added.iter().any(|(lane, _)| copy.lanes().any(|it| it == *lane));
                affected.extend(is_slowed.then_some(&copy.to));
            }
        }
        affected.into_iter().find_map(|place| space.overflow(place))
    }

    pub(super) fn writes(&self, task: &Task, trust: Trust) -> Rate {
        let (measured, watched) = self.meters.of_partition(&task.name);
        trust.rate(self.state.job().outlook.of_partition(&task.name).rate, measured, watched)
    }

    /// What each of a move's copies adds to each of its lanes. A leader's throttle also counts what it sends to the
    /// in-sync followers of the partitions that move, though it never holds those back.
    pub(super) fn load_of(&self, task: &Task, transfers: &[Transfer], arrivals: &[Arrival]) -> Vec<(Lane, LaneUse)> {
        let mut followers = self.view.partition(&task.name).map_or(0, |it| it.isr.len().saturating_sub(1)) as u64;
        let writes = [Trust::NONE, self.trust()].map(|trust| self.writes(task, trust));
        let mut loads = Vec::new();
        for transfer in transfers {
            let to_come = arrivals.iter().find(|it| it.place == transfer.to).map(Arrival::to_come).unwrap_or_default();
            for lane in transfer.lanes() {
                let streams = 1 + if matches!(lane, Lane::Sending(_)) { std::mem::take(&mut followers) } else { 0 };
                let [measured, believed] = writes.map(|rate| Rate(rate.0.saturating_mul(streams)));
                loads.push((lane, LaneUse { to_come, measured, believed, ..LaneUse::default() }));
            }
        }
        loads
    }

    /// What a target gains while a copy runs, by itself and from the partitions that this run has brought. The meters
    /// alone cannot say, since retention's saw-tooth and a follower that catches up both look like a trend to them, so
    /// they only bear out what the agents reported.
    fn target_gain(&self, place: &Place, time: Duration, trust: Trust) -> Bytes {
        let Some(disk) = self.disks.at(place) else { return Bytes::ZERO };
        let (measured, watched) = self.meters.of_disk(&self.disks[disk].place());
        let believed = |reported| trust.gain(reported, measured, watched, time);
        let places =
            self.disks[disk].disk.log_dirs.iter().map(|dir| Place { broker: place.broker, log_dir: dir.clone() });
        // The disk's meter took a partition's writes for part of its copy, so it is slow to show them afterwards.
        let landed = places.filter_map(|place| self.landed.by_place.get(&place)).flat_map(|arrived| {
            let borne_out = arrived.measured.parts().map(|growth| growth.within(time));
            borne_out.into_iter().chain(arrived.reported.parts().map(believed))
        });
        believed(self.state.job().outlook.of_target(place)) + landed.sum()
    }

    /// For each move that its throttle cannot carry, why, with a rate that would.
    pub(crate) fn starvation(&self) -> BTreeMap<usize, String> {
        let starved = |(number, transfer): &(usize, Transfer)| {
            let lane = transfer.lanes().find(|&lane| is_starved(self.rate(lane), self.lane(lane).measured))?;
            let needed = self.lane(lane).measured;
            let enough = as_typed(enough_for(needed));
            let text = format!(
                "new writes alone take {needed} of broker {}'s throttle of {}; it needs more than that, such as \
                 `ballast throttle {enough}`",
                lane.broker(),
                self.rate(lane)
            );
            Some((*number, text))
        };
        self.large_copies.iter().chain(&self.small_copies).filter_map(starved).collect()
    }
}
