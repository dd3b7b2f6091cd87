//! Decides which replicas must stay where they are.

use ballast_model::{Broker, BrokerId, Options, Partition, Replica, Site, Snapshot, Topic, TopicPartition};
use globset::{Glob, GlobMatcher};

use crate::PlanError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pin {
    Leader,
    Excluded,
    Moving,
    Unhealthy,
    Unknown,
    /// Kafka refuses a replica list that names a fully cordoned broker, even one that only stays.
    BesideCordoned,
    /// A new replica is a copy of the leader's log, which is far larger. This holds only in a rebalance.
    BloatedLeader,
    /// Under `--copy-in-rack`, its leader is in another rack.
    LeaderElsewhere,
    /// It has observers, or a placement constraint that a move cannot be shown to keep.
    Constrained,
}

/// A rebalance makes no move that writes more than this many times what it frees. Replicas roll and clean their
/// segments at different times, so twice is common enough in a healthy partition.
const MOST_WRITTEN_PER_FREED: f64 = 3.0;
/// A copy this small, both in bytes and as a share of the disk that it leaves, is harmless whatever it frees.
const HARMLESS_BYTES: f64 = (100 << 20) as f64;
const HARMLESS_SHARE: f64 = 0.001;

pub(crate) fn is_bloated(written: f64, freed: f64, capacity: f64) -> bool {
    written > MOST_WRITTEN_PER_FREED * freed && written > HARMLESS_BYTES.min(HARMLESS_SHARE * capacity)
}

impl Pin {
    pub(crate) const ALL: [Self; 9] = [
        Self::Leader,
        Self::Excluded,
        Self::Moving,
        Self::Unhealthy,
        Self::Unknown,
        Self::BesideCordoned,
        Self::BloatedLeader,
        Self::LeaderElsewhere,
        Self::Constrained,
    ];

    /// Why one replica cannot move, and the cure.
    pub(crate) fn why(self) -> &'static str {
        match self {
            Self::Leader => "that replica is the leader or the preferred leader; allow it with --move-leaders",
            Self::Excluded => "its topic or its broker is excluded; drop the flag that excludes it",
            Self::Moving => "it is already moving; wait until that move has ended",
            Self::Unhealthy => "it is under-replicated or offline; bring its replicas back into sync first",
            Self::Unknown => "its size or its log dir is unknown; see the warnings of `ballast status`",
            Self::BesideCordoned => "Kafka refuses while another replica is on a cordoned broker; move that one first",
            Self::Constrained => {
                "it has observers, or a placement constraint that Ballast cannot be sure to keep; use Confluent's tools"
            }
            Self::LeaderElsewhere => "its leader is in another rack; leave out --copy-in-rack",
            Self::BloatedLeader => "its leader's log is far larger; check that broker's log cleaner and retention",
        }
    }
}

pub(crate) struct Pins<'a> {
    snapshot: &'a Snapshot,
    options: &'a Options,
    include: Vec<GlobMatcher>,
    exclude: Vec<GlobMatcher>,
    /// Each is nearly always empty, which makes the test for every replica cheap.
    dead: Vec<BrokerId>,
    cordoned: Vec<BrokerId>,
    with_offline_dirs: Vec<&'a Broker>,
}

impl<'a> Pins<'a> {
    pub(crate) fn new(snapshot: &'a Snapshot, options: &'a Options) -> Result<Self, PlanError> {
        if let Some(&unknown) =
            options.exclude_brokers.iter().chain(&options.demote).find(|&&id| snapshot.broker(id).is_none())
        {
            return Err(PlanError::UnknownBroker(unknown));
        }
        // The log dirs of a broker that is down may be unknown.
        require_sites(
            snapshot,
            options.keep_empty.iter().filter(|it| snapshot.broker(it.broker).is_none_or(|it| it.alive)),
        )?;
        if options.copy_in_rack && snapshot.brokers.iter().all(|broker| broker.rack.is_none()) {
            return Err(PlanError::NoRacks);
        }
        let include = compile(&options.include_topics)?;
        require_matches(&include, snapshot)?;
        let brokers = |test: fn(&Broker) -> bool| snapshot.brokers.iter().filter(move |broker| test(broker));
        Ok(Self {
            snapshot,
            options,
            include,
            exclude: compile(&options.exclude_topics)?,
            dead: brokers(|broker| !broker.alive).map(|broker| broker.id).collect(),
            cordoned: brokers(is_fully_cordoned).map(|broker| broker.id).collect(),
            with_offline_dirs: brokers(Broker::has_offline_dir).collect(),
        })
    }

    pub(crate) fn excludes_topic(&self, name: &str) -> bool {
        let matched = |globs: &[GlobMatcher]| globs.iter().any(|glob| glob.is_match(name));
        matched(&self.exclude) || !(self.include.is_empty() || matched(&self.include))
    }

    pub(crate) fn excluded_partitions(&self, topic: &str) -> Vec<i32> {
        let names = TopicPartition::new(topic, 0)..=TopicPartition::new(topic, i32::MAX);
        self.options.exclude_partitions.range(names).map(|name| name.partition).collect()
    }

    /// What holds all of a partition's replicas in place.
    pub(crate) fn of_partition(&self, topic: &Topic, partition: &Partition, is_excluded: bool) -> Option<Pin> {
        if partition.is_moving() {
            Some(Pin::Moving)
        } else if self.snapshot.constraint_doubt(topic, partition).is_some() {
            Some(Pin::Constrained)
        } else if partition.leader.is_none()
            || partition.is_under_replicated()
            || partition.replicas.iter().any(|replica| self.is_down(replica))
        {
            Some(Pin::Unhealthy)
        } else if is_excluded {
            Some(Pin::Excluded)
        } else {
            partition.copy_bytes().is_none().then_some(Pin::Unknown)
        }
    }

    /// What holds one replica of a partition that is free to move.
    pub(crate) fn of_replica(&self, partition: &Partition, replica: &Replica) -> Option<Pin> {
        if self.options.exclude_brokers.contains(&replica.broker) {
            Some(Pin::Excluded)
        } else if replica.bytes.is_none() || replica.log_dir.is_none() {
            Some(Pin::Unknown)
        } else if partition.brokers().any(|other| other != replica.broker && self.is_cordoned(other)) {
            Some(Pin::BesideCordoned)
        } else {
            (!self.options.moves_leaders() && leads(partition, replica.broker)).then_some(Pin::Leader)
        }
    }

    pub(crate) fn is_cordoned(&self, broker: BrokerId) -> bool {
        self.cordoned.contains(&broker)
    }

    fn is_down(&self, replica: &Replica) -> bool {
        let offline_on = |broker: &&Broker| {
            let mut offline = broker.disks.iter().flat_map(|disk| &disk.offline_dirs);
            broker.id == replica.broker && offline.any(|log_dir| Some(log_dir) == replica.log_dir.as_ref())
        };
        self.dead.contains(&replica.broker) || self.with_offline_dirs.iter().any(offline_on)
    }
}

/// The first replica counts too, since Kafka hands leadership back to it every few minutes.
pub(crate) fn leads(partition: &Partition, broker: BrokerId) -> bool {
    partition.leader == Some(broker) || partition.brokers().next() == Some(broker)
}

fn is_fully_cordoned(broker: &Broker) -> bool {
    let disks = || broker.disks.iter();
    disks().any(|disk| !disk.cordoned_dirs.is_empty()) && disks().all(|disk| disk.open_dirs().next().is_none())
}

pub(crate) fn require_sites<'a>(
    snapshot: &Snapshot,
    sites: impl IntoIterator<Item = &'a Site>,
) -> Result<(), PlanError> {
    for site in sites {
        let broker = snapshot.broker(site.broker).ok_or(PlanError::UnknownBroker(site.broker))?;
        if site.log_dir.as_ref().is_some_and(|log_dir| broker.disk_of(log_dir).is_none()) {
            let known = broker.log_dirs().map(ToString::to_string).collect::<Vec<_>>().join(", ");
            return Err(PlanError::UnknownLogDir { site: site.clone(), known });
        }
    }
    Ok(())
}

pub(crate) fn require_matches(globs: &[GlobMatcher], snapshot: &Snapshot) -> Result<(), PlanError> {
    let idle = globs.iter().find(|glob| !snapshot.topics.iter().any(|topic| glob.is_match(&topic.name)));
    idle.map_or(Ok(()), |idle| Err(PlanError::PatternMatchesNothing(idle.glob().to_string())))
}

pub(crate) fn compile(patterns: &[String]) -> Result<Vec<GlobMatcher>, PlanError> {
    let compile = |pattern: &String| match Glob::new(pattern) {
        Ok(glob) => Ok(glob.compile_matcher()),
        Err(error) => Err(PlanError::BadPattern { pattern: pattern.clone(), fault: error.kind().to_string() }),
    };
    patterns.iter().map(compile).collect()
}
