//! Ballast is not alone: the cluster changes under a plan, colleagues move partitions, and journals get lost.

use std::process::Command;
use std::{env, fs};

use anyhow::Result;
use ballast_formats::units::Bytes;
use ballast_tests::{Run, Tool, wait_until};

use super::lease;
use crate::common::{assert_says, ballast, plan, read_json};
use crate::operator::{ClusterState, Operator, by_hand, wait_for_replicas, write_json};

#[test]
fn a_drifted_move_and_a_deleted_topic_are_skipped_and_the_rest_is_done() -> Result<()> {
    let cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    for (topic, mib) in [("doomed", 30), ("drifted", 1), ("steady", 1)] {
        client.create_topic(topic, &[(&[2, 1], Bytes::mib(mib))])?;
    }
    let moves = ["plan", "move", "doomed-0", "drifted-0", "steady-0", "--from=1", "--exclude-broker=3"];
    let file = plan(&cluster, &operator.agents, &moves)?;
    cluster.reassign(&by_hand(&cluster, &[("drifted-0", &[2, 3])])?, &["--execute"])?;
    wait_until("it has drifted", || Ok(client.placements()?["drifted-0"].replicas == [2, 3]))?;
    let mut expected = ClusterState::read(&client)?.with("drifted-0", &[2, 3]).with("steady-0", &[2, 4]);
    expected.placements.remove("doomed-0");

    // Under ZooKeeper a topic cannot vanish in the middle of a move: its deletion waits for the end.
    let can_vanish_midway = !cluster.release().uses_zookeeper();
    if !can_vanish_midway {
        client.delete_topics(&["doomed"])?;
    }
    let mut run = operator.apply(&cluster, &file, &["--throttle=1MiB/s"])?;
    if can_vanish_midway {
        wait_for_replicas(&mut run, &client, "doomed-0", &[2, 4, 1])?;
        client.delete_topics(&["doomed"])?;
    }
    let said = run.finish()?.exited_with(3)?.output();
    let why = if can_vanish_midway { "its topic was deleted" } else { "it no longer exists" };
    assert_says(&said, &format!("doomed-0 skipped: {why}"));
    assert_says(&said, "drifted-0 skipped: its replicas have changed");
    expected.assert_holds(&client)?;
    operator.verify(&cluster, &file)?.exited_with(5).map(drop)
}

#[test]
fn a_plan_for_another_cluster_is_refused() -> Result<()> {
    let cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    client.create_topic("orders", &[(&[2, 1], Bytes::mib(1))])?;
    let before = ClusterState::read(&client)?;
    let mut planned = read_json(&plan(&cluster, &operator.agents, &["plan", "move", "orders-0", "--from=1"])?)?;
    assert_eq!(planned["ballast"]["cluster_id"], cluster.id());
    planned["ballast"]["cluster_id"] = "staging".into();

    let file = write_json(&cluster, &planned)?;
    let refused = operator.apply(&cluster, &file, &["--additional"])?.finish()?.exited_with(5)?;
    assert_says(&refused.output(), "staging");
    before.assert_holds(&client)
}

#[test]
fn a_colleagues_move_and_throttles_are_untouched() -> Result<()> {
    let cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    client.create_topic("orders", &[(&[2, 1], Bytes::mib(30)), (&[4, 1], Bytes(256 << 10))])?;
    // At this rate their copy would take five minutes.
    cluster.reassign(&by_hand(&cluster, &[("orders-0", &[2, 3])])?, &["--execute", "--throttle", "100000"])?;
    wait_until("their move shows", || Ok(client.placements()?["orders-0"].replicas == [2, 3, 1]))?;
    // Kafka 2.4's tool throttles every broker of the topic.
    client.set_broker_configs(4, &[])?;
    let before = ClusterState::read(&client)?;

    // Ours shares their topic's lists, and the rate that they gave broker 2.
    let file = by_hand(&cluster, &[("orders-1", &[4, 2])])?;
    let refused = operator.apply(&cluster, &file, &[])?.finish()?.exited_with(1)?;
    assert_says(&refused.output(), "orders-0");
    assert_says(&refused.stderr, "--additional");
    let said = operator.run(&cluster, &["cancel"])?.exited_with(1)?.stderr;
    assert_says(&said, "no journal here explains the cluster's moves (orders-0)");
    assert_says(&said, "`ballast unthrottle ");

    // Broker 4 has no part in their move.
    client.set_broker_configs(4, &[("leader.replication.throttled.rate", "7")])?;
    let rate = if cluster.release().hides_throttle_rates() { "" } else { "7" };
    let left = serde_json::json!([{"owner": {"broker": 4}, "key": "leader.replication.throttled.rate", "value": rate}]);
    wait_until("the throttle shows", || {
        Ok(operator.run(&cluster, &["unthrottle", "--dry-run", "--json"])?.exited_with(0)?.json()?["left_over"] == left)
    })?;
    assert_says(&operator.run(&cluster, &["unthrottle"])?.exited_with(2)?.stderr, "--yes");
    assert_eq!(operator.run(&cluster, &["unthrottle", "--yes", "--json"])?.exited_with(0)?.json()?["removed"], left);
    wait_until("only that throttle is gone", || Ok(client.dynamic_configs()? == before.configs))?;
    before.assert_holds(&client)?;

    let theirs = "Broker(2) follower.replication.throttled.rate=100000";
    let run = operator.apply(&cluster, &file, &["--additional"])?;
    let ended = run.finish_watching(|| {
        assert_says(&client.dynamic_configs()?.join("\n"), theirs);
        Ok(())
    })?;
    ended.exited_with(0)?;
    before.with("orders-1", &[4, 2]).assert_holds(&client)
}

#[test]
fn status_names_the_throttles_of_a_lost_journal_and_its_commands_clear_them() -> Result<()> {
    let cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    client.create_topic("orders", &[(&[2, 1], Bytes::mib(4))])?;
    client.set_topic_configs("orders", &[("retention.ms", "-1")])?;
    let expected = ClusterState::read(&client)?.with("orders-0", &[2, 4]);
    let mut run = operator.apply(
        &cluster,
        &by_hand(&cluster, &[("orders-0", &[2, 4])])?,
        &["--throttle=1MiB/s", "--shared-state=off"],
    )?;
    wait_for_replicas(&mut run, &client, "orders-0", &[2, 4, 1])?;
    run.kill()?;
    assert_says(&operator.run(&cluster, &["unthrottle", "--yes"])?.exited_with(1)?.stderr, "run 1 is unfinished");
    fs::remove_dir_all(&operator.state_dir)?;
    wait_until("Kafka ends the move", || Ok(client.placements()? == expected.placements))?;
    assert_ne!(client.dynamic_configs()?, expected.configs);

    assert_says(&operator.run(&cluster, &["cancel"])?.exited_with(0)?.stderr, "no journal here explains the throttles");
    let status = ballast(&cluster, &operator.agents, &["status"])?.exited_with(0)?.stdout;
    let path = format!("{}:{}", cluster.install_commands()?.display(), env::var("PATH")?);
    let script = printed_commands(&status, Tool::CONFIGS.script);
    assert_says(&script, "follower.replication.throttled.rate");
    Command::new("sh").args(["-ec", &script]).env("PATH", path).succeed()?;
    assert_eq!(client.topics()?, ["orders"], "only a run that shares its state creates the topic");
    expected.assert_holds(&client)
}

/// The lines that start with a program's name, and those that continue them.
fn printed_commands(output: &str, program: &str) -> String {
    let joined = output.replace("\\\n", " ");
    joined.lines().filter(|line| line.trim_start().starts_with(program)).collect::<Vec<_>>().join("\n")
}
