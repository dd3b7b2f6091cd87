//! `ballast import`

use std::path::{Path, PathBuf};

use ballast_formats::text;
use ballast_gather::Capacity;
use ballast_import::{BrokerSheet, Conflict, Inputs, LogDirListing, ParseError, Parsed, TopicListing};
use ballast_model::Bytes;

use super::snapshot::Saving;
use crate::exit::{Exit, Failure, Result};
use crate::files::Destination;
use crate::flags::{Listed, per_broker};
use crate::output;

#[derive(Debug, clap::Args)]
pub(crate) struct Import {
    /// The output of `kafka-topics --describe`
    #[arg(long, value_name = "FILE")]
    topics_file: PathBuf,

    /// The output of `kafka-log-dirs --describe`
    #[arg(long, value_name = "FILE")]
    log_dirs_file: PathBuf,

    /// A CSV of racks and capacities, under the heading broker,rack,capacity and optionally log_dir
    #[arg(long, value_name = "FILE")]
    brokers_file: Option<PathBuf>,

    /// The size of each log dir, or of each of one broker's, such as 2TB; may be repeated
    #[arg(long, value_name = "[ID=]SIZE", value_parser = capacities)]
    capacity: Vec<Listed<Capacity>>,

    /// A TOML file of defaults for the flags [default: $BALLAST_CONFIG, or /etc/ballast/ballast.toml if it exists]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    #[command(flatten)]
    saving: Saving,
}

impl Import {
    pub(super) fn run(&self) -> Result<Exit> {
        let files = [&self.topics_file, &self.log_dirs_file].into_iter().chain(&self.brokers_file);
        let destination = Destination::new(&self.saving.output, &files.map(PathBuf::as_path).collect::<Vec<_>>())?;
        // The smallest first, so that a mistake in it costs no wait.
        let sheet = self.brokers_file.as_deref();
        let sheet = sheet.map(|path| read(path, BrokerSheet::LARGEST_FILE, ballast_import::parse_brokers));
        let inputs = Inputs {
            sheet: sheet.transpose()?.unwrap_or_default(),
            topics: read(&self.topics_file, TopicListing::LARGEST_FILE, ballast_import::parse_topics)?,
            log_dirs: read(&self.log_dirs_file, LogDirListing::LARGEST_FILE, ballast_import::parse_log_dirs)?,
            capacities: self.capacity.iter().flatten().map(|capacity| (capacity.broker, capacity.size)).collect(),
            taken_at: jiff::Timestamp::now(),
        };
        let snapshot = ballast_import::assemble(inputs).map_err(|conflict| match (conflict, &self.brokers_file) {
            (Conflict::InSheet(error), Some(path)) => refusal(path, &error),
            (conflict, _) => Failure::bad_input(conflict),
        })?;
        snapshot.warnings.iter().for_each(|warning| output::warning(warning));
        self.saving.save(&snapshot, &destination)
    }
}

fn capacities(word: &str) -> std::result::Result<Listed<Capacity>, <Capacity as std::str::FromStr>::Err> {
    per_broker(word).iter().map(|text| text.parse()).collect()
}

fn read<T>(path: &Path, limit: Bytes, parse: fn(&str) -> std::result::Result<Parsed<T>, ParseError>) -> Result<T> {
    let text = text::read(path, limit).map_err(Failure::bad_input)?;
    let parsed = parse(&text).map_err(|error| refusal(path, &error))?;
    parsed.notes.iter().for_each(|note| output::warning(&format!("{}: {note}", path.display())));
    Ok(parsed.content)
}

fn refusal(path: &Path, error: &ParseError) -> Failure {
    Failure::bad_input(format!("{} {error}", path.display()))
}
