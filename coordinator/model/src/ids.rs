//! Names for brokers, partitions and the places where replicas live.

use std::cell::RefCell;
use std::fmt;
use std::num::ParseIntError;
use std::str::FromStr;
use std::sync::Arc;

use ballast_formats::text::printable;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Deserializer, Serialize, de};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct BrokerId(pub i32);

impl BrokerId {
    /// None unless it is a number that a broker can have. Kafka keeps the negative ones for no broker.
    pub fn parse(text: &str) -> Option<Self> {
        text.parse().ok().filter(|id: &Self| id.0 >= 0)
    }

    /// `1,2,3`, as Kafka's tools print a replica list.
    pub fn list<'a>(brokers: impl IntoIterator<Item = &'a Self>) -> String {
        brokers.into_iter().map(Self::to_string).collect::<Vec<_>>().join(",")
    }
}

impl fmt::Display for BrokerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for BrokerId {
    type Err = ParseIntError;

    fn from_str(input: &str) -> Result<Self, ParseIntError> {
        input.trim().parse().map(Self)
    }
}

/// Displays as `topic-3`, safe for a terminal.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TopicPartition {
    pub topic: String,
    pub partition: i32,
}

impl TopicPartition {
    pub fn new(topic: impl Into<String>, partition: i32) -> Self {
        Self { topic: topic.into(), partition }
    }
}

impl fmt::Display for TopicPartition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}-{}", printable(&self.topic), self.partition))
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a partition; write its topic and number, such as orders-3")]
pub struct NotAPartition(String);

impl FromStr for TopicPartition {
    type Err = NotAPartition;

    fn from_str(input: &str) -> Result<Self, NotAPartition> {
        let parts = input.rsplit_once('-').filter(|(topic, _)| !topic.is_empty());
        parts
            .and_then(|(topic, number)| Some(Self::new(topic, number.parse().ok()?)))
            .ok_or_else(|| NotAPartition(input.to_owned()))
    }
}

/// A log dir, by the path that Kafka uses. Cheap to clone, and displays safe for a terminal.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(transparent)]
pub struct LogDir(Arc<str>);

impl LogDir {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for LogDir {
    /// Millions of replicas name the same few paths, so each is stored once.
    fn from(path: &str) -> Self {
        /// Far more than a real cluster has; it keeps a strange file from growing the set for ever.
        const MOST_REMEMBERED: usize = 1 << 16;
        thread_local!(static SEEN: RefCell<FxHashSet<Arc<str>>> = RefCell::default());
        SEEN.with_borrow_mut(|seen| {
            if let Some(known) = seen.get(path) {
                return Self(Arc::clone(known));
            }
            let new = Arc::<str>::from(path);
            if seen.len() < MOST_REMEMBERED {
                seen.insert(Arc::clone(&new));
            }
            Self(new)
        })
    }
}

impl fmt::Display for LogDir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&printable(&self.0))
    }
}

impl<'de> Deserialize<'de> for LogDir {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Path;

        impl de::Visitor<'_> for Path {
            type Value = LogDir;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("the path of a log dir")
            }

            fn visit_str<E: de::Error>(self, path: &str) -> Result<LogDir, E> {
                Ok(path.into())
            }
        }

        deserializer.deserialize_str(Path)
    }
}

/// One log dir of one broker.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    pub broker: BrokerId,
    pub log_dir: LogDir,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("broker {} {}", self.broker, self.log_dir))
    }
}

/// A broker, and one of its log dirs if that is known or meant.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    pub broker: BrokerId,
    pub log_dir: Option<LogDir>,
}

impl Site {
    /// Whether it is this log dir, or its whole broker.
    pub fn covers(&self, broker: BrokerId, log_dir: &LogDir) -> bool {
        self.broker == broker && self.log_dir.as_ref().is_none_or(|own| own == log_dir)
    }

    /// Whether a copy to `target` may add a replica here. One between a broker's own log dirs adds none to the broker.
    pub fn gains_by(&self, target: &Self, is_local: bool) -> bool {
        self.broker == target.broker
            && self.log_dir.as_ref().map_or(!is_local, |own| target.log_dir.as_ref().is_none_or(|it| it == own))
    }

    /// As on a command line: `3`, or `3:/data/1`.
    pub fn typed(&self) -> String {
        self.log_dir.as_ref().map_or(self.broker.to_string(), |dir| format!("{}:{}", self.broker, dir.as_str()))
    }

    pub fn place(&self) -> Option<Place> {
        Some(Place { broker: self.broker, log_dir: self.log_dir.clone()? })
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.place().map_or_else(|| format!("broker {}", self.broker), |place| place.to_string()).fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partition_splits_at_its_last_hyphen() {
        assert_eq!("app-logs.v1-12".parse(), Ok(TopicPartition::new("app-logs.v1", 12)));
        for input in ["orders", "orders-", "-1", "orders-x"] {
            assert!(input.parse::<TopicPartition>().is_err(), "{input}");
        }
    }
}
