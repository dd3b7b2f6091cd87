//! The `ballast` binary: arguments and wiring only. Decisions live in the other crates.

mod arguments;
mod commands;
mod config;
mod drained;
mod exit;
mod files;
mod flags;
mod help;
mod output;
mod plan_files;
mod terminal;

use std::process::ExitCode;

/// A large cluster is tens of millions of small allocations, which this serves from few, large pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let outcome = arguments::parse(std::env::args_os().collect()).and_then(|command| command.run());
    let exit = outcome.unwrap_or_else(|failure| {
        match ballast_help::wants_json() {
            true => ballast_help::print_json_error(failure.exit as i32, &failure.message),
            false => output::error(&failure.message),
        }
        failure.exit
    });
    ExitCode::from(exit as u8)
}
