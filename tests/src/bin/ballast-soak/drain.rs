//! A person drains a broker while `serve` is paused, and a target of the moves is restarted.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ballast_tests::BrokerId;
use serde_json::json;

use crate::journal::Restart;
use crate::scale::SLOW;
use crate::soak::{SHORT_WAIT, Soak};
use crate::topics::{COMPACTED, Kind};

pub(crate) const DRAINED: BrokerId = 1;
const PLAN: &str = "drain.json";
const REFILL: &str = "refill.json";
/// With a little to spare.
const TWO_PASSES: Duration = Duration::from_secs(45);

pub(crate) fn drain_and_restart_a_target(soak: &mut Soak<'_>) -> Result<()> {
    // A drain counts nothing as room that is yet to be freed.
    let (began, deletion) = (Instant::now(), soak.scale.deletion);
    soak.wait("Kafka has deleted what moved away", SHORT_WAIT, |_| Ok(began.elapsed() > deletion))?;
    let plan = soak.start(&["plan", "drain", &DRAINED.to_string(), "--throttle", &SLOW.0.to_string(), "-o", PLAN])?;
    plan.finish()?.exited_with(0)?;
    let mut apply = soak.start(&["apply", PLAN, "--yes"])?;
    soak.clock.say(format!("`apply` is draining broker {DRAINED}"));

    let mut target = None;
    soak.wait("a large partition is being copied", soak.scale.longest, |soak| {
        ensure!(!apply.has_ended()?, "`apply` ended before it copied a large partition; see apply.err");
        target = target_of_a_large_copy(soak)?;
        Ok(target.is_some())
    })?;
    let restart = restart(soak, target.context("no target was found")?)?;

    let moves = soak.see_run_through(soak.scale.drain_slow_until, Some(restart))?;
    apply.finish()?.exited_with(0)?;
    let left = soak.client.placements()?.values().filter(|it| it.replicas.contains(&DRAINED)).count();
    ensure!(left == 0, "broker {DRAINED} still holds {left} replicas");
    ensure!(moves.iter().any(|moved| moved.topic == COMPACTED), "no compacted replica moved");
    let again = moves.iter().filter(|moved| moved.was_cancelled).count();
    soak.clock.say(format!("Broker {DRAINED} is empty. {again} moves were cancelled for the restart, and made again"));
    Ok(())
}

/// Leaves `serve` paused, and one small replica on the broker.
pub(crate) fn stays_empty_until_a_person_uses_it(soak: &mut Soak<'_>) -> Result<()> {
    soak.command(&["unpause"])?;
    // Until then, a pass waits for fresh figures and for calm after the restart.
    let (began, wait) = (Instant::now(), soak.scale.deletion + TWO_PASSES);
    soak.wait("passes have seen the empty broker", SHORT_WAIT, |soak| {
        Ok(began.elapsed() > wait || soak.journal()?.lines() > 0)
    })?;
    soak.command(&["pause"])?;
    // A pass may even out the others.
    if soak.journal()?.lines() > 0 {
        soak.see_run_end(Duration::ZERO, None)?;
    }
    let placements = soak.client.placements()?;
    ensure!(placements.values().all(|it| !it.replicas.contains(&DRAINED)), "a pass put a replica on broker {DRAINED}");

    let mut small = placements.iter().filter_map(|(name, placement)| Some((name.rsplit_once('-')?, placement)));
    let ((topic, id), placement) =
        small.find(|((topic, _), _)| Kind::of(topic) == Kind::Small).context("no partition is small")?;
    let replicas = [&placement.replicas[..placement.replicas.len() - 1], &[DRAINED]].concat();
    let entry = json!({"topic": topic, "partition": id.parse::<i32>()?, "replicas": replicas});
    fs::write(soak.evidence.folder().join(REFILL), json!({"version": 1, "partitions": [entry]}).to_string())?;
    let preview = soak.start(&["apply", REFILL, "--dry-run", "--json"])?.finish()?.exited_with(0)?.json()?;
    ensure!(preview["refills"][0]["broker"] == DRAINED, "`apply` does not say that it refills broker {DRAINED}");
    let apply = soak.start(&["apply", REFILL, "--yes"])?;
    soak.see_run_end(Duration::MAX, None)?;
    apply.finish()?.exited_with(0)?;
    soak.clock.say(format!("Passes left broker {DRAINED} empty, and a person's plan has now put a replica on it"));
    Ok(())
}

/// A broker on whose disk such a copy has got under way.
fn target_of_a_large_copy(soak: &Soak<'_>) -> Result<Option<BrokerId>> {
    let moves = soak.journal()?.moves(None)?;
    let mut running = moves.iter().filter(|(_, moved)| moved.is_large() && moved.is_running());
    let has_begun = |name: &str, broker: BrokerId| {
        // It has no folder at first.
        soak.cluster.broker(broker).log_dirs[0].du(name).is_ok_and(|size| size.0 >= soak.scale.segment.0 / 8)
    };
    Ok(running.find_map(|(name, moved)| moved.targets.iter().copied().find(|broker| has_begun(name, *broker))))
}

fn restart(soak: &mut Soak<'_>, broker: BrokerId) -> Result<Restart> {
    let (began, lines_before) = (Instant::now(), soak.journal()?.lines());
    soak.cluster.shut_down(broker)?;
    soak.cluster.restart(broker)?;
    soak.clock.say(format!("Broker {broker} was restarted in {} s, as the target of moves", began.elapsed().as_secs()));
    Ok(Restart { broker, lines_before, lines_when_back: soak.journal()?.lines() })
}
