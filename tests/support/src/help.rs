//! The rules that every command's help keeps. Each program's tests hold its whole grammar to them.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, Command};

use ballast_help::Group;

/// One for each kind of value. Choices are spelled out in lower case instead, as in `text|json` and `ADDRESS|off`.
const VALUE_NAMES: &[&str] = &[
    "ADDRESS",
    "DIR",
    "DURATION",
    "FILE",
    "GLOB",
    "HOST:PORT",
    "ID",
    "ID,...",
    "KAFKA=LOCAL",
    "N",
    "NAME",
    "ID[:LOG_DIR]",
    "PERCENT",
    "POINTS",
    "RACK:SIZE",
    "RATE",
    "SIZE",
    "TEXT",
    "[DAYS] [HH:MM-HH:MM]",
];
/// Help is wrapped at this width when it goes to no terminal, and a wrapped example cannot be pasted.
const WIDEST_EXAMPLE: usize = 100;

/// Every breach, in words.
pub fn help_faults(mut root: Command, groups: &[Group<'_>]) -> Vec<String> {
    root.build();
    let (mut faults, mut value_names) = (Vec::new(), BTreeMap::new());
    let commands = family(root.get_name(), &root);
    for (name, command) in &commands {
        let mut found = example_faults(&root, name, command);
        found.extend(wording_fault(command.get_about()).map(|fault| format!("its summary {fault}")));
        for flag in command.get_arguments().filter(|flag| !flag.is_hide_set()) {
            found.extend(wording_fault(flag.get_help()).map(|fault| format!("the help of {flag} {fault}")));
            let (Some(long), Some(value)) = (flag.get_long(), value_name(flag)) else { continue };
            if !suits(flag, value) {
                found.push(format!("{flag} has a value name that is not the one for its kind"));
            }
            if *value_names.entry(long).or_insert(value) != value {
                found.push(format!("{flag} has another value name elsewhere"));
            }
        }
        faults.extend(found.into_iter().map(|fault| format!("{name}: {fault}")));
    }
    let grouped = groups.iter().flat_map(|(_, names)| *names);
    let exists = |long| commands.iter().flat_map(|(_, it)| it.get_arguments()).any(|it| it.get_long() == Some(long));
    faults.extend(grouped.filter(|long| !exists(**long)).map(|long| format!("no command has the grouped --{long}")));
    faults
}

/// A command and all that are offered below it, each with the words that call it.
fn family<'a>(words: &str, command: &'a Command) -> Vec<(String, &'a Command)> {
    let offered = command.get_subcommands().filter(|inner| inner.get_name() != "help" && !inner.is_hide_set());
    let below = offered.flat_map(|inner| family(&format!("{words} {}", inner.get_name()), inner));
    std::iter::once((words.to_owned(), command)).chain(below).collect()
}

fn value_name(flag: &Arg) -> Option<&str> {
    Some(flag.get_value_names().filter(|_| flag.get_action().takes_values())?.first()?.as_str())
}

fn suits(flag: &Arg, value_name: &str) -> bool {
    let kind = flag.get_value_parser().type_id();
    let is_known = |name: &str| VALUE_NAMES.contains(&name) || name.chars().all(|letter| letter.is_ascii_lowercase());
    match value_name {
        name if kind == TypeId::of::<PathBuf>() => ["FILE", "DIR"].contains(&name),
        name if kind == TypeId::of::<Duration>() => name == "DURATION",
        name => name.trim_start_matches("[ID=]").split('|').all(is_known),
    }
}

fn wording_fault(text: Option<&impl ToString>) -> Option<&'static str> {
    let Some(text) = text.map(ToString::to_string) else { return Some("is missing") };
    let (words, default) = text.split_once(" [default: ").unwrap_or((&text, "]"));
    if !words.starts_with(char::is_uppercase) || words.ends_with('.') || words.contains(". ") {
        return Some("is not one sentence with a capital and no full stop");
    }
    (!default.ends_with(']') || words.contains("efault:") || words.contains("by default"))
        .then_some("does not end with its [default: VALUE]")
}

fn example_faults(root: &Command, name: &str, command: &Command) -> Vec<String> {
    let footer = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let Some((_, examples)) = footer.split_once("Examples:\n") else { return vec!["it has no example".to_owned()] };
    let fault = |line: &str| {
        let words = line.split_whitespace().take_while(|word| ![">", "|"].contains(word));
        let fault = match root.clone().try_get_matches_from(words.map(|word| word.trim_matches('\''))) {
            Err(error) => format!("does not parse: {error}"),
            Ok(_) if !line.trim_start().starts_with(name) => "is of another command".to_owned(),
            Ok(_) => return None,
        };
        Some(format!("the example `{}` {fault}", line.trim()))
    };
    let too_wide =
        examples.lines().filter(|line| line.len() > WIDEST_EXAMPLE).map(|line| format!("{line:?} is too wide"));
    examples.replace("\\\n", "").lines().filter_map(fault).chain(too_wide).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use ballast_help::footer;

    #[test]
    fn each_kind_of_breach_is_found() {
        let wait = |value_name| Arg::new("wait").long("wait").value_name(value_name);
        let one = Command::new("one").about("One").arg(wait("TIME").help("Wait. By default: 5s"));
        let root = Command::new("b").about("B").after_help(footer(&["b --absent"], &[])).arg(wait("N")).subcommand(one);
        let found = help_faults(root, &[("Group", &["gone"])]).join("\n");
        for fault in ["not parse", "is missing", "no example", "one sentence", "its kind", "elsewhere", "--gone"] {
            assert!(found.contains(fault), "{fault}: {found}");
        }
    }
}
