//! Builds a snapshot from the text of `kafka-topics --describe` and `kafka-log-dirs --describe`. It does no I/O.

mod assemble;
mod brokers;
mod capacities;
mod cells;
mod fields;
mod gaps;
mod log_dirs;
mod reading;
mod topics;

pub use assemble::{Conflict, Inputs, assemble};
pub use brokers::{BrokerSheet, parse_brokers};
pub use log_dirs::{LogDirListing, parse_log_dirs};
pub use reading::{ParseError, Parsed};
pub use topics::{TopicListing, parse_topics};
