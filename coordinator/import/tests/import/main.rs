//! The three parsers and their joining, from text to snapshot.

mod cases;
mod dialects;
mod properties;

use ballast_import::{BrokerSheet, Inputs, assemble, parse_brokers, parse_log_dirs, parse_topics};
use ballast_model::{BrokerId, Bytes, Snapshot};

/// An empty `sheet` stands for none.
fn import(topics: &str, log_dirs: &str, sheet: &str, flags: &[(Option<BrokerId>, Bytes)]) -> Result<Snapshot, String> {
    let sheet = if sheet.is_empty() { Ok(BrokerSheet::default()) } else { parse_brokers(sheet).map(|it| it.content) };
    let inputs = Inputs {
        topics: parse_topics(topics).map_err(|error| error.to_string())?.content,
        log_dirs: parse_log_dirs(log_dirs).map_err(|error| error.to_string())?.content,
        sheet: sheet.map_err(|error| error.to_string())?,
        capacities: flags.to_vec(),
        taken_at: jiff::Timestamp::UNIX_EPOCH,
    };
    assemble(inputs).map_err(|error| error.to_string())
}
