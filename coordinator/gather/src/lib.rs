//! Builds a snapshot from Kafka and the agents: `collect` asks, and `join` decides what the answers mean.

mod agent;
mod capacity;
mod collect;
mod configs;
mod disk_watcher;
mod error;
mod followers;
mod history;
mod join;
mod observed;
mod report;
mod settings;
mod tiers;
mod traffic;
mod warnings;
mod watch;

pub use ballast_transport::agent::Access as AgentAccess;
pub use capacity::{Capacity, apply_capacities};
pub use collect::{Progress, gather};
pub use disk_watcher::DiskWatcher;
pub use error::Error;
pub use followers::{DEFAULT_WATCH, SHORTEST_WATCH};
pub use settings::{AgentAddress, AgentMode, HistoryRequest, Settings};
pub use traffic::add_traffic;
pub use watch::Watcher;
