//! `ballast snapshot`

use std::io::Write;
use std::path::PathBuf;

use ballast_formats::text::printable;
use ballast_gather::Settings;
use ballast_model::{Options, Snapshot};

use crate::exit::{Exit, Failure, Result};
use crate::files::Destination;
use crate::flags::{HistoryFlags, RateFlags, Source, StuckFlags};
use crate::output;

#[derive(Debug, clap::Args)]
pub(crate) struct SaveSnapshot {
    #[command(flatten)]
    source: Source,

    #[command(flatten)]
    history: HistoryFlags,

    #[command(flatten)]
    stuck: StuckFlags,

    #[command(flatten)]
    rates: RateFlags,

    #[command(flatten)]
    saving: Saving,
}

/// Where a snapshot goes, and how that is reported.
#[derive(Debug, clap::Args)]
pub(super) struct Saving {
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,

    /// Print one JSON object instead of text
    #[arg(long)]
    json: bool,
}

impl SaveSnapshot {
    pub(super) fn run(&self) -> Result<Exit> {
        let destination = Destination::new(&self.saving.output, &self.source.inputs())?;
        let history = self.history.request()?;
        if history.is_some() && self.source.is_file() {
            return Err(Failure::bad_input("--retention-topic reads a live cluster; give --bootstrap-server"));
        }
        if self.stuck.stuck && self.source.is_file() {
            return Err(Failure::bad_input("--stuck watches a live cluster; give --bootstrap-server"));
        }
        let settings = Settings {
            history: history.clone(),
            watch_followers: self.stuck.watch(),
            allows_silent_controller: true,
            ..self.source.settings_for(&self.rates.over(Options::default())?)?
        };
        let snapshot = self.source.load_by(settings, false)?;
        history.iter().flat_map(|history| &history.topics).try_for_each(|glob| require_match(glob, &snapshot))?;
        self.saving.save(&snapshot, &destination)
    }
}

impl Saving {
    pub(super) fn save(&self, snapshot: &Snapshot, destination: &Destination) -> Result<Exit> {
        // Indenting would nearly triple the size of a large cluster's file.
        destination.write(|out| {
            serde_json::to_writer(&mut *out, snapshot)?;
            out.write_all(b"\n")
        })?;
        if destination.is_stdout() {
            return Ok(Exit::Done);
        }
        let file = self.output.to_string_lossy();
        let (brokers, partitions) = (snapshot.brokers.len(), snapshot.partitions().count());
        if self.json {
            output::json(&serde_json::json!({
                "version": 1,
                "file": file,
                "cluster_id": snapshot.cluster_id,
                "taken_at": snapshot.taken_at,
                "broker_count": brokers,
                "partition_count": partitions,
                "warnings": snapshot.warnings,
            }))?;
        } else {
            output::text(&format!("Wrote {} (brokers: {brokers}, partitions: {partitions}).\n", printable(&file)))?;
        }
        Ok(Exit::Done)
    }
}

fn require_match(pattern: &str, snapshot: &Snapshot) -> Result<()> {
    let glob = globset::Glob::new(pattern).map_err(Failure::bad_input)?.compile_matcher();
    if snapshot.topics.iter().any(|topic| glob.is_match(&topic.name)) {
        return Ok(());
    }
    Err(Failure::bad_input(ballast_planner::PlanError::PatternMatchesNothing(pattern.to_owned())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_that_matches_no_topic_is_bad_input() {
        let snapshot = ballast_test_support::Sketch::brokers(&["a"], 100).partition("logs-a", &[1], 1).build();
        assert!(require_match("logs-*", &snapshot).is_ok());
        assert_eq!(require_match("logs", &snapshot).unwrap_err().exit, Exit::BadInput);
    }
}
