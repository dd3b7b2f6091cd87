//! `ballast plan move`

use ballast_formats::units::BadValue;
use ballast_model::{BrokerId, PlanKind, TopicPartition, parse_broker_ids};

use super::flags::PlanFlags;
use crate::exit::{Exit, Result};
use crate::flags::Listed;

#[derive(Debug, clap::Args)]
pub(super) struct PlanMove {
    /// The partitions whose replicas should move, such as orders-3
    #[arg(value_name = "TOPIC-N", required = true, value_parser = partitions)]
    partitions: Vec<Listed<TopicPartition>>,

    /// The broker that they should leave
    #[arg(long, value_name = "ID", value_parser = one_broker, allow_negative_numbers = true)]
    from: BrokerId,

    #[command(flatten)]
    flags: PlanFlags,
}

impl PlanMove {
    pub(super) fn run(&self) -> Result<Exit> {
        self.flags.plan_by(&self.flags.resolve(PlanKind::Move)?, |snapshot, options| {
            ballast_planner::move_replicas(snapshot, options, &self.partitions.concat(), self.from)
        })
    }
}

fn partitions(list: &str) -> std::result::Result<Listed<TopicPartition>, <TopicPartition as std::str::FromStr>::Err> {
    list.trim().trim_end_matches(',').split(',').map(|name| name.trim().parse()).collect()
}

fn one_broker(input: &str) -> std::result::Result<BrokerId, BadValue> {
    match parse_broker_ids(input)?[..] {
        [id] => Ok(id),
        _ => Err(BadValue::new(input, "names several brokers, and a move takes replicas off one", "a plan for each")),
    }
}
