//! Which stated capacity applies to a log dir.

use ballast_model::{BrokerId, Bytes, LogDir};

use crate::reading::{ParseError, excerpt};
use crate::{BrokerSheet, LogDirListing};

/// The most specific wins: the flag for its broker, its own row, its broker's row, and then the flag for all.
pub(crate) fn of(
    broker: BrokerId,
    log_dir: &LogDir,
    sheet: &BrokerSheet,
    flags: &[(Option<BrokerId>, Bytes)],
) -> Option<Bytes> {
    let flag = |owner| flags.iter().rfind(|flag| flag.0 == owner).map(|flag| flag.1);
    let row = |key: Option<String>| Some(sheet.brokers.get(&broker)?.capacities.get(&key)?.value);
    flag(Some(broker)).or_else(|| row(Some(key_of(log_dir).to_owned()))).or_else(|| row(None)).or_else(|| flag(None))
}

/// A misspelled path would leave its log dir with no capacity, or with that of the others.
pub(crate) fn require_known_dirs(sheet: &BrokerSheet, listing: &LogDirListing) -> Result<(), ParseError> {
    for (id, entry) in &sheet.brokers {
        let Some(dirs) = listing.brokers.get(id).filter(|dirs| !dirs.is_empty()) else { continue };
        let mut named = entry.capacities.iter().filter_map(|(path, size)| Some((path.as_deref()?, size.line)));
        if let Some((path, line)) = named.find(|(path, _)| dirs.iter().all(|dir| key_of(&dir.path) != *path)) {
            let cure = format!("write it as kafka-log-dirs does, such as {}", dirs[0].path);
            return Err(ParseError::at(line, format!("broker {id} has no log dir {}; {cure}", excerpt(path))));
        }
    }
    Ok(())
}

fn key_of(log_dir: &LogDir) -> &str {
    log_dir.as_str().trim_end_matches('/')
}
