//! Decides what an unattended pass does: a snapshot, the past and a policy go in, and a plan or the reasons for
//! standing back come out. No I/O, no clock. docs/reference/passes.md gives the rules.

mod decide;
mod decision;
mod filling;
mod memory;
mod pass;
mod policy;
mod pressure;
mod rebalance;
mod repair;
mod window;

pub use decide::{Situation, decide};
pub use decision::{Action, Decision, Hold, Note};
pub use filling::Cues;
pub use memory::Memory;
pub use pass::{Pass, PastRun, Step};
pub use policy::Policy;
pub use pressure::{Emergency, emergencies, has_worsened};
pub use window::{Window, Windows};
