//! Small clusters in every kind of trouble, drawn from a seed.

use ballast_model::{BrokerId, Bytes, Keeping, Rate, Snapshot, Writes};
use ballast_test_support::Sketch;
use fastrand::Rng;

use super::GIB;

/// Each seed has one of these for certain, and the others by chance.
#[derive(Clone, Copy, PartialEq)]
enum Trouble {
    PiledLeaders,
    AllFull,
    Filling,
    DeadBroker,
    Giant,
    MixedRacks,
}

pub(super) fn cluster(seed: u64) -> Snapshot {
    use Trouble::*;
    let (rng, all) = (&mut Rng::with_seed(seed), [PiledLeaders, AllFull, Filling, DeadBroker, Giant, MixedRacks]);
    let troubles = all.into_iter().filter(|&it| it == all[seed as usize % all.len()] || rng.u8(..6) == 0);
    let troubles: Vec<_> = troubles.collect();
    let has = |trouble| troubles.contains(&trouble);
    let count = rng.i32(4..=6);
    let names: &[&str] =
        if has(MixedRacks) { &["a", "b", "", "c"] } else { [&[""][..], &["a", "b", "c"]][rng.usize(..2)] };
    let racks: Vec<_> = names.iter().copied().cycle().take(count as usize).collect();
    let mut sketch = Sketch::brokers(&racks, 1000 * GIB);
    for (topic, factor) in [("single", 1), ("pair", 2), ("compacted", 2)] {
        for _ in 0..rng.usize(2..=5) {
            let mut brokers: Vec<_> = (1..=count).collect();
            rng.shuffle(&mut brokers);
            if has(PiledLeaders) && (brokers[..factor].contains(&1) || rng.bool()) {
                brokers.sort_by_key(|&id| id != 1);
            }
            let size = if rng.u8(..5) == 0 { rng.u64(..1 << 20) } else { rng.u64(5..45) * GIB };
            sketch = sketch.partition(topic, &brokers[..factor], size);
        }
    }
    if has(Giant) {
        sketch = sketch.partition(["pair", "compacted"][rng.usize(..2)], &[rng.i32(2..=count), 1], 300 * GIB);
    }
    let mut snapshot = sketch.build();
    for (position, broker) in snapshot.brokers.iter_mut().enumerate() {
        let level = match position {
            0 => rng.u64(if has(Filling) { 850..960 } else { 902..995 }),
            _ if has(AllFull) => rng.u64(880..925),
            _ => rng.u64(300..800),
        };
        broker.disks[0].used_bytes = broker.disks[0].used_bytes.max(Some(Bytes::gib(level)));
    }
    for topic in &mut snapshot.topics {
        let compacted = topic.name == "compacted";
        topic.keeping = Some(Keeping { compacted, segment_bytes: Bytes::gib(1), ..Keeping::default() });
        topic.min_isr = Some(1);
        for partition in topic.partitions.iter_mut().filter(|_| has(Filling)) {
            partition.writes = Some(Box::new(Writes { rate: Rate(rng.u64(..3) << 20), ..Writes::default() }));
        }
    }
    if has(DeadBroker) {
        (0..rng.i32(1..=2)).for_each(|before| kill(&mut snapshot, BrokerId(count - before)));
    }
    snapshot
}

pub(crate) fn kill(snapshot: &mut Snapshot, id: BrokerId) {
    let broker = &mut snapshot.brokers[id.0 as usize - 1];
    (broker.alive, broker.disks) = (false, Vec::new());
    for partition in snapshot.topics.iter_mut().flat_map(|topic| &mut topic.partitions) {
        partition.isr.retain(|&other| other != id);
        partition.leader = partition.isr.first().copied();
        for replica in partition.replicas.iter_mut().filter(|replica| replica.broker == id) {
            (replica.log_dir, replica.bytes) = (None, None);
        }
    }
}
