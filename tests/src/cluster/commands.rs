//! `ballast` and Kafka's stock tools, aimed at a running cluster.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::Cluster;
use crate::java::{Java, Tool};
use crate::process::{Finished, Run, command_line, mortal};
use crate::programs::Program;
use crate::wait::wait_until;

impl Cluster {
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
}
