//! A file for each command.

mod apply;
mod cancel;
mod check;
mod history;
mod import;
mod pause;
mod plan;
mod plan_jobs;
mod plan_move;
mod plan_trim;
mod resume;
mod run;
mod serve;
mod snapshot;
mod status;
mod throttle;
mod verify;

pub(crate) use self::cancel::CANCEL_REASON;
use crate::exit::{Exit, Result};

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Show the disks, fullest first, what fills them, and what is wrong
    Status(status::Status),
    /// Save the cluster's state to a file
    Snapshot(snapshot::SaveSnapshot),
    /// Build a snapshot from the output of kafka-topics and kafka-log-dirs
    Import(import::Import),
    /// Plan the moves that even out the disks; changes nothing in the cluster
    Plan(Box<plan::PlanCommand>),
    /// Judge any reassignment file, and show the disks before and after
    Check(Box<check::Check>),
    /// Carry a plan out: throttled, guarded, and safe to interrupt
    Apply(Box<apply::Apply>),
    /// Go on with a run that was interrupted, or restore the settings that it still owes
    Resume(resume::Resume),
    /// Back out of the run that is under way or was interrupted; moves that are done stay done
    Cancel(cancel::Cancel),
    /// Change the copy rate of the run that is under way
    Throttle(throttle::Throttle),
    /// Say whether the replicas are where a plan puts them; changes nothing
    Verify(verify::Verify),
    /// Make one unattended pass, for a timer: finish an interrupted run, repair, and rebalance if it is due
    Run(Box<run::RunOnce>),
    /// Make such passes at an interval, and sooner in an emergency
    Serve(Box<serve::Serve>),
    /// Keep unattended passes from acting; a run that is under way goes on
    Pause(pause::Pause),
    /// Let unattended passes act again
    Unpause(pause::Unpause),
    /// Tell what each pass and each run did, and why
    History(history::History),
}

impl Command {
    pub(crate) fn run(&self) -> Result<Exit> {
        match self {
            Self::Status(command) => command.run(),
            Self::Snapshot(command) => command.run(),
            Self::Import(command) => command.run(),
            Self::Plan(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Apply(command) => command.run(),
            Self::Resume(command) => command.run(),
            Self::Cancel(command) => command.run(),
            Self::Throttle(command) => command.run(),
            Self::Verify(command) => command.run(),
            Self::Run(command) => command.run(),
            Self::Serve(command) => command.run(),
            Self::Pause(command) => command.run(),
            Self::Unpause(command) => command.run(),
            Self::History(command) => command.run(),
        }
    }
}
