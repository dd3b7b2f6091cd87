//! Reads a run's journal as plain JSON, and judges how its moves ended.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use ballast_tests::BrokerId;
use serde_json::Value;

use crate::topics::Kind;

/// What a run has written so far. The first line describes its job.
pub(crate) struct Journal(Vec<Value>);

/// A broker's absence, by how many lines the journal had.
#[derive(Clone, Copy)]
pub(crate) struct Restart {
    pub(crate) broker: BrokerId,
    pub(crate) lines_before: usize,
    pub(crate) lines_when_back: usize,
}

#[derive(Default)]
pub(crate) struct Move {
    pub(crate) topic: String,
    pub(crate) targets: Vec<BrokerId>,
    /// The line of its latest start.
    started_at: Option<usize>,
    /// The latest, unless it has started again since.
    pub(crate) result: Option<String>,
    pub(crate) was_cancelled: bool,
}

impl Move {
    pub(crate) fn is_done(&self) -> bool {
        self.result.as_deref() == Some("done")
    }

    pub(crate) fn is_large(&self) -> bool {
        Kind::of(&self.topic) != Kind::Small
    }

    pub(crate) fn is_running(&self) -> bool {
        self.started_at.is_some() && self.result.is_none()
    }
}

impl Journal {
    /// It is empty until the run has begun.
    pub(crate) fn read(run: &Path) -> Result<Self> {
        let path = run.join("journal.jsonl");
        let bytes = if path.exists() { fs::read(&path)? } else { Vec::new() };
        let whole_lines = bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"));
        let lines = whole_lines.map(serde_json::from_slice).collect::<Result<_, _>>();
        lines.map(Self).with_context(|| format!("cannot read {}", path.display()))
    }

    pub(crate) fn lines(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.0.iter().any(|line| line["event"] == "finished")
    }

    /// Each partition's move. It fails at a cancel that `restart` does not explain.
    pub(crate) fn moves(&self, restart: Option<Restart>) -> Result<BTreeMap<String, Move>> {
        let mut moves = BTreeMap::<String, Move>::new();
        for (number, line) in self.0.iter().enumerate() {
            ensure!(line["event"] != "stopping", "the run backed out: {line}");
            let Some(topic) = line["name"]["topic"].as_str() else { continue };
            let new = || Move { topic: topic.to_owned(), ..Move::default() };
            let moved = moves.entry(format!("{topic}-{}", line["name"]["partition"])).or_insert_with(new);
            if line["event"] == "starting" {
                let transfers = line["transfers"].as_array().into_iter().flatten();
                moved.targets = transfers.filter_map(|it| Some(it["to"]["broker"].as_i64()? as BrokerId)).collect();
                (moved.started_at, moved.result) = (Some(number), None);
            } else if line["event"] == "ended" {
                moved.result = line["outcome"]["result"].as_str().map(str::to_owned);
            }
            if line["event"] == "backing_out" || line["outcome"]["result"] == "cancelled" {
                let is_explained = restart.is_some_and(|restart| {
                    moved.targets.contains(&restart.broker)
                        && number >= restart.lines_before
                        && moved.started_at.is_some_and(|start| start < restart.lines_when_back)
                });
                ensure!(is_explained, "a healthy move was cancelled: {line}");
                moved.was_cancelled = true;
            }
        }
        Ok(moves)
    }

    /// The moves of a run that has finished. One that never started may have been skipped, as the cluster changed.
    pub(crate) fn ended_moves(&self, restart: Option<Restart>) -> Result<Vec<Move>> {
        let moves = self.moves(restart)?;
        let planned = self.0.first().and_then(|it| it["job"]["tasks"].as_array()).context("the journal has no job")?;
        ensure!(moves.len() == planned.len(), "the journal tells of {} of {} moves", moves.len(), planned.len());
        for (name, moved) in &moves {
            match moved.result.as_deref() {
                Some("done") => {}
                _ if moved.was_cancelled => bail!("{name} was cancelled for its target's restart, and never done"),
                Some("skipped" | "in_place") if moved.started_at.is_none() => {}
                result => bail!("the move of {name} ended as: {}", result.unwrap_or("nothing")),
            }
        }
        Ok(moves.into_values().collect())
    }
}
