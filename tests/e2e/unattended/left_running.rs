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
    client.create_topic("orders", &[(&[1, 3], Bytes::mib(4))])?;
    client.set_topic_configs("orders", &[("min.insync.replicas", "2")])?;
    client.create_topic("other", &[(&[1, 3], Bytes::mib(1))])?;
    // A rate that a broker has is kept, so the copy onto broker 2 all but stands still.
    client.set_broker_configs(2, &[("follower.replication.throttled.rate", "1")])?;
    let traffic = Traffic::start(&client)?;
    let orders = |client: &ballast_tests::Client| anyhow::Ok(client.placements()?["orders-0"].clone());

    let file = by_hand(&cluster, &[("orders-0", &[1, 4, 2])])?;
    let mut run = operator.apply(&cluster, &file, &["--additional", "--stall-timeout=15s", "--patience=3s"])?;
    run.wait_until("broker 4 is in sync", || Ok(orders(&client)?.isr == [1, 3, 4]))?;
    cluster.kill(3)?;
    assert_says(&run.finish()?.exited_with(3)?.output(), "left running");
    assert_says(&operator.run(&cluster, &["status"])?.stdout, "left 1 move running, with no guard");

    let flags = ["--apply", "--dead-after=5s", "--calm-after-restart=0s", "--exclude-broker=2", "--stall-timeout=15s"];
    let mut service = Service::start(&cluster, &operator, &flags)?;
    service.wait_for_line(&["orders-0 was left running, and is guarded"])?;
    let client = cluster.client()?;
    let is_throttled =
        || Ok(client.dynamic_configs()?.iter().any(|it| it.contains("throttled.replicas") && it.contains("0:2")));
    service.process.wait_until("it is throttled", is_throttled)?;
    service.wait_for_line(&["other-0 done"])?;
    assert_eq!(orders(&client)?.replicas, [1, 4, 2, 3]);

    cluster.restart(3)?;
    service.wait_for_line(&["orders-0 cancelled"])?;
    assert_eq!(orders(&cluster.client()?)?.replicas, [1, 3]);
    service.stop()?;
    traffic.stop()?.ensure_none_is_lost()
}
