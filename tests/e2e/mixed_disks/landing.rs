//! `apply` and the two disks of broker 2.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use ballast_formats::units::Bytes;
use ballast_tests::{Cluster, LogDir, Release, Traffic};
use serde_json::json;

use super::{ONE_LOG_DIR, lease};
use crate::operator::{ClusterState, Operator, write_json};

/// Broker 2's log dir that holds a partition, and its other one.
fn dirs_by<'a>(cluster: &'a Cluster, partition: &str) -> (&'a LogDir, &'a LogDir) {
    let dirs = &cluster.broker(2).log_dirs;
    if dirs[0].file(partition).exists() { (&dirs[0], &dirs[1]) } else { (&dirs[1], &dirs[0]) }
}

fn onto(dir: &LogDir) -> serde_json::Value {
    let moved = json!({"topic": "moved", "partition": 0, "replicas": [3, 2], "log_dirs": ["any", dir.path()]});
    json!({"version": 1, "partitions": [moved]})
}

#[test]
fn a_copy_goes_straight_to_the_named_disk_which_kafka_would_not_pick() -> Result<()> {
    let release = Release::under_test()?;
    if !release.allows_several_log_dirs() {
        return release.not_applicable(ONE_LOG_DIR);
    }
    let cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    client.create_topic("resident", &[(&[2], Bytes::mib(1))])?;
    client.create_topic("moved", &[(&[3, 1], Bytes::mib(6))])?;
    let traffic = Traffic::start(&client)?;
    let expected = ClusterState::read(&client)?.with("moved-0", &[3, 2]);
    // Kafka picks the dir with the fewest partitions.
    let (named, other) = dirs_by(&cluster, "resident-0");

    let run = operator.apply(&cluster, &write_json(&cluster, &onto(named))?, &["--throttle=3MiB/s"])?;
    let ended = run.finish_watching(|| {
        ensure!(!other.entries()?.iter().any(|name| name.starts_with("moved-0")), "the copy began on the other disk");
        Ok(())
    })?;
    ended.exited_with(0)?;
    assert!(named.du("moved-0")? >= Bytes::mib(6));
    expected.assert_holds(&client)?;
    traffic.stop()?.ensure_none_is_lost()
}

#[test]
fn a_move_between_a_brokers_own_disks_is_throttled() -> Result<()> {
    let release = Release::under_test()?;
    if !release.allows_several_log_dirs() {
        return release.not_applicable(ONE_LOG_DIR);
    }
    let cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    client.create_topic("moved", &[(&[3, 2], Bytes::mib(16))])?;
    let traffic = Traffic::start(&client)?;
    let before = ClusterState::read(&client)?;
    let (source, target) = dirs_by(&cluster, "moved-0");
    let file = write_json(&cluster, &onto(target))?;

    let mut start = Instant::now();
    let mut run = operator.apply(&cluster, &file, &["--throttle=1MiB/s"])?;
    run.wait_until("the copy has begun", || {
        let (now, has_begun) = (Instant::now(), target.entries()?.iter().any(|name| name.ends_with("-future")));
        start = if has_begun { start } else { now };
        Ok(has_begun)
    })?;
    assert_eq!(client.dynamic_configs()?, ["Broker(2) replica.alter.log.dirs.io.max.bytes.per.second=1048576"]);
    operator.verify(&cluster, &file)?.exited_with(4)?;
    run.finish()?.exited_with(0)?;
    // After an earlier move between log dirs, Kafka may let the first 11 seconds' worth through at once.
    assert!(start.elapsed() >= Duration::from_secs(3), "16 MiB at 1 MiB/s took only {:?}", start.elapsed());

    assert!(target.du("moved-0")? >= Bytes::mib(16));
    assert!(!source.file("moved-0").exists());
    before.assert_holds(&client)?;
    operator.verify(&cluster, &file)?.exited_with(0)?;
    traffic.stop()?.ensure_none_is_lost()
}
