//! The flags that set a plan's goal and limits. One that is not given leaves the default, or what a plan stores.

use ballast_formats::units::parse_duration;
use ballast_model::{BrokerId, Bytes, Goal, LONGEST_FORECAST, Options, Percent, Rate, Snapshot};

use super::{broker_id, count};
use crate::exit::{Failure, Result};

#[derive(Debug, clap::Args)]
pub(crate) struct GoalFlags {
    /// Keep every disk within this many points of the mean [default: 5]
    #[arg(long, value_name = "POINTS", allow_negative_numbers = true, conflicts_with = "max_used")]
    tolerance: Option<Percent>,

    /// Only bring disks down to this percentage, instead of evening them out
    #[arg(long, value_name = "PERCENT", allow_negative_numbers = true)]
    max_used: Option<Percent>,

    /// Never fill a disk past this percentage, even during a move [default: 90]
    #[arg(long, value_name = "PERCENT", allow_negative_numbers = true)]
    hard_limit: Option<Percent>,
}

#[derive(Debug, clap::Args)]
pub(crate) struct OptionFlags {
    #[command(flatten)]
    pub goal: GoalFlags,

    /// Judge the disks by the sizes expected this far ahead, such as 24h; needs agents
    #[arg(long, value_name = "DURATION", value_parser = horizon_seconds, allow_hyphen_values = true)]
    horizon: Option<u64>,

    #[command(flatten)]
    limits: LimitFlags,
}

#[derive(Debug, clap::Args)]
struct LimitFlags {
    /// Move only the topics that match; may be repeated
    #[arg(long, value_name = "GLOB", value_parser = glob)]
    include_topic: Vec<String>,

    /// Leave the topics that match alone; may be repeated
    #[arg(long, value_name = "GLOB", value_parser = glob)]
    exclude_topic: Vec<String>,

    /// Move nothing to or from these brokers, and leave their disks out of the mean; may be repeated
    #[arg(long, value_name = "ID,...", value_delimiter = ',', value_parser = broker_id, allow_negative_numbers = true)]
    exclude_broker: Vec<BrokerId>,

    /// Keep each replica in its rack; its copy still comes from the leader, which may be in another
    #[arg(long)]
    same_rack: bool,

    /// Move leaders too, and partitions with a single replica
    #[arg(long)]
    move_leaders: bool,

    /// Copy at most this much, such as 2TB
    #[arg(long, value_name = "SIZE")]
    max_bytes: Option<Bytes>,

    /// Move at most this many replicas
    #[arg(long, value_name = "N", value_parser = count, allow_negative_numbers = true)]
    max_moves: Option<usize>,

    /// The copy rate of each broker, for the estimate and the printed commands [default: 50MiB/s]
    #[arg(long, value_name = "RATE", allow_negative_numbers = true)]
    throttle: Option<Rate>,
}

impl GoalFlags {
    pub(crate) fn over(&self, base: Options) -> Result<Options> {
        let goal = self.tolerance.map(Goal::Tolerance).or(self.max_used.map(Goal::MaxUsed)).unwrap_or(base.goal);
        let hard_limit = self.hard_limit.unwrap_or(base.hard_limit);
        match goal {
            Goal::MaxUsed(Percent(most)) if most > hard_limit.0 => Err(Failure::bad_input(format!(
                "--max-used {most} is above the hard limit of {}; lower it, or give --hard-limit {most}",
                hard_limit.0
            ))),
            _ => Ok(Options { goal, hard_limit, ..base }),
        }
    }
}

impl OptionFlags {
    /// Each flag that some kind of plan refuses, and whether it was given.
    pub(crate) fn given(&self) -> [(&'static str, bool); 11] {
        let Self { goal, horizon, limits } = self;
        [
            ("--tolerance", goal.tolerance.is_some()),
            ("--max-used", goal.max_used.is_some()),
            ("--hard-limit", goal.hard_limit.is_some()),
            ("--horizon", horizon.is_some()),
            ("--include-topic", !limits.include_topic.is_empty()),
            ("--exclude-topic", !limits.exclude_topic.is_empty()),
            ("--same-rack", limits.same_rack),
            ("--move-leaders", limits.move_leaders),
            ("--max-bytes", limits.max_bytes.is_some()),
            ("--max-moves", limits.max_moves.is_some()),
            ("--throttle", limits.throttle.is_some()),
        ]
    }

    pub(crate) fn require_rates(&self, snapshot: &Snapshot) -> Result<()> {
        if self.horizon.is_none() || ballast_check::has_rates(snapshot) {
            return Ok(());
        }
        Err(Failure::bad_input(
            "--horizon needs write rates, and no partition has one; only the agents measure them, so run \
             `ballast-agent serve` on the brokers and look again, or leave --horizon out",
        ))
    }

    pub(crate) fn over(&self, base: Options) -> Result<Options> {
        fn given_or<T: Clone>(given: &[T], base: Vec<T>) -> Vec<T> {
            if given.is_empty() { base } else { given.to_vec() }
        }

        let (base, limits) = (self.goal.over(base)?, &self.limits);
        Ok(Options {
            goal: base.goal,
            hard_limit: base.hard_limit,
            throttle: limits.throttle.unwrap_or(base.throttle),
            move_leaders: limits.move_leaders || base.move_leaders,
            same_rack: limits.same_rack || base.same_rack,
            max_bytes: limits.max_bytes.or(base.max_bytes),
            max_moves: limits.max_moves.or(base.max_moves),
            include_topics: given_or(&limits.include_topic, base.include_topics),
            exclude_topics: given_or(&limits.exclude_topic, base.exclude_topics),
            exclude_brokers: given_or(&limits.exclude_broker, base.exclude_brokers),
            exclude_partitions: base.exclude_partitions,
            horizon_seconds: self.horizon.or(base.horizon_seconds),
            drain: base.drain,
            spread_racks: base.spread_racks,
            retention: base.retention,
        })
    }
}

fn horizon_seconds(input: &str) -> std::result::Result<u64, String> {
    let time = parse_duration(input).map_err(|error| error.to_string())?;
    if time.as_secs() == 0 || time > LONGEST_FORECAST {
        return Err(format!("{input:?} is not a horizon; write a time from 1s to 365d, such as 24h"));
    }
    Ok(time.as_secs())
}

pub(super) fn glob(input: &str) -> std::result::Result<String, String> {
    match globset::Glob::new(input) {
        Ok(_) => Ok(input.to_owned()),
        Err(error) => Err(format!("{input:?} is not a pattern ({}); write a glob, such as 'logs-*'", error.kind())),
    }
}
