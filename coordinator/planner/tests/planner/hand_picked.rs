//! `plan move`: the operator picks the replicas, and the planner their targets.

use ballast_model::{BrokerId, Options, PlanKind, Snapshot};
use ballast_planner::move_replicas;

use crate::support::{Fill, GB, Outcome, brokers, checked, move_leaders, names};

#[track_caller]
fn plan(snapshot: &Snapshot, options: &Options, partitions: &[&str], from: i32) -> Outcome {
    checked(snapshot, options, move_replicas(snapshot, options, &names(partitions), BrokerId(from)).expect("a plan"))
}

#[test]
fn the_largest_replica_goes_first_to_the_disk_that_it_leaves_least_full() {
    let snapshot = brokers(&[""; 4]).each("t", &[1, 2], &[100, 300, 5]).others(&[0, 0, 200, 100]).build();
    let outcome = plan(&snapshot, &Options::default(), &["t0-0", "t1-0", "t0-0"], 2);
    assert_eq!(outcome.moves(), [(2, 3, 100), (2, 4, 300)]);
    assert_eq!(outcome.plan.info.unwrap().kind, PlanKind::Move);
}

#[test]
fn a_replica_leaves_its_broker_even_if_a_disk_beside_it_is_empty() {
    let sketch = brokers(&[""]).broker("", &[1000 * GB; 2]).broker("", &[1000 * GB; 2]).each("t", &[1, 2], &[100]);
    let outcome = plan(&sketch.others(&[0, 0, 500]).other(3, 1, 400 * GB).build(), &Options::default(), &["t0-0"], 2);
    assert_eq!(outcome.after(), [100, 0, 0, 500, 500]);
}

#[test]
fn a_leader_moves_only_with_move_leaders() {
    let snapshot = brokers(&[""; 3]).each("t", &[1, 2], &[100]).build();
    let refusal = move_replicas(&snapshot, &Options::default(), &names(&["t0-0"]), BrokerId(1)).unwrap_err();
    assert!(refusal.to_string().ends_with("allow it with --move-leaders"), "{refusal}");
    assert_eq!(plan(&snapshot, &move_leaders(), &["t0-0"], 1).moves(), [(1, 3, 100)]);
}

#[test]
fn a_wrong_name_or_broker_is_refused_with_its_cure() {
    let snapshot = brokers(&[""; 3]).each("t", &[1, 2], &[100]).build();
    let refusal = |name, from| {
        move_replicas(&snapshot, &Options::default(), &names(&[name]), BrokerId(from)).unwrap_err().to_string()
    };
    assert_eq!(refusal("t0-1", 2), "there is no partition t0-1 in this cluster; check its topic's name and its number");
    assert_eq!(refusal("t0-0", 3), "t0-0 has no replica on broker 3; give --from one of 1,2");
    assert_eq!(refusal("t0-0", 9), "there is no broker 9 in this cluster; `ballast status` lists them");
}

#[test]
fn a_replica_that_fits_nowhere_stays_and_the_plan_says_why() {
    let note = |racks: &[&str], others: &[u64], options| {
        let outcome = plan(&brokers(racks).each("t", &[1, 2], &[100]).others(others).build(), &options, &["t0-0"], 2);
        assert!(outcome.plan.is_empty());
        outcome.summary.unplanned[0].reason.to_lowercase()
    };
    let cases = [
        (note(&["", ""], &[], Options::default()), "every other broker has a replica of it"),
        (note(&["a", "b", "a"], &[], Options::default()), "no other broker keeps its rack spread"),
        (note(&["a", "b", "c"], &[], Options { same_rack: true, ..Options::default() }), "as --same-rack asks"),
        (note(&[""; 3], &[0, 0, 850], Options::default()), "past the hard limit"),
        (note(&[""; 3], &[], Options { max_moves: Some(0), ..Options::default() }), "--max-moves"),
    ];
    for (note, reason) in cases {
        assert!(note.contains(reason), "{note}");
    }
}
