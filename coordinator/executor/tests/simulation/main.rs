//! Runs the real executor against a model of Kafka, on a simulated clock. docs/testing.md explains the method.

mod chaos;
mod cutting;
mod kafka;
mod rules;
mod scenario;
mod scripted;
mod seeds;
mod wire;
mod world;
