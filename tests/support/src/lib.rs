//! What several crates' tests share. No program links it.

mod help;
mod sketch;
mod webhook;

pub use help::help_faults;
pub use sketch::Sketch;
pub use webhook::{Answer, WEBHOOK_SECRET, WebhookServer};
