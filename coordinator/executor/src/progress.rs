//! How far a run has come.

use std::time::Duration;

use ballast_model::{Bytes, Place, Rate, TopicPartition};
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub copied: Bytes,
    /// Leaves out the moves that were skipped or cancelled.
    pub total: Bytes,
    /// Measured over the last minute. None until there is a measure.
    pub rate: Option<Rate>,
    pub time_left: Option<Duration>,
    pub ended_moves: usize,
    pub total_moves: usize,
    #[serde(skip)]
    pub running: Vec<MoveProgress>,
    /// What the run is waiting for, if not for its copies.
    pub waiting_for: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct MoveProgress {
    pub name: TopicPartition,
    pub targets: Vec<Place>,
    pub copied: Bytes,
    pub total: Bytes,
}
