//! Predicts what lowering a topic's retention deletes, and whom that would hurt. No I/O, no clock.

mod error;
mod levels;
mod local;
mod log;
mod readers;
mod review;
mod topic_logs;

pub use error::Unsafe;
pub use levels::{CutLevels, HeldBack, cut_levels};
pub use readers::ages_to_mark;
pub use review::{Effect, Objection, effect, endangered_group, review};
pub use topic_logs::has_no_known_reader;
