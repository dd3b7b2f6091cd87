//! What the docs show of the example cluster is what the program prints.

use std::fs;
use std::os::unix::fs::symlink;

use anyhow::Result;
use ballast_tests::manual::{Page, root};
use ballast_tests::{Program, Run};

use crate::assert_none;

const EXAMPLE: &str = "deploy/example-snapshot.json";

/// Stands for any number of lines.
const GAP: &str = "...";

#[test]
fn every_console_block_on_the_example_shows_what_is_printed() -> Result<()> {
    let (mut faults, mut compared) = (Vec::new(), 0);
    for page in Page::all()? {
        for block in page.blocks.iter().filter(|block| block.language == "console" && block.text.contains(EXAMPLE)) {
            let folder = tempfile::tempdir()?;
            symlink(root().join("deploy"), folder.path().join("deploy"))?;
            for step in block.steps() {
                let words = shlex::split(&step.command).unwrap_or_default();
                assert_eq!(words.first().map(String::as_str), Some("ballast"), "{}: {}", page.path, step.command);
                let mut command = Program::Ballast.command()?;
                command.args(&words[1..]).current_dir(&folder).env("STATE_DIRECTORY", folder.path());
                let ran = command.env_remove("COLUMNS").env("NO_COLOR", "1").finish()?;
                let printed = format!("{}{}", ran.stderr, ran.stdout);
                if !shows(&step.output, &printed.lines().collect::<Vec<_>>()) {
                    faults.push(format!("{}: `{}` now prints:\n{printed}", page.path, step.command));
                }
                compared += 1;
            }
        }
    }
    assert_none(&faults);
    assert!(compared > 0);
    Ok(())
}

#[test]
fn every_toml_block_is_a_configuration_that_loads() -> Result<()> {
    let (file, mut loaded) = (tempfile::NamedTempFile::new()?, 0);
    for block in Page::all()?.iter().flat_map(|page| &page.blocks).filter(|block| block.language == "toml") {
        fs::write(&file, &block.text)?;
        let mut status = Program::Ballast.command()?;
        status.args(["status", "--snapshot", EXAMPLE, "--config"]).arg(file.path()).current_dir(root()).succeed()?;
        loaded += 1;
    }
    assert!(loaded > 0);
    Ok(())
}

fn shows(shown: &[String], printed: &[&str]) -> bool {
    match shown.split_first() {
        None => printed.is_empty(),
        Some((line, rest)) if line == GAP => (0..=printed.len()).any(|skipped| shows(rest, &printed[skipped..])),
        Some((line, rest)) => printed.first() == Some(&line.as_str()) && shows(rest, &printed[1..]),
    }
}

#[test]
fn only_a_gap_stands_for_lines_that_are_not_shown() {
    let fits = |shown: &str| shows(&shown.split(' ').map(str::to_owned).collect::<Vec<_>>(), &["a", "b", "c"]);
    assert!(fits("a b c") && fits("a ...") && fits("... b ...") && fits("a ... b c"));
    assert!(!fits("a b") && !fits("a c") && !fits("... c ... a") && !fits("a b c d"));
}
