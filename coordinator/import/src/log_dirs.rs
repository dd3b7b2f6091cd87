//! Reads `kafka-log-dirs --describe`: JSON documents, among banners and whatever else the terminal showed.

use std::collections::BTreeMap;

use ballast_model::{BrokerId, Bytes, LogDir, TopicPartition, json_fault};
use serde::{Deserialize, Deserializer, de};

use crate::reading::{ParseError, Parsed, Skipped, excerpt, is_topic_name, plain};

const SAVE_AGAIN: &str = "save the output of `kafka-log-dirs --describe` straight to a file";
const QUERYING: &str = "Querying brokers for log directories information";
const RECEIVED: &str = "Received log directory information from brokers";

#[derive(Debug, Default, Clone, PartialEq)]
pub struct LogDirListing {
    pub(crate) brokers: BTreeMap<BrokerId, Vec<Dir>>,
}

impl LogDirListing {
    /// Six times the output for three million replicas, which leaves room for indenting it.
    pub const LARGEST_FILE: Bytes = Bytes::gib(2);
}

#[derive(Deserialize)]
struct Document {
    version: Option<serde_json::Value>,
    /// A log line in JSON has none.
    brokers: Option<Vec<BrokerDirs>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BrokerDirs {
    broker: BrokerId,
    log_dirs: Vec<Dir>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub(crate) struct Dir {
    #[serde(rename = "logDir")]
    pub path: LogDir,
    pub error: Option<String>,
    #[serde(rename = "partitions")]
    pub logs: Vec<Log>,
}

impl Dir {
    /// Any other error only leaves its contents unknown.
    pub(crate) fn is_offline(&self) -> bool {
        self.error.as_ref().is_some_and(|error| error.contains("KafkaStorageException"))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Log {
    #[serde(deserialize_with = "partition_name")]
    pub partition: TopicPartition,
    pub is_future: bool,
    pub size: Bytes,
}

fn partition_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<TopicPartition, D::Error> {
    let name = String::deserialize(deserializer)?;
    let parsed = name.parse().ok().filter(|parsed: &TopicPartition| is_topic_name(&parsed.topic));
    parsed.ok_or_else(|| de::Error::custom(format!("{} is not a partition", excerpt(&name))))
}

pub fn parse_log_dirs(text: &str) -> Result<Parsed<LogDirListing>, ParseError> {
    let text = plain(text);
    let mut reader = Reader { line: 1, ..Reader::default() };
    let mut rest = &*text;
    while let Some(start) = document_start(rest) {
        reader.pass_over(&rest[..start])?;
        rest = reader.read_document(&rest[start..])?;
    }
    reader.pass_over(rest)?;
    reader.finish()
}

fn document_start(text: &str) -> Option<usize> {
    text.match_indices('{').map(|(at, _)| at).find(|&at| {
        let inside = text[at + 1..].trim_start();
        inside.starts_with("\"version\"") || inside.starts_with("\"brokers\"")
    })
}

#[derive(Default)]
struct Reader {
    line: usize,
    /// Each with the line on which its document starts.
    brokers: BTreeMap<BrokerId, (usize, Vec<Dir>)>,
    /// The brokers that a banner names, and its line.
    announced: BTreeMap<BrokerId, usize>,
    skipped: Skipped,
}

impl Reader {
    fn pass_over(&mut self, text: &str) -> Result<(), ParseError> {
        for (number, line) in (self.line..).zip(text.split('\n').map(str::trim)) {
            self.line = number;
            if let Some(ids) = line.strip_prefix(RECEIVED) {
                self.announced.extend(ids.split(',').filter_map(BrokerId::parse).map(|id| (id, number)));
            } else if is_piece_of_document(line) {
                let cause = format!("{} is only a piece of the tool's JSON; {SAVE_AGAIN}", excerpt(line));
                return Err(ParseError::at(number, cause));
            } else if !line.is_empty() && line != QUERYING {
                self.skipped.add(number, line);
            }
        }
        Ok(())
    }

    /// Returns what follows it.
    fn read_document<'a>(&mut self, text: &'a str) -> Result<&'a str, ParseError> {
        let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Document>();
        let Some(document) = stream.next() else { return Ok("") };
        let document = document.map_err(|error| self.explain(&error, text))?;
        let (json, rest) = text.split_at(stream.byte_offset());
        match (document.brokers, document.version) {
            (None, _) if is_piece_of_document(json) => return Err(self.refuse("the JSON lacks \"brokers\"")),
            (None, _) => self.skipped.add(self.line, json),
            (_, Some(version)) if version != 1 => {
                let cause = format!("version {} is not supported, only 1", excerpt(&version.to_string()));
                return Err(ParseError::at(self.line, format!("{cause}; use an older kafka-log-dirs")));
            }
            (Some(brokers), _) => brokers.into_iter().try_for_each(|broker| self.add(broker))?,
        }
        self.line += json.matches('\n').count();
        Ok(rest)
    }

    fn explain(&self, error: &serde_json::Error, text: &str) -> ParseError {
        let fault = json_fault(error, text);
        let cause = match error.classify() {
            serde_json::error::Category::Eof => "the JSON is cut off".to_owned(),
            serde_json::error::Category::Data => format!("the JSON is not as the tool writes it: {fault}"),
            _ => format!("the JSON is cut off, wrapped or broken: {fault}"),
        };
        // An error at a line's end is reported at column 0 of the next.
        let lines_in = error.line().saturating_sub(if error.column() == 0 { 2 } else { 1 });
        ParseError::at(self.line + lines_in, format!("{cause}; {SAVE_AGAIN}"))
    }

    fn refuse(&self, cause: &str) -> ParseError {
        ParseError::at(self.line, format!("{cause}; {SAVE_AGAIN}"))
    }

    fn add(&mut self, BrokerDirs { broker, mut log_dirs }: BrokerDirs) -> Result<(), ParseError> {
        log_dirs.sort_by(|a, b| a.path.cmp(&b.path));
        log_dirs.iter_mut().for_each(|dir| dir.logs.sort_unstable());
        if let Some(fault) = fault_of(broker, &log_dirs) {
            return Err(self.refuse(&format!("broker {broker} {fault}")));
        }
        if let Some((first, _)) = self.brokers.get(&broker).filter(|(_, known)| *known != log_dirs) {
            let cause = format!("line {first} describes broker {broker} differently; keep one whole output for it");
            return Err(ParseError::at(self.line, cause));
        }
        self.brokers.entry(broker).or_insert((self.line, log_dirs));
        Ok(())
    }

    fn finish(self) -> Result<Parsed<LogDirListing>, ParseError> {
        if let Some((id, line)) = self.announced.iter().find(|(id, _)| !self.brokers.contains_key(id)) {
            let cause = format!("the JSON for broker {id} should follow, but is missing; {SAVE_AGAIN}");
            return Err(ParseError::at(*line, cause));
        }
        if self.brokers.is_empty() {
            return Err(self.skipped.nothing_but("JSON that describes a broker", SAVE_AGAIN));
        }
        let brokers = self.brokers.into_iter().map(|(id, (_, dirs))| (id, dirs)).collect();
        Ok(Parsed { content: LogDirListing { brokers }, notes: Vec::from_iter(self.skipped.note()) })
    }
}

fn is_piece_of_document(text: &str) -> bool {
    ["\"logDir", "\"offsetLag\"", "\"isFuture\""].iter().any(|key| text.contains(key))
}

/// `dirs` are sorted.
fn fault_of(broker: BrokerId, dirs: &[Dir]) -> Option<String> {
    if broker.0 < 0 {
        return Some("has a negative id".to_owned());
    }
    if let Some(pair) = dirs.windows(2).find(|pair| pair[0].path == pair[1].path) {
        return Some(format!("lists the log dir {} twice", excerpt(pair[0].path.as_str())));
    }
    let mut seen = rustc_hash::FxHashSet::default();
    let repeated = dirs.iter().flat_map(|dir| &dir.logs).find(|log| !seen.insert((&log.partition, log.is_future)));
    repeated.map(|log| format!("lists {} twice", log.partition))
}
