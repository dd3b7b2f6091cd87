//! One broker of a running cluster, and its disks.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::log_dir::LogDir;
use crate::node::{Node, Site, reserve_port};
use crate::programs::Agent;
use crate::recipe::{BrokerId, Recipe};
use crate::sandbox::Sandbox;

/// The first turns tiered storage on.
pub(super) const TIERED_SETTINGS: [(&str, &str); 8] = [
    ("remote.log.storage.system.enable", "true"),
    ("remote.log.storage.manager.class.name", "org.apache.kafka.server.log.remote.storage.LocalTieredStorage"),
    ("remote.log.metadata.manager.listener.name", "PLAINTEXT"),
    ("remote.log.manager.task.interval.ms", "500"),
    ("rlmm.config.remote.log.metadata.topic.replication.factor", "1"),
    ("rlmm.config.remote.log.metadata.topic.min.isr", "1"),
    ("rlmm.config.remote.log.metadata.topic.num.partitions", "1"),
    ("rlmm.config.remote.log.metadata.initialization.retry.interval.ms", "500"),
];

pub struct Broker {
    pub id: BrokerId,
    pub rack: &'static str,
    pub address: SocketAddr,
    pub(super) agent: Option<Agent>,
    pub(super) node: Node,
    pub log_dirs: Vec<LogDir>,
}

impl Broker {
    pub(super) fn configure(site: &Arc<Site>, recipe: &Recipe, id: BrokerId, rack: &'static str) -> Result<Self> {
        let count = recipe.log_dirs.get(&id).copied().unwrap_or(1);
        let log_dirs = (1..=count).map(|disk| make_log_dir(&site.sandbox, recipe, id, disk));
        let log_dirs = log_dirs.collect::<Result<Vec<_>>>()?;
        let paths = log_dirs.iter().map(|dir| dir.path().to_string_lossy()).collect::<Vec<_>>().join(",");
        let port = reserve_port()?;
        let address = port.local_addr()?;
        let (node_id, listener) = (id.to_string(), format!("PLAINTEXT://{address}"));
        let mut settings = vec![
            ("process.roles", "broker"),
            ("node.id", &node_id),
            ("broker.rack", rack),
            ("listeners", &listener),
            ("log.dirs", &paths),
        ];
        let remote_storage = site.sandbox.folder().join("remote").display().to_string();
        if recipe.is_tiered {
            settings.extend(TIERED_SETTINGS);
            settings.push(("rsm.config.dir", &remote_storage));
        }
        settings.extend(recipe.settings.iter().map(|(key, value)| (*key, *value)));
        let node = Node::configure(site, &format!("broker-{id}"), port, &settings)?;
        Ok(Self { id, rack, address, agent: None, node, log_dirs })
    }

    /// All that a broker needs of Kafka's storage tool, without starting a JVM. It gives each dir its id itself.
    pub(super) fn format(&self, cluster_id: &str) -> Result<()> {
        let identity = format!("version=1\ncluster.id={cluster_id}\nnode.id={}\n", self.id);
        self.log_dirs.iter().try_for_each(|dir| Ok(fs::write(dir.file("meta.properties"), &identity)?))
    }

    pub fn server_properties(&self) -> &Path {
        &self.node.properties
    }

    pub fn agent_address(&self) -> Result<SocketAddr> {
        Ok(self.agent.as_ref().context("this cluster's recipe has no agents")?.address)
    }

    pub fn is_running(&self) -> bool {
        self.node.process.is_some()
    }
}

pub(super) fn shared_disk(sandbox: &Sandbox) -> PathBuf {
    sandbox.folder().join("shared")
}

fn make_log_dir(sandbox: &Arc<Sandbox>, recipe: &Recipe, broker: BrokerId, disk: usize) -> Result<LogDir> {
    let name = format!("b{broker}/disk{disk}");
    if recipe.sharing_a_disk.contains(&broker) {
        return LogDir::create(sandbox, shared_disk(sandbox).join(name));
    }
    let path = sandbox.folder().join(name);
    sandbox.make_disk(&path, recipe.disk_size)?;
    LogDir::create(sandbox, path)
}
