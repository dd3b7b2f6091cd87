//! What new writes do to the copies in a window: they fill the targets, and take a part of each throttle.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ballast_model::throttle::{as_typed, enough_for, is_starved, left_for_copies};
use ballast_model::{Bytes, Place, Rate};

use super::{Copy, Lane, Window, lanes};
use crate::meter::Arrival;
use crate::outlook::Trust;
use crate::space::footprint;
use crate::{Key, Outcome, Stage, Task, Transfer};

impl Window<'_> {
    /// Whether these copies, and those that they slow down, fit on their disks at the size that each ends with.
    pub(super) fn overflow(&self, number: usize, transfers: &[Transfer], trust: Trust) -> Option<String> {
        let mut space = self.space.clone();
        transfers.iter().for_each(|transfer| space.promise(&transfer.to, footprint(&Arrival::begun(transfer))));
        let new = transfers.iter().map(|transfer| (number, transfer.clone(), transfer.bytes));
        let copies: Vec<Copy> = self.copies.iter().cloned().chain(new).collect();
        // What was cut grows back, on the disks that the moves so far have taken it to.
        let begun = self
            .state
            .tasks()
            .filter(|(_, stage)| **stage == Stage::Ended(Outcome::Done) && !self.state.job().cuts.is_empty());
        let landed = begun.flat_map(|(task, _)| task.transfers.iter().map(move |transfer| (task, transfer)));
        for (task, transfer) in
            landed.chain(copies.iter().map(|(number, transfer, _)| (self.state.task(*number), transfer)))
        {
            space.promise(&transfer.to, self.state.regrowth(&task.name));
        }
        let traffic = self.traffic(&copies, trust);
        let time_for = |lane: Lane| {
            let in_lane = copies.iter().filter(|(_, transfer, _)| lanes(transfer).any(|it| it == lane));
            left_for_copies(self.rate(lane), Rate(traffic[&lane]))
                .time_to_copy(in_lane.map(|&(.., to_come)| to_come).sum())
        };
        let mut affected: Vec<&Place> = transfers.iter().map(|transfer| &transfer.to).collect();
        let time_of = |copy: &Transfer| lanes(copy).map(time_for).max().unwrap_or_default();
        for transfer in transfers {
            space.expect(&transfer.to, self.target_gain(&transfer.to, time_of(transfer), trust));
        }
        for (number, copy, _) in &copies {
            let name = &self.state.task(*number).name;
            let (reported, (writes, watched)) =
                (self.state.job().outlook.of_partition(name), self.meters.of_partition(name));
            if trust.rate(reported.rate, writes, watched).0 > 0 {
                let time = time_of(copy);
                space.promise(&copy.to, writes.bytes_in(time).max(trust.gain(reported, writes, watched, time)));
                let is_slowed = transfers.iter().flat_map(lanes).any(|lane| lanes(copy).any(|it| it == lane));
                affected.extend(is_slowed.then_some(&copy.to));
            }
        }
        affected.into_iter().find_map(|place| space.overflow(place))
    }

    /// What a target gains while a copy runs, by itself and from the partitions that this run has brought. The meters
    /// alone cannot say, since retention's saw-tooth and a follower that catches up both look like a trend to them, so
    /// they only bear out what the agents reported.
    fn target_gain(&self, place: &Place, time: Duration, trust: Trust) -> Bytes {
        let Some(disk) = self.disks.at(place) else { return Bytes::ZERO };
        let (measured, watched) = self.meters.of_disk(&self.disks[disk].place());
        let outlook = &self.state.job().outlook;
        let is_here = |to: &Place| to.broker == place.broker && self.disks[disk].disk.log_dirs.contains(&to.log_dir);
        let done = self.state.tasks().filter(|(_, stage)| **stage == Stage::Ended(Outcome::Done));
        let landed = done.filter(|(task, _)| task.transfers.iter().any(|transfer| is_here(&transfer.to)));
        // The disk's meter took a partition's writes for part of its copy, so it is slow to show them afterwards.
        let gain_of = |task: &Task| match (outlook.of_partition(&task.name), self.meters.last_write_rate(&task.name)) {
            (reported, Some(writes)) => reported.within(time).min(writes.bytes_in(time)),
            (reported, None) => trust.gain(reported, measured, watched, time),
        };
        trust.gain(outlook.of_target(place), measured, watched, time)
            + landed.map(|(task, _)| gain_of(task)).sum::<Bytes>()
    }

    /// What new writes take of each lane, in bytes a second. A leader's throttle also counts what it sends to the
    /// in-sync followers of the partitions that move, though it never holds those back.
    fn traffic(&self, copies: &[Copy], trust: Trust) -> BTreeMap<Lane, u64> {
        let mut traffic = BTreeMap::<Lane, u64>::new();
        let mut counted = BTreeSet::new();
        for (number, transfer, _) in copies {
            let task = self.state.task(*number);
            let (measured, watched) = self.meters.of_partition(&task.name);
            let writes = trust.rate(self.state.job().outlook.of_partition(&task.name).rate, measured, watched).0;
            let in_sync = self.view.partition(&task.name).map_or(0, |partition| partition.isr.len().saturating_sub(1));
            for lane in lanes(transfer) {
                let followers = if lane.1 == Key::LeaderRate && counted.insert(number) { in_sync as u64 } else { 0 };
                let total = traffic.entry(lane).or_default();
                *total = total.saturating_add(writes.saturating_mul(followers + 1));
            }
        }
        traffic
    }

    /// For each move that its throttle cannot carry, why, with a rate that would.
    pub(crate) fn starvation(&self) -> BTreeMap<usize, String> {
        let traffic = self.traffic(&self.copies, Trust::NONE);
        let starved = |(number, transfer, _): &Copy| {
            let lane = lanes(transfer).find(|&lane| is_starved(self.rate(lane), Rate(traffic[&lane])))?;
            let needed = Rate(traffic[&lane]);
            let enough = as_typed(enough_for(needed));
            let text = format!(
                "new writes alone take {needed} of broker {}'s throttle of {}; it needs more than that, such as \
                 `ballast throttle {enough}`",
                lane.0,
                self.rate(lane)
            );
            Some((*number, text))
        };
        self.copies.iter().filter_map(starved).collect()
    }
}
