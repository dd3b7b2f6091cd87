//! How far one move, or one cut, has got.

use crate::{Effect, Outcome, Remedy};

#[derive(Debug, Clone, PartialEq)]
pub enum Stage {
    Waiting,
    /// A remedy for a stuck follower. Once it has an effect, it is being undone.
    Trying {
        remedy: Remedy,
        effect: Option<Effect>,
    },
    Started {
        accepted: bool,
        backing_out: Option<String>,
    },
    Ended(Outcome),
}

#[derive(Debug, Clone, PartialEq)]
pub enum CutStage {
    Waiting,
    Made,
    Ended(Outcome),
}
