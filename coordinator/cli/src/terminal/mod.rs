//! What a person at a terminal has of a run: its prompt, its bars, Ctrl-C and its summary.

mod bars;
pub(crate) mod signals;

use std::io::{self, IsTerminal};

use ballast_render::{CommandFlags, RunSummary};
use ballast_runner::{Operator, Screen};

use crate::exit::{Failure, Result};
use crate::output;

pub(crate) fn screen() -> ballast_runner::Result<Screen> {
    Screen::open("Ctrl-C backs out", bars::draw)
}

/// From now on a signal asks the run to stop, and no longer ends the process.
pub(crate) fn operator(flags: &CommandFlags) -> ballast_runner::Result<Operator<'static>> {
    let screen = screen()?;
    let stop = signals::for_a_command(screen.handle(), flags)?;
    Ok(Operator { screen, stop, commands: Vec::new(), other_work: None })
}

/// Anything but a yes is a no.
pub(crate) fn confirm(question: &str, otherwise: &str) -> Result<bool> {
    if !io::stdin().is_terminal() {
        return Err(Failure::bad_input(format!(
            "there is no terminal to ask on; give --yes to go ahead, or {otherwise}"
        )));
    }
    output::aside(&format!("\n{question} [y/N] "));
    let mut line = String::new();
    Ok(io::stdin().read_line(&mut line).is_ok() && matches!(&*line.trim().to_lowercase(), "y" | "yes"))
}

/// The run has happened, so a terminal that has gone away does not change the exit status.
pub(crate) fn show(summary: &RunSummary, as_json: bool, all: bool) {
    let shown = if as_json { output::json(summary) } else { output::text(&summary.text(output::style(all))) };
    if let Err(failure) = shown {
        output::warning(&failure.message);
    }
}
