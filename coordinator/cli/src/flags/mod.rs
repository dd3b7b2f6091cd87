//! The groups of flags that commands share, and what each resolves into.

mod agents;
mod connection;
mod folder;
mod live;
mod monitoring;
mod options;
mod pace;
mod retention;
mod schedule;
mod source;
mod state;
mod stuck;
mod values;
mod webhook;

pub(crate) use folder::FolderFlags;
pub(crate) use live::{LiveFlags, warn_if_unused};
pub(crate) use monitoring::{ListenFlags, MetricsFile};
pub(crate) use options::{CapacityFlags, GoalFlags, OptionFlags, RateFlags};
pub(crate) use pace::PaceFlags;
pub(crate) use retention::{HistoryFlags, RetentionFlags};
pub(crate) use schedule::PassFlags;
pub(crate) use source::{Source, warn_of};
pub(crate) use state::StateFlag;
pub(crate) use stuck::StuckFlags;
pub(crate) use values::{Listed, per_broker};
pub(crate) use values::{positive_duration, quoted};
pub(crate) use webhook::WebhookFlag;

#[derive(Debug, Clone, Copy, clap::Args)]
pub(crate) struct ViewFlags {
    /// Print one JSON object instead of text
    #[arg(long)]
    pub json: bool,
    /// Show long lists in full
    #[arg(long)]
    pub all: bool,
}
