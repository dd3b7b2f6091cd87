//! `status` names why a partition is unhealthy, and its cure works.

use std::io::Write;
use std::net::TcpStream;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use ballast_formats::units::Bytes;
use ballast_tests::{Cluster, LogDir, Run, wait_until};
use serde_json::{Value, json};
use tempfile::TempPath;

use super::{lease, settled, under_replicated};
use crate::common::{assert_says, items};
use crate::operator::{Operator, by_hand};

/// The brokers learn of a change at different moments, so the first status may be too early.
fn status_once(cluster: &Cluster, operator: &Operator, shows: impl Fn(&Value) -> bool) -> Result<Value> {
    let mut status = Value::Null;
    let waited = wait_until("status shows it", || {
        let run = operator.run(cluster, &["status", "--json"])?;
        status = serde_json::from_str(&run.stdout).unwrap_or_else(|_| run.stderr.into());
        Ok(shows(&status))
    });
    waited.with_context(|| status.to_string())?;
    Ok(status)
}

/// Another program's file, which leaves only `room` on the disk until it is dropped.
fn crowd(dir: &LogDir, room: Bytes) -> Result<TempPath> {
    let (mut file, path) = tempfile::NamedTempFile::new_in(dir.file(""))?.into_parts();
    let space = dir.df()?;
    file.write_all(&vec![1; space.capacity.saturating_sub(space.used + room).0.try_into()?])?;
    Ok(path)
}

#[test]
fn a_leftover_throttle_is_named_as_the_cause_of_a_lagging_follower() -> Result<()> {
    let mut cluster = lease()?;
    let operator = Operator::of(&cluster)?;
    cluster.kill(6)?;
    let client = cluster.client()?;
    client.create_topic("orders", &[(&[1, 2, 6], Bytes::mib(16))])?;
    client.set_broker_configs(1, &[("leader.replication.throttled.rate", "1")])?;
    client.set_topic_configs("orders", &[("leader.replication.throttled.replicas", "0:1")])?;
    cluster.restart(6)?;

    let status = status_once(&cluster, &operator, |status| status["causes"][0]["cause"] == "leftover_throttle")?;
    assert_eq!(status["unhealthy_partitions"][0]["cause_brokers"], json!([6]));
    let text = operator.run(&cluster, &["status"])?.exited_with(0)?.stdout;
    assert_says(&text, "Likely cause: leftover throttle (broker 6), 1 partition");

    let cure = status["causes"][0]["commands"][0].as_str().context("no cure is offered")?;
    let path = format!("{}:{}", cluster.install_commands()?.display(), env::var("PATH")?);
    Command::new("sh").args(["-c", cure]).env("PATH", path).succeed()?;
    wait_until("the follower has caught up", || Ok(under_replicated(&client)? == 0))
}

#[test]
fn a_broker_that_a_full_disk_brought_down_gets_recovery_steps_that_work() -> Result<()> {
    let mut cluster = lease()?;
    let mut operator = Operator::of(&cluster)?;
    if cluster.release().describes_dead_brokers() {
        // Kafka must still tell the dead broker's host, as the default address needs it to.
        operator.agents.retain(|flag| !flag.starts_with("--agent=6="));
        operator.agents.push(format!("--agent={{host}}:{}", cluster.broker(6).agent_address()?.port()));
    }
    cluster.client()?.create_topic("orders", &[(&[1, 2, 3], Bytes::mib(8))])?;
    let other_file = crowd(&cluster.broker(6).log_dirs[0], Bytes::mib(3))?;
    let file = by_hand(&cluster, &[("orders-0", &[1, 2, 6])])?;
    cluster.reassign(&file, &["--execute"])?;
    wait_until("broker 6 exits", || Ok(TcpStream::connect(cluster.broker(6).address).is_err()))?;
    cluster.kill(6)?;

    let status = status_once(&cluster, &operator, |status| status["causes"][0]["cause"] == "full_disk")?;
    let pending = json!([{"topic": "orders", "partition": 0, "safe_to_cancel": true}]);
    assert_eq!(status["recoveries"][0]["pending_moves"], pending);
    assert!(!status.to_string().contains("rm -r"), "{status}");
    let text = operator.run(&cluster, &["status"])?.exited_with(0)?.stdout;
    for words in ["broker 6 is down with a full disk", "1. First cancel the move of orders-0", "3. Start broker 6"] {
        assert_says(&text, words);
    }

    cluster.reassign(&file, &["--cancel", "--preserve-throttles"])?;
    let status = status_once(&cluster, &operator, |status| status["recoveries"][0]["pending_moves"] == json!([]))?;
    let dir = &cluster.broker(6).log_dirs[0];
    let delete = format!("rm -r {}", dir.path().join("orders-0").display());
    assert_eq!(items(&status["recoveries"][0]["steps"][1]["commands"]), [json!(delete)]);
    fs::remove_dir_all(dir.file("orders-0"))?;
    other_file.close()?;
    cluster.restart(6)?;
    settled(&cluster.client()?)?;
    status_once(&cluster, &operator, |status| status["healthy"] == true && status["recoveries"] == json!([])).map(drop)
}
