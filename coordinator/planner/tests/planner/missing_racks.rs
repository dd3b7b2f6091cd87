//! Clusters in which only some brokers have a rack.

use ballast_model::{BrokerId, Cause, Options, Plan};
use ballast_planner::{drain, even_leaders, move_replicas, replication, trim};
use ballast_test_support::Sketch;

use crate::jobs::{draining, lists, repaired, with_dead};
use crate::support::{Fill, brokers, max_used, names, rebalance};

const WARNING: &str = "Brokers 4,5 have no rack, though others do, so a replica there may share a rack with another \
                       unseen. Set broker.rack on them.";

/// Broker 2 has three followers of 40 GB and one of 100, on top of its other files.
fn cluster(racks: &[&str], other_files: u64) -> Sketch {
    brokers(racks).each("t", &[1, 2, 3], &[40, 40, 40, 100]).others(&[0, other_files])
}

fn notes(plan: &Plan) -> &[String] {
    &plan.summary().expect("a summary").notes
}

#[test]
fn no_named_rack_is_traded_for_the_band() {
    let outcome = rebalance(&cluster(&["a", "b", "c", "", ""], 670).build(), &Options::default());
    assert_eq!((outcome.moves(), notes(&outcome.plan)), (vec![], &[WARNING.to_owned()][..]));
    assert_eq!(outcome.why(4).0, Cause::MissingRack);
}

#[test]
fn a_disk_over_the_hard_limit_trades_as_little_as_takes_it_under_and_says_so() {
    let snapshot = cluster(&["a", "b", "c", "", ""], 730).build();
    for max_moves in [None, Some(1)] {
        let outcome = rebalance(&snapshot, &Options { max_moves, ..Options::default() });
        let traded = "t3-0 trades a named rack for a broker without one, since no other move relieves a disk that is \
                      above the hard limit.";
        assert_eq!(outcome.moves(), [(2, 4, 100)]);
        assert_eq!(notes(&outcome.plan), [traded, WARNING]);
    }
    let fuller = brokers(&["a", "b", "c", "", ""]).each("t", &[1, 2, 3], &[20; 9]).others(&[0, 770]).build();
    for (max_moves, moves) in [(None, 3), (Some(2), 2)] {
        assert_eq!(rebalance(&fuller, &Options { max_moves, ..Options::default() }).summary.moves, moves);
    }
}

#[test]
fn moves_that_keep_named_racks_come_first() {
    let snapshot = cluster(&["a", "b", "c", "", "", "b"], 730).other(6, 0, 780 << 30).build();
    let outcome = rebalance(&snapshot, &max_used(80.0, Options::default()));
    assert!(outcome.moves().iter().all(|&(_, to, _)| to == 6) && outcome.after()[1] <= 900, "{:?}", outcome.moves());
    assert_eq!(notes(&outcome.plan), [WARNING]);
}

#[test]
fn a_second_replica_in_a_rack_may_go_to_a_broker_without_one() {
    let snapshot = brokers(&["a", "a", "c", "", ""]).each("t", &[1, 2, 3], &[100]).others(&[0, 750, 0, 0, 1]).build();
    assert_eq!(rebalance(&snapshot, &max_used(80.0, Options::default())).summary.moves, 1);
}

#[test]
fn jobs_take_a_fuller_disk_to_keep_a_named_rack_and_say_when_they_cannot() {
    for (other_files, target) in [(700, 6), (895, 4)] {
        let sketch = brokers(&["a", "b", "c", "", "", "b"]).each("t", &[1, 2, 3], &[10]).other(6, 0, other_files << 30);
        let (snapshot, broken) = (sketch.clone().build(), with_dead(sketch, &[2]));
        let plans = [
            (&snapshot, drain(&snapshot, &draining(&[(2, None)])).unwrap()),
            (&snapshot, move_replicas(&snapshot, &Options::default(), &names(&["t0-0"]), BrokerId(2)).unwrap()),
            (&broken, repaired(&broken)),
        ];
        for (snapshot, plan) in plans {
            assert_eq!(lists(snapshot, &plan, &[]), [[1, target, 3]]);
            assert_eq!(notes(&plan)[0].starts_with("t0-0 trades a named rack"), target == 4);
            assert_eq!(notes(&plan).last().unwrap(), WARNING);
        }
    }
}

#[test]
fn a_change_of_factor_adds_a_named_rack_first_and_drops_it_last() {
    let sketch = brokers(&["a", "b", "c", "", ""]).each("t", &[1, 2], &[10]).each("u", &[3, 4, 2], &[10]);
    let mut snapshot = sketch.others(&[0, 700, 700]).build();
    snapshot.topics[1].min_isr = Some(1);
    let change =
        |topic, factor| lists(&snapshot, &replication(&snapshot, &Options::default(), topic, factor).unwrap(), &[]);
    assert_eq!((change("t0", 3), change("u0", 2)), (vec![vec![1, 2, 3]], vec![vec![3, 2]]));
}

#[test]
fn every_plan_warns_but_only_where_live_brokers_differ() {
    let plans = |racks: &[&str], dead: &[i32]| {
        let (snapshot, options) = (with_dead(cluster(racks, 0), dead), max_used(80.0, Options::default()));
        let others = [even_leaders(&snapshot, &options).unwrap(), trim(&snapshot, &options).unwrap()];
        others.into_iter().chain([rebalance(&snapshot, &options).plan])
    };
    assert!(plans(&["a", "b", "c", "", ""], &[]).all(|plan| notes(&plan) == [WARNING]));
    assert!(plans(&[""; 5], &[]).chain(plans(&["a", "b", "c", ""], &[4])).all(|plan| notes(&plan).is_empty()));
}
