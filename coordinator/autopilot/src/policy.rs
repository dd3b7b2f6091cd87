//! What the operator lets an unattended pass do, and when.

use std::time::Duration;

use ballast_model::{Bytes, Options, Percent, Retention};

use crate::Windows;

pub(crate) const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Debug, Clone)]
pub struct Policy {
    /// The goal, the limits and the exclusions. Its `max_bytes` is the budget of one run.
    pub options: Options,
    pub repairs_stuck: bool,
    /// How far outside the band a disk must be to start a rebalance. The rebalance then aims at the band itself.
    pub trigger: Percent,
    /// A disk this full is relieved whatever the time of day.
    pub emergency: Percent,
    /// So is one that will be full in less than this, but only ever by moves.
    pub emergency_within: Duration,
    pub windows: Windows,
    /// What rebalances may copy in any 24 hours.
    pub bytes_per_day: Option<Bytes>,
    /// How long a broker or a log dir must be down before its replicas are replaced.
    pub dead_after: Duration,
    /// How long nothing is started after a broker has come up, since another may be about to go down.
    pub calm_after_restart: Duration,
    /// How long a partition that has moved is left where it is.
    pub cool_down: Duration,
    /// What rates are averaged over before they count. A day evens out the daily cycle.
    pub traffic_period: Duration,
    /// What may be deleted in an emergency.
    pub cuts: Option<Retention>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            options: Options::default(),
            repairs_stuck: false,
            trigger: Percent(5.0),
            emergency: Percent(85.0),
            emergency_within: Duration::from_secs(6 * 60 * 60),
            windows: Windows::default(),
            bytes_per_day: None,
            dead_after: Duration::from_secs(30 * 60),
            calm_after_restart: Duration::from_secs(10 * 60),
            cool_down: DAY,
            traffic_period: DAY,
            cuts: None,
        }
    }
}

impl Policy {
    /// Whether cuts that were planned under `planned` may still be made.
    pub fn allows(&self, planned: &Retention) -> bool {
        self.cuts.as_ref().is_some_and(|allowed| {
            planned.topics.iter().all(|pattern| allowed.topics.contains(pattern))
                && *planned == Retention { topics: planned.topics.clone(), ..allowed.clone() }
        })
    }

    /// Older runs bear on no decision.
    pub fn longest_look_back(&self) -> Duration {
        self.cool_down.max(DAY)
    }
}
