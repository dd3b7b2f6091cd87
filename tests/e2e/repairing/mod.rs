//! `plan repair`, `drain`, `replication` and `leaders`, on six brokers in three racks.

mod arranging;
mod capacity;
mod causes;
mod dead_brokers;
mod stuck;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use ballast_formats::units::Bytes;
use ballast_tests::{BrokerId, Client, Cluster, Lease, Placement, Recipe};

use crate::common::plan;
use crate::operator::{ClusterState, Operator, is_whole, settled};

/// Rack `a` is brokers 1 and 4, `b` is 2 and 5, and `c` is 3 and 6. The short window is as in `applying`.
fn lease() -> Result<Lease> {
    let recipe = Recipe::default().brokers_in_racks(&["a", "b", "c", "a", "b", "c"]).with_agents();
    recipe.setting("replication.quota.window.num", "2").lease()
}

/// Every broker leads one partition and holds three, and every partition is in all three racks.
fn create_orders(client: &Client, size: Bytes) -> Result<()> {
    let layout: [&[BrokerId]; 6] = [&[1, 2, 3], &[2, 6, 4], &[3, 4, 5], &[4, 5, 6], &[5, 3, 1], &[6, 1, 2]];
    client.create_topic("orders", &layout.map(|replicas| (replicas, size)))
}

fn plan_and_apply(cluster: &Cluster, operator: &Operator, arguments: &[&str]) -> Result<()> {
    let file = plan(cluster, &operator.agents, arguments)?;
    operator.apply(cluster, &file, &["--throttle=20MiB/s"])?.finish()?.exited_with(0)?;
    Ok(())
}

fn plan_repair(cluster: &Cluster, operator: &Operator) -> Result<PathBuf> {
    plan(cluster, &operator.agents, &["plan", "repair"])
}

fn under_replicated(client: &Client) -> Result<usize> {
    Ok(client.placements()?.values().filter(|placement| !is_whole(placement)).count())
}

fn orders(state: &ClusterState) -> impl Iterator<Item = &Placement> {
    state.placements.iter().filter(|(name, _)| name.starts_with("orders-")).map(|(_, placement)| placement)
}

#[track_caller]
fn assert_spread(cluster: &Cluster, state: &ClusterState, replicas: usize, racks: usize) {
    let spread = |placement: &Placement| {
        let racks: BTreeSet<_> = placement.replicas.iter().map(|&broker| cluster.broker(broker).rack).collect();
        (placement.replicas.len(), racks.len())
    };
    assert_eq!(orders(state).map(spread).collect::<Vec<_>>(), [(replicas, racks); 6], "{state:?}");
}
