//! How long things are assumed to take.

use std::time::Duration;

use ballast_model::MoveLimits;

/// How far a broker's metadata and settings may trail the controller's. It is usually milliseconds. Nothing is
/// concluded from a thing's absence until it has been absent this long.
pub const LONGEST_LAG: Duration = Duration::from_secs(5);

/// What brokers may trail by besides, with so many moves under way. They read no metadata while they create or
/// delete a batch's logs.
pub(crate) fn further_lag(moves: usize) -> Duration {
    Duration::from_millis(10 * moves.saturating_sub(MoveLimits::LARGE_IN_CLUSTER) as u64)
}

/// How late a request that got no answer may still take effect. A KRaft broker goes on offering it to the controller
/// for this long, even after the client has gone.
pub const LONGEST_DELAY: Duration = Duration::from_secs(60);

/// How late such a request may still show in a view.
pub(crate) const LONGEST_DOUBT: Duration = LONGEST_DELAY.saturating_add(LONGEST_LAG);

/// The pause between two looks at the cluster.
pub(crate) const TICK: Duration = Duration::from_millis(500);

/// The pause while a move waits only for its throttle to show, or a change is expected at any moment.
pub(crate) const SHORT_TICK: Duration = Duration::from_millis(100);

/// For how long after a request that is so.
pub(crate) const QUICK_CHANGE: Duration = Duration::from_secs(2);

/// No move starts, and none is cancelled, on the strength of an older look than this.
pub(crate) const FRESH: Duration = Duration::from_secs(2);

/// Kafka's throttle averages over 11 seconds, so a copy may get that much at once and then nothing for as long.
pub(crate) const BURST: Duration = Duration::from_secs(11);

/// The most waiting moves that one look is about, however large the plan.
pub(crate) const FRONT: usize = 2000;
