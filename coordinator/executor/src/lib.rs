//! Carries a plan out. docs/safety.md says what it promises.
//!
//! A run is a loop that looks at the cluster, decides by pure functions, writes its intent to a journal, and only then
//! acts. It remembers nothing that matters outside the journal, so resuming and cancelling are the same loop.

mod admit;
mod copy_progress;
mod drained;
mod fence;
mod job;
mod landed;
mod landing;
mod meter;
mod outcome;
mod outlook;
mod overrides;
mod ports;
mod prepare;
mod progress;
mod reasons;
mod record;
mod recorder;
mod regrowth;
mod remedy;
mod run;
mod settings;
mod space;
mod stage;
mod started_move;
mod state;
mod tally;
mod timing;
mod trial;
mod watch;
mod window;

pub use ballast_model::RequestError;
pub use job::{Health, Inheritance, Job, Limits, Task, Transfer};
pub use outcome::Outcome;
pub use outlook::Outlook;
pub use ports::{Assignment, Cluster, Command, Host, Journal, Reading, Standing};
pub use prepare::{Preparation, prepare};
pub use progress::{MoveProgress, Progress};
pub use reasons::{StopReason, Warning};
pub use record::Record;
pub use run::{Report, RunFailure, retune, run};
pub use settings::{Claim, Key, Owner, Setting, Value};
pub use stage::{CutStage, Effect, Remedy, Stage};
pub use state::State;
pub use timing::{LONGEST_DELAY, LONGEST_LAG};
