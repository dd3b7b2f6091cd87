//! The flags of the commands that need a live cluster and its state dir.

use ballast_render::{CommandFlags, News};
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
        open(&self.connection, &self.agents, &self.state, (output::gathering_bar, output::news), || {
            self.command_flags()
        })
    }

    pub(crate) fn command_flags(&self) -> CommandFlags {
        self.flags_with(text).with(self.state.pairs())
    }

    /// A service's log is read in another folder, and without its environment.
    pub(super) fn command_flags_for_log(&self) -> CommandFlags {
        self.flags_with(absolute)
            .with(self.state.root().ok().map(|root| ("--state-dir", text(&root))))
            .with(self.state.pairs())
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
    (show_progress, tell): (ShowProgress, fn(News)),
    flags: impl FnOnce() -> CommandFlags,
) -> Result<Runner> {
    let cluster = connection.connect(show_progress)?;
    let state = state.open(&cluster, tell)?;
    Ok(Runner { cluster, state, access: agents.access(connection), flags: flags(), webhook: None })
}

/// For a command that found no run. Whoever looks for one in the wrong place gets a warning.
pub(crate) fn warn_if_unused(runner: &Runner) {
    if !runner.state.may_have_a_run() && !runner.state.has_shared_runs() {
        output::warning(&format!(
            "{} does not exist, and the cluster shares no run; one that was started elsewhere without shared state needs \
             the same machine, user and --state-dir",
            runner.state.local.folder().display()
        ));
    }
}
