//! Finds a cluster's folder in the state dir, even while the cluster is down.

use std::path::Path;
use std::time::Duration;

use ballast_render::CommandFlags;
use ballast_runner::{ClusterState, SharedState};
use ballast_store::{Run, Store};

use super::connection::Connection;
use super::state::StateFlag;
use super::values::{quoted, text};
use crate::exit::{Exit, Failure, Result};
use crate::output;

/// The cluster is asked only for its id, and a pause in an outage must not wait long for that.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, clap::Args)]
#[command(mut_arg("timeout", |flag| flag.help("How long to wait for an answer [default: 5s]")))]
pub(crate) struct FolderFlags {
    #[command(flatten)]
    connection: Connection,

    #[command(flatten)]
    state: StateFlag,

    /// Which of the state dir's clusters is meant, if it holds several and Kafka cannot be asked
    #[arg(long, value_name = "ID")]
    cluster_id: Option<String>,
}

impl FolderFlags {
    /// It is shared only if the cluster is named and answers.
    pub(crate) fn state(&self) -> Result<ClusterState<Store>> {
        let unshared = |store| ClusterState::new(store, SharedState::off());
        let named = self.cluster_id.as_deref().map(|id| self.state.store(Some(id))).transpose()?;
        let or_only = |why| named.clone().map_or_else(|| self.only_store(why), Ok).map(unshared);
        if !self.connection.may_name_cluster() {
            return or_only(Failure::bad_input("no cluster is named"));
        }
        let quick = Connection { timeout: self.connection.timeout.or(Some(PATIENCE)), ..self.connection.clone() };
        match quick.connect(output::no_bar).and_then(|cluster| self.state.open(&cluster, output::news)) {
            Ok(state) => Ok(named.filter(|it| it.folder() != state.local.folder()).map_or(state, unshared)),
            Err(failure) if failure.exit != Exit::BadInput || named.is_some() => {
                output::warning(&failure.message);
                or_only(Failure::failed("the cluster does not answer"))
            }
            Err(failure) => Err(failure),
        }
    }

    /// It asks the cluster only if it must.
    pub(crate) fn store(&self) -> Result<Store> {
        self.cluster_id.as_deref().map_or_else(|| Ok(self.state()?.local), |id| self.state.store(Some(id)))
    }

    /// What this command was not told of the cluster and its agents, the newest run may have been.
    pub(crate) fn command_flags(&self, newest: Option<&Run>) -> CommandFlags {
        let mut flags = self.connection.add_to(CommandFlags::default(), text);
        if let Some(Run { gathering, .. }) = newest {
            let connection =
                [("--bootstrap-server", &gathering.bootstrap_server), ("--command-config", &gathering.command_config)];
            let connection = connection.into_iter().filter_map(|(flag, value)| Some((flag, value.clone()?)));
            flags = flags.with(connection.filter(|_| !self.connection.may_name_cluster()));
            flags = flags.with(gathering.disk_flags());
        }
        flags.with(self.state.pairs()).with(self.cluster_id.clone().map(|id| ("--cluster-id", id)))
    }

    fn only_store(&self, Failure { exit, message: why }: Failure) -> Result<Store> {
        let root = self.state.root()?;
        let stores = Store::all_in(&root)?;
        let problem = match stores.as_slice() {
            [only] => {
                output::aside(&format!("{why}, so using the state dir's only cluster: {}\n", quoted(only.folder())));
                return Ok(only.clone());
            }
            [] => "holds no cluster; give the service's --config or --state-dir".to_owned(),
            several => {
                let names = several.iter().filter_map(|store| store.folder().file_name());
                let names: Vec<_> = names.map(|name| quoted(Path::new(name))).collect();
                format!("holds several clusters ({}); choose one with --cluster-id ID", names.join(", "))
            }
        };
        Err(Failure { exit, message: format!("{why}, and {} {problem}", quoted(&root)) })
    }
}
