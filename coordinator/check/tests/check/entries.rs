//! Entries that cannot run, that have drifted, or that change nothing.

use ballast_check::Severity::Error;
use ballast_model::Origin;

use super::*;

#[test]
fn what_the_cluster_does_not_have_is_an_error_in_any_file() {
    let snapshot = cluster().build();
    assert_broken(&snapshot, &[entry("missing-0", &[1, 5])], Rule::UnknownPartition, Error);
    assert_broken(&snapshot, &[entry("t-1", &[1, 5])], Rule::UnknownPartition, Error);
    assert_broken(&snapshot, &[entry("t-0", &[1, 99])], Rule::UnknownBroker, Error);
    assert_broken(&snapshot, &[entry_into("t-0", &[1, 5], "/data/9")], Rule::UnknownLogDir, Error);
    assert_broken(&snapshot, &[entry("t-0", &[1, 5]), entry("t-0", &[1, 3])], Rule::RepeatedPartition, Error);
}

#[test]
fn a_partition_with_no_leader_cannot_move() {
    let mut snapshot = cluster().build();
    first_partition(&mut snapshot).leader = None;
    assert_broken(&snapshot, &[entry("t-0", &[1, 5])], Rule::NoLeader, Error);
}

#[test]
fn a_plan_for_another_cluster_gets_that_finding_alone() {
    let mut snapshot = cluster().build();
    snapshot.cluster_id = Some("other".to_owned());
    let verdict = judge(&snapshot, &[entry("missing-0", &[1, 5])]);
    assert_eq!((rules(&verdict), verdict.has_errors()), (vec![Rule::OtherCluster], true));
    snapshot.cluster_id = None;
    assert_kept(&snapshot, &[entry("t-0", &[1, 5])]);
}

fn planned_from(replicas: &[i32], topic_id: &str, entry: Reassignment) -> Plan {
    let (name, topic_id) = (entry.name.clone(), Some(topic_id.to_owned()));
    let mut plan = own(vec![vec![entry]]);
    let origin = Origin {
        name,
        topic_id,
        replicas: ids(replicas),
        leader: Some(BrokerId(2)),
        moves: Vec::new(),
        elect: false,
        stuck: Vec::new(),
    };
    plan.info.as_mut().expect("an own plan has info").origins.push(origin);
    plan
}

#[test]
fn other_replicas_or_another_topic_id_are_drift_but_another_leader_is_not() {
    let mut snapshot = cluster().build();
    snapshot.topics[0].id = Some("first".to_owned());
    let found = |replicas, topic_id| {
        rules(&check(&snapshot, &planned_from(replicas, topic_id, entry("t-0", &[1, 5])), &Options::default()))
    };
    assert_eq!(found(&[1, 2], "first"), []);
    assert_eq!(found(&[1, 3], "first"), [Rule::Drift]);
    assert_eq!(found(&[2, 1], "first"), [Rule::Drift]);
    assert_eq!(found(&[1, 2], "second"), [Rule::Drift]);
}

#[test]
fn an_entry_already_in_place_is_no_fault_even_on_a_sick_partition() {
    let mut snapshot = cluster().build();
    first_partition(&mut snapshot).isr = ids(&[1]);
    let entry = entry_into("t-0", &[1, 2], "/data/0");
    let verdict = check(&snapshot, &planned_from(&[1, 5], "first", entry.clone()), &Options::default());
    assert_eq!((verdict.findings, verdict.copies, verdict.in_place), (vec![], vec![], vec![entry.name]));
}

#[test]
fn an_entry_already_under_way_is_not_counted_twice() {
    let mut snapshot = cluster().other(5, 0, 800).build();
    start_moving(&mut snapshot);
    let entry = entry("t-0", &[1, 5]);
    let verdict = check(&snapshot, &planned_from(&[1, 2], "first", entry.clone()), &Options::default());
    assert_eq!((verdict.findings, verdict.copies, verdict.under_way), (vec![], vec![], vec![entry.name]));
}

#[test]
fn names_in_a_message_cannot_act_on_a_terminal() {
    let verdict = judge(&cluster().build(), &[entry("a\x1b[2J-0", &[1]), entry_into("t-0", &[1, 5], "/\x1b[2J")]);
    assert_eq!(verdict.findings.iter().filter(|finding| finding.message.contains("\\u{1b}[2J")).count(), 2);
}
