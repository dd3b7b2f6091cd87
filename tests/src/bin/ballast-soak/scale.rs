//! The sizes and times of the full soak, and of its quick form.

use std::time::Duration;

use ballast_formats::units::{Bytes, Rate};
use ballast_tests::Recipe;

/// Not far above what is written, so that copies last through a retention check and yet gain on their leaders.
pub(crate) const SLOW: Rate = Rate(2560 << 10);
/// Ends a run in time, once it has been slow for long enough.
pub(crate) const FAST: Rate = Rate(10 << 20);
/// Ballast's default, in percent.
pub(crate) const HARD_LIMIT: f64 = 90.0;

#[derive(Clone, Copy)]
pub(crate) struct Scale {
    pub(crate) segment: Bytes,
    pub(crate) small_partitions: usize,
    disk: Bytes,
    timers: &'static [(&'static str, &'static str)],
    /// How long a retention check takes to come round.
    pub(crate) retention_check: Duration,
    /// A little more than Kafka's deletion delay.
    pub(crate) deletion: Duration,
    /// What the agents measure rates over.
    pub(crate) rate_window: Duration,
    // These count from the soak's start, so that a late phase is cut short and does not delay the end.
    pub(crate) rebalance_slow_until: Duration,
    pub(crate) drain_slow_until: Duration,
    pub(crate) refill_slow_until: Duration,
    pub(crate) longest: Duration,
}

impl Scale {
    pub(crate) const FULL: Self = Self {
        segment: Bytes::mib(64),
        small_partitions: 1500,
        disk: Bytes::gib(2),
        timers: &[],
        retention_check: Duration::from_secs(300),
        deletion: Duration::from_secs(65),
        rate_window: Duration::from_secs(60),
        rebalance_slow_until: Duration::from_secs(11 * 60),
        drain_slow_until: Duration::from_secs(17 * 60),
        refill_slow_until: Duration::from_secs(24 * 60),
        longest: Duration::from_secs(27 * 60 + 45),
    };

    /// Segments and the log's timers are an eighth. The rates are the same.
    pub(crate) const QUICK: Self = Self {
        segment: Bytes::mib(8),
        small_partitions: 60,
        disk: Bytes::mib(384),
        timers: &[
            ("log.retention.check.interval.ms", "37500"),
            ("log.initial.task.delay.ms", "3750"),
            ("log.segment.delete.delay.ms", "7500"),
            ("log.cleaner.backoff.ms", "1875"),
        ],
        retention_check: Duration::from_millis(37_500),
        deletion: Duration::from_secs(10),
        rate_window: Duration::from_secs(10),
        rebalance_slow_until: Duration::from_secs(3 * 60),
        drain_slow_until: Duration::from_secs(4 * 60),
        refill_slow_until: Duration::from_secs(5 * 60),
        longest: Duration::from_secs(10 * 60),
    };

    /// A segment for each retention check, so that each finds one to delete.
    pub(crate) fn write_rate(self) -> Rate {
        Rate((self.segment.0 as f64 / self.retention_check.as_secs_f64()) as u64)
    }

    pub(crate) fn recipe(self) -> Recipe {
        let recipe = Recipe::default().brokers_in_racks(&["a", "b", "c", "d"]).disk_size(self.disk);
        let recipe = recipe.with_default_timers().heap(Bytes::mib(512));
        // The groups must outlast a restart.
        let recipe = recipe.setting("offsets.topic.replication.factor", "3");
        self.timers.iter().fold(recipe, |recipe, (key, value)| recipe.setting(key, value))
    }
}
