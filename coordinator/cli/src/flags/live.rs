//! The flags of the commands that need a live cluster and its state dir.

use ballast_render::CommandFlags;
use ballast_runner::{Runner, ShowProgress};

use super::agents::AgentFlags;
use super::connection::Connection;
use super::state::StateFlag;
use super::values::{absolute, text};
use crate::exit::Result;
use crate::output;

#[derive(Debug, clap::Args)]
pub(crate) struct LiveFlags {
    #[command(flatten)]
    pub connection: Connection,

    #[command(flatten)]
    pub agents: AgentFlags,

    #[command(flatten)]
    pub state: StateFlag,
}

impl LiveFlags {
    pub(crate) fn open(&self) -> Result<Runner> {
        open(&self.connection, &self.agents, &self.state, output::gathering_bar, || self.command_flags())
    }

    pub(crate) fn command_flags(&self) -> CommandFlags {
        self.flags_with(text).with(self.state.pair())
    }

    /// A service's log is read in another folder, and without its environment.
    pub(super) fn command_flags_for_log(&self) -> CommandFlags {
        self.flags_with(absolute).with(self.state.root().ok().map(|root| ("--state-dir", text(&root))))
    }

    fn flags_with(&self, path: fn(&std::path::Path) -> String) -> CommandFlags {
        let access = self.agents.access(&self.connection);
        self.connection.add_to(CommandFlags::default(), path).with(access.gathering.disk_flags())
    }
}

/// `flags` is asked once the brokers are known, which a `--command-config` file may name.
pub(super) fn open(
    connection: &Connection,
    agents: &AgentFlags,
    state: &StateFlag,
    show_progress: ShowProgress,
    flags: impl FnOnce() -> CommandFlags,
) -> Result<Runner> {
    let cluster = connection.connect(show_progress)?;
    let state = state.store(cluster.pin_cluster_id()?)?;
    Ok(Runner { cluster, state, access: agents.access(connection), flags: flags() })
}

/// Whether the cluster has a folder. Whoever looks for a run in the wrong place gets a warning.
pub(crate) fn is_used(runner: &Runner) -> bool {
    let is_missing = matches!(runner.state.folder().try_exists(), Ok(false));
    if is_missing {
        output::warning(&format!(
            "{} does not exist; a run that was started elsewhere needs the same machine, user and --state-dir",
            runner.state.folder().display()
        ));
    }
    !is_missing
}
