//! The groups of flags that commands share, and what each resolves into.

mod connection;
mod options;
mod source;

pub(crate) use options::{GoalFlags, OptionFlags};
pub(crate) use source::Source;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct ViewFlags {
    /// Print one JSON object instead of text
    #[arg(long)]
    pub json: bool,

    /// Show long lists in full
    #[arg(long)]
    pub all: bool,
}

/// A flag's whole number, with an error that says what to write.
pub(crate) fn count(input: &str) -> Result<usize, String> {
    input.trim().parse().map_err(|_| format!("{input:?} is not a count; write a whole number, such as 10"))
}

pub(crate) fn broker_id(input: &str) -> Result<ballast_model::BrokerId, String> {
    let id = input.parse().ok().filter(|id: &ballast_model::BrokerId| id.0 >= 0);
    id.ok_or_else(|| format!("{input:?} is not a broker id; write its number, such as 3"))
}
