//! Ends the process on a usage error, without letting a typed word act on the terminal.

use ballast_formats::text::printable;
use clap::Error;
use clap::error::{ContextKind, ContextValue};

/// Also for `--help` and `--version`, which clap reports as errors.
pub fn or_exit<T>(parsed: Result<T, Error>) -> T {
    parsed.unwrap_or_else(|error| escaped(error).exit())
}

fn escaped(mut error: Error) -> Error {
    let escape = |(kind, value): (ContextKind, &ContextValue)| match value {
        ContextValue::String(text) => Some((kind, ContextValue::String(printable(text).into_owned()))),
        _ => None,
    };
    for (kind, value) in error.context().filter_map(escape).collect::<Vec<_>>() {
        error.insert(kind, value);
    }
    // These tips repeat the word too. Those that name a similar flag or command stay.
    error.remove(ContextKind::Suggested);
    error
}
