//! Turns the command line into a command. A flag means the same before and after the command's words.

use std::error::Error as _;
use std::ffi::OsString;

use ballast_formats::text::printable;
use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, Parser};

use crate::commands::Command;
use crate::exit::Exit;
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

/// Exits on `--help`, `--version` and bad usage.
pub(crate) fn parse(words: Vec<OsString>) -> Command {
    match Arguments::try_parse_from(command_first(words, &Arguments::command())) {
        Ok(arguments) => arguments.command,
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
