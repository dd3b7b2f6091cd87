//! What is wrong with a cluster, and what would cure it, as values that every view shares. No I/O, no clock.
//!
//! Every command among the cures has been planned on the snapshot, and comes with what it reaches.

mod assessment;
mod capacity;
mod causes;
mod clutter;
mod command;
mod cure;
mod cuts;
mod disks;
mod escalate;
mod findings;
mod first_full;
mod fixes;
mod full_disks;
mod growth;
mod health;
mod leaders;
mod leadership;
mod leftovers;
mod next;
mod outage;
mod partitions;
mod racks;
mod recovery;
mod relief;
mod risks;
mod throttles;
mod traffic;
mod trial;

use std::time::Duration;

pub use assessment::Assessment;
pub use capacity::{
    Addition, Busiest, Capacity, Caveat, Drain, LastingPlan, Loss, NoDrain, NoOutlook, Outlook, RepairOutcome,
    Retirement, Trend,
};
pub use causes::CauseGroup;
pub use clutter::Clutter;
pub use command::{Job, PlanCommand};
pub use cure::{Cure, RepairAdvice};
pub use cuts::{CutExtent, CutPreview, CutPreviews};
pub use disks::{DiskState, DiskStatus, ForecastBasis, LargeReplica, OtherContent, Role};
pub use findings::Findings;
pub use first_full::FirstFull;
pub use fixes::plan_with_fixes;
pub use full_disks::disks_lost_to_filling;
pub use growth::{BusyPartition, GiantPartition, GrowingCompacted, OversizedReplica};
pub use health::{LogDirMove, MoveUnderWay, Unhealthy};
pub use leaders::LeaderCure;
pub use leadership::Leadership;
pub use leftovers::{FolderAction, JudgedFolder};
pub use next::NextStep;
pub use outage::Outage;
pub use partitions::{Diagnosis, PartitionCause, Problem, diagnose};
pub use racks::RackLoss;
pub use recovery::{PendingMove, Recovery};
pub use relief::{DiskAdvice, Relief, advise_on_disks};
pub use risks::{Risk, RiskKind};
pub use throttles::{Throttle, ThrottleOwner, throttles};
pub use traffic::{BrokerLoad, Flow, PartitionLoad, TrafficCure, TrafficSurvey};

/// A disk that fills within this time cannot be left for the next working day.
pub const SOON: Duration = Duration::from_secs(24 * 60 * 60);
