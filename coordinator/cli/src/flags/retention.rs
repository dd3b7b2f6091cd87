//! The flags that let a plan delete old records, and the history that must be gathered for them.

use ballast_formats::units::parse_duration;
use ballast_gather::HistoryRequest;
use ballast_model::{Bytes, Plan, Retention, RetentionLimit};

use super::options::glob;
use crate::exit::{Failure, Result};

const ZERO_LIMIT: &str = "would keep no records at all; write how much to keep, such as";

#[derive(Debug, clap::Args)]
pub(crate) struct RetentionFlags {
    /// Let the plan delete old records of the topics that match; may be repeated
    #[arg(long, value_name = "GLOB", value_parser = glob)]
    retention_topic: Vec<String>,

    /// Keep at least the records younger than this, such as 12h
    #[arg(long, value_name = "DURATION", value_parser = time_limit, allow_hyphen_values = true)]
    retention_time: Option<RetentionLimit>,

    /// Keep at least this much of each partition, such as 50GiB
    #[arg(long, value_name = "SIZE", value_parser = size_limit, allow_hyphen_values = true)]
    retention_size: Option<RetentionLimit>,

    /// Delete records even if this consumer group has yet to read them; may be repeated
    #[arg(long, value_name = "NAME")]
    ignore_group: Vec<String>,

    /// Lower the topic's own retention for a while instead of using DeleteRecords; this cuts all of its partitions
    #[arg(long)]
    retention_by_config: bool,
}

#[derive(Debug, clap::Args)]
pub(crate) struct HistoryFlags {
    /// Also save what a plan needs to cut the topics that match; may be repeated
    #[arg(long, value_name = "GLOB", value_parser = glob)]
    retention_topic: Vec<String>,

    /// The limit that the plan will have, which sharpens the estimate where no agent runs
    #[arg(long, value_name = "DURATION", value_parser = time_limit, allow_hyphen_values = true)]
    retention_time: Option<RetentionLimit>,
}

impl RetentionFlags {
    /// Each flag, and whether it was given.
    pub(crate) fn given(&self) -> [(&'static str, bool); 5] {
        [
            ("--retention-topic", !self.retention_topic.is_empty()),
            ("--retention-time", self.retention_time.is_some()),
            ("--retention-size", self.retention_size.is_some()),
            ("--ignore-group", !self.ignore_group.is_empty()),
            ("--retention-by-config", self.retention_by_config),
        ]
    }

    pub(crate) fn resolve(&self) -> Result<Option<Retention>> {
        let limit = self.retention_time.or(self.retention_size);
        let fault = match (limit, self.retention_topic.is_empty()) {
            _ if self.retention_time.is_some() && self.retention_size.is_some() => {
                "--retention-time and --retention-size are two limits; give one of them"
            }
            (Some(limit), false) => {
                let (topics, ignore_groups) = (self.retention_topic.clone(), self.ignore_group.clone());
                return Ok(Some(Retention { limit, topics, ignore_groups, by_config: self.retention_by_config }));
            }
            (Some(_), true) => "a retention limit applies only to topics that are named; add --retention-topic GLOB",
            (None, false) => "--retention-topic needs a limit; add --retention-time DURATION or --retention-size SIZE",
            (None, true) if self.retention_by_config || !self.ignore_group.is_empty() => {
                "--ignore-group and --retention-by-config only shape a cut; add --retention-topic GLOB, and \
                 --retention-time or --retention-size"
            }
            (None, true) => return Ok(None),
        };
        Err(Failure::bad_input(fault))
    }
}

impl HistoryFlags {
    pub(crate) fn request(&self) -> Result<Option<HistoryRequest>> {
        match (self.retention_topic.is_empty(), self.retention_time) {
            (true, None) => Ok(None),
            (true, Some(_)) => Err(Failure::bad_input(
                "--retention-time applies only to topics that are named; add --retention-topic GLOB",
            )),
            (false, limit) => Ok(Some(HistoryRequest { topics: self.retention_topic.clone(), limit })),
        }
    }
}

/// What it takes to plan cuts.
pub(crate) fn history_to_plan(retention: &Retention) -> HistoryRequest {
    HistoryRequest { topics: retention.topics.clone(), limit: Some(retention.limit) }
}

/// What it takes to judge a plan's cuts.
pub(crate) fn history_to_judge(plan: &Plan) -> Option<HistoryRequest> {
    let topics: Vec<String> = plan.cuts().iter().map(|cut| globset::escape(&cut.topic)).collect();
    let limit = plan.info.as_ref()?.options.retention.as_ref().map(|retention| retention.limit);
    (!topics.is_empty()).then_some(HistoryRequest { topics, limit })
}

pub(super) fn time_limit(input: &str) -> std::result::Result<RetentionLimit, String> {
    match i64::try_from(parse_duration(input).map_err(|error| error.to_string())?.as_millis()) {
        Ok(0) => Err(format!("{input:?} {ZERO_LIMIT} 12h")),
        Ok(ms) => Ok(RetentionLimit::Ms(ms.unsigned_abs())),
        Err(_) => Err(format!("{input:?} is longer than Kafka can count; write a shorter time, such as 12h")),
    }
}

pub(super) fn size_limit(input: &str) -> std::result::Result<RetentionLimit, String> {
    match input.parse::<Bytes>().map_err(|error| error.to_string())? {
        Bytes::ZERO => Err(format!("{input:?} {ZERO_LIMIT} 50GiB")),
        size => Ok(RetentionLimit::Bytes(size)),
    }
}
