//! The diagnoses gathered by cause, each with its cure.

use std::collections::{BTreeMap, BTreeSet};

use ballast_diagnose::{Findings, RepairAdvice};
use ballast_model::{Ailment, BrokerId, Diagnosis, Problem, Snapshot};
use serde::Serialize;

use super::StatusFlags;
use super::throttles::{Owner, ThrottleStatus};

#[derive(Debug, Serialize)]
pub(crate) struct CauseStatus {
    pub cause: Ailment,
    pub brokers: BTreeSet<BrokerId>,
    pub partition_count: usize,
    /// Without these, some partition stays offline.
    pub must_return: BTreeSet<BrokerId>,
    /// Dead brokers of which a full disk cannot be ruled out, since no agent answered.
    pub unseen_brokers: Vec<BrokerId>,
    pub cure: &'static str,
    pub commands: Vec<String>,
}

/// The cause of the worst problem comes first.
pub(super) fn survey(
    snapshot: &Snapshot,
    found: &Findings<'_>,
    throttles: &[ThrottleStatus<'_>],
    flags: &StatusFlags,
) -> Vec<CauseStatus> {
    let mut groups: BTreeMap<Ailment, Vec<&Diagnosis<'_>>> = BTreeMap::new();
    for diagnosis in &found.diagnoses {
        groups.entry(diagnosis.cause).or_default().push(diagnosis);
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_cached_key(|(_, group)| group.iter().map(|it| (it.problem.is_none(), it.problem)).min());
    let is_unseen = |id: &BrokerId| snapshot.broker(*id).is_some_and(|it| !it.alive && it.disks.is_empty());
    let describe = |(cause, group): (Ailment, Vec<&Diagnosis<'_>>)| {
        let brokers: BTreeSet<_> = group.iter().flat_map(|it| it.brokers.iter().copied()).collect();
        let offline = group.iter().filter(|it| it.problem == Some(Problem::Offline));
        let must_return = offline.flat_map(|it| it.brokers.iter().copied()).filter(|_| cause != Ailment::NoElection);
        let (cure, commands) = cure(cause, &group, found.repair.as_ref(), throttles, flags);
        CauseStatus {
            cause,
            partition_count: group.len(),
            must_return: must_return.collect(),
            unseen_brokers: brokers.iter().copied().filter(is_unseen).collect(),
            brokers,
            cure,
            commands,
        }
    };
    groups.into_iter().map(describe).collect()
}

fn cure(
    cause: Ailment,
    group: &[&Diagnosis<'_>],
    repair: Option<&RepairAdvice>,
    throttles: &[ThrottleStatus<'_>],
    flags: &StatusFlags,
) -> (&'static str, Vec<String>) {
    // A repair copies from the leader.
    let has_leaders = group.iter().any(|it| it.problem != Some(Problem::Offline));
    let repair = match repair {
        Some(RepairAdvice::Repair(cure)) if has_leaders => vec![flags.plan(&cure.command)],
        _ => Vec::new(),
    };
    match cause {
        Ailment::FullDisk => ("Follow the recovery steps.", Vec::new()),
        Ailment::DeadBroker if !repair.is_empty() => {
            ("Start what is down. If it will not be back soon, replace its replicas:", repair)
        }
        Ailment::DeadBroker if has_leaders => ("Start what is down.", Vec::new()),
        Ailment::DeadBroker => ("Start what is down: no repair can copy from a partition with no leader.", Vec::new()),
        Ailment::OfflineLogDir if !repair.is_empty() => {
            ("Mend the disk and restart its broker, or replace its replicas:", repair)
        }
        Ailment::OfflineLogDir => ("Mend the disk and restart its broker.", Vec::new()),
        Ailment::LeftoverThrottle => unthrottle(group, throttles),
        Ailment::NoElection => {
            ("An election should follow at once. If a fresh status still says so, check the controller.", Vec::new())
        }
        Ailment::StuckFollower => ("They are alive, but fetch nothing. Free them:", vec![flags.free_stuck(true)]),
        Ailment::LaggingFollower => (
            "After a restart or a burst of writes, a follower catches up by itself. This frees one that does not:",
            vec![flags.free_stuck(false)],
        ),
        Ailment::MoveUnderWay => {
            ("Nothing is wrong, though monitoring may count a move as under-replicated. Wait.", Vec::new())
        }
    }
}

/// Without its topic's lists no rate applies to a replica, so one command for each topic is the whole cure.
fn unthrottle(group: &[&Diagnosis<'_>], throttles: &[ThrottleStatus<'_>]) -> (&'static str, Vec<String>) {
    let topics: BTreeSet<_> = group.iter().map(|it| it.topic.name.as_str()).collect();
    let theirs = throttles.iter().filter(|it| matches!(it.owner, Owner::Topic(name) if topics.contains(name)));
    let commands: Vec<_> = theirs.filter_map(|throttle| throttle.command.clone()).collect();
    let cure = if commands.len() == topics.len() {
        "A throttle that no move is using holds them back. Clear it:"
    } else if commands.is_empty() {
        "A throttle holds them back, but moves of the same topic need it. Raise the rate, or clear it when they end."
    } else {
        "A throttle holds them back. Where moves of the same topic need it, raise the rate. Clear the others:"
    };
    (cure, commands)
}
