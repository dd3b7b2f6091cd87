//! What Ballast sees of a cluster, in good health and bad, and that looking changes nothing.

use std::fs;

use anyhow::Result;
use ballast_formats::units::Bytes;
use ballast_tests::{Run, wait_until};
use serde_json::{Value, json};

use super::lease;
use crate::common::{Snapshot, assert_says, ballast, find, items, plan, read_json, without_agents};

#[test]
fn a_snapshot_has_the_clusters_id_racks_and_placements() -> Result<()> {
    let cluster = lease()?;
    let client = cluster.client()?;
    client.create_topic("a.b-1", &[(&[3, 1, 2], Bytes::mib(1)), (&[4, 3, 2], Bytes::ZERO)])?;
    let snapshot = Snapshot::take(&cluster, &cluster.agent_flags()?)?;
    assert_eq!(snapshot.json["cluster_id"], cluster.id());
    for broker in cluster.brokers() {
        assert_eq!(snapshot.broker(broker.id)?["rack"], broker.rack);
    }
    for (name, replicas) in [("a.b-1-0", [3, 1, 2]), ("a.b-1-1", [4, 3, 2])] {
        let partition = snapshot.partition(name)?;
        assert_eq!(partition["leader"], replicas[0]);
        assert_eq!(items(&partition["replicas"]).iter().map(|it| it["broker"].clone()).collect::<Vec<_>>(), replicas);
        assert_eq!(items(&partition["isr"]).len(), 3);
    }
    Ok(())
}

#[test]
fn no_command_creates_a_topic_or_changes_anything_else() -> Result<()> {
    let cluster = lease()?;
    let (client, agents) = (cluster.client()?, cluster.agent_flags()?);
    client.create_topic("orders", &[(&[2, 1], Bytes::mib(2))])?;
    let before = client.placements()?;

    let unknown = ballast(&cluster, &agents, &["plan", "move", "odrers-0", "--from", "1"])?.exited_with(2)?;
    assert_says(&unknown.stderr, "odrers");
    let file = json!({"version": 1, "partitions": [{"topic": "odrers", "partition": 0, "replicas": [1, 2]}]});
    fs::write(cluster.scratch().join("unknown.json"), file.to_string())?;
    assert_says(&ballast(&cluster, &agents, &["check", "unknown.json"])?.exited_with(5)?.stdout, "odrers");
    ballast(&cluster, &agents, &["status"])?.exited_with(0)?;
    plan(&cluster, &agents, &["plan", "move", "orders-0", "--from", "1"])?;
    ballast(&cluster, &agents, &["report", "--plan", "unknown.json", "-o", "report.html"])?.exited_with(5)?;
    let page = fs::read_to_string(cluster.scratch().join("report.html"))?;
    for words in [cluster.id(), "4 brokers", "orders-0", "Do not run this plan", "odrers"] {
        assert_says(&page, words);
    }

    // The controller takes requests in order, so a topic created by mistake would be there before this one.
    client.create_topic("last", &[(&[1], Bytes::ZERO)])?;
    assert_eq!(client.topics()?, ["last", "orders"]);
    assert_eq!(client.placements()?["orders-0"], before["orders-0"]);
    assert_eq!(client.dynamic_configs()?, [""; 0]);
    Ok(())
}

#[test]
fn a_running_reassignment_shows_as_adding_and_removing() -> Result<()> {
    let cluster = lease()?;
    let (client, agents) = (cluster.client()?, cluster.agent_flags()?);
    client.create_topic("orders", &[(&[2, 1], Bytes::mib(30))])?;
    let file = cluster.scratch().join("slow.json");
    let moves = json!({"version": 1, "partitions": [{"topic": "orders", "partition": 0, "replicas": [2, 3]}]});
    fs::write(&file, moves.to_string())?;
    // At this rate the copy would take five minutes.
    cluster.reassign(&file, &["--execute", "--throttle", "100000"])?;
    wait_until("the move shows", || Ok(client.placements()?["orders-0"].replicas == [2, 3, 1]))?;
    let throttles = client.dynamic_configs()?;
    assert_says(&throttles.join("\n"), "follower.replication.throttled.rate=100000");

    for agents in [&agents, &without_agents()] {
        let snapshot = Snapshot::take(&cluster, agents)?;
        let partition = snapshot.partition("orders-0")?;
        assert_eq!((&partition["adding"], &partition["removing"]), (&json!([3]), &json!([1])));
    }
    assert_eq!(read_json(&plan(&cluster, &agents, &["plan", "--max-used", "80"])?)?["partitions"], json!([]));
    assert_eq!(client.dynamic_configs()?, throttles, "someone else's throttles are left alone");

    cluster.reassign(&file, &["--cancel"])?;
    wait_until("the move is undone", || Ok(client.placements()?["orders-0"].replicas == [2, 1]))?;
    assert_eq!(Snapshot::take(&cluster, &agents)?.partition("orders-0")?["adding"], Value::Null);
    Ok(())
}

#[test]
fn a_dead_broker_is_shown_with_its_disk_and_receives_nothing() -> Result<()> {
    let mut cluster = lease()?;
    let (client, agents) = (cluster.client()?, cluster.agent_flags()?);
    client.create_topic("hurt", &[(&[1, 4], Bytes::mib(2))])?;
    client.create_topic("well", &[(&[2, 1], Bytes::mib(5))])?;
    // Were broker 4 alive, it would be the emptiest target.
    client.create_topic("filler", &[(&[3], Bytes::mib(30))])?;
    cluster.kill(4)?;

    let snapshot = Snapshot::take(&cluster, &agents)?;
    assert_eq!(snapshot.broker(4)?["alive"], false);
    let rack = cluster.release().describes_dead_brokers().then_some(cluster.broker(4).rack);
    assert_eq!(snapshot.broker(4)?["rack"], json!(rack));
    assert_eq!(snapshot.partition("hurt-0")?["isr"], json!([1]));
    assert_eq!(snapshot.replica("hurt-0", 4)?["bytes"], cluster.broker(4).log_dirs[0].du("hurt-0")?.0);

    for agents in [agents, without_agents()] {
        assert_eq!(Snapshot::take(&cluster, &agents)?.broker(4)?["alive"], false);
        let status = ballast(&cluster, &agents, &["status"])?.exited_with(0)?;
        assert_says(&status.stdout, "under-replicated");
        assert_says(&status.stdout, "hurt-0");
        let file = plan(&cluster, &agents, &["plan", "move", "well-0", "--from", "1"])?;
        assert_eq!(read_json(&file)?["partitions"][0]["replicas"], json!([2, 3]));
    }
    Ok(())
}

#[test]
fn a_brokers_own_flags_still_work_once_it_is_dead_and_empty() -> Result<()> {
    let mut cluster = lease()?;
    let agents = cluster.agent_flags()?;
    cluster.kill(4)?;
    ballast(&cluster, &agents, &["status", "--capacity=4=100MiB"])?.exited_with(0)?;
    assert_eq!(Snapshot::take(&cluster, &agents)?.broker(4)?["alive"], false);
    if cluster.release().describes_dead_brokers() {
        let mistyped = ballast(&cluster, &agents, &["status", "--capacity=9=100MiB"])?.exited_with(2)?;
        assert_says(&mistyped.stderr, "--capacity names broker 9");
    } else {
        // Only its own agent can vouch for it.
        let stranger = format!("--agent=4={}", cluster.broker(1).agent_address()?);
        let status = ballast(&cluster, &[agents, vec![stranger]].concat(), &["status", "--capacity=4=100MiB"])?;
        let status = status.exited_with(0)?;
        assert_says(&status.output(), "--agent names broker 4, which is down and holds nothing");
        assert_says(&status.output(), "--capacity names broker 4, which is down and holds nothing");
    }
    Ok(())
}

#[test]
fn without_a_controller_the_disks_are_shown_and_nothing_is_planned_or_changed() -> Result<()> {
    let mut cluster = lease()?;
    if cluster.release().uses_zookeeper() {
        return cluster.release().not_applicable("its controller is one of its brokers");
    }
    let (client, agents) = (cluster.client()?, cluster.agent_flags()?);
    client.create_topic("orders", &[(&[2, 1], Bytes::mib(2))])?;
    let file = plan(&cluster, &agents, &["plan", "move", "orders-0", "--from", "1"])?;
    cluster.freeze_controller()?;

    // Side by side, since each waits some seconds for the controller.
    let lines: [(&[&str], i32); 6] = [
        (&["status"], 0),
        (&["report", "-o", "report.html"], 0),
        (&["snapshot", "-o", "silent.json"], 0),
        (&["plan"], 1),
        (&["apply", "--yes", &file.to_string_lossy()], 1),
        (&["run"], 1),
    ];
    let started = lines.iter().map(|(line, _)| cluster.ballast(line)?.args(&agents).start());
    for (command, (_, code)) in started.collect::<Result<Vec<_>>>()?.into_iter().zip(lines) {
        assert_says(&command.finish()?.exited_with(code)?.output(), "the controller (100@127.0.0.1:");
    }
    let silent = read_json(&cluster.scratch().join("silent.json"))?;
    assert_eq!(silent["controller_silent"], true);
    assert!(items(&silent["brokers"]).iter().all(|broker| broker["disks"][0]["used_bytes"].is_u64()), "{silent}");

    cluster.restart_controller()?;
    wait_until("it answers", || Ok(Snapshot::take(&cluster, &agents)?.json["controller_silent"].is_null()))?;
    assert_eq!(client.placements()?["orders-0"].replicas, [2, 1]);
    assert_eq!(client.dynamic_configs()?, [""; 0]);
    Ok(())
}

#[test]
fn deleted_segments_count_as_gone_within_their_topics_delay_and_a_forgotten_folder_does_not() -> Result<()> {
    let cluster = lease()?;
    let (client, agents) = (cluster.client()?, cluster.agent_flags()?);
    let dir = &cluster.broker(1).log_dirs[0];
    let forgotten = dir.file(&format!("gone-0.{:032x}-delete", 1));
    fs::create_dir(&forgotten)?;
    client.create_topic("expiring", &[(&[1], Bytes::mib(2))])?;
    client.create_topic("keyed", &[(&[2], Bytes::ZERO)])?;
    client.set_topic_configs("keyed", &[("cleanup.policy", "compact")])?;
    let look = || Snapshot::take(&cluster, &agents);
    wait_until("the folder is overdue", || Ok(look()?.disk(1)?["unassigned"]["leftovers"][0]["overdue"] == true))?;
    fs::remove_dir(forgotten)?;

    client.set_topic_configs("expiring", &[("file.delete.delay.ms", "8000"), ("retention.ms", "1")])?;
    wait_until("the expired records are about to go", || {
        let snapshot = look()?;
        let freeing = snapshot.disk(1)?["deleted_files"]["freeing_bytes"].as_u64();
        let replica = snapshot.replica("expiring-0", 1)?;
        let is_in_replica = replica["freeing_bytes"].as_u64() == freeing && replica["bytes"].as_u64() >= freeing;
        Ok(freeing >= Some(Bytes::mib(2).0) && is_in_replica)
    })?;
    wait_until("they have gone", || Ok(look()?.disk(1)?["deleted_files"].is_null()))?;

    let blind = Snapshot::take(&cluster, &without_agents())?;
    assert_eq!(find(&blind.json["topics"], "name", "keyed")?["keeping"]["compacted"], true);
    Ok(())
}
