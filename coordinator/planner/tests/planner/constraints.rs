//! Confluent Server's placement constraints and observers, under every kind of plan.

use ballast_check::{Rule, Severity, check};
use ballast_model::{BrokerId, Constraint, Options, Plan, Reassignment, Site, Snapshot, TopicPartition};
use ballast_planner::{self as planner, Repair};

use crate::support::{Fill, brokers, move_leaders, rebalance};

const IN_WEST: &str = r#"{"version":1,"replicas":[{"count":2,"constraints":{"rack":"west"}}],"observers":[]}"#;
const OBSERVED: &str = r#"{"version":2,"replicas":[{"count":1,"constraints":{"rack":"west"}}],
    "observers":[{"count":1,"constraints":{"rack":"west"}}],"observerPromotionPolicy":"under-min-isr"}"#;

/// Topic t is on brokers 1 and 2. Broker 3 is in their rack, and 4 and 5 are not.
fn cluster(constraint: &str) -> Snapshot {
    let mut snapshot = brokers(&["west", "west", "west", "east", "east"]).topic("t", &[1, 2], 6, 100).build();
    snapshot.topics[0].constraint = Constraint::parse(constraint).map(Box::new);
    snapshot.infer_observers();
    for partition in &mut snapshot.topics[0].partitions {
        partition.isr.retain(|id| !partition.observers.contains(id));
    }
    snapshot
}

fn without_broker_2(snapshot: &Snapshot) -> Snapshot {
    let mut snapshot = snapshot.clone();
    // As before Kafka 4.0, which forgets a dead broker's rack.
    (snapshot.brokers[1].alive, snapshot.brokers[1].rack) = (false, None);
    snapshot.topics[0].partitions.iter_mut().for_each(|it| it.isr.truncate(1));
    snapshot
}

fn draining(broker: i32) -> Options {
    Options { drain: vec![Site { broker: BrokerId(broker), log_dir: None }], ..Options::default() }
}

/// A rebalance, a drain, a repair, a demotion, even leaders, more replicas and spread racks. The checker passes each.
fn every_plan(snapshot: &Snapshot) -> Vec<Plan> {
    let (plain, broken) = (Options::default(), without_broker_2(snapshot));
    let plans = [
        (snapshot, planner::rebalance(snapshot, &move_leaders())),
        (snapshot, planner::drain(snapshot, &draining(2))),
        (&broken, planner::repair(&broken, &plain, Repair::default())),
        (snapshot, planner::demote(snapshot, &Options { demote: vec![BrokerId(1)], ..Options::default() })),
        (snapshot, planner::even_leaders(snapshot, &plain)),
        (snapshot, planner::replication(snapshot, &plain, "t", 3)),
        (snapshot, planner::repair(snapshot, &plain, Repair { racks: true, ..Repair::default() })),
    ];
    let passed = |(snapshot, plan): (&Snapshot, Result<Plan, _>)| {
        let plan: Plan = plan.expect("a plan");
        let findings = check(snapshot, &plan, &plan.info.as_ref().expect("its flags").options).findings;
        assert!(findings.iter().all(|it| it.severity == Severity::Warning), "{findings:?}");
        plan
    };
    plans.into_iter().map(passed).collect()
}

fn refusal(snapshot: &Snapshot, replicas: &[i32]) -> Option<String> {
    let entry = Reassignment::to_brokers(TopicPartition::new("t", 0), replicas.iter().copied().map(BrokerId).collect());
    let findings = check(snapshot, &Plan { waves: vec![vec![entry]], info: None }, &Options::default()).findings;
    let found = findings.into_iter().find(|it| it.rule == Rule::PlacementConstraint)?;
    assert_eq!(found.severity, Severity::Error);
    Some(found.message)
}

#[test]
fn a_constrained_topic_moves_only_within_its_racks() {
    let plans = every_plan(&cluster(IN_WEST));
    assert_eq!(plans.iter().map(|it| it.reassignments().count()).collect::<Vec<_>>()[1..], [6, 6, 6, 3, 0, 0]);
    assert!(plans.iter().flat_map(Plan::reassignments).flat_map(|it| &it.replicas).all(|id| id.0 <= 3));
    assert_eq!(rebalance(&cluster(IN_WEST), &move_leaders()).after()[2..], [300, 0, 0]);
    assert!(rebalance(&cluster(""), &move_leaders()).after()[3] > 0);
}

#[test]
fn a_drain_does_not_yield_on_a_constraint() {
    let options = Options { exclude_brokers: vec![BrokerId(3)], ..draining(2) };
    let plan = planner::drain(&cluster(IN_WEST), &options).unwrap();
    let unplanned = &plan.summary().unwrap().unplanned;
    assert!(plan.is_empty() && unplanned.len() == 6 && unplanned[0].reason.contains("placement constraint"));
}

#[test]
fn what_cannot_be_shown_to_hold_is_left_alone_and_said() {
    for (constraint, why) in [
        (OBSERVED.to_owned(), "has observers"),
        (IN_WEST.replace("rack", "tier"), "does not understand"),
        (IN_WEST.replace("\"version\":1", "\"version\":3"), "does not understand"),
        (IN_WEST[..30].to_owned(), "does not understand"),
        (IN_WEST.replace("west", "east"), "is not seen to meet"),
    ] {
        let snapshot = cluster(&constraint);
        for plan in every_plan(&snapshot) {
            let notes = plan.summary().unwrap().notes.join(" ");
            assert!(plan.is_empty() && notes.contains("6 partitions (first: t-0)") && notes.contains(why), "{notes}");
        }
        let moved = planner::move_replicas(&snapshot, &move_leaders(), &[TopicPartition::new("t", 0)], BrokerId(2));
        assert!(moved.unwrap_err().to_string().contains("placement constraint"));
        assert!(refusal(&snapshot, &[1, 3]).is_some(), "{constraint}");
    }
}

#[test]
fn a_file_from_elsewhere_passes_only_if_it_meets_the_constraint() {
    let snapshot = cluster(IN_WEST);
    assert_eq!((refusal(&snapshot, &[1, 3]), refusal(&snapshot, &[2, 1])), (None, None));
    assert!(refusal(&snapshot, &[1, 4]).unwrap().contains("in the racks east, west, and its placement constraint"));
    assert!(refusal(&snapshot, &[1]).is_some() && refusal(&snapshot, &[1, 2, 3]).is_some());
    assert_eq!(refusal(&cluster(&IN_WEST.replace("west", "east")), &[4, 5]), None);
    assert!(refusal(&cluster(OBSERVED), &[2, 1]).unwrap().contains("has observers"));
}

#[test]
fn only_the_last_replicas_of_a_list_that_fits_are_taken_for_observers() {
    let observers = |constraint: &str| cluster(constraint).topics[0].partitions[0].observers.clone();
    assert_eq!(observers(OBSERVED), [BrokerId(2)]);
    assert_eq!(observers(&OBSERVED.replace("west", "east")), []);
    assert_eq!(observers(&OBSERVED.replacen("\"count\":1", "\"count\":2", 1)), []);
    assert!(!cluster(OBSERVED).topics[0].partitions[0].is_under_replicated());
}
