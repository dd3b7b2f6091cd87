//! What is wrong with a cluster, and what would cure it, as values that every view shares. No I/O, no clock.

mod leaders;
mod outage;

pub use leaders::LeaderCure;
pub use outage::Outage;
