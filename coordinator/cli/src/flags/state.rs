//! Where the state is kept.

use std::path::PathBuf;

use ballast_model::Snapshot;
use ballast_render::News;
use ballast_runner::{ClusterState, KafkaLink, Sharing};
use ballast_store::Store;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::values::text;
use crate::exit::{Failure, Result};
use crate::output;

const MODES: [(&str, Sharing); 3] = [("auto", Sharing::Auto), ("required", Sharing::Required), ("off", Sharing::Off)];

#[derive(Debug, clap::Args)]
pub(crate) struct StateFlag {
    /// Where runs keep their journals [default: $STATE_DIRECTORY, $XDG_STATE_HOME/ballast or ~/.local/state/ballast]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,

    /// Whether to share runs and pauses with other machines, through the topic __ballast [default: auto]
    #[arg(long, value_name = "auto|required|off", hide_possible_values = true, value_parser = sharing())]
    shared_state: Option<Sharing>,
}

impl StateFlag {
    pub(crate) fn store(&self, cluster_id: Option<&str>) -> Result<Store> {
        Ok(Store::new(&self.root()?, cluster_id))
    }

    /// `tell` takes its warnings, and says why it waits.
    pub(crate) fn open(&self, cluster: &KafkaLink, tell: fn(News)) -> Result<ClusterState<Store>> {
        let store = self.store(cluster.pin_cluster_id()?)?;
        Ok(ClusterState::new(store, cluster.shared_state(self.shared_state.unwrap_or_default(), tell)))
    }

    pub(crate) fn root(&self) -> Result<PathBuf> {
        let root = self.state_dir.clone().or_else(|| ballast_store::default_root(|name| std::env::var_os(name)));
        let root =
            root.ok_or_else(|| Failure::bad_input("there is no home folder for the state; give --state-dir DIR"))?;
        Ok(std::path::absolute(&root).unwrap_or(root))
    }

    pub(crate) fn is_named(&self) -> bool {
        self.state_dir.is_some()
    }

    /// These flags again, for a command that Ballast suggests.
    pub(crate) fn pairs(&self) -> impl Iterator<Item = (&'static str, String)> {
        let sharing = MODES.iter().find(|(_, mode)| Some(*mode) == self.shared_state);
        let dir = self.state_dir.as_ref().map(|dir| ("--state-dir", text(dir)));
        dir.into_iter().chain(sharing.map(|&(name, _)| ("--shared-state", name.to_owned())))
    }

    /// Prints the warning, and adds it to the snapshot's. A state dir that cannot be read is for `status` to report.
    pub(crate) fn warn_of_recent_runs(&self, snapshot: &mut Snapshot) {
        let store = self.store(snapshot.cluster_id.as_deref()).ok();
        let warning = store.and_then(|store| ballast_runner::recent_run_warning(snapshot, &store));
        snapshot.warnings.extend(warning.inspect(|warning| output::warning(warning)));
    }
}

fn sharing() -> impl TypedValueParser<Value = Sharing> {
    let mode = |name: String| MODES.iter().find(|it| it.0 == name).map_or(Sharing::Auto, |it| it.1);
    PossibleValuesParser::new(MODES.map(|it| it.0)).map(mode)
}
