//! Four brokers in three racks, each with one disk and an agent.

mod agents;
mod importing;
mod installed;
mod looking;
mod manual;
mod rebalance;
mod sizes;

use anyhow::Result;
use ballast_tests::{Lease, uneven};

/// Topics are created on first mention, as they are by Kafka's default, so that a careless request would show.
fn lease() -> Result<Lease> {
    uneven::recipe().setting("auto.create.topics.enable", "true").lease()
}
