//! What the stored formats have in common: JSON with a version, and errors that say what to do.

use std::collections::BTreeMap;

use ballast_formats::text::printable;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::json_fault;

/// Reads on from a file's name: "`plan.json` is cut off at ...".
#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error("is empty, so it is not a {kind}; {remake}")]
    Empty { kind: &'static str, remake: &'static str },
    #[error("is cut off at line {line}; copy the whole file again, or {remake}")]
    CutOff { line: usize, remake: &'static str },
    #[error("is not a valid {kind}: {}; correct it, or {remake}", printable(detail))]
    Malformed { kind: &'static str, detail: String, remake: &'static str },
    #[error("is {found}, not a {kind}; give the {kind}'s file, or {remake}")]
    OtherKind { found: &'static str, kind: &'static str, remake: &'static str },
    #[error("is a version {found} {kind}, and this Ballast reads version {known}; use a newer Ballast")]
    NewerVersion { kind: &'static str, found: u64, known: u64 },
    #[error("needs the feature {feature:?}, which this Ballast lacks; use a newer Ballast")]
    MissingFeature { feature: String },
    #[error(
        "holds only the assignment from before a move, on line {line}, which would undo that move; give the file \
         with the proposed one, or to roll back, save that JSON alone in a file"
    )]
    Rollback { line: usize },
    #[error("has JSON on line {line} that is outside its one object; check the brackets there, or remove that text")]
    Outside { line: usize },
}

pub(crate) struct Format {
    pub kind: &'static str,
    pub version: u64,
    /// How to get a sound file.
    pub remake: &'static str,
}

impl Format {
    pub(crate) fn parse<T: DeserializeOwned>(&self, text: &str) -> Result<T, FormatError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }

        let Self { kind, remake, .. } = *self;
        serde_json::from_str(text).or_else(|error| {
            if text.trim().is_empty() {
                return Err(FormatError::Empty { kind, remake });
            }
            if !text.trim_start().starts_with('{') {
                return Err(self.malformed(match serde_json::from_str::<Vec<IgnoredAny>>(text) {
                    Ok(_) => "it is a list in [ ], where one object in { } belongs",
                    Err(_) => "no line of it starts with the { that opens its JSON",
                }));
            }
            if error.is_eof() {
                return Err(FormatError::CutOff { line: error.line(), remake });
            }
            if let Some(found) = kind_of(text).filter(|found| found.strip_prefix("a ") != Some(kind)) {
                return Err(FormatError::OtherKind { found, kind, remake });
            }
            // A newer format need not parse at all, and its version is then the better explanation.
            if let Ok(Versioned { version }) = serde_json::from_str(text) {
                self.accept_version(version)?;
            }
            Err(self.malformed(format!(
                "at line {}, column {}, {}",
                error.line(),
                error.column(),
                json_fault(&error, text)
            )))
        })
    }

    pub(crate) fn accept_version(&self, found: u64) -> Result<(), FormatError> {
        match found {
            0 => Err(self.malformed("there is no version 0")),
            _ if found > self.version => Err(FormatError::NewerVersion { kind: self.kind, found, known: self.version }),
            _ => Ok(()),
        }
    }

    pub(crate) fn malformed(&self, detail: impl Into<String>) -> FormatError {
        FormatError::Malformed { kind: self.kind, detail: detail.into(), remake: self.remake }
    }
}

/// Which of the things that Ballast or Kafka's tools take or write the text is, going by its keys.
fn kind_of(text: &str) -> Option<&'static str> {
    let keys: BTreeMap<String, IgnoredAny> = serde_json::from_str(text).ok()?;
    let has = |key| keys.contains_key(key);
    let kinds = [
        (has("taken_at") && has("topics"), "a snapshot"),
        (has("disks") && has("band"), "what --json prints"),
        (has("version") && has("partitions"), "a plan"),
        (has("topics") && !has("brokers"), "the input of `kafka-reassign-partitions --generate`"),
        (
            has("brokers") && text.contains("\"logDirs\""),
            "the output of `kafka-log-dirs`, which is for `ballast import`",
        ),
        (has("topic") && has("replicas"), "one entry, without {\"partitions\": [ ]} around it"),
    ];
    kinds.into_iter().find(|&(fits, _)| fits).map(|(_, kind)| kind)
}
