//! A file for each command.

mod apply;
mod cancel;
mod capacity;
mod check;
mod history;
mod import;
mod pause;
mod plan;
mod report;
mod resume;
mod run;
mod serve;
mod snapshot;
mod status;
mod throttle;
mod unthrottle;
mod verify;

use crate::exit::{Exit, Failure, Result};

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Show the disks, fullest first, what fills them, and what is wrong
    Status(Box<status::Status>),
    /// Write the disks, what is wrong, and a plan if one is given, as one HTML page
    Report(Box<report::Report>),
    /// Show what losing a rack would do, which brokers could go, and how long the disks last
    Capacity(Box<capacity::ShowCapacity>),
    /// Save the cluster's state to a file, which other commands read with --snapshot
    Snapshot(snapshot::SaveSnapshot),
    /// Build a snapshot from the output of kafka-topics and kafka-log-dirs
    Import(import::Import),
    /// Plan to even out the disks, or a repair, a drain or another job; changes nothing
    Plan(Box<plan::PlanCommand>),
    /// Judge any reassignment file, and show the disks before and after; changes nothing
    Check(Box<check::Check>),
    /// Carry a plan out, throttled and guarded; Ctrl-C backs out
    Apply(Box<apply::Apply>),
    /// Finish a run that a crash interrupted on any machine, or restore the settings that a run still owes
    Resume(resume::Resume),
    /// Back out of a run, under way or interrupted; moves that are done stay done
    Cancel(cancel::Cancel),
    /// Change the copy rate of the run that is under way
    Throttle(throttle::Throttle),
    /// Remove throttles that no move is using; asks first
    Unthrottle(unthrottle::Unthrottle),
    /// Say whether the replicas are where a plan puts them; changes nothing
    Verify(verify::Verify),
    /// Repair and rebalance unattended, in one pass; only reports unless given --apply
    Run(Box<run::RunOnce>),
    /// Repair and rebalance unattended, pass after pass; only reports unless given --apply
    Serve(Box<serve::Serve>),
    /// Keep unattended passes from acting; a run that is under way goes on
    Pause(pause::Pause),
    /// Let unattended passes act again after a pause
    Unpause(pause::Unpause),
    /// Show what each unattended pass and each run did, and why
    History(history::History),
    #[command(flatten)]
    Describe(ballast_help::Describe),
}

impl Command {
    pub(crate) fn run(&self) -> Result<Exit> {
        match self {
            Self::Status(command) => command.run(),
            Self::Report(command) => command.run(),
            Self::Capacity(command) => command.run(),
            Self::Snapshot(command) => command.run(),
            Self::Import(command) => command.run(),
            Self::Plan(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Apply(command) => command.run().map_err(|failure| failure.with_flags(&command.flags())),
            Self::Resume(command) => command.run().map_err(|failure| failure.with_flags(&command.flags())),
            Self::Cancel(command) => command.run().map_err(|failure| failure.with_flags(&command.flags())),
            Self::Throttle(command) => command.run().map_err(|failure| failure.with_flags(&command.flags())),
            Self::Unthrottle(command) => command.run().map_err(|failure| failure.with_flags(&command.flags())),
            Self::Verify(command) => command.run().map_err(|failure| failure.with_flags(&command.flags())),
            Self::Run(command) => command.run(),
            Self::Serve(command) => command.run(),
            Self::Pause(command) => command.run(),
            Self::Unpause(command) => command.run(),
            Self::History(command) => command.run(),
            Self::Describe(command) => {
                command.run(crate::arguments::unbuilt_grammar()).map(|()| Exit::Done).map_err(Failure::failed)
            }
        }
    }
}
