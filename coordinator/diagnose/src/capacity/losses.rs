//! What the loss of a rack or a broker would do, found by planning its repair.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use ballast_check::{Rule, Verdict};
use ballast_model::{
    BrokerId, Bytes, Direction, DiskTable, Options, Percent, Plan, Rate, Reassignment, Snapshot, TopicPartition,
    Traffic, Unplanned,
};
use ballast_planner::PlanError;

use super::{Inquiry, fullest, live_ids};
use crate::{Job, Outage, PlanCommand};

/// Arithmetic ranks brokers well, but cannot see what the rules and the partitions' sizes forbid.
pub(super) const BROKERS_PLANNED: usize = 3;

#[derive(Debug)]
pub struct Loss {
    /// None for the worst single broker.
    pub rack: Option<String>,
    pub brokers: Vec<BrokerId>,
    pub offline_partitions: usize,
    /// Without the offline ones.
    pub under_min_isr_partitions: usize,
    /// Once the survivors have taken over the lead. None without read rates.
    pub outbound: Option<Busiest>,
    /// Once the repair has run, since a loss alone adds no inbound traffic. None without write rates.
    pub inbound: Option<Busiest>,
    pub repair: RepairOutcome,
}

/// The survivor with the most traffic in one direction.
#[derive(Debug, Clone, Copy)]
pub struct Busiest {
    pub broker: BrokerId,
    pub before: Rate,
    pub after: Rate,
}

#[derive(Debug, Default)]
pub struct RepairOutcome {
    /// Whether every partition that still has a leader gets its replicas back. None if that cannot be told.
    pub fits: Option<bool>,
    pub copied_bytes: Bytes,
    pub estimated_seconds: u64,
    pub fullest: Option<Percent>,
    /// Those that have a leader, and that it cannot repair.
    pub left_out: Vec<Unplanned>,
    /// How many partitions end less well spread over the racks than they were.
    pub less_spread: usize,
}

impl Loss {
    /// Higher is worse.
    pub fn gravity(&self) -> impl Ord + use<> {
        let fullest = self.repair.fullest.map(|used| used.0.to_bits());
        (self.offline_partitions, self.under_min_isr_partitions, self.repair.fits == Some(false), fullest)
    }
}

impl Inquiry<'_> {
    pub(super) fn losses(
        &self,
        snapshot: &Snapshot,
        racks: &BTreeMap<&str, Vec<BrokerId>>,
    ) -> Result<Vec<Loss>, PlanError> {
        let snapshot = &*with_moves_done(snapshot);
        let of_racks = racks.iter().map(|(&rack, brokers)| self.loss(snapshot, Some(rack), brokers));
        let mut losses = of_racks.collect::<Result<Vec<_>, _>>()?;
        let singles = self.worst_brokers(snapshot).into_iter().map(|id| self.loss(snapshot, None, &[id]));
        losses.extend(singles.collect::<Result<Vec<_>, _>>()?.into_iter().min_by_key(|it| Reverse(it.gravity())));
        Ok(losses)
    }

    fn loss(&self, snapshot: &Snapshot, rack: Option<&str>, brokers: &[BrokerId]) -> Result<Loss, PlanError> {
        let failed = without(snapshot, brokers);
        let Outage { offline_partitions, under_min_isr_partitions, .. } = Outage::of(&failed);
        let (repair, verdict) = self.repair(&failed)?;
        let before = Traffic::of(snapshot, self.options);
        let busiest = |direction, after: &Traffic| {
            let both = before.as_ref().filter(|it| it.knows(direction))?.brokers.iter().zip(&after.brokers);
            let (before, after) =
                both.filter(|(it, _)| failed.is_alive(it.broker)).min_by_key(|(_, it)| Reverse(it.rate(direction)))?;
            Some(Busiest { broker: after.broker, before: before.rate(direction), after: after.rate(direction) })
        };
        Ok(Loss {
            rack: rack.map(str::to_owned),
            brokers: brokers.to_vec(),
            offline_partitions,
            under_min_isr_partitions,
            outbound: before.clone().and_then(|it| busiest(Direction::Outbound, &taken_over(&failed, it))),
            inbound: verdict.and_then(|it| busiest(Direction::Inbound, &it.traffic?.after)),
            repair,
        })
    }

    fn repair(&self, failed: &Snapshot) -> Result<(RepairOutcome, Option<Verdict>), PlanError> {
        // Every lost replica needs room, whatever the operator keeps plans away from.
        let mut options = Options { include_topics: Vec::new(), exclude_topics: Vec::new(), ..self.options.clone() };
        options.exclude_brokers.retain(|&id| failed.is_alive(id));
        let may_have_more_room = self.unsized_brokers.iter().any(|&id| failed.is_alive(id));
        let no = (!may_have_more_room).then_some(false);
        let plan = match PlanCommand::new(Job::Repair { force: true }, &options).plan(failed) {
            Err(PlanError::NoDiskCounts) => return Ok((RepairOutcome { fits: no, ..RepairOutcome::default() }, None)),
            plan => plan?,
        };
        let verdict = self.check(failed, &plan);
        if verdict.has_errors() {
            return Ok((RepairOutcome::default(), None));
        }
        let unplanned = plan.summary().into_iter().flat_map(|summary| &summary.unplanned);
        let has_leader = |it: &&Unplanned| failed.partition(&it.name).is_some_and(|it| it.leader.is_some());
        let left_out: Vec<_> = unplanned.filter(has_leader).cloned().collect();
        // Confluent's own tools may well repair these.
        let is_for_other_tools = |it: &Unplanned| {
            failed.topic_and_partition(&it.name).is_some_and(|(topic, it)| failed.constraint_doubt(topic, it).is_some())
        };
        let loses_hidden_topics = failed.brokers.iter().any(|it| !it.alive && it.holds_hidden_topics());
        let fits = match &left_out[..] {
            [] => (!loses_hidden_topics).then_some(true),
            all if all.iter().all(is_for_other_tools) => None,
            _ => no,
        };
        let outcome = RepairOutcome {
            fits,
            copied_bytes: verdict.copied_bytes,
            estimated_seconds: verdict.estimated_seconds,
            fullest: fullest(&verdict),
            left_out,
            less_spread: verdict.findings.iter().filter(|it| it.rule == Rule::RackSpread).count(),
        };
        Ok((outcome, Some(verdict)))
    }

    /// Of those that stop the most partitions, the few that hold most for the room that is left in their rack.
    fn worst_brokers(&self, snapshot: &Snapshot) -> Vec<BrokerId> {
        #[derive(Default, Clone, Copy)]
        struct Stake {
            /// The partitions that would go offline, and the change in those under their minimum.
            harm: (usize, isize),
            held: Bytes,
            room: Bytes,
        }
        let mut stakes: BTreeMap<_, _> =
            live_ids(snapshot, |_| true).into_iter().map(|id| (id, Stake::default())).collect();
        for (topic, partition) in snapshot.partitions() {
            let (in_sync, least) = (snapshot.in_sync(partition).count(), topic.min_isr.unwrap_or(1));
            let was_short = in_sync < least && partition.is_under_replicated();
            for id in partition.brokers() {
                let Some(stake) = stakes.get_mut(&id) else { continue };
                stake.held += partition.grown_bytes().unwrap_or_default();
                if partition.isr.contains(&id) {
                    stake.harm.0 += usize::from(in_sync == 1);
                    stake.harm.1 += isize::from(in_sync > 1 && in_sync <= least) - isize::from(was_short);
                }
            }
        }
        let (disks, mut rack_room) = (DiskTable::keeping_empty(snapshot, self.options), BTreeMap::<_, Bytes>::new());
        for (disk, load) in disks.counted(self.options).filter(|(_, load)| !load.cordoned) {
            let (broker, room) =
                (disks[disk].broker, self.options.hard_limit.of(load.capacity).saturating_sub(load.peak));
            stakes.entry(broker.id).or_default().room += room;
            *rack_room.entry(broker.rack.as_deref()).or_default() += room;
        }
        let worst = stakes.values().map(|stake| stake.harm).max();
        let mut ranked: Vec<_> = stakes.into_iter().filter(|(_, stake)| Some(stake.harm) == worst).collect();
        ranked.sort_by_key(|&(id, Stake { held, room, .. })| {
            let others = rack_room.get(&snapshot.rack(id)).copied().unwrap_or_default().saturating_sub(room);
            Reverse((held.0 as f64 / others.0.max(1) as f64).to_bits())
        });
        ranked.into_iter().take(BROKERS_PLANNED).map(|(id, _)| id).collect()
    }
}

/// No repair touches a partition that is moving, and by the time of a loss these will have ended.
fn with_moves_done(snapshot: &Snapshot) -> Cow<'_, Snapshot> {
    let moving = snapshot.partitions().filter(|(_, partition)| partition.is_moving());
    let ended = moving.map(|(topic, it)| {
        Reassignment::to_brokers(TopicPartition::new(&topic.name, it.id), it.settled_brokers().collect())
    });
    let plan = Plan { waves: vec![ended.collect()], info: None };
    if plan.is_empty() { Cow::Borrowed(snapshot) } else { Cow::Owned(snapshot.after(&plan)) }
}

/// The cluster once Kafka has fenced these brokers and elected new leaders, none of them uncleanly.
fn without(snapshot: &Snapshot, lost: &[BrokerId]) -> Snapshot {
    let mut failed = snapshot.clone();
    failed.brokers.iter_mut().for_each(|broker| broker.alive &= !lost.contains(&broker.id));
    let live = live_ids(&failed, |_| true);
    let is_up = |id: &BrokerId| live.binary_search(id).is_ok();
    for partition in failed.topics.iter_mut().flat_map(|topic| &mut topic.partitions) {
        if partition.leader.is_some_and(|leader| !is_up(&leader)) {
            let first_of = |fit: &[BrokerId]| partition.brokers().find(|id| is_up(id) && fit.contains(id));
            partition.leader = first_of(&partition.isr).or_else(|| first_of(&partition.elr));
        }
        if let Some(leader) = partition.leader {
            partition.isr.retain(|id| is_up(id) && *id != leader);
            partition.isr.push(leader);
        }
    }
    failed
}

/// `traffic`, with each partition that has lost a replica served by those that are left.
fn taken_over(failed: &Snapshot, mut traffic: Traffic) -> Traffic {
    for (_, partition) in failed.partitions().filter(|(_, it)| it.brokers().any(|id| !failed.is_alive(id))) {
        let before: Vec<_> = partition.settled_brokers().collect();
        let followers = before.iter().copied().filter(|&id| failed.is_alive(id) && Some(id) != partition.leader);
        let after: Vec<_> = partition.leader.map(|it| [it].into_iter().chain(followers).collect()).unwrap_or_default();
        traffic.shift(partition, &before, &after);
    }
    traffic
}
