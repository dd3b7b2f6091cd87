//! What takes no cluster: flags, settings, exit statuses and JSON keys.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use ballast_tests::interface::{self, Names};
use ballast_tests::manual::root;

use crate::save;

pub(crate) const IMPORT: &str =
    "import --topics-file import/topics.txt --log-dirs-file import/dirs.txt --brokers-file import/brokers.csv";
const COMMANDS: &str = "status,report,snapshot,import,plan,plan move,plan trim,plan repair,plan drain,\
                        plan replication,plan leaders,check,apply,resume,cancel,throttle,verify,run,serve,pause,\
                        unpause,history,completions";
const AGENT_COMMANDS: &str = "serve,scan,completions";
const LIVE: &str = "--snapshot snapshots/live.json";
const DEAD: &str = "--snapshot snapshots/dead-broker.json";

pub(crate) fn record(folder: &Path, serve_metrics: Names) -> Result<()> {
    let save_list = |name: &str, lines: Vec<String>| save(folder, name, &(lines.join("\n") + "\n"));
    save(folder, "log-dir/meta.properties", "version=1\nnode.id=1\ncluster.id=5L6g3nShT-eMCtK--X86sw\n")?;
    for name in ["orders-0", "orders-1.0123456789abcdef0123456789abcdef-delete"] {
        save(folder, &format!("log-dir/{name}/00000000000000000000.log"), "records\n")?;
    }

    let mut flags = Vec::new();
    for (program, commands) in [("ballast", COMMANDS), ("ballast-agent", AGENT_COMMANDS)] {
        flags.extend(interface::flags(program)?);
        for command in commands.split(',') {
            flags.extend(interface::flags(&format!("{program} {command}"))?);
        }
    }
    save_list("flags.txt", flags)?;
    save_list("settings.txt", settings()?)?;
    save_list("metrics.txt", Vec::from_iter(serve_metrics))?;
    save_list("agent-metrics.txt", Vec::from_iter(interface::agent_metrics(folder)?))?;

    let (copy, mut statuses, mut keys) = (tempfile::tempdir()?, Vec::new(), Names::new());
    interface::copy_folder(folder, copy.path())?;
    for line in command_lines() {
        let ended = interface::run(copy.path(), &line)?;
        statuses.push(format!("{} {line}", ended.status.code().context("a signal ended it")?));
        keys.extend(ended.json().iter().flat_map(|json| interface::json_keys(&line, json)));
    }
    save_list("exit-statuses.txt", statuses)?;
    save_list("json-keys.txt", Vec::from_iter(keys))
}

/// Each `key = value` of the example configuration, whether it is commented out or not.
fn settings() -> Result<Vec<String>> {
    let example = fs::read_to_string(root().join("deploy/ballast.toml"))?;
    let lines = example.lines().map(|line| line.trim_start_matches('#'));
    Ok(lines.filter(|line| !line.starts_with(' ') && line.contains(" = ")).map(str::to_owned).collect())
}

fn command_lines() -> Vec<String> {
    let mut lines = vec![
        format!("status {LIVE}"),
        format!("status {DEAD}"),
        "status --snapshot snapshots/imported.json".to_owned(),
        "status --snapshot missing.json".to_owned(),
        format!("report {LIVE} --plan plans/cuts.json -o report.html"),
        format!("report {LIVE} --plan plans/rebalance.json --hard-limit 5 --max-used 5 -o report.html"),
        format!("snapshot {LIVE} -o copy.json"),
        format!("snapshot {LIVE} -o missing/copy.json"),
        format!("{IMPORT} -o imported.json"),
        format!("plan {LIVE} --max-used 40 -o plan.json"),
        format!("plan {LIVE} --max-used 45 --horizon 10m"),
        format!("plan {LIVE} --max-used 10"),
        format!("plan {LIVE} --throttle fast"),
        format!("plan move logs-0 --from 1 {LIVE} --retention-topic logs --retention-time 12h"),
        format!("plan trim {LIVE} --max-used 48 --retention-topic logs --retention-time 12h --retention-by-config"),
        format!("plan repair {DEAD}"),
        format!("plan drain 4 {LIVE}"),
        format!("plan drain 2 3 {LIVE}"),
        format!("plan replication logs 3 {LIVE}"),
        format!("plan replication logs 1 {LIVE}"),
        format!("plan leaders {LIVE}"),
        format!("check plans/repair.json {DEAD}"),
        format!("check plans/move.json {DEAD}"),
        format!("apply plans/cuts.json {LIVE} --dry-run"),
        format!("apply plans/rebalance.json {LIVE}"),
        format!("verify plans/drain.json {LIVE}"),
        format!("verify plans/cuts.json {DEAD}"),
        "pause --state-dir state/finished --reason upgrade".to_owned(),
        "unpause --state-dir state/finished".to_owned(),
    ];
    let plans = ["rebalance", "horizon", "falls-short", "move", "cuts", "trim", "drain", "replication", "leaders"];
    lines.extend(plans.map(|name| format!("check plans/{name}.json {LIVE}")));
    let states = ["finished", "interrupted", "owing", "mid-cut", "paused"];
    lines.extend(states.map(|name| format!("history --state-dir state/{name}")));
    let lines = lines.iter().map(|line| format!("ballast {line} --json"));
    lines.chain(["ballast-agent scan --log-dir log-dir --json".to_owned()]).collect()
}
