//! How a command ends.

use std::fmt::Display;

use ballast_render::{CommandFlags, RunSummary};

/// The exit statuses, on which scripts rely.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Done = 0,
    Failed = 1,
    BadInput = 2,
    Partial = 3,
    StillRunning = 4,
    RuleBroken = 5,
}

/// Why a command stopped early. The message is whole: it names the cause, and then the cure.
#[derive(Debug)]
pub(crate) struct Failure {
    pub exit: Exit,
    pub message: String,
}

pub(crate) type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub(crate) fn failed(message: impl Display) -> Self {
        Self { exit: Exit::Failed, message: message.to_string() }
    }

    pub(crate) fn bad_input(message: impl Display) -> Self {
        Self { exit: Exit::BadInput, message: message.to_string() }
    }

    /// Completes every command that it suggests.
    pub(crate) fn with_flags(self, flags: &CommandFlags) -> Self {
        Self { message: flags.complete(&self.message), ..self }
    }

    /// For errors that may be the operator's doing or the cluster's.
    pub(crate) fn either(is_bad_input: bool, message: impl Display) -> Self {
        if is_bad_input { Self::bad_input(message) } else { Self::failed(message) }
    }
}

impl From<ballast_store::Error> for Failure {
    fn from(error: ballast_store::Error) -> Self {
        Self::failed(error)
    }
}

impl From<ballast_runner::Error> for Failure {
    fn from(error: ballast_runner::Error) -> Self {
        Self::either(error.is_bad_input(), error)
    }
}

/// For `apply` and `resume`.
impl From<&RunSummary> for Exit {
    fn from(summary: &RunSummary) -> Self {
        match (summary.has_failed(), summary.is_success()) {
            (true, _) => Self::Failed,
            (false, true) => Self::Done,
            (false, false) => Self::Partial,
        }
    }
}
