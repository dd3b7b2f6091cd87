//! Shared filesystems and `--capacity`.

use super::*;
use crate::{Capacity, apply_capacities};

/// Each disk's capacity and used bytes, and its pool's.
type Figures = Vec<((u64, u64), Option<(u64, u64)>)>;

fn figures(snapshot: &Snapshot) -> Figures {
    let disks = snapshot.brokers.iter().flat_map(|broker| &broker.disks).map(|disk| {
        let pool = disk.pool.as_ref().map(|pool| (pool.capacity_bytes.0, pool.used_bytes.0));
        ((disk.capacity_bytes.unwrap().0, disk.used_bytes.unwrap().0), pool)
    });
    disks.collect()
}

fn sized(mut snapshot: Snapshot, flags: &[&str]) -> Snapshot {
    let capacities: Vec<_> = flags.iter().map(|flag| flag.parse().unwrap()).collect();
    apply_capacities(&mut snapshot, &capacities).unwrap();
    snapshot
}

fn two_dirs(used: [u64; 2], logs: [u64; 2]) -> Figures {
    let dirs = vec![described("/d", used[0], &[("t-0", logs[0])]), described("/e", used[1], &[("u-0", logs[1])])];
    figures(&Observed::of(&[1], &[1]).live(1, "a", dirs).joined())
}

fn two_brokers(hosts: [&str; 2], logs: [u64; 2]) -> Observed {
    let dirs = |bytes| vec![described("/d", 6000, &[("t-0", bytes)])];
    Observed::of(&[1, 2], &[1, 2]).live(1, hosts[0], dirs(logs[0])).live(2, hosts[1], dirs(logs[1]))
}

fn with_agents(filesystems: [&str; 2]) -> Snapshot {
    let dirs = |filesystem, bytes| vec![scanned("/d", filesystem, 6000, &[("t-0", bytes)])];
    let observed = two_brokers(["a", "a"], [900, 2900]);
    observed.agent(1, dirs(filesystems[0], 1000)).agent(2, dirs(filesystems[1], 3000)).joined()
}

#[test]
fn brokers_on_one_filesystem_each_get_a_share() {
    let snapshot = with_agents(["x", "x"]);
    assert_eq!(figures(&snapshot), [((5000, 3000), None); 2]);
    assert_eq!(snapshot.brokers[0].disks[0].shared_with, ids(&[2]));
    assert_warns(&snapshot, "free nothing; --capacity");
    assert_eq!(figures(&with_agents(["x", "y"])), [((TOTAL, 6000), None); 2]);
}

#[test]
fn dirs_that_look_alike_are_pooled_until_their_logs_prove_them_one_disk() {
    let pooled = |used| vec![((TOTAL, used), Some((TOTAL, used))); 2];
    assert_eq!(two_dirs([0, 0], [0, 0]), pooled(0), "empty");
    assert_eq!(two_dirs([5000, 5000], [4900, 4900]), pooled(5000), "too much for one");
    assert_eq!(two_dirs([5000, 5000], [1000, 1000]), pooled(5000), "too little to tell");
    assert_eq!(two_dirs([5000, 5000], [4900, 50]), pooled(5000), "one explains it");
    assert_eq!(two_dirs([5000, 5010], [3000, 1900]), [((TOTAL, 5010), None)]);
    assert_eq!(two_dirs([5000, 5011], [3000, 1900]), [((TOTAL, 5000), None), ((TOTAL, 5011), None)]);
}

#[test]
fn brokers_on_one_host_are_pooled_if_their_logs_fit_on_one_filesystem() {
    let snapshot = two_brokers(["a", "a"], [1000, 3000]).joined();
    assert_eq!(figures(&snapshot), [((TOTAL, 6000), Some((TOTAL, 6000))); 2]);
    assert_warns(&snapshot, "brokers 1, 2 seem to share");
    for apart in [two_brokers(["a", "b"], [1000, 3000]), two_brokers(["a", "a"], [5900, 5900])] {
        assert_eq!(figures(&apart.joined()), [((TOTAL, 6000), None); 2]);
    }
}

#[test]
fn a_capacity_counts_own_bytes_and_no_more_free_space_than_there_is() {
    let pool = Some((8000, 4000));
    for snapshot in [with_agents(["x", "x"]), two_brokers(["a", "a"], [1000, 3000]).joined()] {
        let snapshot = sized(snapshot, &["2=3500B", "6000B"]);
        assert_eq!(figures(&snapshot), [((5000, 1000), pool), ((3500, 3000), pool)]);
        assert!(snapshot.warnings.len() == 1 && snapshot.warnings[0].ends_with("free nothing"));
    }
}

#[test]
fn a_second_capacity_replaces_the_first() {
    let again = sized(sized(with_agents(["x", "x"]), &["100B"]), &["6000B"]);
    assert_eq!(again, sized(with_agents(["x", "x"]), &["6000B"]));
}

#[test]
fn a_capacity_sizes_the_disks_of_an_old_kafka() {
    let dir = LogDirInfo { volume: None, ..described("/d", 0, &[("t-0", 700)]) };
    let snapshot = Observed::of(&[1], &[1]).live(1, "a", vec![dir]).joined();
    assert_warns(&snapshot, "run agents or give --capacity");
    let snapshot = sized(snapshot, &["500B"]);
    assert_eq!((figures(&snapshot), snapshot.warnings.len()), (vec![((500, 700), None)], 0));
}

#[test]
fn a_capacity_works_on_a_file_that_lacks_the_measurements() {
    let mut snapshot = two_brokers(["a", "b"], [1000, 3000]).joined();
    snapshot.brokers.iter_mut().for_each(|broker| broker.disks[0].measured = None);
    assert_eq!(figures(&sized(snapshot, &["1=9000B"])), [((5000, 1000), None), ((TOTAL, 6000), None)]);
}

#[test]
fn a_bad_capacity_is_refused() {
    for input in ["", "100", "0B", "x=1GB", "1="] {
        assert!(input.parse::<Capacity>().is_err(), "{input}");
    }
    let error = apply_capacities(&mut with_agents(["x", "y"]), &["7=1GB".parse().unwrap()]).unwrap_err();
    assert!(
        error.is_bad_input() && error.to_string().contains("broker 7, but the cluster has brokers 1, 2"),
        "{error}"
    );
}
