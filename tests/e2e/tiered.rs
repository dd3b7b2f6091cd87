//! Tiered storage, on four brokers that share a folder as their remote storage.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, ensure};
use ballast_formats::units::Bytes;
use ballast_tests::{BrokerId, Cluster, PartitionName, Recipe, Release, wait_until};
use serde_json::Value;

use crate::common::{ballast, items, partition_name, read_json, without_agents};
use crate::operator::Operator;

const SKIP_UPLOADED: &str = "follower.fetch.last.tiered.offset.enable";
const PARTITIONS: i32 = 4;
/// Twelve segments of 15 records, and an active one of 12. A disk keeps the last 87, from offset 105.
const RECORDS: i64 = 192;
const RECORD: u64 = 64 << 10;
const LOCAL_RECORDS: u64 = 87;
const ACTIVE_RECORDS: u64 = 12;
const SEGMENT: u64 = 1 << 20;

/// The bytes of each replica's segments.
type Sizes = BTreeMap<(BrokerId, PartitionName), u64>;

#[test]
fn rebalance_trim_and_drain_do_as_planned_and_leave_every_offset_readable() -> Result<()> {
    let release = Release::under_test()?;
    if release.is_before(4, 4) {
        return release.not_applicable("it needs the tiered storage of Kafka 4.4 and its test plugin");
    }
    let cluster = Recipe::default().brokers_in_racks(&["a", "b", "c", "d"]).tiered().with_agents().lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    for (topic, skips, drained) in [("whole", false, 3), ("skipping", true, 4)] {
        if skips {
            client.delete_topics(&["whole"])?;
            (1..=4).try_for_each(|id| client.set_broker_configs(id, &[(SKIP_UPLOADED, "true")]))?;
        }
        let it = Tiered { cluster: &cluster, operator: &operator, topic };
        it.fill()?;
        it.rebalance(if skips { ACTIVE_RECORDS } else { LOCAL_RECORDS })?;
        // Up to offset 140, and then up to 170.
        it.trim(&without_agents(), "--retention-time=5800m", SEGMENT)?;
        it.trim(&operator.agents, "--retention-time=5500m", RECORD)?;
        it.moves(&["plan", "drain", &drained.to_string()])?;
        assert!(it.sizes()?.keys().all(|(broker, _)| *broker != drained));
        for partition in 0..PARTITIONS {
            assert_eq!(client.read_all(topic, partition)?, Vec::from_iter(0..RECORDS), "{topic}-{partition}");
        }
    }
    Ok(())
}

struct Tiered<'a> {
    cluster: &'a Cluster,
    operator: &'a Operator,
    topic: &'a str,
}

impl Tiered<'_> {
    /// All of it is on brokers 1 and 2.
    fn fill(&self) -> Result<()> {
        let replicas = [[1, 2], [2, 1]];
        let partitions = replicas.iter().cycle().map(|on| (&on[..], Bytes(RECORDS as u64 * RECORD)));
        let partitions: Vec<_> = partitions.take(PARTITIONS as usize).collect();
        let settings =
            [("remote.storage.enable", "true"), ("local.retention.bytes", "5242880"), ("file.delete.delay.ms", "0")];
        self.cluster.client()?.create_old_topic(self.topic, &partitions, &settings)?;
        wait_until("the disks keep only their share", || {
            Ok(self.sizes()?.values().all(|bytes| bytes / RECORD == LOCAL_RECORDS))
        })?;
        // Uploads run ahead of local deletion, and a plan's figures hold only once they have ended.
        wait_until("every full segment is uploaded", || {
            let snapshot = crate::common::Snapshot::take(self.cluster, &without_agents())?;
            let tier = |id| Ok(snapshot.partition(&format!("{}-{id}", self.topic))?["tier"].clone());
            let expected =
                serde_json::json!({"local_start_offset": 105, "pending_upload_offset": 180, "end_offset": 192});
            Ok((0..PARTITIONS).map(tier).collect::<Result<Vec<_>>>()?.iter().all(|tier| *tier == expected))
        })
    }

    fn rebalance(&self, records_copied: u64) -> Result<()> {
        let copies = self.moves(&["plan"])?;
        assert_eq!(Vec::from_iter(copies.values().map(|bytes| bytes / RECORD)), [records_copied; 4]);
        // The new replicas count at the size that they grow to, so their disks are not filled again.
        ballast(self.cluster, &self.operator.agents, &["plan", "-o", "again.json"])?.exited_with(0)?;
        assert!(items(&read_json(&self.cluster.scratch().join("again.json"))?["partitions"]).is_empty());
        Ok(())
    }

    /// Plans and applies. Each new replica must have fetched what the plan said, to within a record.
    fn moves(&self, command: &[&str]) -> Result<Sizes> {
        let (before, file) = (self.sizes()?, self.cluster.scratch().join("moves.json"));
        let arguments = [command, &["-o", "moves.json", "--json"]].concat();
        let said = ballast(self.cluster, &self.operator.agents, &arguments)?.exited_with(0)?.stdout;
        self.operator.apply(self.cluster, &file, &[])?.finish()?.exited_with(0)?;
        self.cluster.wait_for_deletions()?;
        let mut copies = self.sizes()?;
        copies.retain(|replica, _| !before.contains_key(replica));
        let said: Value = serde_json::from_str(&said)?;
        let planned: Vec<_> = items(&said["moves"]).iter().filter(|it| it["topic"] == self.topic).collect();
        ensure!(!planned.is_empty() && planned.len() == copies.len(), "{copies:?} after {said}");
        for it in planned {
            let copied = copies[&(number(&it["to"]["broker"])? as BrokerId, partition_name(it))];
            ensure!(copied.abs_diff(number(&it["bytes"])?) <= RECORD, "{copied} bytes were copied for {it}");
        }
        Ok(copies)
    }

    /// Cuts as deep as the limit allows. Each replica must free what the plan said, give or take `margin`.
    fn trim(&self, agents: &[String], limit: &str, margin: u64) -> Result<()> {
        let (before, file) = (self.sizes()?, self.cluster.scratch().join("trim.json"));
        let arguments = ["plan", "trim", "--retention-topic", self.topic, limit, "--max-used=1", "-o", "trim.json"];
        ballast(self.cluster, agents, &arguments)?.exited_with(3)?;
        let mut promised = Sizes::new();
        for lost in items(&read_json(&file)?["ballast"]["cuts"][0]["partitions"]) {
            for freed in items(&lost["freed"]) {
                let name = format!("{}-{}", self.topic, lost["partition"]);
                promised.insert((number(&freed["broker"])? as BrokerId, name), number(&freed["bytes"])?);
            }
        }
        let operator = Operator { agents: agents.to_vec(), state_dir: self.operator.state_dir.clone() };
        operator.apply(self.cluster, &file, &["--allow-deleting-data"])?.finish()?.exited_with(0)?;
        let after = self.sizes()?;
        assert!(after.values().sum::<u64>() < before.values().sum(), "nothing was freed");
        for (replica, bytes) in before {
            let (freed, promised) = (bytes - after[&replica], promised.get(&replica).copied().unwrap_or_default());
            ensure!(freed.abs_diff(promised) <= margin, "{replica:?} freed {freed} bytes, not {promised}");
        }
        Ok(())
    }

    fn sizes(&self) -> Result<Sizes> {
        let mut placements = self.cluster.client()?.placements()?;
        placements.retain(|name, _| name.starts_with(self.topic));
        let mut sizes = Sizes::new();
        for (name, placement) in placements {
            for broker in placement.replicas {
                let files = fs::read_dir(self.cluster.broker(broker).log_dirs[0].file(&name))?.flatten();
                let segments = files.filter(|file| file.path().extension().is_some_and(|it| it == "log"));
                // Retention may take one meanwhile.
                sizes.insert((broker, name.clone()), segments.filter_map(|it| Some(it.metadata().ok()?.len())).sum());
            }
        }
        Ok(sizes)
    }
}

fn number(value: &Value) -> Result<u64> {
    value.as_u64().with_context(|| format!("{value} is no number"))
}
