//! The main job, with clients at work: a plan is applied, and then rolled back.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use ballast_formats::units::Bytes;
use ballast_tests::{BrokerId, Client, Cluster, Traffic, uneven};

use super::lease;
use crate::common::{assert_says, ballast, items, partition_name, read_json};
use crate::operator::{ClusterState, Operator, time_to_receive};

#[test]
fn a_throttled_rebalance_and_its_rollback_lose_no_message_and_change_no_leader_or_setting() -> Result<()> {
    let cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    uneven::fill(&cluster)?;
    let traffic = Traffic::start(&client)?;
    let before = ClusterState::read(&client)?;
    let file = cluster.scratch().join("rebalance.json");
    ballast(&cluster, &operator.agents, &["plan", "-o", "rebalance.json"])?.exited_with(0)?;
    let planned = after_plan(&before, &file)?;
    let no_leader_changes = || ensure_same_leaders(&client, &before);

    operator.apply(&cluster, &file, &["--dry-run"])?.finish()?.exited_with(0)?;
    operator.verify(&cluster, &file)?.exited_with(5)?;
    before.assert_holds(&client)?;

    let mut run = operator.apply(&cluster, &file, &["--throttle=1MiB/s"])?;
    let took = time_to_receive(&mut run, &cluster, 4, Bytes::mib(8))?;
    assert!(took >= Duration::from_secs(5), "8 MiB at 1 MiB/s took only {took:?}");
    operator.verify(&cluster, &file)?.exited_with(4)?;
    let second = operator.apply(&cluster, &file, &["--additional"])?.finish()?.exited_with(1)?;
    assert_says(&second.stderr, "ballast cancel");

    operator.run(&cluster, &["throttle", "4MiB/s"])?.exited_with(0)?;
    let new_rate = "Broker(4) follower.replication.throttled.rate=4194304".to_owned();
    run.wait_until("the new rate is set", || Ok(client.dynamic_configs()?.contains(&new_rate)))?;
    run.finish_watching(no_leader_changes)?.exited_with(0)?;
    planned.assert_holds(&client)?;
    operator.verify(&cluster, &file)?.exited_with(0)?;

    let rollback = rollback_plan(&operator.state_dir)?;
    operator.apply(&cluster, &rollback, &[])?.finish_watching(no_leader_changes)?.exited_with(0)?;
    before.assert_holds(&client)?;
    traffic.stop()?.ensure_none_is_lost()?;
    assert_replicas_are_identical(&cluster, &before)
}

#[test]
fn lost_messages_would_be_noticed() -> Result<()> {
    let cluster = lease()?;
    let client = cluster.client()?;
    let create = || client.create_topic("orders", &[(&[1, 2], Bytes::mib(4))]);
    create()?;
    let acknowledged = Traffic::start(&client)?.stop()?;
    acknowledged.ensure_none_is_lost()?;
    client.delete_topics(&["orders"])?;
    create()?;
    let Err(error) = acknowledged.ensure_none_is_lost() else { bail!("the loss went unnoticed") };
    assert_says(&error.to_string(), "acknowledged messages are lost");
    Ok(())
}

fn after_plan(before: &ClusterState, file: &Path) -> Result<ClusterState> {
    let plan = read_json(file)?;
    let waves = std::iter::once(&plan["partitions"]).chain(items(&plan["ballast"]["later_waves"]));
    let after = waves.flat_map(items).try_fold(before.clone(), |state, moved| {
        let replicas: Vec<BrokerId> = serde_json::from_value(moved["replicas"].clone())?;
        anyhow::Ok(state.with(&partition_name(moved), &replicas))
    })?;
    assert_ne!(after, *before);
    Ok(after)
}

fn ensure_same_leaders(client: &Client, before: &ClusterState) -> Result<()> {
    for (name, now) in client.placements()? {
        let was = &before.placements[&name];
        ensure!((now.leader, now.replicas[0]) == (was.leader, was.replicas[0]), "{name} was {was:?} and is {now:?}");
    }
    Ok(())
}

fn rollback_plan(state_dir: &Path) -> Result<PathBuf> {
    let (mut unread, mut found) = (vec![state_dir.to_owned()], Vec::new());
    while let Some(path) = unread.pop() {
        if path.is_dir() {
            unread.extend(fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?);
        } else if path.ends_with("rollback.json") {
            found.push(path);
        }
    }
    let [plan] = &found[..] else { bail!("expected one rollback plan, not {found:?}") };
    Ok(plan.clone())
}

/// A consumer reads only from leaders, and it is the followers that moved.
fn assert_replicas_are_identical(cluster: &Cluster, state: &ClusterState) -> Result<()> {
    for (name, placement) in &state.placements {
        let log = |broker: BrokerId| fs::read(cluster.broker(broker).log_dirs[0].segment(name));
        for &follower in &placement.replicas[1..] {
            assert!(log(follower)? == log(placement.replicas[0])?, "{name} differs on broker {follower}");
        }
    }
    Ok(())
}
