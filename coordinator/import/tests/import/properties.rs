//! What holds for every seed.

use ballast_model::{Broker, Bytes, Snapshot};
use fastrand::Rng;

use crate::dialects::Cluster;
use crate::import;

fn texts(cluster: &Cluster, rng: &mut Rng) -> [String; 3] {
    [cluster.topics_text(rng), cluster.log_dirs_text(rng), cluster.sheet_text(rng)]
}

#[test]
fn a_cluster_printed_in_any_dialect_reads_back_the_same() {
    let stated = |broker: &Broker| {
        let disks: Vec<_> = broker.disks.iter().map(|disk| (disk.log_dirs.clone(), disk.capacity_bytes)).collect();
        (broker.id, broker.rack.clone(), broker.alive, disks)
    };
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let cluster = Cluster::random(rng);
        let [topics, dirs, sheet] = texts(&cluster, rng);
        let snapshot = import(&topics, &dirs, &sheet, &[]).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_eq!(snapshot.topics, cluster.topics, "seed {seed}");
        assert!(snapshot.brokers.iter().map(stated).eq(cluster.brokers.iter().map(stated)), "seed {seed}");
        let used: Bytes = snapshot.brokers.iter().flat_map(|it| &it.disks).filter_map(|it| it.used_bytes).sum();
        let replicas = snapshot.partitions().flat_map(|(_, partition)| &partition.replicas);
        assert_eq!(used, replicas.flat_map(|it| [it.bytes, it.future_bytes]).flatten().sum(), "seed {seed}");
    }
}

#[test]
fn mangled_text_gives_a_valid_snapshot_or_a_printable_error() {
    let scraps =
        ["\n", "\t", ",", ":", "\"", "{", "}", "-", "ä", "\x1b", "Topic: ", "99999999999999999999", "\u{3000}"];
    let (mut read, mut refused) = (0, 0);
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let mut texts = texts(&Cluster::random(rng), rng);
        let text = &mut texts[seed as usize % 3];
        for _ in 0..rng.u8(1..4) {
            let start = text.floor_char_boundary(rng.usize(..=text.len()));
            let end = text.floor_char_boundary(start + [0, 1, 9, 99_999][rng.usize(..4)]);
            text.replace_range(start..end, if rng.bool() { "" } else { scraps[rng.usize(..scraps.len())] });
        }
        match import(&texts[0], &texts[1], &texts[2], &[]) {
            Ok(snapshot) => {
                assert_eq!(Snapshot::from_json(&serde_json::to_string(&snapshot).unwrap()).unwrap(), snapshot);
                read += 1;
            }
            Err(error) => {
                assert!(!error.contains(char::is_control), "seed {seed}: {error:?}");
                refused += 1;
            }
        }
    }
    assert!(read > 50 && refused > 500, "{read} read, {refused} refused");
}

#[test]
fn log_dirs_output_that_is_cut_off_never_makes_a_disk_look_emptier() {
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let [topics, dirs, _] = texts(&Cluster::random(rng), rng);
        let whole = import(&topics, &dirs, "", &[]).unwrap();
        let Ok(cut) = import(&topics, &dirs[..dirs.floor_char_boundary(rng.usize(..dirs.len()))], "", &[]) else {
            continue;
        };
        for broker in cut.brokers.iter().filter(|broker| !broker.disks.is_empty()) {
            assert_eq!(Some(broker), whole.broker(broker.id), "seed {seed}");
        }
    }
}
