//! Topics with a past, and consumer groups that have yet to read it.

use std::ops::Range;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use ballast_formats::units::Bytes;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::client::{Client, Placement, RECORD_BYTES};
use crate::recipe::BrokerId;
use crate::traffic::{Worker, ensure_passing};
use crate::wait::{PATIENCE, wait_until};

/// Within Kafka's default retention of a week.
const OLDEST_AGE: Duration = Duration::from_secs(5 * 24 * 3600);
/// Segments are then hours apart, so no time limit comes to reach another while a test runs.
const RECORD_SPACING: Duration = Duration::from_secs(600);
const FRESH_RECORDS: u64 = 16;
const COORDINATOR_IS_LATE: [RDKafkaErrorCode; 4] = [
    RDKafkaErrorCode::NotCoordinator,
    RDKafkaErrorCode::CoordinatorNotAvailable,
    RDKafkaErrorCode::CoordinatorLoadInProgress,
    RDKafkaErrorCode::WaitingForCoordinator,
];

impl Client {
    /// Creates a topic of 1 MiB segments, each of 15 records. All but each partition's last mebibyte is days old.
    pub fn create_old_topic(
        &self,
        topic: &str,
        partitions: &[(&[BrokerId], Bytes)],
        settings: &[(&str, &str)],
    ) -> Result<()> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH)?;
        let stamp = |offset: u64, size: Bytes| {
            let is_fresh = offset + FRESH_RECORDS >= size.0 / RECORD_BYTES as u64;
            let time = if is_fresh { now } else { now - OLDEST_AGE + RECORD_SPACING * offset as u32 };
            Some(time.as_millis() as i64)
        };
        self.create_stamped_topic(topic, partitions, &[&[("segment.bytes", "1048576")], settings].concat(), stamp)?;
        // On a busy machine a follower may have dropped out, and would still be growing.
        let is_whole = |placement: &Placement| placement.isr.len() == placement.replicas.len();
        wait_until("every replica is in sync", || Ok(self.placements()?.values().all(is_whole)))
    }

    /// The offsets that a partition still has.
    pub fn offsets(&self, topic: &str, partition: i32) -> Result<Range<i64>> {
        let (start, end) = self.admin.inner().fetch_watermarks(topic, partition, PATIENCE)?;
        Ok(start..end)
    }

    /// Makes `next` the next offset that the group reads, on each of these partitions.
    pub fn commit(&self, group: &str, topic: &str, partitions: Range<i32>, next: i64) -> Result<()> {
        let mut offsets = TopicPartitionList::new();
        for partition in partitions {
            offsets.add_partition_offset(topic, partition, Offset::Offset(next))?;
        }
        let consumer = self.consumer(group)?;
        // A new cluster creates its group coordinator on the first request, and turns requests down until it has loaded.
        wait_until("the group's coordinator takes the commit", || {
            let asked = consumer.committed_offsets(offsets.clone(), PATIENCE);
            match asked.and_then(|_| consumer.commit(&offsets, CommitMode::Sync)) {
                Err(error) if error.rdkafka_error_code().is_some_and(|code| COORDINATOR_IS_LATE.contains(&code)) => {
                    Ok(false)
                }
                outcome => Ok(outcome.map(|()| true)?),
            }
        })
    }

    /// The offsets that the group gets when it reads on to the end. It is an error if its place has been deleted.
    pub fn read_on(&self, group: &str, topic: &str, partition: i32) -> Result<Vec<i64>> {
        let (consumer, end) = (self.consumer(group)?, self.offsets(topic, partition)?.end);
        let mut place = TopicPartitionList::new();
        place.add_partition_offset(topic, partition, Offset::Stored)?;
        consumer.assign(&place)?;
        let mut read = Vec::new();
        while read.last() != Some(&(end - 1)) {
            read.push(consumer.poll(PATIENCE).context("no record came")??.offset());
        }
        Ok(read)
    }

    /// The offsets that a consumer gets when it reads a partition from its start.
    pub fn read_all(&self, topic: &str, partition: i32) -> Result<Vec<i64>> {
        let (consumer, end) = (self.consumer("from-the-start")?, self.offsets(topic, partition)?.end);
        let mut place = TopicPartitionList::new();
        place.add_partition_offset(topic, partition, Offset::Beginning)?;
        consumer.assign(&place)?;
        let mut read = Vec::new();
        while read.last() != Some(&(end - 1)) {
            match consumer.poll(PATIENCE).context("no record came")? {
                Ok(message) => read.push(message.offset()),
                // A new leader refuses remote reads until it has their metadata.
                Err(error) => ensure_passing(error)?,
            }
        }
        Ok(read)
    }

    /// A member that has been assigned partitions of the topic, and never commits. It leaves when dropped.
    pub fn join(&self, group: &str, protocol: &str, topic: &str) -> Result<BaseConsumer> {
        let mut config = self.config.clone();
        config.set("group.id", group).set("group.protocol", protocol).set("enable.auto.commit", "false");
        let consumer: BaseConsumer = config.create()?;
        consumer.subscribe(&[topic])?;
        wait_until("the member is assigned its partitions", || {
            consumer.poll(Duration::from_millis(100));
            Ok(consumer.assignment()?.count() > 0)
        })?;
        Ok(consumer)
    }

    /// A group that reads these topics from their ends, and commits as it goes.
    pub fn keep_reading(&self, group: &str, topics: &[&str]) -> Result<Worker> {
        let mut config = self.config.clone();
        config.set("group.id", group).set("auto.commit.interval.ms", "1000").set("fetch.min.bytes", "65536");
        let consumer: BaseConsumer = config.create()?;
        consumer.subscribe(topics)?;
        Ok(Worker::repeat(move || match consumer.poll(Duration::from_millis(100)) {
            Some(Err(error)) => ensure_passing(error),
            _ => Ok(()),
        }))
    }

    fn consumer(&self, group: &str) -> Result<BaseConsumer> {
        let mut config = self.config.clone();
        config.set("group.id", group).set("enable.auto.commit", "false").set("auto.offset.reset", "error");
        Ok(config.create()?)
    }
}
