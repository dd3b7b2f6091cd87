//! Describes a cluster to start.

use std::collections::{BTreeMap, BTreeSet};

use ballast_formats::units::Bytes;

use crate::java::USUAL_HEAP;

pub type BrokerId = i32;

/// By default: four brokers in three racks, each with one log dir on a 100 MiB disk of its own, and no agents.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Recipe {
    pub(crate) racks: Vec<&'static str>,
    pub(crate) disk_size: Bytes,
    pub(crate) log_dirs: BTreeMap<BrokerId, usize>,
    pub(crate) sharing_a_disk: BTreeSet<BrokerId>,
    pub(crate) settings: BTreeMap<&'static str, &'static str>,
    pub(crate) heap: Bytes,
    pub(crate) has_default_timers: bool,
    pub(crate) has_agents: bool,
    pub(crate) has_mounts: bool,
    pub(crate) has_jmx: bool,
    pub(crate) is_secured: bool,
    pub(crate) is_tiered: bool,
}

impl Default for Recipe {
    fn default() -> Self {
        Self {
            racks: vec!["a", "b", "c", "a"],
            disk_size: Bytes::mib(100),
            log_dirs: BTreeMap::new(),
            sharing_a_disk: BTreeSet::new(),
            settings: BTreeMap::new(),
            heap: USUAL_HEAP,
            has_default_timers: false,
            has_agents: false,
            has_mounts: true,
            has_jmx: false,
            is_secured: false,
            is_tiered: false,
        }
    }
}

impl Recipe {
    /// One broker for each rack name given, with ids from 1.
    pub fn brokers_in_racks(self, racks: &[&'static str]) -> Self {
        Self { racks: racks.to_vec(), ..self }
    }

    pub fn disk_size(self, disk_size: Bytes) -> Self {
        Self { disk_size, ..self }
    }

    /// Gives a broker several log dirs, each on a disk of its own.
    pub fn log_dirs(mut self, broker: BrokerId, count: usize) -> Self {
        self.log_dirs.insert(broker, count);
        self
    }

    /// Puts these brokers' log dirs on one disk.
    pub fn sharing_a_disk(self, brokers: &[BrokerId]) -> Self {
        Self { sharing_a_disk: brokers.iter().copied().collect(), ..self }
    }

    /// Adds a line to every broker's server.properties.
    pub fn setting(mut self, key: &'static str, value: &'static str) -> Self {
        self.settings.insert(key, value);
        self
    }

    /// The most memory for each Java process's objects.
    pub fn heap(self, heap: Bytes) -> Self {
        Self { heap, ..self }
    }

    /// Leaves Kafka's timers, fetch sizes and leader rebalancing as they are in production.
    pub fn with_default_timers(self) -> Self {
        Self { has_default_timers: true, ..self }
    }

    /// Adds an authorizer, and listeners with TLS and SASL.
    pub fn secured(self) -> Self {
        Self { is_secured: true, ..self }
    }

    /// Adds remote storage, in a folder that the brokers share. Deleting its topic of metadata breaks it, so such a
    /// cluster serves one test.
    pub fn tiered(self) -> Self {
        Self { is_tiered: true, ..self }
    }

    pub fn with_agents(self) -> Self {
        Self { has_agents: true, ..self }
    }

    /// So that the brokers' own counters can be read.
    pub fn with_jmx(self) -> Self {
        Self { has_jmx: true, ..self }
    }

    /// Makes the disks ordinary folders, of no particular size, for systems that allow no mounts.
    pub fn without_mounts(self) -> Self {
        Self { has_mounts: false, ..self }
    }
}
