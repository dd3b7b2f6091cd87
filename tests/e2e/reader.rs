//! Someone who types the commands of the README and the guides into a shell.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};
use ballast_tests::manual::{Block, Page};
use ballast_tests::{Cluster, Run};
use serde_json::json;

use crate::operator::Operator;

/// The broker that the docs name.
const ADDRESS: &str = "kafka-1:9092";

/// Runs the `sh` blocks under a heading, in which each line must be `ballast`'s and succeed. Returns what they print.
///
/// A configuration file says where the agents and the state are, and `--yes` answers the question of `apply`.
pub(crate) fn follow(cluster: &Cluster, operator: &Operator, page: &str, heading: &str) -> Result<String> {
    let blocks = Page::read(page)?.blocks;
    let chosen = blocks.iter().filter(|block| block.heading == heading && block.language == "sh");
    let steps: Vec<_> = chosen.flat_map(Block::steps).collect();
    ensure!(!steps.is_empty(), "{page} has no commands under {heading:?}");

    let path = format!("{}:{}", cluster.install_commands()?.display(), env::var("PATH")?);
    let (folder, mut printed) = (configured_folder(cluster, operator)?, String::new());
    for step in steps {
        ensure!(step.command.starts_with("ballast ") && step.command.contains(ADDRESS), "{page}: {}", step.command);
        let answer = if step.command.starts_with("ballast apply ") { "--yes" } else { "" };
        let line = step.command.replace(ADDRESS, &cluster.bootstrap_server());
        let script = format!("exec {line} --config ballast.toml {answer}");
        printed +=
            &Command::new("sh").args(["-c", &script]).env("PATH", &path).current_dir(&folder).succeed()?.output();
    }
    Ok(printed)
}

fn configured_folder(cluster: &Cluster, operator: &Operator) -> Result<PathBuf> {
    let folder = tempfile::tempdir_in(cluster.scratch())?.keep();
    let agents: Vec<_> = operator.agents.iter().filter_map(|flag| flag.strip_prefix("--agent=")).collect();
    fs::write(
        folder.join("ballast.toml"),
        format!("agent = {}\nstate-dir = {}\n", json!(agents), json!(operator.state_dir)),
    )?;
    Ok(folder)
}
