use std::collections::BTreeSet;

use super::*;
use crate::arguments::grammar;

const SHIPPED: &str = include_str!("../../../../deploy/ballast.toml");

fn settings(text: &str) -> Vec<Setting> {
    file::parse(text, Path::new("/etc/b/b.toml"), &Keys::of(&grammar())).unwrap()
}

/// The flags that the file adds to the line, which must parse with them.
fn added(text: &str, name: &str, rest: &str) -> String {
    let root = grammar();
    let words: Vec<OsString> = format!("ballast {name} {rest}").split_whitespace().map(Into::into).collect();
    let matches = root.clone().try_get_matches_from(&words).unwrap();
    let (command, line) = name.split(' ').fold((&root, &matches), |(command, line), word| {
        (command.find_subcommand(word).unwrap(), line.subcommand_matches(word).unwrap())
    });
    let flags = Config(settings(text)).flags_for(name, command, line);
    root.clone().try_get_matches_from(words.iter().chain(&flags)).unwrap();
    flags.join(" ".as_ref()).into_string().unwrap()
}

fn shipped_with_every_key() -> String {
    let is_key = |line: &&str| line.starts_with(|first: char| first.is_ascii_lowercase());
    SHIPPED.lines().map(|line| line.strip_prefix('#').filter(is_key).unwrap_or(line)).collect::<Vec<_>>().join("\n")
}

#[test]
fn the_shipped_file_names_the_state_dir_and_neither_applies_nor_cuts() {
    assert_eq!(added(SHIPPED, "serve", ""), "--state-dir=/var/lib/ballast");
    assert_eq!(added(SHIPPED, "cancel", ""), "--state-dir=/var/lib/ballast");
}

/// A new flag of `run` or `serve` belongs in deploy/ballast.toml, or in one of the lists in keys.rs.
#[test]
fn the_shipped_file_has_a_valid_line_for_every_key() {
    let shown = settings(&shipped_with_every_key());
    let shown: BTreeSet<&str> = shown.iter().map(|setting| setting.key.as_str()).collect();
    assert_eq!(shown, Keys::of(&grammar()).all().into_keys().collect());
}

#[test]
fn every_command_takes_the_file() {
    let root = grammar();
    let needs_no_settings = ["help", "completions", "man-pages"];
    let commands = root.get_subcommands().filter(|command| !needs_no_settings.contains(&command.get_name()));
    for command in commands.flat_map(|command| command.get_subcommands().chain([command])) {
        assert!(keys::flag(command, "config").is_some(), "{command}");
    }
}

#[test]
fn a_plan_and_a_run_keep_their_own_settings() {
    let text = "throttle = '9MB/s'\nhard-limit = 99\nmove-leaders = true\nagents = 'off'\npatience = '1m'";
    assert_eq!(added(text, "apply", "p.json"), "--agents=off --patience=1m");
    assert_eq!(added(text, "check", "p.json"), "--agents=off");
    assert_eq!(added(text, "resume", ""), "");
    assert_eq!(added(text, "cancel", ""), "");
}

#[test]
fn only_a_rebalance_has_the_budget_and_no_job_gets_a_flag_that_it_refuses() {
    let text = "max-bytes = '1GB'\nmax-used = 70\nexclude-topic = 'a'";
    for name in ["plan", "run", "serve"] {
        assert_eq!(added(text, name, ""), "--max-bytes=1GB --max-used=70 --exclude-topic=a");
    }
    assert_eq!(added(text, "plan repair", ""), "--max-used=70 --exclude-topic=a");
    assert_eq!(added(text, "plan drain", "1"), "--max-used=70");
    assert_eq!(added(text, "plan trim", ""), "--exclude-topic=a");
}

#[test]
fn a_setting_yields_to_a_flag_that_excludes_it() {
    assert_eq!(added("apply = true", "run", ""), "--apply");
    assert_eq!(added("apply = true", "run", "--dry-run"), "");
    assert_eq!(added("tolerance = 2.5", "plan", "--max-used 70"), "");
    assert_eq!(added("max-used = 70", "plan", "--tolerance 3"), "");
    assert_eq!(added("same-rack = true", "plan repair", "--racks"), "");
    assert_eq!(added("bootstrap-server = 'k:1'\nagents = 'off'\ncapacity = '1TB'", "status", "--snapshot s"), "");
}

#[test]
fn a_relative_path_starts_at_the_file() {
    let text = "state-dir = 'state'\ncommand-config = '/c'";
    assert_eq!(added(text, "cancel", ""), "--state-dir=/etc/b/state --command-config=/c");
}

#[test]
fn a_pasted_file_reads_the_same_but_a_mistyped_setting_stays_an_error() {
    let read = |text: &str| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        file::read(file.path(), &Keys::of(&grammar())).map(|all| all.into_iter().map(|it| it.key).collect::<Vec<_>>())
    };
    let pasted = "\u{feff}me@k1:~$ cat b.toml\r\n2026-01-02 INFO a=b\r\n\r\napply = true\r\nme@k1:~$ ";
    assert_eq!(read(pasted).unwrap(), ["apply"]);
    assert_eq!(read("```toml\rapply = true\rmax-used = 70\r```").unwrap(), ["apply", "max-used"]);
    for line in ["max-used 70", "max-used: 70", "> max-used 70", "$ max-usd = 70", "[serve] # x", "Our settings"] {
        assert!(
            read(&format!("$ cat b.toml\n{line}\napply = true")).unwrap_err().to_string().contains("line 2"),
            "{line}"
        );
        assert!(read(&format!("apply = true\n{line}\n$")).unwrap_err().to_string().contains("line 2"), "{line}");
    }
}

#[test]
fn the_default_file_is_read_only_if_it_exists_and_nothing_else_is_said() {
    let default = tempfile::NamedTempFile::new().unwrap();
    let default = default.path();
    assert_eq!(choose_file(None, None, default).as_deref(), Some(default));
    assert_eq!(choose_file(None, None, &default.with_extension("absent")), None);
    assert_eq!(choose_file(None, Some("".into()), default), None);
    assert_eq!(choose_file(None, Some("v".into()), default), Some("v".into()));
    assert_eq!(choose_file(Some(Path::new("f")), Some("v".into()), default), Some("f".into()));
}
