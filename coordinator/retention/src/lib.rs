//! Predicts what lowering a topic's retention deletes, and whom that would hurt. No I/O, no clock.

mod error;
mod ladder;
mod log;
mod readers;
mod review;
mod subject;

pub use error::Unsafe;
pub use ladder::{HeldBack, Ladder, ladders};
pub use readers::ages_to_mark;
pub use review::{Effect, Objection, effect, endangered_group, review};
pub use subject::has_no_known_reader;
