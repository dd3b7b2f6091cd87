//! Changes to a healthy cluster: a broker retires, a factor changes, leaders are evened out.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use ballast_formats::units::Bytes;
use ballast_tests::{BrokerId, Cluster, Traffic};
use serde_json::json;

use super::{assert_spread, create_orders, lease, orders, plan_and_apply, settled, under_replicated};
use crate::common::{assert_says, ballast, items, partition_name, plan, read_json};
use crate::operator::{ClusterState, Operator};
use crate::reader::follow;

#[test]
fn a_factor_is_raised_and_lowered_across_the_racks() -> Result<()> {
    let cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    create_orders(&client, Bytes::mib(1))?;
    let traffic = Traffic::start(&client)?;
    for (factor, racks) in [(4, 3), (2, 2)] {
        plan_and_apply(&cluster, &operator, &["plan", "replication", "orders", &factor.to_string()])?;
        assert_spread(&cluster, &settled(&client)?, factor, racks);
    }
    traffic.stop()?.ensure_none_is_lost()
}

#[test]
fn leaders_are_evened_out_and_nothing_is_copied() -> Result<()> {
    let cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    let layout: [&[BrokerId]; 5] = [&[2, 1, 3], &[2, 4, 6], &[2, 3, 4], &[5, 4, 6], &[5, 1, 3]];
    client.create_topic("orders", &layout.map(|replicas| (replicas, Bytes::mib(1))))?;
    // Broker 1 leads the consumer's offsets, which makes six partitions.
    let traffic = Traffic::start(&client)?;
    let folders = || -> Result<Vec<Vec<String>>> {
        let of_orders = |names: Vec<String>| names.into_iter().filter(|name| name.starts_with("orders-")).collect();
        cluster.log_dirs().map(|dir| dir.entries().map(of_orders)).collect()
    };
    let (before, folders_before) = (settled(&client)?, folders()?);

    ballast(&cluster, &operator.agents, &["plan", "leaders", "-o", "leaders.json"])?.exited_with(0)?;
    let run = operator.apply(&cluster, &cluster.scratch().join("leaders.json"), &[])?;
    let no_copy = || {
        ensure!(folders()? == folders_before, "a replica's folder came or went");
        Ok(())
    };
    run.finish_watching(no_copy)?.exited_with(0)?;
    let after = settled(&client)?;
    let leaders: BTreeSet<_> = after.placements.values().filter_map(|placement| placement.leader).collect();
    assert_eq!(leaders, (1..=6).collect(), "{after:?}");
    assert!(orders(&after).all(|placement| placement.leader == Some(placement.replicas[0])), "{after:?}");
    let holders = |state: &ClusterState| orders(state).map(|placement| placement.isr.clone()).collect::<Vec<_>>();
    assert_eq!(holders(&after), holders(&before));
    traffic.wait_for_more(10)?;
    traffic.stop()?.ensure_none_is_lost()
}

/// Broker 6 has been drained. Someone who does without the shared state gets a record of that from an empty drain plan.
fn stays_empty(cluster: &Cluster, drainer: &Operator) -> Result<()> {
    let (mut other, six) = (Operator::of(cluster)?, json!([{"broker": 6, "log_dir": null}]));
    let drained = |operator: &Operator| {
        Ok::<_, anyhow::Error>(operator.run(cluster, &["status", "--json"])?.json()?["drained"].take())
    };
    assert_eq!([drained(drainer)?, drained(&other)?], [six.clone(), six.clone()]);
    other.agents.push("--shared-state=off".to_owned());
    assert_eq!(drained(&other)?, json!([]));
    let is_proposed = || -> Result<bool> {
        // On disks this small, an empty one is far below the band.
        let pass = ["run", "--capacity=60MiB", "--tolerance=1", "--trigger=1", "--emergency-within=0s", "--json"];
        let report = other.run(cluster, &pass)?.json()?;
        ensure!(report["pass"]["failure"].is_null(), "{report}");
        let file = other.state_dir.join(cluster.id()).join("proposed.json");
        let has_six = |entry: &serde_json::Value| items(&entry["replicas"]).contains(&json!(6));
        Ok(file.exists() && items(&read_json(&file)?["partitions"]).iter().any(has_six))
    };
    assert!(is_proposed()?);

    other.run(cluster, &["plan", "drain", "6", "-o", "empty.json"])?.exited_with(0)?;
    assert_says(
        &other.run(cluster, &["apply", "empty.json"])?.exited_with(0)?.output(),
        "passes put nothing on broker 6",
    );
    assert_eq!(drained(&other)?, six);
    assert!(!is_proposed()?);

    let refill = drainer.run(cluster, &["plan", "replication", "orders", "6", "-o", "refill.json"])?;
    assert_says(&refill.stdout, "puts replicas on broker 6, which was drained");
    assert_eq!(drainer.run(cluster, &["apply", "refill.json", "--dry-run", "--json"])?.json()?["refills"], six);
    Ok(())
}

#[test]
fn once_drained_a_broker_is_not_missed_and_the_last_of_its_rack_is_repaired_without_force() -> Result<()> {
    let mut cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    create_orders(&client, Bytes::mib(1))?;
    let traffic = Traffic::start(&client)?;
    // Broker 2 stays, so only an election takes any of these from it.
    client.create_topic("piled", &[(&[2, 4, 6][..], Bytes::mib(1)); 4])?;

    let file = plan(&cluster, &operator.agents, &["plan", "drain", "6"])?;
    client.create_topic("late", &[(&[1, 2, 6], Bytes::mib(1))])?;
    let report =
        operator.apply(&cluster, &file, &["--throttle=20MiB/s", "--json"])?.finish()?.exited_with(3)?.json()?;
    let proof = &report["drained"][0];
    assert_eq!(items(&proof["replicas"]).iter().map(partition_name).collect::<Vec<_>>(), ["late-0"], "{report}");
    assert_eq!((&proof["can_stop"], &proof["evidence"]), (&json!(false), &json!("agent")), "{report}");
    settled(&client)?;
    assert_says(&operator.verify(&cluster, &file)?.exited_with(5)?.stdout, "Do not stop broker 6");

    let said = follow(&cluster, &operator, "docs/guides/adding-and-retiring.md", "Retire a broker")?;
    assert_says(&said, "the folders that its agent sees");
    assert_says(&said, "Broker 6 can now be stopped");
    let drained = settled(&client)?;
    assert!(drained.placements.values().all(|placement| !placement.replicas.contains(&6)), "{drained:?}");
    assert_spread(&cluster, &drained, 3, 3);
    assert!(orders(&drained).all(|placement| placement.leader == Some(placement.replicas[0])), "{drained:?}");
    // With the consumer's offsets there are twelve partitions, for five brokers.
    let leads = |broker| drained.placements.values().filter(|placement| placement.leader == Some(broker)).count();
    assert!((1..=5).map(leads).all(|count| matches!(count, 2 | 3)), "{drained:?}");
    cluster.wait_for_deletions()?;
    stays_empty(&cluster, &operator)?;
    cluster.kill(6)?;
    drained.assert_holds(&cluster.client()?)?;
    assert_eq!(under_replicated(&cluster.client()?)?, 0);
    assert_says(&operator.verify(&cluster, &file)?.exited_with(0)?.stdout, "Broker 6 is down and can stay down");

    cluster.kill(3)?;
    let client = cluster.client()?;
    // The piled and late partitions went to broker 3 too, the last of its rack.
    assert_eq!(under_replicated(&client)?, 11);
    let guide = |heading| follow(&cluster, &operator, "docs/guides/dead-broker.md", heading);
    assert_says(&guide("1. Look")?, "Likely cause: dead broker (broker 3)");
    guide("2. Replace its replicas")?;
    assert_spread(&cluster, &settled(&client)?, 3, 2);
    traffic.wait_for_more(12)?;
    traffic.stop()?.ensure_none_is_lost()
}
