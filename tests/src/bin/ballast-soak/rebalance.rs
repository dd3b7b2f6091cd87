//! `serve --apply` fills a broker that holds next to nothing.

use std::time::Duration;

use anyhow::{Result, ensure};
use ballast_tests::BrokerId;

use crate::soak::{SHORT_WAIT, Soak};

/// Leaves `serve` paused.
pub(crate) fn fill(soak: &mut Soak<'_>, broker: BrokerId, slow_until: Duration) -> Result<()> {
    soak.wait("`serve` begins a run; see serve.err", SHORT_WAIT, |soak| Ok(soak.journal()?.lines() > 0))?;
    soak.clock.say(format!("`serve` is rebalancing onto broker {broker}"));
    // This run goes on, but no other follows it.
    soak.command(&["pause"])?;
    let moves = soak.see_run_through(slow_until, None)?;
    let is_filled = moves.iter().any(|moved| moved.is_large() && moved.targets.contains(&broker));
    ensure!(is_filled, "no large partition moved to broker {broker}");
    Ok(())
}
