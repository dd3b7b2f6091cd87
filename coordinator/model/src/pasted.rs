//! Finds a plan's or a snapshot's JSON among what a terminal or Kafka's own tool printed around it.

use serde::de::IgnoredAny;

use crate::FormatError;

/// The number of its first line, and the one JSON object in `text`. Of `--generate`'s two, it is the proposed one.
pub fn find_json(text: &str) -> Result<(usize, &str), FormatError> {
    let says = |line: &str, words: &[&str]| !line.contains('{') && words.iter().all(|word| line.contains(word));
    // It may be moves that a stray bracket shut out, so it is never passed over.
    let is_json = |line: &str| {
        (line.trim_start().starts_with(['{', '}', ']', ',', '"']) || line.trim() == "[") && !line.contains("\"level\":")
    };
    let (mut found, mut is_undoing, mut rest, mut number) = (None, false, text, 1);
    while let Some(line) = rest.split_inclusive('\n').next() {
        let mut length = line.len();
        if says(line, &["Proposed", "partition", "reassignment", "configuration"]) && is_undoing {
            (found, is_undoing) = (None, false);
        } else if says(line, &["Current", "partition", "replica", "assignment"]) || says(line, &["Save", "rollback"]) {
            is_undoing = true;
        } else if is_json(line) && (found.is_some() || !line.trim_start().starts_with('{')) {
            return Err(FormatError::Outside { line: number });
        } else if is_json(line) {
            // A broken one takes all the rest, and parsing it will say what is wrong.
            let mut objects = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
            length = if let Some(Ok(_)) = objects.next() { objects.byte_offset() } else { rest.len() };
            found = Some((number, &rest[..length]));
        }
        (number, rest) = (number + rest[..length].matches('\n').count(), &rest[length..]);
    }
    match found {
        Some((line, _)) if is_undoing => Err(FormatError::Rollback { line }),
        found => Ok(found.unwrap_or((1, text))),
    }
}
