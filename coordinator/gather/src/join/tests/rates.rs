use ballast_model::Rate;

use super::*;
use crate::apply_capacities;
use crate::report::{DirGrowth, SeenWrites};

/// Each broker's agent gives a rate, and that of old records. Broker 1 leads.
fn rate_of(seen: &[(Option<u64>, u64)], isr: &[i32]) -> Option<u64> {
    let mut observed = Observed::of(&[1, 2, 3], isr);
    for (id, &(rate, old)) in (1..).zip(seen) {
        let mut dir = scanned("/d", &format!("fs{id}"), 100, &[("t-0", 100)]);
        dir.folders[0].writes =
            Some(SeenWrites { rate: rate.map(Rate), old_records_rate: Rate(old), ..SeenWrites::default() });
        observed = observed.live(id, "host", vec![described("/d", 100, &[("t-0", 100)])]).agent(id, vec![dir]);
    }
    observed.joined().topics[0].partitions[0].writes.as_ref().map(|writes| writes.rate.0)
}

#[test]
fn a_rate_is_the_leaders_or_else_an_in_sync_followers() {
    assert_eq!(rate_of(&[(Some(5), 0), (Some(6), 0)], &[2, 1]), Some(5));
    assert_eq!(rate_of(&[(None, 0), (Some(6), 0), (Some(7), 0)], &[1, 3]), Some(7));
    assert_eq!(rate_of(&[(None, 0), (Some(6), 0)], &[1]), None);
}

#[test]
fn old_records_are_writes_only_if_every_in_sync_replica_gets_them() {
    assert_eq!(rate_of(&[(None, 900), (Some(6), 0)], &[1, 2]), Some(6), "the leader was copied a moment ago");
    assert_eq!(rate_of(&[(None, 900)], &[1]), None, "and has no sibling");
    assert_eq!(rate_of(&[(None, 900), (None, 800), (None, 9999)], &[1, 2]), Some(800));
}

fn growing(capacities: &[&str]) -> Observed {
    let growth = Some(DirGrowth { disk_net: -40, disk_outside: Rate(100), dir_net: 7, dir_other: Rate(1) });
    let dirs = ["/a", "/b"].map(|path| ScannedDir { growth, ..scanned(path, "fs", 100, &[]) });
    let described = vec![described("/a", 100, &[]), described("/b", 100, &[])];
    let observed = Observed::of(&[1], &[1]).live(1, "host", described).agent(1, dirs.into());
    Observed { capacities: capacities.iter().map(|size| size.parse().unwrap()).collect(), ..observed }
}

fn growth(snapshot: &Snapshot) -> (Option<i64>, Option<Rate>) {
    let disk = &snapshot.brokers[0].disks[0];
    (disk.net_growth, disk.other_growth)
}

#[test]
fn a_disk_grows_as_its_filesystem_does_and_under_a_quota_as_its_log_dirs_do() {
    assert_eq!(growth(&growing(&[]).joined()), (Some(-40), Some(Rate(102))));
    let observed = growing(&["1KiB"]);
    let mut snapshot = observed.joined();
    apply_capacities(&mut snapshot, &observed.capacities).unwrap();
    assert_eq!(growth(&snapshot), (Some(14), Some(Rate(2))));
}

#[test]
fn a_quota_given_to_a_saved_snapshot_drops_the_filesystems_growth() {
    let mut snapshot = growing(&[]).joined();
    apply_capacities(&mut snapshot, &["1KiB".parse().unwrap()]).unwrap();
    assert_eq!(growth(&snapshot), (None, None));
}

#[test]
fn another_brokers_replicas_on_a_shared_filesystem_are_no_other_growth() {
    let observed = growing(&[]).live(2, "host", vec![described("/c", 100, &[])]);
    let snapshot = observed.agent(2, vec![scanned("/c", "fs", 100, &[])]).joined();
    assert_eq!(growth(&snapshot), (Some(-20), Some(Rate(2))));
}
