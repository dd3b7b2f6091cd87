//! Seeded clusters of the shapes that rebalancing meets in practice.

use ballast_model::{Bytes, Goal, Partition, Percent, Snapshot, Topic};
use ballast_test_support::Sketch;
use fastrand::Rng;

const RACKS: [&str; 3] = ["a", "b", "c"];
const TIB: u64 = 1 << 40;
/// No disk starts fuller than this. What would not fit goes to another broker of its rack.
const FULLEST_START: f64 = 0.97;
const PARTITIONS_IN_A_TOPIC: [usize; 6] = [1, 3, 6, 12, 24, 48];

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub name: &'static str,
    pub goal: Goal,
    /// A multiple of the racks. Every partition has one replica in each rack.
    brokers: usize,
    /// How many more have just joined.
    empty_brokers: usize,
    /// The disks' sizes in TiB, for each kind of broker. Every rack gets the kinds in turn.
    disks: &'static [&'static [u64]],
    partitions: usize,
    /// The share of all capacity that is used, leaving aside the empty brokers.
    fill: f64,
    /// A disk draws replicas at a rate within this share of the average, whatever its size.
    skew: f64,
    /// Topics' partition sizes span this many powers of ten.
    decades: f64,
}

const SKEWED: Shape = Shape {
    name: "skewed",
    goal: Goal::Tolerance(Percent(5.0)),
    brokers: 12,
    empty_brokers: 0,
    disks: &[&[4]],
    partitions: 1000,
    fill: 0.6,
    skew: 0.45,
    decades: 3.0,
};

pub(crate) const SHAPES: [Shape; 10] = [
    SKEWED,
    Shape { name: "relief", goal: Goal::MaxUsed(Percent(75.0)), ..SKEWED },
    Shape { name: "scale-out", empty_brokers: 6, fill: 0.75, skew: 0.1, ..SKEWED },
    Shape { name: "mixed-disks", disks: &[&[4], &[8], &[6]], brokers: 18, fill: 0.55, skew: 0.1, ..SKEWED },
    Shape { name: "several-disks", disks: &[&[2; 4]], partitions: 2000, ..SKEWED },
    Shape { name: "lumpy", partitions: 120, decades: 2.0, ..SKEWED },
    Shape { name: "nearly-full", fill: 0.86, skew: 0.2, ..SKEWED },
    Shape { name: "30k", brokers: 30, partitions: 10_000, ..SKEWED },
    Shape { name: "300k", brokers: 99, partitions: 100_000, ..SKEWED },
    Shape { name: "3m", brokers: 300, partitions: 1_000_000, ..SKEWED },
];

struct Slot {
    broker: i32,
    disk: usize,
    draw: f64,
    free: u64,
}

impl Shape {
    pub(crate) fn goal_flag(&self) -> String {
        match self.goal {
            Goal::Tolerance(points) => format!("--tolerance={}", points.0),
            Goal::MaxUsed(most) => format!("--max-used={}", most.0),
        }
    }

    pub(crate) fn generate(&self, seed: u64) -> Snapshot {
        let mut rng = Rng::with_seed(seed);
        let mut sketch = Sketch::default();
        let mut racks: [Vec<Slot>; RACKS.len()] = Default::default();
        let mut capacity = 0;
        for broker in 0..self.brokers + self.empty_brokers {
            let (rack, kind) = (broker % RACKS.len(), broker / RACKS.len() % self.disks.len());
            let sizes: Vec<u64> = self.disks[kind].iter().map(|size| size * TIB).collect();
            sketch = sketch.broker(RACKS[rack], &sizes);
            for (disk, &size) in sizes.iter().enumerate().filter(|_| broker < self.brokers) {
                let (draw, free) = (1.0 + self.skew * (2.0 * rng.f64() - 1.0), (FULLEST_START * size as f64) as u64);
                racks[rack].push(Slot { broker: broker as i32 + 1, disk, draw, free });
                capacity += size;
            }
        }
        let partitions = self.partition_sizes(&mut rng);
        let scale =
            self.fill * capacity as f64 / RACKS.len() as f64 / partitions.iter().map(|part| part.1).sum::<f64>();
        let mut topics = Vec::new();
        for (topic, size) in partitions {
            let size = (size * scale) as u64;
            let mut places: Vec<_> = racks.iter_mut().filter_map(|slots| place(&mut rng, slots, size)).collect();
            rng.shuffle(&mut places);
            if !places.is_empty() {
                sketch = sketch.partition_on("all", &places, size);
                topics.push(topic);
            }
        }
        with_indexes(&mut rng, split_into(&topics, sketch.build()))
    }

    /// Each partition's topic and relative size. Partitions of one topic are alike, but not equal.
    fn partition_sizes(&self, rng: &mut Rng) -> Vec<(usize, f64)> {
        let mut sizes = Vec::new();
        for topic in 0.. {
            let count = PARTITIONS_IN_A_TOPIC[rng.usize(..PARTITIONS_IN_A_TOPIC.len())];
            let typical = 10_f64.powf(self.decades * rng.f64());
            sizes.extend((0..count).map(|_| (topic, typical * (0.7 + 0.6 * rng.f64()))));
            if sizes.len() >= self.partitions {
                break;
            }
        }
        sizes.truncate(self.partitions);
        sizes
    }
}

fn place(rng: &mut Rng, slots: &mut [Slot], size: u64) -> Option<(i32, usize)> {
    let mut ticket = rng.f64() * slots.iter().map(|slot| slot.draw).sum::<f64>();
    let drawn = slots.iter().position(|slot| {
        ticket -= slot.draw;
        ticket <= 0.0
    });
    let fitting = drawn.filter(|&drawn| slots[drawn].free >= size);
    let slot = &mut slots[fitting.or_else(|| (0..slots.len()).max_by_key(|&slot| slots[slot].free))?];
    slot.free = slot.free.checked_sub(size)?;
    Some((slot.broker, slot.disk))
}

/// Deals the partitions of a snapshot's one topic out to these. A sketch is slow with tens of thousands of topics.
fn split_into(topics: &[usize], mut snapshot: Snapshot) -> Snapshot {
    let mut partitions = snapshot.topics.remove(0).partitions.into_iter();
    let topic = |run: &[usize]| Topic {
        name: format!("topic-{:06}", run[0]),
        partitions: (0..run.len() as i32).zip(&mut partitions).map(|(id, rest)| Partition { id, ..rest }).collect(),
        ..Topic::default()
    };
    snapshot.topics = topics.chunk_by(|a, b| a == b).map(topic).collect();
    snapshot
}

/// A little of each replica is indexes, which a move frees but does not copy.
fn with_indexes(rng: &mut Rng, mut snapshot: Snapshot) -> Snapshot {
    let partitions = snapshot.topics.iter_mut().flat_map(|topic| &mut topic.partitions);
    for replica in partitions.flat_map(|partition| &mut partition.replicas) {
        replica.log_bytes = replica.bytes.map(|bytes| Bytes(bytes.0 - rng.u64(..=bytes.0 / 1000)));
    }
    snapshot
}
