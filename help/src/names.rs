//! Looks names up among a program's commands and flags.

use clap::Command;

/// Of Jaro and Winkler's similarity. Below it, a suggestion is a wild guess.
const LEAST_LIKENESS: f64 = 0.8;

/// The name that a mistyped one was probably meant to be.
pub fn likeliest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = known.into_iter().map(|known| (strsim::jaro_winkler(typed, known), known));
    likeness.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|best| best.0 >= LEAST_LIKENESS).map(|best| best.1)
}

/// A command and all that are offered below it, each with the words that call it.
pub(crate) fn family<'a>(words: &str, command: &'a Command) -> Vec<(String, &'a Command)> {
    let offered = command.get_subcommands().filter(|inner| inner.get_name() != "help" && !inner.is_hide_set());
    let below = offered.flat_map(|inner| family(&format!("{words} {}", inner.get_name()), inner));
    std::iter::once((words.to_owned(), command)).chain(below).collect()
}
