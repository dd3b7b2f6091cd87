//! Where a command's snapshot comes from: a live cluster, or a file.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ballast_gather::{HistoryRequest, Settings};
use ballast_model::{Options, Plan, Snapshot};
use ballast_render::CommandFlags;
use ballast_runner::{ClusterLink, ClusterState, Error, KafkaLink, Runner};
use ballast_store::Store;

use super::agents::AgentFlags;
use super::connection::Connection;
use super::live::open;
use super::state::StateFlag;
use super::values::text;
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

    /// Once a snapshot has been taken of it.
    #[arg(skip)]
    cluster: OnceLock<KafkaLink>,

    #[arg(skip)]
    state: OnceLock<Option<ClusterState<Store>>>,
}

impl Source {
    /// Prints the snapshot's warnings, every one if `all`. Freeing millions of replicas one by one takes longer
    /// than some plans do, so that is left to the end of the process.
    pub(crate) fn load(&self, all: bool) -> Result<ManuallyDrop<Snapshot>> {
        self.load_by(self.settings()?, all)
    }

    /// The same for a command that only shows the cluster, and so can do without the controller.
    pub(crate) fn load_to_show(&self, options: &Options, all: bool) -> Result<ManuallyDrop<Snapshot>> {
        self.load_by(Settings { allows_silent_controller: true, ..self.settings_for(options)? }, all)
    }

    pub(crate) fn load_to_judge(&self, plan: &Plan, options: &Options, all: bool) -> Result<ManuallyDrop<Snapshot>> {
        self.load_by(Settings { history: HistoryRequest::to_judge(plan), ..self.settings_for(options)? }, all)
    }

    /// A file has the history, and the verdicts on followers, that it was saved with.
    pub(crate) fn load_by(&self, settings: Settings, all: bool) -> Result<ManuallyDrop<Snapshot>> {
        let snapshot = match (&self.snapshot, self.connection.may_name_cluster()) {
            (Some(path), _) => read(path, &settings)?,
            (None, true) => {
                let cluster = self.connection.connect(output::gathering_bar)?;
                let snapshot = cluster.snapshot(&settings)?;
                let _ = self.cluster.set(cluster);
                snapshot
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
        if settings.traffic_window.is_some() && self.is_file() && snapshot.partitions().all(|it| it.1.reads.is_none()) {
            output::warning(
                "this snapshot has no read rates, so outbound traffic is unknown; `ballast snapshot --traffic` saves them",
            );
        }
        Ok(ManuallyDrop::new(snapshot))
    }

    /// Of the live cluster that was loaded. A state that cannot be opened never hides the disks.
    pub(crate) fn state(&self, state: &StateFlag) -> Option<&ClusterState<Store>> {
        let cluster = self.cluster.get()?;
        self.state.get_or_init(|| state.open(cluster, output::news).ok()).as_ref()
    }

    /// For a command that changes the cluster.
    pub(crate) fn open(&self, state: &StateFlag) -> Result<Runner> {
        open(&self.connection, &self.agents, state, (output::gathering_bar, output::news), || self.command_flags(state))
    }

    pub(crate) fn is_file(&self) -> bool {
        self.snapshot.is_some()
    }

    pub(crate) fn settings(&self) -> Result<Settings> {
        Ok(self.agents.access(&self.connection).settings()?)
    }

    pub(crate) fn settings_for(&self, options: &Options) -> Result<Settings> {
        Ok(Settings { traffic_window: options.traffic_window(), ..self.settings()? })
    }

    /// The files that it reads, which no output may replace.
    pub(crate) fn inputs(&self) -> Vec<&Path> {
        let Connection { config, command_config, .. } = &self.connection;
        [&self.snapshot, config, command_config]
            .into_iter()
            .filter_map(Option::as_deref)
            .chain(self.agents.files())
            .collect()
    }

    pub(crate) fn command_flags(&self, state: &StateFlag) -> CommandFlags {
        let file = CommandFlags::default().with(self.snapshot.as_deref().map(|file| ("--snapshot", text(file))));
        let access = self.agents.access(&self.connection);
        self.connection.add_to(file, text).with(access.gathering.disk_flags()).with(state.pairs())
    }
}

fn read(path: &Path, settings: &Settings) -> Result<Snapshot> {
    let mut snapshot = files::read(path, Snapshot::LARGEST_FILE, Snapshot::from_json)?;
    ballast_gather::apply_capacities(&mut snapshot, &settings.capacities).map_err(Error::from)?;
    Ok(snapshot)
}

pub(crate) fn warn_of(snapshot: &Snapshot, all: bool) {
    let left_out = if all { 0 } else { snapshot.warnings.len().saturating_sub(MOST_WARNINGS) };
    snapshot.warnings[..snapshot.warnings.len() - left_out].iter().for_each(|warning| output::warning(warning));
    if left_out > 0 {
        output::warning(&format!("and {left_out} more (`ballast status --all` lists them)"));
    }
}
