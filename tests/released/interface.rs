//! What scripts rely on is still there. Anything may be added.

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpListener;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ballast_autopilot::Pass;
use ballast_model::{PlanKind, Snapshot};
use ballast_runner::metrics::{ActiveRun, Health, LastPass, LastRun, Metrics, RunResult, UntilFull};
use ballast_tests::interface::{Names, agent_metrics, flags, json_keys, metrics, run};

use crate::files::read;
use crate::for_each_release;

fn recorded(release: &Path, name: &str) -> Result<Vec<String>> {
    let lines = Vec::from_iter(fs::read_to_string(release.join(name))?.lines().map(str::to_owned));
    ensure!(!lines.is_empty(), "{name} is empty");
    Ok(lines)
}

fn ensure_kept(released: impl IntoIterator<Item = String>, now: &Names) -> Result<()> {
    let gone: Vec<_> = released.into_iter().filter(|name| !now.contains(name)).collect();
    ensure!(gone.is_empty(), "the release has these, and this build does not: {gone:#?}");
    Ok(())
}

/// A key that was null in the release may have any type now.
fn with_untyped(keys: Names) -> Names {
    let untyped = keys.iter().filter_map(|key| Some(key.rsplit_once(' ')?.0.to_owned())).collect::<Vec<_>>();
    keys.into_iter().chain(untyped).collect()
}

#[test]
fn every_command_keeps_its_flags() -> Result<()> {
    for_each_release(|release| {
        let released = recorded(release, "flags.txt")?;
        let commands: Names = released.iter().filter_map(|line| Some(line.split_once(':')?.0.to_owned())).collect();
        let now = commands.iter().map(|command| flags(command)).collect::<Result<Vec<_>>>()?;
        ensure_kept(released, &now.into_iter().flatten().collect())
    })
}

/// One at a time, since some exclude each other. Every command checks every setting.
#[test]
fn every_setting_is_still_taken() -> Result<()> {
    for_each_release(|release| {
        for setting in recorded(release, "settings.txt")? {
            fs::write(release.join("one.toml"), &setting)?;
            let line = "ballast history --config one.toml --state-dir no-state --cluster-id none";
            run(release, line)?.exited_with(0).context(setting)?;
        }
        Ok(())
    })
}

#[test]
fn commands_on_the_releases_files_keep_their_exit_statuses_and_json_keys() -> Result<()> {
    for_each_release(|release| {
        let mut keys = Names::new();
        for case in recorded(release, "exit-statuses.txt")? {
            let (status, line) = case.split_once(' ').context("a line has no command")?;
            let ended = run(release, line)?.exited_with(status.parse()?)?;
            keys.extend(ended.json().iter().flat_map(|json| json_keys(line, json)));
        }
        ensure_kept(recorded(release, "json-keys.txt")?, &with_untyped(keys))
    })
}

/// What is inside a pass is held by `summaries_and_passes_keep_every_key_that_was_printed`.
#[test]
fn run_keeps_the_keys_around_its_pass() -> Result<()> {
    for_each_release(|release| {
        let silent = TcpListener::bind("127.0.0.1:0")?;
        let line =
            format!("ballast run --json --agents off --timeout 200ms --bootstrap-server {}", silent.local_addr()?);
        let now = json_keys(&line, &run(release, &line)?.exited_with(1)?.json()?);
        let released = json_keys(&line, &read(&release.join("printed/run.json"))?);
        ensure_kept(released.into_iter().filter(|key| !key.contains("[]")), &with_untyped(now))
    })
}

#[test]
fn both_programs_keep_their_metrics_and_labels() -> Result<()> {
    for_each_release(|release| {
        ensure_kept(recorded(release, "agent-metrics.txt")?, &agent_metrics(release)?)?;

        // As `serve` stood when it was recorded: after a pass, and in a rebalance.
        let snapshot = Snapshot::from_json(&fs::read_to_string(release.join("snapshots/live.json"))?)?;
        let (now, kind, result) = (snapshot.taken_at, Some(PlanKind::Rebalance), RunResult::Unfinished);
        let mut board = Metrics {
            expects_agents: true,
            health: Some(Health::of(&snapshot)),
            until_full: UntilFull::of(&snapshot),
            last_pass: Some(LastPass::recalled(Pass::new(now))),
            pass_counts: Some(BTreeMap::new()),
            active_run: Some(ActiveRun::new(now)),
            last_run: Some(LastRun { kind, result, written_at: now, owed_settings: 1, cuts_in_force: 0 }),
            is_state_readable: Some(true),
            ..Metrics::default()
        };
        board.see_disks(&snapshot);
        ensure_kept(recorded(release, "metrics.txt")?, &metrics(&board.exposition().into_text()))
    })
}
