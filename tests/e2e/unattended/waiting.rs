//! A timer's passes, and a broker that dies twice: for a moment, and for good.

use std::time::{Duration, Instant};

use anyhow::Result;
use ballast_formats::units::Bytes;
use ballast_tests::{BrokerId, Cluster, Traffic, wait_until};
use serde_json::{Value, json};

use crate::applying::lease;
use crate::common::{find, items};
use crate::operator::{ClusterState, Operator, settled};

const WAIT: Duration = Duration::from_secs(8);
const LAYOUT: [&[BrokerId]; 3] = [&[1, 2], &[2, 4], &[3, 4]];

#[test]
fn repeated_runs_repair_only_after_the_wait_and_not_after_a_quick_restart() -> Result<()> {
    let mut cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    client.create_topic("orders", &LAYOUT.map(|replicas| (replicas, Bytes::mib(1))))?;
    let traffic = Traffic::start(&client)?;
    let before = settled(&client)?;
    let wait = format!("--dead-after={}s", WAIT.as_secs());
    let timer = |cluster: &Cluster| pass(cluster, &operator, &["--apply", &wait]);

    cluster.kill(4)?;
    assert_held(&timer(&cluster)?, "waiting")?;
    let noticed = Instant::now();
    cluster.restart(4)?;
    assert_eq!(settled(&cluster.client()?)?, before);
    wait_until("the wait would have passed", || {
        let has_passed = noticed.elapsed() > WAIT;
        assert_eq!(timer(&cluster)?["steps"], json!([]));
        Ok(has_passed)
    })?;

    // The first death does not count towards the second's wait.
    cluster.kill(4)?;
    let (client, unnoticed) = (cluster.client()?, Instant::now());
    let degraded = ClusterState::read(&client)?;
    assert_held(&timer(&cluster)?, "waiting")?;

    let reported = pass(&cluster, &operator, &["--dead-after=0s"])?;
    assert_eq!(find(&reported["steps"], "kind", "repair")?["run"], Value::Null);
    operator.run_without_agents(&cluster, &["pause"])?.exited_with(0)?;
    assert_held(&pass(&cluster, &operator, &["--apply", "--dead-after=0s"])?, "paused")?;
    operator.run_without_agents(&cluster, &["unpause"])?.exited_with(0)?;
    degraded.assert_holds(&client)?;

    let mut last = Value::Null;
    wait_until("a pass acts", || {
        last = timer(&cluster)?;
        Ok(!items(&last["steps"]).is_empty())
    })?;
    assert!(unnoticed.elapsed() >= WAIT, "too soon: {last}");
    let repair = find(&last["steps"], "kind", "repair")?;
    assert_eq!((&repair["run"], &repair["partitions"]), (&json!(1), &json!(2)));
    let after = settled(&client)?;
    assert!(after.placements.values().all(|placement| !placement.replicas.contains(&4)), "{after:?}");
    traffic.stop()?.ensure_none_is_lost()
}

fn pass(cluster: &Cluster, operator: &Operator, flags: &[&str]) -> Result<Value> {
    let ended =
        operator.run(cluster, &[&["run", "--json", "--calm-after-restart=0s", super::NO_FORECAST], flags].concat())?;
    print!("{}", ended.stderr);
    Ok(ended.exited_with(0)?.json()?["pass"].take())
}

fn assert_held(pass: &Value, hold: &str) -> Result<()> {
    assert_eq!(pass["steps"], json!([]));
    find(&pass["notes"], "hold", hold).map(drop)
}
