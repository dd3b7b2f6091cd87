//! Ballast's plan, which both contenders carry out.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ballast_tests::{BrokerId, Cluster, Placement, Run};
use serde_json::Value;

use crate::topics::Placements;

/// Only a hang should reach it.
const LONGEST_RUN: Duration = Duration::from_secs(1800);

pub(crate) struct Plan {
    pub(crate) file: PathBuf,
    /// The partitions that it changes.
    pub(crate) moves: usize,
    pub(crate) estimated_seconds: f64,
    /// Where each partition's first replica leads.
    pub(crate) after: Placements,
}

impl Plan {
    /// `arguments` follow `ballast plan`.
    pub(crate) fn make(cluster: &Cluster, arguments: &[&str]) -> Result<Self> {
        let file = cluster.scratch().join("plan.json");
        let mut plan = cluster.ballast(&[&["plan"], arguments].concat())?;
        plan.arg("-o").arg(&file).args(cluster.agent_flags()?).succeed()?;
        let plan: Value = serde_json::from_slice(&fs::read(&file)?)?;
        let (moves, own) = (plan["partitions"].as_array().context("the plan has no partitions")?, &plan["ballast"]);
        ensure!(own["later_waves"] == Value::Array(Vec::new()), "the stock tool runs only the first wave");
        let mut after = cluster.client()?.placements()?;
        for moved in moves {
            let name = format!("{}-{}", moved["topic"].as_str().unwrap_or_default(), moved["partition"]);
            let replicas: Vec<BrokerId> = serde_json::from_value(moved["replicas"].clone())?;
            after.insert(name, Placement::healthy(&replicas));
        }
        let estimated_seconds = own["summary"]["estimated_seconds"].as_f64().context("the plan has no estimate")?;
        Ok(Self { file, moves: moves.len(), estimated_seconds, after })
    }

    /// At the throttle that the plan was made with.
    pub(crate) fn apply_command(&self, cluster: &Cluster) -> Result<Command> {
        let mut apply = cluster.ballast(&["apply", "--yes"])?;
        apply.arg(&self.file).args(cluster.agent_flags()?);
        Ok(apply)
    }
}

/// Runs a command that must succeed, and returns its standard output.
pub(crate) fn run(command: &mut Command) -> Result<String> {
    Ok(command.start()?.finish_within(LONGEST_RUN)?.exited_with(0)?.stdout)
}

pub(crate) fn seconds_of(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().as_secs_f64())
}
