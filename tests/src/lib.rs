//! Starts real Apache Kafka clusters on loopback, for the end-to-end tests and the demo.
//!
//! It reads the cluster through librdkafka, the stock tools, `df` and `du`, never through Ballast's own client, so
//! that a test cannot agree with Ballast by sharing its mistake.

mod client;
mod cluster;
mod connections;
mod history;
pub mod interface;
mod java;
mod lease;
mod log_dir;
pub mod manual;
mod node;
mod process;
mod programs;
mod recipe;
mod release;
mod sandbox;
pub mod security;
mod steady;
mod traffic;
pub mod uneven;
mod wait;
mod zookeeper;

pub use client::{Client, PartitionName, Placement, SHARED_TOPIC};
pub use cluster::{Broker, Cluster};
pub use connections::ConnectionLog;
pub use java::Tool;
pub use lease::Lease;
pub use log_dir::{LogDir, Space};
pub use process::{Finished, Run, Running};
pub use programs::{Agent, Program, wave_files};
pub use recipe::{BrokerId, Recipe};
pub use release::Release;
pub use sandbox::CannotMount;
pub use steady::SteadyProducer;
pub use traffic::{Acknowledged, Traffic, Worker};
pub use wait::{keep_trying, wait_until};
