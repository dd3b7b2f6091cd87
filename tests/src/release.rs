//! Which Kafka the tests run on, and how a test says that it has nothing to show there.

use std::io::{self, Write};
use std::path::Path;
use std::{fmt, fs, thread};

use anyhow::{Context, Result, ensure};

use crate::java::Java;
use crate::process::file_name;

/// From this release on, every test applies.
const HAS_EVERYTHING: (u32, u32) = (4, 4);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Release {
    major: u32,
    minor: u32,
}

impl Release {
    /// The one that `KAFKA_VERSION` or `KAFKA_HOME` picks. It starts no cluster.
    pub fn under_test() -> Result<Self> {
        Ok(Java::with_kafka()?.release)
    }

    pub(crate) fn of_jars(folder: &Path) -> Result<Self> {
        let mut names = fs::read_dir(folder)?.flatten().map(|entry| file_name(&entry.path()));
        let found = names.find_map(|name| {
            let mut numbers = name.strip_prefix("kafka-clients-")?.split('.').map(str::parse);
            Some(Self { major: numbers.next()?.ok()?, minor: numbers.next()?.ok()? })
        });
        found.with_context(|| format!("{} has no kafka-clients-VERSION.jar", folder.display()))
    }

    pub fn is_before(self, major: u32, minor: u32) -> bool {
        (self.major, self.minor) < (major, minor)
    }

    /// True before KRaft was ready for production, and for the last release that has ZooKeeper.
    pub fn uses_zookeeper(self) -> bool {
        self.is_before(3, 3) || (self.major, self.minor) == (3, 9)
    }

    /// Whether DescribeLogDirs gives a disk's size and free space.
    pub fn reports_capacity(self) -> bool {
        !self.is_before(3, 3)
    }

    pub fn has_eligible_leader_replicas(self) -> bool {
        !self.is_before(4, 1)
    }

    /// Whether Kafka still tells a dead broker's host and rack.
    pub fn describes_dead_brokers(self) -> bool {
        !self.is_before(4, 0)
    }

    pub fn has_scram(self) -> bool {
        self.uses_zookeeper() || !self.is_before(3, 5)
    }

    /// The SASL mechanism whose sessions over TLS are short.
    pub fn short_lived_mechanism(self) -> &'static str {
        if self.has_scram() { "SCRAM-SHA-512" } else { "PLAIN" }
    }

    pub fn allows_several_log_dirs(self) -> bool {
        self.uses_zookeeper() || !self.is_before(3, 7)
    }

    /// Whether the target of a cancelled move keeps a copy that was not yet in sync: KAFKA-13972, under ZooKeeper.
    pub fn keeps_cancelled_copies(self) -> bool {
        !self.is_before(2, 6) && self.is_before(3, 3)
    }

    pub fn hides_throttle_rates(self) -> bool {
        self.is_before(2, 5)
    }

    /// What a test returns when this release lacks its subject. `tests/versions` counts these apart from the passes.
    pub fn not_applicable(self, reason: &str) -> Result<()> {
        ensure!(self.is_before(HAS_EVERYTHING.0, HAS_EVERYTHING.1), "every test must run on {self}, yet: {reason}");
        // Unlike `eprintln!`, this is shown for a test that does not fail.
        let line = format!("\nNOT APPLICABLE {}: {reason}\n", thread::current().name().unwrap_or_default());
        Ok(io::stderr().write_all(line.as_bytes())?)
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mode = if self.uses_zookeeper() { "ZooKeeper" } else { "KRaft" };
        write!(f, "Kafka {}.{} with {mode}", self.major, self.minor)
    }
}
