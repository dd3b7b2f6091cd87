//! Brokers die, and their replicas are made anew on the others.

use std::time::Duration;

use anyhow::Result;
use ballast_formats::units::Bytes;
use ballast_tests::Traffic;

use super::{assert_spread, create_orders, lease, plan_and_apply, plan_repair, settled, under_replicated};
use crate::common::{assert_says, ballast};
use crate::operator::{Operator, time_to_receive};

#[test]
fn a_repair_applied_after_the_broker_is_back_changes_nothing() -> Result<()> {
    let mut cluster = lease()?;
    let operator = Operator::of(&cluster)?;
    create_orders(&cluster.client()?, Bytes::mib(1))?;
    let traffic = Traffic::start(&cluster.client()?)?;
    cluster.kill(6)?;
    let file = plan_repair(&cluster, &operator)?;
    cluster.restart(6)?;
    let client = cluster.client()?;
    let before = settled(&client)?;

    let skipped = operator.apply(&cluster, &file, &[])?.finish()?.exited_with(3)?;
    assert_says(&skipped.output(), "broker 6, which it replaces, is back");
    before.assert_holds(&client)?;
    traffic.stop()?.ensure_none_is_lost()
}

#[test]
fn two_dead_brokers_are_repaired_under_a_throttle_and_three_only_by_force() -> Result<()> {
    let mut cluster = lease()?;
    let operator = Operator::of(&cluster)?;
    create_orders(&cluster.client()?, Bytes::mib(3))?;
    let traffic = Traffic::start(&cluster.client()?)?;
    cluster.kill(5)?;
    cluster.kill(6)?;
    let client = cluster.client()?;
    assert_eq!(under_replicated(&client)?, 5);

    // Broker 2 is all that is left of its rack, so it gets the three replicas of broker 5.
    let mut run = operator.apply(&cluster, &plan_repair(&cluster, &operator)?, &["--throttle=1MiB/s"])?;
    let took = time_to_receive(&mut run, &cluster, 2, Bytes::mib(7))?;
    assert!(took >= Duration::from_secs(4), "7 MiB at 1 MiB/s took only {took:?}");
    assert_says(&client.dynamic_configs()?.join(" "), "Broker(2) follower.replication.throttled.rate=1048576");
    run.finish()?.exited_with(0)?;
    assert_spread(&cluster, &settled(&client)?, 3, 3);

    // A dead broker that holds nothing counts as retired, so these two need a replica for the brake to count them.
    client.create_topic("late", &[(&[1, 5, 6], Bytes::mib(1))])?;
    cluster.kill(3)?;
    let client = cluster.client()?;
    assert_eq!(under_replicated(&client)?, 7);
    let refused = ballast(&cluster, &operator.agents, &["plan", "repair", "-o", "refused.json"])?.exited_with(1)?;
    assert_says(&refused.stderr, "more than a third of the cluster");
    assert_says(&refused.stderr, "--force");
    assert!(!cluster.scratch().join("refused.json").exists());

    plan_and_apply(&cluster, &operator, &["plan", "repair", "--force"])?;
    assert_spread(&cluster, &settled(&client)?, 3, 2);
    traffic.wait_for_more(12)?;
    traffic.stop()?.ensure_none_is_lost()
}
