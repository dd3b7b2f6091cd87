//! `ballast plan`, and its kinds.

mod flags;
mod jobs;
mod pick;
mod sites;
mod trim;

use ballast_model::{Options, PlanKind};

use self::flags::PlanFlags;
use self::jobs::{PlanDemote, PlanDrain, PlanLeaders, PlanRepair, PlanReplication};
use self::pick::PlanMove;
use self::trim::PlanTrim;
use crate::exit::{Exit, Result};

#[derive(Debug, clap::Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub(crate) struct PlanCommand {
    #[command(subcommand)]
    kind: Option<Kind>,

    #[command(flatten)]
    flags: PlanFlags,
}

#[derive(Debug, clap::Subcommand)]
enum Kind {
    /// Plan to move hand-picked replicas off a broker, choosing their targets
    Move(PlanMove),
    /// Plan to free space by deleting old records, with no moves
    Trim(PlanTrim),
    /// Plan to replace the replicas on dead brokers and failed disks
    Repair(PlanRepair),
    /// Plan to empty brokers, or single log dirs
    Drain(PlanDrain),
    /// Plan to raise or lower a topic's replication factor
    Replication(PlanReplication),
    /// Plan to even out the leaders, copying nothing
    Leaders(PlanLeaders),
    /// Plan to take all leadership off brokers, copying nothing
    Demote(PlanDemote),
}

impl PlanCommand {
    /// Only a rebalance and a trim suggest a further rebalance.
    pub(crate) fn set_configured(&mut self, configured: Options) {
        match &mut self.kind {
            Some(Kind::Trim(trim)) => trim.flags.configured = configured,
            _ => self.flags.configured = configured,
        }
    }

    pub(super) fn run(&self) -> Result<Exit> {
        match &self.kind {
            None => self.flags.plan_by(&self.flags.resolve(PlanKind::Rebalance)?, ballast_planner::rebalance),
            Some(Kind::Move(command)) => command.run(),
            Some(Kind::Trim(command)) => command.run(),
            Some(Kind::Repair(command)) => command.run(),
            Some(Kind::Drain(command)) => command.run(),
            Some(Kind::Replication(command)) => command.run(),
            Some(Kind::Leaders(command)) => command.run(),
            Some(Kind::Demote(command)) => command.run(),
        }
    }
}
