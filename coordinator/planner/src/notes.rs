//! What a plan tells the operator about the cluster as a whole.

use ballast_formats::text::printable;
use ballast_model::Bytes;

use crate::layout::Layout;
use crate::problem::{Problem, bytes};

const TOPICS_TO_NAME: usize = 5;

/// The capacity that holds `size` at the top of the band.
pub(crate) fn capacity_for(problem: &Problem<'_>, size: f64) -> Bytes {
    bytes(size * 100.0 / problem.band.high.0.max(1.0))
}

pub(crate) fn capacity_note(layout: &Layout<'_>) -> String {
    let excess = layout.totals().above;
    let (level, capacity) = (layout.problem.band.high, capacity_for(layout.problem, excess));
    let delete = layout.problem.snapshot.topics.iter().any(|topic| !topic.holds_state());
    let delete = delete.then(|| format!(" or, as a last resort, delete {} (counting every replica)", bytes(excess)));
    format!("To get every disk down to {level}, add at least {capacity} of capacity{}.", delete.unwrap_or_default())
}

pub(crate) fn largest_topics_note(problem: &Problem<'_>) -> Option<String> {
    let sized = problem.snapshot.topics.iter().filter(|topic| !topic.holds_state()).map(|topic| {
        let replicas = topic.partitions.iter().flat_map(|partition| &partition.replicas);
        (replicas.filter_map(|replica| replica.bytes).sum::<Bytes>(), topic)
    });
    let mut topics: Vec<_> = sized.collect();
    topics.sort_by_key(|&(size, _)| std::cmp::Reverse(size));
    let named = topics.iter().take(TOPICS_TO_NAME).map(|(size, topic)| format!("{} ({size})", printable(&topic.name)));
    let is_unknown = topics.iter().take(TOPICS_TO_NAME).any(|(_, topic)| topic.keeping.is_none());
    let caution =
        if is_unknown { " Their settings are unknown, so first check that they are not compacted." } else { "" };
    let list = named.collect::<Vec<_>>().join(", ");
    (!list.is_empty()).then(|| format!("The largest topics that may be cut, counting every replica: {list}.{caution}"))
}

pub(crate) fn uncounted_note(problem: &Problem<'_>) -> Option<String> {
    let no_size = |(_, disk): &(_, &ballast_model::DiskLoad<'_>)| {
        disk.load.is_none() && disk.broker.alive && !disk.disk.is_offline()
    };
    let mut unknown = problem.table.iter().filter(no_size);
    let first = unknown.next()?.1.place();
    let disks = match unknown.count() {
        0 => format!("The size of {first} is unknown, so it is"),
        more => format!("The sizes of {first} and {more} more disks are unknown, so they are"),
    };
    Some(format!("{disks} left out. Run the agent there, or give --capacity."))
}
