//! Decides, just before a move, whether it is still right and safe. Room and the window are judged elsewhere.

use std::collections::{BTreeMap, BTreeSet};

use ballast_check::{Finding, Rule, Severity, check};
use ballast_model::{
    Band, BrokerId, DiskTable, Load, Move, Partition, Place, Plan, PlanInfo, PlanKind, Reason, Site, Snapshot, Topic,
};

use crate::job::replaced_for;
use crate::remedy::surely_in_sync;
use crate::{Job, State, Task, Transfer};

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Admission {
    Start(Vec<Transfer>),
    InPlace,
    /// It may be possible later.
    Wait(String),
    Skip(String),
}

/// `view` has the task's partition, if that exists, and `disks` are its own.
pub(crate) fn admit(state: &State, number: usize, view: &Snapshot, disks: &DiskTable<'_>) -> Admission {
    let (job, task) = (state.job(), state.task(number));
    let Some((topic, partition)) = view.topic_and_partition(&task.name) else {
        return match view.hides(&task.name.topic) {
            true => Admission::Wait("its topic cannot be read".to_owned()),
            false => Admission::Skip("it no longer exists".to_owned()),
        };
    };
    if topic.is_recreated_since(task.topic_id.as_deref()) {
        return Admission::Skip("its topic was deleted and created again".to_owned());
    }
    // Never on top of another move: under KRaft that leaves an extra replica, or never ends.
    if partition.is_moving() {
        return Admission::Wait("someone else is moving it".to_owned());
    }
    let verdict = check(&narrowed(view, task, topic, partition), &alone(job, task, view), &job.options);
    if !verdict.in_place.is_empty() {
        return match task.candidate(partition) {
            Some(first) if partition.isr.contains(&first) => Admission::Start(Vec::new()),
            Some(first) => Admission::Wait(format!("broker {first}, which is to lead it, is not in sync")),
            None if partition.is_under_replicated() && job.kind != Some(PlanKind::Demote) => {
                Admission::Wait("it is in place, but not in sync".to_owned())
            }
            None => Admission::InPlace,
        };
    }
    if let Some(reason) = drift(job, task, partition, view).or_else(|| reason_has_gone(job, task, disks)) {
        return Admission::Skip(reason);
    }
    if let Some(broker) = targets(task).find(|&it| !view.is_alive(it) && job.health.live_brokers.contains(&it)) {
        return Admission::Wait(format!("its target, broker {broker}, is down"));
    }
    let is_unfit = |first: &BrokerId| !partition.isr.contains(first) || !view.is_alive(*first);
    if let Some(first) = task.candidate(partition).filter(|first| task.only_reorders() && is_unfit(first)) {
        return Admission::Wait(format!("broker {first}, which is to lead it, is not in sync"));
    }
    if let Some(doubt) = state.retry(number).and_then(|_| doubt_about_retry(task, partition, view)) {
        return Admission::Wait(doubt);
    }
    let findings = || verdict.findings.iter().map(|finding| (weight(finding, task, view), finding));
    let said = |finding: &Finding| {
        finding.fault.as_ref().map_or_else(|| finding.message.clone(), |fault| format!("it {fault}"))
    };
    if let Some((_, finding)) = findings().find(|(weight, _)| *weight == Weight::Skip) {
        return Admission::Skip(said(finding));
    }
    if let Some(reason) = findings().find(|(weight, _)| *weight == Weight::Wait).map(|(_, finding)| said(finding)) {
        return Admission::Wait(reason);
    }
    if let Some(reason) = risk_to_data(task, topic, partition, view) {
        return Admission::Wait(reason);
    }
    let transfers = verdict.copies.iter().map(|copy| Transfer::of(copy, view)).collect::<Option<_>>();
    transfers.map_or_else(|| Admission::Wait("its target's log dirs cannot be seen".to_owned()), Admission::Start)
}

/// If the topic's minimum cannot be read, every replica is taken to be needed.
pub(crate) fn min_isr(task: &Task, topic: &Topic) -> usize {
    topic.min_isr.unwrap_or(task.from.len()).max(1)
}

/// Adding a broker again after a cancel is how a half-made copy can come to lead, so nothing may be amiss.
fn doubt_about_retry(task: &Task, partition: &Partition, view: &Snapshot) -> Option<String> {
    let is_behind = |broker: &&BrokerId| surely_in_sync(partition, view).all(|in_sync| in_sync != **broker);
    let behind =
        task.from.iter().find(is_behind).map(|broker| format!("its replica on broker {broker} is not in sync"));
    behind.or_else(|| view.elr_unknown.then(|| "its eligible leader replicas cannot be read".to_owned()))
}

fn targets(task: &Task) -> impl Iterator<Item = BrokerId> {
    task.added().chain(task.transfers.iter().map(|transfer| transfer.to.broker))
}

/// The partition and its brokers alone, since the checker goes through all that it is given.
fn narrowed(view: &Snapshot, task: &Task, topic: &Topic, partition: &Partition) -> Snapshot {
    let ids: BTreeSet<BrokerId> = partition.brokers().chain(task.to.iter().copied()).collect();
    let topic = Topic {
        name: topic.name.clone(),
        id: topic.id.clone(),
        constraint: topic.constraint.clone(),
        keeping: topic.keeping.clone(),
        partitions: vec![partition.clone()],
        throttles: BTreeMap::new(),
        history: None,
        ..*topic
    };
    view.with(ids.into_iter().filter_map(|id| view.broker(id).cloned()).collect(), vec![topic])
}

fn alone(job: &Job, task: &Task, view: &Snapshot) -> Plan {
    let info = job.kind.map(|kind| PlanInfo::new(kind, job.options.clone(), view));
    Plan { waves: vec![vec![task.reassignment()]], info }
}

#[derive(PartialEq, Eq)]
enum Weight {
    None,
    Wait,
    Skip,
}

fn weight(finding: &Finding, task: &Task, view: &Snapshot) -> Weight {
    match finding.rule {
        // These are about the plan as a whole. Room is judged with more than the checker knows.
        Rule::TopicSpread | Rule::Budget | Rule::HardLimit => Weight::None,
        Rule::FollowersOnly if task.moves_leader => Weight::None,
        // Even in a file from elsewhere.
        Rule::FollowersOnly => Weight::Skip,
        Rule::UnnamedLogDir => Weight::Wait,
        _ if finding.severity == Severity::Warning => Weight::None,
        Rule::UnfitTarget | Rule::UnknownLogDir if has_unseen_target(task, view) => Weight::Wait,
        // Its topic's settings could not be read this time.
        Rule::PlacementConstraint if view.topic(&task.name.topic).is_some_and(|it| it.min_isr.is_none()) => {
            Weight::Wait
        }
        Rule::UnderReplicated | Rule::NoLeader | Rule::UnmeasuredCopy | Rule::UnmeasuredReplica => Weight::Wait,
        _ => Weight::Skip,
    }
}

fn has_unseen_target(task: &Task, view: &Snapshot) -> bool {
    targets(task).filter_map(|id| view.broker(id)).filter(|broker| broker.alive).any(|broker| {
        broker.disks.is_empty() || broker.disks.iter().any(|disk| !disk.is_offline() && disk.used_bytes.is_none())
    })
}

fn origin(planned: &Move) -> Option<Place> {
    planned.from.as_ref()?.place()
}

fn drift(job: &Job, task: &Task, partition: &Partition, view: &Snapshot) -> Option<String> {
    let replicas: Vec<BrokerId> = partition.brokers().collect();
    if replicas != task.from {
        let (now, then) = (BrokerId::list(&replicas), BrokerId::list(&task.from));
        return Some(format!("its replicas have changed from {then} to {now}"));
    }
    if let Some(broker) = task.replaces_dead.iter().find(|&&broker| view.is_alive(broker)) {
        return Some(format!("broker {broker}, which it replaces, is back"));
    }
    let is_mended = |&broker: &BrokerId| surely_in_sync(partition, view).any(|in_sync| in_sync == broker);
    if let Some(broker) = replaced_for(Reason::DiskFailed, &task.moves).find(is_mended) {
        return Some(format!("its replica on broker {broker}, whose disk had failed, is back in sync"));
    }
    let is_drained_whole = |broker| job.options.drain.contains(&Site { broker, log_dir: None });
    task.moves.iter().find_map(|planned| {
        let from = origin(planned).filter(|from| !is_drained_whole(from.broker))?;
        let log_dir = partition.replica(from.broker)?.log_dir.as_ref()?;
        let has_moved = *log_dir != from.log_dir && (from.broker, log_dir) != (planned.to.broker, &planned.to.log_dir);
        has_moved.then(|| format!("its replica on broker {} has moved to {log_dir}", from.broker))
    })
}

/// Only a plain case counts: the disk that the move is for is well inside the band, and the move would now leave
/// its target fuller than its source is. A disk in a swap or a chain passes through the band on its way.
/// Today's sizes say nothing against a move that was planned for a horizon.
fn reason_has_gone(job: &Job, task: &Task, disks: &DiskTable<'_>) -> Option<String> {
    let band = job.band.filter(|_| job.options.horizon().is_none())?;
    let load = |place: &Place| disks[disks.at(place)?].load;
    let fullness = |load: Load| load.settled.percent_of(load.capacity).0;
    let all_moves = || job.tasks.iter().flat_map(|task| &task.moves);
    let disk = |place: &Place| disks.at(place);
    let left = |planned: &Move| disk(&origin(planned)?);
    let is_needless = |planned: &Move| -> Option<bool> {
        let (source, target) = (load(&origin(planned)?)?, load(&planned.to)?);
        let is_uphill = fullness(Load { settled: target.settled + planned.copied_bytes, ..target }) > fullness(source);
        let is_for_relief = matches!(planned.reason, Reason::SourceAboveBand | Reason::SourceAboveHardLimit);
        Some(
            (is_for_relief || planned.reason == Reason::TargetBelowBand)
                && is_uphill
                && fullness(source) < band.high.0 - Band::SETTLED_WITHIN.0
                && fullness(target) > band.low.0 + Band::SETTLED_WITHIN.0
                && !all_moves().any(|other| disk(&other.to) == left(planned) || left(other) == disk(&planned.to)),
        )
    };
    let first = task.moves.first().filter(|_| task.moves.iter().all(|planned| is_needless(planned) == Some(true)))?;
    Some(format!("it is no longer needed, since {} and {} are both inside the band", origin(first)?, first.to))
}

/// What Kafka itself does not check.
fn risk_to_data(task: &Task, topic: &Topic, partition: &Partition, view: &Snapshot) -> Option<String> {
    let added = task.added().count();
    let is_kept_though_down = |broker: &&BrokerId| task.from.contains(broker) && !view.is_alive(**broker);
    if let Some(down) = task.to.iter().find(is_kept_though_down).filter(|_| added + task.removed().count() > 0) {
        return Some(format!("it keeps broker {down}, which is down, so Kafka may never finish it"));
    }
    if added > 0 && view.elr_unknown && partition.is_under_replicated() {
        return Some(
            "its eligible leader replicas cannot be read, and adding one of them can lose messages".to_owned(),
        );
    }
    if let Some(eligible) = task.removed().find(|broker| added == 0 && partition.elr.contains(broker)) {
        return Some(format!("it would drop broker {eligible}, one of the few replicas that may still lead it"));
    }
    let drops_in_sync = task.removed().any(|broker| partition.isr.contains(&broker));
    let left = surely_in_sync(partition, view).filter(|broker| task.to.contains(broker)).count() + added;
    let minimum = topic.min_isr.unwrap_or(task.to.len()).max(1);
    // Other moves need only leave it no worse, but a shorter list also takes away a replica that could catch up.
    let is_lowered = task.to.len() < task.from.len();
    if is_lowered && drops_in_sync && left < task.to.len() {
        return Some("it would drop a replica that is in sync, and keep one that is not".to_owned());
    }
    let needed = if is_lowered { minimum } else { minimum.min(partition.isr.len().max(1)) };
    ((drops_in_sync || is_lowered) && left < needed)
        .then(|| format!("it would be left with {left} in sync, and needs {needed}"))
}
