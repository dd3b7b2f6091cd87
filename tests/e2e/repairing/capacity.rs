//! What `ballast capacity` foretells is done to the cluster, and compared.

use std::process::Command;

use anyhow::{Context, Result};
use ballast_formats::units::Bytes;
use ballast_tests::{BrokerId, Cluster, Run, wait_until};
use serde_json::{Value, json};

use super::{assert_spread, create_orders, lease, orders, under_replicated};
use crate::common::{ballast, find};
use crate::operator::{ClusterState, Operator, settled};

/// Of a disk. One replica of `orders` is three times as much.
const SLACK_PERCENT: f64 = 2.0;
const REPLICA: Bytes = Bytes::mib(6);

fn answers(cluster: &Cluster, operator: &Operator) -> Result<Value> {
    Ok(serde_json::from_str(&operator.run(cluster, &["capacity", "--json"])?.exited_with(0)?.stdout)?)
}

#[track_caller]
fn assert_fullest(cluster: &Cluster, brokers: &[BrokerId], foretold: &Value) -> Result<()> {
    let used = brokers.iter().map(|&id| Ok(cluster.broker(id).log_dirs[0].df()?.percent().0));
    let fullest = used.collect::<Result<Vec<_>>>()?.into_iter().fold(0.0, f64::max);
    let foretold = foretold.as_f64().context("no percentage")?;
    assert!((fullest - foretold).abs() < SLACK_PERCENT, "the fullest disk is at {fullest}%, not {foretold}%");
    Ok(())
}

#[test]
fn a_rack_is_lost_and_repaired_as_foretold() -> Result<()> {
    let mut cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    create_orders(&client, REPLICA)?;
    client.create_empty_topic("single", &[vec![6], vec![1]], &[])?;
    client.create_empty_topic("strict", &[vec![2, 3], vec![1, 6], vec![1, 2]], &[("min.insync.replicas", "2")])?;
    wait_until("every replica is in sync", || Ok(under_replicated(&client)? == 0))?;
    let said = answers(&cluster, &operator)?;
    let loss = find(&said["losses"], "rack", "c")?;
    assert_eq!([&loss["brokers"], &loss["repair_fits"]], [&json!([3, 6]), &json!(true)], "{loss}");
    assert_eq!([&loss["offline_partitions"], &loss["under_min_isr_partitions"]], [1, 2], "{loss}");

    cluster.kill(3)?;
    cluster.kill(6)?;
    let outage = &answers(&cluster, &operator)?["outage"];
    assert_eq!([&outage["offline_partitions"], &outage["under_min_isr_partitions"]], [1, 2], "{outage}");

    // The offline partition is left out, and so the status is 3.
    ballast(&cluster, &operator.agents, &["plan", "repair", "--force", "-o", "repair.json"])?.exited_with(3)?;
    let file = cluster.scratch().join("repair.json");
    operator.apply(&cluster, &file, &["--throttle=20MiB/s"])?.finish()?.exited_with(0)?;
    let after = ClusterState::read(&cluster.client()?)?;
    assert!(orders(&after).flat_map(|it| &it.replicas).all(|id| ![3, 6].contains(id)), "{after:?}");
    assert_spread(&cluster, &after, 3, 2);
    assert_fullest(&cluster, &[1, 2, 4, 5], &loss["fullest_percent_after_repair"])
}

#[test]
fn the_printed_drain_retires_a_broker_of_each_rack_as_foretold() -> Result<()> {
    let cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    create_orders(&client, REPLICA)?;
    settled(&client)?;
    let said = answers(&cluster, &operator)?;
    let gone: Vec<BrokerId> = serde_json::from_value(said["removable_brokers"].clone())?;
    let staying: Vec<BrokerId> = (1..=6).filter(|id| !gone.contains(id)).collect();
    let mut racks: Vec<_> = staying.iter().map(|&id| cluster.broker(id).rack).collect();
    racks.sort_unstable();
    assert_eq!(racks, ["a", "b", "c"], "{said}");

    let (folder, drain) = (tempfile::tempdir_in(cluster.scratch())?, &said["drain"]);
    let path = format!("{}:{}", cluster.install_commands()?.display(), std::env::var("PATH")?);
    let command = drain["command"].as_str().context("no command")?;
    Command::new("sh").args(["-c", command]).env("PATH", path).current_dir(&folder).succeed()?;
    operator.apply(&cluster, &folder.path().join("plan.json"), &["--throttle=20MiB/s"])?.finish()?.exited_with(0)?;
    let after = settled(&client)?;
    assert!(orders(&after).all(|it| it.isr == staying), "{after:?}");
    assert_fullest(&cluster, &staying, &drain["fullest_percent"])
}
