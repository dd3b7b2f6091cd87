//! `kill -9` in the middle of a cut.

use anyhow::Result;
use ballast_formats::units::Bytes;
use ballast_tests::Cluster;

use super::{ALLOW, BY_CONFIG, HALF_A_DAY, Planned, lease, sizes};
use crate::common::assert_says;
use crate::operator::{ClusterState, Operator};

/// A resume first waits out the dead run's requests, so three runs, each with a topic of its own, are resumed side by
/// side. Only one has a move, so they share no throttle, and only one shares its state.
#[test]
fn after_kill_9_in_either_cut_resume_finishes_and_leaves_every_setting_as_it_was() -> Result<()> {
    let cluster = lease()?;
    let client = cluster.client()?;
    client.create_old_topic("own", &[(&[1], Bytes::mib(4))], &[("retention.ms", "864000000")])?;
    client.create_old_topic("inherited", &[(&[2], Bytes::mib(10))], &[])?;
    // The delay keeps the run waiting for the files to go.
    client.create_old_topic("once", &[(&[3], Bytes::mib(10))], &[("file.delete.delay.ms", "5000")])?;
    let (state, before) = (ClusterState::read(&client)?, sizes(&cluster, "once")?);

    let plan = |topic: &str, words: &[&str]| {
        let arguments = [&["plan"], words, &[HALF_A_DAY, "--retention-topic", topic]].concat();
        Planned::by(&cluster, &cluster.agent_flags()?, &arguments)
    };
    let own = plan("own", &["move", "own-0", "--from=1", "--exclude-broker=3", "--move-leaders", BY_CONFIG])?;
    let inherited = plan("inherited", &["trim", "--max-used=15", "--exclude-broker=3", BY_CONFIG])?;
    let once = plan("once", &["trim", "--max-used=15", "--exclude-broker=2"])?;

    let operator = Operator::of(&cluster)?;
    let mut run = operator.apply(&cluster, &once.file, &[ALLOW])?;
    run.wait_until("the records are deleted", || Ok(client.offsets("once", 0)?.start > 0))?;
    run.kill()?;
    let operators = [
        operator,
        kill_once_lowered(&cluster, &inherited, "--topic inherited --delete-config retention.ms")?,
        kill_once_lowered(&cluster, &own, "--topic own --add-config retention.ms=864000000")?,
    ];

    let resumed = operators.iter().map(|operator| operator.start(&cluster, &["resume"]));
    for (operator, run) in operators.iter().zip(resumed.collect::<Result<Vec<_>>>()?) {
        run.finish()?.exited_with(0)?;
        let status = operator.run(&cluster, &["status"])?.output();
        assert!(!status.contains("STILL CUT"), "{status}");
    }
    state.with("own-0", &[2]).assert_holds(&client)?;
    assert_eq!(once.cuts()[0]["partitions"][0]["keep_from"], client.offsets("once", 0)?.start);
    once.assert_freed(&before, &sizes(&cluster, "once")?)
}

/// Leaves the plan's setting in force, and checks that `status` then warns of it and tells how to restore it.
fn kill_once_lowered(cluster: &Cluster, plan: &Planned, restore: &str) -> Result<Operator> {
    let (client, mut operator) = (cluster.client()?, Operator::of(cluster)?);
    operator.agents.push("--shared-state=off".to_owned());
    let cut = &plan.cuts()[0];
    let lowered = format!("Topic({}) retention.ms={}", cut["topic"], cut["method"]["limit"]["ms"]);
    let mut run = operator.apply(cluster, &plan.file, &[ALLOW])?;
    run.wait_until(&lowered, || Ok(client.dynamic_configs()?.contains(&lowered)))?;
    run.kill()?;
    let status = operator.run(cluster, &["status"])?.output();
    assert_says(&status, "RETENTION IS STILL CUT");
    assert_says(&status, restore);
    assert!(client.dynamic_configs()?.contains(&lowered), "the kill came too late");
    Ok(operator)
}
