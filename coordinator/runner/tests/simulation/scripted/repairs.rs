//! Repairs, drains and replication factors, as the planner makes them.

use ballast_model::Site;
use ballast_planner::{Repair, drain, repair, replication};

use super::*;

impl World {
    fn lose(&mut self, broker: i32) {
        self.kafka.kill(BrokerId(broker));
        self.pass(10 * SECOND);
    }

    fn bring_back(&mut self, broker: i32) {
        self.kafka.restart(BrokerId(broker));
        self.pass(20 * SECOND);
    }

    fn plan_repair(&self) -> Plan {
        repair(&self.snapshot(), &options(), Repair { force: true, ..Repair::default() }).expect("it is planned")
    }

    fn plan_factor(&self, factor: usize) -> Plan {
        replication(&self.snapshot(), &options(), "t", factor).expect("it is planned")
    }
}

#[test]
fn a_repair_below_the_minimum_runs_throttled_and_asks_nothing_of_the_dead() {
    let mut world = one_partition();
    world.lose(1);
    world.lose(2);
    world.accept(&world.plan_repair());
    world.finish();
    assert!(world.is_all_done(), "{:?}", world.outcomes());
    assert_eq!((world.replicas(0)[0], world.kafka.parts[0].meta.isr.len()), (3, 3));
    assert!(world.told_at("t-0 done") - world.told_at("t-0 starts") >= 55, "two copies share 10 MiB/s");
    let is_of_the_dead = |setting: &Setting| matches!(setting.owner, Owner::Broker(BrokerId(1 | 2)));
    assert!(
        !world.told.iter().any(|(_, it)| matches!(it, Record::Claimed { claim } if is_of_the_dead(&claim.setting)))
    );
}

#[test]
fn a_repair_starts_with_the_partition_nearest_to_losing_data() {
    let sketch = five_brokers().partition("t", &[4, 2, 3], 600 * MIB).partition("t", &[1, 2], 20 * MIB);
    let mut world = world_of(sketch);
    world.lose(2);
    let one_at_a_time = at_most(1);
    world.approve(&world.plan_repair(), &options(), one_at_a_time).expect("it is not refused");
    world.finish();
    assert!(world.is_all_done() && world.told_at("t-1 starts") < world.told_at("t-0 starts"));
}

#[test]
fn a_repair_does_nothing_once_the_broker_is_back() {
    let mut world = one_partition();
    world.lose(3);
    let plan = world.plan_repair();
    world.bring_back(3);
    world.accept(&plan);
    world.finish();
    world.assert_outcome("skipped", "broker 3, which it replaces, is back");
    assert!(!world.has_started_a_move());
}

#[test]
fn a_replica_on_a_failed_disk_is_replaced_unless_it_is_back_in_sync() {
    for (is_mended, kind, words) in [(false, "done", ""), (true, "skipped", "is back in sync")] {
        let mut world = one_partition();
        world.kafka.node_mut(BrokerId(3)).dirs[0].offline = true;
        world.pass(10 * SECOND);
        let plan = world.plan_repair();
        if is_mended {
            world.bring_back(3);
        }
        world.accept(&plan);
        world.finish();
        world.assert_outcome(kind, words);
        assert_eq!(world.replicas(0).contains(&3), is_mended);
    }
}

#[test]
fn a_drain_moves_a_leader_whichever_broker_has_come_back() {
    for dead in [1, 3] {
        let mut world = one_partition();
        let options = Options { drain: vec![Site { broker: BrokerId(1), log_dir: None }], ..options() };
        world.lose(dead);
        let plan = drain(&world.snapshot(), &options).expect("it is planned");
        world.bring_back(dead);
        world.approve(&plan, &options, limits()).expect("it is not refused");
        world.finish();
        assert!(world.is_all_done() && !world.replicas(0).contains(&1), "{:?}", world.outcomes());
    }
}

#[test]
fn a_replication_factor_is_raised_and_lowered() {
    for factor in [4, 2] {
        let mut world = one_partition();
        world.accept(&world.plan_factor(factor));
        world.finish();
        assert!(world.is_all_done(), "{:?}", world.outcomes());
        assert_eq!(world.kafka.parts[0].meta.isr.len(), factor);
    }
}

#[test]
fn a_list_is_not_lowered_to_fewer_in_sync_than_the_minimum() {
    // The replica that stays falls behind, or the one that goes does so and the minimum is raised.
    for (stays, minimum, words) in [(true, 2, "keep one that is not"), (false, 3, "2 in sync, and needs 3")] {
        let mut world = one_partition();
        world.kafka.controller = crate::kafka::Controller::KraftTo37;
        let plan = world.plan_factor(2);
        let lagging = ids(&[2, 3]).into_iter().find(|it| plan.waves[0][0].replicas.contains(it) == stays);
        world.kafka.stall(0, lagging.expect("one stays and one goes"));
        world.kafka.parts[0].min_isr = minimum;
        world.accept(&plan);
        world.finish();
        world.assert_outcome("skipped", words);
    }
}

#[test]
fn a_lowered_factor_does_not_drop_a_replica_in_sync_for_one_that_has_fallen_behind() {
    let mut world = one_partition();
    (world.kafka.parts[0].min_isr, world.kafka.parts[0].writes) = (1, MIB / 10);
    world.kafka.stall(0, BrokerId(2));
    world.kafka.parts[0].meta.isr.retain(|&broker| broker != BrokerId(2));
    world.pass(40 * SECOND);
    world.apply(&[&[1, 2]]);
    world.assert_outcome("skipped", "keep one that is not");
}

#[test]
fn a_stalled_repair_keeps_the_second_copy_that_it_has_made() {
    let mut world = one_partition();
    (world.kafka.controller, world.kafka.parts[0].min_isr) = (crate::kafka::Controller::KraftTo42, 1);
    world.kafka.stall(0, BrokerId(3));
    world.kafka.parts[0].meta.isr.retain(|&broker| broker != BrokerId(3));
    world.lose(2);
    world.accept(&world.plan_repair());
    world.run().expect("it does not crash");
    world.assert_outcome("left running", "leave 1 in sync, where 2 are needed");
}

#[test]
fn a_copy_that_may_not_be_cancelled_makes_another_onto_its_disk_give_way() {
    let sketch = five_brokers().partition("t", &[1, 3], 3000 * MIB).partition("t", &[2, 3], 1500 * MIB);
    let mut world = world_of(sketch.other(4, 0, 4300 * MIB));
    world.kafka.parts.iter_mut().for_each(|part| part.min_isr = 1);
    world.at(5, |world| world.kafka.stall(0, BrokerId(4)));
    world.at(20, |world| [1, 3].into_iter().for_each(|broker| world.kafka.kill(BrokerId(broker))));
    world.at(100, |world| world.kafka.node_mut(BrokerId(4)).dirs[0].other += 300 * MIB);
    world.accept(&file(&[&[1, 4], &[2, 4]]));
    world.run().expect("it does not crash");
    assert!(world.told_at("t-0 is not cancelled for now") < 100);
    assert!(world.told_at("t-1 is being cancelled: broker 4") <= 101);
}
