//! What replicas and disks will hold, by their rates and their topics' retention.

#![cfg(test)]

use std::time::Duration;

use ballast_model::{
    BrokerId, Bytes, DiskIndex, DiskTable, Forecast, Growth, Keeping, Partition, Pool, Rate, Shift, Snapshot, Writes,
};
use ballast_test_support::Sketch;

const HOUR: Duration = Duration::from_secs(3600);

/// Brokers 1 and 2 hold 1,000 of their 10,000 bytes in `t-0`, which is written at 10 a second.
fn written(keeping: Option<Keeping>) -> Snapshot {
    let mut snapshot = Sketch::brokers(&["a", "b", "c"], 10_000).partition("t", &[1, 2], 1000).build();
    snapshot.topics[0].keeping = keeping;
    snapshot.topics[0].partitions[0].writes = Some(Box::new(Writes { rate: Rate(10), ..Writes::default() }));
    snapshot
}

fn keeping(ms: Option<u64>, bytes: Option<u64>) -> Keeping {
    Keeping { ms, bytes: bytes.map(Bytes), segment_bytes: Bytes(500), ..Keeping::default() }
}

fn gain_in_an_hour(snapshot: &Snapshot) -> u64 {
    Growth::of(&snapshot.topics[0], &snapshot.topics[0].partitions[0]).unwrap().within(HOUR).0
}

fn seconds_until_full(snapshot: &Snapshot) -> Vec<Option<u64>> {
    let disks = DiskTable::new(snapshot);
    let forecast = Forecast::new(snapshot, &disks);
    disks.iter().map(|(index, _)| Some(forecast.time_until_full(&disks, index)?.as_secs())).collect()
}

#[test]
fn a_partition_levels_off_a_segment_and_six_minutes_of_writes_above_its_tighter_retention() {
    let gain = |keeping| gain_in_an_hour(&written(Some(keeping)));
    assert_eq!(gain(keeping(None, None)), 36_000);
    assert_eq!(gain(keeping(Some(300_000), None)), 2500 + 3600);
    assert_eq!(gain(keeping(Some(300_000), Some(2000))), 1500 + 3600);
    assert_eq!(gain(Keeping { segment_ms: Some(10_000), ..keeping(Some(300_000), None) }), 2100 + 3600);
}

#[test]
fn a_partition_above_its_level_rests_unless_it_has_long_grown_without_shrinking() {
    let gain = |size, unshrunk| {
        // Its level is 7,100, and two segments and the lag are 4,600.
        let mut snapshot = written(Some(keeping(Some(300_000), None)));
        let partition = &mut snapshot.topics[0].partitions[0];
        partition.replicas.iter_mut().for_each(|it| (it.bytes, it.log_bytes) = (Some(Bytes(size)), Some(Bytes(size))));
        partition.writes.as_mut().unwrap().unshrunk_bytes = Bytes(unshrunk);
        gain_in_an_hour(&snapshot)
    };
    assert_eq!([gain(20_000, 4600), gain(20_000, 4601)], [0, 36_000]);
    assert_eq!(gain(7200, 7200), 0, "a new partition is only just past its level");
}

#[test]
fn disks_that_share_their_free_space_fill_it_together() {
    let mut snapshot = written(None);
    assert_eq!(seconds_until_full(&snapshot), [Some(900), Some(900), None]);
    let pool = Pool { id: "shared".into(), capacity_bytes: Bytes(11_000), used_bytes: Bytes(2000) };
    snapshot.brokers[..2].iter_mut().for_each(|broker| broker.disks[0].pool = Some(pool.clone()));
    assert_eq!(seconds_until_full(&snapshot), [Some(450), Some(450), None]);
}

#[test]
fn a_retention_too_long_to_count_never_levels_off() {
    let snapshot = written(Some(keeping(Some(i64::MAX as u64), Some(u64::MAX))));
    assert_eq!(gain_in_an_hour(&snapshot), 36_000);
}

#[test]
fn only_a_compacted_partition_grows_by_its_net_rate() {
    for (compacted, gain) in [(true, 3600), (false, 36_000)] {
        let mut snapshot = written(Some(Keeping { compacted, ..keeping(None, None) }));
        snapshot.topics[0].partitions[0].writes.as_mut().unwrap().net_rate = Some(Rate(1));
        assert_eq!(gain_in_an_hour(&snapshot), gain);
    }
}

#[test]
fn a_disk_fills_unless_its_partitions_level_off_first() {
    assert_eq!(seconds_until_full(&written(None)), [Some(900), Some(900), None]);
    assert_eq!(seconds_until_full(&written(Some(keeping(None, Some(5000))))), [None; 3]);
}

#[test]
fn other_files_go_on_growing_after_the_partitions_have_levelled_off() {
    let mut snapshot = written(Some(keeping(None, Some(900))));
    snapshot.brokers[0].disks[0].other_growth = Some(Rate(1));
    assert_eq!(seconds_until_full(&snapshot), [Some(5000), None, None]);
}

#[test]
fn a_replica_that_is_leaving_does_not_fill_its_disk() {
    let mut snapshot = written(None);
    snapshot.topics[0].partitions[0].removing = vec![BrokerId(2)];
    assert_eq!(seconds_until_full(&snapshot), [Some(900), None, None]);
}

#[test]
fn an_idle_disk_is_told_from_one_without_rates() {
    let mut snapshot = written(None);
    snapshot.topics[0].partitions[0].writes = Some(Box::default());
    let forecast = Forecast::new(&snapshot, &DiskTable::new(&snapshot));
    assert_eq!([0, 2].map(|index| forecast.knows(DiskIndex(index))), [true, false]);
    assert_eq!(seconds_until_full(&snapshot), [None; 3]);
}

#[test]
fn each_move_takes_one_replicas_growth_along_though_others_grow_alike() {
    let mut snapshot = written(None);
    let first = snapshot.topics[0].partitions[0].clone();
    snapshot.topics[0].partitions.extend((1..3).map(|id| Partition { id, ..first.clone() }));
    let (from, to, growth) = (Some(DiskIndex(0)), Some(DiskIndex(2)), Growth { rate: Rate(10), most: None });
    let shift = Shift { from, to, freed: Bytes(1000), copied: Bytes(1000), growth };
    let forecast = Forecast::new(&snapshot, &DiskTable::new(&snapshot)).after(&[shift; 2]);
    assert_eq!([0, 1, 2].map(|disk| forecast.gain(DiskIndex(disk), HOUR).0), [36_000, 108_000, 72_000]);
}
