//! Finds the best place left for each replica that a job needs, one partition at a time.

mod leadership;
mod order;
mod target;

use std::collections::BTreeSet;

use ballast_model::{
    BrokerId, Bytes, DiskIndex, LogDir, Move, Origin, Partition, Plan, PlanInfo, PlanKind, Reason, Reassignment, Site,
    StuckFollower, Summary, TopicPartition, Unplanned,
};
use ballast_model::{Direction, Traffic};

pub(super) use self::leadership::{Candidacy, Changed, Leadership};
use self::order::Wanted;
use crate::assemble::{estimated_seconds, has_several_dirs, landing};
use crate::cuts::{AllowedCuts, Savings};
use crate::ledger::Ledger;
use crate::problem::{DiskId, Problem, bytes};
use crate::racks;
use crate::shares::TopicShares;

/// What one partition needs.
pub(super) struct Request<'a> {
    /// A position in the snapshot's topics.
    pub topic: usize,
    pub partition: &'a Partition,
    /// Each leaves and is replaced, for a reason. None adds a replica.
    pub replaced: Vec<(Option<BrokerId>, Reason)>,
    /// These leave with no replacement.
    pub dropped: Vec<BrokerId>,
}

/// How a job picks among the disks that rules 2 and 5 allow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TargetPolicy {
    /// Keeps every rule, and takes the disk that ends least full.
    Strict,
    /// Yields on rack and topic spread where it must.
    Level,
    /// The same, but shares the copies out by free space, so that all disks take part and the job ends sooner.
    ShareOut,
}

/// A partition's replicas as planned so far, each with the disk that it is copied to.
type PlannedReplicas = Vec<(BrokerId, Option<DiskId>)>;

#[derive(Clone)]
pub(super) struct Placer<'a> {
    pub problem: &'a Problem<'a>,
    policy: TargetPolicy,
    savings: Savings,
    shares: TopicShares,
    ledger: Ledger,
    /// As planned so far. None if it is unknown, or too light to matter.
    inbound: Option<(Vec<f64>, f64)>,
    /// For each broker, the partitions that list it first.
    pub firsts: Vec<usize>,
    entries: Vec<(Reassignment, Origin)>,
    /// The entries whose leaders are still to be chosen, and for each the disks that would have done nearly as well.
    changed: Vec<Changed<'a>>,
    other_targets: Vec<Vec<DiskId>>,
    wanted: Wanted,
    /// How often rack spread, a named rack or topic spread had to yield.
    concessions: usize,
    copied: f64,
    moves: usize,
    /// The size of the copies that found no room, and the most that the log cleaner needs for one of them.
    missing_room: f64,
    missing_cleaner_room: f64,
    unplanned: Vec<Unplanned>,
    pub notes: Vec<String>,
    /// Brokers that are a partition's last choice within a rack.
    pub avoided: BTreeSet<(TopicPartition, BrokerId)>,
}

impl<'a> Placer<'a> {
    pub(super) fn new(problem: &'a Problem<'a>, policy: TargetPolicy, savings: Savings) -> Self {
        let firsts = problem.count_firsts();
        Self {
            shares: TopicShares::new(problem),
            ledger: Ledger::new(problem),
            inbound: problem.traffic.as_ref().and_then(inbound_and_its_mean),
            entries: Vec::new(),
            changed: Vec::new(),
            other_targets: Vec::new(),
            wanted: Wanted::default(),
            concessions: 0,
            copied: 0.0,
            moves: 0,
            missing_room: 0.0,
            missing_cleaner_room: 0.0,
            unplanned: Vec::new(),
            notes: Vec::new(),
            avoided: BTreeSet::new(),
            problem,
            policy,
            savings,
            firsts,
        }
    }

    pub(super) fn name(&self, topic: usize, partition: &Partition) -> TopicPartition {
        TopicPartition::new(&self.problem.snapshot.topics[topic].name, partition.id)
    }

    /// `reason` is a sentence or two: why, and what would help.
    pub(super) fn leave(&mut self, topic: usize, partition: &Partition, reason: impl Into<String>) {
        self.unplanned.push(Unplanned { name: self.name(topic, partition), reason: reason.into() });
    }

    pub(super) fn rack(&self, broker: BrokerId) -> usize {
        self.problem.brokers[self.problem.broker_index[&broker]].rack
    }

    /// How full the disk that holds a replica is, as planned so far.
    pub(super) fn fullness_at(&self, partition: &Partition, broker: BrokerId) -> f64 {
        let disk = partition.replica(broker).and_then(|replica| self.problem.table.holding(replica));
        disk.map_or(0.0, |disk| self.fullness(disk.0, 0.0))
    }

    /// Plans all of a request or none of it, since Kafka may never finish a move that keeps a dead replica.
    /// Returns whether it was planned; if not, it is listed with the reason.
    pub(super) fn place(&mut self, request: &Request<'a>) -> bool {
        let chooses_leader = self.policy == TargetPolicy::Strict;
        match self
            .obstacle(request.topic, request.partition)
            .map_or_else(|| self.try_to_place(request, chooses_leader), Err)
        {
            Ok(_) if chooses_leader => {}
            Ok(other_targets) => self.add_candidates(request, other_targets),
            Err(reason) => {
                self.leave(request.topic, request.partition, reason);
                return false;
            }
        }
        true
    }

    /// Plans the remedies that copy nothing, and the request as their fallback if it can be placed.
    pub(super) fn free(&mut self, request: &Request<'_>, stuck: Vec<StuckFollower>) {
        let (topic, partition) = (request.topic, request.partition);
        if let Some(obstacle) = self.obstacle(topic, partition) {
            return self.leave(topic, partition, obstacle);
        }
        if let Err(reason) = self.try_to_place(request, true) {
            self.add_entry(topic, partition, &partition.brokers().map(|broker| (broker, None)).collect(), Vec::new());
            let note = format!("A stuck follower has no replacement, should the other remedies fail. {reason}");
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
        if let Some((_, origin)) = self.entries.last_mut() {
            origin.stuck = stuck;
        }
    }

    /// Plans a new order of the same replicas, and an election.
    pub(super) fn reorder(&mut self, topic: usize, partition: &Partition, first: BrokerId) {
        let mut draft: PlannedReplicas = partition.brokers().map(|broker| (broker, None)).collect();
        // A demoted broker is the last choice if the new leader fails.
        draft.sort_by_key(|(broker, _)| (*broker != first, self.problem.options.demote.contains(broker)));
        self.add_entry(topic, partition, &draft, Vec::new());
        self.entries.last_mut().into_iter().for_each(|(_, origin)| origin.elect = true);
    }

    pub(super) fn finish(mut self, kind: PlanKind, allowed: &AllowedCuts<'_>) -> Plan {
        let problem = self.problem;
        let copying = self.entries.iter().filter(|(_, origin)| !origin.moves.is_empty());
        let copied: BTreeSet<_> = copying.map(|(entry, _)| (entry.name.topic.as_str(), entry.name.partition)).collect();
        let (cuts, notes) = allowed.for_moves(|topic, partition| copied.contains(&(topic, partition)));
        self.notes.extend(notes);
        if self.missing_room > 0.0 {
            let (size, limit) = (bytes(self.missing_room), problem.options.hard_limit);
            let by = if problem.options.horizon().is_some() { " by the horizon" } else { "" };
            let cleaner = (self.missing_cleaner_room > 0.0).then(|| bytes(self.missing_cleaner_room));
            let cleaner = cleaner.map(|room| format!(", and for {room} that the log cleaner may need on each target,"));
            let cleaner = cleaner.unwrap_or_default();
            self.notes.push(format!(
                "Room is missing for {size}{cleaner} under the hard limit of {limit}{by}. Free or add that much."
            ));
        }
        let lists = self.entries.iter().map(|(entry, _)| entry);
        self.notes.extend(racks::traded_note(problem, lists, "no broker that would keep the racks can be used"));
        self.notes.extend(racks::warning(problem.snapshot));
        self.notes.extend(crate::constraints::notes(problem.snapshot));
        let summary = Summary {
            asked_horizon_seconds: None,
            traffic_shortfalls: Vec::new(),
            band: problem.band,
            moves: self.moves,
            copied_bytes: bytes(self.copied),
            floor_bytes: bytes((0..problem.disks.len()).map(|disk| self.ledger.fill(disk).arriving).sum()),
            estimated_seconds: estimated_seconds(problem, self.entries.iter().map(|(_, origin)| origin)),
            shortfalls: Vec::new(),
            unplanned: self.unplanned,
            notes: self.notes,
        };
        // The first wave is for Kafka's own tool too, so moves that wait for a cut come after it.
        let waits = |(entry, origin): &(Reassignment, Origin)| {
            !origin.moves.is_empty() && saved(&self.savings, &entry.name) > 0.0
        };
        let (later, first): (Vec<_>, Vec<_>) = self.entries.into_iter().partition(waits);
        let ((first, mut origins), (later, later_origins)): ((Vec<_>, Vec<_>), (Vec<_>, Vec<_>)) =
            (first.into_iter().unzip(), later.into_iter().unzip());
        origins.extend(later_origins);
        let waves = match (first.is_empty(), later.is_empty()) {
            (true, true) => Vec::new(),
            (false, true) => vec![first],
            _ => vec![first, later],
        };
        let info = PlanInfo {
            summary: Some(summary),
            origins,
            cuts,
            ..PlanInfo::new(kind, problem.options.clone(), problem.snapshot)
        };
        Plan { waves, info: Some(info) }
    }

    /// What keeps any job from touching a partition.
    pub(super) fn obstacle(&self, topic: usize, partition: &Partition) -> Option<String> {
        if partition.leader.is_none() {
            let safe: Vec<BrokerId> = partition.isr.iter().chain(&partition.elr).copied().collect();
            let holders = BrokerId::list(&if safe.is_empty() { partition.brokers().collect() } else { safe });
            return Some(format!(
                "It has no leader, and electing another replica would lose messages. Bring back broker {holders}."
            ));
        }
        let snapshot = self.problem.snapshot;
        if let Some(doubt) = snapshot.constraint_doubt(&snapshot.topics[topic], partition) {
            return Some(format!("It {}.", doubt.why()));
        }
        partition
            .is_moving()
            .then(|| "It is already moving. Let that move end, or cancel it, and plan again.".to_owned())
    }

    /// The room that each of a partition's replicas needs by the horizon, beyond its size now.
    fn gain(&self, request: &Request<'_>) -> f64 {
        let topic = &self.problem.snapshot.topics[request.topic];
        self.problem.options.gain_by_horizon(topic, request.partition).0 as f64
    }

    fn saved(&self, request: &Request<'_>) -> f64 {
        saved(&self.savings, &self.name(request.topic, request.partition))
    }

    /// What the leader sends a new replica. A cut and a skip both spare the oldest records, so only the larger counts.
    fn sent_to(&self, request: &Request<'_>, target: DiskId) -> f64 {
        let skipped = request.partition.skipped_bytes(self.problem.described(target).broker).0 as f64;
        (request.partition.copy_bytes().unwrap_or_default().0 as f64 - self.saved(request).max(skipped)).max(0.0)
    }

    fn cleaner_room_for(&self, request: &Request<'_>, size: f64) -> f64 {
        self.problem.snapshot.topics[request.topic].cleaner_room(bytes(size)).0 as f64
    }

    /// Returns the disks that would have done nearly as well.
    fn try_to_place(&mut self, request: &Request<'_>, chooses_leader: bool) -> Result<Vec<DiskId>, String> {
        let partition = request.partition;
        let goes = |broker: BrokerId| {
            request.dropped.contains(&broker) || request.replaced.iter().any(|(old, _)| *old == Some(broker))
        };
        let mut draft: PlannedReplicas =
            partition.brokers().filter(|&broker| !goes(broker)).map(|broker| (broker, None)).collect();
        let size = partition.grown_bytes().map(|size| size.0 as f64).or(request.replaced.is_empty().then_some(0.0));
        let size = size.ok_or("Its size is unknown. See the warnings of `ballast status`.")?;
        let (staying, mut others, mut concessions) = (draft.len(), Vec::new(), 0);
        for &(old, reason) in &request.replaced {
            let found = self.best_target(request, &draft, old, reason, size);
            let target = found
                .and_then(|target| self.within_budget(request, target.disk).map(|()| target))
                .map_err(|blocker| self.explain(blocker, request, size))?;
            draft.push((self.problem.brokers[self.problem.disks[target.disk].broker].id, Some(target.disk)));
            others.extend(target.others);
            concessions += target.concessions;
        }
        self.concessions += concessions;
        let new = draft.split_off(staying);
        let moves = request
            .replaced
            .iter()
            .zip(&new)
            .filter_map(|(&(old, reason), &(_, target))| Some(self.make(request, old, target?, reason)));
        let moves: Vec<Move> = moves.collect();
        let mut draft = arrange(request, new);
        if chooses_leader {
            self.choose_next_leader(partition, &mut draft);
        }
        self.add_entry(request.topic, partition, &draft, moves);
        Ok(others)
    }

    fn make(&mut self, request: &Request<'_>, old: Option<BrokerId>, target: DiskId, reason: Reason) -> Move {
        let (problem, partition) = (self.problem, request.partition);
        let (old, to) = (old.and_then(|old| partition.replica(old)), problem.disks[target].broker);
        let local = old.filter(|old| old.broker == problem.brokers[to].id);
        let own = local.and_then(|old| Some((old.copy_bytes()?, partition.yet_to_grow(old))));
        let (size, copied) = match own {
            Some((held, to_grow)) => ((held + to_grow).0 as f64, (held.0 as f64 - self.saved(request)).max(0.0)),
            None => (partition.grown_bytes().unwrap_or_default().0 as f64, self.sent_to(request, target)),
        };
        let gain = self.gain(request);
        let freed =
            old.map(|old| old.bytes.unwrap_or_default() + partition.yet_to_grow(old) + bytes(gain)).unwrap_or_default();
        self.ledger.set(problem, target, self.fill_with(request, target, size + gain));
        if let Some(DiskIndex(source)) = old.and_then(|old| problem.table.holding(old)) {
            self.ledger.set(problem, source, self.ledger.fill(source).giving(freed.0 as f64, 1.0));
        }
        (self.copied, self.moves) = (self.copied + copied, self.moves + 1);
        if local.is_none() {
            self.shares.of(problem, request.topic as u32)[to].held += 1;
            if let Some((rates, _)) = &mut self.inbound {
                let rate = partition.traffic(Direction::Inbound, 1).0 as f64;
                rates[to] += rate;
                old.into_iter().for_each(|old| rates[problem.broker_index[&old.broker]] -= rate);
            }
        }
        Move {
            from: old.map(|old| Site { broker: old.broker, log_dir: old.log_dir.clone() }),
            to: landing(problem, target),
            copied_bytes: Bytes(copied as u64),
            freed_bytes: freed,
            reason,
        }
    }

    /// If the first replica leaves, leadership goes to one that is in sync already, on the broker that has least of it.
    fn choose_next_leader(&self, partition: &Partition, draft: &mut PlannedReplicas) {
        if partition.brokers().next() != Some(draft[0].0) {
            let firsts = |broker: &BrokerId| self.firsts[self.problem.broker_index[broker]];
            let in_sync = draft.iter().map(|&(broker, _)| broker).filter(|broker| partition.isr.contains(broker));
            let next_leader = in_sync.min_by_key(|broker| (firsts(broker), partition.leader != Some(*broker)));
            next_leader.into_iter().for_each(|next_leader| put_first(draft, next_leader));
        }
    }

    fn add_entry(&mut self, topic: usize, partition: &Partition, draft: &PlannedReplicas, moves: Vec<Move>) {
        let (problem, name) = (self.problem, self.name(topic, partition));
        let named_dir = |target: DiskId| -> Option<LogDir> {
            has_several_dirs(problem, target).then(|| landing(problem, target).log_dir)
        };
        let replicas: Vec<BrokerId> = partition.brokers().collect();
        self.firsts[problem.broker_index[&replicas[0]]] -= 1;
        self.firsts[problem.broker_index[&draft[0].0]] += 1;
        let entry = Reassignment {
            name: name.clone(),
            replicas: draft.iter().map(|&(broker, _)| broker).collect(),
            log_dirs: draft.iter().map(|&(_, target)| target.and_then(named_dir)).collect(),
        };
        let topic_id = problem.snapshot.topics[topic].id.clone();
        self.entries.push((
            entry,
            Origin { name, topic_id, replicas, leader: partition.leader, moves, elect: false, stuck: Vec::new() },
        ));
    }
}

/// The mean is that which the brokers that stay would have if they bore it all.
fn inbound_and_its_mean(traffic: &Traffic) -> Option<(Vec<f64>, f64)> {
    let rates: Vec<f64> = traffic.brokers.iter().map(|it| it.rate(Direction::Inbound).0 as f64).collect();
    let mean = rates.iter().sum::<f64>() / traffic.brokers.iter().filter(|it| it.counts).count().max(1) as f64;
    rates.iter().any(|&rate| rate >= Traffic::LIGHT.0 as f64).then_some((rates, mean))
}

/// A new replica takes the place in the list of the one that it replaces.
fn arrange(request: &Request<'_>, new: PlannedReplicas) -> PlannedReplicas {
    let pairs = || request.replaced.iter().map(|&(old, _)| old).zip(new.iter().copied());
    let kept = request.partition.brokers().filter(|broker| !request.dropped.contains(broker));
    let replaced =
        kept.map(|broker| pairs().find(|&(old, _)| old == Some(broker)).map_or((broker, None), |(_, new)| new));
    replaced.chain(pairs().filter(|(old, _)| old.is_none()).map(|(_, new)| new)).collect()
}

fn saved(savings: &Savings, name: &TopicPartition) -> f64 {
    savings.get(&name.topic).and_then(|topic| topic.get(&name.partition)).map_or(0.0, |saved| saved.0 as f64)
}

fn put_first(draft: &mut PlannedReplicas, first: BrokerId) {
    if let Some(position) = draft.iter().position(|&(broker, _)| broker == first) {
        draft[..=position].rotate_right(1);
    }
}

/// Large partitions are the hardest to fit, so they go first.
pub(super) fn largest_first(requests: &mut [Request<'_>]) {
    requests.sort_by_key(|request| std::cmp::Reverse(request.partition.grown_bytes()));
}

/// Every partition, with its topic's position.
pub(super) fn all_partitions<'a>(problem: &Problem<'a>) -> impl Iterator<Item = (usize, &'a Partition)> + use<'a> {
    let topics = problem.snapshot.topics.iter().enumerate();
    topics.flat_map(|(number, topic)| topic.partitions.iter().map(move |partition| (number, partition)))
}
