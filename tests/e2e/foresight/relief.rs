//! From `status` to relief by the printed commands alone.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use ballast_formats::units::{Bytes, Rate};
use ballast_tests::{BrokerId, Cluster, Finished, Run, SteadyProducer, wait_until};

use super::watchful_agent;
use crate::common::{assert_says, find};
use crate::cutting::lease;
use crate::operator::settled;

/// Broker 1 then has a few minutes left.
const RATE: Rate = Rate(8 << 10);

#[test]
fn a_growing_disk_at_94_percent_that_holds_mostly_leaders_is_relieved_by_the_printed_commands() -> Result<()> {
    let cluster = lease()?;
    let (client, disk) = (cluster.client()?, &cluster.broker(1).log_dirs[0]);
    let led: [(&[BrokerId], _); 2] = [(&[1, 2], Bytes::mib(7)), (&[1, 3], Bytes::mib(7))];
    client.create_topic("shared", &led)?;
    client.create_topic("led", &[(&[1][..], Bytes::mib(7)); 4])?;
    client.create_topic("followed", &[(&[2, 1], Bytes::mib(1))])?;
    client.create_topic("hot", &[(&[1], Bytes::ZERO), (&[1], Bytes::ZERO)])?;
    while disk.df()?.percent().0 < 93.5 {
        client.append("hot", 2, Bytes(128 << 10))?;
    }
    let producer = SteadyProducer::start(&client, "hot", 2, RATE)?;
    let agents = cluster.brokers().iter().map(|broker| watchful_agent(&cluster, broker)).collect::<Result<Vec<_>>>()?;
    let flags: Vec<_> = (1..).zip(&agents).map(|(id, agent)| format!("--agent={id}={}", agent.address)).collect();
    let status = |more: &[&str]| cluster.ballast(&["status"])?.args(&flags).args(more).finish();
    wait_until("the disk is forecast to fill", || {
        Ok(find(&status(&["--json"])?.json()?["disks"], "broker", 1)?["seconds_until_full"].is_u64())
    })?;

    let said = status(&["--check"])?.exited_with(3)?.stdout;
    assert_says(&said, "1 disk above the hard limit");
    let plan = printed(said.split("\nNext\n").last().unwrap_or_default(), "ballast plan")?;
    assert_says(&plan, "--move-leaders");
    // `plan` reads the rates anew, so the horizon that `status` could just meet may now be out of reach.
    let planned = paste(&cluster, &plan)?;
    let status_of_plan = if planned.stdout.starts_with("This plan falls short") { 3 } else { 0 };
    let apply = printed(&planned.exited_with(status_of_plan)?.stdout, "ballast apply")?;
    paste(&cluster, &format!("{apply} --yes"))?.exited_with(0)?;
    settled(&client)?;
    cluster.wait_for_deletions()?;

    let percents = cluster.log_dirs().map(|dir| Ok(dir.df()?.percent().0)).collect::<Result<Vec<_>>>()?;
    ensure!(percents.iter().all(|&percent| percent < 80.0), "{percents:?} after {plan}");
    status(&["--check"])?.exited_with(0)?;
    producer.stop()
}

/// The first line that starts so, with the lines that continue it.
fn printed(output: &str, start: &str) -> Result<String> {
    let joined = output.replace("\\\n", "");
    let line = joined.lines().map(str::trim).find(|line| line.starts_with(start));
    Ok(line.with_context(|| format!("no `{start}` in:\n{output}"))?.to_owned())
}

fn paste(cluster: &Cluster, line: &str) -> Result<Finished> {
    let mut shell = Command::new("sh");
    shell
        .args(["-c", line])
        .current_dir(cluster.scratch())
        .env("PATH", format!("{}:/usr/bin:/bin", cluster.install_commands()?.display()));
    shell.env("BALLAST_CONFIG", "").env("STATE_DIRECTORY", cluster.state_dir()).finish()
}
