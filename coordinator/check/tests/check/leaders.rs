//! What a plan does to leaders, and what it sends across racks.

use ballast_check::Role;
use ballast_model::Bytes;

use super::*;

fn foreign(snapshot: &Snapshot, entries: &[Reassignment]) -> Verdict {
    check(snapshot, &Plan { waves: vec![entries.to_vec()], info: None }, &Options::default())
}

fn roles(snapshot: &Snapshot, brokers: &[i32]) -> Vec<Option<Role>> {
    foreign(snapshot, &[entry("t-0", brokers)]).copies.iter().map(|copy| copy.takes).collect()
}

#[test]
fn each_move_is_marked_with_the_role_that_it_takes() {
    let mut snapshot = cluster().build();
    assert_eq!(roles(&snapshot, &[1, 5]), [None]);
    assert_eq!(roles(&snapshot, &[4, 5]), [Some(Role::Leader), None]);
    first_partition(&mut snapshot).leader = Some(BrokerId(2));
    assert_eq!(roles(&snapshot, &[4, 5]), [Some(Role::PreferredLeader), Some(Role::Leader)]);

    let single = Sketch::brokers(&["", ""], 1000).partition("t", &[1], 100).build();
    assert_eq!(roles(&single, &[2]), [Some(Role::OnlyReplica)]);
    assert_eq!(roles(&single, &[1, 2]), [None]);
}

#[test]
fn a_leader_that_is_demoted_or_dropped_beside_a_copy_is_marked_too() {
    let mut snapshot = cluster().build();
    assert_eq!(roles(&snapshot, &[5, 1]), [Some(Role::PreferredLeader)]);
    first_partition(&mut snapshot).leader = Some(BrokerId(2));
    assert_eq!(roles(&snapshot, &[4]), [Some(Role::Leader)]);
}

#[test]
fn leaders_are_counted_as_the_cluster_will_be() {
    let snapshot = cluster().partition("t", &[1, 2], 100).partition("t", &[1, 3], 100).build();
    let plan = own(vec![vec![entry("t-0", &[4, 5]), entry("t-1", &[2, 1])]]);
    let verdict = check(&snapshot, &plan, &Options::default());
    let counts = verdict.leaders.iter().map(|it| (it.leads.before, it.leads.after, it.preferred.after));
    assert_eq!(Vec::from_iter(counts), [(3, 2, 1), (0, 0, 1), (0, 0, 0), (0, 1, 1), (0, 0, 0), (0, 0, 0)]);
    assert_eq!(verdict.only_following(), ids(&[2, 3, 5]), "broker 6 holds nothing");

    let then = foreign(&snapshot.after(&plan), &[]);
    assert!(then.leaders.iter().map(|it| it.leads.before).eq(verdict.leaders.iter().map(|it| it.leads.after)));
    assert!(then.disks.iter().map(|it| it.before_bytes).eq(verdict.disks.iter().map(|it| it.after_bytes)));
}

#[test]
fn a_copy_crosses_racks_by_where_its_leader_is_and_not_the_replica_that_it_replaces() {
    let crossing = |snapshot: &Snapshot, brokers: &[i32]| foreign(snapshot, &[entry("t-0", brokers)]).cross_rack_bytes;
    let mut snapshot = cluster().build();
    assert_eq!(crossing(&snapshot, &[1, 5]), Some(Bytes(100)));
    assert_eq!(crossing(&snapshot, &[1, 4]), Some(Bytes::ZERO));
    assert_eq!(crossing(&snapshot, &[4, 5, 6]), Some(Bytes(200)));

    snapshot.brokers[4].rack = None;
    assert_eq!((crossing(&snapshot, &[1, 5]), crossing(&snapshot, &[1, 3])), (None, Some(Bytes(100))));
    snapshot.brokers.iter_mut().for_each(|broker| broker.rack = None);
    assert_eq!(crossing(&snapshot, &[1, 2]), None);
}
