//! Where a topic's logs start and end, and where given times fall in them.

use std::collections::BTreeMap;
use std::time::Instant;

use ballast_model::{Mark, PartitionHistory};
use rdkafka::consumer::Consumer;
use rdkafka::{Offset, TopicPartitionList};

use crate::error::ReadFailure;
use crate::librdkafka::{self, cause, explained};
use crate::{Client, Error};

impl Client {
    /// The start and high watermark of each partition. Those in `marked` get a mark for each time after 1970 too.
    pub async fn offsets(
        &self,
        topic: &str,
        partitions: Vec<i32>,
        marked: Vec<i32>,
        times_ms: Vec<i64>,
    ) -> Result<Vec<PartitionHistory>, Error> {
        let (setup, limit, topic) = (self.librdkafka().await?, self.read_limit(), topic.to_owned());
        librdkafka::read("the topic's offsets".to_owned(), limit, move || {
            let deadline = Instant::now() + limit;
            let lookup = Lookup { consumer: setup.consumer(limit)?, topic, deadline };
            lookup.all(&partitions, &marked, &times_ms)
        })
        .await
    }
}

struct Lookup {
    consumer: librdkafka::Consumer,
    topic: String,
    deadline: Instant,
}

impl Lookup {
    fn all(&self, partitions: &[i32], marked: &[i32], times_ms: &[i64]) -> Result<Vec<PartitionHistory>, ReadFailure> {
        // In this order, a start that advances meanwhile cannot pass the end.
        let (starts, ends) = (self.at(partitions, Offset::Beginning)?, self.at(partitions, Offset::End)?);
        let mut found = BTreeMap::new();
        for ((id, start), (_, end)) in starts.into_iter().zip(ends) {
            found.insert(id, bounds(id, start, end)?);
        }
        // Kafka gives negative times other meanings.
        for &time_ms in times_ms.iter().filter(|&&time_ms| time_ms > 0) {
            for (id, answer) in self.at(marked, Offset::Offset(time_ms))? {
                let mark = mark(time_ms, answer).ok_or(ReadFailure::NoTime(id))?;
                found.entry(id).and_modify(|partition| partition.marks.push(mark));
            }
        }
        found.values_mut().for_each(|partition| partition.marks.sort_by_key(|mark| mark.time_ms));
        Ok(found.into_values().collect())
    }

    fn at(&self, partitions: &[i32], position: Offset) -> Result<BTreeMap<i32, Offset>, ReadFailure> {
        if partitions.is_empty() {
            return Ok(BTreeMap::new());
        }
        let mut asked = TopicPartitionList::new();
        for &id in partitions {
            asked.add_partition_offset(&self.topic, id, position).map_err(cause)?;
        }
        let left = self.deadline.saturating_duration_since(Instant::now());
        let answers =
            self.consumer.offsets_for_times(asked, left).map_err(|error| explained(&self.consumer, cause(error)))?;
        answers.elements().iter().map(|it| it.error().map(|()| (it.partition(), it.offset())).map_err(cause)).collect()
    }
}

fn bounds(id: i32, start: Offset, end: Offset) -> Result<PartitionHistory, ReadFailure> {
    match (start, end) {
        (Offset::Offset(start_offset), Offset::Offset(end_offset)) if (0..=end_offset).contains(&start_offset) => {
            Ok(PartitionHistory { id, start_offset, end_offset, ..PartitionHistory::default() })
        }
        _ => Err(ReadFailure::NoBounds(id)),
    }
}

/// librdkafka writes each answer over its question, so a partition that the reply left out still holds the time.
fn mark(time_ms: i64, answer: Offset) -> Option<Mark> {
    match answer {
        Offset::End => Some(Mark { time_ms, offset: None }),
        Offset::Offset(offset) if offset >= 0 && offset != time_ms => Some(Mark { time_ms, offset: Some(offset) }),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rdkafka::mocking::MockCluster;
    use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

    use super::*;

    #[test]
    fn each_partition_gets_its_own_bounds_and_only_the_chosen_get_marks() {
        let (cluster, limit) = (MockCluster::new(2).unwrap(), Duration::from_secs(30));
        cluster.create_topic("t", 2, 1).unwrap();
        let setup = librdkafka::Setup::new(&[cluster.bootstrap_servers().split(',').next().unwrap().parse().unwrap()]);
        let producer: BaseProducer = setup.config.create().unwrap();
        producer.send(BaseRecord::<(), _>::to("t").partition(1).payload("x").timestamp(1000)).unwrap();
        producer.flush(limit).unwrap();

        let deadline = Instant::now() + limit;
        let lookup = Lookup { consumer: setup.consumer(limit).unwrap(), topic: "t".into(), deadline };
        let found = lookup.all(&[0, 1], &[1], &[-1, 5000]).unwrap();
        let found: Vec<_> = found.into_iter().map(|it| (it.id, it.start_offset, it.end_offset, it.marks)).collect();
        assert_eq!(found, [(0, 0, 0, vec![]), (1, 0, 1, vec![Mark { time_ms: 5000, offset: None }])]);
    }

    #[test]
    fn no_such_record_is_none_and_no_answer_is_no_mark() {
        assert_eq!(mark(500, Offset::from_raw(-1)), Some(Mark { time_ms: 500, offset: None }));
        assert_eq!(mark(500, Offset::from_raw(7)), Some(Mark { time_ms: 500, offset: Some(7) }));
        assert_eq!(mark(500, Offset::from_raw(500)), None);
        assert_eq!(mark(500, Offset::Invalid), None);
    }

    #[test]
    fn bounds_must_be_real_offsets_in_order() {
        assert_eq!(bounds(0, Offset::Offset(3), Offset::Offset(3)).unwrap().end_offset, 3);
        assert!(bounds(0, Offset::Offset(4), Offset::Offset(3)).is_err());
        assert!(bounds(0, Offset::Offset(0), Offset::End).is_err());
    }
}
