//! The rules of an unattended pass, on sketched clusters and over 90 simulated days.

#![allow(clippy::unwrap_used)]

mod drained;
mod emergencies;
mod filling;
mod proposals;
mod rebalancing;
mod repairing;
mod simulation;
mod support;
mod telling;
mod traffic;
mod windows;
mod world;
