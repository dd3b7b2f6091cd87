//! What people and scripts read. Every view is a pure function of its input.

mod layout;
mod plan;
mod status;
mod stock;
mod verdict;

pub use layout::Style;
pub use plan::{plan_json, plan_text};
pub use status::Status;
pub use stock::PlanFiles;
pub use verdict::{verdict_json, verdict_text};
