//! Splits a line of `kafka-topics --describe` by its keys, since a terminal turns its tabs into spaces.

use ballast_model::BrokerId;

use crate::reading::excerpt;

/// Kafka prints ten at most. This and the next bound the work that one line can cause.
const MOST_FIELDS: usize = 32;
const LONGEST_LIST: usize = 1000;
const DELETION: &str = "MarkedForDeletion";

#[derive(Debug, thiserror::Error)]
pub(crate) enum LineError {
    #[error("{0}: is one field too many, so lines have run together")]
    ExtraField(String),
    #[error("{0}: is missing, so the line is cut off or wrapped")]
    MissingField(&'static str),
    #[error("{key}: {value} is not {wanted}")]
    Value { key: &'static str, value: String, wanted: &'static str },
    #[error("{key}: names broker {id} twice")]
    RepeatedBroker { key: &'static str, id: BrokerId },
    #[error("{0} is not the name of a topic")]
    TopicName(String),
    #[error("a heading and a partition have run together")]
    RunTogether,
    #[error("the tool failed with {0}")]
    ToolFailed(String),
    #[error("{0} is part of a line that is cut off, wrapped or prefixed")]
    Fragment(String),
    #[error("min.insync.replicas={0} is not a number")]
    MinIsr(String),
    #[error("Replicas: is empty")]
    NoReplicas,
    #[error("{key}: names broker {id}, which is not among the Replicas")]
    NoReplica { key: &'static str, id: BrokerId },
    #[error("line {first_line} describes {what} differently, and there is no telling which is newer")]
    DescribedTwice { what: String, first_line: usize },
}

pub(crate) struct Fields<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Fields<'a> {
    pub(crate) fn of(line: &'a str) -> Result<Self, LineError> {
        let mut fields = Self(Vec::new());
        let mut rest = line;
        while let Some((key, after)) = key_at(rest) {
            if fields.get(key).is_some() || fields.0.len() == MOST_FIELDS {
                return Err(LineError::ExtraField(key.to_owned()));
            }
            // A setting's value may hold anything, so only one known key ends the settings.
            let end = if key == "Configs" { after.rfind(DELETION) } else { next_key(after) };
            let (value, next) = after.split_at(end.unwrap_or(after.len()));
            fields.0.push((key, value.trim()));
            rest = next;
        }
        Ok(fields)
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &'a str> {
        self.0.iter().map(|field| field.0)
    }

    pub(crate) fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().find(|field| field.0 == key).map(|field| field.1)
    }

    pub(crate) fn require(&self, key: &'static str) -> Result<&'a str, LineError> {
        self.get(key).ok_or(LineError::MissingField(key))
    }

    pub(crate) fn number(&self, key: &'static str) -> Result<i32, LineError> {
        let value = self.require(key)?;
        value.parse().ok().filter(|&it| it >= 0).ok_or_else(|| LineError::Value {
            key,
            value: excerpt(value),
            wanted: "a number",
        })
    }

    /// Empty if the line lacks the key.
    pub(crate) fn brokers(&self, key: &'static str) -> Result<Vec<BrokerId>, LineError> {
        let Some(value) = self.get(key).filter(|value| !matches!(*value, "" | "N/A")) else { return Ok(Vec::new()) };
        let ids: Option<Vec<_>> = value.split(',').take(LONGEST_LIST + 1).map(BrokerId::parse).collect();
        let ids = ids.filter(|ids| ids.len() <= LONGEST_LIST);
        let ids = ids.ok_or_else(|| LineError::Value { key, value: excerpt(value), wanted: "a list of broker ids" })?;
        match ids.iter().enumerate().find(|(position, id)| ids[..*position].contains(id)) {
            Some((_, id)) => Err(LineError::RepeatedBroker { key, id: *id }),
            None => Ok(ids),
        }
    }

    pub(crate) fn marks_deletion(&self) -> bool {
        self.get(DELETION) == Some("true")
    }

    /// The value of one of `Configs: k=v,k=v`. It may hold commas itself.
    pub(crate) fn setting(&self, name: &str) -> Option<String> {
        let mut pieces = self.get("Configs")?.split(',').map(str::trim);
        let first = pieces.find_map(|piece| piece.strip_prefix(name)?.strip_prefix('='))?;
        let others = pieces.take_while(|piece| !piece.contains('='));
        Some(std::iter::once(first).chain(others).collect::<Vec<_>>().join(","))
    }
}

/// The key that `text` starts with, and what follows its colon. `Adding Replicas` is `Adding`.
fn key_at(text: &str) -> Option<(&str, &str)> {
    let (word, after) = text.split_at(text.find(|c: char| !c.is_ascii_alphabetic())?);
    let after = match word {
        "Adding" | "Removing" => after.trim_start().strip_prefix("Replicas")?,
        _ => after,
    };
    Some((word, after.strip_prefix(':')?)).filter(|_| word.starts_with(|c: char| c.is_ascii_uppercase()))
}

fn next_key(text: &str) -> Option<usize> {
    let word_starts = text.match_indices(char::is_whitespace).map(|(at, space)| at + space.len());
    word_starts.into_iter().find(|&at| key_at(&text[at..]).is_some())
}
