//! The cure for each cause of unhealthy partitions, in words.

use ballast_diagnose::{CauseGroup, PartitionCause, RepairAdvice, ThrottleOwner};
use serde::Serialize;

use super::throttles::ThrottleStatus;
use crate::CommandFlags;

#[derive(Debug, Serialize)]
pub(crate) struct CauseStatus<'a> {
    #[serde(flatten)]
    pub found: CauseGroup<'a>,
    pub cure: &'static str,
    pub commands: Vec<String>,
}

pub(super) fn cure(
    group: &CauseGroup<'_>,
    repair: Option<&RepairAdvice>,
    throttles: &[ThrottleStatus<'_>],
    flags: &CommandFlags,
) -> (&'static str, Vec<String>) {
    let repair = match repair {
        Some(RepairAdvice::Repair(cure)) if group.has_leaders => vec![flags.plan(&cure.command)],
        _ => Vec::new(),
    };
    match group.cause {
        PartitionCause::FullDisk => ("Follow the recovery steps.", Vec::new()),
        PartitionCause::DeadBroker if !repair.is_empty() => {
            ("Start what is down. If it will not be back soon, replace its replicas:", repair)
        }
        PartitionCause::DeadBroker if group.has_leaders => ("Start what is down.", Vec::new()),
        PartitionCause::DeadBroker => {
            ("Start what is down: no repair can copy from a partition with no leader.", Vec::new())
        }
        PartitionCause::OfflineLogDir if !repair.is_empty() => {
            ("Mend the disk and restart its broker, or replace its replicas:", repair)
        }
        PartitionCause::OfflineLogDir => ("Mend the disk and restart its broker.", Vec::new()),
        PartitionCause::LeftoverThrottle => unthrottle(group, throttles),
        PartitionCause::NoElection => {
            ("An election should follow at once. If a fresh status still says so, check the controller.", Vec::new())
        }
        PartitionCause::StuckFollower => {
            ("They are alive, but fetch nothing. Free them:", vec![flags.line("plan repair --stuck")])
        }
        PartitionCause::LaggingFollower => (
            "After a restart or a burst of writes, a follower catches up by itself. This frees one that does not:",
            vec![flags.live_line("plan repair --stuck")],
        ),
        PartitionCause::MoveUnderWay => {
            ("Nothing is wrong, though monitoring may count a move as under-replicated. Wait.", Vec::new())
        }
    }
}

/// Without its topic's lists no rate applies to a replica, so one command for each topic is the whole cure.
fn unthrottle(
    CauseGroup { topics, .. }: &CauseGroup<'_>,
    throttles: &[ThrottleStatus<'_>],
) -> (&'static str, Vec<String>) {
    let theirs =
        throttles.iter().filter(|it| matches!(it.found.owner, ThrottleOwner::Topic(name) if topics.contains(name)));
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
