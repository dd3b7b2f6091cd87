//! Looking for followers that are alive but stuck.

use std::time::Duration;

use ballast_formats::units::{parse_duration, rough_duration};
use ballast_gather::SHORTEST_WATCH;

/// As long as Kafka itself waits before it takes a follower to be out of sync.
pub(crate) const DEFAULT_WATCH: Duration = Duration::from_secs(30);

#[derive(Debug, clap::Args)]
pub(crate) struct StuckFlags {
    /// Also watch for followers that are alive but not catching up
    #[arg(long)]
    pub stuck: bool,

    /// How long a follower must stand still to count as stuck [default: 30s]
    #[arg(long, value_name = "DURATION", requires = "stuck", conflicts_with = "snapshot", value_parser = watch_time)]
    stuck_after: Option<Duration>,
}

impl StuckFlags {
    pub(crate) fn watch(&self) -> Option<Duration> {
        self.stuck.then(|| self.stuck_after.unwrap_or(DEFAULT_WATCH))
    }
}

fn watch_time(input: &str) -> Result<Duration, String> {
    match parse_duration(input).map_err(|error| error.to_string())? {
        time if time < SHORTEST_WATCH => Err(format!(
            "a healthy follower can stand still for as long as {input:?}; write {} or more",
            rough_duration(SHORTEST_WATCH)
        )),
        time => Ok(time),
    }
}
