//! Splits a line of `kafka-topics --describe` by its keys, since a terminal turns its tabs into spaces.

use ballast_model::BrokerId;

use crate::reading::excerpt;

/// Kafka prints ten at most. This and the next bound the work that one line can cause.
const MOST_FIELDS: usize = 32;
const LONGEST_LIST: usize = 1000;
const DELETION: &str = "MarkedForDeletion";

pub(crate) struct Fields<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Fields<'a> {
    pub(crate) fn of(line: &'a str) -> Result<Self, String> {
        let mut fields = Self(Vec::new());
        let mut rest = line;
        while let Some((key, after)) = key_at(rest) {
            if fields.get(key).is_some() || fields.0.len() == MOST_FIELDS {
                return Err(format!("{key}: is one field too many, so lines have run together"));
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

    pub(crate) fn require(&self, key: &str) -> Result<&'a str, String> {
        self.get(key).ok_or_else(|| format!("{key}: is missing, so the line is cut off or wrapped"))
    }

    pub(crate) fn number(&self, key: &str) -> Result<i32, String> {
        let value = self.require(key)?;
        value.parse().ok().filter(|&it| it >= 0).ok_or_else(|| format!("{key}: {} is not a number", excerpt(value)))
    }

    /// Empty if the line lacks the key.
    pub(crate) fn brokers(&self, key: &str) -> Result<Vec<BrokerId>, String> {
        let Some(value) = self.get(key).filter(|value| !matches!(*value, "" | "N/A")) else { return Ok(Vec::new()) };
        let ids: Option<Vec<_>> = value.split(',').take(LONGEST_LIST + 1).map(BrokerId::parse).collect();
        let ids = ids.filter(|ids| ids.len() <= LONGEST_LIST);
        let ids = ids.ok_or_else(|| format!("{key}: {} is not a list of broker ids", excerpt(value)))?;
        match ids.iter().enumerate().find(|(position, id)| ids[..*position].contains(id)) {
            Some((_, id)) => Err(format!("{key}: names broker {id} twice")),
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
