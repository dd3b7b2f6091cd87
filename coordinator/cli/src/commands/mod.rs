//! A file for each command.

mod check;
mod plan;
mod plan_move;
mod snapshot;
mod status;

use crate::exit::{Exit, Result};

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Show the disks, fullest first, what fills them, and what is wrong
    Status(status::Status),
    /// Save the cluster's state to a file
    Snapshot(snapshot::SaveSnapshot),
    /// Plan the moves that even out the disks; changes nothing in the cluster
    Plan(Box<plan::PlanCommand>),
    /// Judge any reassignment file, and show the disks before and after
    Check(check::Check),
}

impl Command {
    pub(crate) fn run(&self) -> Result<Exit> {
        match self {
            Self::Status(command) => command.run(),
            Self::Snapshot(command) => command.run(),
            Self::Plan(command) => command.run(),
            Self::Check(command) => command.run(),
        }
    }
}
