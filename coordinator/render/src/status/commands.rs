//! Words the commands that a status offers, so that each reaches the cluster that was read.

use ballast_diagnose::PlanCommand;
use ballast_model::{BrokerId, Options};

use super::UNKNOWN_CONNECTION;

/// The flags that end the commands on offer, all quoted for a shell.
#[derive(Debug, Clone)]
pub struct StatusFlags {
    /// How a `plan` reads the same cluster or file.
    pub source: String,
    /// The options that the configuration gives a bare `ballast plan`.
    pub configured: Options,
    /// How Kafka's own tools reach the cluster.
    pub stock: String,
    /// How `ballast cancel` reaches the cluster and its state dir.
    pub run: String,
}

impl StatusFlags {
    /// For a source that does not tell the cluster's address.
    pub fn of_source(source: &str) -> Self {
        let unknown = || UNKNOWN_CONNECTION.to_owned();
        Self { source: source.to_owned(), configured: Options::default(), stock: unknown(), run: unknown() }
    }

    pub(super) fn plan(&self, command: &PlanCommand) -> String {
        command.line(&self.configured, &self.source)
    }

    /// It must watch the cluster, which a file cannot stand in for.
    pub(super) fn free_stuck(&self, is_watched: bool) -> String {
        let source = if is_watched { &self.source } else { self.live_source() };
        format!("ballast plan repair --stuck {source} -o plan.json")
    }

    pub(super) fn status(&self) -> String {
        format!("ballast status {}", self.live_source())
    }

    /// That tool's long name for `--command-config` depends on its release, and the short one does not.
    pub(super) fn unregister(&self, broker: BrokerId) -> String {
        format!("kafka-cluster.sh unregister {} --id {broker}", self.stock.replacen(" --command-config ", " -c ", 1))
    }

    fn live_source(&self) -> &String {
        if self.stock == UNKNOWN_CONNECTION { &self.stock } else { &self.source }
    }
}
