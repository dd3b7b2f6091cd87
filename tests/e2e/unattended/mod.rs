//! `run` and `serve`, on the cluster of `applying`.

mod filling;
mod left_running;
mod metrics;
mod proposing;
mod restarting;
mod service;
mod waiting;

/// At the rate at which a test loads its topics, its small disks are always about to be full.
const NO_FORECAST: &str = "--emergency-within=0s";
