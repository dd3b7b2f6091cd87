//! `--copy-in-rack`. Brokers 1 and 4 are in one rack.

use anyhow::Result;
use ballast_formats::units::Bytes;
use ballast_tests::Traffic;

use super::lease;
use crate::common::{items, partition_name, read_json};
use crate::operator::{CRAWL, ClusterState, Operator};

#[test]
fn the_leader_stays_in_its_rack_while_it_is_copied_and_leadership_is_even_afterwards() -> Result<()> {
    let cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    let lists = [[1, 2], [1, 3], [1, 2], [1, 3], [1, 2], [1, 3], [1, 2], [1, 3]];
    client.create_topic("orders", &lists.each_ref().map(|list| (&list[..], Bytes::mib(4))))?;
    // Broker 4 leads its share already, so it must hand on what it gets.
    client.create_empty_topic("idle", &vec![vec![4]; 6], &[])?;
    let traffic = Traffic::start(&client)?;
    let file = cluster.scratch().join("in-rack.json");
    let planned =
        operator.run(&cluster, &["plan", "--copy-in-rack", "--json", "-o", "in-rack.json"])?.exited_with(0)?;
    assert_eq!(planned.json()?["cross_rack_bytes"], 0);
    let mut after = ClusterState::read(&client)?;
    for entry in items(&read_json(&file)?["partitions"]) {
        after = after.with(&partition_name(entry), &serde_json::from_value::<Vec<_>>(entry["replicas"].clone())?);
    }
    let is_led_elsewhere = |it: &ballast_tests::Placement| it.replicas[1..].contains(&4);
    assert!(after.placements.values().any(is_led_elsewhere), "no copied partition is reordered: {after:?}");

    let mut run = operator.apply(&cluster, &file, &[CRAWL])?;
    let moving =
        || anyhow::Ok(client.placements()?.into_values().filter(|it| it.replicas.len() == 3).collect::<Vec<_>>());
    run.wait_until("copies run", || Ok(!moving()?.is_empty()))?;
    assert!(moving()?.iter().all(|it| it.replicas[0] == 4 && it.leader == Some(1)), "{:?}", moving()?);
    operator.verify(&cluster, &file)?.exited_with(4)?;
    operator.run(&cluster, &["throttle", "20MiB/s"])?.exited_with(0)?;
    run.finish()?.exited_with(0)?;
    after.assert_holds(&client)?;
    traffic.stop()?.ensure_none_is_lost()
}
