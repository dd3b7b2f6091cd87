//! Gives the parser's errors the shape of all others: one line, with the cause and then the cure.

use std::error::Error as _;
use std::ffi::OsString;
use std::io::{self, Write};

use ballast_formats::text::printable;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, Command, Error};

use crate::names::{family, likeliest};

const BAD_USAGE: i32 = 2;
/// Of the commands that do take a flag. A longer list helps nobody.
const MOST_OWNERS: usize = 3;

/// Exits on `--help`, `--version` and bad usage. `words` are the command line, with the command's own words first.
pub fn or_exit<T>(parsed: Result<T, Error>, grammar: impl FnOnce() -> Command, words: &[OsString]) -> T {
    match parsed {
        Ok(parsed) => parsed,
        Err(error) if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            error.exit()
        }
        Err(error) => {
            let mut root = grammar();
            root.build();
            let line = format!("error: {}\n", printable(&Attempt::new(&root, words).explain(&error)));
            // If this fails there is nowhere left to say so.
            let _ = io::stderr().write_all(line.as_bytes());
            std::process::exit(BAD_USAGE)
        }
    }
}

/// The command that someone tried to run.
struct Attempt<'a> {
    root: &'a Command,
    command: &'a Command,
    /// Such as `ballast plan repair`.
    name: String,
}

impl<'a> Attempt<'a> {
    fn new(root: &'a Command, words: &[OsString]) -> Self {
        let mut attempt = Self { root, command: root, name: root.get_name().to_owned() };
        for word in words.iter().skip(1) {
            let Some(command) = attempt.command.find_subcommand(word).filter(|_| word != "help") else { break };
            (attempt.command, attempt.name) = (command, format!("{} {}", attempt.name, command.get_name()));
        }
        attempt
    }

    fn explain(&self, error: &Error) -> String {
        let all = |kind| match error.get(kind) {
            Some(ContextValue::Strings(texts)) => texts.clone(),
            Some(ContextValue::String(text)) => vec![text.clone()],
            _ => Vec::new(),
        };
        let first = |kind| all(kind).into_iter().next().unwrap_or_default();
        let (culprit, value) = (first(ContextKind::InvalidArg), first(ContextKind::InvalidValue));
        let (flag, other) = (bare(&culprit), bare(&first(ContextKind::PriorArg)));
        match (error.kind(), error.source()) {
            (ErrorKind::ValueValidation, Some(cause)) => format!("{flag}: {cause}"),
            (ErrorKind::InvalidValue, _) if value.is_empty() => {
                format!("{flag} needs a value; write {}", plain(&culprit))
            }
            (ErrorKind::InvalidValue, _) => {
                format!("{flag}: {value:?} is not a choice; write one of {}", all(ContextKind::ValidValue).join(", "))
            }
            (ErrorKind::TooManyValues, _) => format!("{flag} has no place for {value:?}; leave that out"),
            (ErrorKind::ArgumentConflict, _) if !flag.is_empty() && flag == other => {
                format!("{flag} is given twice; keep one")
            }
            (ErrorKind::ArgumentConflict, _) if !flag.is_empty() && !other.is_empty() => {
                format!("{flag} and {other} exclude each other; keep one")
            }
            (ErrorKind::MissingRequiredArgument, _) => self.missing(&all(ContextKind::InvalidArg)),
            (ErrorKind::UnknownArgument, _) => self.unknown_word(&culprit),
            (ErrorKind::InvalidSubcommand, _) => self.unknown_command(&first(ContextKind::InvalidSubcommand)),
            _ => {
                let text = error.render().to_string();
                format!("{}; {}", text.lines().next().unwrap_or_default().trim_start_matches("error: "), self.see())
            }
        }
    }

    fn see(&self) -> String {
        format!("see `{} --help`", self.name)
    }

    fn missing(&self, wanted: &[String]) -> String {
        // The parser writes a choice of flags as <--one <A>|--other <B>>.
        let named: Vec<_> = wanted.iter().map(|wanted| plain(wanted).replace("|--", " or --")).collect();
        let only = self.command.get_arguments().find(|argument| wanted == [argument.to_string()]);
        let meaning = only.and_then(Arg::get_help).map(|help| {
            let help = help.to_string();
            let mut letters = help.split(';').next().unwrap_or_default().chars();
            format!(" ({}{})", letters.next().unwrap_or_default().to_lowercase(), letters.as_str())
        });
        format!("`{}` needs {}{}; {}", self.name, named.join(" and "), meaning.unwrap_or_default(), self.see())
    }

    fn unknown_word(&self, word: &str) -> String {
        let name = &self.name;
        match word.strip_prefix('-') {
            None => format!("`{name}` has no place for {word:?}; put its flag before it, or {}", self.see()),
            Some(rest) if rest.starts_with(|first: char| first.is_ascii_digit()) => {
                format!("no value of `{name}` can be negative; {}", self.see())
            }
            Some(rest) => {
                format!("{word} is not a flag of `{name}`; {}", self.instead_of(rest.trim_start_matches('-')))
            }
        }
    }

    /// A flag of another command was no slip of the fingers, so nothing that merely looks like it is suggested.
    fn instead_of(&self, flag: &str) -> String {
        let mut owners = family(self.root.get_name(), self.root);
        owners.retain(|(_, command)| offered_flags(command).any(|known| known == flag));
        let owners: Vec<_> = owners.iter().map(|(name, _)| format!("`{name}`")).collect();
        match (owners.len(), likeliest(flag, offered_flags(self.command))) {
            (0, Some(known)) => format!("did you mean --{known}?"),
            (1..=MOST_OWNERS, _) => format!("it belongs to {}", owners.join(", ")),
            _ => self.see(),
        }
    }

    fn unknown_command(&self, word: &str) -> String {
        let commands = family(&self.name, self.command);
        let meant = likeliest(word, commands.iter().skip(1).map(|(_, command)| command.get_name()));
        let cure = match commands.iter().find(|(_, command)| Some(command.get_name()) == meant) {
            Some((name, _)) => format!("did you mean `{name}`?"),
            None => self.see(),
        };
        format!("{word:?} is not a command of `{}`; {cure}", self.name)
    }
}

fn offered_flags(command: &Command) -> impl Iterator<Item = &str> {
    command.get_arguments().filter(|flag| !flag.is_hide_set()).filter_map(Arg::get_long)
}

/// `--log-dir <DIR>...` as a person writes it: `--log-dir DIR`.
fn plain(argument: &str) -> String {
    argument.replace(">...", "").replace(['<', '>'], "")
}

/// The same without its value.
fn bare(argument: &str) -> String {
    plain(argument).split(' ').next().unwrap_or_default().to_owned()
}
