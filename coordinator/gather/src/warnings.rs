//! Words what could not be seen. Each kind of trouble takes one line, however many brokers have it.

use std::collections::{BTreeMap, BTreeSet};

use ballast_formats::text::printable;
use ballast_model::{BrokerId, Disk, Snapshot};

/// More would push the rest of the line off the screen.
const MOST_RANGES_NAMED: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Trouble {
    NoLogDirs,
    StrangerAgent,
    NoAgent,
    DeadWithoutAgent,
    ForeignDir,
    UnwatchedDir,
    Unreadable,
    CordonsUnknown,
}

/// The brokers that have each trouble, and the first cause as an example.
#[derive(Default)]
pub(crate) struct Troubles(BTreeMap<Trouble, (Vec<BrokerId>, String)>);

impl Troubles {
    pub(crate) fn note(&mut self, trouble: Trouble, broker: BrokerId, cause: impl ToString) {
        self.0.entry(trouble).or_insert_with(|| (Vec::new(), cause.to_string())).0.push(broker);
    }

    pub(crate) fn lines(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(trouble, (ids, cause))| {
            let (who, cause) = (brokers(ids), printable(cause));
            let example = if ids.len() > 1 { format!("first: {cause}") } else { cause.into_owned() };
            match trouble {
                Trouble::NoLogDirs => format!("Kafka did not describe the log dirs of {who} ({example}), so nothing is copied there"),
                Trouble::StrangerAgent => {
                    format!("the agent found for {who} is another's and was not used ({example}); name the right one with --agent ID=ADDRESS")
                }
                Trouble::NoAgent => {
                    format!("read {who} through Kafka for want of an agent ({example}), so indexes and leftover folders are not shown")
                }
                Trouble::DeadWithoutAgent => format!("the disks of dead {who} are unknown for want of an agent ({example})"),
                Trouble::ForeignDir => {
                    format!("ignored log dirs that Kafka does not use on {who} ({example}); check the agent's --log-dir and --path-map")
                }
                Trouble::UnwatchedDir => {
                    format!("read log dirs that the agent does not watch through Kafka on {who} ({example}); add them to the agent")
                }
                Trouble::Unreadable => {
                    format!("the agent could not read everything on {who} ({example}); Kafka's sizes stand in where it has them")
                }
                Trouble::CordonsUnknown => format!("cordoned log dirs and throttles are unknown on {who} ({example})"),
            }
        })
    }
}

/// The warnings that follow from the disks' figures alone, and so change with `--capacity`.
pub(crate) fn about_sizes(snapshot: &Snapshot) -> Vec<String> {
    let disks = || snapshot.brokers.iter().flat_map(|broker| broker.disks.iter().map(move |disk| (broker, disk)));
    let mut owners: BTreeMap<&str, BTreeSet<BrokerId>> = BTreeMap::new();
    for (broker, pool) in disks().filter_map(|(broker, disk)| Some((broker, disk.pool.as_ref()?))) {
        owners.entry(&pool.id).or_default().insert(broker.id);
    }
    let may_share = |disk: &Disk| {
        disk.shared_with.is_empty() && disk.pool.as_ref().is_some_and(|pool| owners[pool.id.as_str()].len() > 1)
    };
    let sharing = |verb: &str, matches: &dyn Fn(&Disk) -> bool| {
        let (ids, found): (Vec<_>, Vec<_>) =
            disks().filter(|(_, disk)| matches(disk)).map(|(it, disk)| (it.id, disk)).unzip();
        let has_quota = |disk: &&Disk| disk.measured.as_ref().is_some_and(|it| it.quota_bytes.is_some());
        let cure = if found.iter().all(has_quota) { "" } else { "; --capacity gives each broker a share" };
        (!ids.is_empty())
            .then(|| format!("{} {verb}: moves between brokers on one filesystem free nothing{cure}", brokers(&ids)))
    };
    let is_unsized = |disk: &Disk| disk.capacity_bytes.is_none() && !disk.is_offline();
    let unknown: Vec<_> = disks().filter(|(it, disk)| it.alive && is_unsized(disk)).map(|(it, _)| it.id).collect();
    let unknown = (!unknown.is_empty())
        .then(|| format!("the size of the disks of {} is unknown; run agents or give --capacity", brokers(&unknown)));
    let shared = sharing("share filesystems", &|disk| !disk.shared_with.is_empty());
    [shared, sharing("seem to share filesystems", &may_share), unknown].into_iter().flatten().collect()
}

/// `broker 3`, or `brokers 1-40, 42`.
pub(crate) fn brokers(ids: &[BrokerId]) -> String {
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

pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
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
