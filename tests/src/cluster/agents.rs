//! The agents beside a running cluster's brokers.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::{Broker, Cluster};
use crate::node::reserve_port;
use crate::programs::{Agent, Program};
use crate::recipe::BrokerId;

impl Cluster {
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

    /// Kills a broker's agent, and starts another at the same address.
    pub fn restart_agent(&mut self, id: BrokerId) -> Result<()> {
        let address = self.broker(id).agent_address()?;
        self.brokers[id as usize - 1].agent = None;
        let agent = self.start_agent_at(address, "--server-properties", self.broker(id).server_properties())?;
        self.brokers[id as usize - 1].agent = Some(agent);
        Ok(())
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
