//! How much a run does at a time, and how long it waits.

use std::time::Duration;

use ballast_executor::Limits;
use ballast_model::MoveLimits;

use super::values::{positive_count, positive_duration};

#[derive(Debug, clap::Args)]
pub(crate) struct PaceFlags {
    /// How many copies a broker may send at a time, and how many it may receive [default: 5, besides small ones]
    #[arg(long, value_name = "N", value_parser = positive_count, allow_negative_numbers = true)]
    max_moves_per_broker: Option<usize>,

    /// How many moves may run at a time [default: 50, besides small ones]
    #[arg(long, value_name = "N", value_parser = positive_count, allow_negative_numbers = true)]
    max_moves_in_cluster: Option<usize>,

    /// Cancel a move that gets no closer to its end for this long [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = positive_duration)]
    stall_timeout: Option<Duration>,

    /// How long to wait when nothing can start, or when the cluster does not answer [default: 10m]
    #[arg(long, value_name = "DURATION", value_parser = positive_duration)]
    patience: Option<Duration>,

    /// How long to wait for a retention cut's segments to go [default: 12m]
    #[arg(long, value_name = "DURATION", value_parser = positive_duration)]
    cut_timeout: Option<Duration>,
}

impl PaceFlags {
    pub(crate) fn limits(&self) -> Limits {
        let defaults = Limits::default();
        Limits {
            moves: MoveLimits {
                moves_per_broker: self.max_moves_per_broker,
                moves_in_cluster: self.max_moves_in_cluster,
            },
            stall_timeout: self.stall_timeout.unwrap_or(defaults.stall_timeout),
            patience: self.patience.unwrap_or(defaults.patience),
            cut_timeout: self.cut_timeout.unwrap_or(defaults.cut_timeout),
            ..defaults
        }
    }
}
