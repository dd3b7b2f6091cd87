//! What a plan tells the operator about the cluster as a whole, and about replicas that could not be moved.

use ballast_formats::text::printable;
use ballast_model::Bytes;

use crate::layout::Layout;
use crate::place;
use crate::problem::{ItemId, Problem, bytes};
use crate::rules::Refusal;

const TOPICS_TO_NAME: usize = 5;

/// Why a replica that was asked to move stays.
pub(crate) fn homeless(layout: &Layout<'_>, id: ItemId) -> String {
    let problem = layout.problem;
    let (item, mut layout) = (problem.item(id), layout.clone());
    let elsewhere = (0..problem.disks.len()).filter(|&disk| !problem.is_local(item, disk));
    let refusals: Vec<Option<Refusal>> = elsewhere.map(|disk| layout.refusal(item, disk)).collect();
    let why = if !place::is_within_budget(&layout, id) {
        "it does not fit within --max-bytes or --max-moves. Raise them, or move it with a later plan."
    } else if refusals.contains(&None) {
        "it would take every disk that may have it past the hard limit. Free some space first, or raise --hard-limit."
    } else {
        match refusals.into_iter().flatten().max() {
            Some(Refusal::TopicSpread) => "the brokers that may have it hold their share of its topic. Add a broker.",
            Some(Refusal::Rack) if problem.options.same_rack => {
                "no other broker in its rack can take it. Add one there, or drop --same-rack."
            }
            Some(Refusal::Rack) => "no other broker keeps its rack spread. Add a broker to its rack.",
            _ => "every other broker has a replica of it, or takes none. Add a broker.",
        }
    };
    format!("{} ({}) stays: {why}", problem.name_of(problem.part_of(item)), bytes(item.remote))
}

/// The capacity that holds `size` at the top of the band.
pub(crate) fn capacity_for(problem: &Problem<'_>, size: f64) -> Bytes {
    bytes(size * 100.0 / problem.band.high.0.max(1.0))
}

pub(crate) fn capacity_note(layout: &Layout<'_>) -> String {
    let excess = layout.totals().above;
    format!(
        "To get every disk down to {}, delete {} (counting every replica) or add at least {} of capacity.",
        layout.problem.band.high,
        bytes(excess),
        capacity_for(layout.problem, excess),
    )
}

pub(crate) fn largest_topics_note(problem: &Problem<'_>) -> Option<String> {
    let sized = problem.snapshot.topics.iter().map(|topic| {
        let replicas = topic.partitions.iter().flat_map(|partition| &partition.replicas);
        (replicas.filter_map(|replica| replica.bytes).sum::<Bytes>(), &topic.name)
    });
    let mut topics: Vec<_> = sized.collect();
    topics.sort_by_key(|&(size, _)| std::cmp::Reverse(size));
    let named = topics.iter().take(TOPICS_TO_NAME).map(|(size, name)| format!("{} ({size})", printable(name)));
    let list = named.collect::<Vec<_>>().join(", ");
    (!list.is_empty()).then(|| format!("The largest topics, counting every replica: {list}."))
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
