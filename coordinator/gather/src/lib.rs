//! Builds a snapshot from Kafka and the agents: `collect` asks, and `join` decides what the answers mean.

mod agent;
mod capacity;
mod collect;
mod configs;
mod error;
mod followers;
mod history;
mod join;
mod lookout;
mod observed;
mod report;
mod settings;
mod warnings;
mod watch;

pub use ballast_transport::agent::Access as AgentAccess;
pub use capacity::{Capacity, apply_capacities};
pub use collect::{Progress, gather};
pub use error::Error;
pub use followers::SHORTEST_WATCH;
pub use lookout::Lookout;
pub use settings::{AgentAddress, AgentMode, HistoryRequest, Settings};
pub use watch::Watcher;
