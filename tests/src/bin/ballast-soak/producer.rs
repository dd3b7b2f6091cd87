//! Writes numbered messages with `acks=all`, and notes where Kafka put each.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use ballast_formats::units::Bytes;
use ballast_tests::Worker;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer as _, ProducerContext, ThreadedProducer};
use rdkafka::{ClientConfig, ClientContext, Message};

use crate::clients::lock;
use crate::ledger::{Logs, key_of};
use crate::topics::{Kind, Stream};

/// Few requests, since each wakes every follower's fetch of hundreds of partitions.
const TICK: Duration = Duration::from_millis(500);
/// The near-empty partitions take turns.
const SMALL_WRITES_A_TICK: usize = 3;
const LONGEST_FLUSH: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Answers {
    acknowledged: Logs,
    count: usize,
    refusal: Option<String>,
}

struct Recorder(Arc<Mutex<Answers>>);

impl ClientContext for Recorder {}

impl ProducerContext for Recorder {
    /// The message's number.
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, number: usize) {
        let mut answers = lock(&self.0);
        match result {
            Ok(message) => {
                let (topic, id, offset) = (message.topic(), message.partition(), message.offset());
                let log = answers.acknowledged.entry((topic.to_owned(), id)).or_default();
                if log.insert(offset, number as u64).is_some() {
                    answers.refusal = Some(format!("a message is lost: {topic}-{id} gave offset {offset} twice"));
                }
                answers.count += 1;
            }
            Err((error, it)) => answers.refusal = Some(format!("{}-{}: {error}", it.topic(), it.partition())),
        }
    }
}

pub(crate) struct Producer {
    kafka: ThreadedProducer<Recorder>,
    worker: Option<Worker>,
    answers: Arc<Mutex<Answers>>,
    partitions: usize,
    messages_at_first: usize,
}

impl Producer {
    pub(crate) fn start(config: &ClientConfig, streams: Vec<Stream>, segment: Bytes) -> Result<Self> {
        let (mut config, answers) = (config.clone(), Arc::<Mutex<Answers>>::default());
        config.set("acks", "all").set("queue.buffering.max.kbytes", "16384");
        let kafka: ThreadedProducer<_> = config.create_with_context(Recorder(answers.clone()))?;
        let (partitions, sender) = (streams.len(), kafka.clone());
        let messages_at_first = streams.iter().map(|stream| due(stream, Duration::ZERO)).sum();
        let small: Vec<_> = (0..partitions).filter(|index| kind(&streams[*index]) == Kind::Small).collect();
        let (mut turns, mut sent, mut began) = (small.into_iter().cycle(), vec![0; partitions], None::<Instant>);
        let worker = Worker::repeat(move || {
            let elapsed = began.map_or(Duration::ZERO, |began| began.elapsed());
            let mut goals: Vec<_> = streams.iter().zip(&sent).map(|(it, sent)| due(it, elapsed).max(*sent)).collect();
            turns.by_ref().take(SMALL_WRITES_A_TICK).for_each(|index| goals[index] += 1);
            for ((stream, sent), goal) in streams.iter().zip(&mut sent).zip(goals) {
                (*sent..goal).try_for_each(|number| send(&sender, stream, number, segment))?;
                *sent = goal;
            }
            began.get_or_insert_with(Instant::now);
            thread::sleep(TICK);
            Ok(())
        });
        Ok(Self { kafka, worker: Some(worker), answers, partitions, messages_at_first })
    }

    pub(crate) fn partitions(&self) -> usize {
        self.partitions
    }

    pub(crate) fn acknowledged(&self) -> usize {
        lock(&self.answers).count
    }

    pub(crate) fn is_loaded(&self) -> bool {
        self.acknowledged() >= self.messages_at_first
    }

    pub(crate) fn ensure_running(&mut self) -> Result<()> {
        self.worker
            .take_if(|worker| worker.has_failed())
            .map_or(Ok(()), Worker::stop)
            .context("the producer failed")?;
        match &lock(&self.answers).refusal {
            Some(refusal) => bail!("a write failed: {refusal}"),
            None => Ok(()),
        }
    }

    /// Returns every message that Kafka promised to keep.
    pub(crate) fn stop(mut self) -> Result<Logs> {
        self.worker.take().map_or(Ok(()), Worker::stop).context("the producer failed")?;
        self.kafka.flush(LONGEST_FLUSH).context("the last writes got no answer")?;
        self.ensure_running()?;
        Ok(std::mem::take(&mut lock(&self.answers).acknowledged))
    }
}

fn kind(stream: &Stream) -> Kind {
    Kind::of(&stream.partition.0)
}

/// How many messages a partition should have had by now.
fn due(stream: &Stream, elapsed: Duration) -> usize {
    ((stream.at_first + stream.rate.bytes_in(elapsed)).0 / kind(stream).record_size().0) as usize
}

fn send(kafka: &ThreadedProducer<Recorder>, stream: &Stream, number: usize, segment: Bytes) -> Result<()> {
    let (key, mut payload) =
        (key_of(number as u64, segment).to_be_bytes(), vec![0; kind(stream).record_size().0 as usize]);
    payload[..size_of::<u64>()].copy_from_slice(&(number as u64).to_be_bytes());
    let (topic, id) = &stream.partition;
    loop {
        match kafka.send(BaseRecord::with_opaque_to(topic, number).partition(*id).key(&key).payload(&payload)) {
            // The queue empties within the messages' own time limit.
            Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), _)) => thread::sleep(TICK / 10),
            sent => return sent.map_err(|(error, _)| error.into()),
        }
    }
}
