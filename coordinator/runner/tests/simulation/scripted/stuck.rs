//! Followers that are alive but stuck, and the remedies from the cheapest up.

use ballast_model::{Bytes, FollowerWatch, LaggingFollower, Pace};
use ballast_planner::{Repair, repair};

use super::*;
use crate::kafka::Controller;
use crate::wire::Fate;

const KRAFT: Controller = Controller::KraftFrom43;
const NEVER: Option<u32> = None;

impl World {
    /// A follower of each partition falls behind a producer, and fetches again only after this many new leader epochs.
    fn with_stuck(self, broker: i32, controller: Controller, epochs: Option<u32>) -> Self {
        self.with_stuck_behind(MIB / 10, broker, controller, epochs)
    }

    fn with_stuck_behind(mut self, writes: u64, broker: i32, controller: Controller, epochs: Option<u32>) -> Self {
        self.kafka.controller = controller;
        let mut followers = Vec::new();
        for number in 0..self.kafka.parts.len() {
            self.kafka.stall(number, BrokerId(broker));
            let part = &mut self.kafka.parts[number];
            (part.writes, part.epochs_to_thaw) = (writes, epochs);
            followers.push(LaggingFollower { name: part.name.clone(), broker: BrokerId(broker), pace: Pace::Stuck });
        }
        self.pass(30 * SECOND);
        let mut snapshot = self.snapshot();
        snapshot.follower_watch = Some(FollowerWatch { seconds: 30, followers });
        let plan = repair(&snapshot, &options(), Repair { stuck: true, ..Repair::default() }).expect("it is planned");
        self.accept(&plan);
        self
    }

    /// Broker 3 cannot fetch `t-0` from broker 1. That holds up the producer until Kafka drops it from the ISR.
    fn cut_off_from_first_leader(&mut self, mut silence: Millis) {
        const STEP: Millis = SECOND / 10;
        let part = &mut self.kafka.parts[0];
        let is_cut_off = part.meta.leader == Some(BrokerId(1)) && part.meta.isr.contains(&BrokerId(3));
        (silence, part.writes) = if is_cut_off { (silence + STEP, 0) } else { (0, MIB / 10) };
        if silence >= 30 * SECOND {
            self.kafka.stall(0, BrokerId(3));
        }
        self.after(STEP, move |world| world.cut_off_from_first_leader(silence));
    }

    fn remedies_tried(&self) -> Vec<String> {
        let remedy = |(_, it): &(_, Record)| if let Record::Trying { remedy, .. } = it { Some(*remedy) } else { None };
        self.told.iter().filter_map(remedy).map(|remedy| remedy.to_string()).collect()
    }

    #[track_caller]
    fn assert_stands(&self, replicas: &[i32], leader: i32, in_sync: usize) {
        let meta = &self.kafka.parts[0].meta;
        assert_eq!((&meta.replicas, meta.leader, meta.isr.len()), (&ids(replicas), Some(BrokerId(leader)), in_sync));
    }
}

#[test]
fn under_zookeeper_resubmitting_the_list_is_enough() {
    let mut world = one_partition().with_stuck(3, Controller::ZooKeeper, Some(1));
    world.finish();
    world.assert_outcome("done", "resubmitting its list brought broker 3 back in sync");
    assert_eq!(world.remedies_tried(), ["resubmitting its list"]);
    world.assert_stands(&[1, 2, 3], 1, 3);
    assert!(world.state().rollback().is_empty());
}

#[test]
fn an_election_comes_first_under_kraft_and_second_under_zookeeper_and_is_undone() {
    for (controller, remedies) in [(KRAFT, 1), (Controller::KraftTo37, 1), (Controller::ZooKeeper, 2)] {
        // Under ZooKeeper the reordering makes an epoch too.
        let mut world = one_partition().with_stuck(3, controller, Some(2 * remedies - 1));
        (world.weather.lag, world.weather.lag_is_steady) = (3 * SECOND, true);
        world.finish();
        world.assert_outcome("done", "an election of broker 2 brought broker 3 back in sync");
        assert_eq!(world.remedies_tried().len(), remedies as usize);
        world.assert_stands(&[1, 2, 3], 1, 3);
        assert!(!world.has_started_a_move());
    }
}

#[test]
fn the_replica_is_replaced_only_when_all_else_has_failed() {
    for (controller, remedies) in [(KRAFT, 1), (Controller::ZooKeeper, 2)] {
        let mut world = one_partition().with_stuck(3, controller, NEVER);
        world.finish();
        assert!(world.is_all_done() && world.remedies_tried().len() == remedies, "{:?}", world.outcomes());
        assert!(world.told_at("an election of broker 2 did not free broker 3") <= world.told_at("t-0 starts"));
        world.assert_stands(&[1, 2, 4], 1, 3);
    }
}

#[test]
fn with_no_spare_broker_the_free_remedies_are_tried_and_their_failure_is_no_repair() {
    for (epochs, kind, words, in_sync) in [(Some(1), "done", "election", 3), (NEVER, "skipped", "still stuck", 2)] {
        let three = Sketch::brokers(&[""; 3], DISK).partition("t", &[1, 2, 3], 300 * MIB);
        let mut world = world_of(three).with_stuck(3, KRAFT, epochs);
        world.finish();
        world.assert_outcome(kind, words);
        world.assert_stands(&[1, 2, 3], 1, in_sync);
    }
}

#[test]
fn no_election_is_held_without_a_follower_in_sync_or_room_to_catch_up() {
    let mut alone = world_of(five_brokers().partition("t", &[1, 3], 30 * MIB)).with_stuck(3, KRAFT, Some(1));
    alone.finish();
    alone.told_at("no follower is in sync");
    let full = five_brokers().partition("t", &[1, 2, 3], 30 * MIB).other(3, 0, 9400 * MIB);
    let mut full = world_of(full).with_stuck(3, KRAFT, Some(1));
    full.finish();
    full.told_at("broker 3 has no room to catch up");
    assert!([alone, full].iter().all(|world| world.is_all_done() && world.remedies_tried().is_empty()));
}

#[test]
fn a_follower_that_recovers_by_itself_is_left_alone_and_is_no_repair() {
    for (writes, time, words) in [(0, 5 * SECOND, "is back in sync"), (4000 * MIB, SECOND, "has fetched since")] {
        let mut world = one_partition().with_stuck(3, KRAFT, NEVER);
        world.kafka.parts[0].writes = writes;
        world.pass(SECOND);
        world.kafka.parts[0].writes = 0;
        world.kafka.parts[0].stuck.clear();
        world.pass(time);
        world.finish();
        world.assert_outcome("skipped", words);
        assert!(world.remedies_tried().is_empty() && !world.has_started_a_move());
    }
}

#[test]
fn a_freed_follower_gets_all_the_time_that_it_needs_to_catch_up() {
    let mut world = one_partition().with_stuck(3, KRAFT, Some(1));
    world.set(&rate_of(3, Key::FollowerRate), "130000");
    world.set(&list(Key::FollowerReplicas), "0:3");
    world.finish();
    world.assert_outcome("done", "election");
    assert!(world.told_at("t-0 done") > world.told_at("trying") + 90);
}

#[test]
fn a_refused_election_is_undone_and_a_late_reordering_is_waited_for() {
    for fate in [("elect", Fate::Refused), ("reassign", Fate::Unanswered(Some(29 * SECOND)))] {
        let mut world = one_partition().with_stuck(3, KRAFT, Some(1));
        world.fates = vec![fate];
        world.finish();
        world.assert_stands(&[1, 2, if fate.0 == "elect" { 4 } else { 3 }], 1, 3);
    }
}

#[test]
fn after_a_crash_at_any_call_of_the_remedies_the_order_and_the_leader_come_back() {
    for (controller, epochs, last) in [(KRAFT, Some(1), 3), (Controller::ZooKeeper, NEVER, 4)] {
        let start = || {
            let mut world = world_of(five_brokers().partition("t", &[1, 2, 3], 10 * MIB));
            world.is_traced = false;
            world.with_stuck(3, controller, epochs)
        };
        let mut whole = start();
        whole.finish();
        for (call, cancels) in (1..=whole.calls).flat_map(|call| [(call, false), (call, true)]) {
            let world = start().crashed_and_finished(call, cancels);
            assert_eq!((&world.replicas(0)[..2], world.kafka.parts[0].meta.leader), (&[1, 2][..], Some(BrokerId(1))));
            if !cancels {
                world.assert_stands(&[1, 2, last], 1, 3);
                world.assert_outcome("done", "");
            }
        }
    }
}

#[test]
fn followers_on_one_disk_are_freed_only_as_far_as_their_backlogs_fit_together() {
    // Each lacks 300 MiB, and two of them fit.
    let sketch = (0..5).fold(five_brokers(), |sketch, _| sketch.partition("t", &[1, 2, 3], 10 * MIB));
    let used = options().hard_limit.of(Bytes(DISK)).0 - 750 * MIB;
    let mut world = world_of(sketch.other(3, 0, used)).with_stuck_behind(10 * MIB, 3, KRAFT, Some(1));
    world.kafka.parts.iter_mut().for_each(|part| part.writes = 0);
    world.finish();
    assert!(world.kafka.used(BrokerId(3), 0) <= used + 750 * MIB, "the disk is past the hard limit");
    let count = |words: &str| world.outcomes().iter().filter(|it| it.starts_with(words)).count();
    assert_eq!((count("done: an election"), count("done")), (2, 5), "{:?}", world.outcomes());
}

#[test]
fn no_follower_is_freed_while_its_disk_cannot_be_seen() {
    let mut world = one_partition().with_stuck(3, KRAFT, Some(1));
    world.kafka.node_mut(BrokerId(3)).unseen = true;
    let seen_at = world.kafka.now / SECOND + 50;
    world.at(50, |world| world.kafka.node_mut(BrokerId(3)).unseen = false);
    world.finish();
    assert!(world.told_at("trying") >= seen_at);
    world.assert_outcome("done", "election");
}

#[test]
fn a_follower_that_cannot_fetch_from_the_restored_leader_is_replaced() {
    let mut world = one_partition().with_stuck(3, KRAFT, Some(1));
    world.cut_off_from_first_leader(0);
    world.finish();
    world.told_at("freed broker 3 only briefly");
    world.assert_stands(&[1, 2, 4], 1, 3);
}

#[test]
fn a_freed_follower_is_believed_once_it_fetches_or_outlasts_kafkas_patience() {
    for (writes, seconds) in [(MIB / 10, 5..15), (0, 45..55)] {
        let mut world = one_partition().with_stuck(3, KRAFT, Some(1));
        world.kafka.parts[0].writes = writes;
        world.finish();
        world.assert_outcome("done", "election");
        assert!(seconds.contains(&(world.told_at("t-0 done") - world.told_at("trying"))));
    }
}

#[test]
fn a_cancel_does_not_wait_for_a_freed_follower_to_prove_itself() {
    let mut world = one_partition().with_stuck(3, KRAFT, Some(1));
    world.kafka.parts[0].writes = 0;
    world.cancel_at(15);
    world.finish();
    world.assert_outcome("cancelled", "interrupted");
    world.assert_stands(&[1, 2, 3], 1, 3);
}

#[test]
fn the_list_is_not_resubmitted_to_a_cluster_that_does_not_say_whether_it_uses_zookeeper() {
    let mut world = one_partition().with_stuck(3, KRAFT, Some(1));
    world.fates = vec![("versions", Fate::Unsent)];
    world.finish();
    world.told_at("did not say whether it uses ZooKeeper (no broker answers)");
    assert_eq!(world.remedies_tried(), ["an election of broker 2"]);
}
