//! Which flags can be configured, and which values they accept. All of it is asked of the flags themselves.

use std::error::Error as _;
use std::ffi::OsStr;

use clap::error::ContextKind;
use clap::{Arg, ArgAction, Command};

use super::error::Fault;

/// Their flags are the keys, since whatever is worth keeping in a file is a setting of a pass.
const UNATTENDED: [&str; 2] = ["run", "serve"];
pub(super) const CONSENT: [&str; 3] = ["yes", "force", "allow-deleting-data"];
const FOR_ONE_COMMAND: [&str; 4] = ["config", "dry-run", "help", "json"];

pub(super) struct Keys<'a> {
    root: &'a Command,
}

pub(super) enum Shape {
    Switch,
    One,
    List,
}

impl<'a> Keys<'a> {
    pub(super) fn of(root: &'a Command) -> Self {
        Self { root }
    }

    fn commands(&self) -> impl Iterator<Item = &'a Command> {
        UNATTENDED.iter().filter_map(|name| self.root.find_subcommand(name))
    }

    pub(super) fn all(&self) -> std::collections::BTreeMap<&'a str, &'a Arg> {
        let flags = self.commands().flat_map(Command::get_arguments).filter(|flag| !flag.is_hide_set());
        let named = flags.filter_map(|flag| Some((flag.get_long()?, flag)));
        named.filter(|(key, _)| !CONSENT.contains(key) && !FOR_ONE_COMMAND.contains(key)).collect()
    }

    pub(super) fn find(&self, key: &str) -> Result<&'a Arg, Fault> {
        let all = self.all();
        if let Some(flag) = all.get(key) {
            return Ok(flag);
        }
        let spelled = key.trim_start_matches('-').replace('_', "-").to_lowercase();
        if CONSENT.contains(&spelled.as_str()) {
            return Err(Fault::Consent { key: key.to_owned(), spelled });
        }
        if !all.contains_key(spelled.as_str()) && has_flag(self.root, &spelled) {
            return Err(Fault::ForOneCommand { key: key.to_owned(), spelled });
        }
        Err(match ballast_help::likeliest(&spelled, all.into_keys()) {
            Some(known) => Fault::Mistyped { key: key.to_owned(), known: known.to_string() },
            None => Fault::Unknown { key: key.to_owned() },
        })
    }

    pub(super) fn conflict(&self, one: &str, other: &str) -> bool {
        self.commands()
            .any(|command| flag(command, one).zip(flag(command, other)).is_some_and(|(a, b)| conflict(command, a, b)))
    }
}

pub(super) fn flag<'a>(command: &'a Command, key: &str) -> Option<&'a Arg> {
    command.get_arguments().find(|flag| flag.get_long() == Some(key))
}

fn has_flag(command: &Command, key: &str) -> bool {
    flag(command, key).is_some() || command.get_subcommands().any(|command| has_flag(command, key))
}

/// Clap records a conflict on only the side that declares it.
pub(super) fn conflict(command: &Command, one: &Arg, other: &Arg) -> bool {
    command.get_arg_conflicts_with(one).contains(&other) || command.get_arg_conflicts_with(other).contains(&one)
}

pub(super) fn shape(flag: &Arg) -> Shape {
    match flag.get_action() {
        ArgAction::Append => Shape::List,
        action if action.takes_values() => Shape::One,
        _ => Shape::Switch,
    }
}

pub(super) fn is_path(flag: &Arg) -> bool {
    flag.get_value_parser().type_id() == clap::value_parser!(std::path::PathBuf).type_id()
}

/// Runs the flag's own parser.
pub(super) fn check(flag: &Arg, value: &OsStr) -> Result<(), Fault> {
    if value.is_empty() {
        return Err(Fault::Empty);
    }
    let alone =
        Arg::new("value").value_parser(flag.get_value_parser().clone()).value_delimiter(flag.get_value_delimiter());
    let parsed = Command::new("ballast").arg(alone).try_get_matches_from(["ballast".as_ref(), "--".as_ref(), value]);
    parsed.map(drop).map_err(|error| match (error.source(), error.get(ContextKind::ValidValue)) {
        (Some(cause), _) => Fault::Refused(cause.to_string()),
        (None, Some(choices)) => Fault::NoChoice { value: value.to_owned(), choices: choices.to_string() },
        (None, None) => Fault::Invalid { value: value.to_owned() },
    })
}
