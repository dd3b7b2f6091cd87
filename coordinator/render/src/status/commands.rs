//! Words the commands that a status offers, so that each reaches the cluster that was read.

use super::UNKNOWN_CONNECTION;

/// The flags that end the commands on offer, all quoted for a shell.
#[derive(Debug, Clone)]
pub struct StatusFlags {
    /// How a `plan` reads the same cluster or file.
    pub source: String,
    /// The band and hard limit, if any were given.
    pub goal: String,
    /// How Kafka's own tools reach the cluster.
    pub stock: String,
    /// How `ballast cancel` reaches the cluster and its state dir.
    pub run: String,
}

impl StatusFlags {
    /// For a source that does not tell the cluster's address.
    pub fn of_source(source: &str) -> Self {
        let unknown = || UNKNOWN_CONNECTION.to_owned();
        Self { source: source.to_owned(), goal: String::new(), stock: unknown(), run: unknown() }
    }

    /// For a plan that must watch the cluster, which a file cannot stand in for.
    pub(super) fn live(&self) -> Self {
        let source = if self.stock == UNKNOWN_CONNECTION { &self.stock } else { &self.source };
        Self { source: source.clone(), ..self.clone() }
    }

    /// `job` is what follows `plan`, and is empty for a rebalance.
    pub(super) fn plan(&self, job: &str) -> String {
        // Reordering copies nothing, so it refuses a goal for the disks.
        let goal = if job == "leaders" { "" } else { &self.goal };
        let words = ["ballast plan", job, &self.source, goal, "-o plan.json"];
        words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
    }
}
