//! `ballast plan repair`, `drain`, `replication`, `leaders` and `demote`: the plans whose goal is not the band.

use std::collections::BTreeSet;

use ballast_model::{BrokerId, Options, PlanKind, parse_broker_ids};
use ballast_planner::Repair;

use super::flags::{PlanFlags, hide_if_unused};
use super::sites::SiteList;
use crate::exit::{Exit, Failure, Result};
use crate::flags::Listed;
use crate::flags::StuckFlags;

#[derive(Debug, clap::Args)]
#[command(mut_args = |flag| hide_if_unused(flag, PlanKind::Repair))]
pub(super) struct PlanRepair {
    /// Go ahead even if more than a third of the brokers, or a whole rack, are down
    #[arg(long)]
    force: bool,

    /// Also spread out the replicas that share a rack, as after a rack has come back
    #[arg(long, conflicts_with = "same-rack")]
    racks: bool,

    #[command(flatten)]
    stuck: StuckFlags,

    #[command(flatten)]
    flags: PlanFlags,
}

impl PlanRepair {
    pub(super) fn run(&self) -> Result<Exit> {
        let scope = Repair { force: self.force, racks: self.racks, stuck: self.stuck.stuck };
        let options = Options { spread_racks: self.racks, ..self.flags.resolve(PlanKind::Repair)? };
        self.flags.plan_watching(self.stuck.watch(), &options, |snapshot, options| {
            ballast_planner::repair(snapshot, options, scope)
        })
    }
}

#[derive(Debug, clap::Args)]
#[command(mut_args = |flag| hide_if_unused(flag, PlanKind::Drain))]
pub(super) struct PlanDrain {
    /// The brokers to empty, such as 3 or 3,4, or single log dirs, such as 3:/data/1
    #[arg(value_name = "ID[:LOG_DIR]", required = true, value_parser = SiteList::parse)]
    sites: Vec<SiteList>,

    #[command(flatten)]
    flags: PlanFlags,
}

impl PlanDrain {
    pub(super) fn run(&self) -> Result<Exit> {
        let options = self.flags.resolve(PlanKind::Drain)?;
        let mut brokers = self.sites.iter().flat_map(|list| &list.sites).map(|site| site.broker);
        if let Some(broker) = brokers.find(|broker| options.exclude_brokers.contains(broker)) {
            return Err(Failure::bad_input(format!(
                "broker {broker} cannot be both drained and excluded; take it out of --exclude-broker"
            )));
        }
        self.flags.plan_by(&options, |snapshot, options| {
            let mut options = options.clone();
            for site in self.sites.iter().flat_map(|list| list.sites_in(snapshot)) {
                if !options.drain.contains(site) {
                    options.drain.push(site.clone());
                }
            }
            ballast_planner::drain(snapshot, &options)
        })
    }
}

#[derive(Debug, clap::Args)]
#[command(mut_args = |flag| hide_if_unused(flag, PlanKind::Replication))]
pub(super) struct PlanReplication {
    /// The topic's exact name
    topic: String,

    /// How many replicas each of its partitions should have
    #[arg(value_name = "N", value_parser = ballast_formats::units::parse_count, allow_negative_numbers = true)]
    factor: usize,

    #[command(flatten)]
    flags: PlanFlags,
}

impl PlanReplication {
    pub(super) fn run(&self) -> Result<Exit> {
        self.flags.plan_by(&self.flags.resolve(PlanKind::Replication)?, |snapshot, options| {
            ballast_planner::replication(snapshot, options, &self.topic, self.factor)
        })
    }
}

#[derive(Debug, clap::Args)]
#[command(mut_args = |flag| hide_if_unused(flag, PlanKind::Leaders))]
pub(super) struct PlanLeaders {
    #[command(flatten)]
    flags: PlanFlags,
}

impl PlanLeaders {
    pub(super) fn run(&self) -> Result<Exit> {
        self.flags.plan_by(&self.flags.resolve(PlanKind::Leaders)?, ballast_planner::even_leaders)
    }
}

#[derive(Debug, clap::Args)]
#[command(mut_args = |flag| hide_if_unused(flag, PlanKind::Demote))]
pub(super) struct PlanDemote {
    /// The brokers that are to lead nothing, such as 3 or 3,4
    #[arg(value_name = "ID", required = true, value_parser = parse_broker_ids, allow_negative_numbers = true)]
    brokers: Vec<Listed<BrokerId>>,

    #[command(flatten)]
    flags: PlanFlags,
}

impl PlanDemote {
    pub(super) fn run(&self) -> Result<Exit> {
        let demote = BTreeSet::from_iter(self.brokers.concat()).into_iter().collect();
        self.flags.plan_by(&Options { demote, ..self.flags.resolve(PlanKind::Demote)? }, ballast_planner::demote)
    }
}
