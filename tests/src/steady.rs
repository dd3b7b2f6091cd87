//! A producer that writes at a set rate, in the background.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use ballast_formats::units::Rate;
use rdkafka::producer::{BaseRecord, DefaultProducerContext, ThreadedProducer};

use crate::client::Client;
use crate::traffic::Worker;

const RECORD_BYTES: u64 = 4 << 10;
const PAUSE: Duration = Duration::from_millis(20);

/// It goes by the clock, and so catches up after a stall. Dropping it stops it.
pub struct SteadyProducer(Worker);

impl SteadyProducer {
    /// Writes at `rate` to each of a topic's first `partitions`.
    pub fn start(client: &Client, topic: &'static str, partitions: i32, rate: Rate) -> Result<Self> {
        let mut config = client.config.clone();
        config.set("acks", "1").set("topic.metadata.refresh.interval.ms", "500");
        let producer: ThreadedProducer<DefaultProducerContext> = config.create()?;
        let (began, payload, mut sent) = (Instant::now(), vec![b'x'; RECORD_BYTES as usize], 0);
        Ok(Self(Worker::repeat(move || {
            while sent < rate.bytes_in(began.elapsed()).0 {
                for partition in 0..partitions {
                    let record = BaseRecord::<(), _>::to(topic).partition(partition).payload(&payload);
                    producer.send(record).map_err(|(error, _)| error)?;
                }
                sent += RECORD_BYTES;
            }
            thread::sleep(PAUSE);
            Ok(())
        })))
    }

    pub fn stop(self) -> Result<()> {
        self.0.stop()
    }
}
