//! Where a command's snapshot comes from: a live cluster, or a file.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use ballast_gather::{AgentAddress, AgentMode, Capacity, Progress, Settings};
use ballast_model::Snapshot;

use super::connection::{Connection, block_on};
use crate::exit::{Failure, Result};
use crate::{files, output};

/// With an agent down on each of 300 brokers, more would push the result off the screen.
const MOST_WARNINGS: usize = 10;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub(crate) struct Source {
    #[command(flatten)]
    pub connection: Connection,

    /// Read a saved snapshot instead of a live cluster
    #[arg(long, value_name = "FILE", conflicts_with_all = ["bootstrap_server", "agents", "agent"])]
    snapshot: Option<PathBuf>,

    /// auto asks Kafka about a broker whose agent does not answer, required fails instead, and off asks only Kafka
    /// [default: auto]
    #[arg(long, value_name = "auto|required|off")]
    agents: Option<Typed<AgentMode>>,

    /// Where agents listen, with {host} and {id} for each broker's own; may be repeated [default: {host}:7645]
    #[arg(long, value_name = "[ID=]ADDRESS")]
    agent: Vec<Typed<AgentAddress>>,

    /// Take this as the size of every disk, or of one broker's, such as 2TB; may be repeated
    #[arg(long, value_name = "[ID=]SIZE")]
    capacity: Vec<Typed<Capacity>>,
}

/// A flag's value beside its spelling, so that a suggested command can repeat it.
#[derive(Debug, Clone)]
struct Typed<T> {
    value: T,
    text: String,
}

impl<T: std::str::FromStr> std::str::FromStr for Typed<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> std::result::Result<Self, T::Err> {
        Ok(Self { value: text.parse()?, text: text.to_owned() })
    }
}

fn values<T: Clone>(typed: &[Typed<T>]) -> Vec<T> {
    typed.iter().map(|typed| typed.value.clone()).collect()
}

impl Source {
    /// Prints the snapshot's warnings, every one if `all`. Freeing millions of replicas one by one takes longer
    /// than some plans do, so that is left to the end of the process.
    pub(crate) fn load(&self, all: bool) -> Result<ManuallyDrop<Snapshot>> {
        let snapshot = match (&self.snapshot, &self.connection.bootstrap_server) {
            (Some(path), _) => self.read(path)?,
            (None, Some(_)) => block_on(self.gather())?,
            (None, None) => {
                return Err(Failure::bad_input(
                    "no cluster is named; give --bootstrap-server HOST:PORT or --snapshot FILE",
                ));
            }
        };
        let left_out = if all { 0 } else { snapshot.warnings.len().saturating_sub(MOST_WARNINGS) };
        snapshot.warnings[..snapshot.warnings.len() - left_out].iter().for_each(|warning| output::warning(warning));
        if left_out > 0 {
            output::warning(&format!("and {left_out} more (`ballast status --all` lists them)"));
        }
        Ok(ManuallyDrop::new(snapshot))
    }

    fn read(&self, path: &Path) -> Result<Snapshot> {
        let mut snapshot = files::read(path, Snapshot::LARGEST_FILE, Snapshot::from_json)?;
        ballast_gather::apply_capacities(&mut snapshot, &values(&self.capacity))
            .map_err(|error| Failure::either(error.is_bad_input(), error))?;
        Ok(snapshot)
    }

    async fn gather(&self) -> Result<Snapshot> {
        let defaults = Settings::default();
        let settings = Settings {
            agents: self.agents.as_ref().map_or(defaults.agents, |mode| mode.value),
            agent_addresses: values(&self.agent),
            capacities: values(&self.capacity),
            timeout: self.connection.timeout.unwrap_or(defaults.timeout),
            ..defaults
        };
        let bar = output::progress_bar("Reading the cluster");
        let client = self.connection.connect().await?;
        let advance = |Progress { done, total }| {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
        };
        ballast_gather::gather(&client, &settings, &advance)
            .await
            .map_err(|error| Failure::either(error.is_bad_input(), error))
    }

    /// The files that it reads, which no output may replace.
    pub(crate) fn inputs(&self) -> Vec<&Path> {
        self.snapshot.iter().chain(&self.connection.command_config).map(PathBuf::as_path).collect()
    }

    /// These flags again, for a command that Ballast suggests.
    pub(crate) fn words(&self) -> Vec<String> {
        let path = |path: &PathBuf| path.to_string_lossy().into_owned();
        let mut flags = Vec::new();
        flags.extend(self.snapshot.iter().map(|file| ("--snapshot", path(file))));
        flags.extend(self.connection.bootstrap_server.iter().map(|server| ("--bootstrap-server", server.clone())));
        flags.extend(self.connection.command_config.iter().map(|file| ("--command-config", path(file))));
        flags.extend(self.connection.timeout.map(|timeout| ("--timeout", format!("{timeout:?}"))));
        flags.extend(self.agents.iter().map(|mode| ("--agents", mode.text.clone())));
        flags.extend(self.agent.iter().map(|address| ("--agent", address.text.clone())));
        flags.extend(self.capacity.iter().map(|capacity| ("--capacity", capacity.text.clone())));
        flags.into_iter().flat_map(|(flag, value)| [flag.to_owned(), value]).collect()
    }
}
