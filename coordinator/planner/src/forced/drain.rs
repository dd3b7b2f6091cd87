//! Empties brokers, or single log dirs.

use ballast_model::{Options, Partition, Plan, PlanKind, Reason, Replica, Snapshot};

use super::placer::{Placer, Request, TargetPolicy, all_partitions, largest_first};
use super::repair::loss;
use crate::PlanError;
use crate::cuts::AllowedCuts;
use crate::pins::require_sites;
use crate::problem::Problem;

/// Empties `options.drain`, whatever topics the options exclude.
pub(crate) fn drain(snapshot: &Snapshot, options: &Options) -> Result<Plan, PlanError> {
    require_sites(snapshot, &options.drain)?;
    let (allowed, problem) = (AllowedCuts::new(snapshot, options)?, Problem::of_disks(snapshot, options)?);
    let mut placer = Placer::new(&problem, TargetPolicy::Level, allowed.savings());
    let mut requests = Vec::new();
    for (topic, partition) in all_partitions(&problem) {
        let is_drained = |replica: &Replica| is_drained(snapshot, options, partition, replica);
        if partition.replicas.iter().any(|replica| is_drained(replica) == Some(true)) {
            // A dead replica goes too, since Kafka may never finish a move that keeps one.
            let reason = |replica: &Replica| {
                if is_drained(replica) == Some(true) {
                    Some(Reason::Drained)
                } else {
                    loss(snapshot, partition, replica)
                }
            };
            let replaced =
                partition.replicas.iter().filter_map(|replica| Some((Some(replica.broker), reason(replica)?)));
            requests.push(Request { topic, partition, replaced: replaced.collect(), dropped: Vec::new() });
        } else if partition.replicas.iter().any(|replica| is_drained(replica).is_none()) {
            placer.leave(
                topic,
                partition,
                "Its log dir is unknown, so it may be in the one drained. See the warnings of `ballast status`.",
            );
        }
    }
    largest_first(&mut requests);
    let placer = placer.with_even_leaders(|placer| {
        for request in &requests {
            placer.place(request);
        }
    });
    Ok(placer.finish(PlanKind::Drain, &allowed))
}

/// None if that cannot be told.
fn is_drained(snapshot: &Snapshot, options: &Options, partition: &Partition, replica: &Replica) -> Option<bool> {
    let mut verdict = Some(false);
    for site in options.drain.iter().filter(|site| site.broker == replica.broker) {
        match (&site.log_dir, replica.settled_dir()) {
            (None, _) => return Some(true),
            (Some(drained), Some(home)) if drained == home => return Some(true),
            // Kafka lists nothing for a log dir that is offline.
            (Some(_), None) if loss(snapshot, partition, replica).is_some() => return Some(true),
            (Some(_), None) => verdict = None,
            (Some(_), Some(_)) => {}
        }
    }
    verdict
}
