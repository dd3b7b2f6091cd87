//! Retention cuts of back-dated records, on three brokers with one small disk each.

mod crash;
mod moving;
mod trimming;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use ballast_formats::units::Bytes;
use ballast_tests::{BrokerId, Cluster, Lease, PartitionName, Recipe, Run};
use serde_json::Value;

use crate::common::{items, read_json};

const ALLOW: &str = "--allow-deleting-data";
const BY_CONFIG: &str = "--retention-by-config";
const HALF_A_DAY: &str = "--retention-time=12h";
const DISK_SIZE: Bytes = Bytes::mib(50);

pub(crate) fn lease() -> Result<Lease> {
    let recipe = Recipe::default().brokers_in_racks(&["a", "b", "c"]).disk_size(DISK_SIZE).with_agents();
    // Before Kafka 2.8, each checkpoint also deletes old producer snapshots, so sizes would not hold still.
    recipe.setting("log.flush.offset.checkpoint.interval.ms", "86400000").lease()
}

struct Planned {
    file: PathBuf,
    /// The file's `ballast` key.
    info: Value,
    said: String,
}

/// A size for each replica.
type Sizes = BTreeMap<(BrokerId, PartitionName), u64>;

impl Planned {
    fn by(cluster: &Cluster, agents: &[String], arguments: &[&str]) -> Result<Self> {
        let file = tempfile::tempdir_in(cluster.scratch())?.keep().join("plan.json");
        let said = cluster.ballast(arguments)?.args(agents).arg("-o").arg(&file).succeed()?.output();
        Ok(Self { info: read_json(&file)?["ballast"].take(), file, said })
    }

    fn cuts(&self) -> &[Value] {
        items(&self.info["cuts"])
    }

    fn copied_bytes(&self) -> Result<u64> {
        Ok(serde_json::from_value(self.info["summary"]["copied_bytes"].clone())?)
    }

    /// Each replica that is still there must have shrunk by just what the plan said, to the byte.
    #[track_caller]
    fn assert_freed(&self, before: &Sizes, after: &Sizes) -> Result<()> {
        let mut expected = before.clone();
        for cut in self.cuts() {
            for lost in items(&cut["partitions"]) {
                let name = format!("{}-{}", cut["topic"].as_str().unwrap_or_default(), lost["partition"]);
                for freed in items(&lost["freed"]) {
                    let (broker, bytes): (BrokerId, u64) =
                        serde_json::from_value(serde_json::json!([freed["broker"], freed["bytes"]]))?;
                    *expected.entry((broker, name.clone())).or_default() -= bytes;
                }
            }
        }
        expected.retain(|replica, _| after.contains_key(replica));
        let mut found = after.clone();
        found.retain(|replica, _| before.contains_key(replica));
        assert_eq!(found, expected, "{}", self.said);
        assert!(found.iter().any(|(replica, bytes)| *bytes < before[replica]), "nothing was freed:\n{}", self.said);
        Ok(())
    }
}

/// What `du` prints for each replica of the topics whose names start so.
fn sizes(cluster: &Cluster, prefix: &str) -> Result<Sizes> {
    let mut sizes = Sizes::new();
    for (name, placement) in cluster.client()?.placements()?.into_iter().filter(|(name, _)| name.starts_with(prefix)) {
        for broker in placement.replicas {
            let (dir, id_file) = (&cluster.broker(broker).log_dirs[0], format!("{name}/partition.metadata"));
            // Kafka 2.8 writes this file only at a partition's first change, such as a move.
            let late =
                if cluster.release().is_before(3, 0) && dir.file(&id_file).exists() { dir.du(&id_file)?.0 } else { 0 };
            sizes.insert((broker, name.clone()), dir.du(&name)?.0 - late);
        }
    }
    Ok(sizes)
}
