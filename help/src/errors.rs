//! Ends the process on a usage error, without letting a typed word act on the terminal, and words errors for `--json`.

use std::io::{self, Write};

use ballast_formats::text::printable;
use clap::Error;
use clap::error::{ContextKind, ContextValue};

/// Also for `--help` and `--version`, which clap reports as errors.
pub fn or_exit<T>(parsed: Result<T, Error>) -> T {
    parsed.unwrap_or_else(|error| {
        let error = escaped(error);
        if error.use_stderr() && wants_json() {
            print_json_error(error.exit_code(), &in_one_line(&error));
            std::process::exit(error.exit_code());
        }
        error.exit()
    })
}

/// It goes by the words alone, since a command line that does not parse needs an answer too.
pub fn wants_json() -> bool {
    std::env::args_os().skip(1).take_while(|word| word != "--").any(|word| word == "--json")
}

/// One line on standard error. If that fails there is nowhere left to say so.
pub fn print_json_error(exit_code: i32, message: &str) {
    let error = serde_json::json!({"version": 1, "error": {"exit_code": exit_code, "message": printable(message)}});
    let _ = io::stderr().write_all(format!("{error}\n").as_bytes());
}

/// The cause and its tips, without the usage and the pointer to the help.
fn in_one_line(error: &Error) -> String {
    let text = error.render().to_string();
    let parts = text.trim_start_matches("error: ").split("\n\n");
    let parts = parts.filter(|part| !part.starts_with("Usage:") && !part.starts_with("For more information"));
    parts.map(|part| part.lines().map(str::trim).collect::<Vec<_>>().join(" ")).collect::<Vec<_>>().join("; ")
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
