//! What a release stored opens whole: read and written back, it has lost nothing.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ballast_autopilot::Pass;
use ballast_executor::{CutStage, Job, Record, Stage};
use ballast_model::{Plan, Snapshot};
use ballast_render::RunSummary;
use ballast_store::Store;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{entries, for_each_release};

/// The places where `new` lacks or changes something of `old`. It may have more keys.
fn losses(path: &str, old: &Value, new: Option<&Value>) -> Vec<String> {
    match (old, new) {
        (Value::Object(old), Some(Value::Object(new))) => {
            old.iter().flat_map(|(key, old)| losses(&format!("{path}.{key}"), old, new.get(key))).collect()
        }
        (Value::Array(old), Some(Value::Array(new))) if old.len() == new.len() => {
            old.iter().zip(new).flat_map(|(old, new)| losses(&format!("{path}[]"), old, Some(new))).collect()
        }
        _ if Some(old) == new => Vec::new(),
        _ => vec![format!("{path} was {old}, and is {}", new.map_or("gone".to_owned(), Value::to_string))],
    }
}

fn ensure_whole(file: &Path, stored: &Value, opened: &impl Serialize) -> Result<()> {
    // Through text, so that both sides' fractions are rounded alike.
    let lost = losses("", stored, Some(&serde_json::from_str(&serde_json::to_string(opened)?)?));
    ensure!(lost.is_empty(), "{}: {lost:#?}", file.display());
    Ok(())
}

fn ensure_opens_as<T: DeserializeOwned + Serialize>(file: &Path, stored: &Value) -> Result<()> {
    let opened = T::deserialize(stored).with_context(|| file.display().to_string())?;
    ensure_whole(file, stored, &opened)
}

fn ensure_plan_is_whole(file: &Path) -> Result<()> {
    ensure_whole(file, &read(file)?, &Plan::from_json(&fs::read_to_string(file)?)?)
}

pub(crate) fn read(file: &Path) -> Result<Value> {
    Ok(serde_json::from_slice(&fs::read(file)?)?)
}

fn store(release: &Path, name: &str) -> Result<Store> {
    Store::sole(&release.join("state").join(name)).with_context(|| format!("no cluster is found in {name}"))
}

#[test]
fn a_key_that_is_dropped_or_changed_is_a_loss_and_a_new_one_is_not() {
    let old = json!({"kept": 1, "list": [{"dropped": null, "changed": 2}], "shortened": [1]});
    let new = json!({"kept": 1, "list": [{"changed": 3, "added": 4}], "shortened": []});
    let lost =
        [".list[].changed was 2, and is 3", ".list[].dropped was null, and is gone", ".shortened was [1], and is []"];
    let mut found = losses("", &old, Some(&new));
    found.sort();
    assert_eq!(found, lost);
}

#[test]
fn snapshots_and_plans_open_whole() -> Result<()> {
    for_each_release(|release| {
        for file in entries(&release.join("snapshots"))? {
            ensure_whole(&file, &read(&file)?, &Snapshot::from_json(&fs::read_to_string(&file)?)?)?;
        }
        entries(&release.join("plans"))?.iter().try_for_each(|file| ensure_plan_is_whole(file))
    })
}

#[test]
fn every_line_of_every_journal_opens_whole_and_so_do_the_runs_plans() -> Result<()> {
    for_each_release(|release| {
        for state_dir in entries(&release.join("state"))? {
            let store = Store::sole(&state_dir).context("no cluster is found")?;
            for number in 1..=entries(&store.folder().join("runs"))?.len() {
                let run = store.run(number.try_into()?)?;
                let (file, text) = (run.folder.journal(), fs::read_to_string(run.folder.journal())?);
                let mut lines = text.lines().map(serde_json::from_str::<Value>);
                let head = lines.next().context("the journal is empty")??;
                ensure_opens_as::<Job>(&file, &head["job"])?;
                ensure_whole(&file, &head["gathering"], &run.gathering)?;
                for line in lines {
                    let mut record = line?;
                    record.as_object_mut().and_then(|fields| fields.remove("at")).context("a line has no time")?;
                    ensure_opens_as::<Record>(&file, &record)?;
                }
                ensure_plan_is_whole(&run.folder.plan())?;
                ensure_plan_is_whole(&run.folder.rollback())?;
            }
        }
        Ok(())
    })
}

#[test]
fn journals_replay_to_where_their_runs_stood() -> Result<()> {
    for_each_release(|release| {
        let state = |name| Ok::<_, anyhow::Error>(store(release, name)?.newest()?.context("it has no run")?.state);
        let owed = |name| Ok::<_, anyhow::Error>(Vec::from_iter(state(name)?.owed().map(|it| it.setting.to_string())));

        let finished = state("finished")?;
        assert!(finished.is_finished() && finished.is_success() && finished.cuts().count() == 1);

        let interrupted = state("interrupted")?;
        let stages: Vec<_> = interrupted.tasks().map(|(task, stage)| (task.name.to_string(), stage.clone())).collect();
        assert_eq!(stages, [("orders-3".to_owned(), Stage::Started { accepted: true, backing_out: None })]);
        assert_eq!((interrupted.is_finished(), interrupted.rate().0), (false, 64 << 10));
        assert_eq!(owed("interrupted")?.len(), 5, "a rate on both replicas and on the target, and two lists");

        assert!(state("owing")?.is_finished());
        assert_eq!(owed("owing")?, ["follower.replication.throttled.rate of broker 4"]);

        assert_eq!(Vec::from_iter(state("mid-cut")?.cuts().map(|(_, stage)| stage)), [&CutStage::Made]);
        assert_eq!(owed("mid-cut")?, ["retention.ms of topic logs"]);
        Ok(())
    })
}

#[test]
fn what_passes_keep_opens_whole() -> Result<()> {
    for_each_release(|release| {
        let store = store(release, "paused")?;
        let memory = store.lock_passes()?.context("a pass holds the lock")?.memory()?;
        let pause = store.paused().context("the pause is lost")?;
        let opened = [
            ("memory.json", json!({"version": 1, "memory": memory})),
            ("history.json", json!({"version": 1, "passes": store.passes()?})),
            ("pause.json", json!({"version": 1, "since": pause.since, "reason": pause.reason})),
        ];
        for (name, opened) in opened {
            let file = store.folder().join(name);
            ensure_whole(&file, &read(&file)?, &opened)?;
        }
        ensure_plan_is_whole(&store.folder().join("proposed.json"))
    })
}

/// These types are the JSON of the commands that need a cluster. `cancel` also reads a summary from a run's process,
/// which may be an older release.
#[test]
fn summaries_and_passes_keep_every_key_that_was_printed() -> Result<()> {
    for_each_release(|release| {
        for name in ["apply-drain", "apply-cuts", "cancel", "resume", "resume-owing"] {
            let file = release.join(format!("printed/{name}.json"));
            ensure_opens_as::<RunSummary>(&file, &read(&file)?)?;
        }
        let file = release.join("printed/run.json");
        ensure_opens_as::<Pass>(&file, &read(&file)?["pass"])
    })
}
