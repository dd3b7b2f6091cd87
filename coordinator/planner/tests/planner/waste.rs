//! Moves that a rebalance leaves out, since they change nothing or write far more than they free.

use ballast_model::{BrokerId, Bytes, Cause, Options, Snapshot};
use ballast_planner::{drain, move_replicas};
use ballast_test_support::Sketch;

use crate::jobs::draining;
use crate::support::{Fill, GB, brokers, max_used, move_leaders, names, partition_mut, rebalance};

const MB: u64 = 1 << 20;

/// Followers on broker 1, each of a topic of its own, led by broker 2.
fn with_small(sketch: Sketch, count: usize, bytes: u64) -> Sketch {
    (0..count).fold(sketch, |sketch, number| sketch.partition(&format!("small{number}"), &[2, 1], bytes))
}

#[test]
fn a_heap_of_tiny_or_empty_replicas_is_not_moved_off_a_disk_that_it_would_not_settle() {
    for bytes in [0, MB, 5 * MB] {
        let snapshot = with_small(brokers(&[""; 4]).each("giant", &[1], &[950]), 200, bytes).build();
        for options in [Options::default(), max_used(80.0, Options::default()), move_leaders()] {
            assert_eq!(rebalance(&snapshot, &options).moves(), [], "{bytes} bytes each");
        }
    }
}

#[test]
fn a_useful_move_gets_no_tail_of_dust() {
    for giant in [950, 850, 800] {
        let sketch = brokers(&[""; 4]).each("giant", &[1], &[giant]).each("useful", &[2, 1], &[20]);
        let outcome = rebalance(&with_small(sketch, 100, 5 * MB).build(), &max_used(80.0, Options::default()));
        assert_eq!(outcome.topics(), ["useful0"], "beside {giant} GB");
    }
}

#[test]
fn a_disk_below_the_band_is_not_sprinkled_with_dust() {
    let snapshot = with_small(brokers(&[""; 8]).others(&[500, 500, 500, 500, 500, 500, 500, 300]), 100, 5 * MB).build();
    let outcome = rebalance(&snapshot, &Options::default());
    assert_eq!((outcome.moves(), outcome.summary.shortfalls.len()), (vec![], 1));
}

#[test]
fn tiny_replicas_do_move_where_together_they_count() {
    let relief = max_used(80.0, Options::default());
    let many = with_small(brokers(&[""; 4]).others(&[950]), 200, 50 * MB).build();
    assert_eq!(rebalance(&many, &relief).summary.moves, 200);
    for (other_files, what) in [(900 * GB - 100 * MB, "the hard limit"), (805 * GB - 100 * MB, "settled")] {
        let snapshot = with_small(brokers(&[""; 4]).other(1, 0, other_files), 3, 90 * MB).build();
        assert_eq!(rebalance(&snapshot, &relief).summary.moves, 2, "{what}");
    }
}

#[test]
fn near_equals_are_not_swapped_for_a_sliver() {
    let sketch = brokers(&["", ""]).partition("a", &[1], 50 * GB + 900 * MB).partition("b", &[2], 50 * GB);
    assert_eq!(rebalance(&sketch.others(&[780, 749]).build(), &max_used(80.0, move_leaders())).moves(), []);
}

#[test]
fn a_budget_that_dust_would_use_up_goes_to_the_next_disk() {
    let sketch = brokers(&[""; 5]).each("useful", &[2, 3], &[30, 30, 30]).others(&[950, 0, 800]);
    let options = Options { max_moves: Some(2), ..max_used(80.0, Options::default()) };
    let outcome = rebalance(&with_small(sketch, 50, MB).build(), &options);
    assert_eq!(outcome.moves().iter().map(|&(from, _, size)| (from, size)).collect::<Vec<_>>(), [(3, 30); 2]);
}

/// Broker 2 is at 85%, with a follower whose leader on broker 1 has this many bytes.
fn follower_of(sketch: Sketch, follower: u64, leader: u64) -> Snapshot {
    let mut snapshot = sketch.partition("t", &[1, 2], follower).other(1, 0, leader).other(2, 0, 850 * GB).build();
    partition_mut(&mut snapshot, "t").replicas[0].bytes = Some(Bytes(leader));
    snapshot
}

#[test]
fn a_small_follower_of_a_bloated_leader_stays_and_the_plan_says_why() {
    let plan =
        |leader| rebalance(&follower_of(brokers(&[""; 3]), 10 * GB, leader), &max_used(80.0, Options::default()));
    assert_eq!(plan(30 * GB).moves(), [(2, 3, 30)]);
    assert_eq!(plan(31 * GB).moves(), []);

    let sketch = brokers(&[""; 3]).each("t", &[1, 2], &[100]).others(&[400, 80]);
    let mut snapshot = sketch.build();
    partition_mut(&mut snapshot, "t0").replicas[0].bytes = Some(Bytes(500 * GB));
    let (cause, words) = rebalance(&snapshot, &max_used(10.0, Options::default())).why(2);
    assert!(cause == Cause::Unhealthy && words.contains("followers of far larger leaders"), "{words}");
}

#[test]
fn near_empty_replicas_are_not_held_by_the_ratio() {
    let mut snapshot = with_small(brokers(&[""; 3]).others(&[950, 20]), 200, 10 * MB).build();
    snapshot.topics.iter_mut().for_each(|topic| topic.partitions[0].replicas[0].bytes = Some(Bytes(90 * MB)));
    assert_eq!(rebalance(&snapshot, &max_used(80.0, Options::default())).summary.moves, 200);
}

#[test]
fn such_a_follower_still_moves_within_its_broker_or_when_it_must() {
    let sketch = brokers(&[""]).broker("", &[1000 * GB; 2]).broker("", &[1000 * GB]);
    let with_two_disks = follower_of(sketch, 10 * GB, 300 * GB);
    assert_eq!(rebalance(&with_two_disks, &max_used(80.0, Options::default())).moves(), [(2, 2, 10)]);

    let snapshot = follower_of(brokers(&[""; 3]), 10 * GB, 300 * GB);
    let picked = move_replicas(&snapshot, &Options::default(), &names(&["t-0"]), BrokerId(2));
    for plan in [picked, drain(&snapshot, &draining(&[(2, None)]))] {
        assert_eq!(plan.unwrap().summary().unwrap().copied_bytes, Bytes(300 * GB));
    }
}
