//! A producer with `acks=all` and a consumer, running in the background, to prove that no message is lost.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use ballast_formats::units::Bytes;
use futures::executor::block_on;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use crate::client::Client;
use crate::wait::{PATIENCE, wait_until};

/// Some fifteen small messages a second take next to nothing of a test's disks and throttles, and little of its CPU.
const PAUSE: Duration = Duration::from_millis(60);
const OFFSETS_TOPIC: &str = "__consumer_offsets";

type Partition = (String, i32);

/// A message, and where in the log it is.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    partition: Partition,
    offset: i64,
    number: u64,
}

#[derive(Default)]
struct Ledger {
    acknowledged: BTreeSet<Entry>,
    consumed: BTreeSet<Entry>,
}

/// Writes numbered messages to every partition in turn, and reads them as they come.
pub struct Traffic {
    config: ClientConfig,
    partitions: Vec<Partition>,
    ledger: Arc<Mutex<Ledger>>,
    producer: Worker,
    consumer: Worker,
}

/// Every message that Kafka promised to keep.
pub struct Acknowledged {
    config: ClientConfig,
    partitions: Vec<Partition>,
    entries: BTreeSet<Entry>,
}

impl Traffic {
    /// Returns once every partition of the cluster has acknowledged a message.
    pub fn start(client: &Client) -> Result<Self> {
        let names = client.placements()?.into_keys();
        let parse = |name: String| name.rsplit_once('-').and_then(|(topic, id)| Some((topic.into(), id.parse().ok()?)));
        let partitions = names.map(parse).collect::<Option<Vec<Partition>>>().context("not a partition's name")?;
        // The consumer would have Kafka create it, at some later moment and on any broker.
        client.create_topic(OFFSETS_TOPIC, &[(&[1], Bytes::ZERO)])?;

        let (config, ledger) = (client.config.clone(), Arc::<Mutex<Ledger>>::default());
        let producer = produce(&config, partitions.clone(), ledger.clone())?;
        let (reader, notes) = (read_from_start(&config, &partitions)?, ledger.clone());
        let consumer = Worker::repeat(move || {
            let entry = next_entry(&reader)?;
            lock(&notes).consumed.extend(entry);
            Ok(())
        });
        let traffic = Self { config, partitions, ledger, producer, consumer };
        traffic.wait_for_more(traffic.partitions.len())?;
        Ok(traffic)
    }

    /// Waits until this many more messages are acknowledged.
    pub fn wait_for_more(&self, messages: usize) -> Result<()> {
        let count = || lock(&self.ledger).acknowledged.len();
        let goal = count() + messages;
        wait_until("more messages are acknowledged", || Ok(count() >= goal))
    }

    /// Fails if a write was refused, or if the consumer does not get every message.
    pub fn stop(self) -> Result<Acknowledged> {
        self.producer.stop().context("the producer failed")?;
        let caught_up = wait_until("the consumer has every acknowledged message", || {
            let ledger = lock(&self.ledger);
            Ok(ledger.acknowledged.is_subset(&ledger.consumed))
        });
        self.consumer.stop().context("the consumer failed")?;
        caught_up?;
        let entries = std::mem::take(&mut lock(&self.ledger).acknowledged);
        Ok(Acknowledged { config: self.config, partitions: self.partitions, entries })
    }
}

impl Acknowledged {
    /// Reads every partition afresh, since a log can be cut after a consumer has passed.
    pub fn ensure_none_is_lost(&self) -> Result<()> {
        let reader = read_from_start(&self.config, &self.partitions)?;
        let (mut missing, mut ends) = (self.entries.clone(), 0);
        wait_until("every partition is read to its end", || {
            while let Some(read) = reader.poll(PAUSE) {
                match read {
                    Ok(message) => drop(entry(&message).map(|entry| missing.remove(&entry))),
                    Err(KafkaError::PartitionEOF(_)) => ends += 1,
                    Err(error) => ensure_passing(error)?,
                }
            }
            Ok(ends >= self.partitions.len())
        })?;
        let (lost, all) = (missing.len(), self.entries.len());
        ensure!(lost == 0, "{lost} of {all} acknowledged messages are lost, first {:?}", missing.first());
        Ok(())
    }
}

fn produce(config: &ClientConfig, partitions: Vec<Partition>, ledger: Arc<Mutex<Ledger>>) -> Result<Worker> {
    let mut config = config.clone();
    config.set("acks", "all").set("linger.ms", "0").set("message.timeout.ms", PATIENCE.as_millis().to_string());
    let producer: FutureProducer = config.create()?;
    let mut number = 0_u64;
    Ok(Worker::repeat(move || {
        number += 1;
        let (partition, key) = (partitions[number as usize % partitions.len()].clone(), number.to_be_bytes());
        let record = FutureRecord::to(&partition.0).partition(partition.1).key(&key).payload("traffic");
        let delivery = block_on(producer.send_result(record).map_err(|(error, _)| error)?)?;
        let offset = delivery.map_err(|(error, _)| error)?.offset;
        lock(&ledger).acknowledged.insert(Entry { partition, offset, number });
        thread::sleep(PAUSE);
        Ok(())
    }))
}

fn read_from_start(config: &ClientConfig, partitions: &[Partition]) -> Result<BaseConsumer> {
    let mut config = config.clone();
    config.set("group.id", "traffic").set("enable.auto.commit", "false").set("enable.partition.eof", "true");
    // The default pause of a second, whenever the queue is full, would be most of the time that reading takes.
    config.set("fetch.queue.backoff.ms", "10");
    let (consumer, mut list) = (config.create::<BaseConsumer>()?, TopicPartitionList::new());
    partitions.iter().try_for_each(|(topic, id)| list.add_partition_offset(topic, *id, Offset::Beginning))?;
    consumer.assign(&list)?;
    Ok(consumer)
}

fn next_entry(reader: &BaseConsumer) -> Result<Option<Entry>> {
    match reader.poll(PAUSE) {
        Some(Ok(message)) => Ok(entry(&message)),
        Some(Err(KafkaError::PartitionEOF(_))) | None => Ok(None),
        Some(Err(error)) => ensure_passing(error).map(|()| None),
    }
}

/// A consumer reports each broker that it loses, and carries on.
pub(crate) fn ensure_passing(error: KafkaError) -> Result<()> {
    if matches!(error, KafkaError::MessageConsumption(_)) { Ok(()) } else { Err(error.into()) }
}

/// None for the records that a topic was first filled with, which have no key.
fn entry(message: &impl Message) -> Option<Entry> {
    let number = u64::from_be_bytes(message.key()?.try_into().ok()?);
    Some(Entry { partition: (message.topic().to_owned(), message.partition()), offset: message.offset(), number })
}

fn lock(ledger: &Mutex<Ledger>) -> MutexGuard<'_, Ledger> {
    ledger.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A thread that repeats a step until it fails, or until this is stopped or dropped.
pub struct Worker {
    stopping: StopOnDrop,
    thread: JoinHandle<Result<()>>,
}

struct StopOnDrop(Arc<AtomicBool>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Worker {
    pub fn repeat(mut step: impl FnMut() -> Result<()> + Send + 'static) -> Self {
        let is_stopped = Arc::new(AtomicBool::new(false));
        let stopping = StopOnDrop(is_stopped.clone());
        let thread = thread::spawn(move || {
            while !is_stopped.load(Ordering::Relaxed) {
                step()?;
            }
            Ok(())
        });
        Self { stopping, thread }
    }

    /// [`Self::stop`] then gives the error.
    pub fn has_failed(&self) -> bool {
        self.thread.is_finished()
    }

    pub fn stop(self) -> Result<()> {
        drop(self.stopping);
        self.thread.join().map_err(|_| anyhow!("its thread panicked"))?
    }
}
