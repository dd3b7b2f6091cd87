//! The guard: a target that dies or fills up.

use std::io::Write;

use anyhow::{Result, ensure};
use ballast_formats::units::Bytes;
use ballast_tests::Traffic;
use serde_json::Value;

use super::lease;
use crate::common::{assert_says, without_agents};
use crate::operator::{CRAWL, ClusterState, Operator, by_hand, wait_for_replicas};

#[test]
fn a_disk_filled_from_outside_ends_in_a_clean_cancel_before_the_hard_limit() -> Result<()> {
    let cluster = lease()?;
    let client = cluster.client()?;
    client.create_topic("orders", &[(&[1, 2, 3], Bytes::mib(30))])?;
    let traffic = Traffic::start(&client)?;
    let before = ClusterState::read(&client)?;
    let (file, target) = (by_hand(&cluster, &[("orders-0", &[1, 4, 3])])?, &cluster.broker(4).log_dirs[0]);

    // Only an agent can see a foreign file on a disk whose free space Kafka does not report.
    let through_kafka = cluster.release().reports_capacity().then(without_agents);
    for agents in [cluster.agent_flags()?].into_iter().chain(through_kafka) {
        let operator = Operator { agents, ..Operator::of(&cluster)? };
        // At this rate the copy passes the limit in 100 seconds, which leaves a busy machine time to cancel it.
        let mut run = operator.apply(&cluster, &file, &["--throttle=256KiB/s", "--hard-limit=80"])?;
        wait_for_replicas(&mut run, &client, "orders-0", &[1, 4, 3, 2])?;
        // The disk is then well below the limit, and the whole copy would take it to 85%.
        let mut foreign = tempfile::NamedTempFile::new_in(target.file(""))?;
        foreign.write_all(&vec![1; 55 << 20])?;
        let ended = run.finish_watching(|| {
            let full = target.df()?.percent();
            ensure!(full.0 < 80.0, "the target is {full} full");
            Ok(())
        })?;
        assert_says(&ended.exited_with(3)?.output(), "past the hard limit");
        before.assert_holds(&client)?;
        if cluster.release().keeps_cancelled_copies() {
            let status: Value = serde_json::from_str(&operator.run(&cluster, &["status", "--json"])?.stdout)?;
            let leftover = &status["leftovers"][0];
            assert!(leftover["broker"] == 4 && leftover["name"] == "orders-0", "{status}");
        } else {
            cluster.wait_for_deletions()?;
        }
    }
    traffic.stop()?.ensure_none_is_lost()
}

#[test]
fn a_killed_target_ends_in_a_clean_cancel_and_its_throttle_is_removed_once_it_is_back() -> Result<()> {
    let mut cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    client.create_topic("orders", &[(&[1, 2, 3], Bytes::mib(8))])?;
    let traffic = Traffic::start(&client)?;
    let before = ClusterState::read(&client)?;

    // Longer than Kafka takes to miss the broker.
    let mut run =
        operator.apply(&cluster, &by_hand(&cluster, &[("orders-0", &[1, 4, 3])])?, &[CRAWL, "--patience=12s"])?;
    let copy = cluster.broker(4).log_dirs[0].segment("orders-0");
    run.wait_until("the copy has begun", || Ok(copy.exists()))?;
    cluster.kill(4)?;
    let said = run.finish()?.exited_with(3)?.output();
    assert_says(&said, "its target, broker 4, is down");
    assert_says(&said, "keeps a copy of orders-0");
    assert_says(&said, "follower.replication.throttled.rate of broker 4");
    before.assert_holds(&client)?;

    cluster.restart(4)?;
    let client = cluster.client()?;
    assert_eq!(client.dynamic_configs()?, ["Broker(4) follower.replication.throttled.rate=65536"]);
    let said = operator.run(&cluster, &["resume"])?.exited_with(0)?.stdout;
    assert_says(&said, "owes nothing more");
    assert!(!said.contains("keeps a copy"), "{said}");
    before.assert_holds(&client)?;
    assert_says(&operator.run(&cluster, &["resume"])?.exited_with(0)?.stdout, "Nothing to do");
    traffic.stop()?.ensure_none_is_lost()
}

#[test]
fn a_targets_restart_costs_neither_its_running_move_nor_those_that_wait() -> Result<()> {
    let mut cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    client.create_topic("orders", &[8, 1].map(|mib| (&[1, 2][..], Bytes::mib(mib))))?;
    let traffic = Traffic::start(&client)?;
    let before = ClusterState::read(&client)?;

    let file = by_hand(&cluster, &[("orders-0", &[1, 4]), ("orders-1", &[1, 4])])?;
    let mut run = operator.apply(&cluster, &file, &[CRAWL, "--max-moves-per-broker=1"])?;
    wait_for_replicas(&mut run, &client, "orders-0", &[1, 4, 2])?;
    cluster.shut_down(4)?;
    run.wait_for_stderr("it cancels", |log| log.contains("orders-0 is being cancelled").then_some(()))?;
    cluster.restart(4)?;
    operator.run(&cluster, &["throttle", "20MiB/s"])?.exited_with(0)?;
    assert_says(&run.finish()?.exited_with(0)?.output(), "is tried again");
    before.with("orders-0", &[1, 4]).with("orders-1", &[1, 4]).assert_holds(&cluster.client()?)?;
    traffic.stop()?.ensure_none_is_lost()
}
