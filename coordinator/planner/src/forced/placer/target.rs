//! Picks the disk for one new replica, or says why there is none.

use ballast_model::{BrokerId, Direction, Partition, Reason, wording};

use super::{Placer, PlannedReplicas, Request, TargetPolicy};
use crate::ledger::Fill;
use crate::problem::{BrokerSlot, DiskId};
use crate::racks;
use crate::racks::spread;

/// Why a replica found no place, from the first blocker to the last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Blocker {
    NoBroker,
    Constraint,
    Rack,
    TopicSpread,
    NoRoom,
    Budget,
}

/// For a partition of average heat, a broker at twice the mean traffic counts as this much fuller than one at the mean.
const TRAFFIC_WEIGHT: f64 = 0.1;
/// Any hotter partition goes by traffic alone already.
const HOTTEST: f64 = 50.0;

/// How many other disks to remember for each replica, in case leadership needs it elsewhere.
const MOST_OTHERS: usize = 12;

pub(super) struct Target {
    pub disk: DiskId,
    /// The least loaded of the disks on other brokers that keep the racks as well.
    pub others: Vec<DiskId>,
    pub concessions: usize,
}

/// How well a disk suits a replica. Lower is better, and each field gives way to those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    placement: Placement,
    is_crowded: bool,
    is_unwanted: bool,
    load: u64,
    /// Empty partitions add no load, and would all go to one disk.
    held_of_topic: i32,
}

/// What never yields to leadership.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Placement {
    in_its_rack: usize,
    misses_named_rack: bool,
    is_remote: bool,
    is_avoided: bool,
}

impl Placer<'_> {
    pub(super) fn within_budget(&self, request: &Request<'_>, target: DiskId) -> Result<(), Blocker> {
        let (options, count) = (self.problem.options, request.replaced.len());
        let each = self.sent_to(request, target);
        let fits = options.max_moves.is_none_or(|most| self.moves + count <= most)
            && options.max_bytes.is_none_or(|most| self.copied + each * count as f64 <= most.0 as f64);
        if fits { Ok(()) } else { Err(Blocker::Budget) }
    }

    pub(super) fn best_target(
        &mut self,
        request: &Request<'_>,
        draft: &PlannedReplicas,
        old: Option<BrokerId>,
        reason: Reason,
        size: f64,
    ) -> Result<Target, Blocker> {
        let (problem, partition) = (self.problem, request.partition);
        let racks: Vec<usize> = draft.iter().map(|&(broker, _)| self.rack(broker)).collect();
        let before = spread(partition.brokers().map(|broker| self.rack(broker)).collect::<Vec<_>>().into_iter());
        let old_replica = old.and_then(|old| partition.replica(old));
        let old_rack = old.map(|old| problem.snapshot.broker(old).and_then(|broker| broker.rack.as_ref()));
        let shares = self.shares.of(problem, request.topic as u32).to_vec();
        let (mut fitting, mut blocker, gain) = (Vec::new(), Blocker::NoBroker, self.gain(request));
        let wanted = self.wanted_leader(request.topic, partition);
        let needs_named_rack = self.needs_named_rack(partition, draft, old);
        for (target, disk) in problem.disks.iter().enumerate().filter(|(_, disk)| disk.receives) {
            let broker = &problem.brokers[disk.broker];
            let is_local = old == Some(broker.id);
            if !may_take(broker, partition, is_local, reason) || draft.iter().any(|&(taken, _)| taken == broker.id) {
                continue;
            }
            let own =
                old_replica.filter(|_| is_local).and_then(|it| Some(it.copy_bytes()? + partition.yet_to_grow(it)));
            let size = gain + own.map_or(size, |own| own.0 as f64);
            let neighbours = racks.iter().filter(|&&rack| rack == broker.rack).count();
            let is_crowded = !is_local && shares[disk.broker].held >= shares[disk.broker].most;
            let after = || spread(racks.iter().copied().chain([broker.rack]));
            let leaves_rack = problem.options.same_rack
                && old_rack.is_some_and(|rack| rack != problem.described(target).broker.rack.as_ref());
            let leaves_rack = leaves_rack
                || problem.options.copy_in_rack
                    && !is_local
                    && partition.leader.is_some_and(|it| self.rack(it) != broker.rack);
            let breaks_racks = match (self.policy, reason) {
                (_, Reason::RackSpread) => {
                    old.is_some_and(|old| neighbours >= racks.iter().filter(|&&it| it == self.rack(old)).count())
                }
                (TargetPolicy::Strict, _) => after().racks < before.racks || after().most_in_one > before.most_in_one,
                _ => false,
            };
            // Only a rack in which the constraint still has a place will do.
            let breaks_constraint = problem.snapshot.topics[request.topic]
                .constraint
                .as_ref()
                .is_some_and(|it| problem.snapshot.rack(broker.id).is_none_or(|rack| neighbours >= it.count_in(rack)));
            let failed = if breaks_constraint {
                Some(Blocker::Constraint)
            } else if leaves_rack || breaks_racks {
                Some(Blocker::Rack)
            } else if is_crowded && self.policy == TargetPolicy::Strict {
                Some(Blocker::TopicSpread)
            } else {
                (!self.has_room(request, target, size, draft)).then_some(Blocker::NoRoom)
            };
            if let Some(failed) = failed {
                blocker = blocker.max(failed);
                continue;
            }
            let placement = Placement {
                in_its_rack: neighbours * usize::from(self.policy != TargetPolicy::Strict),
                misses_named_rack: needs_named_rack && !is_local && (!broker.has_rack || neighbours > 0),
                is_remote: !is_local,
                is_avoided: !self.avoided.is_empty()
                    && self.avoided.contains(&(self.name(request.topic, partition), broker.id)),
            };
            let is_unwanted = wanted != Some(broker.id) || self.fullness(target, size) > self.wanted.fullest;
            let (load, held_of_topic) = (
                (self.load(target, size) + self.traffic_load(partition, target, size, is_local)).to_bits(),
                shares[disk.broker].held,
            );
            fitting.push((Rank { placement, is_crowded, is_unwanted, load, held_of_topic }, target));
        }
        let &(Rank { placement, is_crowded, .. }, disk) = fitting.iter().min().ok_or(blocker)?;
        fitting.retain(|(rank, _)| rank.placement == placement && placement.is_remote);
        if fitting.len() > MOST_OTHERS {
            fitting.select_nth_unstable(MOST_OTHERS);
            fitting.truncate(MOST_OTHERS);
        }
        fitting.sort_unstable();
        Ok(Target {
            disk,
            others: fitting.iter().map(|&(_, other)| other).collect(),
            concessions: placement.in_its_rack + usize::from(placement.misses_named_rack) + usize::from(is_crowded),
        })
    }

    /// A broker without a rack may be in any, so it stands in only for another such broker, or a rack that is kept.
    fn needs_named_rack(&self, partition: &Partition, draft: &PlannedReplicas, old: Option<BrokerId>) -> bool {
        let problem = self.problem;
        // Before Kafka 4.0 a dead broker's rack is unknown, though it may have had one.
        let is_known = |old: BrokerId| problem.snapshot.broker(old).is_some_and(|it| it.alive || it.rack.is_some());
        problem.some_lack_racks
            && (!old.is_some_and(is_known)
                || racks::named(problem, draft.iter().map(|&(broker, _)| broker))
                    < racks::named(problem, partition.brokers()))
    }

    pub(super) fn fill_with(&self, request: &Request<'_>, target: DiskId, size: f64) -> Fill {
        self.ledger.fill(target).taking(size, size, 1.0).cleaning(self.cleaner_room_for(request, size))
    }

    /// Nothing that the plan frees is counted, so all of its moves may run at once.
    fn has_room(&self, request: &Request<'_>, target: DiskId, size: f64, draft: &PlannedReplicas) -> bool {
        let disks = &self.problem.disks;
        let pool_takes = |pool: usize| {
            let siblings =
                draft.iter().filter(|(_, other)| other.is_some_and(|other| disks[other].pool == Some(pool))).count();
            self.ledger.pool_takes(pool, size * (siblings + 1) as f64, self.cleaner_room_for(request, size))
        };
        !self.fill_with(request, target, size).is_tight(&disks[target]) && disks[target].pool.is_none_or(pool_takes)
    }

    pub(super) fn fullness(&self, disk: DiskId, more: f64) -> f64 {
        ((self.ledger.fill(disk).used + more) / self.problem.disks[disk].capacity.max(1.0)).max(0.0)
    }

    /// Lower is better. The byte keeps empty partitions from all going to one disk.
    fn load(&self, target: DiskId, size: f64) -> f64 {
        let disk = &self.problem.disks[target];
        match self.policy {
            TargetPolicy::ShareOut => {
                (self.ledger.fill(target).arriving + size + 1.0) / (disk.limit - disk.used - disk.in_flight).max(1.0)
            }
            TargetPolicy::Strict | TargetPolicy::Level => self.fullness(target, size),
        }
    }

    /// What a busy broker adds to a disk's load. It counts for more the hotter the partition is for its size, so hot
    /// partitions go where there is least traffic, and cold ones where there is most room.
    fn traffic_load(&self, partition: &Partition, target: DiskId, size: f64, is_local: bool) -> f64 {
        let (disk, rate) = (&self.problem.disks[target], partition.traffic(Direction::Inbound, 1).0 as f64);
        let Some((rates, mean)) = &self.inbound else { return 0.0 };
        let heat = (rate / mean) / (size.max(1.0) / disk.capacity.max(1.0));
        TRAFFIC_WEIGHT * heat.min(HOTTEST) * (rates[disk.broker] + if is_local { 0.0 } else { rate }) / mean
    }

    pub(super) fn explain(&mut self, blocker: Blocker, request: &Request<'_>, size: f64) -> String {
        if blocker == Blocker::NoRoom {
            self.missing_room += (size + self.gain(request)) * request.replaced.len() as f64;
            let cleaner_room = self.cleaner_room_for(request, size + self.gain(request));
            self.missing_cleaner_room = self.missing_cleaner_room.max(cleaner_room);
        }
        let reason = match blocker {
            Blocker::Budget => {
                "It does not fit within --max-bytes or --max-moves. Raise them, or move it with a later plan."
            }
            Blocker::NoRoom if self.problem.options.horizon().is_some() => {
                "By the horizon it would take every disk that may have it past the hard limit. Free some space first, or add capacity."
            }
            Blocker::NoRoom => {
                "It would take every disk that may have it past the hard limit. Free some space first, or add capacity."
            }
            Blocker::TopicSpread => "The brokers that may have it hold their share of its topic. Add a broker.",
            Blocker::Rack if self.problem.options.copy_in_rack => {
                "No other broker in its leader's rack can take it, as --copy-in-rack asks. Add one there."
            }
            Blocker::Rack if self.problem.options.same_rack => {
                "No other broker in its rack can take it, as --same-rack asks. Add one there."
            }
            Blocker::Rack => "No other broker keeps its rack spread. Add a broker to its rack.",
            Blocker::Constraint => {
                "No other broker can take it in the rack that its placement constraint asks for. Add one there."
            }
            Blocker::NoBroker => {
                "Every other broker has a replica of it, or takes none. Add a broker, or lower its replication factor."
            }
        };
        match &self.problem.options.keep_empty[..] {
            kept @ [_, ..] if blocker != Blocker::Budget => {
                format!("{reason} A plan without --keep-empty may also use {}.", wording::sites(kept))
            }
            _ => reason.to_owned(),
        }
    }
}

/// Only a log dir's drain may stay on its broker, and only while the replica is sound.
fn may_take(broker: &BrokerSlot, partition: &Partition, is_local: bool, reason: Reason) -> bool {
    if is_local {
        reason == Reason::Drained && broker.moves_locally && partition.isr.contains(&broker.id)
    } else {
        partition.replica(broker.id).is_none() && !partition.elr.contains(&broker.id)
    }
}
