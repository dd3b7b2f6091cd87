//! The flags of the commands that change a cluster.

use std::path::PathBuf;

use ballast_formats::text::shell_word;
use ballast_store::Store;

use super::connection::Connection;
use super::source::AgentFlags;
use crate::exit::{Failure, Result};
use crate::link::Link;

#[derive(Debug, clap::Args)]
pub(crate) struct StateFlag {
    /// Where runs keep their journals [default: $STATE_DIRECTORY, $XDG_STATE_HOME/ballast or ~/.local/state/ballast]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

#[derive(Debug, clap::Args)]
pub(crate) struct LiveFlags {
    #[command(flatten)]
    pub connection: Connection,

    #[command(flatten)]
    pub agents: AgentFlags,

    #[command(flatten)]
    pub state: StateFlag,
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
        self.state_dir.as_ref().map(|dir| ("--state-dir", dir.to_string_lossy().into_owned()))
    }

    /// The flags that lead another command to the same run.
    pub(crate) fn flags_with(&self, connection: &Connection) -> String {
        let own = self.pair().into_iter().flat_map(|(flag, dir)| [flag.to_owned(), dir]);
        connection.words().into_iter().chain(own).map(|word| shell_word(&word)).collect::<Vec<_>>().join(" ")
    }
}

impl LiveFlags {
    pub(crate) fn connect(&self) -> Result<Link> {
        Link::open(&self.connection, &self.state)
    }
}
