//! Turns the command line into a command. A flag means the same before and after the command's words.

use std::ffi::OsString;
use std::path::PathBuf;

use ballast_help::or_exit;
use ballast_model::Options;
use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::Command;
use crate::config::Config;
use crate::exit::Result;
use crate::flags::OptionFlags;
use crate::help;

/// Measures a Kafka cluster's disks, plans the least copying that evens them out, and carries it out safely
#[derive(Parser)]
#[command(name = "ballast", version, after_help = help::overview(), mut_subcommands = help::arranged, max_term_width = 120)]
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

/// Every command and flag, still open to changes.
pub(crate) fn unbuilt_grammar() -> clap::Command {
    Arguments::command()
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
    // A shell loads its completions at every start, whatever state the configuration is in.
    if matches.subcommand_name().is_some_and(ballast_help::Describe::has_subcommand) {
        return Ok(or_exit(Arguments::try_parse_from(&words)).command);
    }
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
    let mut command = or_exit(Arguments::try_parse_from(&words)).command;
    let for_foreign_plans = || options(config.flags_for_foreign_plans(&PlanOptions::command()));
    // What is wrong with them is for a command that plans to say: `status` must still show the disks.
    let configured = || options(config.flags_for_a_rebalance(&PlanOptions::command())).unwrap_or_default();
    match &mut command {
        Command::Apply(apply) => apply.defaults = for_foreign_plans()?,
        Command::Check(check) => check.defaults = for_foreign_plans()?,
        Command::Report(report) => (report.defaults, report.survey.configured) = (for_foreign_plans()?, configured()),
        Command::Status(status) => status.survey.configured = configured(),
        Command::Capacity(capacity) => capacity.configured = configured(),
        Command::Plan(plan) => plan.set_configured(configured()),
        _ => {}
    }
    Ok(command)
}

fn options(flags: Vec<OsString>) -> Result<Options> {
    let words = std::iter::once("ballast".into()).chain(flags);
    or_exit(PlanOptions::try_parse_from(words)).flags.over(Options::default())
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
