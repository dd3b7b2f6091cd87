//! Seeded random clusters and options, with a little of everything that a real cluster can have.

use ballast_model::{BrokerId, Bytes, Goal, Keeping, Options, Partition, Percent, Pool, Snapshot};
use ballast_test_support::Sketch;
use fastrand::Rng;

use crate::support::{GB, start_move};

fn one_in(rng: &mut Rng, count: u32) -> bool {
    rng.u32(..count) == 0
}

pub(crate) fn pick<T: Copy>(rng: &mut Rng, values: &[T]) -> T {
    values[rng.usize(..values.len())]
}

/// A healthy cluster, unevenly filled.
pub(crate) fn healthy(rng: &mut Rng, brokers: usize, partitions: usize, most_replicas: usize) -> Snapshot {
    let racks = pick::<&[&str]>(rng, &[&[""], &[""], &["a", "b"], &["a", "b", "c"], &["a", "", "b", ""]]);
    let mut sketch = Sketch::default();
    let mut free: Vec<Vec<u64>> = Vec::new();
    for broker in 0..brokers {
        let disks = 1 + usize::from(one_in(rng, 4));
        free.push((0..disks).map(|_| pick(rng, &[600, 1000, 1000, 1000, 1500]) * GB).collect());
        sketch = sketch.broker(racks[broker % racks.len()], &free[broker]);
    }
    let replicas_on_average = (partitions * (1 + most_replicas) / 2) as u64;
    let typical = free.iter().flatten().sum::<u64>() / 100 * rng.u64(30..100) / replicas_on_average;
    for _ in 0..partitions {
        let size = rng.u64(typical / 10..2 * typical);
        let mut places: Vec<(i32, usize)> =
            (1..).zip(&free).map(|(broker, disks)| (broker, rng.usize(..disks.len()))).collect();
        places.retain(|&(broker, disk)| free[broker as usize - 1][disk] >= size);
        rng.shuffle(&mut places);
        places.truncate(rng.usize(1..=most_replicas));
        places.iter().for_each(|&(broker, disk)| free[broker as usize - 1][disk] -= size);
        if !places.is_empty() {
            sketch = sketch.partition_on(pick(rng, &["clicks", "logs-a", "logs-b", "orders"]), &places, size);
        }
    }
    let broker = rng.usize(..brokers);
    sketch.other(broker as i32 + 1, 0, rng.u64(..=free[broker][0] / 2)).build()
}

pub(crate) fn troubled(rng: &mut Rng, brokers: usize, partitions: usize) -> Snapshot {
    let mut snapshot = healthy(rng, brokers, partitions, 3);
    for partition in snapshot.topics.iter_mut().flat_map(|topic| &mut topic.partitions) {
        let stranger = BrokerId(rng.i32(1..=brokers as i32));
        let has_two_disks = |id: BrokerId| snapshot.brokers[id.0 as usize - 1].disks.len() > 1;
        trouble_partition(rng, partition, stranger, has_two_disks);
    }
    // The first broker is spared, so that some disk always counts.
    for broker in &mut snapshot.brokers[1..] {
        let first = broker.disks[0].log_dirs.clone();
        match rng.u32(..24) {
            0 => broker.alive = false,
            1 => broker.disks[0].cordoned_dirs = first,
            2 => broker.disks[0].offline_dirs = first,
            3 => broker.disks[0].capacity_bytes = None,
            4 => broker.disks[0].log_dirs.push("/data/0b".into()),
            5..8 => {
                let (capacity_bytes, used_bytes) = (Bytes(2000 * GB), Bytes(rng.u64(1200..1900) * GB));
                let pool = Pool { id: "shared".to_owned(), capacity_bytes, used_bytes };
                broker.disks.iter_mut().for_each(|disk| disk.pool = Some(pool.clone()));
            }
            _ => {}
        }
    }
    for topic in &mut snapshot.topics {
        topic.keeping = one_in(rng, 3).then(|| Keeping { compacted: true, ..Keeping::default() });
    }
    snapshot.validated().expect("a consistent cluster")
}

fn trouble_partition(
    rng: &mut Rng,
    partition: &mut Partition,
    stranger: BrokerId,
    has_two_disks: impl Fn(BrokerId) -> bool,
) {
    for replica in &mut partition.replicas {
        // Kafka's figure leaves out the indexes.
        replica.log_bytes = replica.bytes.map(|bytes| Bytes(bytes.0 - rng.u64(..=bytes.0 / 2000)));
    }
    let is_stranger = partition.replica(stranger).is_none();
    let last = partition.replicas.last_mut().expect("a replica");
    let broker = last.broker;
    match rng.u32(..40) {
        0 => (last.bytes, last.log_bytes) = (None, None),
        1 => last.log_dir = None,
        2 | 3 if has_two_disks(broker) && last.log_dir == Some("/data/0".into()) => {
            last.future_log_dir = Some("/data/1".into());
        }
        4 => partition.isr.truncate(1),
        5 => partition.leader = None,
        6..9 => partition.leader = Some(broker),
        9..12 if is_stranger => partition.elr = vec![stranger],
        12..15 if is_stranger => start_move(partition, broker, stranger),
        _ => {}
    }
}

pub(crate) fn goal(rng: &mut Rng) -> Goal {
    if one_in(rng, 4) {
        Goal::MaxUsed(Percent(pick(rng, &[60.0, 75.0, 85.0])))
    } else {
        Goal::Tolerance(Percent(pick(rng, &[2.0, 5.0, 5.0, 10.0, 20.0])))
    }
}

pub(crate) fn options(rng: &mut Rng, snapshot: &Snapshot) -> Options {
    let first_topic = snapshot.topics.first().map(|topic| format!("{}*", &topic.name[..1]));
    Options {
        retention: None,
        drain: Vec::new(),
        goal: goal(rng),
        hard_limit: Percent(pick(rng, &[80.0, 90.0, 90.0, 95.0])),
        move_leaders: rng.bool(),
        same_rack: one_in(rng, 4),
        max_bytes: one_in(rng, 6).then(|| Bytes(rng.u64(..600) * GB)),
        max_moves: one_in(rng, 6).then(|| rng.usize(..4)),
        include_topics: Vec::from_iter(first_topic.filter(|_| one_in(rng, 10))),
        exclude_topics: Vec::from_iter(one_in(rng, 6).then(|| "logs-?".to_owned())),
        exclude_brokers: Vec::from_iter(one_in(rng, 6).then_some(BrokerId(2))),
        ..Options::default()
    }
}

/// The same cluster with everything that has no order of its own listed in another.
pub(crate) fn shuffled(rng: &mut Rng, snapshot: &Snapshot) -> Snapshot {
    let mut snapshot = snapshot.clone();
    rng.shuffle(&mut snapshot.brokers);
    for broker in &mut snapshot.brokers {
        rng.shuffle(&mut broker.disks);
        broker.disks.iter_mut().for_each(|disk| rng.shuffle(&mut disk.log_dirs));
    }
    rng.shuffle(&mut snapshot.topics);
    for topic in &mut snapshot.topics {
        rng.shuffle(&mut topic.partitions);
        topic.partitions.iter_mut().for_each(|partition| rng.shuffle(&mut partition.isr));
    }
    snapshot.validated().expect("a consistent cluster")
}
