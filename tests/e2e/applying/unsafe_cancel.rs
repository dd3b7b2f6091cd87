//! A cancel and a retry can lose acknowledged messages. The cancel deletes an in-sync copy but leaves its broker
//! eligible to lead; the retry gives that broker an empty log; and if the leader then dies, the empty log wins.

use anyhow::Result;
use ballast_formats::units::Bytes;
use ballast_tests::{Run, Tool, Traffic, wait_until};

use super::lease;
use crate::common::assert_says;
use crate::operator::{CRAWL, ClusterState, Operator, by_hand, wait_for_replicas};

#[test]
fn neither_the_cancel_nor_the_retry_that_lose_messages_can_be_had() -> Result<()> {
    let mut cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    client.create_topic("orders", &[(&[1, 3], Bytes::mib(8))])?;
    client.set_topic_configs("orders", &[("min.insync.replicas", "2")])?;
    let traffic = Traffic::start(&client)?;
    let orders = || anyhow::Ok(client.placements()?["orders-0"].clone());

    // A live run would cancel as soon as broker 2 died, while that is still safe.
    let file = by_hand(&cluster, &[("orders-0", &[1, 4, 2])])?;
    let mut run = operator.apply(&cluster, &file, &[CRAWL, "--patience=3s"])?;
    wait_for_replicas(&mut run, &client, "orders-0", &[1, 4, 2, 3])?;
    run.kill()?;
    cluster.kill(2)?;
    operator.run(&cluster, &["throttle", "20MiB/s"])?.exited_with(0)?;
    wait_until("broker 4 is in sync", || Ok(orders()?.isr == [1, 3, 4]))?;
    cluster.kill(3)?;
    // These are on brokers 1 and 4 alone.
    traffic.wait_for_more(20)?;

    let withheld = operator.run(&cluster, &["cancel"])?.exited_with(3)?;
    assert_says(&withheld.output(), "it would delete the copy on broker 4");
    assert_eq!((orders()?.replicas, orders()?.isr), (vec![1, 4, 2, 3], vec![1, 4]));
    traffic.wait_for_more(20)?;
    let acknowledged = traffic.stop()?;
    if !cluster.release().has_eligible_leader_replicas() {
        // An empty log is then never elected, so the cancel was the only danger.
        return acknowledged.ensure_none_is_lost();
    }

    // Kafka's own tool has no such scruple.
    cluster.reassign(&file, &["--cancel", "--preserve-throttles"])?;
    wait_until("the move is undone", || Ok(orders()?.replicas == [1, 3]))?;
    assert_says(&cluster.tool(Tool::TOPICS).args(["--describe", "--topic", "orders"]).succeed()?.stdout, "Elr: 4");

    let before = ClusterState::read(&client)?;
    let retry = by_hand(&cluster, &[("orders-0", &[1, 4])])?;
    let refused = operator.apply(&cluster, &retry, &["--additional"])?.finish()?.exited_with(5)?;
    assert_says(&refused.output(), "eligible to lead");
    before.assert_holds(&client)?;
    acknowledged.ensure_none_is_lost()
}
