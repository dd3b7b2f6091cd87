//! A running cluster: a controller or ZooKeeper, brokers and, if asked for, their agents.

mod agents;
mod broker;
mod commands;
mod counters;

use std::iter;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

pub use self::broker::Broker;
use self::broker::{TIERED_SETTINGS, shared_disk};
use crate::client::{Client, Placement};
use crate::java::Java;
use crate::log_dir::LogDir;
use crate::node::{CONTROLLER_ID, Node, Site, reserve_port};
use crate::process::Daemon;
use crate::recipe::{BrokerId, Recipe};
use crate::release::Release;
use crate::sandbox::Sandbox;
use crate::security::Security;
use crate::wait::wait_until;

/// Dropping it ends its processes and removes its files.
pub struct Cluster {
    id: String,
    brokers: Vec<Broker>,
    controller: Node,
    security: Option<Security>,
    site: Arc<Site>,
}

impl Cluster {
    /// Returns once every broker serves clients. Tests take a [`crate::Lease`] instead.
    pub fn start(recipe: &Recipe) -> Result<Self> {
        let mut cluster = Self::configure(recipe)?;
        if recipe.is_secured {
            cluster.security =
                Some(Security::configure(&cluster.site, &cluster.controller.properties, &cluster.brokers)?);
        }
        let uses_zookeeper = cluster.release().uses_zookeeper();
        if !uses_zookeeper {
            cluster.controller.format(&cluster.id)?;
            cluster.brokers.iter().try_for_each(|broker| broker.format(&cluster.id))?;
        }
        cluster.nodes().try_for_each(Node::start)?;
        cluster.wait_for_brokers().context("Kafka did not start")?;
        if uses_zookeeper {
            // Under ZooKeeper the first broker draws it.
            cluster.id = cluster.client()?.cluster_id()?;
        }
        if recipe.is_secured {
            Security::add_scram_user(&cluster)?;
        }
        if recipe.has_agents {
            for index in 0..cluster.brokers.len() {
                let properties = cluster.brokers[index].server_properties();
                cluster.brokers[index].agent = Some(cluster.start_agent("--server-properties", properties)?);
            }
        }
        Ok(cluster)
    }

    fn configure(recipe: &Recipe) -> Result<Self> {
        let sandbox = Arc::new(if recipe.has_mounts { Sandbox::with_mounts() } else { Sandbox::without_mounts() }?);
        if !recipe.sharing_a_disk.is_empty() {
            sandbox.make_disk(&shared_disk(&sandbox), recipe.disk_size)?;
        }
        let port = reserve_port()?;
        let address = port.local_addr()?;
        // Sixteen bytes in base64, whose last digit holds only two bits.
        let id = iter::repeat_with(fastrand::alphanumeric).take(21).chain(['A']).collect();
        let java = Java::with_kafka()?.with_heap(recipe.heap);
        let java = if recipe.is_tiered { java.with_tiered_storage()? } else { java };
        let site = Arc::new(Site {
            sandbox,
            java,
            controller: address,
            has_default_timers: recipe.has_default_timers,
            has_jmx: recipe.has_jmx,
        });
        let settings = [
            ("process.roles", "controller"),
            ("node.id", &CONTROLLER_ID.to_string()),
            ("listeners", &format!("CONTROLLER://{address}")),
            ("log.dirs", &site.sandbox.folder().join("controller").display().to_string()),
        ];
        // The controller judges a topic's settings by its own.
        let settings = [&settings[..], if recipe.is_tiered { &TIERED_SETTINGS[..1] } else { &[] }].concat();
        let controller = match site.zookeeper() {
            Some(_) => Node::zookeeper(&site, port)?,
            None => Node::configure(&site, "controller", port, &settings)?,
        };
        let brokers = (1..).zip(&recipe.racks).map(|(id, rack)| Broker::configure(&site, recipe, id, rack));
        Ok(Self { id, brokers: brokers.collect::<Result<_>>()?, controller, security: None, site })
    }

    fn nodes(&mut self) -> impl Iterator<Item = &mut Node> {
        iter::once(&mut self.controller).chain(self.brokers.iter_mut().map(|broker| &mut broker.node))
    }

    fn processes(&mut self) -> impl Iterator<Item = &mut Daemon> {
        self.nodes().filter_map(|node| node.process.as_mut())
    }

    /// Waits until every running broker knows of exactly the running ones.
    fn wait_for_brokers(&mut self) -> Result<()> {
        let running: Vec<_> = self.running_brokers().map(|broker| broker.id).collect();
        let clients = self.client_of_each_broker()?;
        let mut early_end = Ok(());
        let agreed = wait_until("the brokers agree on who is alive", || {
            early_end = self.processes().try_for_each(Daemon::ensure_running);
            Ok(early_end.is_err() || clients.iter().all(|client| client.live_brokers().is_ok_and(|ids| ids == running)))
        });
        early_end?;
        agreed.with_context(|| self.processes().map(|process| process.log_tail()).collect::<Vec<_>>().join("\n"))
    }

    fn running_brokers(&self) -> impl Iterator<Item = &Broker> {
        self.brokers.iter().filter(|broker| broker.is_running())
    }

    fn client_of_each_broker(&self) -> Result<Vec<Client>> {
        self.running_brokers().map(|broker| Client::new(&broker.address.to_string())).collect()
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn release(&self) -> Release {
        self.site.java.release
    }

    pub fn security(&self) -> Result<&Security> {
        self.security.as_ref().context("this cluster's recipe is not secured")
    }

    pub fn brokers(&self) -> &[Broker] {
        &self.brokers
    }

    /// Panics if the recipe has no such broker.
    pub fn broker(&self, id: BrokerId) -> &Broker {
        &self.brokers[id as usize - 1]
    }

    pub fn log_dirs(&self) -> impl Iterator<Item = &LogDir> {
        self.brokers.iter().flat_map(|broker| &broker.log_dirs)
    }

    /// The address of one broker that is running.
    pub fn bootstrap_server(&self) -> String {
        self.running_brokers().take(1).map(|broker| broker.address.to_string()).collect()
    }

    pub fn client(&self) -> Result<Client> {
        let old_zookeeper = self.site.zookeeper().filter(|_| self.release().hides_throttle_rates());
        Ok(Client { old_zookeeper, ..Client::new(&self.bootstrap_server())? })
    }

    /// A folder for plans and other files, removed with the cluster.
    pub fn scratch(&self) -> &Path {
        self.site.sandbox.folder()
    }

    /// Where [`Self::ballast`] keeps its state unless told otherwise.
    pub fn state_dir(&self) -> PathBuf {
        self.scratch().join("state")
    }

    /// `kill -9`, and waits until the other brokers have noticed. Its agent stays up.
    pub fn kill(&mut self, id: BrokerId) -> Result<()> {
        self.brokers[id as usize - 1].node.process = None;
        self.wait_for_brokers()?;
        // Under ZooKeeper, the news of its partitions comes after that of the broker.
        let clients = self.client_of_each_broker()?;
        let counts_on_it = |at: &Placement| at.isr.len() > 1 && at.isr.contains(&id);
        clients.iter().try_for_each(|client| {
            wait_until("it has left every ISR", || Ok(!client.placements()?.values().any(counts_on_it)))
        })
    }

    /// The same by SIGTERM, as in a rolling restart: it hands its leaders over first.
    pub fn shut_down(&mut self, id: BrokerId) -> Result<()> {
        self.brokers[id as usize - 1].node.process.take().context("it is not running")?.shut_down()?;
        self.wait_for_brokers()
    }

    /// Has the KRaft controller, or ZooKeeper, hang until [`Self::restart_controller`].
    pub fn freeze_controller(&self) -> Result<()> {
        self.controller.process.as_ref().context("it is not running")?.freeze()
    }

    /// Kills the KRaft controller, or ZooKeeper, and starts it again. It does not wait.
    pub fn restart_controller(&mut self) -> Result<()> {
        self.controller.process = None;
        self.controller.start()
    }

    /// Starts a broker that was stopped, and waits until it serves clients.
    pub fn restart(&mut self, id: BrokerId) -> Result<()> {
        self.brokers[id as usize - 1].node.start()?;
        self.wait_for_brokers()
    }

    /// Waits until Kafka has removed the folders of replicas that left, so that `df` shows the result of a move.
    pub fn wait_for_deletions(&self) -> Result<()> {
        let placements = self.client()?.placements()?;
        self.brokers.iter().filter(|broker| broker.is_running()).try_for_each(|broker| {
            let has_left = |name: &String| placements.get(name).is_some_and(|at| !at.replicas.contains(&broker.id));
            let is_going = |name: &String| name.ends_with("-delete") || name.ends_with("-future") || has_left(name);
            broker
                .log_dirs
                .iter()
                .try_for_each(|dir| wait_until("old replicas are deleted", || Ok(!dir.entries()?.iter().any(is_going))))
        })
    }
}
