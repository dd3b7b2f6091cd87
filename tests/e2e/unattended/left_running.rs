//! A move that cannot be cancelled is guarded by later passes, and holds up no repair.

use anyhow::Result;
use ballast_formats::units::Bytes;
use ballast_tests::Traffic;

use super::service::Service;
use crate::applying::lease;
use crate::common::assert_says;
use crate::operator::{Operator, by_hand};

#[test]
fn serve_throttles_it_gives_way_to_a_repair_and_cancels_it_once_that_is_safe() -> Result<()> {
    let mut cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    client.create_topic("orders", &[(&[1, 3], Bytes::mib(16))])?;
    let settings = [("min.insync.replicas", "2"), ("follower.replication.throttled.replicas", "0:2")];
    client.set_topic_configs("orders", &settings)?;
    client.create_topic("other", &[(&[1, 3], Bytes::mib(1))])?;
    // Someone else's throttle outlasts the run, so the copy onto broker 2 takes minutes.
    client.set_broker_configs(2, &[("follower.replication.throttled.rate", "16384")])?;
    let traffic = Traffic::start(&client)?;
    let orders = |client: &ballast_tests::Client| anyhow::Ok(client.placements()?["orders-0"].clone());

    let file = by_hand(&cluster, &[("orders-0", &[1, 4, 2])])?;
    let mut run = operator.apply(&cluster, &file, &["--additional", "--patience=8s"])?;
    run.wait_until("broker 4 is in sync", || Ok(orders(&client)?.isr == [1, 3, 4]))?;
    cluster.kill(3)?;
    let client = cluster.client()?;
    run.wait_until("broker 3 is missed", || Ok(orders(&client)?.isr == [1, 4]))?;
    cluster.kill(2)?;
    assert_says(&run.finish()?.exited_with(3)?.output(), "left running");
    assert_says(&operator.run(&cluster, &["status"])?.stdout, "left 1 move running, with no guard");
    cluster.restart(2)?;

    let flags = ["--apply", "--dead-after=5s", "--calm-after-restart=0s", "--exclude-broker=2"];
    let mut service = Service::start(&cluster, &operator, &flags)?;
    service.wait_for_line(&["orders-0 was left running, and is guarded"])?;
    let client = cluster.client()?;
    let is_listed = |it: &String| it.contains("orders") && it.contains("leader.replication.throttled.replicas");
    let is_throttled = || Ok(client.dynamic_configs()?.iter().any(is_listed));
    service.process.wait_until("it is throttled", is_throttled)?;
    service.wait_for_line(&["other-0 done"])?;
    assert_eq!(orders(&client)?.replicas, [1, 4, 2, 3]);

    // With its target back, nothing spoke against the move.
    cluster.kill(2)?;
    service.wait_for_line(&["orders-0 is not cancelled for now"])?;
    cluster.restart(3)?;
    service.wait_for_line(&["orders-0 cancelled"])?;
    assert_eq!(orders(&cluster.client()?)?.replicas, [1, 3]);
    service.stop()?;
    traffic.stop()?.ensure_none_is_lost()
}
