//! Brokers with several disks.

use ballast_model::{PlanInfo, PlanKind};

use super::*;

/// Broker 3 has two disks, and would itself choose the first.
fn two_disks(replicas: &[(i32, usize)]) -> World {
    let sketch = Sketch::brokers(&[""; 2], DISK).broker("", &[DISK; 2]);
    world_of(sketch.partition_on("t", replicas, 300 * MIB))
}

fn onto_the_second_disk() -> Plan {
    let mut plan = file(&[&[1, 3]]);
    plan.waves[0][0].log_dirs[1] = Some("/data/1".into());
    plan
}

fn dir_on_broker_3(world: &World) -> usize {
    world.kafka.parts[0].log(BrokerId(3)).expect("it has a replica").dir
}

#[test]
fn a_copy_lands_on_the_named_disk_and_never_touches_the_other() {
    let mut world = two_disks(&[(1, 0), (2, 0)]);
    world.accept(&onto_the_second_disk());
    world.finish();
    assert_eq!((dir_on_broker_3(&world), world.kafka.used(BrokerId(3), 0)), (1, 0));
}

#[test]
fn a_copy_for_any_disk_goes_to_the_emptiest_and_not_the_one_with_fewest_logs() {
    let mut world = two_disks(&[(1, 0), (2, 0)]);
    world.kafka.node_mut(BrokerId(3)).dirs[0].other = 8000 * MIB;
    world.apply(&[&[1, 3]]);
    assert_eq!(dir_on_broker_3(&world), 1);
}

#[test]
fn a_copy_that_lands_on_the_wrong_disk_after_a_restart_is_moved_over() {
    let mut world = two_disks(&[(1, 0), (2, 0)]);
    // The reassignment arrives late, and the broker restarts just before it does.
    world.fates = vec![("reassign", crate::wire::Fate::Unanswered(Some(5200)))];
    world.at(5, |world| world.kafka.restart(BrokerId(3)));
    world.at(7, |world| assert_eq!(dir_on_broker_3(world), 0));
    world.accept(&onto_the_second_disk());
    world.finish();
    assert!(world.is_all_done() && dir_on_broker_3(&world) == 1);
}

#[test]
fn a_move_between_a_brokers_own_disks_has_its_own_throttle() {
    let mut world = two_disks(&[(1, 0), (3, 0)]);
    world.accept(&onto_the_second_disk());
    world.finish();
    assert!(dir_on_broker_3(&world) == 1 && (30..35).contains(&world.told_at("t-0 done")));
}

#[test]
fn a_move_between_a_brokers_own_disks_is_cancelled() {
    let mut world = two_disks(&[(1, 0), (3, 0)]);
    world.cancel_at(10);
    world.accept(&onto_the_second_disk());
    world.finish();
    world.assert_outcome("cancelled", "interrupted");
    assert_eq!(dir_on_broker_3(&world), 0);
}

#[test]
fn a_move_is_cancelled_when_its_log_dir_goes_offline() {
    let mut world = two_disks(&[(1, 0), (2, 0)]);
    world.at(10, |world| world.kafka.node_mut(BrokerId(3)).dirs[1].offline = true);
    world.accept(&onto_the_second_disk());
    world.finish();
    world.assert_outcome("cancelled", "offline");
}

#[test]
fn a_move_into_a_brokers_own_log_dir_that_goes_offline_is_not_called_cancelled() {
    let mut world = two_disks(&[(1, 0), (3, 0)]);
    world.at(10, |world| world.kafka.node_mut(BrokerId(3)).dirs[1].offline = true);
    world.accept(&onto_the_second_disk());
    world.finish();
    world.assert_outcome("left running", "may go on copying");
}

#[test]
fn a_move_between_disks_is_taken_back_when_a_colleague_reassigns_its_partition() {
    let mut world = two_disks(&[(1, 0), (3, 0)]);
    world.at(10, |world| {
        world.kafka.reassign(0, &ids(&[2, 3]), crate::kafka::Actor::Colleague).unwrap();
        world.referee.note_meddling(world.kafka.now, 0);
    });
    world.accept(&onto_the_second_disk());
    world.finish();
    world.assert_outcome("skipped", "someone else");
    assert_eq!(dir_on_broker_3(&world), 0);
}

#[test]
fn a_replica_that_comes_to_lead_before_its_copy_begins_keeps_its_disk() {
    let mut world = two_disks(&[(1, 0), (3, 0)]);
    world.fates = vec![("pin", crate::wire::Fate::Unsent); 20];
    world.at(5, |world| world.kafka.elect(0, BrokerId(3)));
    world.accept(&onto_the_second_disk());
    world.finish();
    world.assert_outcome("cancelled", "now leads");
}

#[test]
fn a_cancel_that_arrives_just_after_the_copy_has_landed_leaves_no_copy_going_back() {
    use crate::wire::Fate;
    let mut world = two_disks(&[(1, 0), (3, 0)]);
    world.at(25, |world| {
        world.fates =
            [("pin", Fate::Unanswered(Some(9000)))].into_iter().chain(vec![("pin", Fate::Unsent); 14]).collect()
    });
    world.cancel_at(26);
    world.accept(&onto_the_second_disk());
    world.finish();
    world.assert_outcome("done", "");
    assert_eq!(dir_on_broker_3(&world), 1);
}

#[test]
fn a_move_between_the_disks_of_a_broker_that_died_does_not_hold_up_its_partitions_repair() {
    let mut world = two_disks(&[(1, 0), (3, 0)]);
    world.at(10, |world| world.kafka.kill(BrokerId(3)));
    world.accept(&onto_the_second_disk());
    world.run().unwrap();
    world.assert_outcome("left running", "may go on copying");
    let mut repair = file(&[&[1, 2]]);
    repair.info = Some(PlanInfo::new(PlanKind::Repair, options(), &world.snapshot_for(&options())));
    world.accept(&repair);
    world.run().unwrap();
    assert_eq!((world.outcomes(), world.replicas(0)), (vec!["done".to_owned()], vec![1, 2]));
}
