//! A producer that writes at a set rate, in the background.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use ballast_formats::units::Rate;
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};

use crate::client::Client;
use crate::traffic::Worker;

const RECORD_BYTES: u64 = 4 << 10;
const PAUSE: Duration = Duration::from_millis(20);
const LONGEST_BACKLOG: Duration = Duration::from_millis(1500);

/// It goes by the clock, and so catches up after a stall. Dropping it stops it.
pub struct SteadyProducer {
    worker: Worker,
    /// For how long the brokers have been taking its records on time.
    steady_ms: Arc<AtomicU64>,
}

impl SteadyProducer {
    /// Writes at `rate` to each of a topic's first `partitions`.
    pub fn start(client: &Client, topic: &'static str, partitions: i32, rate: Rate) -> Result<Self> {
        let mut config = client.config.clone();
        config.set("acks", "1").set("topic.metadata.refresh.interval.ms", "500");
        let producer: ThreadedProducer<DefaultProducerContext> = config.create()?;
        let (began, payload, mut sent) = (Instant::now(), vec![b'x'; RECORD_BYTES as usize], 0);
        let most_waiting = (rate.bytes_in(LONGEST_BACKLOG).0 / RECORD_BYTES) as i32 * partitions;
        let (steady_ms, mut late_at) = (Arc::new(AtomicU64::new(0)), began);
        let steady = Arc::clone(&steady_ms);
        let worker = Worker::repeat(move || {
            while sent < rate.bytes_in(began.elapsed()).0 {
                for partition in 0..partitions {
                    let record = BaseRecord::<(), _>::to(topic).partition(partition).payload(&payload);
                    producer.send(record).map_err(|(error, _)| error)?;
                }
                sent += RECORD_BYTES;
            }
            if producer.in_flight_count() > most_waiting {
                late_at = Instant::now();
            }
            steady.store(late_at.elapsed().as_millis() as u64, Relaxed);
            thread::sleep(PAUSE);
            Ok(())
        });
        Ok(Self { worker, steady_ms })
    }

    /// Brokers that have just started on a busy machine take less than its rate, and then more.
    pub fn has_kept_its_rate_for(&self, time: Duration) -> bool {
        Duration::from_millis(self.steady_ms.load(Relaxed)) > time
    }

    pub fn stop(self) -> Result<()> {
        self.worker.stop()
    }
}
