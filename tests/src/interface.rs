//! Lists what scripts rely on, one name a line, so that a release's lists can be compared with a later build's.

use std::collections::BTreeSet;
use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::process::{Finished, Run, Running};
use crate::programs::Program;
use crate::wait::PATIENCE;

pub type Names = BTreeSet<String>;

/// Their values come from the cluster or from one run, and not from a list that the docs give.
const OPEN_LABELS: [&str; 2] = ["broker", "log_dir"];

/// Starts `ballast ...` or `ballast-agent ...` in a folder. The line is split at spaces.
pub fn start(folder: &Path, line: &str) -> Result<Running> {
    let mut words = line.split_whitespace();
    let program = if words.next() == Some("ballast-agent") { Program::Agent } else { Program::Ballast };
    program.command()?.args(words).current_dir(folder).env("STATE_DIRECTORY", folder.join("no-state")).start()
}

pub fn run(folder: &Path, line: &str) -> Result<Finished> {
    start(folder, line)?.finish()
}

/// Every flag in a command's help, such as `ballast plan: --max-used VALUE`.
pub fn flags(command: &str) -> Result<Names> {
    let help = run(&std::env::temp_dir(), &format!("{command} --help"))?.exited_with(0)?.stdout;
    let mut flags = Names::new();
    // Wrapped descriptions and examples are indented otherwise.
    for line in help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --")) {
        let usage = line.trim_start().split("  ").next().unwrap_or_default();
        let value = if usage.contains('<') { " VALUE" } else { "" };
        let names = usage.split([' ', ',']).filter(|word| word.starts_with('-'));
        flags.extend(names.map(|name| format!("{command}: {name}{value}")));
    }
    Ok(flags)
}

/// Every key with its type, such as `ballast status: .disks[].broker number`. Any type may take the place of a null.
pub fn json_keys(line: &str, json: &Value) -> Names {
    fn walk(path: &str, value: &Value, keys: &mut Names) {
        let kind = match value {
            Value::Null => return keys.extend([path.to_owned()]),
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Array(items) => {
                items.iter().for_each(|item| walk(&format!("{path}[]"), item, keys));
                "list"
            }
            Value::Object(fields) => {
                fields.iter().for_each(|(key, field)| walk(&format!("{path}.{key}"), field, keys));
                "object"
            }
        };
        keys.insert(format!("{path} {kind}"));
    }
    let command: Vec<_> = line.split(' ').take(2).collect();
    let mut keys = Names::new();
    walk(&format!("{}: ", command.join(" ")), json, &mut keys);
    keys
}

/// Every metric with its type, and every series, such as `ballast_hold{hold="paused"}` and `ballast_broker_up{broker}`.
pub fn metrics(text: &str) -> Names {
    let label = |pair: &str| match pair.split_once('=') {
        Some((name, _)) if OPEN_LABELS.contains(&name) => name.to_owned(),
        _ => pair.to_owned(),
    };
    let series = |line: &str| {
        let (name, labels) = line.split_once('}')?.0.split_once('{')?;
        let labels: Names = labels.split(',').map(label).collect();
        Some(format!("{name}{{{}}}", Vec::from_iter(labels).join(",")))
    };
    let name = |line: &str| match line.strip_prefix("# ") {
        Some(comment) => comment.strip_prefix("TYPE ").map(str::to_owned),
        None => series(line).or_else(|| Some(line.split_once(' ')?.0.to_owned())),
    };
    text.lines().filter_map(name).collect()
}

/// Asks the port that the process's log names after `words`.
pub fn scrape(process: &mut Running, words: &str) -> Result<String> {
    let address = process.wait_for_stderr("it serves metrics", |log| {
        Some(log.split_once(words)?.1.split_once('\n')?.0.split_whitespace().next()?.to_owned())
    })?;
    let (mut stream, mut answer) = (TcpStream::connect(address)?, String::new());
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n")?;
    stream.read_to_string(&mut answer)?;
    Ok(answer.split_once("\r\n\r\n").context("the answer has no body")?.1.to_owned())
}

/// Of an agent that watches the folder's `log-dir`.
pub fn agent_metrics(folder: &Path) -> Result<Names> {
    let serve = "ballast-agent serve --log-dir log-dir --listen 127.0.0.1:0 --metrics-listen 127.0.0.1:0";
    Ok(metrics(&scrape(&mut start(folder, serve)?, "metrics listening on ")?))
}

/// Leaves out sockets.
pub fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (kind, target) = (entry.file_type()?, to.join(entry.file_name()));
        if kind.is_dir() {
            copy_folder(&entry.path(), &target)?;
        } else if kind.is_file() {
            fs::write(target, fs::read(entry.path())?)?;
        }
    }
    Ok(())
}
