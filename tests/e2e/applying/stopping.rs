//! A run that is killed, interrupted or cancelled, in a cluster where the operator has throttles of their own.

use anyhow::Result;
use ballast_formats::units::Bytes;
use ballast_tests::{Cluster, Running, Traffic};

use super::lease;
use crate::common::assert_says;
use crate::operator::{CRAWL, ClusterState, Operator, by_hand, wait_for_replicas};

/// One list entry is also one that the moves need, and both rates are on brokers that they use.
///
/// A rate that Kafka hides is never replaced, so there it is `hidden_rate` that has to pace the run.
pub(crate) fn set_own_throttles(cluster: &Cluster, hidden_rate: &str) -> Result<()> {
    let client = cluster.client()?;
    let [leader, follower] =
        if cluster.release().hides_throttle_rates() { [hidden_rate; 2] } else { ["7000000", "9000000"] };
    client.set_broker_configs(1, &[("leader.replication.throttled.rate", leader), ("message.max.bytes", "2000000")])?;
    client.set_broker_configs(4, &[("follower.replication.throttled.rate", follower)])?;
    client.set_topic_configs("orders", &[("leader.replication.throttled.replicas", "2:4,1:1"), ("retention.ms", "-1")])
}

#[test]
fn resume_after_kill_9_finishes_the_plan_and_keeps_the_operators_own_throttles() -> Result<()> {
    let cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    client.create_topic("orders", &[8, 6, 2].map(|mib| (&[1, 2][..], Bytes::mib(mib))))?;
    set_own_throttles(&cluster, "2000000")?;
    let traffic = Traffic::start(&client)?;
    let before = ClusterState::read(&client)?;
    let file = by_hand(&cluster, &[("orders-0", &[1, 4]), ("orders-1", &[1, 4]), ("orders-2", &[1, 3])])?;

    let refused = operator.apply(&cluster, &file, &[])?.finish()?.exited_with(1)?;
    assert_says(&refused.stderr, "--additional");
    before.assert_holds(&client)?;

    // It dies with one move done, one under way and one waiting.
    let flags = ["--additional", "--throttle=2MiB/s", "--max-moves-per-broker=1"];
    let mut run = operator.apply(&cluster, &file, &flags)?;
    wait_for_replicas(&mut run, &client, "orders-1", &[1, 4, 2])?;
    run.kill()?;
    let placements = client.placements()?;
    assert_eq!([&placements["orders-0"].replicas, &placements["orders-2"].replicas], [&[1, 4], &[1, 2]]);
    let rate = if cluster.release().hides_throttle_rates() { 2_000_000 } else { 2 << 20 };
    assert_says(
        &client.dynamic_configs()?.join("\n"),
        &format!("Broker(4) follower.replication.throttled.rate={rate}"),
    );

    let too_soon = operator.apply(&cluster, &file, &flags)?.finish()?.exited_with(1)?;
    assert_says(&too_soon.stderr, "ballast resume");
    operator.run(&cluster, &["resume"])?.exited_with(0)?;
    before.with("orders-0", &[1, 4]).with("orders-1", &[1, 4]).with("orders-2", &[1, 3]).assert_holds(&client)?;
    traffic.stop()?.ensure_none_is_lost()
}

#[test]
fn cancel_after_kill_9_puts_everything_back() -> Result<()> {
    assert_backs_out(|cluster, operator, run| {
        run.kill()?;
        operator.run(cluster, &["cancel"])?.exited_with(0).map(drop)
    })
}

#[test]
fn ctrl_c_puts_everything_back_and_holds_passes() -> Result<()> {
    assert_backs_out(|cluster, operator, run| {
        run.interrupt()?;
        run.finish()?.exited_with(3)?;
        assert_says(&operator.run(cluster, &["run"])?.stderr, "Someone cancelled the last run");
        Ok(())
    })
}

#[test]
fn cancel_reaches_a_live_run_which_puts_everything_back() -> Result<()> {
    assert_backs_out(|cluster, operator, run| {
        operator.run(cluster, &["cancel"])?.exited_with(0)?;
        run.finish()?.exited_with(3).map(drop)
    })
}

/// Stops a run with two moves under way and one waiting. Kafka's own cancel would leave the first on 1, 3, 2, and
/// the second on 2, 3, 1, with a new preferred leader.
fn assert_backs_out(stop: impl FnOnce(&Cluster, &Operator, Running) -> Result<()>) -> Result<()> {
    let cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    client.create_topic("orders", &[8, 8, 1].map(|mib| (&[1, 2, 3][..], Bytes::mib(mib))))?;
    set_own_throttles(&cluster, "60000")?;
    let before = ClusterState::read(&client)?;
    let file = by_hand(&cluster, &[("orders-0", &[1, 4, 3]), ("orders-1", &[4, 2, 3]), ("orders-2", &[1, 2, 4])])?;

    let mut run = operator.apply(&cluster, &file, &["--additional", CRAWL, "--max-moves-per-broker=2"])?;
    wait_for_replicas(&mut run, &client, "orders-0", &[1, 4, 3, 2])?;
    wait_for_replicas(&mut run, &client, "orders-1", &[4, 2, 3, 1])?;
    stop(&cluster, &operator, run)?;
    before.assert_holds(&client)
}
