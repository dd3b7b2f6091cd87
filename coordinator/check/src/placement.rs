//! The rules that one partition's change can break on its own: 1 to 4, and 7.

use std::collections::BTreeMap;

use ballast_formats::text::printable;
use ballast_model::{Broker, BrokerId, Bytes, ConstraintDoubt, LogDir, Options, Snapshot};

use crate::Rule;
use crate::change::{Arrival, Change};
use crate::finding::Findings;

pub(crate) fn judge(snapshot: &Snapshot, change: &Change<'_>, options: &Options, findings: &mut Findings) {
    let yields_on_racks = findings.is_yielded(Rule::RackSpread);
    let mut report = |rule, fault: Option<String>| {
        if let Some(fault) = fault {
            findings.about(change.name, rule, fault);
        }
    };
    if !options.moves_leaders() {
        report(Rule::FollowersOnly, disturbed_leader(change, options.traffic));
    }
    report(Rule::ReplicationFactor, changed_factor(change));
    report(Rule::RackSpread, worse_racks(snapshot, change, yields_on_racks));
    report(Rule::PlacementConstraint, broken_constraint(snapshot, change));
    report(Rule::UnderReplicated, under_replicated(change));
    report(Rule::AlreadyMoving, already_moving(change));
    report(Rule::UnmeasuredReplica, unmeasured_replica(change));
    for arrival in &change.arrivals {
        report(Rule::UnfitTarget, unfit_target(arrival));
        report(Rule::EligibleLeaderTarget, eligible_leader_target(change, arrival));
        report(Rule::UnnamedLogDir, unnamed_log_dir(arrival));
        report(Rule::KafkaMayRefuse, local_copy_beside_offline_dir(arrival));
    }
    let staying = change.after.iter().filter(|&&id| change.arrivals.iter().all(|arrival| arrival.broker.id != id));
    for broker in staying.filter_map(|&id| snapshot.broker(id)) {
        report(Rule::KafkaMayRefuse, unwelcome_stay(broker));
    }
}

fn disturbed_leader(change: &Change<'_>, may_reorder: bool) -> Option<String> {
    let departs = |id| change.departures.iter().any(|replica| replica.broker == id);
    let (leader, &preferred) = (change.leader, change.before.first()?);
    let fault = if departs(leader) {
        format!("would move its leader's replica, on broker {leader}; move a follower instead")
    } else if departs(preferred) {
        format!("would move its preferred leader's replica, on broker {preferred}; move a follower instead")
    } else if change.after.first() != Some(&preferred) && !may_reorder {
        format!("would get a new preferred leader; keep broker {preferred} first in its list")
    } else {
        return None;
    };
    Some(format!("{fault}, or allow it with --move-leaders"))
}

fn unfit_target(arrival: &Arrival<'_>) -> Option<String> {
    let broker = arrival.broker;
    let landings = arrival.landings();
    let fault = if !broker.alive {
        "which is down; start it, or choose another target"
    } else if broker.disks.is_empty() {
        UNKNOWN_SIZE
    } else if landings.is_empty() {
        "whose log dirs are all cordoned or offline; choose another target"
    } else {
        let (log_dir, fault) = landings.into_iter().find_map(|dir| Some((dir, unfit_log_dir(broker, dir)?)))?;
        return Some(format!("would be copied to broker {} {log_dir}, {fault}", broker.id));
    };
    Some(format!("would be copied to broker {}, {fault}", broker.id))
}

const UNKNOWN_SIZE: &str = "whose size is unknown; run an agent there, give --capacity, or choose another target";

fn unfit_log_dir(broker: &Broker, log_dir: &LogDir) -> Option<&'static str> {
    let disk = broker.disk_of(log_dir)?;
    if disk.offline_dirs.contains(log_dir) {
        Some("which is offline; choose another target")
    } else if disk.cordoned_dirs.contains(log_dir) {
        Some("which is cordoned; lift the cordon, or choose another target")
    } else {
        (disk.capacity_bytes.unwrap_or_default() == Bytes::ZERO || disk.used_bytes.is_none()).then_some(UNKNOWN_SIZE)
    }
}

fn eligible_leader_target(change: &Change<'_>, arrival: &Arrival<'_>) -> Option<String> {
    let id = arrival.broker.id;
    (!arrival.is_local() && change.partition.elr.contains(&id)).then(|| {
        format!(
            "would be copied to broker {id}, which Kafka still lists as eligible to lead it, so a half-made copy \
             could be elected and lose messages; choose another target"
        )
    })
}

fn changed_factor(change: &Change<'_>) -> Option<String> {
    let (before, after) = (change.before.len(), change.after.len());
    (before != after).then(|| {
        format!("would change its replication factor from {before} to {after}; unless that is meant, list {before}")
    })
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rack<'a> {
    Named(&'a str),
    /// A broker with no rack is a rack of its own.
    Alone(BrokerId),
}

/// How many racks hold a replica, and the most replicas in one.
fn rack_spread(snapshot: &Snapshot, brokers: &[BrokerId]) -> (usize, usize) {
    let mut counts = BTreeMap::<Rack<'_>, usize>::new();
    for &id in brokers {
        let named = snapshot.broker(id).and_then(|broker| broker.rack.as_deref());
        *counts.entry(named.map_or(Rack::Alone(id), Rack::Named)).or_default() += 1;
    }
    (counts.len(), counts.into_values().max().unwrap_or_default())
}

fn worse_racks(snapshot: &Snapshot, change: &Change<'_>, is_yielded: bool) -> Option<String> {
    let (racks_before, most_before) = rack_spread(snapshot, &change.before);
    let (racks, most) = rack_spread(snapshot, change.after);
    // Fewer replicas cannot span as many racks.
    let fault = if racks < racks_before.min(change.after.len()) {
        format!("would go from {racks_before} racks to {racks}")
    } else if most > most_before {
        format!("would have {most} replicas in one rack, up from {most_before}")
    } else {
        return None;
    };
    let after = BrokerId::list(change.after);
    let cure = if is_yielded {
        "once another rack can take a replica, a repair with --racks spreads it out"
    } else {
        "choose a target in the rack that it leaves, or in one that it lacks"
    };
    Some(format!("{fault}, on brokers {after}; {cure}"))
}

/// A list that meets the constraint passes even if the old one did not, so that a file can mend a placement.
fn broken_constraint(snapshot: &Snapshot, change: &Change<'_>) -> Option<String> {
    let doubt = snapshot.constraint_doubt(change.topic, change.partition);
    if let Some(doubt) = doubt.filter(|&it| it != ConstraintDoubt::Unmet) {
        return Some(doubt.why().to_owned());
    }
    let mut wanted: Vec<&str> =
        change.topic.constraint.as_ref()?.replicas.iter().flatten().map(String::as_str).collect();
    if change.before.len() == change.after.len() && change.before.iter().all(|id| change.after.contains(id)) {
        return None;
    }
    if let Some(id) = change.after.iter().find(|&&id| snapshot.rack(id).is_none()) {
        return Some(format!(
            "has a placement constraint, and the rack of broker {id} is unknown; use brokers whose racks are known"
        ));
    }
    let mut racks: Vec<&str> = change.after.iter().filter_map(|&id| snapshot.rack(id)).collect();
    racks.sort_unstable();
    wanted.sort_unstable();
    (racks != wanted).then(|| {
        format!(
            "would be in the racks {}, and its placement constraint asks for {}; choose brokers in those",
            printable(&racks.join(", ")),
            printable(&wanted.join(", "))
        )
    })
}

fn under_replicated(change: &Change<'_>) -> Option<String> {
    let partition = change.partition;
    partition.is_under_replicated().then(|| {
        let (in_sync, all) = (BrokerId::list(&partition.isr), BrokerId::list(&change.before));
        format!("is under-replicated (replicas {all}, in sync {in_sync}); wait until it has caught up, or leave it out")
    })
}

fn already_moving(change: &Change<'_>) -> Option<String> {
    let fault = "is already moving, and a new target on top can leave an extra replica or never finish; \
                 wait for that move, or cancel it first";
    change.partition.is_moving().then(|| fault.to_owned())
}

fn unmeasured_replica(change: &Change<'_>) -> Option<String> {
    let replica = change.departures.iter().find(|old| old.copy_bytes().is_none() || old.log_dir.is_none())?;
    let unknown = if replica.copy_bytes().is_none() { "size" } else { "log dir" };
    Some(format!(
        "would move its replica on broker {}, whose {unknown} is unknown; try again once that broker reports it",
        replica.broker
    ))
}

fn unnamed_log_dir(arrival: &Arrival<'_>) -> Option<String> {
    let count = arrival.broker.log_dirs().count();
    (arrival.named_dir.is_none() && count > 1).then(|| {
        format!(
            "would be copied to any of broker {}'s {count} log dirs, and Kafka picks one with no regard to free \
             space; name one in \"log_dirs\"",
            arrival.broker.id
        )
    })
}

fn local_copy_beside_offline_dir(arrival: &Arrival<'_>) -> Option<String> {
    let offline = arrival.broker.disks.iter().flat_map(|disk| &disk.offline_dirs).next()?;
    arrival.is_local().then(|| {
        format!(
            "would move between the log dirs of broker {}, which Kafka refuses while {offline} is offline; \
             mend that dir and restart the broker, or move it to another broker",
            arrival.broker.id
        )
    })
}

fn unwelcome_stay(broker: &Broker) -> Option<String> {
    let id = broker.id;
    if !broker.alive {
        return Some(format!(
            "keeps broker {id}, which is down, so the stock tool refuses the move and Kafka may never finish it; \
             start that broker, or replace it too"
        ));
    }
    let cordoned = broker.disks.iter().any(|disk| !disk.cordoned_dirs.is_empty());
    (cordoned && broker.disks.iter().all(|disk| disk.open_dirs().next().is_none())).then(|| {
        format!(
            "keeps broker {id}, whose log dirs are all cordoned, and Kafka 4.4 refuses a list that names such a \
             broker; lift the cordon, or replace that broker too"
        )
    })
}
