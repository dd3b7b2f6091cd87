//! Ballast's figures, beside those of `du` and `df`.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;
use ballast_formats::units::Bytes;
use ballast_tests::{Broker, Cluster, LogDir, Run, Space, uneven, wait_until};
use serde_json::{Value, json};

use super::lease;
use crate::common::{Snapshot, assert_says, ballast, find, items, partition_name, without_agents};
use crate::operator::by_hand;

/// What `df` says of a log dir, and `du` of each of its folders.
#[derive(Debug, PartialEq)]
struct Measured {
    space: Space,
    folders: BTreeMap<String, Bytes>,
}

fn measure(dir: &LogDir) -> Result<Measured> {
    let names = dir.entries()?.into_iter().filter(|name| dir.file(name).is_dir());
    let folders = names.map(|name| dir.du(&name).map(|bytes| (name, bytes))).collect::<Result<_>>()?;
    Ok(Measured { space: dir.df()?, folders })
}

/// Kafka writes checkpoints when it likes, so this repeats `look` until the dir is the same before and after.
fn while_still<T>(dir: &LogDir, look: impl Fn() -> Result<T>) -> Result<(Measured, T)> {
    let mut still = None;
    wait_until("the log dir holds still", || {
        let (before, seen) = (measure(dir)?, look()?);
        still = (measure(dir)? == before).then_some((before, seen));
        Ok(still.is_some())
    })?;
    Ok(still.expect("the wait ended"))
}

fn scan(cluster: &Cluster, broker: &Broker) -> Result<Value> {
    cluster
        .ballast_agent()?
        .args(["scan", "--json", "--server-properties"])
        .arg(broker.server_properties())
        .succeed()?
        .json()
}

#[test]
fn the_agents_sizes_equal_dus_for_every_folder() -> Result<()> {
    let cluster = lease()?;
    uneven::fill(&cluster)?;
    let placements = cluster.client()?.placements()?;
    for broker in cluster.brokers() {
        let dir = &broker.log_dirs[0];
        let look = || Ok((scan(&cluster, broker)?, Snapshot::take(&cluster, &cluster.agent_flags()?)?));
        let (mut measured, (scan, snapshot)) = while_still(dir, look)?;
        let scanned = &scan["log_dirs"][0];
        assert_eq!((&scan["broker"], &scanned["path"]), (&json!(broker.id), &json!(dir.path())));
        for disk in [scanned, snapshot.disk(broker.id)?] {
            assert_eq!(disk["capacity_bytes"], measured.space.capacity.0);
            assert_eq!(disk["used_bytes"], measured.space.used.0);
        }

        let metadata_log = measured.folders.remove("__cluster_metadata-0");
        assert_eq!(metadata_log.is_none(), cluster.release().uses_zookeeper());
        let scanned_log = find(&scanned["others"], "name", "__cluster_metadata-0").ok();
        assert_eq!(json!(scanned_log.map(|log| &log["bytes"])), json!(metadata_log));
        let partitions = items(&scanned["partitions"]).iter().map(|it| (partition_name(it), it["bytes"].clone()));
        assert_eq!(Value::Object(partitions.collect()), json!(measured.folders));

        let assigned = placements.iter().filter(|(_, at)| at.replicas.contains(&broker.id)).map(|(name, _)| name);
        assert!(assigned.eq(measured.folders.keys()), "{measured:?}");
        for (name, bytes) in &measured.folders {
            assert_eq!(snapshot.replica(name, broker.id)?["bytes"], bytes.0, "{name} on broker {}", broker.id);
        }
    }
    Ok(())
}

#[test]
fn without_agents_a_disk_is_dfs_and_a_replica_is_its_log() -> Result<()> {
    let cluster = lease()?;
    cluster.client()?.create_topic("orders", &[(&[1, 2], Bytes::mib(3))])?;
    let dir = &cluster.broker(2).log_dirs[0];
    let (measured, snapshot) = while_still(dir, || Snapshot::take(&cluster, &without_agents()))?;
    let disk = snapshot.disk(2)?;
    assert_eq!(disk["source"], "kafka");
    assert_eq!(disk["capacity_bytes"], measured.space.capacity.0);
    let log = fs::metadata(dir.file("orders-0/00000000000000000000.log"))?;
    assert_eq!(
        disk["used_bytes"],
        if cluster.release().reports_capacity() { measured.space.used.0 } else { log.len() }
    );
    assert_eq!(snapshot.replica("orders-0", 2)?["bytes"], log.len());
    Ok(())
}

/// Takes a replica from broker 4 while it is down. Returns the name and kind of the folder that it then never removes.
fn leave_a_folder_behind(cluster: &mut Cluster) -> Result<(String, &'static str)> {
    cluster.client()?.create_topic("old", &[(&[1, 4], Bytes::mib(6))])?;
    cluster.kill(4)?;
    let client = cluster.client()?;
    if cluster.release().uses_zookeeper() {
        // A topic's deletion would wait for the broker, but a move does not.
        cluster.reassign(&by_hand(cluster, &[("old-0", &[1])])?, &["--execute"])?;
        wait_until("the replica is dropped", || Ok(client.placements()?["old-0"].replicas == [1]))?;
        cluster.restart(4)?;
        return Ok(("old-0".to_owned(), "orphan"));
    }
    client.delete_topics(&["old"])?;
    cluster.restart(4)?;
    let stray = cluster.broker(4).log_dirs[0].entries()?.into_iter().find(|name| name.ends_with("-stray"));
    Ok((stray.expect("Kafka made a stray folder"), "stray"))
}

#[test]
fn a_stray_folder_and_a_foreign_file_are_accounted_for() -> Result<()> {
    let mut cluster = lease()?;
    if !cluster.release().uses_zookeeper() && cluster.release().is_before(3, 7) {
        return cluster.release().not_applicable("a KRaft broker deletes its stray folders before Kafka 3.7");
    }
    let (stray, kind) = leave_a_folder_behind(&mut cluster)?;
    let dir = &cluster.broker(4).log_dirs[0];
    let foreign = tempfile::Builder::new().prefix("heap-dump").tempfile_in(dir.file(""))?;
    fs::write(&foreign, vec![1; 9 << 20])?;

    let agents = cluster.agent_flags()?;
    let (measured, snapshot) = while_still(dir, || Snapshot::take(&cluster, &agents))?;
    let unassigned = &snapshot.disk(4)?["unassigned"];
    let stray_bytes = measured.folders[&stray];
    let metadata_bytes =
        if cluster.release().uses_zookeeper() { Bytes::ZERO } else { measured.folders["__cluster_metadata-0"] };
    assert!(stray_bytes >= Bytes::mib(6));
    let leftover = json!({"log_dir": dir.path(), "name": stray, "kind": kind, "bytes": stray_bytes});
    assert_eq!(unassigned["leftovers"], json!([leftover]));
    assert_eq!(unassigned["metadata_log_bytes"], metadata_bytes.0);
    let other_files = measured.space.used.saturating_sub(stray_bytes + metadata_bytes);
    assert!(other_files >= Bytes::mib(9));
    assert_eq!(unassigned["other_files_bytes"], other_files.0);
    assert_eq!(unassigned["unseen_bytes"], 0);

    assert_says(&ballast(&cluster, &agents, &["status"])?.exited_with(0)?.stdout, &stray);
    Ok(())
}
