//! Repairs, drains, replication factors and leadership.

use std::collections::BTreeMap;

use ballast_check::{Rule, check};
use ballast_model::{BrokerId, Options, Plan, Site, Snapshot, TopicPartition, UnlistedReplica};
use ballast_planner::{PlanError, Repair, drain, even_leaders, repair, replication};
use ballast_test_support::Sketch;

use crate::support::{Fill, GB, brokers};

const RACKS: [&str; 6] = ["a", "b", "c", "a", "b", "c"];

pub(crate) fn with_dead(sketch: Sketch, dead: &[i32]) -> Snapshot {
    let mut snapshot = sketch.build();
    snapshot.brokers.iter_mut().for_each(|broker| broker.alive = !dead.contains(&broker.id.0));
    for partition in snapshot.topics.iter_mut().flat_map(|topic| &mut topic.partitions) {
        partition.isr.retain(|broker| !dead.contains(&broker.0));
        partition.leader = partition.isr.first().copied();
    }
    snapshot
}

pub(crate) fn draining(sites: &[(i32, Option<&str>)]) -> Options {
    let site =
        |&(broker, log_dir): &(i32, Option<&str>)| Site { broker: BrokerId(broker), log_dir: log_dir.map(Into::into) };
    Options { drain: sites.iter().map(site).collect(), ..Options::default() }
}

/// The plan's replica lists in its order, once the checker has found no error, and exactly these warnings.
#[track_caller]
pub(crate) fn lists(snapshot: &Snapshot, plan: &Plan, warnings: &[Rule]) -> Vec<Vec<i32>> {
    let verdict = check(snapshot, plan, &plan.info.as_ref().expect("its own plan").options);
    assert!(!verdict.has_errors(), "{:?}", verdict.findings);
    assert_eq!(verdict.warnings().map(|finding| finding.rule).collect::<Vec<_>>(), warnings);
    assert_eq!(verdict.copied_bytes, plan.summary().expect("a summary").copied_bytes);
    assert_eq!(verdict.estimated_seconds, plan.summary().expect("a summary").estimated_seconds);
    plan.reassignments().map(|entry| entry.replicas.iter().map(|broker| broker.0).collect()).collect()
}

pub(crate) fn repaired(snapshot: &Snapshot) -> Plan {
    repair(snapshot, &Options::default(), Repair::default()).expect("a plan")
}

fn reason(plan: &Plan) -> &str {
    &plan.summary().expect("a summary").unplanned[0].reason
}

#[test]
fn a_repair_replaces_all_dead_replicas_at_once_in_their_racks_nearest_to_loss_first() {
    let snapshot = with_dead(brokers(&RACKS).each("big", &[3, 1, 5], &[300]).each("small", &[1, 2, 3], &[10]), &[1, 2]);
    assert_eq!(lists(&snapshot, &repaired(&snapshot), &[]), [vec![3, 4, 5], vec![5, 3, 4]]);
    assert_eq!(repaired(&snapshot).waves[0][0].name.topic, "small0");
}

#[test]
fn a_repair_shares_the_copies_out_by_free_space_and_never_passes_the_hard_limit() {
    // Broker 4 leads its share already, so only its free space counts.
    let sketch = brokers(&[""; 4]).each("t", &[1, 2], &[50; 12]).topic("led", &[4], 6, 0);
    let snapshot = with_dead(sketch.others(&[0, 0, 0, 600]), &[2]);
    let targets = lists(&snapshot, &repaired(&snapshot), &[]);
    assert_eq!(targets.iter().filter(|list| list.contains(&4)).count(), 3);
    let full = with_dead(brokers(&[""; 3]).each("t", &[1, 2], &[100, 100]).others(&[0, 0, 750]), &[2]);
    let plan = repaired(&full);
    assert!(lists(&full, &plan, &[]).len() == 1 && reason(&plan).contains("hard limit"));
    assert!(plan.summary().unwrap().notes[0].starts_with("Room is missing for 100.0 GiB"));
}

#[test]
fn a_repair_yields_on_racks_when_a_racks_only_broker_dies_and_racks_are_restored_later() {
    let snapshot = with_dead(brokers(&["a", "b", "c", "a"]).each("t", &[1, 2, 3], &[10]), &[3]);
    assert_eq!(lists(&snapshot, &repaired(&snapshot), &[Rule::RackSpread]), [vec![1, 2, 4]]);
    let later = brokers(&["a", "b", "c", "a"]).each("t", &[1, 2, 4], &[10]).each("u", &[1, 2, 3], &[10]).build();
    assert!(repaired(&later).is_empty());
    let plan = repair(&later, &Options::default(), Repair { racks: true, ..Repair::default() }).unwrap();
    assert_eq!(lists(&later, &plan, &[]), [vec![2, 1, 3]]);
}

#[test]
fn a_partition_with_no_leader_is_reported_with_the_broker_that_must_come_back() {
    let mut snapshot = with_dead(brokers(&RACKS).each("t", &[1, 2], &[10]), &[1, 2]);
    snapshot.topics[0].partitions[0].elr = vec![BrokerId(2)];
    let plan = repaired(&snapshot);
    assert!(plan.is_empty() && reason(&plan).ends_with("Bring back broker 2."), "{}", reason(&plan));
}

#[test]
fn the_brake_holds_for_over_a_third_or_a_whole_rack_unless_forced() {
    for (dead, words) in [(&[1, 4][..], "all of rack a"), (&[1, 2, 3], "more than a third")] {
        let snapshot = with_dead(brokers(&RACKS).each("t", &[1, 5, 3], &[10]).each("u", &[4, 2, 6], &[10]), dead);
        let refusal = repair(&snapshot, &Options::default(), Repair::default()).unwrap_err();
        assert!(matches!(&refusal, PlanError::Brake(why) if why.contains(words)), "{refusal}");
        assert!(
            !repair(&snapshot, &Options::default(), Repair { force: true, ..Repair::default() }).unwrap().is_empty()
        );
    }
}

#[test]
fn a_dead_broker_that_may_hold_hidden_topics_counts_toward_the_brake() {
    let mut snapshot = with_dead(brokers(&RACKS).each("t", &[1, 5, 3], &[10]), &[1, 4]);
    assert!(!repaired(&snapshot).is_empty(), "broker 4 is retired");
    let hidden = UnlistedReplica { log_dir: "/data/0".into(), name: TopicPartition::new("hidden", 0), bytes: None };
    snapshot.brokers[1].disks[0].unlisted.push(hidden);
    let refusal = repair(&snapshot, &Options::default(), Repair::default()).unwrap_err();
    assert!(matches!(&refusal, PlanError::Brake(why) if why.contains("all of rack a")), "{refusal}");
}

#[test]
fn a_replica_on_a_failed_disk_goes_to_another_broker() {
    let mut snapshot = brokers(&[""; 2]).broker("", &[1000 * GB; 2]).each("t", &[1, 3], &[10]).build();
    snapshot.brokers[2].disks[0].offline_dirs = vec!["/data/0".into()];
    let partition = &mut snapshot.topics[0].partitions[0];
    (partition.isr, partition.replicas[1].log_dir, partition.replicas[1].bytes) = (vec![BrokerId(1)], None, None);
    assert_eq!(lists(&snapshot, &repaired(&snapshot), &[]), [vec![1, 2]]);
}

#[test]
fn a_drain_takes_excluded_topics_too_and_shares_out_their_leadership() {
    let snapshot = brokers(&RACKS).each("t", &[1, 2, 3], &[10; 4]).build();
    let plan = drain(&snapshot, &Options { exclude_topics: vec!["*".to_owned()], ..draining(&[(1, None)]) }).unwrap();
    let mut lists = lists(&snapshot, &plan, &[]);
    lists.sort_unstable();
    lists.dedup();
    assert_eq!((plan.origins().len(), lists), (4, vec![vec![2, 4, 3], vec![3, 4, 2], vec![4, 2, 3]]));
}

#[test]
fn a_drained_log_dir_empties_onto_its_brokers_other_disk() {
    let snapshot = brokers(&[""; 2]).broker("", &[1000 * GB; 2]).each("t", &[1, 3], &[10]).build();
    let plan = drain(&snapshot, &draining(&[(3, Some("/data/0"))])).unwrap();
    assert_eq!(lists(&snapshot, &plan, &[]), [vec![1, 3]]);
    assert_eq!(plan.waves[0][0].log_dirs[1], Some("/data/1".into()));
    assert!(matches!(drain(&snapshot, &draining(&[(3, Some("/no"))])), Err(PlanError::UnknownLogDir { .. })));
}

#[test]
fn a_factor_changes_with_regard_to_racks_and_never_below_the_minimum() {
    let mut snapshot = brokers(&RACKS).each("t", &[1, 4, 2], &[10]).build();
    let change = |snapshot: &Snapshot, factor| replication(snapshot, &Options::default(), "t0", factor);
    assert_eq!(change(&snapshot, 2), Err(PlanError::UnknownMinimum("t0".to_owned())));
    snapshot.topics[0].min_isr = Some(2);
    assert_eq!(lists(&snapshot, &change(&snapshot, 4).unwrap(), &[]), [vec![1, 4, 2, 3]]);
    assert_eq!(lists(&snapshot, &change(&snapshot, 2).unwrap(), &[]), [vec![1, 2]]);
    assert_eq!(change(&snapshot, 1), Err(PlanError::FactorBelowMinimum { factor: 1, least: 2 }));
    snapshot.topics[0].partitions[0].isr = vec![BrokerId(1)];
    assert!(reason(&change(&snapshot, 2).unwrap()).contains("out of sync"));
}

#[test]
fn leadership_is_evened_out_through_other_brokers_where_it_must() {
    let snapshot = brokers(&[""; 3]).topic("t", &[1, 2], 2, 1).topic("u", &[2, 3], 1, 1).build();
    let plan = even_leaders(&snapshot, &Options::default()).unwrap();
    assert_eq!(lists(&snapshot, &plan, &[]), [vec![2, 1], vec![3, 2]]);
    assert!(plan.info.unwrap().origins.iter().all(|origin| origin.elect && origin.moves.is_empty()));
}

#[test]
fn on_random_clusters_every_job_keeps_its_rules_and_leaves_nothing_unsaid() {
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut sketch = brokers(&RACKS).broker("c", &[500 * GB; 2]);
        for topic in 0..12 {
            let mut ids: Vec<i32> = (1..=7).collect();
            rng.shuffle(&mut ids);
            sketch = sketch.topic(&format!("t{topic}"), &ids[..rng.usize(1..=3)], rng.usize(1..4), rng.u64(1..90));
        }
        let (gone, dead) = (rng.i32(1..=7), rng.i32(0..=7));
        let snapshot = with_dead(sketch, &[dead]);
        for (plan, emptied) in
            [(drain(&snapshot, &draining(&[(gone, None)])).unwrap(), gone), (repaired(&snapshot), dead)]
        {
            let verdict = check(&snapshot, &plan, &plan.info.as_ref().unwrap().options);
            assert!(!verdict.has_errors(), "seed {seed}: {:?}", verdict.findings);
            let after: BTreeMap<_, _> =
                plan.reassignments().map(|it| ((it.name.topic.as_str(), it.name.partition), &it.replicas)).collect();
            assert!(
                after.values().all(|list| !list.contains(&BrokerId(emptied)) && !list.contains(&BrokerId(dead))),
                "seed {seed}"
            );
            let held =
                snapshot.partitions().filter(|(_, partition)| partition.replica(BrokerId(emptied)).is_some()).count();
            assert_eq!(after.len() + plan.summary().unwrap().unplanned.len(), held, "seed {seed}");
        }
    }
}

#[test]
fn a_repair_that_would_keep_a_lost_replica_on_an_excluded_broker_is_left_whole() {
    let snapshot = with_dead(brokers(&RACKS).each("t", &[1, 2, 3], &[10]), &[2, 3]);
    let options = Options { exclude_brokers: vec![BrokerId(3)], ..Options::default() };
    let plan = repair(&snapshot, &options, Repair::default()).unwrap();
    assert!(plan.is_empty() && reason(&plan).contains("broker 3, which is excluded"));
}
