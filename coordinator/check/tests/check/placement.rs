//! Rules 1 to 4, 6 and 7.

use ballast_check::Severity::{Error, Warning};
use ballast_model::Disk;

use super::*;

#[test]
fn a_follower_may_move_but_not_the_leader_or_the_first_replica() {
    let mut snapshot = cluster().build();
    assert_kept(&snapshot, &[entry("t-0", &[1, 5])]);
    assert_broken(&snapshot, &[entry("t-0", &[4, 2])], Rule::FollowersOnly, Warning);
    assert_broken(&snapshot, &[entry("t-0", &[2, 1])], Rule::FollowersOnly, Warning);
    first_partition(&mut snapshot).leader = Some(BrokerId(2));
    assert_broken(&snapshot, &[entry("t-0", &[1, 5])], Rule::FollowersOnly, Warning);
    assert_broken(&snapshot, &[entry("t-0", &[4, 2])], Rule::FollowersOnly, Warning);
}

#[test]
fn a_leader_keeps_its_disk_unless_leaders_may_move() {
    let snapshot = cluster_with_two_disks().partition("u", &[7], 10).build();
    let entries = [entry_into("u-0", &[7], "/data/1")];
    assert_broken(&snapshot, &entries, Rule::FollowersOnly, Warning);
    assert_eq!(judge_with(&snapshot, &entries, &Options { move_leaders: true, ..Options::default() }).findings, []);
}

#[test]
fn no_broker_gets_two_replicas() {
    assert_broken(&cluster().build(), &[entry("t-0", &[1, 1])], Rule::RepeatedBroker, Error);
}

#[test]
fn a_target_is_alive_open_and_of_known_size() {
    let spoilers: [fn(&mut ballast_model::Broker); 6] = [
        |broker| broker.alive = false,
        |broker| broker.disks.clear(),
        |broker| broker.disks[0].capacity_bytes = None,
        |broker| broker.disks[0].used_bytes = None,
        |broker| broker.disks[0].cordoned_dirs = vec!["/data/0".into()],
        |broker| broker.disks[0].offline_dirs = vec!["/data/0".into()],
    ];
    for spoil in spoilers {
        let mut snapshot = cluster().build();
        spoil(&mut snapshot.brokers[4]);
        assert_broken(&snapshot, &[entry("t-0", &[1, 5])], Rule::UnfitTarget, Error);
        assert_broken(&snapshot, &[entry_into("t-0", &[1, 5], "/data/0")], Rule::UnfitTarget, Error);
        assert_kept(&snapshot, &[entry("t-0", &[1, 3])]);
    }
}

#[test]
fn a_cordon_closes_only_its_own_log_dir() {
    let mut snapshot = cluster_with_two_disks().build();
    snapshot.brokers[6].disks[0].cordoned_dirs = vec!["/data/0".into()];
    assert_broken(&snapshot, &[entry_into("t-0", &[1, 7], "/data/0")], Rule::UnfitTarget, Error);
    assert_kept(&snapshot, &[entry_into("t-0", &[1, 7], "/data/1")]);
}

#[test]
fn an_eligible_leader_replica_is_no_target() {
    let mut snapshot = cluster().build();
    first_partition(&mut snapshot).elr = ids(&[5]);
    assert_broken(&snapshot, &[entry("t-0", &[1, 5])], Rule::EligibleLeaderTarget, Error);
    assert_kept(&snapshot, &[entry("t-0", &[1, 3])]);
}

#[test]
fn the_replication_factor_stays() {
    assert_broken(&cluster().build(), &[entry("t-0", &[1, 2, 3])], Rule::ReplicationFactor, Warning);
    let snapshot = cluster().partition("u", &[1, 2, 4], 10).build();
    assert_broken(&snapshot, &[entry("u-0", &[1, 2])], Rule::ReplicationFactor, Warning);
}

#[test]
fn rack_spread_never_worsens() {
    let snapshot = cluster().broker("a", &[1000]).partition("u", &[1, 4, 2, 5], 10).partition("v", &[1, 4], 10).build();
    assert_broken(&snapshot, &[entry("t-0", &[1, 4])], Rule::RackSpread, Warning);
    assert_broken(&snapshot, &[entry("u-0", &[1, 4, 2, 7])], Rule::RackSpread, Warning);
    assert_kept(&snapshot, &[entry("u-0", &[1, 4, 2, 3]), entry("v-0", &[1, 7])]);
}

#[test]
fn a_broker_with_no_rack_is_a_rack_of_its_own() {
    let snapshot = Sketch::brokers(&["", "b", ""], 1000).partition("t", &[1, 2], 10).build();
    assert_kept(&snapshot, &[entry("t-0", &[1, 3])]);
}

#[test]
fn an_under_replicated_partition_is_left_alone() {
    let mut snapshot = cluster().build();
    first_partition(&mut snapshot).isr = ids(&[1]);
    assert_broken(&snapshot, &[entry("t-0", &[1, 5])], Rule::UnderReplicated, Warning);
}

#[test]
fn a_moving_partition_is_left_alone() {
    let mut snapshot = cluster().build();
    start_moving(&mut snapshot);
    assert_broken(&snapshot, &[entry("t-0", &[1, 3])], Rule::AlreadyMoving, Warning);

    let mut snapshot = cluster_with_two_disks().partition("s", &[1, 7], 10).build();
    first_partition(&mut snapshot).replicas[1].future_log_dir = Some("/data/1".into());
    assert_broken(&snapshot, &[entry("s-0", &[1, 3])], Rule::AlreadyMoving, Warning);
}

#[test]
fn a_replica_of_unknown_size_or_log_dir_is_left_alone() {
    let spoilers: [fn(&mut ballast_model::Replica); 2] =
        [|replica| replica.bytes = None, |replica| replica.log_dir = None];
    for spoil in spoilers {
        let mut snapshot = cluster().partition("s", &[1, 2, 3], 10).build();
        spoil(&mut first_partition(&mut snapshot).replicas[1]);
        assert_broken(&snapshot, &[entry("s-0", &[1, 5, 3])], Rule::UnmeasuredReplica, Warning);
        assert_kept(&snapshot, &[entry("s-0", &[1, 2, 6])]);
    }
}

/// Six partitions on brokers 1 and 2, so a broker of equal size may hold 2 * 12 / 6 = 4 replicas.
fn busy_topic() -> Sketch {
    (0..5).fold(cluster(), |sketch, _| sketch.partition("t", &[1, 2], 10))
}

fn pile_on_broker_5(partitions: usize) -> Vec<Reassignment> {
    (0..partitions).map(|number| entry(&format!("t-{number}"), &[1, 5])).collect()
}

#[test]
fn a_broker_holds_at_most_twice_its_share_of_a_topic() {
    let snapshot = busy_topic().build();
    assert_kept(&snapshot, &pile_on_broker_5(4));
    assert_broken(&snapshot, &pile_on_broker_5(5), Rule::TopicSpread, Warning);
}

#[test]
fn a_share_counts_excluded_brokers_but_not_dead_ones() {
    let mut snapshot = busy_topic().build();
    let options = Options { exclude_brokers: ids(&[6]), ..Options::default() };
    assert_eq!(rules(&judge_with(&snapshot, &pile_on_broker_5(5), &options)), [Rule::TopicSpread]);
    snapshot.brokers[5].alive = false;
    assert_kept(&snapshot, &pile_on_broker_5(5));
}

#[test]
fn a_broker_past_its_share_may_trade_replicas_but_not_gain() {
    let snapshot = busy_topic().partition("t", &[1, 5], 10).build();
    assert_kept(&snapshot, &[entry("t-0", &[1, 3]), entry("t-6", &[1, 2])]);
    assert_broken(&snapshot, &[entry("t-6", &[1, 2])], Rule::TopicSpread, Warning);
}

#[test]
fn a_share_takes_moves_in_flight_as_done() {
    let mut snapshot = busy_topic().build();
    start_moving(&mut snapshot);
    assert_kept(&snapshot, &pile_on_broker_5(4)[1..]);
    assert_broken(&snapshot, &pile_on_broker_5(5)[1..], Rule::TopicSpread, Warning);
}

#[test]
fn the_log_dir_is_named_where_there_are_several_even_on_one_disk() {
    let mut snapshot = cluster_with_two_disks().build();
    assert_broken(&snapshot, &[entry("t-0", &[1, 7])], Rule::UnnamedLogDir, Warning);
    assert_kept(&snapshot, &[entry_into("t-0", &[1, 7], "/data/1")]);
    snapshot.brokers[4].disks[0].log_dirs.push("/data/1".into());
    assert_broken(&snapshot, &[entry("t-0", &[1, 5])], Rule::UnnamedLogDir, Warning);
}

#[test]
fn what_kafka_may_refuse_is_only_a_warning() {
    let only_warns = |snapshot: &Snapshot, entry| {
        let verdict = judge(snapshot, &[entry]);
        assert_eq!((rules(&verdict), verdict.has_errors()), (vec![Rule::KafkaMayRefuse], false));
    };
    let mut snapshot = cluster().build();
    snapshot.brokers[0].disks[0].cordoned_dirs = vec!["/data/0".into()];
    only_warns(&snapshot, entry("t-0", &[1, 5]));

    let mut snapshot = cluster().partition("u", &[1, 2, 3], 10).build();
    snapshot.brokers[2].alive = false;
    only_warns(&snapshot, entry("u-0", &[1, 5, 3]));

    let mut snapshot = cluster_with_two_disks().partition("u", &[1, 7], 10).build();
    let failed = vec!["/data/2".into()];
    snapshot.brokers[6].disks.push(Disk { log_dirs: failed.clone(), offline_dirs: failed, ..Disk::default() });
    only_warns(&snapshot, entry_into("u-0", &[1, 7], "/data/1"));
}
