//! `ballast snapshot`

use std::io::Write;
use std::path::PathBuf;

use ballast_formats::text::printable;

use crate::exit::{Exit, Result};
use crate::files::Destination;
use crate::flags::Source;
use crate::output;

#[derive(Debug, clap::Args)]
pub(crate) struct SaveSnapshot {
    #[command(flatten)]
    source: Source,

    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    output: PathBuf,

    /// Print one JSON object instead of text
    #[arg(long, help_heading = "Output")]
    json: bool,
}

impl SaveSnapshot {
    pub(super) fn run(&self) -> Result<Exit> {
        let destination = Destination::new(&self.output, &self.source.inputs())?;
        let snapshot = self.source.load(false)?;
        // Indenting would nearly triple the size of a large cluster's file.
        destination.write(|out| {
            serde_json::to_writer(&mut *out, &*snapshot)?;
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
