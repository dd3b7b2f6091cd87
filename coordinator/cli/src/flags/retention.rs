//! The flags that let a plan delete old records, and the history that must be gathered for them.

use ballast_formats::units::{BadValue, parse_duration};
use ballast_gather::HistoryRequest;
use ballast_model::{Bytes, Retention, RetentionLimit, parse_glob};

use crate::exit::{Failure, Result};

#[derive(Debug, clap::Args)]
pub(crate) struct RetentionFlags {
    /// Let the plan delete old records of the topics that match; may be repeated
    #[arg(long, value_name = "GLOB", value_parser = parse_glob)]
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
    #[arg(long, value_name = "GLOB", value_parser = parse_glob)]
    retention_topic: Vec<String>,

    /// The limit that the plan will have, which sharpens the estimate where no agent runs
    #[arg(long, value_name = "DURATION", value_parser = time_limit, allow_hyphen_values = true)]
    retention_time: Option<RetentionLimit>,
}

impl RetentionFlags {
    pub(crate) const NAMES: [&str; 5] =
        ["retention-topic", "retention-time", "retention-size", "ignore-group", "retention-by-config"];

    pub(crate) fn given(&self) -> impl Iterator<Item = &'static str> {
        let Self { retention_topic: topics, retention_time: time, retention_size: size, ignore_group: groups, .. } =
            self;
        let is_given =
            [!topics.is_empty(), time.is_some(), size.is_some(), !groups.is_empty(), self.retention_by_config];
        Self::NAMES.into_iter().zip(is_given).filter_map(|(name, is_given)| is_given.then_some(name))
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

pub(super) fn time_limit(input: &str) -> std::result::Result<RetentionLimit, BadValue> {
    match i64::try_from(parse_duration(input)?.as_millis()) {
        Ok(0) => Err(BadValue::new(input, "would keep no records at all", "how much to keep, such as 12h")),
        Ok(ms) => Ok(RetentionLimit::Ms(ms.unsigned_abs())),
        Err(_) => Err(BadValue::new(input, "is longer than Kafka can count", "a shorter time, such as 12h")),
    }
}

pub(super) fn size_limit(input: &str) -> std::result::Result<RetentionLimit, BadValue> {
    match input.parse()? {
        Bytes::ZERO => Err(BadValue::new(input, "would keep no records at all", "how much to keep, such as 50GiB")),
        size => Ok(RetentionLimit::Bytes(size)),
    }
}
