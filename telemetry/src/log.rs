//! The log, which goes to standard error.

use std::io;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

impl LogFormat {
    pub fn install(self) {
        let log = tracing_subscriber::fmt().with_writer(io::stderr).with_target(false).log_internal_errors(false);
        // It fails only if a log is installed already.
        let _ = match self {
            Self::Text => log.try_init(),
            Self::Json => log.json().flatten_event(true).try_init(),
        };
    }
}
