//! The commands and flags that the docs name are the programs' own. No command here gets as far as doing anything.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use ballast_tests::manual::{Block, Page};
use ballast_tests::{Program, Run};

use crate::assert_none;

/// Flags of Kafka's tools that the docs name on their own.
const FOREIGN_FLAGS: [&str; 5] = ["--cancel", "--execute", "--generate", "--verify", "--zookeeper"];

/// `ballast` reads its settings once its command line has parsed, so a bad one stops it just there.
const BAD_SETTING: (&str, &str) = ("BALLAST_HARD_LIMIT", "none");

/// These read no settings.
const UNCONFIGURED: [&str; 2] = ["completions", "man-pages"];

#[test]
fn every_command_line_parses() -> Result<()> {
    // With no address, these reach nothing even if the bad setting no longer stops them.
    assert_eq!(complaint(&["ballast", "status"])?, None);
    assert!(complaint(&["ballast", "apply"])?.is_some());
    assert!(complaint(&["ballast-agent", "scan", "--threads", "many"])?.is_some());

    let (mut faults, mut parsed) = (Vec::new(), 0);
    for page in Page::all()? {
        for step in page.blocks.iter().flat_map(Block::steps) {
            let words = shlex::split(&step.command).with_context(|| format!("{}: {}", page.path, step.command))?;
            for line in our_commands(&words.iter().map(String::as_str).collect::<Vec<_>>()) {
                faults.extend(complaint(line)?.map(|said| format!("{}: `{}`\n{said}", page.path, step.command)));
                parsed += 1;
            }
        }
    }
    assert_none(&faults);
    assert!(parsed > 0);
    Ok(())
}

#[test]
fn every_command_and_flag_in_the_text_exists() -> Result<()> {
    let mut helps = BTreeMap::new();
    for program in ["ballast", "ballast-agent"] {
        read_helps(vec![program.to_owned()], &mut helps)?;
    }
    let mut faults = Vec::new();
    for page in Page::all()? {
        for span in &page.spans {
            let missing = unknown_words(&span.text, &helps)?;
            faults.extend(missing.iter().map(|word| format!("{}: `{}`: there is no {word}", page.path, span.text)));
        }
    }
    assert_none(&faults);
    for wrong in ["--no-such-flag 1", "ballast rebalance", "ballast status --yes", "plan drain 1 --racks"] {
        assert_eq!(unknown_words(wrong, &helps)?.len(), 1, "{wrong}");
    }
    Ok(())
}

fn program(word: &str) -> Option<Program> {
    match word.rsplit('/').next() {
        Some("ballast") => Some(Program::Ballast),
        Some("ballast-agent") => Some(Program::Agent),
        _ => None,
    }
}

/// The parts of a line that start one of the two programs, without `sudo`, variables and redirections.
fn our_commands<'a>(words: &'a [&'a str]) -> Vec<&'a [&'a str]> {
    let bare = |mut part: &'a [&'a str]| loop {
        part = match part {
            ["sudo", "-u", _, rest @ ..] | ["sudo", rest @ ..] => rest,
            [variable, rest @ ..] if variable.contains('=') => rest,
            _ => return part,
        }
    };
    let parts = words.split(|word| ["|", "&&", "||", ";", "&"].contains(word) || word.contains('>'));
    parts.map(bare).filter(|part| part.len() > 1 && program(part[0]).is_some()).collect()
}

/// What the program says against a whole command line. What reads no settings is stopped by a last `--help`.
fn complaint(line: &[&str]) -> Result<Option<String>> {
    let program = program(line[0]).context("not one of our programs")?;
    let mut command = program.command()?;
    command.args(&line[1..]);
    match program {
        Program::Ballast if !UNCONFIGURED.contains(&line[1]) => command.env(BAD_SETTING.0, BAD_SETTING.1),
        _ => command.arg("--help"),
    };
    let said = command.finish()?.stderr;
    Ok((!said.is_empty() && !said.contains(BAD_SETTING.0)).then_some(said))
}

/// The flags in each command's help, by the command's words.
type Helps = BTreeMap<Vec<String>, BTreeSet<String>>;

/// Empty if there is no such command.
fn help(words: &[String]) -> Result<String> {
    let program = program(&words[0]).context("not one of our programs")?;
    Ok(program.command()?.args(&words[1..]).arg("--help").finish()?.stdout)
}

fn read_helps(words: Vec<String>, helps: &mut Helps) -> Result<()> {
    let text = help(&words)?;
    let list = text.lines().skip_while(|line| *line != "Commands:").take_while(|line| !line.is_empty());
    let listed = list.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    for name in listed.filter(|name| is_name(name) && *name != "help") {
        read_helps([&words[..], &[name.to_owned()]].concat(), helps)?;
    }
    let defined = text.lines().map(str::trim_start).filter(|line| line.starts_with('-'));
    helps.insert(words, defined.filter_map(|line| flags(line).next()).map(str::to_owned).collect());
    Ok(())
}

fn is_name(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_lowercase())
        && word.chars().all(|it| it.is_ascii_lowercase() || it == '-')
}

fn flags(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '-');
    words.filter(|word| word.strip_prefix("--").is_some_and(is_name))
}

/// A span may be a flag alone, or a command with or without its program. Another program's line is not ours to judge.
fn unknown_words(span: &str, helps: &Helps) -> Result<Vec<String>> {
    let names: Vec<String> = span.split(' ').take_while(|word| is_name(word)).map(str::to_owned).collect();
    let known: Vec<&str> = if span.starts_with("--") {
        helps.values().flatten().map(String::as_str).chain(FOREIGN_FLAGS).collect()
    } else if let [first, second, ..] = &names[..]
        && program(first).is_some()
        && !helps.contains_key(&names[..2])
    {
        // It may be one that the help does not list.
        return Ok(if help(&names[..2])?.is_empty() { vec![second.clone()] } else { Vec::new() });
    } else {
        let starts_it = |words: &[String]| !words.is_empty() && names.starts_with(words);
        let meant = helps.iter().filter(|(words, _)| starts_it(words) || starts_it(&words[1..]));
        let Some(longest) = meant.clone().map(|(words, _)| words.len()).max() else { return Ok(Vec::new()) };
        meant.filter(|(words, _)| words.len() == longest).flat_map(|(_, flags)| flags).map(String::as_str).collect()
    };
    Ok(flags(span).filter(|flag| !known.contains(flag)).map(str::to_owned).collect())
}
