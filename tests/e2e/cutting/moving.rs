//! A cut before a move, with a consumer group that lags.

use anyhow::Result;
use ballast_formats::units::Bytes;
use ballast_tests::Cluster;

use super::{ALLOW, BY_CONFIG, DISK_SIZE, HALF_A_DAY, Planned, lease, sizes};
use crate::common::{assert_says, without_agents_on_disks_of};
use crate::operator::{ClusterState, Operator};

/// Each partition has offsets 0 to 111, of which 96 on are fresh. The group is in the segment that starts at 75.
const END: i64 = 112;
const GROUP_IS_AT: i64 = 78;
const KEPT_FROM: i64 = 75;

#[test]
fn either_cut_halves_the_copy_frees_what_it_predicted_and_spares_a_lagging_group() -> Result<()> {
    let cluster = lease()?;
    let client = cluster.client()?;
    cut_and_move(&cluster, "once", &[])?;
    assert_eq!(client.offsets("once", 1)?, 0..END, "by default a partition that stays loses nothing");
    cut_and_move(&cluster, "setting", &[BY_CONFIG])?;
    assert_eq!(client.offsets("setting", 1)?, KEPT_FROM..END);
    Ok(())
}

/// Moves the first of a new topic's two partitions.
fn cut_and_move(cluster: &Cluster, topic: &str, method: &[&str]) -> Result<()> {
    let (client, operator) = (cluster.client()?, Operator::of(cluster)?);
    client.create_old_topic(topic, &[(&[1, 2][..], Bytes::mib(7)); 2], &[])?;
    client.commit("billing", topic, 0..2, GROUP_IS_AT)?;
    let moved = format!("{topic}-0");
    let (state, before) = (ClusterState::read(&client)?, sizes(cluster, topic)?);

    let uncut = ["plan", "move", &moved, "--from=2"];
    let with_cut = [&uncut[..], &[HALF_A_DAY, "--retention-topic", topic], method].concat();
    let plan = Planned::by(cluster, &operator.agents, &with_cut)?;
    let whole = Planned::by(cluster, &operator.agents, &uncut)?.copied_bytes()?;
    assert!(plan.copied_bytes()? < whole / 2, "{}", plan.said);
    assert_says(&plan.said, "--ignore-group billing");
    assert_eq!(plan.cuts()[0]["rough"], false);

    let no_agents = without_agents_on_disks_of(DISK_SIZE);
    let waived = Planned::by(cluster, &no_agents, &[&with_cut[..], &["--ignore-group=billing"]].concat())?;
    assert!(waived.copied_bytes()? < plan.copied_bytes()?, "{}", waived.said);
    assert_eq!(waived.cuts()[0]["rough"], true);
    assert_says(&waived.said, "(rough)");

    let refused = operator.apply(cluster, &plan.file, &[])?.finish()?.exited_with(2)?;
    assert_says(&refused.stderr, ALLOW);
    assert_eq!(client.offsets(topic, 0)?, 0..END);
    state.assert_holds(&client)?;

    operator.apply(cluster, &plan.file, &[ALLOW])?.finish()?.exited_with(0)?;
    state.with(&moved, &[1, 3]).assert_holds(&client)?;
    let after = sizes(cluster, topic)?;
    plan.assert_freed(&before, &after)?;
    assert!(after[&(3, moved)] < whole / 2, "{after:?}");
    assert_eq!(client.offsets(topic, 0)?, KEPT_FROM..END);
    for partition in 0..2 {
        assert_eq!(client.read_on("billing", topic, partition)?, Vec::from_iter(GROUP_IS_AT..END));
    }
    Ok(())
}
