//! Runs `ballast` and reads its files as an outside script would: as plain JSON.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ballast_formats::units::Bytes;
use ballast_tests::{BrokerId, Cluster, Finished, Release, Run, uneven};
use serde_json::Value;

/// For disks of the usual size.
pub(crate) fn without_agents() -> Vec<String> {
    without_agents_on_disks_of(uneven::DISK_SIZE)
}

/// Gives the size only where Kafka cannot.
pub(crate) fn without_agents_on_disks_of(size: Bytes) -> Vec<String> {
    let release = Release::under_test().expect("Kafka's jars are there");
    let capacity = (!release.reports_capacity()).then(|| format!("--capacity={}B", size.0));
    ["--agents=off".to_owned()].into_iter().chain(capacity).collect()
}

/// `agents` always says where they are or turns them off: the default port may be someone else's.
pub(crate) fn ballast(cluster: &Cluster, agents: &[String], arguments: &[&str]) -> Result<Finished> {
    cluster.ballast(arguments)?.args(agents).finish()
}

/// The file that `ballast snapshot` wrote, and its warnings.
pub(crate) struct Snapshot {
    pub(crate) json: Value,
    pub(crate) stderr: String,
}

impl Snapshot {
    pub(crate) fn take(cluster: &Cluster, agents: &[String]) -> Result<Self> {
        let stderr = ballast(cluster, agents, &["snapshot", "-o", "snapshot.json"])?.exited_with(0)?.stderr;
        Ok(Self { json: read_json(&cluster.scratch().join("snapshot.json"))?, stderr })
    }

    pub(crate) fn broker(&self, id: BrokerId) -> Result<&Value> {
        find(&self.json["brokers"], "id", id)
    }

    /// A broker's first disk.
    pub(crate) fn disk(&self, id: BrokerId) -> Result<&Value> {
        Ok(&self.broker(id)?["disks"][0])
    }

    pub(crate) fn partition(&self, name: &str) -> Result<&Value> {
        let (topic, id) = name.rsplit_once('-').context("not a partition's name")?;
        find(&find(&self.json["topics"], "name", topic)?["partitions"], "id", id.parse::<i32>()?)
    }

    pub(crate) fn replica(&self, partition: &str, broker: BrokerId) -> Result<&Value> {
        find(&self.partition(partition)?["replicas"], "broker", broker)
    }
}

/// Runs a `plan` command that must succeed, and returns its file, alone in a new folder.
pub(crate) fn plan(cluster: &Cluster, agents: &[String], arguments: &[&str]) -> Result<PathBuf> {
    let file = tempfile::tempdir_in(cluster.scratch())?.keep().join("plan.json");
    cluster.ballast(arguments)?.args(agents).arg("--split-waves").arg("-o").arg(&file).succeed()?;
    Ok(file)
}

/// Has the stock tool execute a file as it is, and checks that it then verifies every partition.
pub(crate) fn run_with_stock_tool(cluster: &Cluster, file: &Path) -> Result<()> {
    let moves = read_json(file)?;
    cluster.reassign(file, &["--execute"])?;
    let verified = cluster.verify_when_done(file)?;
    let done = match cluster.release() {
        release if release.is_before(2, 6) => "completed successfully",
        release if release.is_before(3, 3) => "is complete.",
        _ => "is completed.",
    };
    for moved in items(&moves["partitions"]) {
        assert_says(&verified.stdout, &format!("Reassignment of partition {} {done}", partition_name(moved)));
    }
    Ok(())
}

pub(crate) fn read_json(path: &Path) -> Result<Value> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}

#[track_caller]
pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("expected a list, not {list}"))
}

pub(crate) fn find<'a>(list: &'a Value, key: &str, value: impl Into<Value>) -> Result<&'a Value> {
    let value = value.into();
    items(list).iter().find(|item| item[key] == value).with_context(|| format!("no {key} is {value} in {list}"))
}

/// From an object with a `topic` and a `partition`.
pub(crate) fn partition_name(object: &Value) -> String {
    format!("{}-{}", object["topic"].as_str().unwrap_or_default(), object["partition"])
}

/// Ignores where lines were wrapped.
#[track_caller]
pub(crate) fn assert_says(output: &str, words: &str) {
    let unwrapped = output.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(unwrapped.contains(words), "expected {words:?} in:\n{output}");
}
