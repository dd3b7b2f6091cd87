//! What people and scripts read. Every view is a pure function of its input.

mod changes;
mod command_flags;
mod command_line;
mod cuts;
mod disks;
mod drained;
mod headline;
mod history;
mod job;
mod json;
mod layout;
mod leaders;
mod outage;
mod page;
mod plan;
mod preview;
mod progress;
mod shortfalls;
mod status;
mod stock;
mod summary;
mod verdict;
mod verification;

pub use command_flags::{CANCEL_REASON, CommandFlags};
pub use history::{Author, History, HistoryEntry, Paused, RunRecord, pause_notice};
pub use layout::Style;
pub use page::{ClusterPage, CurrentRun, Records, Service, ShownPlan, page_policy, report_page};
pub use plan::{plan_json, plan_text};
pub use preview::{preview_json, preview_text};
pub use progress::{connected, cut_notices, progress_line, run_notice};
pub use status::{Status, StatusFlags};
pub use stock::PlanFiles;
pub use summary::{EndTimes, RunSummary, ToFree, still_to_free};
pub use verdict::{verdict_json, verdict_ruling, verdict_text};
pub use verification::{verification_json, verification_text};
