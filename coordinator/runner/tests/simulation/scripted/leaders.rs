//! Moves that keep their copies in a rack, and demotions.

use ballast_model::{PlanInfo, PlanKind};

use super::*;

/// The leader's replica goes to broker 4 in its own rack, and broker 2 is to lead.
fn in_rack() -> (World, Plan, Options) {
    let world = world_of(Sketch::brokers(&["a", "b", "c", "a"], DISK).partition("t", &[1, 2, 3], 300 * MIB));
    let options = Options { copy_in_rack: true, ..options() };
    let mut info = PlanInfo::new(PlanKind::Rebalance, options.clone(), &world.snapshot());
    let origin = serde_json::json!({"topic": "t", "partition": 0, "replicas": [1, 2, 3], "moves": [], "elect": true});
    info.origins.push(serde_json::from_value(origin).expect("an origin"));
    (world, Plan { info: Some(info), ..file(&[&[2, 4, 3]]) }, options)
}

fn accepted() -> World {
    let (mut world, plan, options) = in_rack();
    world.approve(&plan, &options, limits()).expect("it is not refused");
    world
}

#[test]
fn kafkas_own_election_cannot_take_the_leader_out_of_the_rack_during_the_copy() {
    let mut world = accepted();
    world.at(15, |world| {
        assert_eq!(world.replicas(0), [4, 2, 3, 1]);
        assert!(world.kafka.elect_preferred(0).is_err());
    });
    world.finish();
    assert!(world.is_all_done(), "{:?}", world.outcomes());
    assert_eq!((world.replicas(0), world.kafka.parts[0].meta.leader), (vec![2, 4, 3], Some(BrokerId(2))));
}

#[test]
fn a_crash_at_any_call_ends_in_the_planned_order_or_the_first() {
    let mut whole = accepted();
    whole.run().expect("it does not crash");
    for (call, cancels) in (1..whole.calls).step_by(3).flat_map(|call| [(call, false), (call, true)]) {
        let replicas = accepted().crashed_and_finished(call, cancels).replicas(0);
        assert!(replicas == [2, 4, 3] || cancels && replicas == [1, 2, 3], "call {call}: {replicas:?}");
    }
}

#[test]
fn a_move_whose_leader_has_left_the_rack_is_skipped() {
    let mut world = accepted();
    world.kafka.elect(0, BrokerId(3));
    world.pass(10 * SECOND);
    world.finish();
    world.assert_outcome("skipped", "in another rack");
}

#[test]
fn a_demotion_goes_on_while_the_cluster_gets_sicker() {
    let mut world = world_of(five_brokers().partition("t", &[1, 2, 3], MIB));
    let options = Options { demote: ids(&[1]), ..options() };
    let plan = ballast_planner::demote(&world.snapshot(), &options).expect("it is planned");
    world.approve(&plan, &options, limits()).expect("it is not refused");
    let lagging = plan.waves[0][0].replicas[1];
    world.kafka.stall(0, lagging);
    world.kafka.kill(BrokerId(5));
    world.pass(60 * SECOND);
    world.finish();
    assert!(world.is_all_done(), "{:?}", world.outcomes());
    assert_eq!((world.replicas(0)[2], world.kafka.parts[0].meta.leader), (1, Some(plan.waves[0][0].replicas[0])));
}

#[test]
fn a_demotion_does_not_put_a_replica_first_that_has_fallen_out_of_sync() {
    let mut world = world_of(five_brokers().partition("t", &[1, 2, 3], MIB));
    let options = Options { demote: ids(&[1]), ..options() };
    let plan = ballast_planner::demote(&world.snapshot(), &options).expect("it is planned");
    world.approve(&plan, &options, limits()).expect("it is not refused");
    world.kafka.kill(plan.waves[0][0].replicas[0]);
    world.pass(60 * SECOND);
    world.finish();
    world.assert_outcome("skipped", "is not in sync");
    assert_eq!(world.replicas(0), [1, 2, 3]);
}

#[test]
fn a_leader_of_the_moment_in_another_rack_is_not_put_first() {
    let (mut world, plan, options) = in_rack();
    world.kafka.elect(0, BrokerId(2));
    let job = ballast_executor::prepare(&world.snapshot(), &plan, &options, limits(), Default::default()).job;
    assert_eq!(job.tasks[0].first_list(), ids(&[4, 2, 3]));
}
