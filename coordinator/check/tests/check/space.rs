//! Rule 5, and the figures of a verdict.

use ballast_check::Severity::Error;
use ballast_check::Standing;
use ballast_model::{Bytes, DeletedFiles, Pool};

use super::*;

/// Before, peak and after, of the disk at this position.
fn figures(verdict: &Verdict, disk: usize) -> (u64, u64, u64) {
    let disk = &verdict.disks[disk];
    (disk.before_bytes.0, disk.peak_bytes.0, disk.after_bytes.0)
}

#[test]
fn a_copy_may_reach_the_hard_limit_but_not_pass_it() {
    let entries = [entry("t-0", &[1, 5])];
    assert_kept(&cluster().other(5, 0, 800).build(), &entries);
    let snapshot = cluster().other(5, 0, 801).build();
    assert_broken(&snapshot, &entries, Rule::HardLimit, Error);
    let finding = &judge(&snapshot, &entries).findings[0];
    assert_eq!(finding.partition.as_ref(), Some(&entries[0].name));
    assert_eq!(
        finding.message,
        "copying t-0 (100 B) would fill broker 5 /data/0 to 90.1%, 1 B past the hard limit of 90.0%; \
         choose another target, or free space there first"
    );
}

#[test]
fn a_disk_past_the_limit_may_give() {
    assert_kept(&cluster().other(2, 0, 890).build(), &[entry("t-0", &[1, 5])]);
}

#[test]
fn a_source_makes_room_only_for_a_later_wave() {
    let snapshot = cluster().partition("u", &[1, 5], 100).other(5, 0, 750).build();
    let (out, into) = (entry("u-0", &[1, 3]), entry("t-0", &[1, 5]));
    assert_broken(&snapshot, &[out.clone(), into.clone()], Rule::HardLimit, Error);
    let in_waves = |waves| check(&snapshot, &own(waves), &Options::default());
    assert_eq!(rules(&in_waves(vec![vec![into.clone()], vec![out.clone()]])), [Rule::HardLimit]);
    let verdict = in_waves(vec![vec![out], vec![into]]);
    assert_eq!(verdict.findings, []);
    assert_eq!(figures(&verdict, 4), (850, 850, 850));
    assert_eq!(verdict.copies.iter().map(|copy| copy.wave).collect::<Vec<_>>(), [1, 2]);
}

#[test]
fn a_new_replica_is_as_large_as_the_leaders_log_and_frees_its_own_size() {
    let mut snapshot = cluster().build();
    first_partition(&mut snapshot).replicas[0].log_bytes = Some(Bytes(70));
    let verdict = judge(&snapshot, &[entry("t-0", &[1, 5])]);
    assert_eq!([figures(&verdict, 1), figures(&verdict, 4)], [(100, 100, 0), (0, 70, 70)]);
    assert_eq!(verdict.copied_bytes, Bytes(70));
}

#[test]
fn a_move_between_a_brokers_disks_copies_that_replica_and_uses_no_network() {
    let mut snapshot = cluster_with_two_disks().partition("s", &[1, 7], 100).build();
    first_partition(&mut snapshot).replicas[1].log_bytes = Some(Bytes(60));
    let verdict = judge(&snapshot, &[entry_into("s-0", &[1, 7], "/data/1")]);
    assert_eq!([figures(&verdict, 6), figures(&verdict, 7)], [(100, 100, 0), (0, 60, 60)]);
    assert!(verdict.copies.iter().all(|copy| copy.is_local()) && verdict.copied_bytes == Bytes(60));
}

#[test]
fn the_leader_sends_and_not_the_replica_that_leaves() {
    let snapshot = cluster().partition("u", &[1, 3], 50).build();
    let verdict = judge(&snapshot, &[entry("t-0", &[1, 5]), entry("u-0", &[1, 6])]);
    assert!(verdict.copies.iter().all(|copy| copy.sender == Some(BrokerId(1))) && verdict.copied_bytes == Bytes(150));
    let copy = &verdict.copies[1];
    assert_eq!(format!("{} to {}", copy.from.as_ref().unwrap(), copy.to), "broker 3 /data/0 to broker 6 /data/0");
}

#[test]
fn a_move_in_flight_counts_on_both_disks_for_the_limit_and_as_done_for_the_balance() {
    let mut snapshot = cluster().partition("u", &[1, 3], 50).other(2, 0, 760).other(5, 0, 760).build();
    start_moving(&mut snapshot);
    assert_broken(&snapshot, &[entry("u-0", &[1, 2])], Rule::HardLimit, Error);
    assert_broken(&snapshot, &[entry("u-0", &[1, 5])], Rule::HardLimit, Error);
    let verdict = judge(&snapshot, &[]);
    assert_eq!([figures(&verdict, 1), figures(&verdict, 4)], [(860, 860, 760), (790, 860, 860)]);
}

#[test]
fn turning_a_move_in_flight_around_frees_each_replica_once() {
    let mut snapshot = cluster().other(2, 0, 200).other(5, 0, 200).build();
    start_moving(&mut snapshot);
    let after = |brokers| {
        let verdict = judge(&snapshot, &[entry("t-0", brokers)]);
        [1, 2, 4].map(|disk| figures(&verdict, disk).2)
    };
    assert_eq!(after(&[1, 3]), [200, 100, 200]);
    assert_eq!(after(&[1, 2]), [300, 0, 200]);
}

#[test]
fn dropping_a_replica_that_its_broker_has_not_yet_created_leaves_nothing_there() {
    let mut snapshot = cluster().build();
    start_moving(&mut snapshot);
    first_partition(&mut snapshot).replicas[1] = ballast_model::Replica::on(BrokerId(5));
    assert_eq!(figures(&judge(&snapshot, &[entry("t-0", &[1, 3])]), 4), (30, 130, 30));
}

#[test]
fn a_copy_with_no_named_dir_must_fit_on_each_disk_that_kafka_could_pick() {
    for full in [0, 1] {
        let mut snapshot = cluster_with_two_disks().other(7, full, 850).build();
        let verdict = judge(&snapshot, &[entry("t-0", &[1, 7])]);
        assert_eq!(rules(&verdict), [Rule::HardLimit, Rule::UnnamedLogDir]);
        assert!(verdict.disks[6].worst_case && verdict.disks[7].worst_case);
        assert_eq!(verdict.copied_bytes, Bytes(100));

        let disk = &mut snapshot.brokers[6].disks[full];
        disk.cordoned_dirs = disk.log_dirs.clone();
        assert_eq!(rules(&judge(&snapshot, &[entry("t-0", &[1, 7])])), [Rule::UnnamedLogDir]);
    }
}

#[test]
fn a_copy_of_unknown_size_cannot_be_shown_to_fit() {
    let mut snapshot = cluster().build();
    first_partition(&mut snapshot).replicas[0].bytes = None;
    assert_broken(&snapshot, &[entry("t-0", &[1, 5])], Rule::UnmeasuredCopy, Error);
}

fn pooled(sketch: Sketch, disks: &[(usize, usize)], used: u64) -> Snapshot {
    let mut snapshot = sketch.build();
    for &(broker, disk) in disks {
        let pool = Pool { id: "shared".to_owned(), capacity_bytes: Bytes(1000), used_bytes: Bytes(used) };
        snapshot.brokers[broker - 1].disks[disk].pool = Some(pool);
    }
    snapshot
}

#[test]
fn a_pool_takes_every_copy_onto_its_members_and_gets_nothing_back() {
    let snapshot = |used| pooled(cluster().partition("u", &[1, 3], 50), &[(2, 0), (5, 0), (6, 0)], used);
    let plan = own(vec![vec![entry("t-0", &[1, 5])], vec![entry("u-0", &[1, 6])]]);
    assert_eq!(check(&snapshot(750), &plan, &Options::default()).findings, []);
    assert_eq!(rules(&check(&snapshot(751), &plan, &Options::default())), [Rule::HardLimit]);
}

#[test]
fn a_pool_counts_what_has_yet_to_arrive_on_its_members() {
    let found = |used| {
        let mut snapshot = pooled(cluster().partition("u", &[1, 3], 50), &[(5, 0), (6, 0)], used);
        start_moving(&mut snapshot);
        rules(&judge(&snapshot, &[entry("u-0", &[1, 6])]))
    };
    assert_eq!((found(780), found(781)), (vec![], vec![Rule::HardLimit]));
}

#[test]
fn a_copy_with_no_named_dir_enters_a_pool_once() {
    let snapshot = pooled(cluster_with_two_disks(), &[(7, 0), (7, 1)], 800);
    assert_eq!(rules(&judge(&snapshot, &[entry("t-0", &[1, 7])])), [Rule::UnnamedLogDir]);
}

#[test]
fn a_verdict_says_where_each_disk_ends() {
    let sketch = Sketch::brokers(&["", "", ""], 1000).partition("t", &[1, 2], 200).other(2, 0, 200);
    let snapshot = sketch.build();
    let standings = |verdict: &Verdict| verdict.disks.iter().map(|disk| disk.standing).collect::<Vec<_>>();
    let idle = judge(&snapshot, &[]);
    assert_eq!(standings(&idle), [Standing::Settled, Standing::Above, Standing::Below]);
    assert_eq!((idle.is_settled(), idle.floor_bytes), (false, Bytes(150)));
    assert!(judge(&snapshot, &[entry("t-0", &[1, 3])]).is_settled());
    let alone = judge_with(&snapshot, &[], &Options { exclude_brokers: ids(&[2, 3]), ..Options::default() });
    assert_eq!(standings(&alone), [Standing::Settled, Standing::Excluded, Standing::Excluded]);
    assert!(alone.is_settled());
}

#[test]
fn absurd_sizes_do_not_overflow() {
    let snapshot = Sketch::brokers(&["", "", ""], u64::MAX).partition("t", &[1, 2], u64::MAX).other(3, 0, 9).build();
    assert_broken(&snapshot, &[entry("t-0", &[1, 3])], Rule::HardLimit, Error);
}

#[test]
fn space_that_is_about_to_be_freed_is_no_room_yet() {
    let entries = [entry("t-0", &[1, 5])];
    assert_broken(&cluster().deleting(5, 0, 801).build(), &entries, Rule::HardLimit, Error);
    assert_eq!(figures(&judge(&cluster().deleting(5, 0, 800).build(), &entries), 4), (800, 900, 100));
}

#[test]
fn the_deleted_files_of_a_replica_that_moves_are_freed_once() {
    let mut snapshot = cluster().other(2, 0, 500).build();
    first_partition(&mut snapshot).replicas[1].freeing_bytes = Bytes(30);
    snapshot.brokers[1].disks[0].deleted_files = Some(DeletedFiles { bytes: Bytes(30), freeing_bytes: Bytes(30) });
    assert_eq!(figures(&judge(&snapshot, &[entry("t-0", &[1, 5])]), 1), (600, 600, 500));
}

#[test]
fn a_wave_needs_room_for_the_cleaner_of_its_largest_compacted_copy_but_only_for_a_while() {
    let sketch = |other| cluster().partition("t", &[1, 2], 40).compacted("t").other(5, 0, other).build();
    let entries = [entry("t-1", &[1, 5]), entry("t-0", &[1, 5])];
    let on_two = |other| judge(&sketch(other), &entries);
    let verdict = on_two(660);
    assert_eq!((rules(&verdict), figures(&verdict, 4), verdict.copied_bytes), (vec![], (660, 900, 800), Bytes(140)));
    assert_eq!(
        on_two(661).findings[0].message,
        "copying t-1 and 1 more (140 B) would fill broker 5 /data/0 to 90.1%, 1 B past the hard limit of 90.0%, \
         counting 100 B that the log cleaner may need to compact t-0 again; choose another target, or free space there \
         first"
    );
}

#[test]
fn the_cleaners_room_is_free_again_for_the_next_wave() {
    let snapshot = cluster().compacted("t").partition("u", &[1, 2], 100).other(5, 0, 700).build();
    let (compacted, plain) = (entry("t-0", &[1, 5]), entry("u-0", &[1, 5]));
    let in_waves = |waves| rules(&check(&snapshot, &own(waves), &Options::default()));
    assert_eq!(in_waves(vec![vec![compacted.clone(), plain.clone()]]), [Rule::HardLimit]);
    assert_eq!(in_waves(vec![vec![compacted], vec![plain]]), []);
}

#[test]
fn a_pool_needs_room_for_the_cleaner_too() {
    let in_pool = |used| {
        let mut snapshot = cluster().compacted("t").build();
        let pool = Pool { id: "shared".to_owned(), capacity_bytes: Bytes(1000), used_bytes: Bytes(used) };
        snapshot.brokers[4].disks[0].pool = Some(pool);
        rules(&judge(&snapshot, &[entry("t-0", &[1, 5])]))
    };
    assert_eq!((in_pool(700), in_pool(701)), (vec![], vec![Rule::HardLimit]));
}
