//! `apply`, `resume`, `cancel`, `throttle` and `verify`, on four brokers with one disk each.

mod batches;
mod in_rack;
mod others;
mod printed;
mod rebalance;
pub(crate) mod stopping;
mod targets;
mod unsafe_cancel;

use anyhow::Result;
use ballast_tests::{Lease, uneven};

/// With Kafka's 11 samples, a throttle would allow bursts as large as these partitions, and remember the last test.
pub(crate) fn lease() -> Result<Lease> {
    uneven::recipe().setting("replication.quota.window.num", "2").lease()
}
