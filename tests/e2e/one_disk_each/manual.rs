//! The commands of the README and the guides, on the uneven cluster. `cutting` and `repairing` follow the other parts.

use anyhow::Result;
use ballast_tests::{Cluster, uneven};

use super::lease;
use super::rebalance::{assert_settled, percents_by_df};
use crate::common::assert_says;
use crate::operator::{ClusterState, Operator, settled};
use crate::reader::follow;

#[test]
fn a_first_pass_only_reports_and_the_readmes_two_commands_settle_the_disks() -> Result<()> {
    let cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    uneven::fill(&cluster)?;
    let before = ClusterState::read(&client)?;

    let said = follow(&cluster, &operator, "docs/guides/unattended.md", "1. Try a pass")?;
    assert_says(&said, "ballast apply");
    before.assert_holds(&client)?;

    follow(&cluster, &operator, "README.md", "Ballast")?;
    assert_settled(&percents_afterwards(&cluster)?);
    Ok(())
}

#[test]
fn the_guides_relieve_a_full_disk_and_then_fill_a_new_broker() -> Result<()> {
    let cluster = lease()?;
    let operator = Operator::of(&cluster)?;
    uneven::fill(&cluster)?;
    assert!(percents_by_df(&cluster)?[0] > 85.0);

    for heading in ["1. Look", "2. Move replicas away"] {
        follow(&cluster, &operator, "docs/guides/filling-disk.md", heading)?;
    }
    let percents = percents_afterwards(&cluster)?;
    assert!((70.0..=80.5).contains(&percents[0]), "{percents:?}");

    follow(&cluster, &operator, "docs/guides/adding-and-retiring.md", "Add a broker")?;
    assert_settled(&percents_afterwards(&cluster)?);
    Ok(())
}

fn percents_afterwards(cluster: &Cluster) -> Result<Vec<f64>> {
    settled(&cluster.client()?)?;
    cluster.wait_for_deletions()?;
    percents_by_df(cluster)
}
