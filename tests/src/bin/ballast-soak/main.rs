//! Runs Ballast for about half an hour on a cluster with Kafka's own timers, under traffic. `tests/soak` builds it.

mod clients;
mod clock;
mod disks;
mod drain;
mod evidence;
mod journal;
mod ledger;
mod producer;
mod rebalance;
mod scale;
mod soak;
mod topics;

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use ballast_tests::Cluster;

use crate::clock::Clock;
use crate::evidence::Evidence;
use crate::scale::Scale;
use crate::soak::Soak;

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn run() -> Result<ExitCode> {
    let scale = match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => Scale::FULL,
        [flag] if flag == "--quick" => Scale::QUICK,
        other => bail!("unknown arguments {other:?}; run tests/soak --help"),
    };
    let clock = Clock::start();
    let mut cluster = Cluster::start(&scale.recipe())?;
    let evidence = Evidence::of(&cluster)?;
    clock.say(format!("Kafka is up. Ballast's logs and journals are in {}", evidence.folder().display()));
    evidence.give_up_after(scale.longest.saturating_sub(clock.elapsed()), clock);
    if let Err(error) = soak(&mut cluster, scale, clock, &evidence) {
        evidence.report(&error, clock);
        return Ok(ExitCode::FAILURE);
    }
    evidence.discard()?;
    clock.say("The soak passed");
    Ok(ExitCode::SUCCESS)
}

fn soak(cluster: &mut Cluster, scale: Scale, clock: Clock, evidence: &Evidence) -> Result<()> {
    let mut soak = Soak::load(cluster, scale, clock, evidence).context("while loading the cluster")?;
    soak.start_serve()?;
    rebalance::fill(&mut soak, topics::NEW_BROKER, scale.rebalance_slow_until).context("in the rebalance")?;
    drain::drain_and_restart_a_target(&mut soak).context("in the drain")?;
    drain::stays_empty_until_a_person_uses_it(&mut soak).context("after the drain")?;
    soak.command(&["unpause"])?;
    rebalance::fill(&mut soak, drain::DRAINED, scale.refill_slow_until).context("in the refill")?;
    soak.finish().context("in the last checks")
}
