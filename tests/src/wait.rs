//! Waits for a cluster to catch up.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

/// Ten times what anything here takes on an idle machine: only a hang should reach it.
pub(crate) const PATIENCE: Duration = Duration::from_secs(180);
/// Each look costs the brokers time, and several clusters share the machine.
const PAUSE: Duration = Duration::from_millis(200);

/// Asks `is_so` until it says yes. An error from it ends the wait at once.
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while !is_so()? {
        if Instant::now() > deadline {
            bail!("waited {PATIENCE:?} in vain until {what}");
        }
        sleep(PAUSE);
    }
    Ok(())
}

/// Repeats a step that a new or restarted broker may refuse, until it works.
pub fn keep_trying<T>(what: &str, step: impl FnMut() -> Result<T>) -> Result<T> {
    retry_for(PATIENCE, step).with_context(|| format!("tried for {PATIENCE:?} in vain until {what}"))
}

/// Gives the last error.
pub(crate) fn retry_for<T>(longest: Duration, mut step: impl FnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + longest;
    loop {
        match step() {
            Err(_) if Instant::now() < deadline => sleep(PAUSE),
            result => return result,
        }
    }
}
