//! Phrases that several stages print.

use std::collections::BTreeSet;

use crate::{BrokerId, Disk, Site, Snapshot};

/// Stands in where the cluster's address is unknown, as it is for a snapshot file.
pub const UNKNOWN_CONNECTION: &str = "--bootstrap-server \"$BOOTSTRAP_SERVER\"";
/// More would push the rest of the line off the screen.
const MOST_RANGES_NAMED: usize = 8;

/// The warning that `--capacity` takes back, which it finds by its text.
pub fn unknown_sizes(snapshot: &Snapshot) -> Option<String> {
    let is_unsized = |disk: &Disk| disk.capacity_bytes.is_none() && !disk.is_offline();
    let unknown = snapshot.brokers.iter().filter(|broker| broker.alive && broker.disks.iter().any(is_unsized));
    let ids: Vec<_> = unknown.map(|broker| broker.id).collect();
    (!ids.is_empty())
        .then(|| format!("the size of the disks of {} is unknown; run agents or give --capacity", brokers(&ids)))
}

/// `broker 3`, or `brokers 1-40, 42`.
pub fn brokers(ids: &[BrokerId]) -> String {
    let ids: Vec<i32> = ids.iter().map(|id| id.0).collect::<BTreeSet<_>>().into_iter().collect();
    let runs: Vec<_> = ids.chunk_by(|&a, &b| a.checked_add(1) == Some(b)).collect();
    let (named, rest) = runs.split_at(runs.len().min(MOST_RANGES_NAMED));
    let named = named.iter().map(|run| match run {
        [first, _, .., last] => format!("{first}-{last}"),
        _ => run.iter().map(i32::to_string).collect::<Vec<_>>().join(", "),
    });
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.concat().len()) };
    format!("{} {}{more}", if ids.len() == 1 { "broker" } else { "brokers" }, named.collect::<Vec<_>>().join(", "))
}

/// `broker 3`, or `brokers 3,1,2`: all of them, in the order given.
pub fn broker_list(ids: impl IntoIterator<Item = BrokerId>) -> String {
    let ids = Vec::from_iter(ids);
    format!("{} {}", if ids.len() == 1 { "broker" } else { "brokers" }, BrokerId::list(&ids))
}

/// `broker 3`, or `broker 3 and broker 4 /data/1`.
pub fn sites(sites: &[Site]) -> String {
    let whole: Vec<_> = sites.iter().filter(|site| site.log_dir.is_none()).map(|site| site.broker).collect();
    let dirs = sites.iter().filter(|site| site.log_dir.is_some()).map(Site::to_string);
    (!whole.is_empty()).then(|| brokers(&whole)).into_iter().chain(dirs).collect::<Vec<_>>().join(" and ")
}

/// `broker 3, which was drained`.
pub fn drained(drained: &[Site]) -> String {
    format!("{}, which {} drained", sites(drained), if drained.len() == 1 { "was" } else { "were" })
}

/// `1 disk`, `2 disks`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// For a plan that lacked room.
pub fn about_to_be_freed(bytes: crate::Bytes) -> String {
    format!("Kafka is about to free {bytes}, which is no room until it has. Once it has, a plan may do better.")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(ids: impl IntoIterator<Item = i32>) -> String {
        brokers(&ids.into_iter().map(BrokerId).collect::<Vec<_>>())
    }

    #[test]
    fn any_number_of_brokers_is_named_in_a_few_words() {
        assert_eq!(named([3, 3]), "broker 3");
        assert_eq!(named([9, 1, 2, 4, 5, 6]), "brokers 1, 2, 4-6, 9");
        assert_eq!(named(1..=300), "brokers 1-300");
        assert_eq!(named((0..300).map(|id| id * 2)), "brokers 0, 2, 4, 6, 8, 10, 12, 14 and 292 more");
    }
}
