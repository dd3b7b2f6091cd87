//! `ballast plan move`

use ballast_model::{BrokerId, TopicPartition};

use super::plan::PlanFlags;
use crate::exit::{Exit, Result};
use crate::flags::broker_id;

#[derive(Debug, clap::Args)]
pub(super) struct PlanMove {
    /// The partitions whose replicas should move, such as orders-3
    #[arg(value_name = "TOPIC-N", required = true, value_delimiter = ',')]
    partitions: Vec<TopicPartition>,

    /// The broker that they should leave
    #[arg(long, value_name = "ID", value_parser = broker_id, allow_negative_numbers = true)]
    from: BrokerId,

    #[command(flatten)]
    flags: PlanFlags,
}

impl PlanMove {
    pub(super) fn run(&self) -> Result<Exit> {
        self.flags.plan_with(|snapshot, options| {
            ballast_planner::move_replicas(snapshot, options, &self.partitions, self.from)
        })
    }
}
