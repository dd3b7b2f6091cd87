//! `ballast plan move`

use ballast_model::{BrokerId, PlanKind, TopicPartition, parse_broker_id};

use super::flags::PlanFlags;
use crate::exit::{Exit, Result};

#[derive(Debug, clap::Args)]
pub(super) struct PlanMove {
    /// The partitions whose replicas should move, such as orders-3
    #[arg(value_name = "TOPIC-N", required = true, value_delimiter = ',')]
    partitions: Vec<TopicPartition>,

    /// The broker that they should leave
    #[arg(long, value_name = "ID", value_parser = parse_broker_id, allow_negative_numbers = true)]
    from: BrokerId,

    #[command(flatten)]
    flags: PlanFlags,
}

impl PlanMove {
    pub(super) fn run(&self) -> Result<Exit> {
        self.flags.plan_by(&self.flags.resolve(PlanKind::Move)?, |snapshot, options| {
            ballast_planner::move_replicas(snapshot, options, &self.partitions, self.from)
        })
    }
}
