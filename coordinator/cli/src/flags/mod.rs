//! The groups of flags that commands share, and what each resolves into.

mod connection;
mod folder;
mod live;
mod options;
mod pace;
mod printed;
mod retention;
mod schedule;
mod source;
mod stuck;

pub(crate) use connection::{Connection, runtime};
pub(crate) use folder::{FolderFlags, quoted};
pub(crate) use live::{LiveFlags, StateFlag};
pub(crate) use options::{GoalFlags, OptionFlags};
pub(crate) use pace::PaceFlags;
pub(crate) use printed::absolute;
pub(crate) use retention::{HistoryFlags, RetentionFlags, history_to_judge, history_to_plan};
pub(crate) use schedule::PassFlags;
pub(crate) use source::{Source, gather, warn_of};
pub(crate) use stuck::{DEFAULT_WATCH, StuckFlags};

#[derive(Debug, Clone, Copy, clap::Args)]
pub(crate) struct ViewFlags {
    /// Print one JSON object instead of text
    #[arg(long)]
    pub json: bool,

    /// Show long lists in full
    #[arg(long)]
    pub all: bool,
}

/// Quoted, for a command that Ballast suggests.
pub(crate) fn shell_words(words: impl IntoIterator<Item = String>) -> String {
    words.into_iter().map(|word| ballast_formats::text::shell_word(&word)).collect::<Vec<_>>().join(" ")
}

/// A flag's whole number, with an error that says what to write.
pub(crate) fn count(input: &str) -> Result<usize, String> {
    input.trim().parse().map_err(|_| format!("{input:?} is not a count; write a whole number, such as 10"))
}

pub(crate) fn positive_count(input: &str) -> Result<usize, String> {
    match count(input)? {
        0 => Err("0 would let nothing move; write 1 or more".to_owned()),
        count => Ok(count),
    }
}

pub(crate) fn positive_duration(input: &str) -> Result<std::time::Duration, String> {
    match ballast_formats::units::parse_duration(input) {
        Ok(time) if time.is_zero() => {
            Err(format!("{input:?} leaves no time to answer; write a longer one, such as 30s"))
        }
        parsed => parsed.map_err(|error| error.to_string()),
    }
}

pub(crate) fn broker_id(input: &str) -> Result<ballast_model::BrokerId, String> {
    ballast_model::BrokerId::parse(input)
        .ok_or_else(|| format!("{input:?} is not a broker id; write its number, such as 3"))
}
