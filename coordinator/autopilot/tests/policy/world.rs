//! A cluster that grows: brokers of one disk in three racks, and partitions with a replica in each rack.

use ballast_model::{BrokerId, Keeping, Reassignment, Snapshot};
use ballast_test_support::Sketch;
use fastrand::Rng;

use crate::support::{GIB, without};

pub(crate) const CAPACITY: f64 = (1024 * GIB) as f64;
const RACKS: [&str; 3] = ["a", "b", "c"];

pub(crate) struct World {
    pub rng: Rng,
    /// Numbered from 1, and dealt to the racks in turn.
    pub brokers: i32,
    pub down: Vec<i32>,
    topics: Vec<Vec<Log>>,
    /// The net growth of all replicas.
    pub written: f64,
    /// Of each topic: what its rates are now, over their daily mean. One that has none has no rates.
    pub paces: Vec<f64>,
}

struct Log {
    brokers: Vec<i32>,
    bytes: f64,
    bytes_per_day: f64,
    /// In bytes a second, over a day. Retention deletes as much, and two groups read it.
    writes: f64,
}

impl World {
    /// Nine brokers, about 30% full.
    pub(crate) fn new(seed: u64, gib_per_day: f64) -> Self {
        let mut world =
            Self { rng: Rng::with_seed(seed), brokers: 9, down: vec![], topics: vec![], written: 0.0, paces: vec![] };
        (0..8).for_each(|_| world.add_topic(9, 13.0, gib_per_day, 3));
        world
    }

    /// Sizes and rates vary by half around those given. It lands on the first `width` live brokers of each rack.
    pub(crate) fn add_topic(&mut self, partitions: usize, gib: f64, gib_per_day: f64, width: usize) {
        let log = |number: usize| {
            let live = |rack: usize| (rack as i32 + 1..=self.brokers).step_by(3).filter(|id| !self.down.contains(id));
            let choices = |rack| live(rack % 3).take(width).collect::<Vec<_>>();
            let brokers = (number..number + 3).map(|rack| self.rng.choice(choices(rack)).unwrap()).collect();
            let mut around = |gib: f64| gib * GIB as f64 * (0.5 + self.rng.f64());
            Log { brokers, bytes: around(gib), bytes_per_day: around(gib_per_day), writes: 0.0 }
        };
        let topic = (0..partitions).map(log).collect();
        self.topics.push(topic);
    }

    /// Rates vary by half around this one.
    pub(crate) fn set_writes(&mut self, topic: usize, mib: f64) {
        for log in &mut self.topics[topic] {
            log.writes = mib * f64::from(1 << 20) * (0.5 + self.rng.f64());
        }
    }

    pub(crate) fn topic_count(&self) -> usize {
        self.topics.len()
    }

    pub(crate) fn grow(&mut self, days: f64) {
        for log in self.topics.iter_mut().flatten() {
            log.bytes += log.bytes_per_day * days;
            self.written += 3.0 * log.bytes_per_day * days;
        }
    }

    /// The share of the fullest live disk that is used, with these moves copied and nothing yet deleted.
    pub(crate) fn fullest(&self, moves: &[Reassignment]) -> f64 {
        let mut used = vec![0.0; self.brokers as usize + 1];
        for log in self.topics.iter().flatten() {
            log.brokers.iter().for_each(|&id| used[id as usize] += log.bytes);
        }
        for entry in moves {
            let log = &self.topics[topic_number(entry)][entry.name.partition as usize];
            self.arrivals(entry).iter().for_each(|id| used[id.0 as usize] += log.bytes);
        }
        (1..=self.brokers)
            .filter(|id| !self.down.contains(id))
            .map(|id| used[id as usize] / CAPACITY)
            .fold(0.0, f64::max)
    }

    pub(crate) fn arrivals(&self, entry: &Reassignment) -> Vec<BrokerId> {
        let log = &self.topics[topic_number(entry)][entry.name.partition as usize];
        entry.replicas.iter().copied().filter(|id| !log.brokers.contains(&id.0)).collect()
    }

    /// Returns the brokers that the partition leaves.
    pub(crate) fn reassign(&mut self, entry: &Reassignment) -> Vec<BrokerId> {
        let log = &mut self.topics[topic_number(entry)][entry.name.partition as usize];
        let old = std::mem::replace(&mut log.brokers, entry.replicas.iter().map(|id| id.0).collect());
        old.into_iter().map(BrokerId).filter(|id| !entry.replicas.contains(id)).collect()
    }

    pub(crate) fn is_empty(&self, broker: i32) -> bool {
        self.topics.iter().flatten().all(|log| !log.brokers.contains(&broker))
    }

    /// Sizes waver by up to 2%, as segments roll and expire.
    pub(crate) fn snapshot(&mut self) -> Snapshot {
        let racks: Vec<&str> = RACKS.into_iter().cycle().take(self.brokers as usize).collect();
        let mut sketch = Sketch::brokers(&racks, CAPACITY as u64);
        for (number, logs) in self.topics.iter().enumerate() {
            let name = number.to_string();
            for log in logs {
                sketch = sketch.partition(&name, &log.brokers, (log.bytes * (1.0 - 0.02 * self.rng.f64())) as u64);
                if let Some(pace) = self.paces.get(number) {
                    let rate = (log.writes * pace * (0.9 + 0.2 * self.rng.f64())) as u64;
                    sketch = sketch.busy(&name, rate, 2 * rate);
                }
            }
        }
        let mut all_up = sketch.build();
        for topic in all_up.topics.iter_mut().take(self.paces.len()) {
            topic.keeping = Some(Keeping { ms: Some(1000), ..Keeping::default() });
        }
        if self.down.is_empty() { all_up } else { without(&all_up, &self.down) }
    }
}

fn topic_number(entry: &Reassignment) -> usize {
    entry.name.topic.parse().unwrap()
}
