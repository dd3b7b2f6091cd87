//! A small admin client for Apache Kafka 2.4 and later. No wire type leaves this crate.

mod action;
mod client;
mod config;
mod configs;
mod connection;
mod controller;
mod decode;
mod elections;
mod error;
mod frame;
mod groups;
mod librdkafka;
mod log_dirs;
mod metadata;
mod offsets;
mod pins;
mod reassignments;
mod records;
mod rights;
mod security;
mod witness;
mod write;
mod zookeeper;

pub use action::Action;
pub use client::Client;
pub use config::{Address, ClientConfig};
pub use configs::{ConfigSource, ConfigValue, Configs};
pub use controller::Controller;
pub use error::{Code, Error, Fault};
pub use groups::Readers;
pub use log_dirs::{Log, LogDirInfo, Volume};
pub use metadata::{BrokerInfo, Cluster, Metadata, PartitionInfo, TopicInfo};
pub use reassignments::RunningMove;
pub use rights::{Intent, Lacks};
pub use security::Denial;
pub use write::WriteError;
