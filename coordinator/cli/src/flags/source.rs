//! Where a command's snapshot comes from: a live cluster, or a file.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use ballast_gather::{AgentAccess, AgentAddress, AgentMode, Capacity, HistoryRequest, Progress, Settings};
use ballast_kafka::Client;
use ballast_model::Snapshot;
use ballast_render::PlanFiles;
use ballast_store::Gathering;

use super::connection::{Connection, runtime};
use crate::exit::{Failure, Result};
use crate::{files, output};

/// With an agent down on each of 300 brokers, more would push the result off the screen.
const MOST_WARNINGS: usize = 10;

#[derive(Debug, clap::Args)]
pub(crate) struct Source {
    #[command(flatten)]
    pub connection: Connection,

    /// Read a saved snapshot instead of a live cluster
    #[arg(long, value_name = "FILE", conflicts_with_all = ["bootstrap_server", "agents", "agent"])]
    snapshot: Option<PathBuf>,

    #[command(flatten)]
    pub agents: AgentFlags,
}

/// How the disks are measured.
#[derive(Debug, Default, clap::Args)]
pub(crate) struct AgentFlags {
    /// Where an agent does not answer, auto asks Kafka and required fails; off asks only Kafka [default: auto]
    #[arg(long, value_name = "auto|required|off")]
    agents: Option<Typed<AgentMode>>,

    /// Where agents listen, with {host} and {id} for each broker's own; may be repeated [default: {host}:7645]
    #[arg(long, value_name = "[ID=]ADDRESS")]
    agent: Vec<Typed<AgentAddress>>,

    /// Reach agents over TLS, and trust these PEM authorities
    #[arg(long, value_name = "FILE")]
    agent_ca: Option<PathBuf>,

    /// Show agents this PEM client certificate
    #[arg(long, value_name = "FILE")]
    agent_cert: Option<PathBuf>,

    /// The certificate's PEM key, without a password
    #[arg(long, value_name = "FILE")]
    agent_key: Option<PathBuf>,

    /// Send agents the token that this file holds; needs --agent-ca
    #[arg(long, value_name = "FILE")]
    agent_token_file: Option<PathBuf>,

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
        self.load_with(None, all)
    }

    /// The same for a command that only shows the cluster, and so can do without the controller.
    pub(crate) fn load_to_show(&self, all: bool) -> Result<ManuallyDrop<Snapshot>> {
        self.load_by(Settings { allows_silent_controller: true, ..self.settings() }, all)
    }

    pub(crate) fn load_with(&self, history: Option<HistoryRequest>, all: bool) -> Result<ManuallyDrop<Snapshot>> {
        self.load_by(Settings { history, ..self.settings() }, all)
    }

    /// A file has the history, and the verdicts on followers, that it was saved with.
    pub(crate) fn load_by(&self, settings: Settings, all: bool) -> Result<ManuallyDrop<Snapshot>> {
        let snapshot = match (&self.snapshot, self.connection.may_name_cluster()) {
            (Some(path), _) => self.read(path)?,
            (None, true) => {
                runtime()?.block_on(async { gather(&self.connection.connect().await?, &settings).await })?
            }
            (None, false) => {
                return Err(Failure::bad_input(
                    "no cluster is named; give --bootstrap-server HOST:PORT or --snapshot FILE",
                ));
            }
        };
        if snapshot.controller_silent && !settings.allows_silent_controller {
            return Err(Failure::bad_input(
                "the controller did not answer when this snapshot was taken, so the moves under way are unknown; \
                 take a new one with `ballast snapshot` once it answers",
            ));
        }
        warn_of(&snapshot, all);
        Ok(ManuallyDrop::new(snapshot))
    }

    fn read(&self, path: &Path) -> Result<Snapshot> {
        let mut snapshot = files::read(path, Snapshot::LARGEST_FILE, Snapshot::from_json)?;
        ballast_gather::apply_capacities(&mut snapshot, &values(&self.agents.capacity))
            .map_err(|error| Failure::either(error.is_bad_input(), error))?;
        Ok(snapshot)
    }

    pub(crate) fn is_file(&self) -> bool {
        self.snapshot.is_some()
    }

    pub(crate) fn settings(&self) -> Settings {
        self.agents.settings(&self.connection)
    }

    /// The files that it reads, which no output may replace.
    pub(crate) fn inputs(&self) -> Vec<&Path> {
        let Connection { config, command_config, .. } = &self.connection;
        let AgentFlags { agent_ca, agent_cert, agent_key, agent_token_file, .. } = &self.agents;
        let access = [agent_ca, agent_cert, agent_key, agent_token_file].into_iter().flatten();
        self.snapshot.iter().chain(config).chain(command_config).chain(access).map(PathBuf::as_path).collect()
    }

    /// For the commands that run a plan which is in these files.
    pub(crate) fn plan_files(&self, written: Vec<PathBuf>) -> PlanFiles {
        let timeout = self.connection.timeout.map(|timeout| ("--timeout", format!("{timeout:?}")));
        PlanFiles {
            written,
            bootstrap_server: self.connection.servers(),
            command_config: self.connection.command_config.clone(),
            snapshot: self.snapshot.clone(),
            disk_flags: self.connection.config_pair().into_iter().chain(timeout).chain(self.agents.pairs()).collect(),
            ..PlanFiles::default()
        }
    }

    /// These flags again, for a command that Ballast suggests.
    pub(crate) fn words(&self) -> Vec<String> {
        let file = self.snapshot.iter().flat_map(|file| ["--snapshot".to_owned(), file.to_string_lossy().into_owned()]);
        let agents = self.agents.pairs().into_iter().flat_map(|(flag, value)| [flag.to_owned(), value]);
        file.chain(self.connection.words()).chain(agents).collect()
    }
}

impl AgentFlags {
    pub(crate) fn settings(&self, connection: &Connection) -> Settings {
        let defaults = Settings::default();
        Settings {
            agents: self.agents.as_ref().map_or(defaults.agents, |mode| mode.value),
            agent_addresses: values(&self.agent),
            agent_access: AgentAccess {
                ca: self.agent_ca.clone(),
                cert: self.agent_cert.clone(),
                key: self.agent_key.clone(),
                token_file: self.agent_token_file.clone(),
            },
            capacities: values(&self.capacity),
            timeout: connection.timeout.unwrap_or(defaults.timeout),
            ..defaults
        }
    }

    pub(crate) fn gathering(&self) -> Gathering {
        // A run may be resumed from another folder. Links stay links, since a renewal often repoints them.
        let whole = |path: &PathBuf| std::path::absolute(path).as_ref().unwrap_or(path).to_string_lossy().into_owned();
        Gathering {
            agents: self.agents.as_ref().map(|mode| mode.text.clone()),
            agent: self.agent.iter().map(|address| address.text.clone()).collect(),
            capacity: self.capacity.iter().map(|capacity| capacity.text.clone()).collect(),
            agent_ca: self.agent_ca.as_ref().map(whole),
            agent_cert: self.agent_cert.as_ref().map(whole),
            agent_key: self.agent_key.as_ref().map(whole),
            agent_token_file: self.agent_token_file.as_ref().map(whole),
            ..Gathering::default()
        }
    }

    /// Each flag that is not given is taken from a run's journal.
    pub(crate) fn or(&self, stored: &Gathering) -> Result<Self> {
        let path =
            |given: &Option<PathBuf>, stored: &Option<String>| given.clone().or(stored.as_ref().map(PathBuf::from));
        Ok(Self {
            agents: given_or("--agents", self.agents.as_slice(), stored.agents.as_slice())?.pop(),
            agent: given_or("--agent", &self.agent, &stored.agent)?,
            capacity: given_or("--capacity", &self.capacity, &stored.capacity)?,
            agent_ca: path(&self.agent_ca, &stored.agent_ca),
            agent_cert: path(&self.agent_cert, &stored.agent_cert),
            agent_key: path(&self.agent_key, &stored.agent_key),
            agent_token_file: path(&self.agent_token_file, &stored.agent_token_file),
        })
    }

    /// Each flag with its value, as typed.
    pub(crate) fn pairs(&self) -> Vec<(&'static str, String)> {
        let Gathering { agents, agent, capacity, agent_ca, agent_cert, agent_key, agent_token_file, .. } =
            self.gathering();
        let flags = [
            ("--agents", Vec::from_iter(agents)),
            ("--agent", agent),
            ("--agent-ca", Vec::from_iter(agent_ca)),
            ("--agent-cert", Vec::from_iter(agent_cert)),
            ("--agent-key", Vec::from_iter(agent_key)),
            ("--agent-token-file", Vec::from_iter(agent_token_file)),
            ("--capacity", capacity),
        ];
        flags.into_iter().flat_map(|(flag, values)| values.into_iter().map(move |value| (flag, value))).collect()
    }
}

fn given_or<T: Clone + std::str::FromStr>(flag: &str, given: &[Typed<T>], stored: &[String]) -> Result<Vec<Typed<T>>> {
    let parse = |text: &String| {
        text.parse()
            .map_err(|_| Failure::bad_input(format!("the run's {flag} {text:?} is not valid; give {flag} anew")))
    };
    if given.is_empty() { stored.iter().map(parse).collect() } else { Ok(given.to_vec()) }
}

pub(crate) async fn gather(client: &Client, settings: &Settings) -> Result<Snapshot> {
    let bar = output::progress_bar(if settings.watch_followers.is_some() {
        "Watching the followers"
    } else {
        "Reading the cluster"
    });
    let advance = |Progress { done, total }| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    };
    ballast_gather::gather(client, settings, &advance)
        .await
        .map_err(|error| Failure::either(error.is_bad_input(), error))
}

pub(crate) fn warn_of(snapshot: &Snapshot, all: bool) {
    let left_out = if all { 0 } else { snapshot.warnings.len().saturating_sub(MOST_WARNINGS) };
    snapshot.warnings[..snapshot.warnings.len() - left_out].iter().for_each(|warning| output::warning(warning));
    if left_out > 0 {
        output::warning(&format!("and {left_out} more (`ballast status --all` lists them)"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resumed_run_keeps_each_flag_that_is_not_given_anew() {
        let given = AgentFlags { agents: Some("off".parse().unwrap()), ..AgentFlags::default() };
        let stored = Gathering {
            agents: Some("required".into()),
            agent: vec!["1=a:1".into()],
            capacity: vec!["2TB".into()],
            agent_ca: Some("/ca".into()),
            agent_cert: Some("/cert".into()),
            agent_key: Some("/key".into()),
            agent_token_file: Some("/token_file".into()),
            ..Gathering::default()
        };
        assert_eq!(given.or(&stored).unwrap().gathering(), Gathering { agents: Some("off".into()), ..stored });
    }

    #[test]
    fn a_run_resumed_from_another_folder_finds_the_token_file() {
        let begun = AgentFlags { agent_token_file: Some("token".into()), ..AgentFlags::default() };
        let resumed = AgentFlags::default().or(&begun.gathering()).unwrap();
        assert_eq!(resumed.agent_token_file, Some(std::env::current_dir().unwrap().join("token")));
    }
}
