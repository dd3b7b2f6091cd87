//! A producer with `acks=all`, and two consumer groups that read all that it writes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ballast_formats::units::Bytes;
use ballast_tests::{Client, Worker, keep_trying};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use crate::ledger::{self, Logs, Tally};
use crate::producer::Producer;
use crate::topics::{self, Kind, Partition, Stream};

const POLL: Duration = Duration::from_millis(200);

pub(crate) struct Clients {
    config: ClientConfig,
    segment: Bytes,
    producer: Producer,
    groups: Vec<Worker>,
    consumed: Arc<Mutex<Logs>>,
}

impl Clients {
    pub(crate) fn start(client: &Client, streams: Vec<Stream>, segment: Bytes) -> Result<Self> {
        let (config, consumed) = (client.config(), Arc::<Mutex<Logs>>::default());
        let names = topics::names(streams.iter().map(|stream| &stream.partition));
        let (small, large): (Vec<_>, Vec<_>) = names.into_iter().partition(|topic| Kind::of(topic) == Kind::Small);
        let groups = vec![join(&config, "small", &small, &consumed)?, join(&config, "large", &large, &consumed)?];
        Ok(Self { producer: Producer::start(&config, streams, segment)?, config, segment, groups, consumed })
    }

    /// Whether the first records are all written, and both groups are at work.
    pub(crate) fn is_loaded(&self) -> bool {
        self.producer.is_loaded() && lock(&self.consumed).len() == self.producer.partitions()
    }

    pub(crate) fn acknowledged(&self) -> usize {
        self.producer.acknowledged()
    }

    pub(crate) fn ensure_running(&mut self) -> Result<()> {
        if let Some(failed) = self.groups.iter().position(Worker::has_failed) {
            self.groups.remove(failed).stop().context("a consumer group failed")?;
        }
        self.producer.ensure_running()
    }

    /// Fails unless the groups got every message as it came, and a fresh reader finds each again.
    pub(crate) fn stop_and_compare(self, client: &Client) -> Result<Tally> {
        let acknowledged = self.producer.stop()?;
        let compare = || ledger::compare(&acknowledged, &lock(&self.consumed), &BTreeMap::new(), self.segment);
        keep_trying("the groups have read every message", compare)?;
        self.groups.into_iter().try_for_each(Worker::stop).context("a consumer group failed")?;

        let read = read_afresh(&self.config, acknowledged.keys().cloned().collect())?;
        // Asked for afterwards, since retention goes on meanwhile.
        let expiring = acknowledged.keys().filter(|(topic, _)| Kind::of(topic) == Kind::Expiring);
        let starts = expiring.map(|it| Ok((it.clone(), client.offsets(&it.0, it.1)?.start))).collect::<Result<_>>()?;
        ledger::compare(&acknowledged, &read, &starts, self.segment)
    }
}

fn consumer(config: &ClientConfig, group: &str) -> ClientConfig {
    let mut config = config.clone();
    config.set("group.id", group).set("auto.offset.reset", "earliest").set("fetch.queue.backoff.ms", "10");
    config
}

/// The group commits as it reads.
fn join(config: &ClientConfig, group: &str, topics: &[&str], consumed: &Arc<Mutex<Logs>>) -> Result<Worker> {
    let (member, consumed) = (consumer(config, group).create::<BaseConsumer>()?, consumed.clone());
    member.subscribe(topics)?;
    Ok(Worker::repeat(move || match member.poll(POLL) {
        Some(Ok(message)) => note(&mut lock(&consumed), &message),
        // It reports each broker that it loses, and carries on.
        Some(Err(KafkaError::MessageConsumption(_))) | None => Ok(()),
        Some(Err(error)) => Err(error.into()),
    }))
}

/// A log can be cut after a group has passed.
fn read_afresh(config: &ClientConfig, partitions: BTreeSet<Partition>) -> Result<Logs> {
    let mut config = consumer(config, "afresh");
    let reader: BaseConsumer =
        config.set("enable.auto.commit", "false").set("enable.partition.eof", "true").create()?;
    let mut list = TopicPartitionList::new();
    partitions.iter().try_for_each(|(topic, id)| list.add_partition_offset(topic, *id, Offset::Beginning))?;
    reader.assign(&list)?;
    let (mut read, mut ends) = (Logs::new(), 0);
    while ends < partitions.len() {
        match reader.poll(POLL) {
            Some(Ok(message)) => note(&mut read, &message)?,
            Some(Err(KafkaError::PartitionEOF(_))) => ends += 1,
            Some(Err(KafkaError::MessageConsumption(_))) | None => {}
            Some(Err(error)) => return Err(error.into()),
        }
    }
    Ok(read)
}

fn note(logs: &mut Logs, message: &impl Message) -> Result<()> {
    let (topic, id, offset) = (message.topic(), message.partition(), message.offset());
    let payload = message.payload().unwrap_or_default();
    let number = payload.first_chunk().filter(|_| payload.len() as u64 == Kind::of(topic).record_size().0);
    let number = u64::from_be_bytes(*number.with_context(|| format!("offset {offset} of {topic}-{id} is damaged"))?);
    let before = logs.entry((topic.to_owned(), id)).or_default().insert(offset, number);
    ensure!(before.is_none_or(|before| before == number), "offset {offset} of {topic}-{id} held two messages");
    Ok(())
}

pub(crate) fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
