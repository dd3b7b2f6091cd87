//! `run` and `serve`, on the cluster of `applying`.

mod filling;
mod metrics;
mod restarting;
mod service;
mod waiting;
