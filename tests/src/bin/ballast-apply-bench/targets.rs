//! What `apply` must achieve, and where it did not.

use std::fs;
use std::ops::RangeInclusive;

use anyhow::{Result, ensure};

pub(crate) const TIME_OVER_LIMIT: RangeInclusive<f64> = 0.8..=1.2;
pub(crate) const TIME_OVER_STOCK: RangeInclusive<f64> = 0.0..=2.0;
pub(crate) const ESTIMATE_OVER_TIME: RangeInclusive<f64> = 0.5..=2.0;
pub(crate) const CONNECTIONS_TO_A_BROKER: RangeInclusive<f64> = 0.0..=10.0;

#[derive(Default)]
pub(crate) struct Misses(Vec<String>);

impl Misses {
    pub(crate) fn judge(&mut self, case: &str, what: &str, value: f64, target: RangeInclusive<f64>) {
        if !target.contains(&value) {
            let value = (value * 1000.0).round() / 1000.0;
            self.0.push(format!("  {case}: {what} is {value}, not {} to {}", target.start(), target.end()));
        }
    }

    pub(crate) fn ensure_none(&self) -> Result<()> {
        ensure!(self.0.is_empty(), "targets were missed:\n{}", self.0.join("\n"));
        println!("\nEvery target is met.");
        Ok(())
    }
}

/// Printed beside each figure, since other work on the machine distorts it.
pub(crate) fn load_average() -> Result<String> {
    Ok(fs::read_to_string("/proc/loadavg")?.split(' ').take(1).collect())
}
