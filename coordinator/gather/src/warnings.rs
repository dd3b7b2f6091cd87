//! Words what could not be seen. Each kind of trouble takes one line, however many brokers have it.

use std::collections::{BTreeMap, BTreeSet};

use ballast_formats::text::printable;
use ballast_model::wording::unknown_sizes;
pub(crate) use ballast_model::wording::{brokers, count};
use ballast_model::{BrokerId, Bytes, Disk, Snapshot};

use crate::observed::Moves;

/// More would push the rest of the line off the screen.
const MOST_NAMED: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Trouble {
    NoLogDirs,
    UndescribedDir,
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
                Trouble::UndescribedDir => {
                    format!("Kafka did not describe a log dir of {who} ({example}), so its use is unknown and nothing is copied there; see the broker's log")
                }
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

pub(crate) fn first_names(names: &BTreeSet<&str>) -> String {
    let more = (names.len() > MOST_NAMED).then_some("...".into());
    names.iter().take(MOST_NAMED).map(|name| printable(name)).chain(more).collect::<Vec<_>>().join(", ")
}

/// Kafka leaves a topic that ACLs hide out of the metadata without a word, but lists its logs and its moves.
pub(crate) fn about_hidden_topics(snapshot: &Snapshot, moves: &Moves) -> Option<String> {
    let disks = snapshot.brokers.iter().filter(|broker| broker.alive).flat_map(|broker| &broker.disks);
    let replicas = disks.flat_map(|disk| &disk.unlisted).filter(|it| snapshot.topic(&it.name.topic).is_none());
    let topics: BTreeSet<&str> = replicas.clone().map(|replica| replica.name.topic.as_str()).collect();
    let bytes: Bytes = replicas.filter_map(|replica| replica.bytes).sum();
    let is_moving = moves.keys().any(|name| topics.contains(name.topic.as_str()));
    let moving = if is_moving { ", and no room is set aside for the moves that are running there" } else { "" };
    (!topics.is_empty()).then(|| {
        format!(
            "Kafka hides {} from this user, or is just deleting {} ({}): {bytes} counts as used but cannot be \
             moved{moving}; grant Describe on every topic",
            count(topics.len(), "topic"),
            if topics.len() == 1 { "it" } else { "them" },
            first_names(&topics),
        )
    })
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
    let shared = sharing("share filesystems", &|disk| !disk.shared_with.is_empty());
    [shared, sharing("seem to share filesystems", &may_share), unknown_sizes(snapshot)].into_iter().flatten().collect()
}
