//! Many tiny partitions, and a controller that is away meanwhile.

use std::collections::BTreeSet;
use std::fs;

use anyhow::Result;
use ballast_formats::units::Bytes;
use ballast_tests::{Traffic, wait_until};
use serde_json::Value;

use super::lease;
use crate::operator::{CRAWL, ClusterState, Operator, by_hand, wait_for_replicas};

const PARTITIONS: usize = 120;

#[test]
fn tiny_partitions_move_in_a_few_batches_and_print_a_summary() -> Result<()> {
    let cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    client.create_empty_topic("tiny", &vec![vec![1, 2]; PARTITIONS], &[])?;
    let names: Vec<_> = (0..PARTITIONS).map(|id| format!("tiny-{id}")).collect();
    let has_folders = |name: &String| [1, 2].iter().all(|&id| cluster.broker(id).log_dirs[0].segment(name).exists());
    wait_until("the brokers have made the logs", || Ok(names.iter().all(has_folders)))?;
    let after = names.iter().fold(ClusterState::read(&client)?, |state, name| state.with(name, &[1, 3]));

    let file = by_hand(&cluster, &names.iter().map(|name| (name.as_str(), &[1, 3][..])).collect::<Vec<_>>())?;
    let ended = operator.apply(&cluster, &file, &["--json"])?.finish()?.exited_with(0)?;
    after.assert_holds(&client)?;
    assert!(ended.stderr.lines().count() < PARTITIONS / 2, "{}", ended.stderr);
    let journal = ended.json()?["record"].as_str().unwrap_or_default().replace("record.txt", "journal.jsonl");
    let lines: Vec<Value> = fs::read_to_string(journal)?.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    let starts = lines.iter().filter(|line| line["event"] == "starting");
    let batches: BTreeSet<_> = starts.map(|line| line["at"].to_string()).collect();
    assert!((1..=3).contains(&batches.len()), "{batches:?}");
    Ok(())
}

#[test]
fn a_run_names_a_controller_that_is_away_and_goes_on_when_it_is_back() -> Result<()> {
    let mut cluster = lease()?;
    if cluster.release().uses_zookeeper() {
        return cluster.release().not_applicable("its controller is one of its brokers");
    }
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    client.create_topic("orders", &[(&[1, 2], Bytes::mib(4))])?;
    let traffic = Traffic::start(&client)?;
    let before = ClusterState::read(&client)?;

    let mut run = operator.apply(&cluster, &by_hand(&cluster, &[("orders-0", &[1, 4])])?, &[CRAWL])?;
    wait_for_replicas(&mut run, &client, "orders-0", &[1, 4, 2])?;
    cluster.freeze_controller()?;
    let said =
        run.wait_for_stderr("it says why it waits", |log| log.contains("all waits: the controller").then_some(()));
    cluster.restart_controller()?;
    said?;
    run.wait_for_stderr("it sees again", |log| log.contains("can be read again").then_some(()))?;
    operator.run(&cluster, &["throttle", "20MiB/s"])?.exited_with(0)?;
    run.finish()?.exited_with(0)?;
    before.with("orders-0", &[1, 4]).assert_holds(&cluster.client()?)?;
    traffic.stop()?.ensure_none_is_lost()
}
