//! The soak's topics: one under retention, one compacted, and many of near-empty partitions.

use std::collections::BTreeSet;

use anyhow::Result;
use ballast_formats::units::{Bytes, Rate};
use ballast_tests::{BrokerId, Client};

use crate::scale::Scale;

pub(crate) const EXPIRING: &str = "clicks";
pub(crate) const COMPACTED: &str = "accounts";
pub(crate) const EXPIRING_PARTITIONS: usize = 6;
const COMPACTED_PARTITIONS: usize = 3;
const SMALL_PARTITIONS_OF_A_TOPIC: usize = 50;
pub(crate) const FACTOR: usize = 3;
/// It starts with no large partition.
pub(crate) const NEW_BROKER: BrokerId = 4;

pub(crate) type Partition = (String, i32);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Expiring,
    Compacted,
    Small,
}

impl Kind {
    pub(crate) fn of(topic: &str) -> Self {
        match topic {
            EXPIRING => Self::Expiring,
            COMPACTED => Self::Compacted,
            _ => Self::Small,
        }
    }

    pub(crate) fn record_size(self) -> Bytes {
        if self == Self::Small { Bytes(64) } else { Bytes(16 << 10) }
    }
}

/// What is written to one partition.
pub(crate) struct Stream {
    pub(crate) partition: Partition,
    pub(crate) at_first: Bytes,
    pub(crate) rate: Rate,
}

pub(crate) fn create(client: &Client, scale: Scale) -> Result<Vec<Stream>> {
    let (segment, rate, mut streams) = (scale.segment.0, scale.write_rate(), Vec::new());
    let size = segment.to_string();
    let mut create =
        |topic: &str, lists: &[Vec<BrokerId>], own: &[(&str, &str)], at_first: &dyn Fn(u64) -> u64, rate| {
            let stream = |id| Stream { partition: (topic.into(), id as i32), at_first: Bytes(at_first(id)), rate };
            streams.extend((0..lists.len() as u64).map(stream));
            client.create_empty_topic(
                topic,
                lists,
                &[&[("min.insync.replicas", "2"), ("segment.bytes", &size)], own].concat(),
            )
        };
    // Between one segment and two, so that the partitions do not all roll at once.
    let staggered = |id| segment + segment * (id + 1) / (EXPIRING_PARTITIONS as u64 + 1);
    create(EXPIRING, &lists(EXPIRING_PARTITIONS, 3), &[("retention.bytes", &size)], &staggered, rate)?;
    let compact = [("cleanup.policy", "compact")];
    create(COMPACTED, &lists(COMPACTED_PARTITIONS, 3), &compact, &staggered, Rate(rate.0 / 2))?;
    for (id, lists) in lists(scale.small_partitions, 4).chunks(SMALL_PARTITIONS_OF_A_TOPIC).enumerate() {
        create(&format!("small{id:02}"), lists, &[], &|_| Kind::Small.record_size().0, Rate(0))?;
    }
    Ok(streams)
}

/// Spreads replicas and leaders evenly over the first `brokers`.
fn lists(partitions: usize, brokers: usize) -> Vec<Vec<BrokerId>> {
    (0..partitions).map(|id| (id..id + FACTOR).map(|place| (place % brokers + 1) as BrokerId).collect()).collect()
}

pub(crate) fn names<'a>(partitions: impl IntoIterator<Item = &'a Partition>) -> Vec<&'a str> {
    partitions.into_iter().map(|(topic, _)| topic.as_str()).collect::<BTreeSet<_>>().into_iter().collect()
}
