//! Turns a plan into a job, and finds what speaks against starting it.

use std::collections::{BTreeMap, BTreeSet};

use ballast_check::{Finding, Rule, Severity, Verdict, check_with_limits};
use ballast_model::{
    BrokerId, Bytes, Cut, DiskTable, LogDir, MoveLimits, Options, Partition, Place, Plan, PlanKind, Reason,
    Reassignment, Site, Snapshot, TopicPartition,
};
use ballast_retention::{Objection, review};

use crate::job::replaced_for;
use crate::{Claim, Health, Inheritance, Job, Key, Limits, Outlook, Owner, Setting, Task, Transfer};

#[derive(Debug, Clone)]
pub struct Preparation {
    /// The plan, with a log dir chosen wherever it left the choice to Kafka.
    pub plan: Plan,
    pub verdict: Verdict,
    /// The errors that forbid the run. The verdict's others only make single moves wait or be skipped.
    pub refusals: Vec<Finding>,
    /// What is under way or set in the cluster that no journal explains.
    pub foreign_moves: Vec<TopicPartition>,
    pub foreign_throttles: Vec<Setting>,
    pub job: Job,
}

/// `snapshot` has all topics.
pub fn prepare(
    snapshot: &Snapshot,
    plan: &Plan,
    options: &Options,
    limits: Limits,
    inherited: Inheritance,
) -> Preparation {
    let Inheritance { owed, left_running, drained } = inherited;
    // A move between the log dirs of a broker that is down may never end, so it gives way to this plan's.
    let planned: BTreeSet<_> = plan.waves.iter().flatten().map(|entry| &entry.name).collect();
    let is_replaced = |name| planned.contains(name) && snapshot.partition(name).is_some_and(|it| !it.is_moving());
    let left_running =
        left_running.iter().filter(|it| it.may_still_run(snapshot) && !is_replaced(&it.name)).cloned().collect();
    let plan = with_log_dirs_named(snapshot, plan, &[&drained[..], &options.keep_empty].concat());
    let verdict = judge(snapshot, &plan, options, limits.moves);
    // Ballast's own plan kept every rule once, so a broken one is drift, and costs only the moves that it touches.
    let forbids = |finding: &&Finding| {
        plan.info.is_none()
            || matches!(
                finding.rule,
                Rule::OtherCluster | Rule::UnaskedCut | Rule::RepeatedBroker | Rule::RepeatedPartition
            )
    };
    let (cuts, withheld_cuts) = cuts_as_shown(snapshot, &plan, options);
    let tasks = tasks(snapshot, &plan, options, &verdict);
    let job = Job {
        cluster_id: snapshot.cluster_id.clone(),
        started_at: snapshot.taken_at,
        kind: plan.kind(),
        options: options.clone(),
        band: plan.summary().map(|summary| summary.band),
        health: Health::of(snapshot),
        pooled: pooled_places(snapshot),
        outlook: Outlook::new(snapshot, &tasks, options),
        tasks,
        cuts,
        withheld_cuts,
        inherited: owed,
        left_running,
        drained,
        limits,
    };
    let moving = snapshot.partitions().filter(|(_, partition)| partition.is_moving());
    let moving = moving.map(|(topic, partition)| TopicPartition::new(&topic.name, partition.id));
    let ours: BTreeSet<_> = job.left_running.iter().map(|task| &task.name).collect();
    Preparation {
        refusals: verdict.errors().filter(forbids).cloned().collect(),
        foreign_moves: moving.filter(|name| !ours.contains(name)).collect(),
        foreign_throttles: foreign_throttles(snapshot, &job.inherited),
        plan,
        verdict,
        job,
    }
}

/// A run holds a move back only for want of room while it copies, so what the horizon adds to that is a warning.
fn judge(snapshot: &Snapshot, plan: &Plan, options: &Options, limits: MoveLimits) -> Verdict {
    let mut verdict = check_with_limits(snapshot, plan, options, limits);
    let is_of_room = |finding: &Finding| finding.rule == Rule::HardLimit;
    if options.horizon().is_some() && verdict.findings.iter().any(is_of_room) {
        verdict.findings.iter_mut().filter(|it| is_of_room(it)).for_each(|it| it.severity = Severity::Warning);
        let today = check_with_limits(snapshot, plan, &Options { horizon_seconds: None, ..options.clone() }, limits);
        verdict.findings.extend(today.findings.into_iter().filter(is_of_room));
        verdict.findings.sort_by_key(|finding| (finding.severity, finding.rule));
    }
    verdict
}

/// The operator approves the cuts as they would be made now, so no more is deleted even if an obstacle then passes.
fn cuts_as_shown(snapshot: &Snapshot, plan: &Plan, options: &Options) -> (Vec<Cut>, BTreeMap<String, String>) {
    let ignored = options.ignored_groups();
    let (mut cuts, mut withheld) = (plan.cuts().to_vec(), BTreeMap::new());
    for cut in &mut cuts {
        match snapshot
            .topic(&cut.topic)
            .filter(|topic| topic.history.is_some())
            .map(|topic| review(cut, topic, ignored))
        {
            Some(Ok(fresh)) => *cut = fresh,
            Some(Err(Objection::Unsafe(why))) => drop(withheld.insert(cut.topic.clone(), why.to_string())),
            Some(Err(Objection::NothingLeft)) => cut.partitions.clear(),
            None => {}
        }
    }
    (cuts, withheld)
}

fn tasks(snapshot: &Snapshot, plan: &Plan, options: &Options, verdict: &Verdict) -> Vec<Task> {
    let disturbing = verdict.warnings().filter(|finding| finding.rule == Rule::FollowersOnly);
    let disturbing: BTreeSet<_> = disturbing.filter_map(|finding| finding.partition.as_ref()).collect();
    let moves_leaders = options.moves_leaders() || plan.kind().is_some_and(must_move_leaders);
    let origins: BTreeMap<_, _> = plan.origins().iter().map(|it| (&it.name, it)).collect();
    let mut transfers: BTreeMap<&TopicPartition, Vec<Transfer>> = BTreeMap::new();
    for copy in &verdict.copies {
        transfers.entry(&copy.partition).or_default().extend(Transfer::of(copy, snapshot));
    }
    let mut task = |wave: usize, entry: &Reassignment| {
        let origin = origins.get(&entry.name);
        let partition = snapshot.partition(&entry.name);
        let settled = partition.into_iter().flat_map(|it| it.settled_brokers());
        let from: Vec<BrokerId> = origin.map_or_else(|| settled.collect(), |origin| origin.replicas.clone());
        let topic_id = origin.and_then(|origin| origin.topic_id.clone());
        let is_replaced_dead = |broker: &BrokerId| !entry.replicas.contains(broker) && !snapshot.is_alive(*broker);
        let replaces_dead = match origin {
            // A plan of Ballast's says itself why each replica leaves.
            Some(origin) => replaced_for(Reason::BrokerDown, &origin.moves).collect(),
            None => from.iter().copied().filter(is_replaced_dead).collect(),
        };
        Task {
            name: entry.name.clone(),
            wave,
            topic_id: topic_id.or_else(|| snapshot.topic(&entry.name.topic)?.id.clone()),
            to: entry.replicas.clone(),
            while_copying: partition
                .filter(|_| options.copy_in_rack)
                .and_then(|it| keeping_leader(snapshot, it, &entry.replicas)),
            log_dirs: entry.log_dirs.clone(),
            moves: origin.map(|origin| origin.moves.clone()).unwrap_or_default(),
            moves_leader: moves_leaders || disturbing.contains(&entry.name),
            replaces_dead,
            elect: origin.is_some_and(|origin| origin.elect),
            stuck: origin.map(|origin| origin.stuck.clone()).unwrap_or_default(),
            transfers: transfers.remove(&entry.name).unwrap_or_default(),
            from,
        }
    };
    let entries =
        plan.waves.iter().enumerate().flat_map(|(wave, entries)| entries.iter().map(move |entry| (wave, entry)));
    entries.map(|(wave, entry)| task(wave, entry)).collect()
}

/// Kafka hands leadership to the first replica within minutes, and the copy would then come from another rack. So
/// a leader in that rack stays first, or else the new replica, which cannot lead until it has all.
fn keeping_leader(snapshot: &Snapshot, partition: &Partition, target: &[BrokerId]) -> Option<Vec<BrokerId>> {
    let new = target.iter().position(|&broker| partition.replica(broker).is_none())?;
    let rack = |id| snapshot.broker(id).and_then(|it| it.rack.as_ref());
    let leads_in_rack = |&broker: &BrokerId| partition.leader == Some(broker) && rack(broker) == rack(target[new]);
    let first = target.iter().position(leads_in_rack).unwrap_or(new);
    let mut list = target.to_vec();
    list[..=first].rotate_right(1);
    (first > 0).then_some(list)
}

fn must_move_leaders(kind: PlanKind) -> bool {
    match kind {
        PlanKind::Rebalance | PlanKind::Move | PlanKind::Trim => false,
        PlanKind::Repair | PlanKind::Drain | PlanKind::Replication | PlanKind::Leaders | PlanKind::Demote => true,
    }
}

/// Kafka would pick the log dir with the fewest partitions, which may be the fullest. This picks the emptiest, and
/// one of `spared` only if there is no other.
fn with_log_dirs_named(snapshot: &Snapshot, plan: &Plan, spared: &[Site]) -> Plan {
    let disks = DiskTable::new(snapshot);
    let mut added = vec![Bytes::ZERO; disks.iter().len()];
    let mut plan = plan.clone();
    for entry in plan.waves.iter_mut().flatten() {
        let Some(partition) = snapshot.partition(&entry.name) else { continue };
        let size = partition.grown_bytes().unwrap_or_default();
        let is_new = |(broker, _): &(&BrokerId, &mut Option<LogDir>)| partition.replica(**broker).is_none();
        for (&broker, log_dir) in entry.replicas.iter().zip(&mut entry.log_dirs).filter(is_new) {
            if log_dir.is_none() && snapshot.broker(broker).is_some_and(|broker| broker.log_dirs().count() > 1) {
                let is_spared = |dir: &LogDir| spared.iter().any(|site| site.covers(broker, dir));
                let choices = disks.of_broker(broker).filter_map(|disk| {
                    let (load, open) =
                        (disks[disk].load?, disks[disk].disk.open_dirs().min_by_key(|dir| is_spared(dir))?);
                    Some(((load.peak + added[disk.0] + size).percent_of(load.capacity).0, open))
                });
                *log_dir = choices
                    .min_by(|a, b| is_spared(a.1).cmp(&is_spared(b.1)).then(a.0.total_cmp(&b.0)))
                    .map(|(_, open)| open.clone());
            }
            if let Some(disk) = log_dir.as_ref().and_then(|log_dir| disks.find(broker, log_dir)) {
                added[disk.0] += size;
            }
        }
    }
    plan
}

fn pooled_places(snapshot: &Snapshot) -> Vec<Place> {
    let disks = snapshot.brokers.iter().flat_map(|broker| broker.disks.iter().map(|disk| (broker.id, disk)));
    let pooled =
        disks.filter(|(_, disk)| disk.pool.is_some() || disk.log_dirs.len() > 1 || !disk.shared_with.is_empty());
    pooled
        .flat_map(|(broker, disk)| disk.log_dirs.iter().map(move |dir| Place { broker, log_dir: dir.clone() }))
        .collect()
}

fn foreign_throttles(snapshot: &Snapshot, owed: &[Claim]) -> Vec<Setting> {
    let brokers = snapshot.brokers.iter().filter(|broker| !broker.throttles.is_empty());
    let topics = snapshot.topics.iter().filter(|topic| !topic.throttles.is_empty());
    let owners = brokers
        .map(|broker| (Owner::Broker(broker.id), &broker.throttles))
        .chain(topics.map(|topic| (Owner::Topic(topic.name.clone()), &topic.throttles)));
    let mut foreign = Vec::new();
    for (owner, throttles) in owners {
        for key in Key::OF_BROKERS.into_iter().chain(Key::OF_TOPICS) {
            let Some(value) = throttles.get(key.name()) else { continue };
            let setting = Setting { owner: owner.clone(), key };
            if !owed.iter().any(|claim| claim.setting == setting && claim.explains(value)) {
                foreign.push(setting);
            }
        }
    }
    foreign
}
