//! Where the state dir is.

use std::path::PathBuf;

use ballast_model::Snapshot;
use ballast_store::Store;

use super::values::text;
use crate::exit::{Failure, Result};
use crate::output;

#[derive(Debug, clap::Args)]
pub(crate) struct StateFlag {
    /// Where runs keep their journals [default: $STATE_DIRECTORY, $XDG_STATE_HOME/ballast or ~/.local/state/ballast]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

impl StateFlag {
    pub(crate) fn store(&self, cluster_id: Option<&str>) -> Result<Store> {
        Ok(Store::new(&self.root()?, cluster_id))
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

    /// This flag again, for a command that Ballast suggests.
    pub(crate) fn pair(&self) -> Option<(&'static str, String)> {
        self.state_dir.as_ref().map(|dir| ("--state-dir", text(dir)))
    }

    /// Prints the warning, and adds it to the snapshot's. A state dir that cannot be read is for `status` to report.
    pub(crate) fn warn_of_recent_runs(&self, snapshot: &mut Snapshot) {
        let store = self.store(snapshot.cluster_id.as_deref()).ok();
        let warning = store.and_then(|store| ballast_runner::recent_run_warning(snapshot, &store));
        snapshot.warnings.extend(warning.inspect(|warning| output::warning(warning)));
    }
}
