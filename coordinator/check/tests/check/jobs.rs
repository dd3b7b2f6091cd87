//! What is particular to repairs, drains and elections.

use ballast_check::{Evidence, Placement, Presence, Remains, remains, verify};
use ballast_model::{Leftover, LeftoverKind, Origin, Site, Unassigned, UnlistedReplica};

use super::*;

fn job(kind: PlanKind, entries: Vec<Reassignment>, fill: impl FnOnce(&mut PlanInfo)) -> Plan {
    let mut plan = own(vec![entries]);
    let info = plan.info.as_mut().expect("a plan of Ballast's");
    info.kind = kind;
    fill(info);
    plan
}

fn site(broker: i32, log_dir: Option<&str>) -> Site {
    Site { broker: BrokerId(broker), log_dir: log_dir.map(Into::into) }
}

fn left_on(snapshot: &Snapshot, broker: i32, log_dir: Option<&str>) -> Remains {
    remains(snapshot, &[site(broker, log_dir)]).remove(0)
}

fn states(remains: &Remains) -> Vec<Presence> {
    remains.replicas.iter().map(|replica| replica.state).collect()
}

#[test]
fn a_broker_can_be_stopped_only_once_no_replica_is_on_it_or_on_its_way() {
    let mut snapshot = cluster().build();
    assert!(left_on(&snapshot, 5, None).can_stop);
    start_moving(&mut snapshot);
    for (broker, state) in [(1, Presence::Staying), (2, Presence::Leaving), (5, Presence::Arriving)] {
        let left = left_on(&snapshot, broker, None);
        assert_eq!((states(&left), left.can_stop), (vec![state], false));
    }
}

#[test]
fn a_log_dir_is_empty_only_if_every_replica_is_seen_in_another() {
    let left = |now: Option<&str>, future: Option<&str>| {
        let mut snapshot = cluster_with_two_disks().partition("s", &[7], 10).build();
        let replica = &mut first_partition(&mut snapshot).replicas[0];
        (replica.log_dir, replica.future_log_dir) = (now.map(Into::into), future.map(Into::into));
        let left = left_on(&snapshot, 7, Some("/data/1"));
        assert!(!left.can_stop);
        states(&left)
    };
    assert_eq!(left(Some("/data/0"), None), []);
    assert_eq!(left(Some("/data/1"), None), [Presence::Staying]);
    assert_eq!(left(Some("/data/1"), Some("/data/0")), [Presence::Leaving]);
    assert_eq!(left(Some("/data/0"), Some("/data/1")), [Presence::Arriving]);
    assert_eq!(left(None, None), [Presence::Unlocated]);
}

#[test]
fn the_agent_is_evidence_only_for_the_disks_that_it_listed() {
    let mut snapshot = cluster_with_two_disks().build();
    let stray = Leftover {
        log_dir: "/data/1".into(),
        name: "t-0.a-stray".into(),
        kind: LeftoverKind::Stray,
        bytes: None,
        overdue: false,
    };
    snapshot.brokers[6].disks[1].unassigned = Some(Unassigned { leftovers: vec![stray], ..Unassigned::default() });
    let seen = |snapshot: &Snapshot, log_dir| {
        let left = left_on(snapshot, 7, log_dir);
        assert!(left.is_empty() && left.can_stop);
        (left.evidence, left.folders.len())
    };
    assert_eq!(seen(&snapshot, Some("/data/1")), (Evidence::Agent, 1));
    assert_eq!(seen(&snapshot, Some("/data/0")), (Evidence::Kafka, 0));
    assert_eq!(seen(&snapshot, None), (Evidence::Kafka, 1));
    snapshot.brokers[6].alive = false;
    assert_eq!(seen(&snapshot, Some("/data/1")), (Evidence::Agent, 1));
    snapshot.brokers.pop();
    assert_eq!(seen(&snapshot, None), (Evidence::Unseen, 0));
}

#[test]
fn a_drain_is_not_done_while_a_topic_created_since_is_on_the_broker() {
    let plan = job(PlanKind::Drain, vec![entry("t-0", &[1, 2])], |info| info.options.drain = vec![site(5, None)]);
    assert!(verify(&cluster().build(), &plan).is_done());
    let verification = verify(&cluster().partition("late", &[5], 1).build(), &plan);
    assert!(!verification.is_done() && !verification.is_running());
}

#[test]
fn a_replica_of_an_unlisted_topic_fails_the_drain_of_its_broker_and_its_log_dir() {
    let mut snapshot = cluster_with_two_disks().build();
    let hidden = UnlistedReplica { log_dir: "/data/1".into(), name: "hidden-0".parse().unwrap(), bytes: None };
    snapshot.brokers[6].disks[1].unlisted.push(hidden);
    for (log_dir, is_there) in [(None, true), (Some("/data/1"), true), (Some("/data/0"), false)] {
        let left = left_on(&snapshot, 7, log_dir);
        assert_eq!(states(&left), Vec::from_iter(is_there.then_some(Presence::Unlisted)));
        assert!(!left.can_stop);
    }
    let plan = job(PlanKind::Drain, vec![entry("t-0", &[1, 2])], |info| info.options.drain = vec![site(7, None)]);
    assert!(!verify(&snapshot, &plan).is_done());
}

#[test]
fn an_election_is_done_only_once_the_first_replica_leads() {
    let entry = entry("t-0", &[1, 2]);
    let plan = |elect| {
        let (name, replicas) = (entry.name.clone(), entry.replicas.clone());
        let origin = Origin {
            name,
            topic_id: None,
            replicas,
            leader: Some(BrokerId(2)),
            moves: Vec::new(),
            elect,
            stuck: Vec::new(),
        };
        job(PlanKind::Leaders, vec![entry.clone()], |info| info.origins = vec![origin])
    };
    let mut snapshot = cluster().build();
    assert!(verify(&snapshot, &plan(true)).is_done());
    first_partition(&mut snapshot).leader = Some(BrokerId(2));
    let different = Placement::Different("is led by broker 2, where the plan elects broker 1".to_owned());
    assert_eq!(verify(&snapshot, &plan(true)).entries[0].1, different);
    assert!(verify(&snapshot, &plan(false)).is_done());
}

#[test]
fn a_plan_that_yielded_on_racks_is_told_how_to_spread_out_later() {
    let plan = job(PlanKind::Drain, vec![entry("t-0", &[1, 4])], |_| ());
    let advice = |plan: &Plan| check(&cluster().build(), plan, &Options::default()).findings.remove(0).message;
    assert!(advice(&plan).ends_with("a repair with --racks spreads it out"), "{}", advice(&plan));
    assert!(advice(&Plan { info: None, ..plan }).contains("choose a target"));
}
