//! Which brokers could go, found by planning their drain.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use ballast_check::Rule;
use ballast_model::{BrokerId, Bytes, DiskTable, Goal, Options, Percent, Snapshot, Unplanned};
use ballast_planner::PlanError;

use super::{Inquiry, fullest};
use crate::{Job, Outage, PlanCommand};

/// A rebalance may leave a disk a little above its goal, so it aims this much lower.
const REBALANCE_MARGIN: f64 = 1.0;

#[derive(Debug)]
pub struct Retirement {
    pub now: Result<Drain, NoDrain>,
    /// Where only uneven disks are in the way: the rebalance, and the drain that is possible after it.
    pub after_rebalance: Option<(PlanCommand, Drain)>,
}

#[derive(Debug)]
pub struct Drain {
    /// Sorted.
    pub brokers: Vec<BrokerId>,
    pub command: PlanCommand,
    pub copied_bytes: Bytes,
    pub estimated_seconds: u64,
    pub fullest: Percent,
}

/// Why not even one broker can go.
#[derive(Debug, PartialEq)]
pub enum NoDrain {
    Outage,
    UnknownSizes,
    /// No fewer could hold every replica of a partition, or keep every rack.
    TooFewBrokers,
    /// Each that is next is excluded, or holds a partition that cannot move.
    Unmovable,
    /// How full the others would be on average.
    TooFull(Percent),
    /// A drain relieves no disk that stays.
    FullDisk(BrokerId, Percent),
    /// The drain of these was planned, and does not keep the level and the racks.
    NoRoom(Vec<BrokerId>),
    LeftOut(Vec<BrokerId>, Unplanned),
}

/// One broker's disks that count.
#[derive(Default, Clone, Copy)]
struct Member {
    capacity: Bytes,
    used: Bytes,
    fullest: f64,
    is_kept_empty: bool,
}

/// The brokers in the order in which they would go.
struct Queue {
    brokers: Vec<BrokerId>,
    /// Why it ends.
    end: NoDrain,
    /// Those with a disk over the level, fullest first.
    too_full: Vec<(BrokerId, Percent)>,
}

impl Inquiry<'_> {
    pub(super) fn retirement(&self, snapshot: &Snapshot, outage: &Outage) -> Result<Retirement, PlanError> {
        let now = match () {
            () if !outage.is_empty() => Err(NoDrain::Outage),
            () if !self.unsized_brokers.is_empty() => Err(NoDrain::UnknownSizes),
            () => self.largest_drain(snapshot)?,
        };
        let is_uneven = matches!(now, Err(NoDrain::FullDisk(..)));
        Ok(Retirement { now, after_rebalance: is_uneven.then(|| self.drain_after_rebalance(snapshot)).flatten() })
    }

    fn drain_after_rebalance(&self, snapshot: &Snapshot) -> Option<(PlanCommand, Drain)> {
        let goal = Goal::MaxUsed(Percent((self.max_used.0 - REBALANCE_MARGIN).max(0.0)));
        let command = PlanCommand::new(Job::Rebalance, &Options { goal, ..self.options.clone() });
        let plan = command.plan(snapshot).ok().filter(|plan| !self.check(snapshot, plan).has_errors())?;
        Some((command, self.largest_drain(&snapshot.after(&plan)).ok()?.ok()?))
    }

    /// The longest start of the queue whose drain works. That is usually nearly all of it, so the search steps down from
    /// its end, twice as far each time, and bisects once a drain has worked.
    fn largest_drain(&self, snapshot: &Snapshot) -> Result<Result<Drain, NoDrain>, PlanError> {
        let Queue { brokers, end, too_full } = self.queue(snapshot);
        if brokers.is_empty() {
            return Ok(Err(end));
        }
        let place = |id| brokers.iter().position(|&it| it == id).unwrap_or(brokers.len());
        let fewest = too_full.iter().map(|&(id, _)| place(id) + 1).max().unwrap_or(1);
        let (mut low, mut high, mut best) = (fewest, brokers.len(), Err(end));
        while low <= high {
            let from_the_end = high.saturating_sub((brokers.len() - high).saturating_sub(1));
            let middle = low.midpoint(high).max(if best.is_ok() { low } else { from_the_end });
            let tried = self.drain(snapshot, &brokers[..middle])?;
            (low, high) = if tried.is_ok() { (middle + 1, high) } else { (low, middle - 1) };
            if tried.is_ok() || best.is_err() {
                best = tried;
            }
        }
        Ok(best.map_err(|why| too_full.first().map_or(why, |&(id, used)| NoDrain::FullDisk(id, used))))
    }

    fn drain(&self, snapshot: &Snapshot, brokers: &[BrokerId]) -> Result<Result<Drain, NoDrain>, PlanError> {
        let mut brokers = brokers.to_vec();
        brokers.sort();
        // A drain goes by the hard limit alone, so only that holds it to the level.
        let options = Options { goal: Goal::MaxUsed(self.max_used), hard_limit: self.max_used, ..self.options.clone() };
        let command = PlanCommand::new(Job::Drain(brokers.clone()), &options);
        let plan = command.plan(snapshot)?;
        let verdict = self.check(snapshot, &plan);
        if let Some(first) = plan.summary().and_then(|summary| summary.unplanned.first()) {
            return Ok(Err(NoDrain::LeftOut(brokers, first.clone())));
        }
        let keeps_rules = !verdict.has_errors() && verdict.findings.iter().all(|it| it.rule != Rule::RackSpread);
        let (copied_bytes, estimated_seconds) = (verdict.copied_bytes, verdict.estimated_seconds);
        Ok(match fullest(&verdict).filter(|&fullest| keeps_rules && fullest <= self.max_used) {
            Some(fullest) => Ok(Drain { brokers, command, copied_bytes, estimated_seconds, fullest }),
            None => Err(NoDrain::NoRoom(brokers)),
        })
    }

    /// Each comes from a rack that has the most brokers, for as long as the rest could hold all, evenly spread.
    fn queue(&self, snapshot: &Snapshot) -> Queue {
        let (members, unmovable) = (self.members(snapshot), unmovable(snapshot));
        let is_too_full = |member: &Member| member.fullest > self.max_used.0;
        let mut too_full: Vec<_> =
            members.iter().filter(|(_, it)| is_too_full(it)).map(|(&id, it)| (id, Percent(it.fullest))).collect();
        too_full.sort_by(|a, b| b.1.0.total_cmp(&a.1.0));

        let (mut brokers, mut racks) = (Vec::new(), BTreeMap::<_, (Vec<BrokerId>, Member)>::new());
        for broker in snapshot.brokers.iter().filter(|broker| broker.alive) {
            let member = members.get(&broker.id).copied().unwrap_or_default();
            let (staying, rack) = racks.entry(broker.rack.as_deref()).or_default();
            rack.used += member.used;
            if member.is_kept_empty {
                brokers.extend(Some(broker.id).filter(|id| !unmovable.contains(id)));
            } else {
                staying.push(broker.id);
                rack.capacity += member.capacity;
            }
        }
        let factor = snapshot.partitions().map(|(_, it)| it.settled_brokers().count()).max().unwrap_or(1);
        let used: Bytes = members.values().map(|member| member.used).sum();
        let end = loop {
            let sizes = || racks.values().map(|(staying, _)| staying.len());
            let most = sizes().max().unwrap_or(0);
            if most < 2 || sizes().sum::<usize>() <= factor {
                break NoDrain::TooFewBrokers;
            }
            let largest = racks.values().filter(|(staying, _)| staying.len() == most);
            let candidates = largest.flat_map(|(staying, rack)| staying.iter().map(move |id| (*id, rack)));
            let rank = |(id, rack): (BrokerId, &Member)| {
                let member = members.get(&id).filter(|_| !unmovable.contains(&id))?;
                let rest = rack.used.percent_of(rack.capacity.saturating_sub(member.capacity)).0;
                // A disk that is too full cannot stay, and by custom the newest broker goes first.
                let must_go = is_too_full(member) && rest <= self.max_used.0;
                Some((!must_go, rest.to_bits(), member.used, Reverse(id)))
            };
            let Some((.., Reverse(id))) = candidates.filter_map(rank).min() else { break NoDrain::Unmovable };
            if let Some((staying, rack)) = racks.get_mut(&snapshot.rack(id)) {
                staying.retain(|&other| other != id);
                rack.capacity = rack.capacity.saturating_sub(members[&id].capacity);
            }
            let mean = used.percent_of(racks.values().map(|(_, rack)| rack.capacity).sum());
            if mean > self.max_used {
                break NoDrain::TooFull(mean);
            }
            brokers.push(id);
        };
        Queue { brokers, end, too_full }
    }

    /// Without the excluded brokers.
    fn members(&self, snapshot: &Snapshot) -> BTreeMap<BrokerId, Member> {
        let (disks, mut members) = (DiskTable::new(snapshot), BTreeMap::new());
        for (disk, load) in disks.counted(self.options) {
            let member =
                members.entry(disks[disk].broker.id).or_insert(Member { is_kept_empty: true, ..Member::default() });
            member.used += load.settled;
            member.fullest = member.fullest.max(load.settled.percent_of(load.capacity).0);
            if !disks[disk].is_kept_empty(self.options) {
                member.capacity += load.capacity;
                member.is_kept_empty = false;
            }
        }
        members
    }
}

/// The brokers that no drain could empty today.
fn unmovable(snapshot: &Snapshot) -> BTreeSet<BrokerId> {
    let stuck = snapshot.partitions().filter(|(topic, partition)| {
        partition.is_moving()
            || partition.copy_bytes().is_none()
            || snapshot.constraint_doubt(topic, partition).is_some()
    });
    let hiding = snapshot.brokers.iter().filter(|broker| broker.holds_hidden_topics());
    let hidden_moves = snapshot.hidden_moves.iter().flat_map(|it| it.replicas.iter().copied());
    stuck.flat_map(|(_, it)| it.brokers()).chain(hiding.map(|broker| broker.id)).chain(hidden_moves).collect()
}
