//! What `run` and `serve` know of the cluster and of their own work, and its form as metrics. No I/O, no clock.

mod board;
mod export;

pub use board::{ActiveRun, Board, Disks, Health, LastPass, LastRun, PassResult, RunResult, UntilFull};
