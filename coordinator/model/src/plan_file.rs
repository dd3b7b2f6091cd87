//! A plan as a file: Kafka's own reassignment JSON, with what Ballast adds under a key that Kafka ignores.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::consistency::{MOST_REPLICAS, repeated};
use crate::file::{Format, FormatError};
use crate::{BrokerId, Bytes, LogDir, Plan, Reassignment, TopicPartition};
use crate::{Contradiction, Flaw, json_fault};

const FORMAT: Format = Format { kind: "plan", version: 1, remake: "make a new one with `ballast plan -o FILE`" };
/// A reader that passed over the cuts would copy far more than the plan says.
const CUTS_FEATURE: &str = "retention_cuts";
/// One that passed over these would report leaders as even.
const ELECTIONS_FEATURE: &str = "elections";
/// One that passed over these would copy a replica that an election can free, or take a stuck one for done.
const STUCK_FEATURE: &str = "stuck_followers";
const ANY_LOG_DIR: &str = "any";

#[derive(Serialize, Deserialize)]
struct PlanFile {
    /// Kafka's tool takes a file without one.
    #[serde(default = "first_version")]
    version: u64,
    partitions: Vec<Entry>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ballast: Option<Additions>,
}

#[derive(Serialize, Deserialize)]
struct Additions {
    version: u64,
    #[serde(default)]
    requires: Vec<String>,
    #[serde(default)]
    later_waves: Vec<Vec<Entry>>,
    /// Parsed only once the version and features are known to be ours.
    #[serde(flatten)]
    info: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    topic: String,
    partition: i32,
    replicas: Vec<BrokerId>,
    #[serde(default)]
    log_dirs: Option<Vec<LogDir>>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

/// The keys in a file's entries that mean nothing, each with the first partition that has it. Kafka's tool passes over
/// them too, so they are no error, but a mistyped `log_dirs` lets a copy land on any disk.
pub type UnknownKeys = BTreeMap<String, TopicPartition>;

fn first_version() -> u64 {
    1
}

impl Plan {
    pub const ENTRY_KEYS: [&str; 4] = ["topic", "partition", "replicas", "log_dirs"];

    /// Room for a stock `--generate` file that moves every partition of the largest clusters.
    pub const LARGEST_FILE: Bytes = Bytes::mib(512);

    /// Reads Ballast's plans and any other reassignment file.
    pub fn from_json(text: &str) -> Result<Self, FormatError> {
        Self::from_file(FORMAT.parse(text)?)
    }

    /// The same, for a file that a person may have written.
    pub fn from_json_with_unknown_keys(text: &str) -> Result<(Self, UnknownKeys), FormatError> {
        let (file, mut unknown): (PlanFile, _) = (FORMAT.parse(text)?, UnknownKeys::new());
        let later = file.ballast.iter().flat_map(|additions| additions.later_waves.iter().flatten());
        for entry in file.partitions.iter().chain(later) {
            for key in entry.unknown.keys() {
                unknown.entry(key.clone()).or_insert_with(|| TopicPartition::new(entry.topic.clone(), entry.partition));
            }
        }
        Ok((Self::from_file(file)?, unknown))
    }

    pub fn to_json(&self) -> serde_json::Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }

    fn from_file(file: PlanFile) -> Result<Self, FormatError> {
        FORMAT.accept_version(file.version)?;
        let (mut waves, mut info) = (vec![file.partitions], None);
        if let Some(additions) = file.ballast {
            FORMAT.accept_version(additions.version)?;
            if let Some(feature) = additions
                .requires
                .into_iter()
                .find(|feature| ![CUTS_FEATURE, ELECTIONS_FEATURE, STUCK_FEATURE].contains(&feature.as_str()))
            {
                return Err(FormatError::MissingFeature { feature });
            }
            waves.extend(additions.later_waves);
            if additions.info.contains_key("kind") {
                let parsed = serde_json::from_value(Value::Object(additions.info));
                info = Some(
                    parsed
                        .map_err(|error| FORMAT.malformed(format!("under \"ballast\", {}", json_fault(&error, ""))))?,
                );
            }
        }
        // An empty first wave stays if there are others, so that the file still gives Kafka's tool nothing to run.
        let first = waves.remove(0);
        waves.retain(|wave| !wave.is_empty());
        if !(first.is_empty() && waves.is_empty()) {
            waves.insert(0, first);
        }
        let read_wave = |wave: Vec<Entry>| wave.into_iter().map(Reassignment::try_from).collect();
        let waves = waves.into_iter().map(read_wave).collect::<Result<_, Contradiction>>();
        let plan = Self { waves: waves.map_err(|fault| FORMAT.malformed(fault.to_string()))?, info };
        let mut topics: Vec<&String> = plan.cuts().iter().map(|cut| &cut.topic).collect();
        topics.sort();
        if let Some(topic) = repeated(topics) {
            return Err(FORMAT.malformed(format!("topic {topic:?} is cut twice")));
        }
        let mut names: Vec<&TopicPartition> = plan.reassignments().map(|entry| &entry.name).collect();
        names.sort();
        match repeated(names) {
            Some(name) => Err(FORMAT.malformed(format!("{name} is listed twice"))),
            None => Ok(plan),
        }
    }

    fn to_file(&self) -> serde_json::Result<PlanFile> {
        let mut waves = self.waves.iter().map(|wave| wave.iter().map(Entry::from).collect());
        let partitions = waves.next().unwrap_or_default();
        let later_waves: Vec<_> = waves.collect();
        let info = match serde_json::to_value(&self.info)? {
            Value::Object(info) => info,
            _ => Map::new(),
        };
        let origins = || self.origins().iter();
        let (elects, frees) = (origins().any(|it| it.elect), origins().any(|it| !it.stuck.is_empty()));
        let features = [(CUTS_FEATURE, !self.cuts().is_empty()), (ELECTIONS_FEATURE, elects), (STUCK_FEATURE, frees)];
        let requires = features.into_iter().filter(|&(_, needed)| needed).map(|(name, _)| name.to_owned()).collect();
        let ballast = (self.info.is_some() || !later_waves.is_empty()).then_some(Additions {
            version: FORMAT.version,
            requires,
            later_waves,
            info,
        });
        Ok(PlanFile { version: FORMAT.version, partitions, ballast })
    }
}

impl Serialize for Plan {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_file().map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Plan {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_file(PlanFile::deserialize(deserializer)?)
            .map_err(|error| serde::de::Error::custom(format!("the plan {error}")))
    }
}

impl From<&Reassignment> for Entry {
    fn from(entry: &Reassignment) -> Self {
        let log_dirs = entry.log_dirs.iter().map(|log_dir| log_dir.clone().unwrap_or_else(|| ANY_LOG_DIR.into()));
        Self {
            topic: entry.name.topic.clone(),
            partition: entry.name.partition,
            replicas: entry.replicas.clone(),
            log_dirs: Some(log_dirs.collect()),
            unknown: Map::new(),
        }
    }
}

impl TryFrom<Entry> for Reassignment {
    type Error = Contradiction;

    /// A broker named twice passes here: that is a placement rule, which `check` reports.
    fn try_from(entry: Entry) -> Result<Self, Contradiction> {
        let name = TopicPartition::new(entry.topic, entry.partition);
        let count = entry.replicas.len();
        if !(1..=MOST_REPLICAS).contains(&count) {
            return Err(Contradiction::Partition(name, Flaw::ReplicaCount(count)));
        }
        let Some(log_dirs) = entry.log_dirs else { return Ok(Self::to_brokers(name, entry.replicas)) };
        if log_dirs.len() != count {
            return Err(Contradiction::Partition(name, Flaw::LogDirCount(count, log_dirs.len())));
        }
        let read = |log_dir: LogDir| match log_dir.as_str() {
            ANY_LOG_DIR => Ok(None),
            path if path.starts_with('/') => Ok(Some(log_dir)),
            path => Err(Contradiction::Partition(name.clone(), Flaw::RelativeLogDir(path.to_owned()))),
        };
        let log_dirs = log_dirs.into_iter().map(read).collect::<Result<_, _>>()?;
        Ok(Self { name, replicas: entry.replicas, log_dirs })
    }
}
