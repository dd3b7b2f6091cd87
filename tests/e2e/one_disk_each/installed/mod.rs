//! Ballast as it is installed: from its Debian packages, by cargo, and in Kubernetes.

mod kubernetes;
mod packages;

use std::env;
use std::path::Path;

use anyhow::{Context, Result};
use ballast_tests::{Cluster, Program, uneven};

use super::lease;
use super::rebalance::{assert_settled, percents_by_df};
use crate::common::ballast;

const TOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

#[test]
#[ignore = "tests/install runs it, on the programs that it has installed"]
fn the_installed_programs_settle_a_full_disk() -> Result<()> {
    let folder = env::var_os("INSTALLED_IN").context("INSTALLED_IN must name the folder that holds both programs")?;
    Program::installed_in(Path::new(&folder), || settle_a_full_disk(&*lease()?))
}

/// The main job, in the cluster's scratch folder. It starts its own agents, since the cluster's may be the checkout's.
fn settle_a_full_disk(cluster: &Cluster) -> Result<()> {
    uneven::fill(cluster)?;
    assert!(percents_by_df(cluster)?[0] > 85.0);
    let (mut agents, mut flags) = (Vec::new(), vec!["--agents=required".to_owned()]);
    for broker in cluster.brokers() {
        let agent = cluster.start_agent("--server-properties", broker.server_properties())?;
        flags.push(format!("--agent={}={}", broker.id, agent.address));
        agents.push(agent);
    }

    ballast(cluster, &flags, &["plan", "-o", "installed-plan.json"])?.exited_with(0)?;
    ballast(cluster, &flags, &["apply", "--yes", "installed-plan.json"])?.exited_with(0)?;

    cluster.wait_for_deletions()?;
    assert_settled(&percents_by_df(cluster)?);
    Ok(())
}
