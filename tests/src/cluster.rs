//! A running cluster: a controller or ZooKeeper, brokers and, if asked for, their agents.

use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{fs, iter, thread};

use anyhow::{Context, Result, anyhow};

use crate::client::{Client, Placement};
use crate::java::{Java, Tool};
use crate::log_dir::LogDir;
use crate::node::{CONTROLLER_ID, Node, Site, reserve_port};
use crate::process::{Daemon, Finished, Run, command_line, mortal};
use crate::programs::{Agent, Program};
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

pub struct Broker {
    pub id: BrokerId,
    pub rack: &'static str,
    pub address: SocketAddr,
    agent: Option<Agent>,
    node: Node,
    pub log_dirs: Vec<LogDir>,
}

impl Broker {
    fn configure(site: &Arc<Site>, recipe: &Recipe, id: BrokerId, rack: &'static str) -> Result<Self> {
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
        settings.extend(recipe.settings.iter().map(|(key, value)| (*key, *value)));
        let node = Node::configure(site, &format!("broker-{id}"), port, &settings)?;
        Ok(Self { id, rack, address, agent: None, node, log_dirs })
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

fn shared_disk(sandbox: &Sandbox) -> PathBuf {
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

impl Cluster {
    /// Returns once every broker serves clients. Tests take a [`crate::Lease`] instead.
    pub fn start(recipe: &Recipe) -> Result<Self> {
        let mut cluster = Self::configure(recipe)?;
        if recipe.is_secured {
            cluster.security =
                Some(Security::configure(&cluster.site, &cluster.controller.properties, &cluster.brokers)?);
        }
        let kraft_id = (!cluster.release().uses_zookeeper()).then(|| cluster.id.clone());
        thread::scope(|scope| {
            let format = |node: &Node| kraft_id.as_ref().map_or(Ok(()), |id| node.format(id));
            let starts: Vec<_> =
                cluster.nodes().map(|node| scope.spawn(move || format(node).and_then(|()| node.start()))).collect();
            starts.into_iter().try_for_each(|start| start.join().map_err(|_| anyhow!("starting a node panicked"))?)
        })?;
        cluster.wait_for_brokers().context("Kafka did not start")?;
        if kraft_id.is_none() {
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
        let site = Arc::new(Site { sandbox, java: Java::with_kafka()?, controller: address });
        let settings = [
            ("process.roles", "controller"),
            ("node.id", &CONTROLLER_ID.to_string()),
            ("listeners", &format!("CONTROLLER://{address}")),
            ("log.dirs", &site.sandbox.folder().join("controller").display().to_string()),
        ];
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
        let hidden_rates_in = self.site.zookeeper().filter(|_| self.release().hides_throttle_rates());
        Ok(Client { hidden_rates_in, ..Client::new(&self.bootstrap_server())? })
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

    /// Kills the KRaft controller, or ZooKeeper, and starts it again. It does not wait.
    pub fn restart_controller(&mut self) -> Result<()> {
        self.controller.process = None;
        self.controller.start()
    }

    /// Kills a broker's agent, and starts another at the same address.
    pub fn restart_agent(&mut self, id: BrokerId) -> Result<()> {
        let address = self.broker(id).agent_address()?;
        self.brokers[id as usize - 1].agent = None;
        let agent = self.start_agent_at(address, "--server-properties", self.broker(id).server_properties())?;
        self.brokers[id as usize - 1].agent = Some(agent);
        Ok(())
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

    /// A stock tool, aimed at this cluster.
    pub fn tool(&self, tool: Tool) -> Command {
        let mut command = self.tool_of(&self.site.java, tool);
        if tool.class == Tool::REASSIGN_PARTITIONS.class && self.has_early_tools() {
            command.args(["--zookeeper", &self.site.controller.to_string()]);
        }
        command
    }

    /// Before Kafka 2.7, users are kept through ZooKeeper only.
    pub(crate) fn tool_for_users(&self, tool: Tool) -> Command {
        if !self.release().is_before(2, 7) {
            return self.tool(tool);
        }
        let mut command = self.site.java.run(mortal(&self.site.java.program), tool.class, "error");
        command.args(["--zookeeper", &self.site.controller.to_string()]);
        command
    }

    fn tool_of(&self, java: &Java, tool: Tool) -> Command {
        let mut command = java.run(mortal(&java.program), tool.class, "error");
        command.args(["--bootstrap-server", &self.bootstrap_server()]);
        command
    }

    /// These work through ZooKeeper, and cannot cancel a move. For that, and for the commands that Ballast prints, an
    /// operator needs a later release's tools.
    fn has_early_tools(&self) -> bool {
        self.release().is_before(2, 6)
    }

    fn modern_tools(&self) -> Result<Java> {
        if self.has_early_tools() { Java::with_default_kafka() } else { Java::with_kafka() }
    }

    /// Makes a folder with `ballast` and the stock tools in it, to put on a shell's `PATH`.
    pub fn install_commands(&self) -> Result<PathBuf> {
        let bin = tempfile::Builder::new().prefix("bin-").tempdir_in(self.scratch())?.keep();
        fs::write(bin.join("ballast"), Program::Ballast.script()?)?;
        fs::set_permissions(bin.join("ballast"), fs::Permissions::from_mode(0o755))?;
        let tools = self.modern_tools()?;
        for tool in [Tool::REASSIGN_PARTITIONS, Tool::TOPICS, Tool::CONFIGS] {
            let java = tools.run(Command::new(&tools.program), tool.class, "error");
            let script = bin.join(tool.script);
            fs::write(&script, format!("#!/bin/sh\nexec {} \"$@\"\n", command_line(&java)))?;
            fs::set_permissions(&script, fs::Permissions::from_mode(0o755))?;
        }
        Ok(bin)
    }

    /// Runs the stock reassignment tool on a file, with `--execute` or `--verify` and any other flags.
    pub fn reassign(&self, file: &Path, flags: &[&str]) -> Result<Finished> {
        let tool = Tool::REASSIGN_PARTITIONS;
        let mut command =
            if flags.contains(&"--cancel") { self.tool_of(&self.modern_tools()?, tool) } else { self.tool(tool) };
        command.args(flags).arg("--reassignment-json-file").arg(file).succeed()
    }

    /// Repeats the stock tool's `--verify` until nothing is in progress, and returns its last answer.
    pub fn verify_when_done(&self, file: &Path) -> Result<Finished> {
        let mut last = None;
        wait_until("the moves end", || {
            Ok(!last.insert(self.reassign(file, &["--verify"])?).stdout.contains("still in progress"))
        })?;
        self.wait_for_deletions()?;
        last.context("the stock tool never ran")
    }

    /// `ballast`, aimed at this cluster. The arguments must say where the agents are, or turn them off.
    pub fn ballast(&self, arguments: &[&str]) -> Result<Command> {
        let mut command = Program::Ballast.command()?;
        command.args(arguments).args(["--bootstrap-server", &self.bootstrap_server()]).current_dir(self.scratch());
        // Without `--state-dir`, it would otherwise use the state of whoever runs the tests.
        command.env("STATE_DIRECTORY", self.state_dir());
        Ok(command)
    }

    /// `--agent ID=ADDRESS` for every broker.
    pub fn agent_flags(&self) -> Result<Vec<String>> {
        let flag = |broker: &Broker| Ok(format!("--agent={}={}", broker.id, broker.agent_address()?));
        self.brokers.iter().map(flag).collect()
    }

    /// `ballast-agent`, where it can see the disks.
    pub fn ballast_agent(&self) -> Result<Command> {
        Ok(self.site.sandbox.command(Program::Agent.path()?))
    }

    /// Starts an agent, given `--log-dir` or `--server-properties` and its path.
    pub fn start_agent(&self, flag: &str, path: &Path) -> Result<Agent> {
        // Not port 0, which gives one that an outgoing connection may take while the agent restarts.
        let address = reserve_port()?.local_addr()?;
        self.start_agent_at(address, flag, path)
    }

    /// With no rates: a test fills its small disks in seconds, which would forecast a full disk whenever a look saw it.
    fn start_agent_at(&self, address: SocketAddr, flag: &str, path: &Path) -> Result<Agent> {
        self.start_agent_with(address, &[flag, &path.to_string_lossy(), "--rate-window=off"])
    }

    pub fn start_agent_with(&self, address: SocketAddr, flags: &[&str]) -> Result<Agent> {
        let mut serve = self.ballast_agent()?;
        serve.arg("serve").args(flags);
        let logs = self.scratch().join("agents");
        fs::create_dir_all(&logs)?;
        Agent::start(serve, address, tempfile::Builder::new().suffix(".log").tempfile_in(logs)?.keep()?.1)
    }
}
