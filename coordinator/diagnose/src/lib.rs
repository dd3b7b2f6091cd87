//! What is wrong with a cluster, and what would cure it, as values that every view shares. No I/O, no clock.
//!
//! Every command among the cures has been planned on the snapshot, and comes with what it reaches.

mod command;
mod cure;
mod disks;
mod escalate;
mod findings;
mod first_full;
mod fixes;
mod growth;
mod health;
mod leaders;
mod leadership;
mod outage;
mod racks;
mod relief;
mod risks;
mod trial;

pub use leaders::LeaderCure;
use std::time::Duration;

pub use command::{Job, PlanCommand};
pub use cure::{Cure, RepairAdvice};
pub use disks::{DiskState, DiskStatus, ForecastBasis, LargeReplica, OtherContent, Role};
pub use findings::Findings;
pub use first_full::FirstFull;
pub use fixes::plan_with_fixes;
pub use growth::{BusyPartition, GiantPartition, GrowingCompacted, OversizedReplica};
pub use health::{LogDirMove, MoveUnderWay, Unhealthy};
pub use leadership::Leadership;
pub use outage::Outage;
pub use racks::RackLoss;
pub use relief::{DiskAdvice, Relief, advise_on_disks};
pub use risks::{Risk, RiskKind};

/// A disk that fills within this time cannot be left for the next working day.
pub const SOON: Duration = Duration::from_secs(24 * 60 * 60);
