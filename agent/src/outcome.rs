//! How the program ends, and what it says on standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::OnceLock;

use ballast_formats::text::printable;
use ballast_telemetry::LogFormat;

/// Set by `serve`. A person reads what `scan` says, so that stays plain.
static LOG: OnceLock<LogFormat> = OnceLock::new();

pub(crate) enum Exit {
    Done,
    /// Something could not be read, and the output says what.
    Partial,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    BadInput(String),
    Failed(String),
}

impl Failure {
    pub(crate) fn bad_input(message: impl Display) -> Self {
        Self::BadInput(message.to_string())
    }

    pub(crate) fn cannot_start(cause: io::Error) -> Self {
        Self::Failed(format!("cannot start: {cause}; check the limits on threads and open files"))
    }
}

pub(crate) fn exit_code(result: Result<Exit, Failure>) -> ExitCode {
    let (code, message) = match result {
        Ok(Exit::Done) => return ExitCode::SUCCESS,
        Ok(Exit::Partial) => return ExitCode::from(3),
        Err(Failure::Failed(message)) => (1, message),
        Err(Failure::BadInput(message)) => (2, message),
    };
    match LOG.get() {
        Some(LogFormat::Json) => tracing::error!("{}", printable(&message)),
        _ if ballast_help::wants_json() => ballast_help::print_json_error(code.into(), &message),
        _ => say(format_args!("error: {message}")),
    }
    ExitCode::from(code)
}

pub(crate) fn start_log(format: LogFormat) {
    LOG.get_or_init(|| format).install();
}

pub(crate) fn warn(message: impl Display) {
    match LOG.get() {
        Some(_) => tracing::warn!("{}", printable(&message.to_string())),
        None => say(format_args!("warning: {message}")),
    }
}

/// Unlike `eprintln!`, this survives a closed standard error, and writes the line in one piece.
fn say(message: impl Display) {
    let _ = io::stderr().write_all(format!("{}\n", printable(&message.to_string())).as_bytes());
}
