//! Runs the commands that change a cluster, and compares the cluster with how it was.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ballast_formats::units::Bytes;
use ballast_tests::{BrokerId, Client, Cluster, Finished, PartitionName, Placement, Run, Running, wait_until};
use serde_json::{Value, json};

/// A copy of a few mebibytes then lasts for as long as a test needs it to.
pub(crate) const CRAWL: &str = "--throttle=64KiB/s";

/// Someone with a state dir of their own.
pub(crate) struct Operator {
    pub(crate) agents: Vec<String>,
    pub(crate) state_dir: PathBuf,
}

impl Operator {
    pub(crate) fn of(cluster: &Cluster) -> Result<Self> {
        Ok(Self { agents: cluster.agent_flags()?, state_dir: tempfile::tempdir_in(cluster.scratch())?.keep() })
    }

    fn command(&self, cluster: &Cluster, arguments: &[&str]) -> Result<Command> {
        let mut command = cluster.ballast(arguments)?;
        command.args(&self.agents).arg("--state-dir").arg(&self.state_dir);
        Ok(command)
    }

    pub(crate) fn run(&self, cluster: &Cluster, arguments: &[&str]) -> Result<Finished> {
        self.command(cluster, arguments)?.finish()
    }

    /// For the commands that take no `--agent`.
    pub(crate) fn run_without_agents(&self, cluster: &Cluster, arguments: &[&str]) -> Result<Finished> {
        cluster.ballast(arguments)?.arg("--state-dir").arg(&self.state_dir).finish()
    }

    pub(crate) fn start(&self, cluster: &Cluster, arguments: &[&str]) -> Result<Running> {
        self.command(cluster, arguments)?.start()
    }

    /// Starts `apply FILE --yes`.
    pub(crate) fn apply(&self, cluster: &Cluster, file: &Path, flags: &[&str]) -> Result<Running> {
        self.command(cluster, &["apply", "--yes"])?.arg(file).args(flags).start()
    }

    pub(crate) fn verify(&self, cluster: &Cluster, file: &Path) -> Result<Finished> {
        self.command(cluster, &["verify"])?.arg(file).finish()
    }
}

/// A reassignment file as a person would write it: partitions, and their new replicas.
pub(crate) fn by_hand(cluster: &Cluster, moves: &[(&str, &[BrokerId])]) -> Result<PathBuf> {
    let entry = |(name, replicas): &(&str, &[BrokerId])| {
        let (topic, id) = name.rsplit_once('-').context("not a partition's name")?;
        Ok(json!({"topic": topic, "partition": id.parse::<i32>()?, "replicas": replicas}))
    };
    write_json(cluster, &json!({"version": 1, "partitions": moves.iter().map(entry).collect::<Result<Vec<_>>>()?}))
}

pub(crate) fn write_json(cluster: &Cluster, json: &Value) -> Result<PathBuf> {
    let (_, file) = tempfile::Builder::new().suffix(".json").tempfile_in(cluster.scratch())?.keep()?;
    fs::write(&file, json.to_string())?;
    Ok(file)
}

/// Waits until Kafka lists these replicas for a partition. During a move they are the target, then those that leave.
pub(crate) fn wait_for_replicas(run: &mut Running, client: &Client, name: &str, replicas: &[BrokerId]) -> Result<()> {
    run.wait_until(&format!("{name} is on {replicas:?}"), || Ok(client.placements()?[name].replicas == replicas))
}

/// From the last moment at which no copy had begun, so that a busy machine can only make it longer.
pub(crate) fn time_to_receive(
    run: &mut Running,
    cluster: &Cluster,
    broker: BrokerId,
    bytes: Bytes,
) -> Result<Duration> {
    let dir = &cluster.broker(broker).log_dirs[0];
    let (entries, used, mut start) = (dir.entries()?.len(), dir.df()?.used, Instant::now());
    run.wait_until("the copies have come some way", || {
        let now = Instant::now();
        if dir.entries()?.len() <= entries {
            start = now;
        }
        Ok(dir.df()?.used >= used + bytes)
    })?;
    Ok(start.elapsed())
}

/// All that a run may change in Kafka.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct ClusterState {
    pub(crate) placements: BTreeMap<PartitionName, Placement>,
    pub(crate) configs: Vec<String>,
}

impl ClusterState {
    pub(crate) fn read(client: &Client) -> Result<Self> {
        Ok(Self { placements: client.placements()?, configs: client.dynamic_configs()? })
    }

    /// With a partition on other replicas, all in sync.
    pub(crate) fn with(mut self, name: &str, replicas: &[BrokerId]) -> Self {
        self.placements.insert(name.to_owned(), Placement::healthy(replicas));
        self
    }

    /// The broker that is asked may trail the one that Ballast saw, so a difference gets a few more looks.
    #[track_caller]
    pub(crate) fn assert_holds(&self, client: &Client) -> Result<()> {
        const MOST_LOOKS: usize = 10;
        let (mut found, mut looks) = (None, 0);
        wait_until("the cluster is read", || {
            looks += 1;
            Ok(found.insert(Self::read(client)?) == self || looks == MOST_LOOKS)
        })?;
        assert_eq!(found.as_ref(), Some(self));
        Ok(())
    }
}

pub(crate) fn is_whole(placement: &Placement) -> bool {
    placement.leader.is_some() && placement.isr.len() == placement.replicas.len()
}

/// The cluster, once every replica is in sync and no setting is left.
pub(crate) fn settled(client: &Client) -> Result<ClusterState> {
    let mut last = None;
    let waited = wait_until("every replica is in sync and no setting is left", || {
        let state = last.insert(ClusterState::read(client)?);
        Ok(state.configs.is_empty() && state.placements.values().all(is_whole))
    });
    waited.with_context(|| format!("{last:?}"))?;
    last.context("the cluster was never read")
}
