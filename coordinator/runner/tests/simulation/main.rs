//! Runs the real executor, and whole passes, against a model of Kafka, on a simulated clock. docs/testing.md explains the method.

mod chaos;
mod cutting;
mod kafka;
mod passes;
mod rules;
mod scenario;
mod scripted;
mod seeds;
mod service;
mod team;
mod webhook;
mod wire;
mod world;
