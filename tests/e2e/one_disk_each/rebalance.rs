//! The main job: a full disk is planned for, the stock tool runs the plan, and the disks end even.

use std::collections::BTreeSet;

use anyhow::Result;
use ballast_tests::{BrokerId, Cluster, uneven, wave_files};
use serde_json::json;

use super::lease;
use crate::common::{ballast, items, partition_name, plan, read_json, run_with_stock_tool, without_agents};

/// The default tolerance, and the half point beyond it that still counts as settled.
const SETTLED_POINTS: f64 = 5.5;

#[test]
fn a_full_disk_is_settled_with_agents() -> Result<()> {
    let cluster = lease()?;
    let mut agents = cluster.agent_flags()?;
    agents.push("--agents=required".to_owned());
    rebalance(&cluster, &agents)
}

#[test]
fn a_full_disk_is_settled_without_agents() -> Result<()> {
    rebalance(&*lease()?, &without_agents())
}

fn rebalance(cluster: &Cluster, agents: &[String]) -> Result<()> {
    uneven::fill(cluster)?;
    let percents = percents_by_df(cluster)?;
    assert!(percents[0] > 85.0, "{percents:?}");
    let client = cluster.client()?;
    let before = client.placements()?;

    let file = plan(cluster, agents, &["plan"])?;
    ballast(cluster, agents, &["check", &file.to_string_lossy()])?.exited_with(0)?;
    let mut expected = before.clone();
    for wave in wave_files(&file) {
        for moved in items(&read_json(&wave)?["partitions"]) {
            let placement = expected.get_mut(&partition_name(moved)).expect("the plan names a real partition");
            placement.replicas = serde_json::from_value(moved["replicas"].clone())?;
            placement.isr = placement.replicas.clone();
            placement.isr.sort();
        }
        run_with_stock_tool(cluster, &wave)?;
    }

    assert_settled(&percents_by_df(cluster)?);

    let after = client.placements()?;
    assert_eq!(after, expected, "the leaders are as they were, and the replicas as planned and in sync");
    let racks = |ids: &[BrokerId]| ids.iter().map(|id| cluster.broker(*id).rack).collect::<BTreeSet<_>>().len();
    for (name, was) in &before {
        let now = &after[name].replicas;
        assert_eq!((now[0], now.len()), (was.replicas[0], was.replicas.len()), "{name}");
        assert!(racks(now) >= racks(&was.replicas), "{name} is on fewer racks");
    }

    let second = read_json(&plan(cluster, agents, &["plan"])?)?;
    assert_eq!(second["partitions"], json!([]));
    assert_eq!(second["ballast"]["later_waves"], json!([]));
    Ok(())
}

#[track_caller]
pub(super) fn assert_settled(percents: &[f64]) {
    let mean = percents.iter().sum::<f64>() / percents.len() as f64;
    assert!(percents.iter().all(|percent| (percent - mean).abs() <= SETTLED_POINTS), "{percents:?}");
}

pub(super) fn percents_by_df(cluster: &Cluster) -> Result<Vec<f64>> {
    cluster.log_dirs().map(|dir| Ok(dir.df()?.percent().0)).collect()
}
