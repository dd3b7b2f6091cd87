//! What the person on call is told about each disk that stays outside the band.

use ballast_model::{BrokerId, Cause, Options, Snapshot};
use ballast_test_support::Sketch;

use crate::support::{Fill, brokers, max_used, move_leaders, partition_mut, rebalance, start_move};

#[track_caller]
fn assert_told(snapshot: &Snapshot, options: &Options, broker: i32, cause: Cause, text: &str) {
    assert_eq!(rebalance(snapshot, options).why(broker), (cause, text.to_owned()));
}

fn relief() -> Options {
    max_used(70.0, Options::default())
}

/// Broker 2 is at 80%, with followers of 500 and 300 GB.
fn followers() -> Sketch {
    brokers(&[""; 4]).each("t", &[1, 2], &[500]).each("u", &[4, 2], &[300])
}

#[test]
fn a_spent_budget_is_named() {
    let text = "The budget (--max-moves 0) allows no further move for it. \
                Raise it, or plan again once this plan has run.";
    assert_told(&followers().build(), &Options { max_moves: Some(0), ..relief() }, 2, Cause::Budget, text);
}

#[test]
fn a_budget_is_not_blamed_for_a_disk_that_no_budget_would_help() {
    let snapshot = followers().each("led", &[1], &[300]).build();
    let outcome = rebalance(&snapshot, &Options { max_moves: Some(0), ..relief() });
    assert_eq!((outcome.why(1).0, outcome.why(2).0), (Cause::OnlyLeaders, Cause::Budget));
}

#[test]
fn other_files_are_named_after_all_the_relief_that_moves_can_give() {
    let snapshot = brokers(&[""; 3]).each("t", &[1, 2], &[100]).others(&[0, 780]).build();
    let text = "780.0 GiB of it is other files, which no move can free. \
                Delete 80.0 GiB of them; `ballast status` shows what they are.";
    assert_eq!(rebalance(&snapshot, &relief()).moves(), [(2, 3, 100)]);
    assert_told(&snapshot, &relief(), 2, Cause::OtherFiles, text);
}

#[test]
fn three_full_brokers_with_three_replicas_of_everything_hear_that_no_move_can_help() {
    let sketch = brokers(&["a", "b", "c"]).topic("clicks", &[1, 2, 3], 2, 100).topic("orders", &[2, 3, 1], 3, 250);
    let outcome = rebalance(&sketch.build(), &move_leaders());
    let text = "Every broker holds a replica of every partition, so no move can help. \
                Add brokers, or enlarge the disks. As a last resort, lower the retention of the topics in the notes.";
    assert!(outcome.plan.is_empty());
    for broker in 1..=3 {
        assert_eq!(outcome.why(broker), (Cause::EveryBrokerHoldsEverything, text.to_owned()));
    }
    assert_eq!(
        outcome.summary.notes,
        [
            "To get every disk down to 90.0%, add at least 166.7 GiB of capacity or, as a last resort, delete \
             150.0 GiB (counting every replica).",
            "The largest topics that may be cut, counting every replica: orders (2.2 TiB), clicks (600.0 GiB). \
             Their settings are unknown, so first check that they are not compacted."
        ]
    );
}

#[test]
fn a_cluster_of_internal_topics_is_not_said_to_hold_everything_everywhere() {
    let mut snapshot = brokers(&["", ""]).each("t", &[1], &[400, 400]).build();
    snapshot.topics.iter_mut().for_each(|topic| topic.internal = true);
    assert_eq!(rebalance(&snapshot, &relief()).why(1).0, Cause::OnlyLeaders);
}

#[test]
fn a_cluster_that_is_too_full_gets_what_relief_there_is_and_the_capacity_it_needs() {
    let snapshot = brokers(&["", ""]).each("a", &[1], &[900, 40, 40]).each("b", &[2], &[860]).build();
    let outcome = rebalance(&snapshot, &move_leaders());
    let text = "The whole cluster is 92.0% full, so no moves can bring every disk down to 90.0%. \
                Add brokers, or enlarge the disks. As a last resort, lower the retention of the topics in the notes.";
    assert_eq!(outcome.after(), [940, 900]);
    assert_eq!(outcome.why(1), (Cause::ClusterTooFull, text.to_owned()));
    assert!(outcome.summary.notes[0].contains("delete 40.0 GiB"), "{:?}", outcome.summary.notes);
}

#[test]
fn a_cluster_that_is_too_full_still_hears_that_moving_leaders_would_give_relief() {
    let snapshot = brokers(&["", ""]).each("a", &[1], &[900, 40, 40]).each("b", &[2], &[860]).build();
    let outcome = rebalance(&snapshot, &Options::default());
    assert_eq!(outcome.why(1).0, Cause::OnlyLeaders);
    assert!(outcome.summary.notes[0].contains("of capacity"), "{:?}", outcome.summary.notes);
}

#[test]
fn leaders_are_named_on_the_full_disk_and_on_the_empty_one() {
    let snapshot = brokers(&["", ""]).each("t", &[1], &[300, 300]).build();
    let text = |place| format!("Too little on {place} is free to move; the rest is mostly leaders. Add capacity.");
    assert_told(&snapshot, &Options::default(), 1, Cause::OnlyLeaders, &text("it"));
    assert_told(&snapshot, &Options::default(), 2, Cause::OnlyLeaders, &text("the disks that could fill it"));
}

#[test]
fn excluded_topics_are_named() {
    let options = Options { exclude_topics: vec!["*".to_owned()], ..relief() };
    let text = "Too little on it is free to move; the rest is mostly excluded replicas. Add capacity.";
    assert_told(&followers().build(), &options, 2, Cause::Excluded, text);
}

#[test]
fn partitions_that_are_out_of_sync_or_moving_are_named() {
    let mut snapshot = followers().build();
    snapshot.topics.iter_mut().for_each(|topic| topic.partitions[0].isr.truncate(1));
    let text = "Too little on it is free to move; the rest is mostly replicas of under-replicated partitions. \
                Bring those back into sync first.";
    assert_told(&snapshot, &relief(), 2, Cause::Unhealthy, text);

    let mut snapshot = brokers(&[""; 3]).each("t", &[1, 2], &[600]).others(&[0, 200]).build();
    start_move(partition_mut(&mut snapshot, "t0"), BrokerId(1), BrokerId(3));
    let text = "Too little on it is free to move; the rest is mostly replicas of moving partitions. \
                Plan again once those moves have ended.";
    assert_told(&snapshot, &relief(), 2, Cause::Unhealthy, text);
}

/// Rack b has one broker and rack a two, and each rack holds a replica of everything.
fn lopsided_racks() -> Snapshot {
    brokers(&["a", "a", "b"]).each("t", &[1, 3], &[200; 2]).each("u", &[2, 3], &[200; 2]).build()
}

#[test]
fn a_rack_that_is_too_small_hears_how_much_to_add() {
    let text = "Rack b is too small: its replicas may not leave it, and it has no room for them. \
                Add about 142.9 GiB of capacity in rack b.";
    assert_told(&lopsided_racks(), &relief(), 3, Cause::RackTooSmall, text);
}

#[test]
fn a_rack_that_is_too_large_is_named() {
    let sketch = brokers(&["a", "a", "b"]).each("t", &[1, 3], &[80; 5]).each("u", &[2, 3], &[80; 5]);
    let text = "Rack a has more room than its share of the replicas can fill. \
                Even out the racks' capacity, or leave it: it is in no danger.";
    assert_told(&sketch.build(), &Options::default(), 1, Cause::RackTooLarge, text);
}

#[test]
fn a_partition_that_fits_nowhere_is_named() {
    let snapshot = brokers(&["", ""]).each("huge", &[1], &[800]).others(&[0, 200]).build();
    let text = "The smallest replica that would do, huge0-0 (800.0 GiB), is too large to move within the band. \
                Give it a larger disk. If its topic is not compacted, spread new records over more partitions or, as a \
                last resort, lower its retention.";
    assert_told(&snapshot, &max_used(70.0, move_leaders()), 1, Cause::PartitionTooLarge, text);
}

#[test]
fn a_topic_that_would_pile_up_is_named() {
    let sketch = brokers(&[""; 4]).topic("t", &[1], 2, 100).topic("t", &[2], 2, 100).others(&[600, 0, 700, 700]);
    let text = "Any further move would pile too many of one topic's replicas on one broker. \
                Add a broker.";
    assert_told(&sketch.build(), &max_used(70.0, move_leaders()), 1, Cause::TopicSpread, text);
}

#[test]
fn a_lack_of_room_where_the_replicas_may_go_is_named() {
    let snapshot = brokers(&[""; 3]).each("t", &[1, 2], &[100, 100]).others(&[0, 600, 700]).build();
    let text = "No disk that may take its replicas has room for them. \
                Add about 142.9 GiB of capacity.";
    assert_told(&snapshot, &relief(), 2, Cause::NoRoom, text);
}

#[test]
fn a_disk_that_nothing_can_fill_is_said_to_be_in_no_danger() {
    let snapshot = brokers(&[""; 3]).others(&[500, 500, 380]).build();
    let text = "No other disk has a replica to spare that may go there. \
                None is needed: it is in no danger.";
    assert_told(&snapshot, &Options::default(), 3, Cause::NothingToSpare, text);
}
