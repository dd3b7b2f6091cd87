//! How replicas are spread over racks.
//!
//! A broker without one may stand in any rack, so a partition that trades a named rack for it may end with two replicas in one.

use ballast_model::{BrokerId, Reassignment, Snapshot};

use crate::problem::Problem;

const PARTITIONS_TO_NAME: usize = 5;

/// How many named racks these brokers are in.
pub(crate) fn named(problem: &Problem<'_>, brokers: impl Iterator<Item = BrokerId>) -> usize {
    let positions: Vec<usize> = brokers.map(|id| problem.broker_index[&id]).collect();
    named_at(problem, positions.into_iter())
}

/// The same, for positions in [`Problem::brokers`].
pub(crate) fn named_at(problem: &Problem<'_>, brokers: impl Iterator<Item = usize> + Clone) -> usize {
    let slots = brokers.map(|broker| &problem.brokers[broker]);
    spread(slots.filter(|broker| broker.has_rack).map(|broker| broker.rack)).racks
}

pub(crate) fn warning(snapshot: &Snapshot) -> Option<String> {
    let brokers = snapshot.brokers_without_a_rack();
    let (subject, them) = match brokers.as_slice() {
        [] => return None,
        [only] => (format!("Broker {only} has"), "it"),
        several => (format!("Brokers {} have", BrokerId::list(several)), "them"),
    };
    Some(format!(
        "{subject} no rack, though others do, so a replica there may share a rack with another unseen. Set broker.rack \
         on {them}."
    ))
}

/// Names the partitions whose new lists trade a named rack for a broker without one.
pub(crate) fn traded_note<'a>(
    problem: &Problem<'_>,
    lists: impl Iterator<Item = &'a Reassignment>,
    why: &str,
) -> Option<String> {
    let lacks_rack = |id: &BrokerId| !problem.brokers[problem.broker_index[id]].has_rack;
    let trades = |entry: &&Reassignment| {
        let before = problem.snapshot.partition(&entry.name).map_or(0, |it| named(problem, it.brokers()));
        entry.replicas.iter().any(lacks_rack) && named(problem, entry.replicas.iter().copied()) < before
    };
    let mut traded: Vec<_> = lists.filter(|_| problem.some_lack_racks).filter(trades).map(|it| &it.name).collect();
    traded.sort_unstable();
    let names: Vec<String> = traded.iter().take(PARTITIONS_TO_NAME).map(ToString::to_string).collect();
    let subject = match (traded.len(), names.join(", ")) {
        (0, _) => return None,
        (1, name) => format!("{name} trades"),
        (count, names) if count <= PARTITIONS_TO_NAME => format!("{names} trade"),
        (count, names) => format!("{names} and {} more partitions trade", count - PARTITIONS_TO_NAME),
    };
    Some(format!("{subject} a named rack for a broker without one, since {why}."))
}

pub(crate) struct Spread {
    pub racks: usize,
    pub most_in_one: usize,
}

pub(crate) fn spread(racks: impl Iterator<Item = usize> + Clone) -> Spread {
    let mut spread = Spread { racks: 0, most_in_one: 0 };
    for (position, rack) in racks.clone().enumerate() {
        let earlier = racks.clone().take(position).filter(|&other| other == rack).count();
        spread.racks += usize::from(earlier == 0);
        spread.most_in_one = spread.most_in_one.max(earlier + 1);
    }
    spread
}
