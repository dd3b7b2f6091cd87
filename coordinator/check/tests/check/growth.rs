//! What new writes do to a plan.

use ballast_check::check_with_limits;
use ballast_model::{Bytes, Keeping, MoveLimits, Rate, Writes};

use super::*;

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// Broker 2 follows each partition of `t`, and has `free` left of its 1000 GiB. Only `t-0` is written to.
fn written(sizes: &[u64], free: u64, rate: u64) -> Snapshot {
    let sketch = Sketch::brokers(&[""; 3], 1000 * GIB);
    let sketch = sizes.iter().fold(sketch, |sketch, size| sketch.partition("t", &[1, 2], size * GIB));
    let mut snapshot = sketch.other(2, 0, (1000 - free - sizes.iter().sum::<u64>()) * GIB).build();
    first_partition(&mut snapshot).writes = Some(Box::new(Writes { rate: Rate(rate * MIB), ..Writes::default() }));
    snapshot
}

fn at(throttle: u64) -> Options {
    Options { throttle: Rate(throttle * MIB), ..Options::default() }
}

fn warnings(snapshot: &Snapshot, entries: &[Reassignment], options: &Options) -> Vec<String> {
    let verdict = judge_with(snapshot, entries, options);
    assert!(!verdict.has_errors(), "{:?}", verdict.findings);
    verdict.warnings().map(|finding| finding.message.clone()).collect()
}

#[test]
fn a_partition_too_fast_for_the_throttle_is_warned_of_with_one_that_would_do() {
    let (snapshot, entries) = (written(&[1], 500, 30), [entry("t-0", &[1, 3])]);
    assert_eq!(rules(&judge_with(&snapshot, &entries, &at(50))), [Rule::OutrunsThrottle]);
    assert!(warnings(&snapshot, &entries, &at(50))[0].ends_with("may never end; give --throttle 120MiB/s"));
    assert_eq!(warnings(&snapshot, &entries, &at(120)), [""; 0]);
}

#[test]
fn a_disk_that_fills_before_its_move_ends_is_warned_of_with_a_throttle_that_would_do() {
    let (snapshot, entries) = (written(&[200], 10, 5), [entry("t-0", &[1, 3])]);
    let found = warnings(&snapshot, &entries, &at(50));
    assert_eq!(found.len(), 1);
    assert!(
        found[0].starts_with("broker 2 /data/0 is forecast to be full in about 34m 8s, before its moves"),
        "{found:?}"
    );
    assert!(found[0].contains("give --throttle 200MiB/s"), "{found:?}");
    assert_eq!(warnings(&snapshot, &entries, &at(200)), [""; 0]);
}

#[test]
fn a_disk_that_its_first_moves_relieve_in_time_is_not_warned_of() {
    let entries = [entry("t-0", &[1, 3]), entry("t-1", &[1, 3])];
    assert_eq!(warnings(&written(&[200, 50], 10, 5), &entries, &at(50)), [""; 0]);
}

#[test]
fn a_disk_that_no_throttle_can_save_is_told_so() {
    let found = warnings(&written(&[1], 1, 20), &[entry("t-0", &[1, 3])], &at(100));
    assert!(found[0].contains("no throttle is fast enough"), "{found:?}");
}

#[test]
fn deleting_is_advised_last_and_never_for_a_compacted_or_internal_topic() {
    let advice = |name: &str, compacted| {
        let mut snapshot = written(&[1], 1, 20);
        snapshot.topics[0].name = name.to_owned();
        snapshot.topics[0].keeping = Some(Keeping { compacted, ..Keeping::default() });
        warnings(&snapshot, &[entry(&format!("{name}-0"), &[1, 3])], &at(100)).remove(0)
    };
    let last_resort = "; as a last resort, lower the retention of topic t, which deletes its oldest records";
    assert!(advice("t", false).ends_with(&format!("enlarge the disk{last_resort}")));
    assert!(advice("t", true).ends_with("enlarge the disk"));
    assert!(advice("__consumer_offsets", false).ends_with("enlarge the disk"));
}

#[test]
fn a_horizon_warns_of_the_partitions_that_have_no_rate() {
    let options = Options { horizon_seconds: Some(1024), ..Options::default() };
    let verdict = judge_with(&written(&[1, 1, 1], 500, 2), &[entry("t-0", &[1, 3])], &options);
    assert_eq!(rules(&verdict), [Rule::UnknownRate]);
    assert!(verdict.findings[0].message.starts_with("t-1 and 1 more partition have no write rate"));
    assert_eq!(verdict.copied_bytes, Bytes::gib(1));
    let figures: Vec<_> =
        verdict.disks.iter().map(|it| (it.unmoved_bytes.unwrap().0 / GIB, it.after_bytes.0 / GIB)).collect();
    assert_eq!(figures, [(5, 5), (502, 499), (0, 3)]);
}

#[test]
fn with_a_horizon_a_small_fast_partition_is_taken_to_move_before_the_large_idle_ones() {
    let snapshot = written(&[5, 90, 90, 90, 90, 90, 90], 110, 20);
    let entries: Vec<_> = (0..7).map(|id| entry(&format!("t-{id}"), &[1, 3])).collect();
    let of_writes = |horizon_seconds| -> Vec<Rule> {
        let verdict = judge_with(&snapshot, &entries, &Options { horizon_seconds, ..at(50) });
        verdict.warnings_of_writes().map(|finding| finding.rule).collect()
    };
    assert_eq!((of_writes(None), of_writes(Some(7200))), (vec![Rule::FillsFirst], vec![]));
}

#[test]
fn space_is_taken_to_come_back_after_the_brokers_own_deletion_delay() {
    let (mut snapshot, entries) = (written(&[1], 1, 20), [entry("t-0", &[1, 3])]);
    assert_eq!(rules(&judge_with(&snapshot, &entries, &at(100))), [Rule::FillsFirst]);
    snapshot.brokers[1].deletion_delay_ms = Some(1000);
    assert_eq!(rules(&judge_with(&snapshot, &entries, &at(100))), []);
}

#[test]
fn the_warning_and_the_estimate_go_by_the_limits_of_the_run() {
    // These take over four hours together, and the disk lasts for two.
    let snapshot = written(&[60; 5], 110, 15);
    let plan = own(vec![(0..5).map(|id| entry(&format!("t-{id}"), &[1, 3])).collect()]);
    let with = |moves_per_broker, snapshot| {
        check_with_limits(snapshot, &plan, &at(50), MoveLimits { moves_per_broker, moves_in_cluster: None })
    };
    assert_eq!((rules(&with(None, &snapshot)), rules(&with(Some(1), &snapshot))), (vec![Rule::FillsFirst], vec![]));
    let empty = written(&[0; 5], 500, 0);
    assert_eq!((with(None, &empty).estimated_seconds, with(Some(1), &empty).estimated_seconds), (2, 9));
}

#[test]
fn a_new_order_takes_time_and_an_entry_that_is_in_place_takes_none() {
    let seconds = |brokers| judge(&cluster().build(), &[entry("t-0", brokers)]).estimated_seconds;
    assert_eq!((seconds(&[2, 1]), seconds(&[1, 2])), (2, 0));
}
