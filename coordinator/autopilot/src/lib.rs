//! Decides what an unattended pass does: a snapshot, the past and a policy go in, and a plan or the reasons for
//! standing back come out. No I/O, no clock. docs/reference/passes.md gives the rules.

mod decide;
mod decision;
mod filling;
mod memory;
mod pass;
mod policy;
mod pressure;
mod proposal;
mod rates;
mod rebalance;
mod repair;
mod situation;
mod told;
mod window;

pub use decide::decide;
pub use decision::{Action, Decision, Hold, Note};
pub use filling::FillAlarms;
pub use memory::Memory;
pub use pass::{Pass, PastRun, Step};
pub use policy::Policy;
pub use pressure::{Emergency, emergencies, has_worsened, is_pressing};
pub use proposal::still_serves;
pub use situation::Situation;
pub use told::{Findings, Told, Untold};
pub use window::{Window, Windows};
