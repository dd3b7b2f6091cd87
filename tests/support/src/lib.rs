//! What several crates' tests share. No program links it.

mod help;
mod sketch;

pub use help::help_faults;
pub use sketch::Sketch;
