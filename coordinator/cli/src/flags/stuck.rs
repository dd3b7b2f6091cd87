//! Looking for followers that are alive but stuck.

use std::time::Duration;

use ballast_formats::units::{BadValue, parse_duration};
use ballast_gather::{DEFAULT_WATCH, SHORTEST_WATCH};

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

fn watch_time(input: &str) -> Result<Duration, BadValue> {
    const { assert!(SHORTEST_WATCH.as_secs() == 12) };
    match parse_duration(input)? {
        time if time < SHORTEST_WATCH => {
            Err(BadValue::new(input, "is no longer than a healthy follower can stand still", "12s or more"))
        }
        time => Ok(time),
    }
}
