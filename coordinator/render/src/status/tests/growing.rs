use ballast_model::{Keeping, Rate, Writes};

use super::*;

const MIB: u64 = 1 << 20;

fn write(snapshot: &mut Snapshot, topic: usize, partition: usize, mib_per_second: u64) -> &mut Writes {
    let writes = Writes { rate: Rate(mib_per_second * MIB), ..Writes::default() };
    snapshot.topics[topic].partitions[partition].writes.insert(Box::new(writes))
}

fn keeping() -> Keeping {
    Keeping { segment_bytes: Bytes::gib(1), ..Keeping::default() }
}

fn json(snapshot: &Snapshot) -> serde_json::Value {
    serde_json::to_value(status(snapshot)).unwrap()
}

#[test]
fn a_disk_whose_topics_level_off_in_time_is_never_full() {
    let mut snapshot = even();
    write(&mut snapshot, 0, 0, 1);
    assert_eq!(json(&snapshot)["disks"][0]["seconds_until_full"], 60 * 1024);
    assert!(status(&snapshot).text(Style::default()).contains("No move puts off the disks that are forecast to fill."));
    snapshot.topics[0].keeping = Some(Keeping { bytes: Some(Bytes::gib(50)), ..keeping() });
    let (json, text) = (json(&snapshot), status(&snapshot).text(Style::default()));
    assert!(json["disks"][0]["seconds_until_full"].is_null() && json["next_command"].is_null());
    assert_eq!(json["busiest_partitions"][0]["levels_off_at_bytes"], 51 * GIB + 360 * MIB);
    assert!(text.contains("Not full within a year: 3 disks.") && text.contains("Nothing needs to move"), "{text}");
}

#[test]
fn a_middling_disk_of_three_hundred_that_fills_soon_leads_the_list() {
    let fill = |sketch: Sketch, id: i32| sketch.partition("t", &[id], (400 + id as u64 / 10) * GIB);
    let mut snapshot = (1..=300).fold(Sketch::brokers(&["a"; 300], 1000 * GIB), fill).build();
    for partition in 0..300 {
        write(&mut snapshot, 0, partition, if partition == 149 { 100 } else { 1 });
    }
    let text = status(&snapshot).text(Style::default());
    assert!(text.lines().next().unwrap().ends_with("Forecast: broker 150 is full in 1h 39m."), "{text}");
    assert!(text.lines().skip_while(|line| !line.contains("gains")).nth(1).unwrap().contains(" 150 "), "{text}");
    assert!(text.contains("290 more disks that fill later"), "{text}");
}

#[test]
fn every_finding_about_growth_fits_in_80_columns() {
    let long = "payments.settlement.reconciliation.events.by-merchant.v2";
    let sketch = Sketch::brokers(&["a", "b", "c", "a"], 100 * GIB).partition("keys", &[1, 2], 20 * GIB);
    let mut snapshot = sketch.partition(long, &[3, 2], 10 * GIB).other(4, 0, 20 * GIB).build();
    snapshot.topics[0].keeping = Some(Keeping { compacted: true, ..keeping() });
    snapshot.topics[1].keeping = Some(Keeping { ms: Some(3_600_000), ..keeping() });
    snapshot.topics[1].partitions[0].replicas[1].bytes = Some(Bytes::gib(3));
    write(&mut snapshot, 0, 0, 1).unshrunk_bytes = Bytes::gib(18);
    write(&mut snapshot, 1, 0, 12).estimated = true;
    let text = status(&snapshot).text(Style::default());
    let growth = &text[text.find("Time until").unwrap()..text.find("What fills").unwrap()];
    assert_eq!(growth.lines().find(|line| line.len() > 80), None);
    insta::assert_snapshot!(growth);
}

#[test]
fn only_whole_replicas_that_differ_by_more_than_two_segments_are_compared() {
    let flagged = |gib: [u64; 2], change: fn(&mut ballast_model::Partition)| {
        let mut snapshot = Sketch::brokers(&["a", "b"], 100 * GIB).partition("t", &[1, 2], gib[0] * GIB).build();
        snapshot.topics[0].partitions[0].replicas[1].bytes = Some(Bytes::gib(gib[1]));
        change(&mut snapshot.topics[0].partitions[0]);
        status(&snapshot).found.oversized_replicas.first().map(|it| it.broker.0)
    };
    assert_eq!([[30, 10], [10, 30], [19, 10], [2, 0]].map(|gib| flagged(gib, |_| {})), [Some(1), Some(2), None, None]);
    assert_eq!(flagged([30, 10], |it| it.isr.truncate(1)), None);
    assert_eq!(flagged([10, 30], |it| it.isr.truncate(1)), None);
    assert_eq!(flagged([30, 10], |it| it.adding = vec![BrokerId(2)]), None);
}

#[test]
fn a_compacted_partition_is_flagged_only_once_the_cleaner_is_overdue_or_useless() {
    let is_flagged = |keeping: &Keeping, unshrunk_gib, net_mib: Option<u64>| {
        let mut snapshot = even();
        snapshot.topics[0].keeping = Some(keeping.clone());
        let writes = write(&mut snapshot, 0, 0, 10);
        (writes.unshrunk_bytes, writes.net_rate) = (Bytes::gib(unshrunk_gib), net_mib.map(|mib| Rate(mib * MIB)));
        !status(&snapshot).found.growing_compacted_partitions.is_empty()
    };
    let compacted = Keeping { compacted: true, ..keeping() };
    assert!(is_flagged(&compacted, 35, None) && is_flagged(&compacted, 1, Some(10)));
    assert!(!is_flagged(&compacted, 20, None) && !is_flagged(&compacted, 1, Some(2)));
    assert!(!is_flagged(&keeping(), 35, None) && !is_flagged(&Keeping { ms: Some(1), ..compacted }, 35, None));
}

#[test]
fn a_time_until_full_agrees_with_its_rate_or_says_why_not() {
    let mut snapshot = Sketch::brokers(&["a"], 100 * GIB).partition("t", &[1], GIB).partition("u", &[1], GIB).build();
    write(&mut snapshot, 0, 0, 1);
    write(&mut snapshot, 1, 0, 9);
    let disk = |snapshot: &Snapshot| json(snapshot)["disks"][0].take();
    assert_eq!(disk(&snapshot)["seconds_until_full"], (98 * 1024_u64).div_ceil(10));
    assert!(disk(&snapshot)["until_full_differs_by"].is_null());
    snapshot.topics[1].keeping = Some(Keeping { bytes: Some(Bytes::gib(10)), ..keeping() });
    assert_eq!(disk(&snapshot)["until_full_differs_by"], "retention");
    assert!(status(&snapshot).text(Style::default()).contains("* The gain slows before then"));
}

#[test]
fn a_partition_is_a_giant_only_if_it_is_far_above_its_topics_median_and_matters_to_its_disk() {
    let giants = |disk_gib: u64, sizes: &[u64]| {
        let add = |sketch: Sketch, gib: &u64| sketch.partition("t", &[1], gib * GIB);
        let snapshot = sizes.iter().fold(Sketch::brokers(&["a"], disk_gib * GIB), add).build();
        status(&snapshot).found.giant_partitions.iter().map(|it| it.partition).collect::<Vec<_>>()
    };
    assert_eq!([giants(1000, &[10, 60, 10, 90, 9]), giants(1000, &[1, 50])], [vec![3, 1], vec![1]]);
    for (disk_gib, sizes) in [(1000, &[10, 10, 49][..]), (1000, &[900]), (100, &[0, 0, 2]), (10_000, &[1, 1, 50])] {
        assert_eq!(giants(disk_gib, sizes), [0; 0], "{sizes:?}");
    }
}
