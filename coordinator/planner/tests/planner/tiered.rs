//! Tiered partitions, whose copies may be much smaller than the replicas that they grow into.

use ballast_check::{Rule, check};
use ballast_model::{BrokerId, Bytes, Options, Plan, Reassignment, Snapshot, TopicPartition};
use ballast_test_support::Sketch;

use crate::support::{Fill, GB, brokers, max_used, move_leaders, partition_mut, rebalance};

/// Broker 1 is 100 GB above 80%. Of `t`, nine tenths are uploaded.
fn one_tiered_among_others() -> Sketch {
    let sketch = brokers(&["", ""]).each("plain", &[1], &[100, 101, 105, 110]).others(&[334]);
    sketch.partition("t", &[1], 150 * GB).tiered("t", 90)
}

#[test]
fn a_larger_tiered_replica_is_moved_only_where_it_fetches_less() {
    let options = max_used(80.0, move_leaders());
    assert_eq!(rebalance(&one_tiered_among_others().build(), &options).moves(), [(1, 2, 100)]);

    let mut snapshot = one_tiered_among_others().skipping_uploaded().build();
    let outcome = rebalance(&snapshot, &options);
    assert_eq!((outcome.moves(), outcome.after()), (vec![(1, 2, 15)], vec![750, 150]));

    // While the leader has offset 0, a follower fetches from there.
    partition_mut(&mut snapshot, "t").tier.as_mut().unwrap().local_start_offset = 0;
    assert_eq!(rebalance(&snapshot, &options).moves(), [(1, 2, 100)]);
}

fn breaks_the_limit(snapshot: &Snapshot, topic: &str, replicas: &[i32]) -> bool {
    let replicas = replicas.iter().copied().map(BrokerId).collect();
    let plan =
        Plan { waves: vec![vec![Reassignment::to_brokers(TopicPartition::new(topic, 0), replicas)]], info: None };
    check(snapshot, &plan, &Options::default()).findings.iter().any(|finding| finding.rule == Rule::HardLimit)
}

#[test]
fn the_hard_limit_holds_at_the_grown_size() {
    let with = |other| one_tiered_among_others().other(2, 0, other * GB).skipping_uploaded().build();
    assert_eq!([700, 800].map(|other| breaks_the_limit(&with(other), "t", &[2])), [false, true]);
}

/// `t` has 400 GB on broker 1, and as yet 10 GB on broker 2.
fn just_moved(replicas: &[i32]) -> Snapshot {
    let sketch = brokers(&["", "", ""]).partition("t", replicas, 10 * GB).tiered("t", 90).other(1, 0, 390 * GB);
    let mut snapshot = sketch.partition("u", &[3], 400 * GB).others(&[200, 200, 200]).skipping_uploaded().build();
    let mut held = partition_mut(&mut snapshot, "t").replicas.iter_mut();
    held.find(|replica| replica.broker == BrokerId(1)).expect("it is sketched").bytes = Some(Bytes(400 * GB));
    snapshot
}

#[test]
fn a_replica_that_has_yet_to_grow_keeps_its_room_even_if_it_leads() {
    for snapshot in [just_moved(&[1, 2]), just_moved(&[2, 1])] {
        let outcome = rebalance(&snapshot, &move_leaders());
        assert_eq!((outcome.moves(), outcome.after()), (vec![], vec![600; 3]));
        assert!(breaks_the_limit(&snapshot, "u", &[2]) && breaks_the_limit(&snapshot, "t", &[1, 3]));
    }
}

#[test]
fn it_keeps_its_room_while_the_offsets_are_unread_or_the_old_replica_lags() {
    let (mut unread, mut lagging) = (just_moved(&[2, 1]), just_moved(&[2, 1]));
    let partition = partition_mut(&mut unread, "t");
    (partition.tier, partition.tier_unread) = (None, true);
    partition_mut(&mut lagging, "t").isr = vec![BrokerId(2)];
    for snapshot in [unread, lagging] {
        assert_eq!(partition_mut(&mut snapshot.clone(), "t").grown_bytes(), Some(Bytes(400 * GB)));
        assert!(breaks_the_limit(&snapshot, "u", &[2]));
    }
}
