//! Turns the command line into a command. A flag means the same before and after the command's words.

use std::error::Error as _;
use std::ffi::OsString;
use std::path::PathBuf;

use ballast_formats::text::printable;
use ballast_model::Options;
use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, Parser};

use crate::commands::Command;
use crate::config::Config;
use crate::exit::{Exit, Result};
use crate::flags::OptionFlags;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  ballast status --bootstrap-server kafka-1:9092
  ballast plan --bootstrap-server kafka-1:9092 -o plan.json
  ballast apply plan.json --bootstrap-server kafka-1:9092
  ballast cancel --bootstrap-server kafka-1:9092

Exit status: 0 done, 1 failed, 2 bad usage or input, 3 done in part, 4 still running,
5 a rule is broken or the placement is not the plan's";

/// Measures a Kafka cluster's disks, plans the least copying that evens them out, and carries it out safely
#[derive(Parser)]
#[command(name = "ballast", version, after_help = EXAMPLES, max_term_width = 120)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

/// The flags that a plan would store, alone.
#[derive(Parser)]
struct PlanOptions {
    #[command(flatten)]
    flags: OptionFlags,
}

/// Every command and flag, ready to be looked through.
pub(crate) fn grammar() -> clap::Command {
    let mut root = Arguments::command();
    root.build();
    root
}

/// Parses twice: to learn what is given, and then with what is configured. Exits on `--help`, `--version` and bad usage.
pub(crate) fn parse(words: Vec<OsString>) -> Result<Command> {
    let root = grammar();
    let mut words = command_first(words, &root);
    let matches = or_exit(Arguments::command().try_get_matches_from(&words));
    let (mut names, mut leaf, mut line) = (Vec::new(), &root, &matches);
    while let Some((name, inner)) = line.subcommand()
        && let Some(subcommand) = leaf.find_subcommand(name)
    {
        names.push(name);
        (leaf, line) = (subcommand, inner);
    }
    let config = Config::load(&root, line.try_get_one::<PathBuf>("config").ok().flatten().map(PathBuf::as_path))?;
    let after_names = 1 + names.len();
    words.splice(after_names..after_names, config.flags_for(&names.join(" "), leaf, line));
    let mut command = or_exit(Arguments::try_parse_from(words)).command;
    match &mut command {
        Command::Apply(apply) => apply.defaults = options_for_foreign_plans(&config)?,
        Command::Check(check) => check.defaults = options_for_foreign_plans(&config)?,
        _ => {}
    }
    Ok(command)
}

fn options_for_foreign_plans(config: &Config) -> Result<Options> {
    let words = std::iter::once("ballast".into()).chain(config.flags_for_foreign_plans(&PlanOptions::command()));
    or_exit(PlanOptions::try_parse_from(words)).flags.over(Options::default())
}

fn or_exit<T>(parsed: std::result::Result<T, clap::Error>) -> T {
    match parsed {
        Ok(parsed) => parsed,
        Err(error) if !error.use_stderr() => error.exit(),
        Err(error) => {
            output::aside(&explain(&error));
            std::process::exit(Exit::BadInput as i32)
        }
    }
}

fn explain(error: &clap::Error) -> String {
    if let (ErrorKind::ValueValidation, Some(flag), Some(cause)) =
        (error.kind(), error.get(ContextKind::InvalidArg), error.source())
    {
        let flag = flag.to_string();
        let flag = flag.split(' ').next().unwrap_or_default();
        return format!("error: {flag}: {}\n", printable(&cause.to_string()));
    }
    error.render().to_string().lines().map(|line| format!("{}\n", printable(line))).collect()
}

/// Moves the command's words to the front. Clap's global flags would not do: of a flag that is repeated on both
/// sides of a word they keep one side, and an `--exclude-broker` must never be dropped.
fn command_first(mut words: Vec<OsString>, root: &clap::Command) -> Vec<OsString> {
    let (mut command, mut placed, mut position) = (root, 1, 1);
    while let Some(word) = words.get(position).map(|word| word.to_string_lossy()) {
        if let Some(subcommand) = command.find_subcommand(word.as_ref()) {
            words[placed..=position].rotate_right(1);
            (command, placed, position) = (subcommand, placed + 1, position + 1);
        } else if word.starts_with('-') && word != "--" {
            position += if takes_value(root, &word) { 2 } else { 1 };
        } else {
            break;
        }
    }
    words
}

fn takes_value(command: &clap::Command, flag: &str) -> bool {
    let is_named = |argument: &&clap::Arg| {
        argument.get_long().is_some_and(|long| flag == format!("--{long}"))
            || argument.get_short().is_some_and(|short| flag == format!("-{short}"))
    };
    command.get_arguments().filter(is_named).any(|argument| argument.get_action().takes_values())
        || command.get_subcommands().any(|subcommand| takes_value(subcommand, flag))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reordered(line: &str) -> String {
        let words = command_first(line.split(' ').map(OsString::from).collect(), &Arguments::command());
        words.join(" ".as_ref()).into_string().unwrap()
    }

    #[test]
    fn the_flags_are_well_formed() {
        Arguments::command().debug_assert();
    }

    #[test]
    fn command_words_move_ahead_of_flags() {
        assert_eq!(reordered("b --json plan -o f move t-1 --from 1"), "b plan move --json -o f t-1 --from 1");
        assert_eq!(reordered("b --snapshot=f status"), "b status --snapshot=f");
    }

    #[test]
    fn a_value_that_spells_a_command_stays_a_value() {
        for line in ["b plan --exclude-topic move", "b plan -o move", "b check plan", "b plan -- move"] {
            assert_eq!(reordered(line), line);
        }
        assert_eq!(reordered("b --snapshot plan status"), "b status --snapshot plan");
    }
}
