//! `plan trim`, on a cluster that is full everywhere.

use anyhow::Result;
use ballast_formats::units::Bytes;
use ballast_tests::Cluster;

use super::{ALLOW, BY_CONFIG, HALF_A_DAY, Planned, lease, sizes};
use crate::common::assert_says;
use crate::operator::{ClusterState, Operator};
use crate::reader::follow;

#[test]
fn either_trim_relieves_three_full_brokers_and_leaves_a_compacted_topic_whole() -> Result<()> {
    let cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    let replicas = [[1, 2, 3], [2, 3, 1], [3, 1, 2]];
    client.create_old_topic("app-logs", &replicas.each_ref().map(|on| (&on[..], Bytes::mib(11))), &[])?;
    // The lag keeps Kafka's own cleaner away from it.
    let compacted = [("cleanup.policy", "compact,delete"), ("min.compaction.lag.ms", "2592000000")];
    client.create_old_topic("app-keys", &[(&replicas[0], Bytes::mib(13))], &compacted)?;
    let (state, keys) = (ClusterState::read(&client)?, client.offsets("app-keys", 0)?);
    assert_all_disks_within(&cluster, 90.0, 100.0)?;

    // A trim may overshoot by a segment, which is 2% of a disk, of each partition that it cuts.
    for (most, method) in [(75.0, &[HALF_A_DAY][..]), (50.0, &["--retention-size=1MiB", BY_CONFIG])] {
        let before = sizes(&cluster, "app-")?;
        let goal = format!("--max-used={most}");
        let arguments = [&["plan", "trim", "--retention-topic=app-*", &goal], method].concat();
        let plan = Planned::by(&cluster, &operator.agents, &arguments)?;
        assert_says(&plan.said, "Topic app-keys is not cut: it is compacted");
        assert_says(&plan.said, "grows back");

        operator.apply(&cluster, &plan.file, &[ALLOW])?.finish()?.exited_with(0)?;
        assert_all_disks_within(&cluster, most - 6.0, most)?;
        plan.assert_freed(&before, &sizes(&cluster, "app-")?)?;
        assert_eq!(client.offsets("app-keys", 0)?, keys);
        state.assert_holds(&client)?;
    }
    Ok(())
}

#[test]
fn the_guides_trim_relieves_a_cluster_that_is_full_everywhere() -> Result<()> {
    let cluster = lease()?;
    cluster.client()?.create_old_topic("logs-web", &[(&[1, 2, 3], Bytes::mib(44))], &[])?;
    assert_all_disks_within(&cluster, 85.0, 100.0)?;
    follow(&cluster, &Operator::of(&cluster)?, "docs/guides/filling-disk.md", "3. If every disk is full")?;
    // Kafka writes a few pages of checkpoints after the plan is made.
    assert_all_disks_within(&cluster, 74.0, 80.2)
}

#[track_caller]
fn assert_all_disks_within(cluster: &Cluster, least: f64, most: f64) -> Result<()> {
    for dir in cluster.log_dirs() {
        let used = dir.df()?.percent();
        assert!(
            (least..=most).contains(&used.0),
            "{} is at {used}, not {least} to {most}: {:?}",
            dir.path().display(),
            sizes(cluster, "")?
        );
    }
    Ok(())
}
