//! The commands that Ballast prints, run as printed: in a shell, from another folder.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};
use ballast_formats::units::Bytes;
use ballast_tests::{BrokerId, Cluster, Finished, Program, Run, interface, manual};
use serde_json::json;

use super::lease;
use crate::common::{assert_says, read_json, without_agents};
use crate::operator::{CRAWL, Operator, settled};

/// The first command that starts so, in backticks or on a line of its own.
fn printed(output: &str, start: &str) -> Result<String> {
    let command = output.split(['`', '\n']).map(str::trim).find(|part| part.starts_with(start));
    command.map(str::to_owned).with_context(|| format!("no `{start}` in:\n{output}"))
}

/// The line must lead to the operator's own agents and state dir before it may run.
fn shell(cluster: &Cluster, operator: &Operator, line: &str) -> Result<Finished> {
    for flag in operator.agents.iter().filter(|_| !line.starts_with("ballast unpause")) {
        assert_says(line, &flag.replacen('=', " ", 1));
    }
    assert_says(line, &format!("--state-dir '{}'", operator.state_dir.display()));
    let bin = cluster.install_commands()?;
    let path = format!("{}:{}", bin.display(), std::env::var("PATH")?);
    Command::new("sh").args(["-c", line]).env("PATH", path).current_dir(&operator.state_dir).finish()
}

fn operator(cluster: &Cluster) -> Result<Operator> {
    let operator = Operator::of(cluster)?;
    Ok(Operator { state_dir: operator.state_dir.join("my state"), ..operator })
}

#[test]
fn a_reported_emergency_calls_a_person_whose_apply_says_what_is_still_to_be_freed() -> Result<()> {
    let cluster = lease()?;
    let (client, operator) = (cluster.client()?, operator(&cluster)?);
    let layout: [&[BrokerId]; 2] = [&[2, 1], &[3, 1]];
    client.create_topic("orders", &layout.map(|replicas| (replicas, Bytes::mib(11))))?;
    settled(&client)?;
    client.set_broker_configs(1, &[("log.segment.delete.delay.ms", "15000")])?;
    fs::write(cluster.scratch().join("printed.properties"), "client.id=printed\n")?;

    let flags = ["--command-config=printed.properties", "--metrics-file=printed.prom", "--emergency=20"];
    let log = operator.run(&cluster, &[&["run", "--emergency-within=0s"], &flags[..]].concat())?.exited_with(0)?.stderr;
    assert_says(&fs::read_to_string(cluster.scratch().join("printed.prom"))?, "ballast_needs_person 1.0");

    let apply = printed(&log, "ballast apply")?;
    assert_says(&apply, "/printed.properties");
    let summary = shell(&cluster, &operator, &format!("{apply} --yes --json"))?.exited_with(0)?.json()?;
    let space = &summary["to_be_freed"][0];
    assert_eq!(
        json!([space["broker"], space["kind"], space["bytes"]]),
        json!([1, "removed_replicas", summary["copied_bytes"]])
    );
    assert!(space["seconds_left"].as_u64().is_some_and(|left| left <= 15), "{space}");
    assert!(cluster.broker(1).log_dirs[0].entries()?.iter().any(|name| name.ends_with("-delete")));

    let warning = "run 1 has just removed data from broker 1";
    let blind = Operator { agents: without_agents(), state_dir: operator.state_dir.clone() };
    assert_says(&blind.run(&cluster, &["plan"])?.stderr, warning);
    assert!(!operator.run(&cluster, &["plan"])?.stderr.contains(warning));
    Ok(())
}

#[test]
fn an_interrupted_drain_is_backed_out_and_planned_again_by_printed_commands_alone() -> Result<()> {
    let cluster = lease()?;
    let (client, operator) = (cluster.client()?, operator(&cluster)?);
    client.create_topic("orders", &[(&[2, 1], Bytes::mib(8))])?;
    let before = settled(&client)?;
    let file = cluster.scratch().join("printed-drain.json");
    operator
        .run(&cluster, &["plan", "drain", "1", "--exclude-broker=3", "-o", "printed-drain.json"])?
        .exited_with(0)?;
    let mut run = operator.apply(&cluster, &file, &[CRAWL, "--shared-state=off"])?;
    run.wait_until("the move has begun", || Ok(client.placements()?["orders-0"].replicas.len() == 3))?;

    // No other test sees these keys, since they take a run.
    let throttle = operator.run(&cluster, &["throttle", "32KiB/s", "--json"])?.exited_with(0)?.json()?;
    let released = read_json(&manual::root().join("tests/released/0.1.0/printed/throttle.json"))?;
    assert!(interface::json_keys("", &released).is_subset(&interface::json_keys("", &throttle)), "{throttle}");
    run.kill()?;

    // These two are told nothing of the cluster.
    let offline = |name| Program::Ballast.command()?.args([name, "--state-dir"]).arg(&operator.state_dir).succeed();
    let (history, paused) = (offline("history")?.stdout, offline("pause")?.stdout);
    let cancel = printed(&paused, "ballast cancel")?;
    assert_eq!(printed(&history, "ballast cancel")?, cancel);
    shell(&cluster, &operator, &cancel)?.exited_with(0)?;
    before.assert_holds(&client)?;
    let resumed = shell(&cluster, &operator, &printed(&history, "ballast resume")?)?.exited_with(0)?;
    assert_says(&resumed.stdout, "Nothing to do");
    assert_says(&shell(&cluster, &operator, &printed(&paused, "ballast unpause")?)?.stdout, "is lifted");

    let plan = printed(&operator.verify(&cluster, &file)?.exited_with(5)?.stdout, "ballast plan drain")?;
    assert_says(&plan, "--exclude-broker 3");
    let planned = shell(&cluster, &operator, &plan)?.exited_with(0)?.stdout.replace("\\\n", "");
    shell(&cluster, &operator, &format!("{} --yes", printed(&planned, "ballast apply")?))?.exited_with(0)?;
    before.with("orders-0", &[2, 4]).assert_holds(&client)
}
