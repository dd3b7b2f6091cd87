//! When even a perfectly balanced cluster reaches the hard limit, and what to add so that it lasts.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ballast_check::Standing;
use ballast_model::{
    Broker, Bytes, DiskIndex, DiskTable, Goal, Growth, NewBroker, Options, Partition, Percent, Pool, Snapshot, Topic,
};

use super::{Inquiry, fullest};
use crate::{Job, PlanCommand};

/// Each further plan has one more broker in each rack that the last one left too full.
const MOST_PLANS: usize = 3;
/// A cluster that must more than double needs other disks or less retention, and not a plan.
const MOST_ADDED_TO_A_SMALL_CLUSTER: usize = 12;

#[derive(Debug)]
pub struct Outlook {
    pub trend: Trend,
    /// The rack that gets there before the cluster as a whole, by what no move can take out of it.
    pub first_rack: Option<String>,
    /// None without rates.
    pub horizon: Option<Duration>,
    pub unrated_partitions: usize,
    pub estimated_partitions: usize,
    /// By rack.
    pub additions: Vec<Addition>,
    /// None if there would be too many brokers to add, a pool fills before its disks, or the planner refuses.
    pub plan: Option<LastingPlan>,
}

/// Why there is no forecast.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NoOutlook {
    UnknownSizes,
    /// Whether their disks come back decides how much room there is.
    LostReplicas,
    /// Every disk is excluded, cordoned or kept empty.
    NoOpenDisk,
    /// And the cluster is not too full already.
    NoRates,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trend {
    OverAlready,
    ReachesLimit(Duration),
    /// At this mean.
    LevelsOff(Percent),
    /// It grows on, but not to the limit within the longest forecast.
    Later,
}

#[derive(Debug, Clone)]
pub struct Addition {
    /// What a perfect balance would need.
    pub least_bytes: Bytes,
    pub brokers: usize,
    /// Like those that the rack has.
    pub each: NewBroker,
}

/// The rebalance that has the additions, and looks as far as the horizon.
#[derive(Debug)]
pub struct LastingPlan {
    pub command: PlanCommand,
    /// Whether it settles every disk under the hard limit.
    pub lasts: bool,
    pub copied_bytes: Bytes,
    pub fullest: Percent,
}

/// Disks taken as one.
#[derive(Default)]
struct Space {
    capacity: Bytes,
    used: Bytes,
    growths: Vec<Growth>,
}

/// A rack's disks with what they hold, and with only what cannot leave the rack.
#[derive(Default)]
struct RackSpace {
    held: Space,
    bound: Space,
}

type Racks<'a> = BTreeMap<Option<&'a str>, RackSpace>;
/// The capacity and the used bytes that stand in for a disk's own.
type Shares = BTreeMap<DiskIndex, [Bytes; 2]>;

impl Space {
    fn time_until(&self, limit: Percent) -> Option<Duration> {
        match limit.of(self.capacity).0.checked_sub(self.used.0) {
            Some(room) => Growth::time_to_gain(&self.growths, Bytes(room)),
            None => Some(Duration::ZERO),
        }
    }

    /// None if it never levels off.
    fn level(&self) -> Option<Percent> {
        let gain: Option<Bytes> = self.growths.iter().filter(|it| it.rate.0 > 0).map(|it| it.most).sum();
        Some((self.used + gain?).percent_of(self.capacity))
    }

    /// The capacity that it lacks to stay under the limit for this long.
    fn lack(&self, limit: Percent, time: Duration) -> Bytes {
        let used = self.used + self.growths.iter().map(|growth| growth.within(time)).sum();
        Bytes((used.0 as f64 * 100.0 / limit.0).ceil() as u64).saturating_sub(self.capacity)
    }
}

impl Inquiry<'_> {
    pub(super) fn outlook(&self, snapshot: &Snapshot, horizon: Duration) -> Result<Outlook, NoOutlook> {
        if !self.unsized_brokers.is_empty() {
            return Err(NoOutlook::UnknownSizes);
        }
        let (disks, limit) = (DiskTable::new(snapshot), self.options.hard_limit);
        let shares = self.shares_of_tight_pools(&disks);
        let racks = self.spaces(snapshot, &disks, &shares)?;
        let held = || racks.values().map(|rack| &rack.held);
        let whole = Space {
            capacity: held().map(|it| it.capacity).sum(),
            used: held().map(|it| it.used).sum(),
            growths: held().flat_map(|it| &it.growths).copied().collect(),
        };
        if whole.capacity == Bytes::ZERO {
            return Err(NoOutlook::NoOpenDisk);
        }
        let usable = || racks.iter().filter(|(_, rack)| rack.held.capacity > Bytes::ZERO);
        let named = usable().filter(|(name, _)| name.is_some()).map(|(&name, rack)| (name, &rack.bound));
        let spaces: Vec<_> = [(None, &whole)].into_iter().chain(named).collect();
        let first = spaces.iter().filter_map(|&(rack, space)| Some((space.time_until(limit)?, rack))).min();
        let stays_under = |(_, space): &(_, &Space)| space.level().is_some_and(|level| level <= limit);
        let trend = match first {
            Some((Duration::ZERO, _)) => Trend::OverAlready,
            Some((time, _)) => Trend::ReachesLimit(time),
            None => whole.level().filter(|_| spaces.iter().all(stays_under)).map_or(Trend::Later, Trend::LevelsOff),
        };
        let horizon = ballast_check::has_rates(snapshot).then_some(horizon);
        if horizon.is_none() && trend != Trend::OverAlready {
            return Err(NoOutlook::NoRates);
        }

        // Each rack gets what it must have. The rest goes to the racks by what they would lack with no move.
        let lack = |space: &Space| space.lack(limit, horizon.unwrap_or_default());
        let needs: Vec<_> = usable()
            .map(|(&name, rack)| (name, lack(&rack.bound), lack(&rack.held).saturating_sub(lack(&rack.bound))))
            .collect();
        let rest = lack(&whole).saturating_sub(needs.iter().map(|it| it.1).sum());
        let wanted: Bytes = needs.iter().map(|it| it.2).sum();
        let addition = |&(rack, must, wants): &(_, Bytes, Bytes)| {
            let share = if wanted == Bytes::ZERO { 1.0 / needs.len() as f64 } else { wants.0 as f64 / wanted.0 as f64 };
            let (least_bytes, each) = (must + Bytes((rest.0 as f64 * share) as u64), usual_broker(snapshot, rack)?);
            let brokers = least_bytes.0.div_ceil(each.disk_bytes.0.saturating_mul(each.disks as u64)) as usize;
            Some(Addition { least_bytes, brokers, each })
        };
        let least = needs.iter().filter_map(addition).collect();
        // The planner forecasts each disk by its own size, so its plan would prove nothing about a pool.
        let (mut additions, plan) =
            if shares.is_empty() { self.plan_to_last(snapshot, least, horizon) } else { (least, None) };
        additions.retain(|addition| addition.brokers > 0);
        let writes = || snapshot.partitions().map(|(_, partition)| partition.watched_writes());
        Ok(Outlook {
            trend,
            first_rack: first.and_then(|(_, rack)| rack).map(str::to_owned),
            horizon,
            unrated_partitions: writes().filter(Option::is_none).count(),
            estimated_partitions: writes().flatten().filter(|it| it.estimated).count(),
            additions,
            plan,
        })
    }

    /// The first additions whose plan lasts. If none does, more brokers are not the cure, and the least are given.
    fn plan_to_last(
        &self,
        snapshot: &Snapshot,
        least: Vec<Addition>,
        horizon: Option<Duration>,
    ) -> (Vec<Addition>, Option<LastingPlan>) {
        let options = Options {
            goal: Goal::MaxUsed(self.options.hard_limit),
            horizon_seconds: horizon.map(|time| time.as_secs()),
            move_leaders: true,
            ..self.options.clone()
        };
        let (mut additions, mut first) = (least.clone(), None);
        for _ in 0..MOST_PLANS {
            let Some((plan, too_full)) = self.plan_with(snapshot, &additions, &options) else { break };
            if plan.lasts {
                return (additions, Some(plan));
            }
            first.get_or_insert(plan);
            additions.iter_mut().for_each(|it| it.brokers += usize::from(too_full.contains(&it.each.rack)));
        }
        (least, first)
    }

    /// With the racks in which it leaves a disk too full.
    fn plan_with(
        &self,
        snapshot: &Snapshot,
        additions: &[Addition],
        options: &Options,
    ) -> Option<(LastingPlan, BTreeSet<Option<String>>)> {
        let count = additions.iter().fold(0, |count: usize, it| count.saturating_add(it.brokers));
        if count > snapshot.brokers.len().max(MOST_ADDED_TO_A_SMALL_CLUSTER) {
            return None;
        }
        let added = additions.iter().flat_map(|it| std::iter::repeat_n(it.each.clone(), it.brokers)).collect();
        let (command, mut larger) =
            (PlanCommand { added, ..PlanCommand::new(Job::Rebalance, options) }, snapshot.clone());
        larger.add_brokers(&command.added);
        let plan = ballast_planner::rebalance_at_horizon(&larger, &command.options).ok()?;
        let verdict = Some(self.check(&larger, &plan)).filter(|verdict| !verdict.has_errors())?;
        let above = verdict.disks.iter().filter(|disk| disk.standing == Standing::Above);
        let too_full: BTreeSet<_> = above.map(|disk| larger.rack(disk.disk.broker).map(str::to_owned)).collect();
        let (lasts, copied_bytes) = (too_full.is_empty(), verdict.copied_bytes);
        Some((LastingPlan { command, lasts, copied_bytes, fullest: fullest(&verdict)? }, too_full))
    }

    /// Where a pool has less room than its disks have together, each gets an equal share of it.
    fn shares_of_tight_pools(&self, disks: &DiskTable<'_>) -> Shares {
        let mut pools = BTreeMap::<_, (&Pool, Vec<DiskIndex>, Bytes)>::new();
        let room = |capacity, used| self.options.hard_limit.of(capacity).saturating_sub(used);
        for (disk, load) in disks.counted(self.options) {
            let Some(pool) = &disks[disk].disk.pool else { continue };
            let (_, members, their_room) = pools.entry(&pool.id).or_insert((pool, Vec::new(), Bytes::ZERO));
            members.push(disk);
            *their_room += room(load.capacity, load.settled);
        }
        let tight = pools.values().filter(|(pool, _, theirs)| room(pool.capacity_bytes, pool.used_bytes) < *theirs);
        let shares = tight.flat_map(|(pool, members, _)| {
            let share = [pool.capacity_bytes, pool.used_bytes].map(|all| Bytes(all.0 / members.len() as u64));
            members.iter().map(move |&disk| (disk, share))
        });
        shares.collect()
    }

    /// What a cordoned disk holds counts in its rack, and its space does not.
    fn spaces<'a>(
        &self,
        snapshot: &'a Snapshot,
        disks: &DiskTable<'a>,
        shares: &Shares,
    ) -> Result<Racks<'a>, NoOutlook> {
        let mut racks = Racks::new();
        for (disk, load) in disks.counted(self.options) {
            let [capacity, used] = shares.get(&disk).copied().unwrap_or([load.capacity, load.settled]);
            let (disk, rack) = (&disks[disk], racks.entry(disks[disk].broker.rack.as_deref()).or_default());
            let is_open = self.options.open_dirs(disk.broker.id, disk.disk).next().is_some();
            for space in [&mut rack.held, &mut rack.bound] {
                space.capacity += if is_open { capacity } else { Bytes::ZERO };
                space.used += used;
                space.growths.extend(disk.disk.other_growth.map(|rate| Growth { rate, most: None }));
            }
        }
        let usable = racks.values().filter(|rack| rack.held.capacity > Bytes::ZERO).count();
        for (topic, partition) in snapshot.partitions() {
            let (size, growth) = (partition.grown_bytes().unwrap_or_default(), Growth::of(topic, partition));
            let mut homes = Vec::new();
            for replica in partition.replicas.iter().filter(|it| !partition.removing.contains(&it.broker)) {
                if !self.options.exclude_brokers.contains(&replica.broker) {
                    let is_lost = disks
                        .holding(replica)
                        .map_or(!snapshot.is_alive(replica.broker), |it| disks[it].load.is_none());
                    if is_lost {
                        return Err(NoOutlook::LostReplicas);
                    }
                    let held = replica.lasting_bytes().filter(|_| !partition.adding.contains(&replica.broker));
                    let held = held.map_or(size, |held| held + partition.yet_to_grow(replica));
                    homes.push((snapshot.rack(replica.broker), held));
                }
            }
            homes.sort();
            let counts: Vec<_> = homes.chunk_by(|a, b| a.0 == b.0).map(<[_]>::len).collect();
            let must_stay = self.must_stay(topic, partition, &counts, usable);
            for together in homes.chunk_by(|a, b| a.0 == b.0) {
                for (position, &(rack, held)) in together.iter().enumerate() {
                    let RackSpace { held: all, bound } = racks.entry(rack).or_default();
                    all.growths.extend(growth);
                    if position < must_stay {
                        bound.growths.extend(growth);
                    } else {
                        bound.used = bound.used.saturating_sub(held);
                    }
                }
            }
        }
        Ok(racks)
    }

    /// How many of a partition's replicas each of its racks must keep. `counts` are those that they have, and no plan
    /// leaves it in fewer racks, or with more in one.
    fn must_stay(&self, topic: &Topic, partition: &Partition, counts: &[usize], racks: usize) -> usize {
        let (all, most) = (counts.iter().sum::<usize>(), counts.iter().copied().max().unwrap_or(0));
        if self.options.same_rack || topic.constraint.is_some() || !partition.observers.is_empty() {
            return all;
        }
        all.saturating_sub(most * racks.saturating_sub(1)).max(usize::from(counts.len() >= racks))
    }
}

/// The rack's median broker, with equal disks of a size that can be typed.
fn usual_broker(snapshot: &Snapshot, rack: Option<&str>) -> Option<NewBroker> {
    let size = |broker: &Broker| {
        let sizes: Vec<Bytes> = broker.disks.iter().filter_map(|disk| disk.capacity_bytes).collect();
        Some((sizes.iter().copied().sum::<Bytes>(), sizes.len())).filter(|&(total, _)| total > Bytes::ZERO)
    };
    let brokers = snapshot.brokers.iter().filter(|broker| broker.alive && broker.rack.as_deref() == rack);
    let mut sizes: Vec<_> = brokers.filter_map(size).collect();
    sizes.sort();
    let &(total, disks) = sizes.get(sizes.len() / 2)?;
    let each = total.0 / disks as u64;
    let unit = if each >= Bytes::gib(100).0 { Bytes::gib(1).0 } else { Bytes::mib(1).0 };
    let disk_bytes = Bytes(if each.is_multiple_of(1_000_000_000) { each } else { each / unit * unit }.max(unit));
    Some(NewBroker { rack: rack.map(str::to_owned), disks, disk_bytes })
}
