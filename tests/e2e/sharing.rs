//! A run belongs to the cluster. Each operator here has a state dir of their own, as on another machine.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ballast_formats::units::Bytes;
use ballast_tests::{Cluster, Running, SHARED_TOPIC, Traffic, wait_until};

use crate::applying::lease;
use crate::applying::stopping::set_own_throttles;
use crate::common::assert_says;
use crate::operator::{CRAWL, ClusterState, Operator, by_hand, wait_for_replicas};

fn process(run: &Running) -> String {
    format!("Ballast process {}", run.id())
}

/// Whether the log cleaner has been through the topic on its leader.
fn is_compacted(cluster: &Cluster) -> Result<bool> {
    let leader =
        cluster.client()?.all_placements()?[&format!("{SHARED_TOPIC}-0")].leader.context("it has no leader")?;
    let cleaned = fs::read_to_string(cluster.broker(leader).log_dirs[0].file("cleaner-offset-checkpoint"))?;
    Ok(cleaned.lines().any(|line| line.starts_with(SHARED_TOPIC) && !line.ends_with(" 0")))
}

#[test]
fn a_colleague_sees_and_slows_a_run_and_resumes_it_once_its_machine_is_gone() -> Result<()> {
    let cluster = lease()?;
    let (client, first, colleague) = (cluster.client()?, Operator::of(&cluster)?, Operator::of(&cluster)?);
    client.create_topic("orders", &[8, 2].map(|mib| (&[1, 2][..], Bytes::mib(mib))))?;
    set_own_throttles(&cluster, "500000")?;
    let (traffic, before) = (Traffic::start(&client)?, ClusterState::read(&client)?);
    let file = by_hand(&cluster, &[("orders-0", &[1, 4]), ("orders-1", &[1, 3])])?;
    let mut run = first.apply(&cluster, &file, &["--additional", CRAWL, "--max-moves-in-cluster=1"])?;
    wait_for_replicas(&mut run, &client, "orders-0", &[1, 4, 2])?;
    let eager = [("cleanup.policy", "compact"), ("segment.ms", "500"), ("min.cleanable.dirty.ratio", "0.001")];
    client.set_topic_configs(SHARED_TOPIC, &eager)?;

    let seen = &colleague.run(&cluster, &["status", "--json"])?.exited_with(0)?.json()?["run"];
    assert!(seen["alive"] == true && seen["holder"]["pid"] == run.id() && seen["seconds_left"].is_u64(), "{seen}");
    let refused = colleague.apply(&cluster, &file, &["--additional"])?.finish()?.exited_with(1)?;
    assert_says(&refused.stderr, &process(&run));
    if !cluster.release().hides_throttle_rates() {
        colleague.run(&cluster, &["throttle", "400KiB/s"])?.exited_with(0)?;
        let rate = "Broker(4) follower.replication.throttled.rate=409600".to_owned();
        run.wait_until("the new rate is set", || Ok(client.dynamic_configs()?.contains(&rate)))?;
    }

    run.kill()?;
    fs::remove_dir_all(&first.state_dir)?;
    assert_says(&colleague.run(&cluster, &["status"])?.exited_with(0)?.stdout, "has been silent for");
    wait_until("the topic is compacted", || is_compacted(&cluster))?;
    assert_says(&colleague.run(&cluster, &["resume", "--yes"])?.exited_with(0)?.stderr, "orders-1: 1,2 to 1,3");
    before.with("orders-0", &[1, 4]).with("orders-1", &[1, 3]).assert_holds(&client)?;
    traffic.stop()?.ensure_none_is_lost()
}

#[test]
fn a_holder_that_is_suspended_until_it_is_replaced_leaves_no_trace() -> Result<()> {
    let cluster = lease()?;
    let (client, first, colleague) = (cluster.client()?, Operator::of(&cluster)?, Operator::of(&cluster)?);
    client.create_topic("orders", &[16, 1].map(|mib| (&[1, 2, 3][..], Bytes::mib(mib))))?;
    set_own_throttles(&cluster, "60000")?;
    let before = ClusterState::read(&client)?;
    let file = by_hand(&cluster, &[("orders-0", &[1, 4, 3]), ("orders-1", &[1, 2, 4])])?;
    let mut run = first.apply(&cluster, &file, &["--additional", CRAWL, "--max-moves-in-cluster=1"])?;
    wait_for_replicas(&mut run, &client, "orders-0", &[1, 4, 3, 2])?;
    run.suspend()?;

    let cancel = colleague.start(&cluster, &["cancel"])?;
    let successor = process(&cancel);
    cancel.finish()?.exited_with(0)?;
    before.assert_holds(&client)?;
    run.wake()?;
    let is_untouched = || {
        assert_eq!(ClusterState::read(&client)?, before);
        Ok(())
    };
    assert_says(&run.finish_watching(is_untouched)?.exited_with(1)?.output(), &format!("{successor} of"));
    for sharing in ["--shared-state=auto", "--shared-state=off"] {
        assert!(first.run(&cluster, &["resume", "--json", sharing])?.exited_with(0)?.json()?["run"].is_null());
    }
    before.assert_holds(&client)
}

#[test]
fn of_two_applies_started_together_one_runs_and_a_third_person_cancels_it() -> Result<()> {
    let cluster = lease()?;
    let client = cluster.client()?;
    client.create_topic("orders", &[(&[1, 2][..], Bytes::mib(8)); 2])?;
    let before = ClusterState::read(&client)?;
    let start = |name| {
        Operator::of(&cluster)?.apply(&cluster, &by_hand(&cluster, &[(name, &[1, 3])])?, &["--additional", CRAWL])
    };
    let (mut one, mut other) = (start("orders-0")?, start("orders-1")?);
    wait_until("one is refused", || Ok(one.has_ended()? || other.has_ended()?))?;
    let (refused, mut run, name) = if one.has_ended()? { (one, other, "orders-1") } else { (other, one, "orders-0") };
    assert_says(&refused.finish()?.exited_with(1)?.stderr, &process(&run));
    wait_for_replicas(&mut run, &client, name, &[1, 3, 2])?;

    let third = Operator::of(&cluster)?;
    let summary = third.run(&cluster, &["cancel", "--json"])?.exited_with(0)?.json()?;
    assert_eq!(summary["moves"][0]["result"], "cancelled");
    run.finish()?.exited_with(3)?;
    assert_says(&third.run(&cluster, &["run"])?.stderr, "Someone cancelled the last run");
    before.assert_holds(&client)
}

#[test]
fn the_standby_takes_over_and_obeys_a_pause_from_elsewhere() -> Result<()> {
    let cluster = lease()?;
    let client = cluster.client()?;
    client.create_topic("orders", &[(&[1, 2][..], Bytes::mib(8)); 4])?;
    let flags = ["serve", "--apply", "--listen=off", "--emergency-within=0s", "--trigger=1", "--tolerance=1", CRAWL];
    let says = |run: &mut Running, words: &str| run.wait_for_stderr(words, |log| log.contains(words).then_some(()));
    let mut active = Operator::of(&cluster)?.start(&cluster, &flags)?;
    says(&mut active, " starts: ")?;
    let mut standby = Operator::of(&cluster)?.start(&cluster, &flags)?;
    says(&mut standby, &format!("Standing by, since {}", process(&active)))?;

    active.kill()?;
    let killed_at = Instant::now();
    says(&mut standby, "run 1 is in process")?;
    assert!(killed_at.elapsed() > Duration::from_secs(25), "it did not wait for the lease to run out");
    let person = Operator::of(&cluster)?;
    assert_eq!(person.run_without_agents(&cluster, &["pause", "--json"])?.exited_with(0)?.json()?["shared"], true);
    let status = Operator::of(&cluster)?.run(&cluster, &["status"])?.exited_with(0)?.stdout;
    assert_says(&status, &format!("under way in {}", process(&standby)));
    assert_says(&status, "paused");
    standby.kill()
}

#[test]
fn with_the_topics_broker_dead_cancel_and_a_repair_work_from_the_local_journal() -> Result<()> {
    let mut cluster = lease()?;
    let (client, operator) = (cluster.client()?, Operator::of(&cluster)?);
    client.create_empty_topic(
        SHARED_TOPIC,
        &[vec![4]],
        &[("cleanup.policy", "compact"), ("min.insync.replicas", "1")],
    )?;
    client.create_topic("orders", &[(&[1, 2], Bytes::mib(16))])?;
    client.create_topic("events", &[(&[1, 2, 4], Bytes::mib(1))])?;
    let mut run = operator.apply(&cluster, &by_hand(&cluster, &[("orders-0", &[1, 3])])?, &[CRAWL])?;
    wait_for_replicas(&mut run, &client, "orders-0", &[1, 3, 2])?;
    cluster.kill(4)?;
    run.kill()?;

    assert_says(&operator.run(&cluster, &["cancel"])?.exited_with(0)?.stderr, "its own state dir alone");
    let file = cluster.scratch().join("repair.json");
    operator.run(&cluster, &["plan", "repair", "-o", &file.to_string_lossy()])?.exited_with(3)?;
    operator.apply(&cluster, &file, &["--shared-state=required"])?.finish()?.exited_with(0)?;
    let placements = client.placements()?;
    assert_eq!([&placements["orders-0"].replicas[..], &placements["events-0"].isr], [&[1, 2][..], &[1, 2, 3]]);
    assert_eq!(client.dynamic_configs()?, [""; 0]);
    Ok(())
}
